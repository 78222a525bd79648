//! Tests of the whole product, through the real binary, in a scrubbed environment.
//!
//! Those that need more than Rust, a C compiler and a POSIX shell are ignored by default, and say
//! what they need. `cargo test -- --include-ignored` runs them all.
#![allow(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests start programs, make archives and repositories, and fail by panicking"
)]

mod accounting;
mod action;
mod advisories;
mod advisory_entries;
mod agents;
mod answers;
mod approvals;
mod archives;
mod audit;
mod bundler;
mod c;
mod calls;
mod cargo;
mod carrying;
mod catalogue;
mod changes;
mod choice;
mod compatibility;
mod composer;
mod conformance;
mod containers;
mod downloads;
mod evidence;
mod faults;
mod flaws;
mod fleet;
mod flows;
mod gains;
mod gateway;
mod go;
mod headline;
mod hostile;
mod intake;
mod jvm;
mod kubernetes;
mod limits;
mod linking;
mod managers;
mod manners;
mod model;
mod monorepos;
mod npm;
mod output;
mod packages;
mod planner;
mod platforms;
mod plug_ins;
mod policies;
mod probes;
mod promises;
mod publishing;
mod python;
mod readable;
mod remotes;
mod scan;
mod scanners;
mod signing;
mod support;
mod toolchains;
mod tracer;
mod triggers;
mod versions;
mod waivers;
mod workflows;
