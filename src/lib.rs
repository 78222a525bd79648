//! fumehood runs code that you did not write in a disposable cell full of fake credentials, and
//! reports what it did and which package did it.
//!
//! ```no_run
//! use fumehood::{Format, Request, Verdict, review};
//!
//! let report = review(Request::new("https://git.example.test/vendor/drop.git").revision("v2.1.0"))?;
//! if report.verdict != Verdict::Pass {
//!     eprint!("{}", report.render(Format::Text));
//! }
//! # Ok::<(), fumehood::Error>(())
//! ```
//!
//! Cells are run by the `fumehood` binary, which must be on `PATH` or named with [`Request::hands`].
#![cfg_attr(all(target_os = "linux", not(test)), warn(unused_crate_dependencies))]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, reason = "only Linux builds the hands"))]

mod common;
#[cfg(test)]
mod fuzz;
#[cfg(target_os = "linux")]
mod hands;
mod host;

pub use common::domain::{
    AdvisoryFacts, AdvisoryId, AdvisorySource, Asker, Attribution, Backend, Baseline, Boundary, Capability,
    CapabilitySite, CarriedOver, CommitId, Comparison, Component, Conditions, Conduct, Confidence, Contact, Coverage,
    Ecosystem, Error, Evidence, FailOn, Failure, Finding, Gap, GapReason, Host, Image, Isolation, Level, Limit,
    ModelUsage, Moment, Notice, Operation, Opinion, Outcome, Package, PackageChange, PackageId, PackageName,
    PassedOver, Phase, Platform, PlugIn, PlugInKind, Probe, ProbeRun, Process, Profile, Provider, Rating, Report,
    Reviewed, ScanCoverage, ScannerName, ScannerRun, Selection, Site, Source, Step, StepRun, UnitCoverage, Untrusted,
    Usage, VendoredProfile, Verdict, Version, Waiver, WaiverState,
};
pub use host::{Cancel, Engine, Format, Request, review};
// The first is for the tests of what cannot be compiled, and the second for the binary. Neither is part of the API.
#[doc(hidden)]
pub use host::{brief, cli};
#[cfg(feature = "fuzzing")]
use libfuzzer_sys as _;
use libz_sys as _;
