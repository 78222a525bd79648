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
}

impl GapReason {
    /// What was missed and what to do, given the step and the package concerned.
    pub(crate) fn explain(self, step: Step, package: Option<&PackageId>) -> String {
        let named = |otherwise: &str| package.map_or(otherwise.to_owned(), PackageId::to_string);
        let work = package
            .filter(|_| step != Step::Scan)
            .map_or(format!("The {step} step"), |package| format!("The hook of {package}"));
        match self {
            Self::SwitchedOff if step == Step::Base => "A base is required. Name one with --base or --against.".into(),
            _ if step == Step::Base => {
                "The base could not be run as far as the change, so what is shown as new may be old.".into()
            }
            Self::BrokenManifest => "A manifest cannot be read, so its code was not run. Mend the file.".into(),
            Self::Unavailable if step == Step::Submodules => {
                "A submodule could not be fetched. Allow its host in the policy, or review a folder that has it.".into()
            }
            Self::Unavailable if step == Step::Advisories => {
                "Advisories could not be looked up. Try again, or give --advisories a folder that has them.".into()
            }
            Self::Unavailable if step == Step::Releases => {
                "Some versions could not be compared with their registry's index.".into()
            }
            Self::Unavailable if step == Step::Source => {
                "The package was not compared with its repository, which could not be fetched.".into()
            }
            Self::Unavailable if step == Step::Model => {
                "The model's server failed or did not answer in time. Check --model, --model-url and the key.".into()
            }
            Self::Unavailable if step == Step::Scan => {
                format!("The source of {} could not be read.", named("the target"))
            }
            Self::Unavailable => format!(
                "Could not fetch {}. Check that it exists; if it is private, name its source in the policy.",
                named("a dependency")
            ),
            Self::Unresolved => "The package manager could not resolve the dependencies, so nothing was run.".into(),
            Self::UnknownSource if step == Step::Advisories => {
                "Advisories were not looked up for the crates of the project's own registries.".into()
            }
            Self::UnknownSource => {
                "The package manager asked for an address that the gateway does not serve. Name it in the policy."
                    .into()
            }
            Self::MissingToolchain => format!(
                "A program that {} needs is missing or too old. Put it on PATH, or for a container or microVM, use an image that has it.",
                named("the project")
            ),
            Self::MissingSystemLibrary => format!(
                "A system library that {} needs is missing. Install its development package, or for a container or microVM, add that with `fumehood image build --package`.",
                named("the project")
            ),
            Self::MissingService => {
                "Some tests want a server, such as a database, and a cell has none. They ran only up to that point.".into()
            }
            Self::UnusedLockfile => {
                "The package manager refused the lockfile, so other versions may have been run. Lock the project again.".into()
            }
            Self::NotSelected => "--path or --exclude left part of the target out.".into(),
            Self::NoRegistry => "The package manager did not give its default registry. Check that it works, or name one with --registry.".into(),
            Self::CutOff(Limit::Time) if step == Step::Probes => {
                "Some probes were left out for lack of time. Raise limits.probe-seconds in the policy, or --timeout.".into()
            }
            Self::Stalled => "Some code hung or crashed under a probe, and was not probed to its end.".into(),
            Self::Oversized if step == Step::Model => {
                format!("The model's reading or probe did not take all of {}, which is too large.", named("the code"))
            }
            Self::Oversized => "Some code has more entry points, exports or hooks than a probe takes.".into(),
            Self::BudgetSpent => {
                "The model's budget did not cover all that it could read or plan. Raise the caps under `model` in the policy.".into()
            }
            Self::Refused => "The model declined to answer some requests.".into(),
            Self::Malformed => "Some of the model's answers were cut off or did not fit their schema, and were discarded.".into(),
            Self::CutOff(limit) => format!("{work} was cut off by the limit on {limit}. Raise {}.", limit.setting()),
            Self::Blocked => format!("{work} did not run, or not in full, because something before it failed."),
            Self::CellLost => format!("The cell was lost during the {step} step. Run the review again."),
            Self::Interrupted => "The review was interrupted.".into(),
            Self::Unsupported => "Code in an unsupported language or build system was not run.".into(),
            Self::Fixture => {
                "Fixtures, examples and vendored code were not built. To build one, review its folder.".into()
            }
            Self::NotInWorkspace => "Some packages are not built by their workspace. Review their folders.".into(),
            Self::Optional => "Some optional dependencies were not installed.".into(),
            Self::LeftOut => "Build output and files that are unreadable or not regular were left out.".into(),
            Self::Link => "Symbolic links that lead out of the target or nowhere were not followed.".into(),
            Self::TooManyUnits => "The target has too many units for one review. Choose some with --path or --exclude.".into(),
            Self::Ignored => "Files that git ignores were left out, since they may hold your secrets.".into(),
            Self::NotCheckedOut => "Some tracked files are outside a sparse checkout, or are Git LFS pointers.".into(),
            Self::NoHistory => "The build had no git history, so `git describe` and the like failed.".into(),
            Self::Unparsed => format!(
                "Some files of {} are malformed or too large, so not every rule was applied to them.",
                named("the target")
            ),
            Self::NoSyntax => "Code in other languages was searched only as text.".into(),
            Self::StaticOnly if step == Step::Packages => {
                "Nothing was run, and no dependency was fetched or read. Leave out --static-only for that.".into()
            }
            Self::StaticOnly => format!("The {step} step is required, and --static-only leaves it out."),
            Self::SwitchedOff if step == Step::Advisories => {
                "Advisories were not looked up. Give --advisories a folder or an address.".into()
            }
            Self::SwitchedOff if step == Step::Probes => "Probes are required, and are switched off.".into(),
            Self::SwitchedOff if step == Step::Model => "A model is required. Name one with --model.".into(),
            Self::SwitchedOff => format!("The {step} step does not apply to this target."),
            Self::Unpinned => "Some dependencies have no exact version, so their advisories were not looked up.".into(),
            Self::NoSource => {
                "The package was not compared with its source: it names no repository, or that has no tag for it.".into()
            }
            Self::UnknownNeeds => {
                format!("The build of {} failed, so what it depends on may be missing.", named("the project"))
            }
        }
    }
}
