//! Every action that a planner chooses passes here. Only a `Permit` makes it run.

use std::time::{Duration, Instant};

use crate::domain::{Action, Limits, Step, UnitId};

/// Leave to carry out one action. Only the gate can make one.
#[derive(Debug)]
pub struct Permit {
    unit: UnitId,
    step: Step,
    time: Duration,
}

impl Permit {
    pub fn unit(&self) -> UnitId {
        self.unit
    }

    pub fn step(&self) -> Step {
        self.step
    }

    pub fn time(&self) -> Duration {
        self.time
    }

    /// The gateway serves a cell only while it fetches.
    pub fn opens_gateway(&self) -> bool {
        self.step == Step::Fetch
    }
}

pub struct Gate {
    units: usize,
    deadline: Instant,
    test_time: Duration,
    last: Option<(UnitId, Step)>,
}

impl Gate {
    pub fn new(units: usize, limits: &Limits, deadline: Instant) -> Self {
        Self { units, deadline, test_time: Duration::from_secs(limits.test_seconds.into()), last: None }
    }

    /// The refusal is a sentence for the audit log.
    pub fn check(&mut self, action: Action, now: Instant) -> Result<Permit, &'static str> {
        let (unit, step) = action.work().ok_or("there is nothing to run")?;
        let later_units = self.units.checked_sub(usize::from(unit.0) + 1).ok_or("there is no such unit")?;
        // Steps only go forward, so the gateway never reopens for a cell in which hooks have run.
        if self.last.is_some_and(|last| (unit, step) <= last) {
            return Err("the unit is past that step");
        }
        if step != Step::Fetch && self.last.is_none_or(|(last, _)| last != unit) {
            return Err("the unit has not been fetched");
        }
        self.last = Some((unit, step));
        let left = self.deadline.checked_duration_since(now).ok_or("the time is spent")?;
        // One unit must not use up the time that the required steps of later ones need.
        let time = match step {
            Step::Tests => self.test_time.min(left / u32::try_from(later_units + 1).unwrap_or(u32::MAX)),
            _ if later_units > 0 => left / 2,
            _ => left,
        };
        Ok(Permit { unit, step, time })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: UnitId = UnitId(0);

    fn gate(units: usize, now: Instant) -> Gate {
        Gate::new(units, &Limits::default(), now + Duration::from_secs(90))
    }

    #[test]
    fn the_gateway_never_reopens_for_a_unit() {
        let now = Instant::now();
        let mut gate = gate(1, now);
        assert!(gate.check(Action::Fetch(FIRST), now).unwrap().opens_gateway());
        assert!(!gate.check(Action::RunHooks(FIRST), now).unwrap().opens_gateway());
        assert_eq!(gate.check(Action::Fetch(FIRST), now).unwrap_err(), "the unit is past that step");
    }

    #[test]
    fn unknown_unfetched_and_late_actions_are_refused() {
        let now = Instant::now();
        let mut gate = gate(1, now);
        assert_eq!(gate.check(Action::Fetch(UnitId(1)), now).unwrap_err(), "there is no such unit");
        assert_eq!(gate.check(Action::Test(FIRST), now).unwrap_err(), "the unit has not been fetched");
        assert_eq!(gate.check(Action::Fetch(FIRST), now + Duration::from_secs(91)).unwrap_err(), "the time is spent");
    }

    #[test]
    fn time_is_kept_for_later_units() {
        let now = Instant::now();
        let mut gate = gate(3, now);
        assert_eq!(gate.check(Action::Fetch(FIRST), now).unwrap().time().as_secs(), 45);
        assert_eq!(gate.check(Action::Test(FIRST), now).unwrap().time().as_secs(), 30);
    }
}
