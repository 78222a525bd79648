//! Gives a unit's cell its orders, and sorts what comes back.

use std::time::Instant;

use super::{RunPurpose, Runner, Subject};
use crate::common::domain::{
    Action, Conditions, Ecosystem, Event, GapReason, Origin, Outcome, Phase, Probe, ReportedGap, Step, Trial, Untrusted,
};
use crate::common::wire::{Order, Project, Ran, Task};
use crate::host::gateway::Access;
use crate::host::judge::Observed;
use crate::host::net;
use crate::host::policy::Permit;
use crate::host::review::context::milliseconds;
use crate::host::review::reading;
use crate::host::review::session::{Exchange, GRACE, Stopped, answered, ran, stopped};

impl Runner<'_> {
    /// Has the cell do a task, and keeps what it saw even if it is then lost.
    pub(super) async fn order(&mut self, permit: &Permit, task: Task) -> Ran {
        let (ecosystem, step, action) = (self.subject.ecosystem(), permit.step(), permit.action());
        let access = match ecosystem {
            Some(ecosystem) if action.opens_gateway() => Access::Fetch(ecosystem),
            _ if action.allows_downloads() => Access::Downloads,
            _ => Access::Shut,
        };
        let mut exchange = Exchange { gateway: Some((self.scheduler.gateway.clone(), access)), ..Exchange::default() };
        let result = self.run(permit, task, &mut exchange).await;
        let trial = if let Action::Probe(_, trial) = action { Some(trial) } else { None };
        let lost = Ran { outcome: Outcome::Abandoned, ..Ran::default() };
        self.carrying.turns.enter(
            trial,
            result.as_ref().unwrap_or(&lost),
            exchange.events.iter().map(|(_, event)| event),
        );
        self.excerpts.extend(reading::excerpts(&mut exchange.scanned));
        self.seen.scanned.extend(exchange.scanned);
        if step != Step::Probes {
            self.seen.hooks.extend(exchange.hooks.iter().cloned());
        }
        self.known.hooks.extend(exchange.hooks);
        let conditions = trial.map_or(Conditions::LAPTOP, |trial| trial.conditions);
        let observed = |(milliseconds, event): (u64, Event)| Observed {
            phase: phase(ecosystem, action, &event.actor.origin),
            conditions,
            milliseconds,
            event,
        };
        if action.opens_gateway() {
            self.fetched_from.extend(exchange.served);
        }
        self.events.extend(exchange.events.into_iter().map(observed));
        match result {
            Ok(ran) if step == Step::Probes => ran,
            Ok(ran) => Ran { reported_gaps: with_causes(step, ran.reported_gaps, exchange.problems), ..ran },
            Err(Stopped { reason, detail }) => {
                let outcome = match reason {
                    GapReason::CutOff(limit) => Outcome::CutOff(limit),
                    GapReason::Interrupted | GapReason::CellLost => Outcome::Abandoned,
                    _ => Outcome::NotRun,
                };
                let detail = format!("{detail} {}", self.end_cell().await.printable());
                let gap = (reason != GapReason::Interrupted).then(|| ReportedGap::new(step, reason, detail.trim()));
                Ran { outcome, reported_gaps: gap.into_iter().collect(), ..Ran::default() }
            }
        }
    }

    async fn run(&mut self, permit: &Permit, task: Task, exchange: &mut Exchange<'_>) -> Result<Ran, Stopped> {
        let (mut deadline, end_of_review) = (Instant::now() + permit.time(), self.scheduler.context.deadline());
        match permit.action() {
            Action::Fetch(_) => {
                self.open_cell(deadline).await?;
                self.recall_earlier_work().await;
            }
            // Their time is short, so it counts only from when their cell is ready.
            Action::StartAutoRunHooks => {
                self.open_cell(end_of_review).await?;
                deadline = end_of_review.min(Instant::now() + permit.time());
            }
            _ => {}
        }
        let session = self.session.as_mut().ok_or(Stopped::new(GapReason::Blocked, ""))?;
        let order = Order::Run {
            task,
            allows_downloads: permit.action().allows_downloads(),
            quiet_turns: match permit.action() {
                Action::Probe(_, trial) => self.carrying.turns.offer(trial),
                _ => Vec::new(),
            },
            milliseconds: milliseconds(deadline.saturating_duration_since(Instant::now())),
        };
        std::mem::swap(&mut exchange.kept, &mut self.carrying.shared);
        let answer = session.call(order, deadline + GRACE, exchange).await;
        std::mem::swap(&mut exchange.kept, &mut self.carrying.shared);
        answered(answer).and_then(ran)
    }

    async fn open_cell(&mut self, deadline: Instant) -> Result<(), Stopped> {
        let scheduler = self.scheduler;
        let shape = self.subject.shape(&scheduler.context.policy.cells);
        let (session, ecosystems) = scheduler.pool.provisioned(&shape, &scheduler.issuers).await.map_err(stopped)?;
        let project = match self.project(&ecosystems) {
            Ok(project) => project,
            Err(why) => {
                scheduler.pool.keep(shape, session);
                return Err(why);
            }
        };
        let mut exchange = Exchange { send: Some(&scheduler.snapshot), ..Exchange::default() };
        answered(self.session.insert(session).call(Order::Load(project), deadline, &mut exchange).await).map(drop)
    }

    /// What a cell needs for its driver, if the subject has one. `ecosystems` are those that the cell can build.
    fn project(&self, ecosystems: &[Ecosystem]) -> Result<Option<Project>, Stopped> {
        let Subject::Project { unit, .. } = self.subject else { return Ok(None) };
        if !ecosystems.contains(&unit.ecosystem) {
            return Err(Stopped::new(GapReason::MissingToolchain, unit.ecosystem.toolchain_needs()));
        }
        let mirrors = self.scheduler.gateway.mirrors(unit.ecosystem).ok_or(Stopped::new(GapReason::NoRegistry, ""))?;
        let excerpts =
            self.scheduler.context.model.is_some() && matches!(self.scheduler.purpose, RunPurpose::Review { .. });
        let is_compared = self.scheduler.base().is_some() || matches!(self.scheduler.purpose, RunPurpose::Compare(_));
        let of_base = self.scheduler.base().into_iter().flat_map(|base| &base.packages);
        let unchanged = of_base.filter(|package| package.ecosystem == unit.ecosystem).cloned().collect();
        let (target, moved_actions) = (self.scheduler.target_package.clone(), self.scheduler.moved_actions.clone());
        Ok(Some(Project { unit: unit.clone(), mirrors, excerpts, is_compared, unchanged, target, moved_actions }))
    }

    pub(super) async fn end_cell(&mut self) -> Untrusted {
        match self.session.take() {
            Some(session) => {
                self.starts_again = self.retry.is_due(&session) && !self.scheduler.context.is_cancelled();
                session.end().await
            }
            None => Untrusted::default(),
        }
    }
}

