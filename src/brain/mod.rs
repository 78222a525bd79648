//! Planners. A planner chooses the next action from facts, and facts hold no text.

mod playbook;

pub use playbook::Playbook;

use crate::domain::{Action, Fact};

pub trait Planner {
    /// `facts` is everything known so far, oldest first.
    fn next(&mut self, facts: &[Fact]) -> Action;
}
