//! Reviews on a coding agent's behalf: as the tools of an MCP server, and as a hook before its shell commands.
//!
//! An agent is a model with tools. So it chooses only what is reviewed, and is told the result without foreign text.

mod answer;
pub mod hook;
pub mod mcp;
mod memory;
mod outcome;
mod packages;
mod problem;
mod registries;
mod requests;
mod reviewer;
mod subject;

pub use self::reviewer::{Reviewer, Terms};
