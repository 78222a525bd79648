//! The reasons for which something was not looked at.

use serde::{Deserialize, Serialize};

use super::Limit;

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
    /// The application's server could not be started, so no request was sent to it.
    NoServer,
    /// A unit builds its language, and no rule looks for ordinary vulnerabilities in it.
    NotSearched,
    /// It comes as compiled classes, which the rules for source code cannot read.
    Compiled,
    /// It is an Action that the target uses, and that no change has added or moved.
    UnchangedAction,
    /// It is a Docker Action or a reusable workflow, or a step for a shell that the cell lacks.
    UnsupportedAction,
    /// It looks like an MCP server, and did not answer on its standard input and output.
    SilentServer,
    /// It is a step of an Action that failed in every run, before it asked for the network.
    EndedEarly,
}
