//! What others know of a package's version: advisory databases, and its registry.

use serde::{Deserialize, Serialize};

use super::names::checked_name;
use super::{Checksum, Site, Untrusted, Usage, Version, is_made_of, spelled};

checked_name!(
    /// An advisory's id, such as `RUSTSEC-2021-0003`.
    AdvisoryId, "advisory id", |text: &str| text.len() <= 64 && is_made_of(text, "-_.:")
);

/// How grave an advisory says that a fault is, by its CVSS score or in its database's own word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rating {
    /// A score below 4.
    Low,
    /// A score of 4 or more.
    Medium,
    /// A score of 7 or more.
    High,
    /// A score of 9 or more.
    Critical,
}
spelled!(Rating, "severity", { Low => "low", Medium => "medium", High => "high", Critical => "critical" });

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
    pub rating: Option<Rating>,
    pub functions: NamedFunctions,
    /// The lowest version that mends the most of the package's advisories.
    pub upgrade: Option<Version>,
    pub mended_by_upgrade: bool,
}

/// The functions that an advisory names.
#[derive(Clone, Debug)]
pub struct NamedFunctions {
    pub names: Vec<Untrusted>,
    /// The advisory lists them as the faulty ones. Its text, on the other hand, may name any few.
    pub is_complete: bool,
}

/// What a person needs to decide about one advisory. Nothing here changes its finding's level.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AdvisoryFacts {
    /// The id that the finding goes by.
    pub id: AdvisoryId,
    /// Its ids in other databases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<AdvisoryId>,
    /// The database's own summary, or else the start of its description.
    pub summary: Untrusted,
    /// `None` if it is not rated.
    pub severity: Option<Rating>,
    /// The nearest later version without this fault.
    pub fixed: Option<Version>,
    /// The lowest version that mends all of the package's advisories, or else the most of them.
    pub upgrade: Option<Version>,
    /// Whether this advisory is among those that `upgrade` mends.
    pub mended_by_upgrade: bool,
    /// Whether only development dependencies lead to the package.
    pub development_only: bool,
    /// Whether the target's shipped code imports the package itself.
    pub imported: Usage,
    /// The first line that does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub import_site: Option<Site>,
    /// Whether the target's tests were seen to load the package's code.
    pub loaded_in_tests: Usage,
    /// Whether the target's shipped code calls a function that the advisory names. Its dependencies are not searched.
    pub called: Usage,
    /// The function that is or may be called, as the advisory spells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<Untrusted>,
    /// The first line that calls it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_site: Option<Site>,
}

impl AdvisoryFacts {
    /// The advisory's page at OSV. It is made from the id, so no record chooses where a reader is sent.
    pub fn link(&self) -> String {
        format!("https://osv.dev/vulnerability/{}", self.id)
    }

    /// Sorts the most pressing first. A package that is seen in use comes before one that only might be.
    pub(crate) fn urgency(&self) -> impl Ord + use<> {
        let is_called = self.called.min(Usage::NotKnown);
        let is_used = (self.imported != Usage::Yes, self.development_only, self.loaded_in_tests != Usage::Yes);
        (is_called, is_used, (self.imported, self.loaded_in_tests, self.called), std::cmp::Reverse(self.severity))
    }
}

/// What a registry's index says of one version.
#[derive(Clone, Debug, Default)]
pub struct Release {
    /// Of each of its files, in each algorithm that the index has.
    pub checksums: Vec<Checksum>,
    /// It was yanked, or the package's index no longer lists it.
    pub withdrawn: bool,
    pub published: Option<jiff::Timestamp>,
    /// When the package's index last changed, if it says that and not when this version came.
    pub index_changed: Option<jiff::Timestamp>,
    /// When the package's first version was.
    pub first_published: Option<jiff::Timestamp>,
}
