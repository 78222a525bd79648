//! What is new in a target against its base.

use serde::{Deserialize, Serialize};

use super::{Capability, Host, PackageId, PackageName, Reviewed, TreePath, Untrusted, Version};

/// One file of a target, for telling what has changed and whom that can affect.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    pub path: TreePath,
    /// Of its name, its bytes and whether it is executable.
    pub digest: Untrusted,
    /// How many folders up the paths in it lead.
    pub climbs: u8,
    /// It is executable, or starts like a script, and so is no document whatever its name.
    pub is_script: bool,
    /// It has the examples in documentation run as tests.
    pub runs_documents: bool,
}

/// Whether the base has a finding too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Baseline {
    /// It has not, or it could not be told.
    New,
    /// It has. Such a finding fails no review.
    Unchanged,
}

/// What is new in a target against its base.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Comparison {
    /// The merge base, or the other target.
    pub base: Reviewed,
    /// How many files were added, changed or removed.
    pub changed_files: u32,
    /// The manifests of the units that the change cannot affect, and that were not run.
    pub unaffected: Vec<Untrusted>,
    /// The manifests of the base's units that were not fetched, because an earlier review had recorded their packages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub carried_over: Vec<Untrusted>,
    /// Each package that was added, or has another version.
    pub packages: Vec<PackageChange>,
    /// Each package that only the base has, unless another version replaces it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<PackageId>,
}

/// What one package has gained. An added package has gained all that it has.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PackageChange {
    /// Its new version.
    pub package: PackageId,
    /// `None` if it was added.
    pub previous: Option<Version>,
    /// Hooks and machine code are among these. `None` if either version was not read.
    pub capabilities: Option<Vec<Capability>>,
    /// The packages that it now needs.
    pub dependencies: Vec<PackageName>,
    /// The hosts that it was seen to ask for.
    pub hosts: Vec<Host>,
    /// The rules of its new findings: what it was seen to do, and what it holds, such as an executable.
    pub rules: Vec<String>,
}
