//! What an agent asks to have reviewed, and what that comes to once its versions are known.

use std::path::{Path, PathBuf};

use url::Url;

use super::problem::Problem;
use crate::common::domain::{Ecosystem, PackageId, PackageName};
use crate::common::wire::Revisions;

/// The names and texts of the files of an empty project that depends on something.
pub type ProjectFiles = Vec<(&'static str, String)>;

#[derive(Clone, Debug)]
pub enum Subject {
    Package(Wanted),
    Update { old: Wanted, new: Wanted },
    Specimen(Specimen),
}

/// A package as an installer is asked for it.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub ecosystem: Ecosystem,
    pub name: PackageName,
    /// A version, a range or a tag, in the ecosystem's spelling. It is empty if the installer may choose.
    pub version: String,
    /// Python's extras, or a crate's features.
    pub extras: Vec<String>,
}

/// The target of one review.
#[derive(Clone, Debug)]
pub enum Specimen {
    Release(PackageId),
    /// Only what is new in a release counts.
    Change {
        old: PackageId,
        new: PackageId,
    },
    /// A release's archive, built as a project.
    Program(PackageId),
    /// The real package manager resolves what this project asks for.
    Consumer(ProjectFiles),
    /// A folder or an archive, by its canonical path.
    Local(PathBuf, Revisions),
    Repository(Url, Revisions),
}

impl Wanted {
    pub fn new(ecosystem: Ecosystem, name: &str, version: &str) -> Result<Self, Problem> {
        let name = PackageName::of(ecosystem, name).ok_or(Problem::Malformed)?;
        // It may become a line of a manifest.
        if version.len() > 200 || !version.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+!*^~<>=|, ".contains(c)) {
            return Err(Problem::Malformed);
        }
        Ok(Self { ecosystem, name, version: version.trim().to_owned(), extras: Vec::new() })
    }

    /// Without a version, which [`PackageId`] takes for the latest.
    pub fn package(&self) -> PackageId {
        PackageId { ecosystem: self.ecosystem, name: self.name.clone(), version: None }
    }
}

impl Specimen {
    /// Any other form of address could be a local path, or would use the operator's own login.
    pub fn repository(address: &str, revisions: Revisions) -> Result<Self, Problem> {
        let url = Url::parse(address).map_err(|_| Problem::RepositoryAddress)?;
        let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
        if url.scheme() == "https" && is_plain && url.fragment().is_none() {
            Ok(Self::Repository(url, revisions))
        } else {
            Err(Problem::RepositoryAddress)
        }
    }
}

/// Whether a canonical folder is the user's home or holds it. It then holds their secrets too.
pub fn holds_home(folder: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}
