//! The loop of planner, gate and run cell for one project or for the auto-run hooks.

mod carrying;
mod orders;
mod package_handles;
mod probing;
mod scheduler;
mod subject;

use std::collections::BTreeSet;
use std::time::Instant;

use tokio::task::block_in_place;

use self::carrying::Carrying;
use self::probing::Probing;
pub use self::scheduler::{BaseOutline, Repetition, RunPurpose, UnitScheduler};
pub use self::subject::{RunRecord, Subject};
use super::context::milliseconds;
use super::reading;
use super::session::{Retry, Session};
use crate::common::domain::{
    Action, Asker, Contact, Ecosystem, Excerpt, Fact, Finding, GapReason, Host, Inventory, Limit, Outcome, Owner,
    PackageId, PackageRef, Phase, PlugInFacts, Probe, ProbeRun, ReportedGap, Scanned, Site, Step, StepRun, Traits,
    Trial, UnitId, Urgency, listed,
};
use crate::common::wire::{Aim, ProofOrder, Ran, Task};
use crate::host::audit::Entry;
use crate::host::brain::{ModelPlanner, Planner, Playbook, Purpose};
use crate::host::judge::{
    Case, Knowledge, Observed, {self},
};
use crate::host::policy::{Denial, Gate, Permit};

struct Runner<'a> {
    scheduler: &'a UnitScheduler,
    subject: &'a Subject,
    session: Option<Session>,
    retry: Retry,
    /// The cluster has taken the cell away, and the subject gets another.
    starts_again: bool,
    gate: Gate<'a>,
    facts: Vec<Fact>,
    events: Vec<Observed>,
    /// The hosts that the gateway served during the fetch.
    fetched_from: BTreeSet<Host>,
    known: Knowledge,
    /// What each handle stands for, with what the planner was last told of it.
    package_handles: Vec<(Owner, Traits)>,
    /// The slices of dependencies that the reader has not had.
    excerpts: Vec<Excerpt>,
    probing: Probing,
    carrying: Carrying,
    plug_in_facts: PlugInFacts,
    seen: RunRecord,
}

pub async fn review(scheduler: &UnitScheduler, subject: &Subject) -> RunRecord {
    if let Some(recalled) = carrying::recall_base(scheduler, subject).await {
        return recalled;
    }
    let mut runner = Runner::new(scheduler, subject);
    runner.run_subject().await;
    if runner.starts_again {
        // What the code did in the lost cell still counts, though it may do otherwise in the next.
        let Runner { events, known, retry, fetched_from, seen: first, .. } = runner;
        let known = Knowledge { hooks: known.hooks, ..Knowledge::default() };
        runner = Runner { events, known, retry, fetched_from, ..Runner::new(scheduler, subject) };
        runner.run_subject().await;
        if runner.seen.inventory.is_none() {
            // The second fetch did not get as far, so what was read of the dependencies is only in the first.
            (runner.seen.inventory, runner.seen.scanned) = (first.inventory, first.scanned);
        }
    }
    let witnessed = block_in_place(|| judge::witness(&runner.case(), &runner.known.hooks, &runner.fetched_from));
    let carried_over = runner.close_carrying();
    let ((step, probes, gaps), mut seen) = (runner.probing.close(), runner.seen);
    seen.witnessed.conduct.extend(witnessed.conduct);
    seen.witnessed.contacts.extend(witnessed.contacts);
    seen.steps.extend(step);
    seen.gaps.extend(gaps);
    RunRecord { probes, carried_over, ..seen }
}

impl<'a> Runner<'a> {
    fn new(scheduler: &'a UnitScheduler, subject: &'a Subject) -> Self {
        Self {
            scheduler,
            subject,
            session: None,
            retry: Retry::default(),
            starts_again: false,
            gate: scheduler.context.gate(subject.id()),
            facts: Vec::new(),
            events: Vec::new(),
            fetched_from: BTreeSet::new(),
            known: Knowledge::default(),
            package_handles: Vec::new(),
            excerpts: Vec::new(),
            probing: Probing::default(),
            carrying: Carrying::default(),
            plug_in_facts: PlugInFacts::default(),
            seen: RunRecord::default(),
        }
    }

