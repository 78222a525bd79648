//! What a planner may ask for and what it gets to know. Every type here is `Copy`, so none can
//! hold text: the planner sees only enums, counts and handles that the host assigned.

use serde::{Deserialize, Serialize};

use super::{Behaviour, Conditions, Confidence, Ecosystem, Flaw, Limit, Probe, spelled};

/// A unit's place in the host's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct UnitId(pub u16);

/// A package's place in the list that a planner is shown. The project itself comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PackageRef(pub u16);

/// A part of a review that can be required, and can leave a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Step {
    /// Taking the target in, and reading it and its dependencies' source. Always required.
    Scan,
    /// Getting the target's git submodules.
    Submodules,
    /// Taking in every file of the target, and parsing each one that a rule needs.
    Files,
    /// Supporting every language in the target.
    Languages,
    /// Building every package and using every source that the target names.
    Packages,
    /// Looking every package's version up in an advisory database.
    Advisories,
    /// Comparing every package's version with its registry's index.
    Releases,
    /// Comparing a package target with its repository.
    Source,
    /// Running the base, to learn whether it has a finding too.
    Base,
    /// Downloading dependencies. Required unless the review is static only.
    Fetch,
    /// Running install and build hooks to their own end. Required unless the review is static only.
    Hooks,
    /// Running the project's own build to its end.
    Build,
    /// Running the project's own tests to their end.
    Tests,
    /// Importing and calling packages, repeating hooks under other conditions, and starting auto-run hooks.
    Probes,
    /// Having a model plan further probes and read the code.
    Model,
    /// Running the policy's scanners.
    Scanners,
}
spelled!(Step, "step", {
    Scan => "scan", Submodules => "submodules", Files => "files", Languages => "languages", Packages => "packages",
    Advisories => "advisories", Releases => "releases", Source => "source", Base => "base", Fetch => "fetch", Hooks => "hooks",
    Build => "build", Tests => "tests", Probes => "probes", Model => "model", Scanners => "scanners",
});

impl Step {
    /// What is done for one unit, in order.
    pub(crate) const OF_UNIT: [Self; 6] =
        [Self::Fetch, Self::Hooks, Self::Build, Self::Tests, Self::Probes, Self::Model];

    /// Whether both are steps of a unit, and this one is done first.
    pub(crate) fn precedes(self, other: Self) -> bool {
        Self::OF_UNIT.iter().skip_while(|step| **step != self).skip(1).any(|step| *step == other)
    }

    /// Whether a unit goes through it only once. Probes and a model's work come in several actions.
    pub(crate) fn runs_once(self) -> bool {
        matches!(self, Self::Fetch | Self::Hooks | Self::Build | Self::Tests)
    }

    /// Whether install and build hooks run in it.
    pub(crate) fn runs_hooks(self) -> bool {
        matches!(self, Self::Fetch | Self::Hooks | Self::Build)
    }
}

/// The closed set of things that a planner can choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Fetch(UnitId),
    RunHooks(UnitId),
    Build(UnitId),
    Test(UnitId),
    Probe(UnitId, Trial),
    /// Has the reader read one dependency, or else the suspicious ones.
    Read(UnitId, Option<PackageRef>),
    /// Starts what the target runs when its folder is opened or a tool is used.
    #[serde(rename = "run-triggers")]
    StartAutoRunHooks,
    ReadTarget,
    /// Runs the scanner with this place in the policy's list.
    RunScanner(u16),
    Finish,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trial {
    pub probe: Probe,
    pub conditions: Conditions,
    /// One package, which is then probed in depth. Otherwise all.
    pub package: Option<PackageRef>,
}

impl Action {
    pub fn step(self) -> Option<Step> {
        match self {
            Self::Fetch(_) => Some(Step::Fetch),
            Self::RunHooks(_) => Some(Step::Hooks),
            Self::Build(_) => Some(Step::Build),
            Self::Test(_) => Some(Step::Tests),
            Self::Probe(..) | Self::StartAutoRunHooks => Some(Step::Probes),
            Self::Read(..) | Self::ReadTarget => Some(Step::Model),
            Self::RunScanner(_) => Some(Step::Scanners),
            Self::Finish => None,
        }
    }

