//! What a review did and did not look at.

use serde::{Deserialize, Serialize};

use super::gap_reason::GapReason;
use super::{
    CarriedOver, Conduct, Contact, Ecosystem, ModelUsage, Outcome, Package, PackageId, PlugIn, ProbeRun, ScanCoverage,
    ScannerRun, Step, Untrusted,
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
    /// The Actions, MCP servers and extensions that were started.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plug_ins: Vec<PlugIn>,
    /// What a model was asked, if one was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelUsage>,
    /// What came of each of the policy's scanners.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scanners: Vec<ScannerRun>,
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
    /// What it took over from earlier reviews. The counts of its probes include that.
    #[serde(default, skip_serializing_if = "CarriedOver::is_empty")]
    pub carried_over: CarriedOver,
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
