//! The loop of planner, gate and run cell for one unit.

use std::time::Instant;

use super::probing::Probing;
use super::session::{Exchange, GRACE, Session, Stopped, answered, ran, stopped};
use super::units::Crew;
use super::{milliseconds, reading};
use crate::audit::Entry;
use crate::brain::{ModelPlanner, Planner, Playbook, Purpose};
use crate::domain::{
    Action, Conditions, Ecosystem, Event, Excerpt, Fact, Finding, GapReason, Inventory, Limit, Notice, Origin, Outcome,
    PackageId, PackageRef, Phase, Probe, ProbeRun, Scanned, Shortfall, Step, StepRun, Toolchains, Traits, Trial, Unit,
    UnitId, Untrusted, Urgency,
};
use crate::gateway::Access;
use crate::judge::{self, Case, Knowledge, Observed};
use crate::net;
use crate::policy::{Gate, Permit, TIME_IS_SPENT};
use crate::wire::{Aim, Order, Ran, Task};

/// All that came of one unit.
#[derive(Default)]
pub struct Seen {
    pub steps: Vec<StepRun>,
    pub probes: Vec<ProbeRun>,
    pub notices: Vec<Notice>,
    pub gaps: Vec<Shortfall>,
    pub scanned: Vec<Scanned>,
    pub inventory: Option<Inventory>,
    pub findings: Vec<Finding>,
}

struct Runner<'a, 'b> {
    crew: &'b Crew<'a, 'b>,
    id: UnitId,
    unit: &'b Unit,
    session: Option<Session<'a>>,
    gate: Gate<'a>,
    facts: Vec<Fact>,
    events: Vec<Observed>,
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
    let (session, events, known, roster, excerpts, probing, seen) = Default::default();
    let mut runner = Runner { crew, id, unit, session, gate, facts, events, known, roster, excerpts, probing, seen };
    runner.follow(Playbook::new(id, context.policy.probes, context.model.is_some())).await;
    runner.seen.findings = judge::judge(&runner.case());
    let has_run = runner.session.is_some() && runner.seen.steps.len() > 1;
    if let Some(model) = context.model.as_ref().filter(|_| has_run) {
        runner.introduce_packages();
        let deadline = runner.gate.model_deadline(Instant::now(), crew.waiting());
        runner.follow(ModelPlanner::new(model, id, deadline)).await;
        // Further events could merge or replace findings, so the playbook's stand as they were.
        let mut added = judge::judge(&runner.case());
        added.retain(|new| !runner.seen.findings.iter().any(|old| (&old.id, &old.package) == (&new.id, &new.package)));
        runner.seen.findings.extend(added);
    }
    runner.end_cell().await;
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

    fn introduce_packages(&mut self) {
        self.roster = judge::roster(&self.case(), &self.known);
        self.gate.admit_handles(self.roster.len());
        for (at, (_, traits)) in (0..).zip(self.roster.clone()) {
            self.tell(Fact::Package { package: PackageRef(at), traits });
        }
    }

    /// Tells the planner of each package that more is now known of.
    fn update_packages(&mut self) {
        if self.roster.is_empty() {
            return;
        }
        let now: Vec<Traits> = {
            let case = self.case();
            let describe = judge::describer(&case, &self.known);
            self.roster.iter().map(|(package, _)| describe(package.as_ref())).collect()
        };
        for (at, traits) in (0..).zip(now) {
            if std::mem::replace(&mut self.roster[usize::from(at)].1, traits) != traits {
                self.tell(Fact::Package { package: PackageRef(at), traits });
            }
        }
    }

    /// The gate has checked the handle.
    fn package(&self, handle: PackageRef) -> Option<PackageId> {
        self.roster.get(usize::from(handle.0))?.0.clone()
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
        if let Some(mut inventory) = ran.inventory {
            // The project that depends on a package target is ours, and no part of the report.
            if self.crew.taken.package.is_some() {
                inventory.direct.iter_mut().for_each(|direct| direct.site = self.unit.site.clone());
            }
            self.seen.inventory = Some(inventory);
        }
        let Ran { outcome, hooks, output, .. } = ran;
        self.seen.steps.push(StepRun { step, outcome, hooks, milliseconds: milliseconds(began.elapsed()), output });
        outcome
    }

