//! The places in a project that make a tool run something. `rules/auto/places.toml` describes the fields.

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
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Open,
    Use,
    Routine,
    Container,
    Program,
    Override,
    Unrestricted,
}

static PLACES: LazyLock<Vec<Place>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        place: Vec<Place>,
    }
    super::embedded::<File>(include_str!("../../../rules/auto/places.toml")).place
});

/// The places in a file. Case does not count, as it does not on macOS and Windows.
pub fn places(path: &str) -> Vec<&'static Place> {
    static GLOBS: LazyLock<(GlobSet, Vec<usize>)> = LazyLock::new(|| {
        let compile =
            |glob: &String| GlobBuilder::new(&format!("**/{}", glob.to_lowercase())).literal_separator(true).build();
        let globs = PLACES.iter().flat_map(|place| &place.files).map(compile).collect::<Result<Vec<_>, _>>();
        let owners = PLACES.iter().enumerate().flat_map(|(at, place)| place.files.iter().map(move |_| at)).collect();
        (globs.and_then(GlobSet::new).expect("the embedded globs are compiled by the tests"), owners)
    });
    let mut found: Vec<usize> = GLOBS.0.matches(path.to_lowercase()).into_iter().map(|glob| GLOBS.1[glob]).collect();
    found.dedup();
    found.into_iter().map(|at| &PLACES[at]).collect()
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
        assert!(
            PLACES.iter().flat_map(Place::paths).flatten().all(|part| part == "**" || part.matches('*').count() < 2)
        );
        assert_eq!(
            [".vscode/tasks.json", "a/b/.VSCode/Tasks.json", "tasks.json"].map(|path| places(path).len()),
            [1, 1, 0]
        );
    }
}
