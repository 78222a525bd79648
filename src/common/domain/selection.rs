//! The part of a target that the operator chose with `--path` and `--exclude`.

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

use super::printable;

/// Globs from the target's top. One that matches a folder holds for everything below it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Selection {
    /// All of the target, if there are none.
    pub paths: Vec<String>,
    /// These outrank the paths.
    pub excluded: Vec<String>,
}

/// A selection, ready to be matched.
#[derive(Default)]
pub struct Scope {
    paths: Vec<GlobSet>,
    excluded: GlobSet,
}

impl Selection {
    pub(crate) fn is_everything(&self) -> bool {
        self.paths.is_empty() && self.excluded.is_empty()
    }

    pub(crate) fn scope(&self) -> Result<Scope, String> {
        let paths = self.paths.chunks(1).map(|path| globs("--path", path)).collect::<Result<_, _>>()?;
        Ok(Scope { paths, excluded: globs("--exclude", &self.excluded)? })
    }
}

/// Globs from the target's top. `flag` names the option or the key in a refusal.
pub fn globs(flag: &str, patterns: &[String]) -> Result<GlobSet, String> {
    let glob = |pattern: &String| {
        let failed = |why: String| printable(&format!("{flag} {pattern}: {why}"));
        if pattern.is_empty() || pattern.starts_with('/') || pattern.split('/').any(|part| part == "..") {
            return Err(failed("give a path below the target's top, such as services/api".into()));
        }
        let parts: Vec<&str> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let plain = if parts.is_empty() { "**".into() } else { parts.join("/") };
        GlobBuilder::new(&plain).literal_separator(true).build().map_err(|error| failed(error.kind().to_string()))
    };
    GlobSet::new(patterns.iter().map(glob).collect::<Result<Vec<_>, _>>()?).map_err(|error| error.to_string())
}

impl Scope {
    pub fn admits(&self, path: &str) -> bool {
        !self.excludes(path) && (self.paths.is_empty() || self.paths.iter().any(|glob| is_under_glob(glob, path)))
    }

    /// One for each of its paths.
    pub fn parts(&self) -> impl Iterator<Item = Self> {
        self.paths.iter().map(|path| Self { paths: vec![path.clone()], excluded: self.excluded.clone() })
    }

    pub fn excludes(&self, path: &str) -> bool {
        !self.excluded.is_empty() && is_under_glob(&self.excluded, path)
    }
}

/// Whether one of the globs matches a path, or a folder above it.
pub fn is_under_glob(globs: &GlobSet, path: &str) -> bool {
    path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]).any(|part| globs.is_match(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(path: &str, excluded: &str) -> Result<Scope, String> {
        Selection { paths: vec![path.into()], excluded: vec![excluded.into()] }.scope()
    }

    #[test]
    fn a_folder_stands_for_all_below_it_and_an_exclusion_wins() {
        let scope = scope("./apps/*/", "**/legacy").unwrap();
        assert!(scope.admits("apps/shop/src/a.js"));
        assert!(!scope.admits("apps/shop/legacy/a.js") && !scope.admits("lib/apps/shop/a.js"));
    }

    #[test]
    fn mistakes_are_named() {
        assert!(scope("/srv/a", "b").err().unwrap().starts_with("--path /srv/a: give a path below"));
        assert!(scope("a", "[").err().unwrap().starts_with("--exclude [: unclosed"));
    }
}
