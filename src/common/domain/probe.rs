//! Ways of making code act that would wait for an import, a call or a condition.

use serde::{Deserialize, Serialize};

use super::{PackageId, spelled};

/// One way of making code act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Probe {
    /// Loading each entry point, and running its timers.
    Import,
    /// Running the install and build hooks again.
    Hooks,
    /// Running each command with `--help`.
    Commands,
    /// Calling exported functions and constructors with plain arguments.
    Calls,
    /// Running the project's `start`, `dev` and `serve` scripts for a short time.
    Start,
}
spelled!(Probe, "probe", { Import => "import", Hooks => "hooks", Commands => "commands", Calls => "calls", Start => "start" });

/// How the cell differs from a laptop today.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Conditions {
    /// The variables of CI services are set.
    pub ci: bool,
    /// The clock is over a year ahead, and long sleeps end at once.
    pub later: bool,
}

impl Conditions {
    pub(crate) const LAPTOP: Self = Self { ci: false, later: false };
    pub(crate) const CI: Self = Self { ci: true, later: false };
    pub(crate) const LATER: Self = Self { ci: false, later: true };
}

/// One probe of one unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ProbeRun {
    /// What was done.
    pub probe: Probe,
    /// Under which conditions.
    pub conditions: Conditions,
    /// A model chose it. The playbook's probes take all packages.
    pub by_model: bool,
    /// The package that the model chose, unless it chose the project's own code.
    pub package: Option<PackageId>,
    /// How many packages or hooks it got through.
    pub probed: u32,
    /// Those of them of which no entry point would load.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<PackageId>,
    /// How many it did not reach, or had to stop.
    pub left_out: u32,
    /// How long it took.
    pub milliseconds: u64,
}
