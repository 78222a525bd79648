//! How the target uses a package that has advisories. It orders findings, and never hides one or changes its level.

use serde::{Deserialize, Serialize};

use super::{Ecosystem, PackageId, Site, Untrusted};

/// The answer to one question about the use of a package. The more pressing answers come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Usage {
    /// It was read in the code, or seen to happen.
    Yes,
    /// A method of the right name is called, on a value whose type is not known.
    Possibly,
    /// It could not be told.
    NotKnown,
    /// It was looked for, and not found.
    No,
}

/// What a cell is to look for in the target's shipped code, for one package.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UseQuestion {
    pub ecosystem: Ecosystem,
    /// The names by which code imports it.
    pub modules: Vec<Untrusted>,
    /// The folders of the projects that have this version of it.
    pub folders: Vec<Untrusted>,
    /// The functions that its advisories name, as they spell them.
    pub functions: Vec<Untrusted>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UseAnswer {
    pub import: Sighting,
    /// One for each function of the question.
    pub calls: Vec<Sighting>,
}

/// The most pressing answer that any file gives, with the first line that gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub usage: Usage,
    pub site: Option<Site>,
}

/// Which of a unit's packages its tests were seen to load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestLoads {
    pub loaded: Vec<PackageId>,
    /// It is empty unless the tests passed, since they may have stopped before they got to a package.
    pub not_loaded: Vec<PackageId>,
}

impl Sighting {
    pub const ABSENT: Self = Self { usage: Usage::No, site: None };
    pub const NOT_KNOWN: Self = Self { usage: Usage::NotKnown, site: None };
}
