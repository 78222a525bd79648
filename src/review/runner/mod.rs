//! The loop of planner, gate and run cell for one unit.

mod orders;
mod probing;
mod roster;

use std::collections::BTreeSet;
use std::time::Instant;

use self::probing::Probing;
use super::session::Session;
use super::units::{Crew, Errand};
use super::{milliseconds, reading};
use crate::audit::Entry;
use crate::brain::{ModelPlanner, Planner, Playbook, Purpose};
use crate::domain::{
    Action, Excerpt, Fact, Finding, GapReason, Host, Inventory, Limit, Notice, Outcome, PackageId, PackageRef,
    ProbeRun, Scanned, Shortfall, Step, StepRun, Traits, TreePath, Trial, Unit, UnitId, Urgency,
};
use crate::judge::{self, Case, Knowledge, Observed, Witnessed};
use crate::policy::{Gate, Permit, TIME_IS_SPENT};
use crate::wire::{Aim, Ran, Task};

/// All that came of one unit.
#[derive(Default)]
pub struct Seen {
    pub steps: Vec<StepRun>,
    pub probes: Vec<ProbeRun>,
    pub notices: Vec<Notice>,
    pub gaps: Vec<Shortfall>,
    pub scanned: Vec<Scanned>,
    pub inventory: Option<Inventory>,
    /// Whose hooks have started, once for each start. `None` means the project's own.
    pub hooks: Vec<Option<PackageId>>,
    /// The members that the package manager knows.
    pub members: Vec<TreePath>,
    /// The packages whose hooks the build has no use for.
    pub unused: Vec<PackageId>,
    /// The project's own packages and the tools that built them, which the inventory leaves out.
    pub own_and_tools: Vec<PackageId>,
    pub findings: Vec<Finding>,
    pub witnessed: Witnessed,
}

struct Runner<'a, 'b> {
    crew: &'b Crew<'a, 'b>,
    id: UnitId,
    unit: &'b Unit,
    session: Option<Session<'a>>,
    gate: Gate<'a>,
    facts: Vec<Fact>,
    events: Vec<Observed>,
    /// The hosts that the gateway served during the fetch.
    fetched_from: BTreeSet<Host>,
    known: Knowledge,
    /// What each handle stands for, with what the planner was last told of it.
    roster: Vec<(Option<PackageId>, Traits)>,
    /// The slices of dependencies that the reader has not had.
    excerpts: Vec<Excerpt>,
    probing: Probing,
    seen: Seen,
}

pub async fn review<'a, 'b>(crew: &'b Crew<'a, 'b>, id: UnitId, unit: &'b Unit) -> Seen {
    let (context, facts) = (crew.context, vec![Fact::Unit { unit: id, ecosystem: unit.ecosystem }]);
    let gate = Gate::new(Some(id), &context.policy, context.deadline());
    let (session, events, fetched_from, known, roster, excerpts, probing, seen) = Default::default();
    let mut runner =
        Runner { crew, id, unit, session, gate, facts, events, fetched_from, known, roster, excerpts, probing, seen };
    let (model, last) = match crew.errand {
        Errand::Review(_) => (context.model.as_ref(), Step::Model),
        Errand::Compare(steps) => (None, steps[&id]),
    };
    runner.follow(Playbook::new(id, context.policy.probes, model.is_some()).until(last)).await;
    runner.seen.findings = judge::judge(&runner.case());
    let has_run = runner.session.is_some() && runner.seen.steps.len() > 1;
    if let Some(model) = model.filter(|_| has_run) {
        runner.introduce_packages();
        let deadline = runner.gate.model_deadline(Instant::now(), crew.waiting());
        runner.follow(ModelPlanner::new(model, id, deadline)).await;
        // Further events could merge or replace findings, so the playbook's stand as they were.
        let mut added = judge::judge(&runner.case());
        added.retain(|new| !runner.seen.findings.iter().any(|old| (&old.id, &old.package) == (&new.id, &new.package)));
        runner.seen.findings.extend(added);
    }
    runner.end_cell().await;
    runner.seen.witnessed = judge::witness(&runner.case(), &runner.known.hooks, &runner.fetched_from);
    let ((step, probes, gaps), mut seen) = (runner.probing.close(), runner.seen);
    seen.steps.extend(step);
    seen.gaps.extend(gaps);
    Seen { probes, ..seen }
}

impl Runner<'_, '_> {
    async fn follow(&mut self, mut planner: impl Planner) {
        let context = self.crew.context;
        while !context.request.cancel.0.is_cancelled() {
            let fact = match planner.next(&self.facts).await {
                Some(action @ Action::Finish) => return context.audit.record(Entry::Plan { action }),
                Some(action) => match context.decide(&mut self.gate, action, self.crew.waiting()) {
                    Ok(permit) => self.perform(&permit).await,
                    Err(why) => self.refuse(action, why),
                },
                None => Fact::Invalid,
            };
            self.tell(fact);
            self.update_packages();
        }
    }

