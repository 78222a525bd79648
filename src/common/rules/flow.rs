//! The two ends of a flow of data.

use serde::Deserialize;

/// Where a flow of data starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Decoded,
    Downloaded,
    /// All variables at once.
    Environment,
    Credential,
    /// A tool's settings file, which may hold a token.
    Settings,
    /// A workflow's secret.
    Secret,
}

/// Where a flow of data ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sink {
    /// An interpreter runs it.
    Code,
    /// It is saved and started, or checked against a checksum and then run.
    Program,
    Network,
    /// It stands close to a network call, though no flow between them was found.
    BesideNetwork,
}
