//! The vocabulary that every other module shares. Nothing here does I/O.
#![expect(clippy::disallowed_methods, reason = "the wrappers are defined here")]

mod action;
mod advisory;
mod approval;
mod boundary;
mod capability;
mod carried;
mod caveats;
mod comparison;
mod conduct;
mod coverage;
mod destination;
mod digest;
mod error;
mod event;
mod finding;
mod gap_reason;
mod inventory;
mod json;
mod limits;
mod names;
mod package_pattern;
mod path;
mod plug_in;
mod probe;
mod reading;
mod remedy;
mod report;
mod reviewed;
mod scan;
mod scanner;
mod secrets;
mod selection;
mod sign;
mod target;
mod text;
mod toolchains;
mod untrusted;
mod usage;
mod waiver;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use action::{Action, BehaviourFlags, Fact, Failure, Outcome, PackageRef, Step, Traits, Trial, UnitId};
pub use advisory::{Advisory, AdvisoryFacts, AdvisoryId, NamedFunctions, Rating, Release, Severity};
pub use approval::{ACCEPT, Approval, Proposal, today};
pub use boundary::{Backend, Boundary, Image, Isolation, PassedOver};
pub use carried::{CarriedOver, FinishedTurn, WorkKey};
pub use comparison::{Baseline, Comparison, Fingerprint, PackageChange};
pub use conduct::{Asker, Conduct, Contact};
pub use coverage::{Coverage, Gap, Notice, StepRun, UnitCoverage};
pub use destination::{Destination, DestinationKind, Destinations};
pub use digest::{Algorithm, Checksum, Hasher, joint_digest, sha256_hex};
pub use error::Error;
pub use event::{
    Actor, Behaviour, Change, CommandClass, DecoyKind, DecoyRef, Delivery, Event, Origin, PageChange, Process, Tool,
    Zone,
};
pub use finding::{Attribution, Evidence, Finding, Level, Moment, Phase};
pub use inventory::{
    Component, Dependency, Inventory, MAX_SURVEYED_UNITS, Package, ReportedGap, Site, Source, Survey, Unit, Ways,
};
pub use json::inert_json;
pub use limits::{Limit, Limits, MAX_UNITS, MIB};
pub use names::{CommitId, Host, Owner, PackageId, PackageName, Version, is_plain_name, is_scoped_name, is_word};
pub use package_pattern::PackagePattern;
pub use path::{TreePath, escaped_path, path_to_text, text_to_path};
pub use plug_in::{Operation, Outlet, OwnKey, PlugIn, PlugInFacts, PlugInKind, TokenAbuse, ToolFault};
pub use probe::{Conditions, Platform, Probe, ProbeRun};
pub use reading::{
    Concern, Confidence, Excerpt, Flaw, ModelUsage, Opinion, ProposedAct, ProposedTrial, Provider, Urgency,
};
pub use report::{FailOn, REPORT_FORMAT, Report, Verdict};
pub use scan::{
    AdvisorySource, DeclaredHooks, Listing, Pin, Profile, ScanCoverage, Scanned, StaticMatch, UnreadFile,
    VendoredProfile,
};
pub use scanner::{ScannerJob, ScannerName, ScannerRun};
pub use secrets::{find_secret, redact, redact_lines};
pub use selection::{Scope, Selection, globs, is_under_glob};
pub use sign::{CodeSign, SignInCode};
pub use target::{PurlError, Remote, SshLogin, Target};
pub use text::{counted, decode_text, is_made_of, listed};
pub use toolchains::{OtherToolchain, Toolchain, ToolchainMismatch, Toolchains, VersionNumber};
pub use untrusted::{Untrusted, printable};
pub use usage::{Sighting, TestLoads, Usage, UseAnswer, UseQuestion};
pub use waiver::{Waiver, WaiverState};

pub use self::capability::{Capability, CapabilitySite};
pub use self::gap_reason::GapReason;
pub use self::reviewed::Reviewed;
pub use super::ecosystem::Ecosystem;

/// Gives a field-less enum the one spelling that flags, policies and reports share.
macro_rules! spelled {
    ($name:ident, $what:literal, { $($variant:ident => $word:literal),+ $(,)? }) => {
        impl $name {
            /// The spelling used in flags, policies and reports.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl $name {
            #[allow(dead_code, reason = "only some of these enums are ever gone through")]
            pub(crate) fn all() -> impl Iterator<Item = Self> + Clone {
                [$(Self::$variant),+].into_iter()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::common::domain::Error;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(Self::Err::usage(format!("unknown {}; use one of: {}", $what, [$($word),+].join(", ")))),
                }
            }
        }
    };
}
pub(crate) use spelled;

/// Whatever is kept under a lock is whole between any two statements, so a panic elsewhere does not spoil it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
