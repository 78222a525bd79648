//! What can be told from a file's text alone: the rules' patterns, and paths that hold credentials.

use std::sync::LazyLock;

use serde::Deserialize;

use super::flow::following::{End, FOLLOWING};
use super::matching::{Found, Markers, Pattern};
use super::{Rule, Source};
use crate::common::domain::CodeSign;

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
    let paths = PATHS.iter().flat_map(|path| &path.markers);
    let ends = FOLLOWING.end.iter().flat_map(|end| &end.markers);
    let spelled = FOLLOWING.sign.iter().flat_map(|sign| &sign.markers);
    Markers::new([].into_iter(), signs.chain(paths).chain(ends).chain(spelled).map(String::as_str))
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

    /// Whether it has one of the ends of a flow that no name of a language marks.
    pub fn has_end(&self, end: End) -> bool {
        let mut marked = FOLLOWING.end.iter().filter(|marked| marked.end == end && self.has_any(&marked.markers));
        marked.any(|marked| marked.pattern.is_match(self.0))
    }

    /// The first place outside comments of each sign that a spelling shows.
    pub fn spelled_signs(&self) -> Vec<SpelledAt> {
        let mut found = Vec::new();
        for spelled in FOLLOWING.sign.iter().filter(|spelled| self.has_any(&spelled.markers)) {
            let mut matches = spelled.pattern.find_iter(self.0.as_bytes());
            if let Some(first) = matches.find(|found| is_in_code(self.0, found.start())) {
                let spelling = String::from_utf8_lossy(first.as_bytes()).into_owned();
                found.push(SpelledAt { sign: spelled.sign, spelling, at: self.0.floor_char_boundary(first.start()) });
            }
        }
        found
    }

    pub fn may_name_credentials(&self) -> bool {
        PATHS.iter().any(|path| self.has_any(&path.markers))
    }

    /// Stricter than [`Self::may_name_credentials`]: a marker must not be the start of a longer word.
    pub fn has_credential_word(&self) -> bool {
        let ends_word = |(at, marker): (usize, &str)| !self.0[at + marker.len()..].starts_with(char::is_alphanumeric);
        let mut found = PATHS.iter().flat_map(|path| &path.markers).filter(|marker| self.1.has(marker));
        found.any(|marker| self.0.match_indices(marker.as_str()).any(ends_word))
    }

    /// The offset of a quoted part of it that is the path of a credential.
    pub fn credential_path(&self) -> Option<usize> {
        let marked = Vec::from_iter(PATHS.iter().filter(|path| self.has_any(&path.markers)));
        if marked.is_empty() {
            return None;
        }
        let mut at = 0;
        for part in self.0.split(['"', '\'', '`']) {
            if part.len() < MAX_PATH && !part.contains('\n') && marked.iter().any(|path| path.is_in(part)) {
                return Some(at);
            }
            at += part.len() + 1;
        }
        None
    }
}

pub struct SpelledAt {
    pub sign: CodeSign,
    pub spelling: String,
    pub at: usize,
}

/// Whether the line of an offset is no comment.
pub fn is_in_code(text: &str, at: usize) -> bool {
    let near = &text[text.floor_char_boundary(at.saturating_sub(200))..text.ceil_char_boundary(at + 1)];
    let line = near.rsplit('\n').next().unwrap_or(near).trim_start();
    !["//", "* ", "/*", "# ", ">>> "].iter().any(|mark| line.starts_with(mark))
}

pub const MAX_PATH: usize = 300;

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
