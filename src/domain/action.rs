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
}
spelled!(Step, "step", {
    Scan => "scan", Submodules => "submodules", Files => "files", Languages => "languages", Packages => "packages",
    Advisories => "advisories", Releases => "releases", Source => "source", Base => "base", Fetch => "fetch", Hooks => "hooks",
    Build => "build", Tests => "tests", Probes => "probes", Model => "model",
});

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
    RunTriggers,
    ReadTarget,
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
            Self::Probe(..) | Self::RunTriggers => Some(Step::Probes),
            Self::Read(..) | Self::ReadTarget => Some(Step::Model),
            Self::Finish => None,
        }
    }

    pub fn unit(self) -> Option<UnitId> {
        match self {
            Self::Fetch(unit) | Self::RunHooks(unit) | Self::Build(unit) | Self::Test(unit) => Some(unit),
            Self::Probe(unit, _) | Self::Read(unit, _) => Some(unit),
            Self::RunTriggers | Self::ReadTarget | Self::Finish => None,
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
pub struct Deeds {
    pub sent_decoy: bool,
    pub read_decoy: bool,
    pub used_network: bool,
    pub changed_files: bool,
    pub other: bool,
}

impl<'a> FromIterator<&'a Behaviour> for Deeds {
    fn from_iter<I: IntoIterator<Item = &'a Behaviour>>(behaviours: I) -> Self {
        let mut deeds = Self::default();
        for behaviour in behaviours {
            *match behaviour {
                Behaviour::DecoySent { .. } => &mut deeds.sent_decoy,
                Behaviour::DecoyRead(_) => &mut deeds.read_decoy,
                Behaviour::Network { .. } | Behaviour::Downloaded { .. } | Behaviour::Upload { .. } => {
                    &mut deeds.used_network
                }
                Behaviour::File { .. } => &mut deeds.changed_files,
                _ => &mut deeds.other,
            } = true;
        }
        deeds
    }
}

/// All that a planner knows of a package, the weightiest first. Static matches are left out, since a comment or a name
/// can make one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Traits {
    /// The surest of the reader's confirmed findings.
    pub reading: Option<(Confidence, Flaw)>,
    pub deeds: Deeds,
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
        deeds: Deeds,
    },
    Denied {
        action: Action,
    },
    /// The planner's answer was no action.
    Invalid,
}