    async fn probe(&mut self, permit: &Permit, Trial { probe, conditions, package }: Trial) -> Outcome {
        let (package, began) = (package.map(|handle| self.package(handle)), Instant::now());
        let aim =
            package.clone().map_or_else(|| Aim::All { suspicious: judge::suspicious(&self.seen.scanned) }, Aim::One);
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
        self.probing.enter(run, outcome, shortfalls);
        outcome
    }

    /// Its outcome says nothing, since the number of slices depends on comments and paths.
    async fn read(&mut self, permit: &Permit, handle: Option<PackageRef>) -> Outcome {
        let only = handle.map(|handle| self.package(handle));
        let is_wanted = |excerpt: &mut Excerpt| match &only {
            // The target is read as a whole later.
            _ if excerpt.package == self.crew.taken.package => false,
            Some(only) => excerpt.package == *only,
            None => excerpt.urgency <= Urgency::Hook,
        };
        let (wanted, deadline) = (self.excerpts.extract_if(.., is_wanted).collect(), Instant::now() + permit.time());
        for (excerpt, concern) in reading::read(self.crew.context, wanted, Purpose::Dependencies, deadline).await {
            self.known.readings.push((excerpt.package.clone(), concern.opinion.confidence, concern.flaw));
            self.seen.scanned.push(Scanned::Sighting(judge::of_concern(&excerpt, concern)));
        }
        Outcome::Passed
    }

    /// Has the cell do a task, and keeps what it saw even if it is then lost.
    async fn order(&mut self, permit: &Permit, task: Task) -> Ran {
        let (ecosystem, step, action) = (self.unit.ecosystem, permit.step(), permit.action());
        let access = match (permit.opens_gateway(), permit.allows_downloads()) {
            (true, _) => Access::Fetch(ecosystem),
            (false, true) => Access::Downloads,
            (false, false) => Access::Shut,
        };
        let mut exchange = Exchange { gateway: Some((self.crew.gateway.clone(), access)), ..Exchange::default() };
        let result = self.run(permit, task, &mut exchange).await;
        self.excerpts.extend(reading::excerpts(&mut exchange.scanned));
        self.seen.scanned.extend(exchange.scanned);
        self.known.hooks.extend(exchange.hooks);
        let conditions = if let Action::Probe(_, trial) = action { trial.conditions } else { Conditions::LAPTOP };
        let observed =
            |event: Event| Observed { phase: phase(ecosystem, action, &event.actor.origin), conditions, event };
        self.events.extend(exchange.events.into_iter().map(observed));
        match result {
            Ok(ran) if step == Step::Probes => ran,
            Ok(ran) => Ran { shortfalls: with_causes(step, ran.shortfalls, exchange.problems), ..ran },
            Err((reason, detail)) => {
                let outcome = match reason {
                    GapReason::CutOff(limit) => Outcome::CutOff(limit),
                    GapReason::Interrupted | GapReason::CellLost => Outcome::Abandoned,
                    _ => Outcome::NotRun,
                };
                let detail = format!("{detail} {}", self.end_cell().await.printable());
                let gap = (reason != GapReason::Interrupted).then(|| Shortfall::new(step, reason, detail.trim()));
                Ran { outcome, shortfalls: gap.into_iter().collect(), ..Ran::default() }
            }
        }
    }

    async fn run(&mut self, permit: &Permit, task: Task, exchange: &mut Exchange<'_>) -> Result<Ran, Stopped> {
        let deadline = Instant::now() + permit.time();
        if permit.step() == Step::Fetch {
            self.open_cell(deadline).await?;
        }
        let session = self.session.as_mut().ok_or((GapReason::Blocked, String::new()))?;
        let order = Order::Run { task, milliseconds: milliseconds(deadline.saturating_duration_since(Instant::now())) };
        answered(session.call(order, deadline + GRACE, exchange).await).and_then(ran)
    }

