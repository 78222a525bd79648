//! What a planner may ask for and what it gets to know. Every type here is `Copy`, so none can
//! hold text: the planner sees only enums, counts and handles that the host assigned.

use serde::{Deserialize, Serialize};

use super::{Ecosystem, Limit, spelled};

/// A unit's place in the host's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct UnitId(pub u16);

/// A part of a review that can be required, and can leave a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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
    /// Downloading dependencies. Required unless the review is static only.
    Fetch,
    /// Running install and build hooks to their own end. Required unless the review is static only.
    Hooks,
    /// Running the project's own build to its end.
    Build,
    /// Running the project's own tests to their end.
    Tests,
}
spelled!(Step, "step", {
    Scan => "scan", Submodules => "submodules", Files => "files", Languages => "languages", Packages => "packages",
    Advisories => "advisories", Releases => "releases", Source => "source", Fetch => "fetch", Hooks => "hooks",
    Build => "build", Tests => "tests",
});

/// The closed set of things that a planner can choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Fetch(UnitId),
    RunHooks(UnitId),
    Build(UnitId),
    Test(UnitId),
    Finish,
}

impl Action {
    /// The unit that the action works on, and the step that it covers.
    pub fn work(self) -> Option<(UnitId, Step)> {
        match self {
            Self::Fetch(unit) => Some((unit, Step::Fetch)),
            Self::RunHooks(unit) => Some((unit, Step::Hooks)),
            Self::Build(unit) => Some((unit, Step::Build)),
            Self::Test(unit) => Some((unit, Step::Tests)),
            Self::Finish => None,
        }
    }
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// It ran and succeeded.
    Passed,
    /// There was nothing to run.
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

/// What the planner is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    Unit { unit: UnitId, ecosystem: Ecosystem },
    Done { action: Action, outcome: Outcome, hooks: u16, findings: u16 },
    Denied { action: Action },
}
