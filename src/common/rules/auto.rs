//! The places in a project that make a tool run something. The files under `rules/auto` describe the fields.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;

use super::Pattern;

#[derive(Deserialize)]
pub struct Place {
    files: Vec<String>,
    pub format: Option<Format>,
    #[serde(default)]
    pub at: Vec<String>,
    pub kind: Kind,
    pub matching: Option<Pattern>,
    pub language: Option<String>,
    #[serde(default)]
    pub driven: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Toml,
    Ini,
    Script,
    Tasks,
    Prose,
    Skill,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Open,
    Use,
    Routine,
    Container,
    Program,
    Plugin,
    Check,
    Override,
    Unrestricted,
}

/// A setting that makes a tool load code.
#[derive(Deserialize)]
pub struct Loader {
    files: Vec<String>,
    pub setting: Pattern,
    pub names: Names,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Names {
    Paths,
    Modules,
}

static LOADERS: LazyLock<Vec<Loader>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        loader: Vec<Loader>,
    }
    super::embedded::<File>(include_str!("../../../rules/auto/plugins.toml")).loader
});

static PLACES: LazyLock<Vec<Place>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        place: Vec<Place>,
    }
    super::embedded::<File>(include_str!("../../../rules/auto/places.toml")).place
});

/// The places in a file.
pub fn places(path: &str) -> Vec<&'static Place> {
    static GLOBS: LazyLock<Globs> = LazyLock::new(|| Globs::new(PLACES.iter().map(|place| &place.files)));
    GLOBS.entries_for(path).into_iter().map(|at| &PLACES[at]).collect()
}

/// The settings that a file can have to load code.
pub fn loaders(path: &str) -> Vec<&'static Loader> {
    static GLOBS: LazyLock<Globs> = LazyLock::new(|| Globs::new(LOADERS.iter().map(|loader| &loader.files)));
    GLOBS.entries_for(path).into_iter().map(|at| &LOADERS[at]).collect()
}

/// The `files` of a list's entries. Case does not count, as it does not on macOS and Windows.
struct Globs {
    set: GlobSet,
    /// For each glob, the number of its entry.
    entries: Vec<usize>,
}

impl Globs {
    fn new<'a>(files: impl Iterator<Item = &'a Vec<String>>) -> Self {
        let (mut globs, mut entries) = (Vec::new(), Vec::new());
        for (entry, files) in files.enumerate() {
            for glob in files {
                globs.push(GlobBuilder::new(&format!("**/{}", glob.to_lowercase())).literal_separator(true).build());
                entries.push(entry);
            }
        }
        let set = globs.into_iter().collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
        Self { set: set.expect("the embedded globs are compiled by the tests"), entries }
    }

    fn entries_for(&self, path: &str) -> Vec<usize> {
        let mut found: Vec<usize> =
            self.set.matches(path.to_lowercase()).into_iter().map(|at| self.entries[at]).collect();
        found.dedup();
        found
    }
}

impl Place {
    /// Each path in `at` as its parts, with every `{a,b}` spelled out.
    pub fn paths(&self) -> Vec<Vec<String>> {
        fn spelled_out(path: &str) -> Vec<String> {
            match path.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?))) {
                Some((head, (choices, tail))) => {
                    choices.split(',').flat_map(|choice| spelled_out(&format!("{head}{choice}{tail}"))).collect()
                }
                None => vec![path.to_owned()],
            }
        }
        self.at
            .iter()
            .flat_map(|path| spelled_out(path))
            .map(|path| path.split('/').map(String::from).collect())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_place_compiles_and_matches_at_any_depth() {
        assert!(!PLACES.iter().filter_map(|place| place.matching.as_ref()).any(|pattern| pattern.is_match("")));
        assert!(!LOADERS.iter().any(|loader| loader.setting.is_match("")));
        assert!(
            PLACES.iter().flat_map(Place::paths).flatten().all(|part| part == "**" || part.matches('*').count() < 2)
        );
        assert_eq!(
            [".vscode/tasks.json", "a/b/.VSCode/Tasks.json", "tasks.json"].map(|path| places(path).len()),
            [1, 1, 0]
        );
    }
}