    async fn open_cell(&mut self, deadline: Instant) -> Result<(), Stopped> {
        let (crew, unit) = (self.crew, self.unit.clone());
        let shape = crew.context.policy.cells.shape_for(&unit);
        let mut supply = crew.supply.lock().await;
        let (session, ecosystems) = supply.furnished(&shape, &crew.issuers).await.map_err(stopped)?;
        let mirrors = match crew.gateway.mirrors(unit.ecosystem) {
            _ if !ecosystems.contains(&unit.ecosystem) => {
                Err((GapReason::MissingToolchain, Toolchains::needed_for(unit.ecosystem).into()))
            }
            mirrors => mirrors.ok_or((GapReason::NoRegistry, String::new())),
        };
        let mirrors = match mirrors {
            Ok(mirrors) => mirrors,
            Err(why) => {
                supply.keep(shape, session);
                return Err(why);
            }
        };
        drop(supply);
        let session = self.session.insert(session);
        let mut exchange = Exchange { send: Some(&crew.taken.snapshot), ..Exchange::default() };
        let order = Order::Load { unit, mirrors, excerpts: crew.context.model.is_some() };
        answered(session.call(order, deadline, &mut exchange).await).map(drop)
    }

    async fn end_cell(&mut self) -> Untrusted {
        match self.session.take() {
            Some(session) => session.end().await,
            None => Untrusted::default(),
        }
    }
}

/// The host, not the cell, says in which phase an event fell.
fn phase(ecosystem: Ecosystem, action: Action, origin: &Origin) -> Phase {
    match (action, origin) {
        (Action::Fetch(_), Origin::Manager) => Phase::Fetch,
        (Action::Fetch(_), _) => Phase::Install,
        (Action::Test(_), Origin::Manager | Origin::Unit(_)) => Phase::Test,
        (Action::Probe(_, Trial { probe: Probe::Import, .. }), _) => Phase::Import,
        (Action::Probe(_, Trial { probe: Probe::Commands, .. }), _) => Phase::Command,
        (Action::Probe(_, Trial { probe: Probe::Calls, .. }), _) => Phase::Call,
        (Action::RunHooks(_) | Action::Probe(..), _) if matches!(ecosystem, Ecosystem::Npm | Ecosystem::Pypi) => {
            Phase::Install
        }
        // A build script or a macro that the test command starts is no test.
        _ => Phase::Build,
    }
}

/// Adds what only the gateway knows to a failed fetch, such as a refused token or a wrong checksum.
/// A failure that the package manager passed over, as npm does for an optional package, is a gap of its own.
fn with_causes(step: Step, mut gaps: Vec<Shortfall>, mut problems: Vec<(Untrusted, net::Error)>) -> Vec<Shortfall> {
    // Requests end in any order.
    problems.sort_by(|one, other| one.0.cmp(&other.0));
    let mut unexplained = Vec::new();
    for (url, problem) in &problems {
        let concerns = |gap: &&mut Shortfall| {
            matches!(gap.reason, GapReason::Unavailable | GapReason::Unresolved)
                && gap.package.as_ref().is_none_or(|package| package.is_named_in(url))
        };
        let cause = format!("gateway: {problem}");
        match gaps.iter_mut().find(concerns) {
            Some(gap) => gap.detail = std::mem::take(&mut gap.detail).with_line(&cause),
            None if problem.is_absence() => {}
            None => unexplained.push(Shortfall {
                detail: url.clone().with_line(&cause),
                ..Shortfall::new(if step == Step::Fetch { step } else { Step::Packages }, GapReason::Unavailable, "")
            }),
        }
    }
    gaps.into_iter().chain(unexplained).collect()
}
