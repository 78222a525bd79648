//! Checks a fleet's folder: that each review is whole, and that the overview tells truly of it.

use std::path::Path;

use super::folder::{self, PAGE, RECORD, review_folder};
use super::record::Fleet;
use super::row::{Outcome, Row};
use crate::common::domain::sha256_hex;
use crate::host::audit::Access;
use crate::host::report::stored::read_up_to;
use crate::host::review::stored::{self, Fault, damaged};

pub struct Audited {
    pub fleet: Fleet,
    /// The very bytes that were checked.
    pub files: Vec<(&'static str, Vec<u8>)>,
}

pub fn audit(path: &Path) -> Result<Audited, Fault> {
    let (record, fleet, page_sha256) = folder::load(path, RECORD).map_err(Fault::Unreadable)?;
    let page = read_up_to(&path.join(PAGE), folder::MAX_BYTES)
        .or_else(|error| damaged(format!("{PAGE} cannot be read: {error}")))?;
    if sha256_hex(&page) != page_sha256 {
        return damaged(format!("{PAGE} is not the page that the fleet wrote"));
    }
    let mut positions = (0..fleet.list_length).filter(|&at| fleet.shard.is_none_or(|shard| shard.takes(at)));
    if !fleet.targets.iter().all(|row| positions.next() == Some(row.position)) || positions.next().is_some() {
        return damaged(format!("{RECORD} lacks a target of its list, or has one too many"));
    }
    for row in &fleet.targets {
        check(path, row).or_else(|fault| match fault {
            Fault::Damaged(why) => damaged(format!("the review of {}: {why}", row.title())),
            Fault::Unreadable(error) => damaged(format!("the review of {}: {error}", row.title())),
        })?;
    }
    let stated: serde_json::Result<Stated> = serde_json::from_slice(&record);
    if !stated.is_ok_and(|stated| stated.verdict == fleet.verdict()) {
        return damaged(format!("the verdict in {RECORD} is not that of its targets"));
    }
    Ok(Audited { fleet, files: vec![(RECORD, record), (PAGE, page)] })
}

#[derive(serde::Deserialize)]
struct Stated {
    verdict: crate::common::domain::Verdict,
}

fn check(fleet: &Path, row: &Row) -> Result<(), Fault> {
    let (entry, name) = (row.entry(), review_folder(&row.entry()));
    if row.review.is_none() {
        let is_possible = matches!(row.verdict, Outcome::Error | Outcome::Incomplete) && !row.clean;
        let is_hidden = stored::has_report(&fleet.join(&name));
        return if is_possible && !is_hidden { Ok(()) } else { damaged(format!("{RECORD} does not tell of it")) };
    }
    let folder = fleet.join(&name);
    let Some(review) = stored::verify(&folder, &mut stored::open_log(&folder, Access::Read)?, |_| {})? else {
        return damaged("it has no report");
    };
    let actual = Row::of(row.position, &entry, name, &review.report, review.verdict_head());
    // The wording of a headline may differ between releases.
    let facts = |row: &Row| {
        let review = row.review.as_ref().map(|it| (it.folder.clone(), it.audit_head.clone(), it.gaps.clone()));
        let findings = Vec::from_iter(row.findings().iter().map(|it| (it.id.clone(), it.level, it.waived)));
        (row.verdict, review, findings, row.packages.clone())
    };
    if review.is_bound && facts(&actual) == facts(row) && (actual.clean || !row.clean) {
        Ok(())
    } else {
        damaged(format!("it is not the review that {RECORD} tells of"))
    }
}
