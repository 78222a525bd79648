//! `fleet.json`. The page is rendered from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::row::{FindingRow, Outcome, Row};
use super::shard::Shard;
use crate::common::domain::{Level, Verdict, counted, decode_text, inert_json, listed};

/// The version of `fleet.json` that this release writes.
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fleet {
    pub tool_version: String,
    /// When its first attempt started, in RFC 3339 form.
    pub started: String,
    /// It is false if the fleet was stopped before every target had been reviewed.
    #[serde(rename = "finished")]
    pub is_finished: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Of the whole list, also in a shard.
    pub list_sha256: String,
    pub list_length: usize,
    pub policy_sha256: Option<String>,
    /// Of the release, its rules, and the options that say what is looked at and what fails.
    pub standard_sha256: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<EarlierRun>,
    /// In the list's order.
    pub targets: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierRun {
    pub started: String,
    /// Its targets that the list no longer has.
    pub removed_targets: Vec<String>,
}

/// A finding that several targets have.
#[derive(Serialize)]
pub struct SharedFinding<'a> {
    pub id: &'a str,
    pub rule: &'a str,
    pub level: Level,
    /// As the first of them words it.
    pub message: &'a str,
    /// Their places in `targets`.
    pub targets: Vec<usize>,
}

/// The file, with what follows from the rows.
#[derive(Serialize)]
struct Written<'a> {
    format_version: u32,
    verdict: Verdict,
    #[serde(flatten)]
    fleet: &'a Fleet,
    shared_findings: Vec<SharedFinding<'a>>,
    packages: BTreeMap<&'a str, Vec<usize>>,
    page_sha256: &'a str,
}

#[derive(Deserialize)]
struct Versioned {
    format_version: u32,
}

/// What the rows do not hold.
#[derive(Deserialize)]
struct Rest {
    packages: BTreeMap<String, Vec<usize>>,
    page_sha256: String,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("it is not a fleet's record: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("its format, {0}, needs another release of fumehood")]
    OtherFormat(u32),
}

impl Fleet {
    /// Also returns the digest of its page.
    pub fn parse(bytes: &[u8]) -> Result<(Self, String), RecordError> {
        let text = decode_text(bytes);
        match serde_json::from_str::<Versioned>(&text)?.format_version {
            FORMAT => {}
            other => return Err(RecordError::OtherFormat(other)),
        }
        let (mut fleet, rest) = (serde_json::from_str::<Self>(&text)?, serde_json::from_str::<Rest>(&text)?);
        for (package, users) in rest.packages {
            for user in users {
                fleet.targets.get_mut(user).into_iter().for_each(|row| row.packages.push(package.clone()));
            }
        }
        Ok((fleet, rest.page_sha256))
    }

    pub fn to_json(&self, page_sha256: &str) -> String {
        let written = Written {
            format_version: FORMAT,
            verdict: self.verdict(),
            fleet: self,
            shared_findings: self.shared_findings(),
            packages: self.packages(),
            page_sha256,
        };
        inert_json(&serde_json::to_string(&written).expect("a fleet has only string keys")) + "\n"
    }

    pub fn verdict(&self) -> Verdict {
        match self.targets.iter().map(|row| row.verdict).min() {
            Some(Outcome::Fail) => Verdict::Fail,
            Some(Outcome::Error | Outcome::Incomplete) => Verdict::Incomplete,
            _ if !self.is_finished => Verdict::Incomplete,
            Some(Outcome::Pass) | None => Verdict::Pass,
        }
    }

    /// Such as `Of 40 targets, 2 failed, 1 could not be reviewed and 37 passed.`
    pub fn tally(&self) -> String {
        let count = |is_one: &dyn Fn(&Row) -> bool| self.targets.iter().filter(|row| is_one(row)).count();
        let kinds = [
            (count(&|row| row.verdict == Outcome::Fail), "failed"),
            (count(&|row| row.verdict == Outcome::Error), "could not be reviewed"),
            (count(&|row| row.verdict == Outcome::Incomplete), "did not finish"),
            (count(&|row| row.verdict == Outcome::Pass && !row.was_run), "passed only a reading"),
            (count(&|row| row.verdict == Outcome::Pass && row.was_run && !row.clean), "passed with gaps"),
            (count(&|row| row.verdict == Outcome::Pass && row.clean), "passed"),
        ];
        let parts =
            Vec::from_iter(kinds.iter().filter(|(count, _)| *count > 0).map(|(n, words)| format!("{n} {words}")));
        match self.targets.len() {
            0 => "There are no targets in this share of the list.".into(),
            all => format!("Of {}, {}.", counted(all, "target"), listed(&parts, kinds.len())),
        }
    }

    /// Each package URL, with the places in `targets` of those that use it.
    pub fn packages(&self) -> BTreeMap<&str, Vec<usize>> {
        let mut users = BTreeMap::<&str, Vec<usize>>::new();
        for (at, row) in self.targets.iter().enumerate() {
            row.packages.iter().for_each(|package| users.entry(package).or_default().push(at));
        }
        users
    }

    /// The most serious first, and then those of the most targets.
    pub fn shared_findings(&self) -> Vec<SharedFinding<'_>> {
        let mut all = BTreeMap::<&str, SharedFinding>::new();
        for (at, row) in self.targets.iter().enumerate() {
            for FindingRow { id, rule, level, message, .. } in row.findings() {
                let first = || SharedFinding { id, rule, level: *level, message, targets: Vec::new() };
                let targets = &mut all.entry(id).or_insert_with(first).targets;
                if targets.last() != Some(&at) {
                    targets.push(at);
                }
            }
        }
        let mut shared = Vec::from_iter(all.into_values().filter(|finding| finding.targets.len() > 1));
        shared.sort_by_key(|finding| std::cmp::Reverse((finding.level, finding.targets.len())));
        shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::report::render_fleet;

    #[test]
    fn fuzz_fleets() {
        crate::fuzz::run("fleets", [include_str!("../../../tests/product/stored/fleet-1.json")], |input| {
            let Ok((fleet, _)) = Fleet::parse(input) else { return false };
            let page = render_fleet(&fleet);
            for text in [&page, &fleet.render_text(), &fleet.to_json("")] {
                assert!(!text.contains(['\0', '\x1b', '\u{202e}']) && !text.contains("##["), "{text}");
            }
            assert_eq!(page.matches("<script").count(), 1);
            true
        });
    }
}