    async fn run_subject(&mut self) {
        let context = &self.scheduler.context;
        match self.subject {
            Subject::Project { id, unit } => self.run_project(*id, unit.ecosystem).await,
            Subject::AutoRun { .. } if context.policy.probes && !context.is_cancelled() => {
                self.act(Action::StartAutoRunHooks).await;
                self.seen.findings = self.judge();
            }
            Subject::AutoRun { .. } => {}
        }
        self.end_cell().await;
    }

    async fn run_project(&mut self, id: UnitId, ecosystem: Ecosystem) {
        let (scheduler, context) = (self.scheduler, &self.scheduler.context);
        self.facts.push(Fact::Unit { unit: id, ecosystem });
        let (model, last, has_proofs) = match &scheduler.purpose {
            RunPurpose::Review { .. } => (context.model.as_ref(), Step::Model, context.policy.probes),
            RunPurpose::Compare(units) => (None, units[&id].last, units[&id].proved.is_some()),
            RunPurpose::Propose(_) => (None, Step::Build, true),
        };
        let playbook = Playbook::new(id, context.policy.probes, model.is_some());
        let playbook = playbook.with_plug_ins(id, ecosystem.facts().plug_in_probes).until(last);
        self.follow(if has_proofs { playbook.with_proofs(id) } else { playbook }).await;
        self.seen.findings = self.judge();

        let has_run = self.session.is_some() && self.seen.steps.len() > 1;
        if has_run && let Some(model) = model {
            self.introduce_packages();
            let deadline = self.gate.model_deadline(Instant::now(), scheduler.waiting());
            self.follow(ModelPlanner::new(model, id, deadline)).await;
            // Further events could merge or replace findings, so the playbook's stand as they were.
            let mut added = self.judge();
            added
                .retain(|new| !self.seen.findings.iter().any(|old| (&old.id, &old.package) == (&new.id, &new.package)));
            self.seen.findings.extend(added);
        }
    }

    async fn follow(&mut self, mut planner: impl Planner) {
        let context = &self.scheduler.context;
        while !context.is_cancelled() && !self.starts_again {
            match planner.next(&self.facts).await {
                Some(action @ Action::Finish) => return context.audit.record(Entry::Plan { action }),
                Some(action) => self.act(action).await,
                None => self.tell(Fact::Invalid),
            }
            self.update_packages();
        }
    }

    /// Carries an action out if the gate allows it.
    async fn act(&mut self, action: Action) {
        let fact = match self.scheduler.context.decide(&mut self.gate, action, self.scheduler.waiting()) {
            Ok(permit) => self.perform(&permit).await,
            Err(denial) => self.refuse(action, denial),
        };
        self.tell(fact);
    }

    fn judge(&self) -> Vec<Finding> {
        block_in_place(|| judge::judge(&self.case()))
    }

    fn tell(&mut self, fact: Fact) {
        self.scheduler.context.audit.record(Entry::Result { fact });
        self.facts.push(fact);
    }

