//! What code is able to do, as far as its text or its conduct shows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Untrusted, spelled};

/// Something that code is able to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Capability {
    /// It opens connections.
    Network,
    /// It starts programs.
    Processes,
    /// It names a file that holds credentials.
    Credentials,
    /// It reads environment variables.
    Environment,
    /// It runs text as code.
    Eval,
    /// It ships, builds or loads machine code.
    NativeCode,
    /// It has code that runs at install, at build or at the interpreter's start.
    Hooks,
}

spelled!(Capability, "capability", {
    Network => "network", Processes => "processes", Credentials => "credentials", Environment => "environment",
    Eval => "eval", NativeCode => "native-code", Hooks => "hooks",
});

/// A place that shows a capability.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CapabilitySite {
    /// Which capability.
    pub capability: Capability,
    /// A file, relative to the top of the target or of the fetched package. For a vendored package's hooks, its folder.
    pub path: Untrusted,
    /// Counted from 1. `None` if the file as a whole shows it, as a compiled program does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

impl CapabilitySite {
    /// The first site of each capability, in the capabilities' fixed order.
    pub(crate) fn first_of_each<'a>(sites: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut first = BTreeMap::new();
        for site in sites {
            first.entry(site.capability).or_insert(site);
        }
        first.into_values().cloned().collect()
    }
}
