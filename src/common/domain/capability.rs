//! What code is able to do, as far as its text or its conduct shows.

use serde::{Deserialize, Serialize};

use super::spelled;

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
