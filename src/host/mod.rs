//! The side that holds the policy and the tokens. It plans, serves the gateway and judges, and runs no foreign code.
//!
//! Every module here is private, so the hands can name none of them.

mod advisories;
mod agent;
mod attestation;
mod audit;
mod brain;
mod cell;
// As a child of this module, the command line can use what is private to it.
#[path = "../cli/mod.rs"]
pub mod cli;
mod fleet;
mod gateway;
mod github;
mod judge;
mod memory;
mod net;
mod policy;
mod publish;
mod report;
mod review;

pub use self::brain::brief;
pub use self::report::Format;
pub use self::review::{Cancel, Engine, Request, review};
