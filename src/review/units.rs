//! The loop of planner, gate and run cell. Each unit gets a cell of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::intake::Taken;
use super::ledger::Ledger;
use super::session::{Exchange, Lost, Session};
use super::supply::Supply;
use super::{Context, milliseconds};
use crate::audit::Entry;
use crate::brain::{Planner, Playbook};
use crate::domain::{
    Action, Ecosystem, Event, Fact, Finding, GapReason, Host, Inventory, Limit, Origin, Outcome, Phase, Shortfall,
    Step, StepRun, Toolchains, UnitId, Untrusted,
};
use crate::gateway::{Access, Gateway};
use crate::judge::{Case, Dossier, judge};
use crate::net;
use crate::policy::{Gate, Permit};
use crate::wire::{Order, Ran, Reply};

/// The hands end a step on time themselves. This is how much longer the brain waits for their answer.
const GRACE: Duration = Duration::from_secs(5);
/// A planner that keeps asking for what it cannot have is stopped here.
const ACTIONS_PER_UNIT: usize = 16;

struct Runner<'a, 'b> {
    context: &'a Context,
    taken: &'b mut Taken,
    supply: &'b mut Supply<'a>,
    dossier: &'b mut Dossier,
    gateway: Arc<Gateway>,
    issuers: Vec<(Ecosystem, Host)>,
    /// The cell of the unit in hand.
    session: Option<Session<'a>>,
    seen: Vec<Seen>,
}

#[derive(Default)]
struct Seen {
    inventory: Inventory,
    events: Vec<(Phase, Event)>,
    findings: Vec<Finding>,
}

/// Why a step got no answer.
type Stopped = (GapReason, String);

pub async fn review_all<'a>(
    context: &'a Context,
    taken: &mut Taken,
    supply: &mut Supply<'a>,
    (gateway, issuers): (Arc<Gateway>, Vec<(Ecosystem, Host)>),
    dossier: &mut Dossier,
    ledger: &mut Ledger<'_>,
) -> Vec<Finding> {
    let ecosystems: Vec<Ecosystem> = taken.units.iter().map(|unit| unit.ecosystem).collect();
    let seen = ecosystems.iter().map(|_| Seen::default()).collect();
    let mut runner = Runner { context, taken, supply, dossier, gateway, issuers, session: None, seen };

    let mut facts: Vec<Fact> =
        (0..).map(UnitId).zip(&ecosystems).map(|(unit, &ecosystem)| Fact::Unit { unit, ecosystem }).collect();
    let mut gate = Gate::new(ecosystems.len(), &context.policy.limits, context.deadline());
    let mut planner = Playbook;
    for _ in 0..=ecosystems.len() * ACTIONS_PER_UNIT {
        let action = planner.next(&facts);
        context.audit.record(Entry::Plan { action });
        if action == Action::Finish || context.request.cancel.0.is_cancelled() {
            break;
        }
        let decision = gate.check(action, Instant::now());
        let (allowed, gateway_open) = (decision.is_ok(), decision.as_ref().is_ok_and(Permit::opens_gateway));
        context.audit.record(Entry::Decision {
            action,
            allowed,
            gateway_open,
            reason: decision.as_ref().err().unwrap_or(&"low risk"),
        });
        let fact = match decision {
            Ok(permit) => runner.perform(action, &permit, ledger).await,
            Err(_) => {
                if let Some((unit, step)) = action.work().filter(|_| Instant::now() >= context.deadline()) {
                    ledger.gap(Some(unit), Shortfall::new(step, GapReason::CutOff(Limit::Time), ""));
                }
                Fact::Denied { action }
            }
        };
        context.audit.record(Entry::Result { fact });
        facts.push(fact);
    }
    runner.end_cell().await;
    runner.seen.into_iter().flat_map(|seen| seen.findings).collect()
}

