//! Planners. A planner chooses the next action from facts, and facts hold no text.

mod playbook;

pub use playbook::Playbook;

use crate::domain::{Action, Fact};

// Text needs the heap or a borrow, so a fact that holds any stops this from compiling.
const _: fn() = || {
    fn holds_no_text<T: Copy + serde::de::DeserializeOwned>() {}
    holds_no_text::<Fact>();
};

pub trait Planner {
    /// `facts` is everything known so far, oldest first.
    fn next(&mut self, facts: &[Fact]) -> Action;
}
