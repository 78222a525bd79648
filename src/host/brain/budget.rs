//! The caps on a model's calls, tokens and time, shared out so that neither the planner nor the dependencies can
//! use up what the target's own code needs.

use std::time::Duration;

use crate::host::policy::model::Settings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Plan,
    Dependencies,
    /// It comes last, and gets all that is left.
    Target,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub time: Duration,
}

pub struct Budget {
    calls: u64,
    tokens: u64,
    time: Duration,
    /// By purpose.
    spent: [Cost; 3],
}

/// What one more request may take.
#[derive(Debug, PartialEq)]
pub struct Room {
    pub tokens: u64,
    pub time: Duration,
}

impl Cost {
    fn plus(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            time: self.time + other.time,
        }
    }
}

impl Budget {
    pub fn new(caps: &Settings) -> Self {
        let time = Duration::from_secs(caps.seconds.into());
        Self { calls: caps.calls.into(), tokens: caps.tokens.into(), time, spent: Default::default() }
    }

    pub fn room(&self, purpose: Purpose) -> Option<Room> {
        let left = |spent: Cost, parts: u32| {
            (spent.calls < self.calls.div_ceil(parts.into())).then_some(())?;
            let tokens =
                (self.tokens / u64::from(parts)).checked_sub(spent.input_tokens)?.checked_sub(spent.output_tokens)?;
            Some(Room { tokens, time: (self.time / parts).checked_sub(spent.time)? })
        };
        let (all, own) = (
            left(self.total(), 1)?,
            left(self.spent[purpose as usize], if purpose == Purpose::Target { 1 } else { 4 })?,
        );
        Some(Room { tokens: all.tokens.min(own.tokens), time: all.time.min(own.time) })
    }

    pub fn spend(&mut self, purpose: Purpose, cost: Cost) {
        self.spent[purpose as usize] = self.spent[purpose as usize].plus(cost);
    }

    pub fn total(&self) -> Cost {
        self.spent.into_iter().fold(Cost::default(), Cost::plus)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quarter_each_is_for_plans_and_dependencies_and_the_rest_for_the_target() {
        let mut budget = Budget::new(&Settings::default());
        budget.spend(Purpose::Plan, Cost { calls: 25, input_tokens: 1000, ..Cost::default() });
        assert_eq!(budget.room(Purpose::Plan), None);
        assert_eq!(budget.room(Purpose::Dependencies), Some(Room { tokens: 125_000, time: Duration::from_secs(225) }));
        assert_eq!(budget.room(Purpose::Target).unwrap().tokens, 499_000);
        budget.spend(Purpose::Target, Cost { input_tokens: u64::MAX, output_tokens: u64::MAX, ..Cost::default() });
        assert_eq!(budget.room(Purpose::Dependencies), None);
    }
}
