//! The agent. A planner chooses the next action from facts, and facts hold no text. The reader sees text, and
//! chooses nothing.

mod brief;
mod budget;
mod model;
mod planner;
mod playbook;
mod provider;
mod reader;

pub use brief::brief;
pub use budget::Purpose;
pub use model::Model;
pub use planner::ModelPlanner;
pub use playbook::Playbook;
pub use reader::{Answer, read};

use crate::common::domain::{Action, Fact};

// Text needs the heap or a borrow, so a fact that holds any stops this from compiling.
const _: fn() = || {
    fn holds_no_text<T: Copy + serde::de::DeserializeOwned>() {}
    holds_no_text::<Fact>();
};

pub trait Planner {
    /// `facts` is everything known so far, oldest first. `None` if its answer was no action.
    async fn next(&mut self, facts: &[Fact]) -> Option<Action>;
}
