//! Gives a unit's cell its orders, and sorts what comes back.

use std::time::Instant;

use super::Runner;
use crate::domain::{
    Action, Conditions, Ecosystem, Event, GapReason, Origin, Outcome, Phase, Probe, Shortfall, Step, Toolchains, Trial,
    Untrusted,
};
use crate::gateway::Access;
use crate::judge::Observed;
use crate::net;
use crate::policy::Permit;
use crate::review::session::{Exchange, GRACE, Stopped, answered, ran, stopped};
use crate::review::units::Errand;
use crate::review::{milliseconds, reading};
use crate::wire::{Order, Ran, Task};

impl Runner<'_, '_> {
    /// Has the cell do a task, and keeps what it saw even if it is then lost.
    pub(super) async fn order(&mut self, permit: &Permit, task: Task) -> Ran {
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
        if step != Step::Probes {
            self.seen.hooks.extend(exchange.hooks.iter().cloned());
        }
        self.known.hooks.extend(exchange.hooks);
        let conditions = if let Action::Probe(_, trial) = action { trial.conditions } else { Conditions::LAPTOP };
        let observed = |(milliseconds, event): (u64, Event)| Observed {
            phase: phase(ecosystem, action, &event.actor.origin),
            conditions,
            milliseconds,
            event,
        };
        self.fetched_from.extend(exchange.served.into_iter().filter(|_| step == Step::Fetch));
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
        let order = Order::Load {
            unit,
            mirrors,
            excerpts: crew.context.model.is_some() && matches!(crew.errand, Errand::Review(_)),
        };
        answered(session.call(order, deadline, &mut exchange).await).map(drop)
    }

    pub(super) async fn end_cell(&mut self) -> Untrusted {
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