    fn tell(&mut self, fact: Fact) {
        self.crew.context.audit.record(Entry::Result { fact });
        self.facts.push(fact);
    }

    fn case(&self) -> Case<'_> {
        static NONE: Inventory = Inventory { packages: Vec::new(), direct: Vec::new() };
        let inventory = self.seen.inventory.as_ref().unwrap_or(&NONE);
        Case { id: Some(self.id), unit: self.unit, inventory, issuers: &self.crew.issuers, events: &self.events }
    }

    /// A model's choice that is refused leaves no gap, since nobody had asked for it.
    fn refuse(&mut self, action: Action, why: &str) -> Fact {
        let late = GapReason::CutOff(Limit::Time);
        match (action, action.step()) {
            _ if why != TIME_IS_SPENT || action.package().is_some() => {}
            (Action::Probe(_, trial), _) => self.probing.gap(trial.probe, late, ""),
            (_, step) => self.seen.gaps.extend(step.map(|step| Shortfall::new(step, late, ""))),
        }
        Fact::Denied { action }
    }

    async fn perform(&mut self, permit: &Permit) -> Fact {
        let (Crew { context, taken, .. }, action, before) = (self.crew, permit.action(), self.events.len());
        let ecosystem = self.unit.ecosystem;
        context.progress(&format!("{ecosystem} project {} of {}: {}", self.id.0 + 1, taken.units.len(), permit.step()));
        let outcome = match action {
            Action::Probe(_, trial) => self.probe(permit, trial).await,
            Action::Read(_, package) => self.read(permit, package).await,
            _ => self.step(permit).await,
        };
        let events = self.events[before..].iter().map(|seen| &seen.event).filter(|event| event.is_foreign());
        Fact::Done { action, outcome, deeds: events.map(|event| &event.behaviour).collect() }
    }

    async fn step(&mut self, permit: &Permit) -> Outcome {
        let (step, began) = (permit.step(), Instant::now());
        let ran = self.order(permit, Task::Step(step)).await;
        self.seen.gaps.extend(ran.shortfalls);
        self.seen.notices.extend(ran.notices);
        self.seen.members.extend(ran.members);
        self.seen.unused.extend(ran.unused);
        self.seen.own_and_tools.extend(ran.own_and_tools);
        if let Some(mut inventory) = ran.inventory {
            // The project that depends on a package target is ours, and no part of the report.
            if self.crew.taken.package.is_some() {
                inventory.direct.iter_mut().for_each(|direct| direct.site = self.unit.site.clone());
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
        outcome
    }

    async fn probe(&mut self, permit: &Permit, Trial { probe, conditions, package }: Trial) -> Outcome {
        let (package, began) = (package.map(|handle| self.package(handle)), Instant::now());
        let aim = package.clone().map_or_else(|| self.everything(), Aim::One);
        let Ran { outcome, probed, left_out, failed, shortfalls, .. } =
            self.order(permit, Task::Probe(probe, conditions, aim)).await;
        let (by_model, milliseconds) = (package.is_some(), milliseconds(began.elapsed()));
        let run = ProbeRun {
            probe,
            conditions,
            by_model,
            package: package.flatten(),
            probed,
            failed,
            left_out,
            milliseconds,
        };
        self.probing.enter(run, outcome, shortfalls, self.crew.taken.package.as_ref());
        outcome
    }

    fn everything(&self) -> Aim {
        let packages = self.case().inventory.packages.iter().map(|package| &package.id);
        let changed = packages.filter(|package| self.crew.is_changed(package) == Some(true)).cloned().collect();
        Aim::All { suspicious: judge::suspicious(&self.seen.scanned), changed }
    }

    /// Its outcome says nothing, since the number of slices depends on comments and paths.
    async fn read(&mut self, permit: &Permit, handle: Option<PackageRef>) -> Outcome {
        let only = handle.map(|handle| self.package(handle));
        let is_wanted = |excerpt: &mut Excerpt| match &only {
            // The target is read as a whole later.
            _ if excerpt.package == self.crew.taken.package => false,
            Some(only) => excerpt.package == *only,
            None => {
                let is_changed = excerpt.package.as_ref().and_then(|package| self.crew.is_changed(package));
                is_changed.unwrap_or(excerpt.urgency <= Urgency::Hook)
            }
        };
        let (wanted, deadline) = (self.excerpts.extract_if(.., is_wanted).collect(), Instant::now() + permit.time());
        for (excerpt, concern) in reading::read(self.crew.context, wanted, Purpose::Dependencies, deadline).await {
            self.known.readings.push((excerpt.package.clone(), concern.opinion.confidence, concern.flaw));
            self.seen.scanned.push(Scanned::Sighting(judge::of_concern(&excerpt, concern)));
        }
        Outcome::Passed
    }
}
