//! All that knows GitHub: its API, its events and its runner.
//!
//! A channel never sends. It looks at what is there, and says which writes are still missing.

pub mod accept;
mod api;
pub mod cache;
pub mod check;
pub mod comment;
pub mod event;
pub mod job;
mod place;
pub mod runner;
pub mod scanning;

pub use api::{Api, Problem, Slug, Write, pause};
pub use place::{Aim, Place, Repository};

pub const USUAL_HOST: &str = "github.com";
pub const USUAL_API: &str = "https://api.github.com";

/// The value of a variable that is set and not empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
