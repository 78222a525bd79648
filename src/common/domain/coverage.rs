//! What a review did and did not look at.

use serde::{Deserialize, Serialize};

use super::{
    Conduct, Contact, Ecosystem, Limit, ModelUsage, Outcome, Package, PackageId, ProbeRun, ScanCoverage, Step,
    Untrusted,
};

/// What a review did and did not look at.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Coverage {
    /// Every unit that was selected.
    pub units: Vec<UnitCoverage>,
    /// Everything that failed to run, was skipped or was cut off.
    pub gaps: Vec<Gap>,
    /// What was read without being run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scan: Option<ScanCoverage>,
    /// How many auto-run hooks were started, if the target has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_run_hooks: Option<u32>,
    /// What a model was asked, if one was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelUsage>,
    /// What each package was seen to use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conduct: Vec<Conduct>,
    /// The hosts that were asked for while code was fetched and run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contacts: Vec<Contact>,
}

/// What ran for one unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UnitCoverage {
    /// Its ecosystem.
    pub ecosystem: Ecosystem,
    /// Its manifest, relative to the target's top.
    pub manifest: Untrusted,
    /// Its resolved dependencies.
    pub packages: Vec<Package>,
    /// Its steps, in order.
    pub steps: Vec<StepRun>,
    /// Where the review differs from what the project asks for.
    pub notices: Vec<Notice>,
    /// Its probes that had something to run, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<ProbeRun>,
}

/// One step of one unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StepRun {
    /// Which step.
    pub step: Step,
    /// How it ended.
    pub outcome: Outcome,
    /// How many hooks started in it.
    pub hooks: u32,
    /// How long it took.
    pub milliseconds: u64,
    /// The end of what its failed commands printed.
    pub output: Untrusted,
    /// The end of what all its commands printed, each after its command line. Probes have none.
    #[serde(default, skip_serializing_if = "Untrusted::is_empty")]
    pub log: Untrusted,
}

impl StepRun {
    pub(crate) fn new(step: Step, outcome: Outcome) -> Self {
        Self { step, outcome, hooks: 0, milliseconds: 0, output: Untrusted::default(), log: Untrusted::default() }
    }
}

/// A way in which the review differs from what the project asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Notice {
    /// There was no usable lockfile.
    ResolvedToday,
    /// The project pins a toolchain that is not the one used.
    ToolchainOverridden,
    /// The project's lockfile belongs to another package manager.
    OtherLockfile,
    /// The project's package-manager settings did not work in the cell.
    SettingsOverridden,
    /// The version of the package manager that the project names could not be had, or did not start.
    ManagerOverridden,
}

impl Notice {
    /// A sentence for people.
    pub fn message(self) -> &'static str {
        match self {
            Self::ResolvedToday => "No complete lockfile: versions were resolved today.",
            Self::ToolchainOverridden => "The project pins another toolchain; the installed one was used instead.",
            Self::OtherLockfile => "The project has a lockfile that was not installed.",
            Self::ManagerOverridden => {
                "The version of the package manager that the project names did not run here; another was used."
            }
            Self::SettingsOverridden => {
                "The project's package-manager settings failed in the cell and were overridden."
            }
        }
    }
}

/// Something that was not looked at.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Gap {
    /// The step that it belongs to.
    pub step: Step,
    /// Whether it makes the review incomplete.
    pub required: bool,
    /// Why.
    pub reason: GapReason,
    /// Our own sentences: what was missed, and what to do.
    pub message: String,
    /// The unit's place in [`Coverage::units`], if it concerns one.
    pub unit: Option<u16>,
    /// The package that it concerns.
    pub package: Option<PackageId>,
    /// Paths, or the tool's own words.
    pub detail: Untrusted,
}

/// Why something was not looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum GapReason {
    /// A manifest cannot be parsed.
    BrokenManifest,
    /// A dependency or submodule could not be fetched.
    Unavailable,
    /// The package manager could not resolve the dependencies.
    Unresolved,
    /// The project names a registry or address that the gateway does not serve.
    UnknownSource,
    /// The host lacks the toolchain.
    MissingToolchain,
    /// No registry is known for the ecosystem.
    NoRegistry,
    /// A limit stopped it.
    CutOff(Limit),
    /// An earlier failure kept it from starting.
    Blocked,
    /// The cell died or broke the protocol.
    CellLost,
    /// The operator stopped the review.
    Interrupted,
    /// The language or build system is not supported.
    Unsupported,
    /// It is a fixture, an example or vendored code.
    Fixture,
    /// It has a manifest, but its workspace does not build it.
    NotInWorkspace,
    /// It is an optional dependency: behind a feature or an extra, or for another platform.
    Optional,
    /// It is build output, or not a regular file.
    LeftOut,
    /// It is a symbolic link that leads out of the target or nowhere.
    Link,
    /// The target has more units than one review takes.
    TooManyUnits,
    /// git ignores it.
    Ignored,
    /// It is outside a sparse checkout, or a Git LFS pointer.
    NotCheckedOut,
    /// The repository's history could not be copied.
    NoHistory,
    /// A source build failed before it said what it depends on.
    UnknownNeeds,
    /// A file is malformed or too large for the rules that read it.
    Unparsed,
    /// No rule understands the syntax of its language.
    NoSyntax,
    /// The review was static only.
    StaticOnly,
    /// The operator's settings leave the step out.
    SwitchedOff,
    /// Only a range of versions is known.
    Unpinned,
    /// The package names no repository, or that has no tag for its version.
    NoSource,
    /// The cell lacks a system library or its headers.
    MissingSystemLibrary,
    /// The tests want a server, such as a database.
    MissingService,
    /// `--path` or `--exclude` leaves it out.
    NotSelected,
    /// The package manager refused the project's lockfile.
    UnusedLockfile,
    /// It hung or crashed the probe.
    Stalled,
    /// It has more entry points, exports or hooks than a probe takes.
    Oversized,
    /// The model's calls, tokens or time were used up.
    BudgetSpent,
    /// The model declined to answer.
    Refused,
    /// The model's answer did not fit its schema.
    Malformed,
    /// It ran and failed, so the code after the error was not built.
    Failed,
    /// It is an archive inside the target, which is not unpacked.
    Archive,
    /// A lockfile or a manifest lists it, and belongs to no unit.
    NotInstalled,
    /// The survey found it, and no step reported on it.
    Unaccounted,
    /// Its program was not found, could not be executed or failed to load, so none of its code ran.
    NeverStarted,
    /// Another version was run in the place of the one that the project pins.
    StandIn,
}
