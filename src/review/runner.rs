//! The loop of planner, gate and run cell for one unit.

use std::time::{Duration, Instant};

use super::milliseconds;
use super::session::{Exchange, Lost, Session};
use super::units::Crew;
use crate::audit::Entry;
use crate::brain::{Planner, Playbook};
use crate::domain::{
    Action, Ecosystem, Event, Fact, Finding, GapReason, Inventory, Limit, Notice, Origin, Outcome, Phase, Scanned,
    Shortfall, Step, StepRun, Toolchains, Unit, UnitId, Untrusted,
};
use crate::gateway::Access;
use crate::judge::{Case, judge};
use crate::net;
use crate::policy::{Gate, Permit};
use crate::wire::{Order, Ran, Reply};

/// The hands end a step on time themselves. This is how much longer the brain waits for their answer.
const GRACE: Duration = Duration::from_secs(5);
/// A planner that keeps asking for what it cannot have is stopped here.
const MAX_ACTIONS: usize = 16;

/// All that came of one unit.
#[derive(Default)]
pub struct Seen {
    pub steps: Vec<StepRun>,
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
    events: Vec<(Phase, Event)>,
    seen: Seen,
}

/// Why a step got no answer.
type Stopped = (GapReason, String);

pub async fn review<'a, 'b>(crew: &'b Crew<'a, 'b>, id: UnitId, unit: &'b Unit) -> Seen {
    let context = crew.context;
    let mut runner = Runner { crew, id, unit, session: None, events: Vec::new(), seen: Seen::default() };
    let mut facts = vec![Fact::Unit { unit: id, ecosystem: unit.ecosystem }];
    let mut gate = Gate::new(id, &context.policy.limits, context.deadline());
    for _ in 0..MAX_ACTIONS {
        let action = Playbook.next(&facts);
        context.audit.record(Entry::Plan { action });
        if action == Action::Finish || context.request.cancel.0.is_cancelled() {
            break;
        }
        let decision = gate.check(action, Instant::now(), crew.waiting());
        let (allowed, gateway_open) = (decision.is_ok(), decision.as_ref().is_ok_and(Permit::opens_gateway));
        let reason = match &decision {
            Ok(permit) if permit.allows_downloads() && !context.policy.downloads.is_empty() => {
                "medium risk: the policy lists downloads"
            }
            Ok(_) => "low risk",
            Err(why) => why,
        };
        context.audit.record(Entry::Decision { action, allowed, gateway_open, reason });
        let fact = match decision {
            Ok(permit) => runner.perform(action, &permit).await,
            Err(_) => {
                if let Some((_, step)) = action.work().filter(|_| Instant::now() >= context.deadline()) {
                    runner.seen.gaps.push(Shortfall::new(step, GapReason::CutOff(Limit::Time), ""));
                }
                Fact::Denied { action }
            }
        };
        context.audit.record(Entry::Result { fact });
        facts.push(fact);
    }
    runner.end_cell().await;
    runner.seen
}

