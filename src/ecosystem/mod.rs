//! What each ecosystem's files and addresses mean. Pure: the hands do the reading and the running.

pub mod c;
pub mod cargo;
pub mod consumer;
mod document;
mod downloads;
pub mod entries;
pub mod go;
mod home;
mod listing;
pub mod lock;
pub mod managers;
mod manifest;
pub mod npm;
pub mod places;
pub mod poetry;
pub mod python;
mod rank;
pub mod requirements;
mod survey;
mod tree;

pub use document::Document;
pub use downloads::{download_line, download_prefix};
pub use home::Home;
pub use listing::{Purpose, list_packages};
pub use manifest::declared;
pub use rank::Rank;
pub use survey::{cap_units, commonest_kinds, survey};
pub use tree::Node;

use crate::domain::{Ecosystem, Untrusted};

/// The name that a package manager is asked for in an empty cell, to learn its default registry.
pub const PROBE: &str = "which-registry";

const RECIPES: [&Recipe; 4] = [&cargo::RECIPE, &npm::RECIPE, &python::RECIPE, &go::RECIPE];

/// Reads a file by its path from a manifest's folder.
pub type Beside<'a> = &'a dyn Fn(&str) -> Option<Document>;

pub struct Recipe {
    pub ecosystem: Ecosystem,
    /// Where users name a registry for this ecosystem's own client.
    pub registry_variables: &'static [&'static str],
    /// How the client's first request for [`PROBE`] ends.
    probe_suffix: &'static str,
    /// The folder of the unit that a file describes, if it is a manifest.
    unit_folder: fn(&str) -> Option<&str>,
    /// What a manifest claims, nothing if there is nothing to build, or why it is broken.
    read: fn(&Document, Beside) -> Result<Option<Claims>, String>,
}

/// The folders below a manifest that are built along with it, as globs relative to it.
#[derive(Debug, Default)]
struct Claims {
    members: Vec<String>,
    excluded: Vec<String>,
    /// Folders that it depends on.
    locals: Vec<String>,
    /// It cannot be a member of an outer workspace.
    standalone: bool,
}

pub fn recipe(ecosystem: Ecosystem) -> Option<&'static Recipe> {
    RECIPES.into_iter().find(|recipe| recipe.ecosystem == ecosystem)
}

impl Recipe {
    /// The address in one of the `registry_variables`. Go's holds a list, with words such as `direct`.
    pub fn registry_in<'a>(&self, value: &'a str) -> Option<&'a str> {
        match self.ecosystem {
            Ecosystem::Go => value.split([',', '|']).find(|entry| entry.starts_with("http")),
            _ => Some(value).filter(|value| !value.is_empty()),
        }
    }

    /// The registry's address, given the first URL that the client asked for.
    pub fn registry_from_probe<'a>(&self, asked: &'a Untrusted) -> Option<&'a str> {
        asked.expose().strip_suffix(self.probe_suffix)
    }
}

/// A relative path's folder and file name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Joins relative paths, resolving `.` and `..` as text. Nothing if the result leaves the top.
pub fn join(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    (!path.starts_with('/')).then(|| parts.join("/"))
}

/// Whether a version file such as `.nvmrc` asks for something else than the `installed` version.
pub fn pin_differs(pin: &str, installed: &str) -> bool {
    let pin = pin.trim().trim_start_matches('v');
    !matches!(pin, "" | "stable" | "system") && !format!("{installed}.").starts_with(&format!("{pin}."))
}

pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is compiled by the tests")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_paths_stay_inside() {
        assert_eq!(join("a/b", "../c/./d/").as_deref(), Some("a/c/d"));
        assert_eq!(join("a", "../../c"), None);
        assert_eq!(join("a", "/etc"), None);
    }

    #[test]
    fn a_pin_matches_by_whole_components() {
        assert!(!pin_differs("v20\n", "20.20.2") && !pin_differs("stable", "1.95.0"));
        assert!(pin_differs("3.1", "3.11.7") && pin_differs("nightly", "1.95.0"));
    }
}
