//! Every action that a planner chooses passes here. Only a `Permit` makes it run.

use std::time::{Duration, Instant};

use crate::domain::{Action, Limits, Step, UnitId};

/// Leave to carry out one action. Only the gate can make one.
#[derive(Debug)]
pub struct Permit {
    step: Step,
    time: Duration,
}

impl Permit {
    pub fn step(&self) -> Step {
        self.step
    }

    pub fn time(&self) -> Duration {
        self.time
    }

    /// The registries serve a cell only while it fetches.
    pub fn opens_gateway(&self) -> bool {
        self.step == Step::Fetch
    }

    /// The policy's download prefixes serve installs and builds, and no tests.
    pub fn allows_downloads(&self) -> bool {
        self.step != Step::Tests
    }
}

/// The gate of one unit's cell.
pub struct Gate {
    unit: UnitId,
    deadline: Instant,
    build_time: Duration,
    test_time: Duration,
    last: Option<Step>,
}

impl Gate {
    pub fn new(unit: UnitId, limits: &Limits, deadline: Instant) -> Self {
        let [build_time, test_time] = [limits.hook_seconds, limits.test_seconds].map(|s| Duration::from_secs(s.into()));
        Self { unit, deadline, build_time, test_time, last: None }
    }

    /// `waiting` units need this one's place when it is done. The refusal is a sentence for the audit log.
    pub fn check(&mut self, action: Action, now: Instant, waiting: usize) -> Result<Permit, &'static str> {
        let (unit, step) = action.work().ok_or("there is nothing to run")?;
        if unit != self.unit {
            return Err("the cell holds another unit");
        }
        // Steps only go forward, so the gateway never reopens for a cell in which hooks have run.
        if self.last.is_some_and(|last| step <= last) {
            return Err("the unit is past that step");
        }
        if step != Step::Fetch && self.last.is_none() {
            return Err("the unit has not been fetched");
        }
        self.last = Some(step);
        let left = self.deadline.checked_duration_since(now).ok_or("the time is spent")?;
        // What is optional must not use up the time that later units and the look-ups need.
        let share = left / u32::try_from(waiting + 1).unwrap_or(u32::MAX) * 3 / 4;
        let time = match step {
            Step::Build => self.build_time.min(share),
            Step::Tests => self.test_time.min(share),
            _ if waiting > 0 => left / 2,
            _ => left,
        };
        Ok(Permit { step, time })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: UnitId = UnitId(0);

    fn gate(now: Instant) -> Gate {
        Gate::new(FIRST, &Limits::default(), now + Duration::from_secs(120))
    }

    #[test]
    fn the_gateway_never_reopens_for_a_unit() {
        let now = Instant::now();
        let mut gate = gate(now);
        assert!(gate.check(Action::Fetch(FIRST), now, 0).unwrap().opens_gateway());
        assert!(!gate.check(Action::RunHooks(FIRST), now, 0).unwrap().opens_gateway());
        assert_eq!(gate.check(Action::Fetch(FIRST), now, 0).unwrap_err(), "the unit is past that step");
    }

    #[test]
    fn unknown_unfetched_and_late_actions_are_refused() {
        let now = Instant::now();
        let (mut gate, late) = (gate(now), now + Duration::from_secs(121));
        assert_eq!(gate.check(Action::Fetch(UnitId(1)), now, 0).unwrap_err(), "the cell holds another unit");
        assert_eq!(gate.check(Action::Test(FIRST), now, 0).unwrap_err(), "the unit has not been fetched");
        assert_eq!(gate.check(Action::Fetch(FIRST), late, 0).unwrap_err(), "the time is spent");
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
