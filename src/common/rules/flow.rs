//! The two ends of a flow of data.

pub mod following;
pub mod services;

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
    /// A constant that was decoded, whether or not the scan could decode it too.
    Hidden,
    /// Characters that are taken as they stand in a text, or in one of the package's own files.
    Verbatim,
    /// One of the package's own files that lies among its tests, samples or manuals.
    TestData,
    /// The names of all environment variables.
    VariableNames,
    /// All of a page's cookies or storage, or what is typed into it.
    Page,
    /// The keys of all that is in a page's storage.
    StorageKeys,
    /// A field of a page, or an event in one.
    Field,
    /// The name of the machine or of its user.
    Machine,
    /// The list of what is in the home folder or the root.
    Listing,
    /// A credential that stands where a request proves who makes it.
    Presented,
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