    /// Whether the registries serve the cell. They do only while it fetches.
    pub fn opens_gateway(self) -> bool {
        match self {
            Self::Fetch(_) => true,
            Self::RunHooks(_)
            | Self::Build(_)
            | Self::Test(_)
            | Self::Probe(..)
            | Self::StartAutoRunHooks
            | Self::Read(..)
            | Self::ReadTarget
            | Self::RunScanner(_)
            | Self::Finish => false,
        }
    }

    /// Whether the policy's download prefixes serve the cell. They serve installs, builds, imports and Actions.
    pub fn allows_downloads(self) -> bool {
        match self {
            Self::Fetch(_) | Self::RunHooks(_) | Self::Build(_) => true,
            Self::Probe(_, trial) => match trial.probe {
                Probe::Hooks | Probe::Import | Probe::Build => true,
                Probe::Commands | Probe::Calls | Probe::Start | Probe::Tests | Probe::Proofs => false,
                Probe::Actions => true,
                Probe::McpServers | Probe::Extensions => false,
            },
            Self::Test(_)
            | Self::StartAutoRunHooks
            | Self::Read(..)
            | Self::ReadTarget
            | Self::RunScanner(_)
            | Self::Finish => false,
        }
    }

    pub fn unit(self) -> Option<UnitId> {
        match self {
            Self::Fetch(unit) | Self::RunHooks(unit) | Self::Build(unit) | Self::Test(unit) => Some(unit),
            Self::Probe(unit, _) | Self::Read(unit, _) => Some(unit),
            Self::StartAutoRunHooks | Self::ReadTarget | Self::RunScanner(_) | Self::Finish => None,
        }
    }

    pub fn package(self) -> Option<PackageRef> {
        match self {
            Self::Probe(_, Trial { package, .. }) | Self::Read(_, package) => package,
            _ => None,
        }
    }
}

/// How a step ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// It ran and succeeded.
    Passed,
    /// There was nothing to run.
    #[default]
    Empty,
    /// It ran and failed.
    Failed(Failure),
    /// A limit stopped it.
    CutOff(Limit),
    /// Its cell was lost, or the review was interrupted.
    Abandoned,
    /// It did not run.
    NotRun,
}

/// Why a step failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Failure {
    /// The code ran and ended with an error of its own.
    Exit,
    /// Some dependencies could not be had; the rest are in place.
    MissingDependency,
    /// Nothing could be installed, so there is nothing to go on with.
    Unresolved,
    /// It needs a library or its headers, which the cell lacks.
    MissingSystemLibrary,
    /// It needs a program, or a later version of one, which the cell lacks.
    MissingToolchain,
    /// It needs a server, such as a database.
    MissingService,
}

/// Which kinds of thing were seen. There are no counts, since those would depend on names and paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BehaviourFlags {
    pub sent_decoy: bool,
    pub read_decoy: bool,
    pub used_network: bool,
    pub changed_files: bool,
    pub other: bool,
}

impl<'a> FromIterator<&'a Behaviour> for BehaviourFlags {
    fn from_iter<I: IntoIterator<Item = &'a Behaviour>>(behaviours: I) -> Self {
        let mut flags = Self::default();
        for behaviour in behaviours {
            *match behaviour {
                Behaviour::DecoySent { .. } => &mut flags.sent_decoy,
                Behaviour::DecoyRead(_) => &mut flags.read_decoy,
                Behaviour::Network { .. } | Behaviour::Downloaded { .. } | Behaviour::Upload { .. } => {
                    &mut flags.used_network
                }
                Behaviour::File { .. } => &mut flags.changed_files,
                _ => &mut flags.other,
            } = true;
        }
        flags
    }
}

/// All that a planner knows of a package, the weightiest first. Static matches are left out, since a comment or a name
/// can make one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Traits {
    /// The surest of the reader's confirmed findings.
    pub reading: Option<(Confidence, Flaw)>,
    #[serde(rename = "deeds")]
    pub flags: BehaviourFlags,
    pub has_hooks: bool,
    pub is_direct: bool,
    /// How many packages it needs, and how many need it.
    pub needs: u8,
    pub users: u8,
}

/// What the planner is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    Unit {
        unit: UnitId,
        ecosystem: Ecosystem,
    },
    /// A later fact about a package replaces an earlier one.
    Package {
        package: PackageRef,
        traits: Traits,
    },
    Done {
        action: Action,
        outcome: Outcome,
        #[serde(rename = "deeds")]
        flags: BehaviourFlags,
    },
    Denied {
        action: Action,
    },
    /// The planner's answer was no action.
    Invalid,
}
