//! The list of a fleet's targets.

use std::collections::HashMap;
use std::path::Path;

use serde::de::IgnoredAny;

use super::cyclonedx;
use crate::common::domain::{Error, Remote, Target, Untrusted, counted, decode_text, printable, sha256_hex};

pub struct List {
    /// No target is in it twice.
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub struct Entry {
    /// What the review is given, which may hold a password. The error says why the entry cannot be reviewed.
    pub target: Result<String, String>,
    /// As the list has it, without credentials.
    pub name: String,
    pub revision: Option<String>,
}

impl List {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let unusable = |why: String| Error::usage(printable(&format!("cannot use the list {}: {why}", path.display())));
        let bytes = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
        let is_json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        Self::parse(&decode_text(&bytes), is_json).map_err(|why| unusable(why.to_string()))
    }

    /// A file that is named as JSON is never read as lines, which could name any folder or address.
    fn parse(text: &str, is_json: bool) -> Result<Self, ListError> {
        let listed = match text.trim_start().chars().next() {
            _ if text.contains('\0') => return Err(ListError::NotText),
            Some('[') if serde_json::from_str::<IgnoredAny>(text).is_ok() => return Err(ListError::OtherJson),
            Some('<') => return Err(ListError::Xml),
            Some(first) if first == '{' || is_json => cyclonedx::entries(text)?,
            _ => text.split(['\n', '\r']).filter_map(Entry::of_line).collect(),
        };
        let count = listed.len();
        let entries = without_repeats(listed);
        if entries.len() < count {
            tracing::warn!("the list repeats {}; each is reviewed once", counted(count - entries.len(), "target"));
        }
        if entries.is_empty() { Err(ListError::Empty) } else { Ok(Self { entries }) }
    }

    /// Shards of one list have the same, however each one's copy of the file was saved.
    pub fn sha256(&self) -> String {
        sha256_hex(String::from_iter(self.entries.iter().map(|entry| entry.key() + "\n")).as_bytes())
    }
}

/// A name leaves out credentials and qualifiers, so different entries can have the same one. They are numbered.
fn without_repeats(listed: Vec<Entry>) -> Vec<Entry> {
    let (mut entries, mut namesakes) = (Vec::new(), HashMap::<String, Vec<_>>::new());
    for mut entry in listed {
        let meaning = entry.target.clone().and_then(|text| Target::parse(&text).map_err(|error| error.to_string()));
        let known = namesakes.entry(entry.key()).or_default();
        if !known.contains(&meaning) {
            known.push(meaning);
            if known.len() > 1 {
                entry.name = format!("{} ({})", entry.name, known.len());
            }
            entries.push(entry);
        }
    }
    entries
}

#[derive(Debug, thiserror::Error)]
pub enum ListError {
    #[error("it names no target")]
    Empty,
    #[error("it is not text; give a file with one target on each line, or CycloneDX in JSON")]
    NotText,
    #[error("it is XML; give CycloneDX in JSON, or a file with one target on each line")]
    Xml,
    #[error("it is JSON, but not CycloneDX")]
    OtherJson,
    #[error("it is not valid CycloneDX: {0}")]
    Json(#[from] serde_json::Error),
}

impl Entry {
    fn of_line(line: &str) -> Option<Self> {
        // Lists that were joined have a byte-order mark in the middle.
        let line = line.trim_start_matches('\u{feff}');
        let is_comment = |(at, _): &(usize, &str)| *at == 0 || line[..*at].ends_with(char::is_whitespace);
        let line = line.match_indices('#').find(is_comment).map_or(line, |(at, _)| &line[..at]).trim();
        if line.is_empty() {
            return None;
        }
        let (target, revision) = split_revision(line);
        // No revision has a colon, and a second address that is taken for one may have a password.
        let has_more = revision.is_some_and(|revision| revision.contains(':'))
            || (target.contains("://") && target.contains(char::is_whitespace) && revision.is_some());
        if has_more {
            let why = "a line has one target and at most one revision, and a comment starts with #";
            return Some(Self { target: Err(why.into()), name: shown(&without_login(line)), revision: None });
        }
        Some(Self { revision: revision.map(String::from), ..Self::new(target) })
    }

    pub fn new(text: &str) -> Self {
        let (target, name) = match Target::parse(text) {
            Ok(Target::Folder(path)) if path.exists() => (Ok(text.into()), text.into()),
            Ok(Target::Folder(_)) => (Ok(text.into()), without_login(text)),
            Ok(target) => (Ok(text.into()), target.name()),
            Err(error) => (Err(error.to_string()), without_login(text)),
        };
        Self { target, name: shown(&name), revision: None }
    }

