//! Every action that a planner chooses passes here. Only a `Permit` makes it run.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Policy;
use crate::common::domain::{Action, Probe, Step, Trial, UnitId};

/// Why an action is refused. The text goes into the audit log.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Denial {
    #[error("there is nothing to run")]
    NothingToRun,
    #[error("the cell holds another unit")]
    OtherUnit,
    #[error("the unit is past that step")]
    StepIsPast,
    #[error("the unit has not been fetched")]
    NotFetched,
    #[error("there is no such package")]
    UnknownPackage,
    #[error("probes are switched off")]
    ProbesAreOff,
    #[error("the operator named no model")]
    NoModel,
    #[error("it has been asked for before")]
    Repeated,
    #[error("the time is spent")]
    TimeIsSpent,
}

/// Leave to carry out one action. Only the gate can make one.
#[derive(Debug)]
pub struct Permit {
    action: Action,
    step: Step,
    time: Duration,
}

impl Permit {
    pub fn action(&self) -> Action {
        self.action
    }

    pub fn step(&self) -> Step {
        self.step
    }

    pub fn time(&self) -> Duration {
        self.time
    }
}

/// The gate of one unit's cell, or of what concerns the whole target.
pub struct Gate<'a> {
    unit: Option<UnitId>,
    policy: &'a Policy,
    has_model: bool,
    deadline: Instant,
    last: Option<Step>,
    done: HashSet<Action>,
    /// How many handles of packages the planner has been given.
    handles: usize,
    probes_end: Option<Instant>,
    model_ends: Option<Instant>,
}

impl<'a> Gate<'a> {
    pub fn new(unit: Option<UnitId>, policy: &'a Policy, has_model: bool, deadline: Instant) -> Self {
        Self {
            unit,
            policy,
            has_model,
            deadline,
            last: None,
            done: HashSet::new(),
            handles: 0,
            probes_end: None,
            model_ends: None,
        }
    }

    pub fn admit_handles(&mut self, count: usize) {
        self.handles = count;
    }

    /// When a model must be done with this unit. It is settled once, so that no run of choices can take the time that
    /// later units and the look-ups need.
    pub fn model_deadline(&mut self, now: Instant, waiting: usize) -> Instant {
        let share = self.share(now, waiting);
        *self.model_ends.get_or_insert(now + if self.unit.is_some() { share / 2 } else { share })
    }

    /// `waiting` units need this one's place when it is done.
    pub fn check(&mut self, action: Action, now: Instant, waiting: usize) -> Result<Permit, Denial> {
        let step = action.step().ok_or(Denial::NothingToRun)?;
        let refusals = [
            (action.unit() != self.unit, Denial::OtherUnit),
            // Steps only go forward, so the gateway never reopens for a cell in which hooks have run.
            (step.runs_once() && self.last.is_some_and(|last| !last.precedes(step)), Denial::StepIsPast),
            (step != Step::Fetch && self.unit.is_some() && self.last.is_none(), Denial::NotFetched),
            (action.package().is_some_and(|package| usize::from(package.0) >= self.handles), Denial::UnknownPackage),
            (step == Step::Probes && !self.policy.probes, Denial::ProbesAreOff),
            (step == Step::Model && !self.has_model, Denial::NoModel),
            (!self.done.insert(action), Denial::Repeated),
        ];
        if let Some((_, why)) = refusals.into_iter().find(|(applies, _)| *applies) {
            return Err(why);
        }
        if self.last.is_none_or(|last| last.precedes(step)) {
            self.last = Some(step);
        }
        let time = self.time_for(action, now, waiting);
        if time.is_zero() { Err(Denial::TimeIsSpent) } else { Ok(Permit { action, step, time }) }
    }

    /// What is optional must not use up the time that later units and the look-ups need.
    fn share(&self, now: Instant, waiting: usize) -> Duration {
        self.deadline.saturating_duration_since(now) / u32::try_from(waiting + 1).unwrap_or(u32::MAX) * 3 / 4
    }

