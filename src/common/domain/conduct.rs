//! What each package was seen to do, whether or not that is a finding.

use serde::{Deserialize, Serialize};

use super::{Capability, Host, PackageId, Phase};

/// What one package was seen to use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Conduct {
    /// `None` for the project, with whatever only its unit can be blamed for.
    pub package: Option<PackageId>,
    /// The tracer does not see every kind.
    pub capability: Capability,
}

/// A host that was asked for in a cell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Contact {
    /// Which host.
    pub host: Host,
    /// Whether the gateway passed a request on. Otherwise nothing left the cell.
    pub served: bool,
    /// Who asked.
    pub asker: Asker,
    /// When.
    pub phase: Phase,
}

/// Who asked for a host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Asker {
    /// A dependency, or the likeliest of several.
    Package(PackageId),
    /// One of the project's own hooks.
    Project,
    /// The project or any of its dependencies.
    Unit,
    /// The package manager.
    Manager,
}