    fn case(&self) -> Case<'_> {
        static NONE: Inventory = Inventory { packages: Vec::new(), direct: Vec::new() };
        let inventory = self.seen.inventory.as_ref().unwrap_or(&NONE);
        let subject = self.subject;
        Case {
            id: subject.id(),
            ecosystem: subject.ecosystem(),
            site: subject.site(),
            inventory,
            issuers: &self.scheduler.issuers,
            plug_ins: &self.plug_in_facts,
            events: &self.events,
        }
    }

    /// A model's choice that is refused leaves no gap, since nobody had asked for it.
    fn refuse(&mut self, action: Action, denial: Denial) -> Fact {
        let late = GapReason::CutOff(Limit::Time);
        match (action, action.step()) {
            _ if denial != Denial::TimeIsSpent || action.package().is_some() => {}
            (Action::Probe(_, trial), _) => self.probing.gap(trial.probe, trial.conditions, late, ""),
            (_, step) => self.seen.gaps.extend(step.map(|step| ReportedGap::new(step, late, ""))),
        }
        Fact::Denied { action }
    }

    async fn perform(&mut self, permit: &Permit) -> Fact {
        let (action, before) = (permit.action(), self.events.len());
        self.scheduler.context.progress(&match self.subject {
            Subject::Project { id, unit } => {
                format!("{} project {} of {}: {}", unit.ecosystem, id.0 + 1, self.scheduler.unit_count, permit.step())
            }
            Subject::AutoRun { .. } => "Starting the auto-run hooks".into(),
        });
        let outcome = match (self.subject, action) {
            (Subject::AutoRun { sites }, _) => self.start_auto_run_hooks(permit, sites).await,
            (_, Action::Probe(_, trial)) => self.probe(permit, trial).await,
            (_, Action::Read(_, package)) => self.read(permit, package).await,
            _ => self.step(permit).await,
        };
        let events = self.events[before..].iter().map(|seen| &seen.event).filter(|event| event.is_foreign());
        Fact::Done { action, outcome, flags: events.map(|event| &event.behaviour).collect() }
    }

    async fn step(&mut self, permit: &Permit) -> Outcome {
        let (step, began) = (permit.step(), Instant::now());
        let ran = self.order(permit, Task::Step(step)).await;
        self.seen.gaps.extend(ran.reported_gaps);
        self.seen.notices.extend(ran.notices);
        self.seen.members.extend(ran.members);
        self.seen.unused.extend(ran.unused);
        self.seen.own_and_tools.extend(ran.own_and_tools);
        if let Some(mut inventory) = ran.inventory {
            // The project that depends on a package target is ours, and no part of the report.
            if self.scheduler.target_package.is_some() {
                inventory.direct.iter_mut().for_each(|direct| direct.site = self.subject.site().clone());
            }
            self.seen.inventory = Some(inventory);
        }
        let Ran { outcome, hooks, output, log, .. } = ran;
        self.seen.steps.push(StepRun {
            step,
            outcome,
            hooks,
            milliseconds: milliseconds(began.elapsed()),
            output,
            log,
        });
        if step == Step::Fetch {
            self.scheduler.fetch_ended.notify_one();
            self.keep_fetch();
        }
        outcome
    }

    async fn probe(&mut self, permit: &Permit, Trial { probe, conditions, package }: Trial) -> Outcome {
        let (owner, began) = (package.map(|handle| self.owner(handle)), Instant::now());
        let aim = owner.clone().map_or_else(|| self.everything(), Aim::One);
        // A changed package may lie in wait for one that it does not declare.
        if matches!(&aim, Aim::All { suspicious, changed } if changed.iter().any(|it| suspicious.contains(it))) {
            self.carrying.turns.forget_earlier();
        }
        let proofs = if probe == Probe::Proofs { self.proof_order() } else { None };
        let by_model = owner.is_some() || proofs.as_ref().is_some_and(|order| order.proposals.is_some());
        let task = proofs.map_or(Task::Probe(probe, conditions, aim), Task::Prove);
        let Ran { outcome, probed, left_out, failed, reported_gaps, plug_ins, plug_in_facts, .. } =
            self.order(permit, task).await;
        self.seen.plug_ins.extend(plug_ins);
        self.plug_in_facts.absorb(plug_in_facts);
        let milliseconds = milliseconds(began.elapsed());
        let run = ProbeRun {
            probe,
            conditions,
            by_model,
            package: owner.and_then(|owner| owner.package().cloned()),
            probed,
            failed,
            left_out,
            milliseconds,
        };
        self.probing.enter(run, outcome, reported_gaps, self.scheduler.target_package.as_ref());
        outcome
    }

    async fn start_auto_run_hooks(&mut self, permit: &Permit, sites: &[Site]) -> Outcome {
        let ran = self.order(permit, Task::AutoRun(sites.iter().map(|site| site.file.clone()).collect())).await;
        self.seen.started_auto_run_hooks = ran.probed;
        // Each of these files has at least one hook.
        if (ran.probed as usize) < sites.len() && ran.reported_gaps.is_empty() && !self.scheduler.context.is_cancelled()
        {
            let files: Vec<String> = sites.iter().map(|site| site.path.printable()).collect();
            self.seen.gaps.push(ReportedGap::new(Step::Probes, GapReason::Unaccounted, listed(&files, 20)));
        }
        self.seen.gaps.extend(ran.reported_gaps);
        let refused = |host| Contact { host, served: false, asker: Asker::Project, phase: Phase::Open };
        self.seen.witnessed.contacts.extend(ran.excused_hosts.into_iter().map(refused));
        ran.outcome
    }

    fn everything(&self) -> Aim {
        let packages = self.case().inventory.packages.iter().map(|package| &package.id);
        let changed = packages.filter(|package| self.scheduler.is_changed(package) == Some(true)).cloned().collect();
        Aim::All { suspicious: judge::suspicious(&self.seen.scanned), changed }
    }

    /// The target is always tried, and of the dependencies only those that the run is about.
    fn proof_order(&self) -> Option<ProofOrder> {
        let (id, scheduler) = (self.subject.id()?, self.scheduler);
        let installed = self.case().inventory.packages.iter().map(|package| &package.id);
        // The base has another version of the package that the head was tried for.
        let namesakes = |wanted: &[PackageId]| {
            installed.clone().filter(|own| wanted.iter().any(|it| it.name == own.name)).cloned().collect()
        };
        let (dependencies, proposals) = match &scheduler.purpose {
            RunPurpose::Review { .. } => {
                (installed.clone().filter(|it| scheduler.is_changed(it) == Some(true)).cloned().collect(), None)
            }
            RunPurpose::Compare(units) => (namesakes(units[&id].proved.as_deref().unwrap_or_default()), None),
            RunPurpose::Propose(units) => (namesakes(&units[&id].dependencies), Some(units[&id].proposals.clone())),
        };
        let target = Owner::of(scheduler.target_package.as_ref());
        Some(ProofOrder { ecosystem: self.subject.ecosystem()?, target, dependencies, proposals })
    }

    /// It always returns `Passed`. The number of slices depends on the target's text, which must not signal to the planner.
    async fn read(&mut self, permit: &Permit, handle: Option<PackageRef>) -> Outcome {
        let only = handle.map(|handle| self.owner(handle));
        let is_wanted = |excerpt: &mut Excerpt| match &only {
            // The target is read as a whole later.
            _ if excerpt.package == self.scheduler.target_package => false,
            Some(only) => excerpt.package.as_ref() == only.package(),
            None => {
                let is_changed = excerpt.package.as_ref().and_then(|package| self.scheduler.is_changed(package));
                is_changed.unwrap_or(excerpt.urgency <= Urgency::Hook)
            }
        };
        let (wanted, deadline) = (self.excerpts.extract_if(.., is_wanted).collect(), Instant::now() + permit.time());
        for (excerpt, answer) in reading::read(&self.scheduler.context, wanted, Purpose::Dependencies, deadline).await {
            let package = excerpt.package.as_ref();
            self.seen.proposed.add(package, answer.proposals);
            for concern in answer.concerns {
                self.known.readings.push((Owner::of(package), concern.opinion.confidence, concern.flaw));
                self.seen.scanned.push(Scanned::StaticMatch(judge::of_concern(&excerpt, concern)));
            }
        }
        Outcome::Passed
    }
}