    fn time_for(&mut self, action: Action, now: Instant, waiting: usize) -> Duration {
        let (limits, share) = (&self.policy.limits, self.share(now, waiting));
        let within = |seconds: u32| Duration::from_secs(seconds.into()).min(share);
        let until = |end: Instant| end.saturating_duration_since(now);
        match action {
            Action::Build(_) => within(limits.hook_seconds),
            Action::Test(_) => within(limits.test_seconds),
            // The other probes may have used up their time.
            Action::StartAutoRunHooks | Action::Probe(_, Trial { probe: Probe::Proofs, package: None, .. }) => {
                within(limits.probe_seconds)
            }
            Action::Probe(_, trial) if trial.probe.plug_in_phase().is_some() => within(limits.probe_seconds),
            Action::RunScanner(_) => within(limits.scanner_seconds),
            Action::Probe(_, Trial { package: None, probe, conditions }) => {
                // Calls come last, and leave a little for those that are made again. Any other probe leaves half.
                let left = until(*self.probes_end.get_or_insert(now + within(limits.probe_seconds)));
                if probe == Probe::Calls && !conditions.are_on_demand() { left * 7 / 8 } else { left / 2 }
            }
            Action::Probe(..) => (within(limits.probe_seconds) / 4).min(until(self.model_deadline(now, waiting))),
            Action::Read(..) | Action::ReadTarget => until(self.model_deadline(now, waiting)),
            _ if waiting > 0 => until(self.deadline) / 2,
            _ => until(self.deadline),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::{Conditions, PackageRef};

    const FIRST: UnitId = UnitId(0);

    fn gate(now: Instant) -> Gate<'static> {
        static POLICY: std::sync::LazyLock<Policy> = std::sync::LazyLock::new(Policy::default);
        Gate::new(Some(FIRST), &POLICY, false, now + Duration::from_secs(120))
    }

    #[test]
    fn a_models_choices_are_checked_and_share_one_stretch_of_time() {
        let now = Instant::now();
        let mut gate = gate(now);
        let import = |at| {
            Action::Probe(
                FIRST,
                Trial { probe: Probe::Import, conditions: Conditions::CI, package: Some(PackageRef(at)) },
            )
        };
        gate.check(Action::Fetch(FIRST), now, 0).unwrap();
        gate.admit_handles(2);
        assert!(!gate.check(import(0), now, 0).unwrap().action().opens_gateway());
        assert_eq!(gate.check(import(0), now, 0).unwrap_err().to_string(), "it has been asked for before");
        assert_eq!(gate.check(import(2), now, 0).unwrap_err().to_string(), "there is no such package");
        assert_eq!(
            gate.check(Action::Read(FIRST, None), now, 0).unwrap_err().to_string(),
            "the operator named no model"
        );
        assert_eq!(
            gate.check(import(1), now + Duration::from_secs(45), 0).unwrap_err().to_string(),
            "the time is spent"
        );
    }

    #[test]
    fn the_gateway_never_reopens_for_a_unit() {
        let now = Instant::now();
        let mut gate = gate(now);
        assert!(gate.check(Action::Fetch(FIRST), now, 0).unwrap().action().opens_gateway());
        assert!(!gate.check(Action::RunHooks(FIRST), now, 0).unwrap().action().opens_gateway());
        assert_eq!(gate.check(Action::Fetch(FIRST), now, 0).unwrap_err().to_string(), "the unit is past that step");
    }

    #[test]
    fn download_prefixes_serve_neither_tests_nor_calls() {
        let now = Instant::now();
        let mut gate = gate(now);
        let probe = |probe| Action::Probe(FIRST, Trial { probe, conditions: Conditions::CI, package: None });
        let actions = [
            Action::Fetch(FIRST),
            Action::Build(FIRST),
            Action::Test(FIRST),
            probe(Probe::Import),
            probe(Probe::Calls),
        ];
        let allowed = actions.map(|action| gate.check(action, now, 0).unwrap().action().allows_downloads());
        assert_eq!(allowed, [true, true, false, true, false]);
    }

    #[test]
    fn unknown_unfetched_and_late_actions_are_refused() {
        let now = Instant::now();
        let (mut gate, late) = (gate(now), now + Duration::from_secs(121));
        assert_eq!(
            gate.check(Action::Fetch(UnitId(1)), now, 0).unwrap_err().to_string(),
            "the cell holds another unit"
        );
        assert_eq!(gate.check(Action::Test(FIRST), now, 0).unwrap_err().to_string(), "the unit has not been fetched");
        assert_eq!(gate.check(Action::Fetch(FIRST), late, 0).unwrap_err().to_string(), "the time is spent");
    }

    #[test]
    fn time_is_kept_for_later_units_and_for_the_look_ups() {
        let now = Instant::now();
        let mut gate = gate(now);
        let mut seconds = |action, waiting| gate.check(action, now, waiting).unwrap().time().as_secs();
        assert_eq!(seconds(Action::Fetch(FIRST), 2), 60);
        assert_eq!(seconds(Action::Build(FIRST), 2), 30);
        assert_eq!(seconds(Action::Test(FIRST), 0), 90);
    }
}