/// The host, not the cell, says in which phase an event fell.
fn phase(ecosystem: Option<Ecosystem>, action: Action, origin: &Origin) -> Phase {
    let Some(ecosystem) = ecosystem else { return Phase::Open };
    if let Action::Probe(_, trial) = action
        && let Some(phase) = trial.probe.plug_in_phase()
    {
        return phase;
    }
    match (action, origin) {
        (Action::Fetch(_), Origin::Manager) => Phase::Fetch,
        (Action::Fetch(_), _) => Phase::Install,
        (Action::Test(_) | Action::Probe(_, Trial { probe: Probe::Tests, .. }), Origin::Manager | Origin::Unit(_)) => {
            Phase::Test
        }
        (Action::Probe(_, Trial { probe: Probe::Build | Probe::Tests, .. }), _) => Phase::Build,
        (Action::Probe(_, Trial { probe: Probe::Import, .. }), _) => Phase::Import,
        (Action::Probe(_, Trial { probe: Probe::Commands, .. }), _) => Phase::Command,
        (Action::Probe(_, Trial { probe: Probe::Calls | Probe::Proofs, .. }), _) => Phase::Call,
        (Action::Probe(_, Trial { probe: Probe::Start, .. }), _) => Phase::Start,
        (Action::RunHooks(_) | Action::Probe(..), _) => ecosystem.facts().hook_phase,
        // A build script or a macro that the test command starts is no test.
        _ => Phase::Build,
    }
}

/// Adds what only the gateway knows to a failed fetch, such as a refused token or a wrong checksum.
/// A failure that the package manager passed over, as npm does for an optional package, is a gap of its own.
fn with_causes(step: Step, mut gaps: Vec<ReportedGap>, mut problems: Vec<(Untrusted, net::Error)>) -> Vec<ReportedGap> {
    // Requests end in any order.
    problems.sort_by(|one, other| one.0.cmp(&other.0));
    let mut unexplained = Vec::new();
    for (url, problem) in &problems {
        let concerns = |gap: &&mut ReportedGap| {
            matches!(gap.reason, GapReason::Unavailable | GapReason::Unresolved)
                && gap.package.as_ref().is_none_or(|package| package.is_named_in(url))
        };
        let cause = format!("gateway: {problem}");
        match gaps.iter_mut().find(concerns) {
            Some(gap) => gap.detail = std::mem::take(&mut gap.detail).with_line(&cause),
            None if problem.is_absence() => {}
            None => unexplained.push(ReportedGap {
                detail: url.clone().with_line(&cause),
                ..ReportedGap::new(if step == Step::Fetch { step } else { Step::Packages }, GapReason::Unavailable, "")
            }),
        }
    }
    gaps.into_iter().chain(unexplained).collect()
}
