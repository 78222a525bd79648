//! Holds the places that a tool names against the target. A finding's path and line come from the file, never from the tool.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::sarif::ToolResult;
use crate::common::domain::{Algorithm, StaticMatch, Untrusted, path_to_text};
use crate::common::rules::RuleId;
use crate::common::store;
use crate::common::wire::PROJECT;
use crate::hands::files;

const MAX_RULE_BYTES: usize = 200;
const MAX_MESSAGE_BYTES: usize = 1000;

/// Passes on each result that is at a line of a `visible` file, and returns the places of the others.
pub fn place(results: Vec<ToolResult>, visible: &[String], rule: RuleId, send: impl Fn(StaticMatch)) -> Vec<String> {
    let mut misplaced = Vec::new();
    let mut by_file: BTreeMap<String, Vec<ToolResult>> = BTreeMap::new();
    for result in results {
        match file_at(&result.uri, visible) {
            Some(path) => by_file.entry(path).or_default().push(result),
            None => misplaced.push(result.claimed_place()),
        }
    }
    for (path, results) in by_file {
        let Ok(document) = files::document(&path) else {
            misplaced.extend(results.iter().map(ToolResult::claimed_place));
            continue;
        };
        let mut starts: Vec<usize> = document.lines().map(|(start, _)| start).collect();
        // An empty file has a first line, and tools count an empty one after the last line's end.
        if document.text.is_empty() || document.text.ends_with(['\r', '\n']) {
            starts.push(document.text.len());
        }
        let (site_at, digest) = (document.locator(), digest_of(&path));
        for result in results {
            let index = usize::try_from(result.line).ok().and_then(|line| line.checked_sub(1));
            let Some(&start) = index.and_then(|index| starts.get(index)) else {
                misplaced.push(result.claimed_place());
                continue;
            };
            let subject = Untrusted::new(result.rule).cut(MAX_RULE_BYTES);
            let words = Untrusted::new(format!("{}: {}", subject.text(), result.message)).cut(MAX_MESSAGE_BYTES);
            let (details, digest) = (vec![words], digest.clone());
            send(StaticMatch { subject, details, digest, ..StaticMatch::new(rule, site_at(start)) });
        }
    }
    misplaced
}

/// The file that a URI leads to, once every link has been followed.
fn file_at(uri: &str, visible: &[String]) -> Option<String> {
    let written = match uri.strip_prefix("file:") {
        Some(rest) => rest.strip_prefix("//localhost").or(rest.strip_prefix("//")).unwrap_or(rest),
        None => uri,
    };
    let decoded = PathBuf::from(OsString::from_vec(percent_encoding::percent_decode_str(written).collect()));
    // Some tools write a path as it is, where SARIF wants it encoded.
    [decoded, written.into()].iter().find_map(|path| {
        let real = Path::new(PROJECT).join(path).canonicalize().ok()?;
        let inside = path_to_text(real.strip_prefix(PROJECT).ok()?);
        visible.binary_search(&inside).is_ok().then_some(inside)
    })
}

fn digest_of(path: &str) -> Option<Untrusted> {
    let checksum = store::checksum(&mut files::open(&files::in_project(path)).ok()?, Algorithm::Sha256).ok()?;
    Some(Untrusted::verbatim(checksum.labelled()))
}