impl Runner<'_, '_> {
    async fn perform(&mut self, action: Action, permit: &Permit) -> Fact {
        let (Crew { context, taken, gateway, issuers, .. }, step, began) = (self.crew, permit.step(), Instant::now());
        let ecosystem = self.unit.ecosystem;
        context.progress(&format!("{ecosystem} project {} of {}: {step}", self.id.0 + 1, taken.units.len()));

        let access = match (permit.opens_gateway(), permit.allows_downloads()) {
            (true, _) => Access::Fetch(ecosystem),
            (false, true) => Access::Downloads,
            (false, false) => Access::Shut,
        };
        let mut exchange = Exchange { gateway: Some((gateway.clone(), access)), ..Exchange::default() };
        let mut run =
            StepRun { step, outcome: Outcome::NotRun, hooks: 0, milliseconds: 0, output: Untrusted::default() };
        match self.run(permit, &mut exchange).await {
            Ok(ran) => {
                (run.outcome, run.hooks, run.output) = (ran.outcome, ran.hooks, ran.output);
                self.seen.gaps.extend(with_causes(step, ran.shortfalls, exchange.problems));
                self.seen.notices.extend(ran.notices);
                if let Some(mut inventory) = ran.inventory {
                    // The project that depends on a package target is ours, and no part of the report.
                    if taken.package.is_some() {
                        inventory.direct.iter_mut().for_each(|direct| direct.site = self.unit.site.clone());
                    }
                    self.seen.inventory = Some(inventory);
                }
            }
            Err((reason, detail)) => {
                run.outcome = match reason {
                    GapReason::CutOff(limit) => Outcome::CutOff(limit),
                    GapReason::Interrupted | GapReason::CellLost => Outcome::Abandoned,
                    _ => Outcome::NotRun,
                };
                let words = self.end_cell().await;
                if reason != GapReason::Interrupted {
                    self.seen.gaps.push(Shortfall::new(step, reason, format!("{detail} {}", words.printable()).trim()));
                }
            }
        }
        run.milliseconds = milliseconds(began.elapsed());
        self.seen.scanned.extend(exchange.scanned);

        let phased = |event: Event| (phase(ecosystem, step, &event.actor.origin), event);
        self.events.extend(exchange.events.into_iter().map(phased));
        let none = Inventory::default();
        let inventory = self.seen.inventory.as_ref().unwrap_or(&none);
        self.seen.findings = judge(&Case { id: self.id, unit: self.unit, inventory, issuers, events: &self.events });
        let count = |count: usize| u16::try_from(count).unwrap_or(u16::MAX);
        let (outcome, hooks, findings) = (run.outcome, count(run.hooks as usize), count(self.seen.findings.len()));
        self.seen.steps.push(run);
        Fact::Done { action, outcome, hooks, findings }
    }

    async fn run(&mut self, permit: &Permit, exchange: &mut Exchange<'_>) -> Result<Ran, Stopped> {
        let deadline = Instant::now() + permit.time();
        if permit.step() == Step::Fetch {
            self.open_cell(deadline).await?;
        }
        let session = self.session.as_mut().ok_or((GapReason::Blocked, String::new()))?;
        let order = Order::Run {
            step: permit.step(),
            milliseconds: milliseconds(deadline.saturating_duration_since(Instant::now())),
        };
        match answered(session.call(order, deadline + GRACE, exchange).await)? {
            Reply::Ran(ran) => Ok(ran),
            _ => Err((GapReason::CellLost, "an answer out of turn".into())),
        }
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
        answered(session.call(Order::Load { unit, mirrors }, deadline, &mut exchange).await).map(drop)
    }

    async fn end_cell(&mut self) -> Untrusted {
        match self.session.take() {
            Some(session) => session.end().await,
            None => Untrusted::default(),
        }
    }
}

fn answered(answer: Result<Reply, Lost>) -> Result<Reply, Stopped> {
    match answer.map_err(stopped)? {
        Reply::Broke(why) => Err((GapReason::CellLost, why.printable())),
        reply => Ok(reply),
    }
}

fn stopped(lost: Lost) -> Stopped {
    match lost {
        Lost::Time => (GapReason::CutOff(Limit::Time), String::new()),
        Lost::Interrupted => (GapReason::Interrupted, String::new()),
        Lost::Broken(error) => (GapReason::CellLost, error.to_string()),
    }
}

/// The host, not the cell, says in which phase an event fell.
fn phase(ecosystem: Ecosystem, step: Step, origin: &Origin) -> Phase {
    match (step, origin) {
        (Step::Fetch, Origin::Manager) => Phase::Fetch,
        (Step::Fetch, _) => Phase::Install,
        (Step::Hooks, _) if matches!(ecosystem, Ecosystem::Npm | Ecosystem::Pypi) => Phase::Install,
        (Step::Tests, Origin::Manager | Origin::Unit(_)) => Phase::Test,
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
