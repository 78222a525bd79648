//! The folders within which a caller may have files reviewed.

use std::path::{Path, PathBuf};

use crate::common::domain::{Error, printable};
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::holds_home;

/// Each is canonical.
pub struct Roots(Vec<PathBuf>);

impl Roots {
    /// Without any that are named, the root is the working folder, unless that holds the user's home.
    pub fn new(named: &[PathBuf]) -> Result<Self, Error> {
        if named.is_empty() {
            let working = Path::new(".").canonicalize().ok().filter(|folder| !holds_home(folder));
            return Ok(Self(working.into_iter().collect()));
        }
        let root = |path: &PathBuf| {
            let refusal =
                || Error::usage(format!("--root takes a folder, and {} is none", printable(&path.to_string_lossy())));
            path.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(refusal)
        };
        named.iter().map(root).collect::<Result<_, _>>().map(Self)
    }

    /// A relative path starts at the first root. The answer does not tell whether something exists outside the roots.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, Problem> {
        let real = self.0.first().and_then(|first| first.join(path).canonicalize().ok());
        real.filter(|real| self.0.iter().any(|root| real.starts_with(root))).ok_or(Problem::OutsideRoots)
    }
}