    pub fn refused(self, why: &str) -> Self {
        Self { target: Err(why.into()), ..self }
    }

    pub fn key(&self) -> String {
        key(&self.name, self.revision.as_deref())
    }
}

/// A path may have spaces in it, so the last word is a revision only if the words before it are a target. As for npm
/// and Docker, an address may also have its revision after a `#`.
fn split_revision(line: &str) -> (&str, Option<&str>) {
    let is_target = |text: &str| match Target::parse(text) {
        Ok(Target::Folder(path)) => path.exists(),
        other => other.is_ok(),
    };
    match (line.rsplit_once(char::is_whitespace), line.rsplit_once('#')) {
        _ if Path::new(line).exists() => (line, None),
        (Some((target, revision)), _) if is_target(target.trim_end()) => (target.trim_end(), Some(revision)),
        (None, Some((target, revision))) if Remote::parse(target).is_some() && !revision.is_empty() => {
            (target, Some(revision))
        }
        _ => (line, None),
    }
}

pub fn shown(name: &str) -> String {
    Untrusted::new(name).printable()
}

/// What tells one entry from all others.
pub fn key(name: &str, revision: Option<&str>) -> String {
    format!("{name}\t{}", revision.unwrap_or_default())
}

/// For what may be a mistyped address.
fn without_login(text: &str) -> String {
    let (scheme, rest) = text.split_once("://").map_or(("", text), |(scheme, rest)| (&text[..scheme.len() + 3], rest));
    match rest.rsplit_once('@') {
        Some((login, place)) if !text.starts_with("pkg:") && (login.contains(':') || !scheme.is_empty()) => {
            format!("{scheme}{place}")
        }
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        let line = |entry: &Entry| format!("{}{}", if entry.target.is_ok() { "" } else { "!" }, entry.key().trim_end());
        List::parse(text, false).unwrap().entries.iter().map(line).collect()
    }

    #[test]
    fn a_line_has_a_target_and_may_have_a_revision_and_a_comment() {
        let text = "# vendors\r\n\r\n  https://git.test/a.git \t v1.2  # stable\rpkg:github/o/r@v1#sub\npkg:github/o/r@v1\nno such folder\n";
        assert_eq!(read(text), ["https://git.test/a.git\tv1.2", "pkg:github/o/r@v1", "no such folder"]);
        assert_eq!(read("https://git.test/a.git v1 stable"), ["!https://git.test/a.git v1 stable"]);
        let joined = "https://git.test/a#v1\n\u{feff}https://git.test/a#v2";
        assert_eq!(read(joined), ["https://git.test/a\tv1", "https://git.test/a\tv2"]);
    }

    #[test]
    fn no_name_keeps_a_password() {
        let names =
            read("https://me:pw@git.test/a\nhtps://me:pw@git.test/b\nme:pw@git.test/c\nhttps://pw@git.test:x/d");
        assert_eq!(names, ["https://git.test/a", "!htps://git.test/b", "git.test/c", "!https://git.test:x/d"]);
        let lines = [
            "https://git.test/a https://me:pw@git.test/b",
            ". https://me:pw@git.test/b",
            "https://me:pw pw@git.test/c",
        ];
        assert!(!read(&lines.join("\n")).concat().contains("pw"));
        assert_eq!(
            read("https://me@git.test/a\nhttps://you@git.test/a"),
            ["https://git.test/a", "https://git.test/a (2)"]
        );
    }

    #[test]
    fn fuzz_lists() {
        let bill = r#"{"bomFormat": "CycloneDX", "components": [{"name": "a", "version": "1.0.0", "purl": "pkg:npm/a?x=y", "components": [{"name": "b"}]}]}"#;
        crate::fuzz::run("lists", [bill, "# c\nhttps://git.test/a v1 # d\npkg:npm/@s/a@1.0.0\n"], |input| {
            let text = decode_text(input);
            let Ok(list) = List::parse(&text, false) else { return false };
            for entry in &list.entries {
                assert!(!entry.name.contains(char::is_control));
                let is_from_bill = text.trim_start().starts_with('{');
                assert!(!is_from_bill || entry.target.as_ref().ok().is_none_or(|target| target.starts_with("pkg:")));
            }
            true
        });
    }
}
