//! Byte-level matching. Markers are all searched for in one pass, and a pattern is compiled when first tried.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

/// A regular expression over bytes.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern(String, OnceLock<Regex>);

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self(source, OnceLock::new())
    }
}

/// One that matches nothing, for an entry that a file leaves out.
impl Default for Pattern {
    fn default() -> Self {
        Self::from(r"\b\B".to_owned())
    }
}

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.deref().is_match(text.as_bytes())
    }

    /// Where each match starts.
    pub fn starts<'a>(&'a self, text: &'a str) -> impl Iterator<Item = usize> + 'a {
        self.find_iter(text.as_bytes()).map(|found| text.floor_char_boundary(found.start()))
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        let compile = || RegexBuilder::new(&self.0).unicode(false).build();
        self.1.get_or_init(|| compile().expect("the embedded patterns are compiled by the tests"))
    }
}

pub struct Markers {
    automaton: AhoCorasick,
    /// Each marker's number.
    numbers: HashMap<String, usize>,
    /// The markers below this number count only as whole words.
    words: usize,
}

pub struct Found<'a>(&'a Markers, Vec<bool>);

impl Markers {
    pub fn new<'a>(words: impl Iterator<Item = &'a str>, parts: impl Iterator<Item = &'a str>) -> Self {
        let (mut all, mut numbers) = (Vec::new(), HashMap::new());
        let mut add = |marker: &'a str| {
            numbers.entry(marker.to_owned()).or_insert_with(|| {
                all.push(marker);
                all.len() - 1
            });
            all.len()
        };
        let words = words.map(&mut add).last().unwrap_or(0);
        parts.for_each(|marker| _ = add(marker));
        let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(all);
        Self { automaton: automaton.expect("the embedded markers are compiled by the tests"), numbers, words }
    }

    pub fn search(&self, text: &str) -> Found<'_> {
        let in_word = |at: usize| text.as_bytes().get(at).is_some_and(|&b| b.is_ascii_alphanumeric() || b == b'_');
        let mut found = vec![false; self.numbers.len()];
        for hit in self.automaton.find_overlapping_iter(text) {
            let number = hit.pattern().as_usize();
            found[number] |= number >= self.words || !(in_word(hit.start().wrapping_sub(1)) || in_word(hit.end()));
        }
        Found(self, found)
    }
}

impl Found<'_> {
    pub fn has(&self, marker: &str) -> bool {
        self.0.numbers.get(marker).is_some_and(|&number| self.1[number])
    }
}