impl Runner<'_, '_> {
    async fn perform(&mut self, action: Action, permit: &Permit, ledger: &mut Ledger<'_>) -> Fact {
        let (id, step, began) = (permit.unit(), permit.step(), Instant::now());
        let at = usize::from(id.0);
        let ecosystem = self.taken.units[at].ecosystem;
        self.context.progress(&format!("{ecosystem} project {} of {}: {step}", at + 1, self.seen.len()));

        let access = if permit.opens_gateway() { Access::Fetch(ecosystem) } else { Access::Shut };
        let mut exchange = Exchange { gateway: Some((self.gateway.clone(), access)), ..Exchange::default() };
        let mut run =
            StepRun { step, outcome: Outcome::NotRun, hooks: 0, milliseconds: 0, output: Untrusted::default() };
        match self.run(permit, &mut exchange).await {
            Ok(ran) => {
                (run.outcome, run.hooks, run.output) = (ran.outcome, ran.hooks, ran.output);
                with_causes(ran.shortfalls, &exchange.problems).into_iter().for_each(|gap| ledger.gap(Some(id), gap));
                ledger.unit(id).notices.extend(ran.notices);
                if let Some(mut inventory) = ran.inventory {
                    // The project that depends on a package target is ours, and no part of the report.
                    if self.taken.package.is_some() {
                        inventory.direct.iter_mut().for_each(|direct| direct.site = self.taken.units[at].site.clone());
                    }
                    self.dossier.add_resolved(id, inventory.clone());
                    ledger.unit(id).packages.clone_from(&inventory.packages);
                    self.seen[at].inventory = inventory;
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
                    ledger
                        .gap(Some(id), Shortfall::new(step, reason, format!("{detail} {}", words.printable()).trim()));
                }
            }
        }
        run.milliseconds = milliseconds(began.elapsed());
        self.dossier.add(Some(id), exchange.scanned).into_iter().for_each(|gap| ledger.gap(Some(id), gap));

        let seen = &mut self.seen[at];
        seen.events
            .extend(exchange.events.into_iter().map(|event| (phase(ecosystem, step, &event.actor.origin), event)));
        let unit = &self.taken.units[at];
        seen.findings =
            judge(&Case { id, unit, inventory: &seen.inventory, issuers: &self.issuers, events: &seen.events });
        let count = |count: usize| u16::try_from(count).unwrap_or(u16::MAX);
        let fact = Fact::Done {
            action,
            outcome: run.outcome,
            hooks: count(run.hooks as usize),
            findings: count(seen.findings.len()),
        };
        ledger.unit(id).steps.push(run);
        fact
    }

    async fn run(&mut self, permit: &Permit, exchange: &mut Exchange<'_>) -> Result<Ran, Stopped> {
        let deadline = Instant::now() + permit.time();
        if permit.step() == Step::Fetch {
            self.open_cell(permit.unit(), deadline).await?;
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

    async fn open_cell(&mut self, id: UnitId, deadline: Instant) -> Result<(), Stopped> {
        self.end_cell().await;
        let unit = self.taken.units[usize::from(id.0)].clone();
        let shape = self.context.policy.cells.shape_for(&unit);
        let (session, ecosystems) = self.supply.furnished(&shape, &self.issuers).await.map_err(stopped)?;
        let mirrors = match self.gateway.mirrors(unit.ecosystem) {
            _ if !ecosystems.contains(&unit.ecosystem) => {
                Err((GapReason::MissingToolchain, Toolchains::needed_for(unit.ecosystem).into()))
            }
            mirrors => mirrors.ok_or((GapReason::NoRegistry, String::new())),
        };
        let mirrors = match mirrors {
            Ok(mirrors) => mirrors,
            Err(why) => {
                self.supply.keep(shape, session);
                return Err(why);
            }
        };
        let session = self.session.insert(session);
        let mut exchange = Exchange { send: Some(&mut self.taken.snapshot), ..Exchange::default() };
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
        (Step::Hooks, _) if ecosystem != Ecosystem::Cargo => Phase::Install,
        (Step::Tests, Origin::Manager | Origin::Unit(_)) => Phase::Test,
        // A build script or a macro that the test command starts is no test.
        _ => Phase::Build,
    }
}

/// Adds what only the gateway knows to a failed fetch, such as a refused token or a wrong checksum.
/// A failure that the package manager passed over, as npm does for an optional package, is a gap of its own.
fn with_causes(mut gaps: Vec<Shortfall>, problems: &[(Untrusted, net::Error)]) -> Vec<Shortfall> {
    let mut unexplained = Vec::new();
    for (url, problem) in problems {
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
                ..Shortfall::new(Step::Fetch, GapReason::Unavailable, "")
            }),
        }
    }
    gaps.into_iter().chain(unexplained).collect()
}
