//! What can be told from a file's text alone: the rules' patterns, and paths that hold credentials.

use std::sync::LazyLock;

use serde::Deserialize;

use super::matching::{Found, Markers, Pattern};
use super::{Rule, Source};

/// `rules/code/hiding.toml` describes the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Sign {
    markers: Vec<String>,
    pattern: Pattern,
    #[serde(default)]
    at_least: usize,
    beside: Option<Pattern>,
    #[serde(default)]
    anywhere: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CredentialPath {
    markers: Vec<String>,
    pattern: Pattern,
    #[serde(default)]
    settings: bool,
}

static PATHS: LazyLock<Vec<CredentialPath>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        path: Vec<CredentialPath>,
    }
    super::embedded::<File>(include_str!("../../../rules/scan/credentials.toml")).path
});

static MARKERS: LazyLock<Markers> = LazyLock::new(|| {
    let signs = super::all().iter().flat_map(|rule| &rule.text).flat_map(|sign| &sign.markers);
    Markers::new([].into_iter(), signs.chain(PATHS.iter().flat_map(|path| &path.markers)).map(String::as_str))
});

/// A text, after one pass over it.
pub struct Searched<'a>(&'a str, Found<'static>);

pub fn search(text: &str) -> Searched<'_> {
    Searched(text, MARKERS.search(text))
}

impl Searched<'_> {
    fn has_any(&self, markers: &[String]) -> bool {
        markers.iter().any(|marker| self.1.has(marker))
    }

    /// Each rule that one of its signs fires for, and where.
    pub fn signs(&self, is_code: bool) -> impl Iterator<Item = (&'static Rule, usize)> {
        let place = move |sign: &Sign| {
            let mut starts =
                ((is_code || sign.anywhere) && self.has_any(&sign.markers)).then(|| sign.pattern.starts(self.0))?;
            let first = starts.next()?;
            let is_frequent = sign.at_least < 2 || starts.nth(sign.at_least - 2).is_some();
            (is_frequent && sign.beside.as_ref().is_none_or(|beside| beside.is_match(self.0))).then_some(first)
        };
        super::all().iter().filter_map(move |rule| Some((rule, rule.text.iter().find_map(place)?)))
    }

    pub fn may_name_credentials(&self) -> bool {
        PATHS.iter().any(|path| self.has_any(&path.markers))
    }

    /// Whether a quoted part of it is the path of a credential.
    pub fn names_credentials(&self) -> bool {
        let quoted = || self.0.split(['"', '\'', '`']).filter(|part| part.len() < MAX_PATH && !part.contains('\n'));
        let marked = PATHS.iter().filter(|path| self.has_any(&path.markers));
        marked.into_iter().any(|path| quoted().any(|part| path.is_in(part)))
    }
}

const MAX_PATH: usize = 300;

impl CredentialPath {
    fn is_in(&self, constant: &str) -> bool {
        let is_marked = self.markers.iter().any(|marker| constant.contains(marker));
        // A sentence that mentions a path is no path.
        is_marked
            && constant.matches(' ').count() < 3
            && self.pattern.is_match(&constant.replace('\\', "/").replace("//", "/"))
    }
}

/// What kind of secret file a constant names, if any.
pub fn credential(constant: &str) -> Option<Source> {
    let path = PATHS.iter().find(|path| (4..MAX_PATH).contains(&constant.len()) && path.is_in(constant))?;
    Some(if path.settings { Source::Settings } else { Source::Credential })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_paths_are_told_from_sentences() {
        let signs = crate::common::rules::all().iter().flat_map(|rule| &rule.text);
        let patterns = signs.flat_map(|sign| sign.beside.iter().chain([&sign.pattern]));
        assert!(!patterns.chain(PATHS.iter().map(|path| &path.pattern)).any(|pattern| pattern.is_match("")));
        assert_eq!(credential(r"C:\\Users\\a\\.aws\\credentials"), Some(Source::Credential));
        assert_eq!(credential("~/.npmrc"), Some(Source::Settings));
        for ordinary in ["~/.ssh/id_rsa.pub", "~/.ssh/known_hosts", "put your key in ~/.ssh/id_rsa first"] {
            assert_eq!(credential(ordinary), None, "{ordinary}");
        }
    }
}
