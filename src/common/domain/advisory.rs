//! What others know of a package's version: advisory databases, and its registry.

use super::{Checksum, Untrusted, Version, is_made_of};

/// Such as `RUSTSEC-2021-0003`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AdvisoryId(String);

impl AdvisoryId {
    pub fn parse(text: &str) -> Option<Self> {
        (text.len() <= 64 && is_made_of(text, "-_.:")).then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Ordered from least to most grave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Not a vulnerability: the package is unmaintained or unsound.
    Notice,
    Vulnerability,
    Critical,
    Malware,
}

/// One fault of one version, under all of its ids.
#[derive(Clone, Debug)]
pub struct Advisory {
    /// Never empty. The first names the finding.
    pub ids: Vec<AdvisoryId>,
    pub severity: Severity,
    /// The nearest later version without the fault.
    pub fixed: Option<Version>,
    pub summary: Untrusted,
}

/// What a registry's index says of one version.
#[derive(Clone, Debug, Default)]
pub struct Release {
    /// Of each of its files, in each algorithm that the index has.
    pub checksums: Vec<Checksum>,
    /// It was yanked, or the package's index no longer lists it.
    pub withdrawn: bool,
    pub published: Option<jiff::Timestamp>,
    /// When the package's first version was.
    pub first_published: Option<jiff::Timestamp>,
}
