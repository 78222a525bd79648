//! Checks a fleet's folder: that each review is whole, and that the overview tells truly of it.

use std::path::Path;

use super::folder::{self, PAGE, RECORD, review_folder};
use super::record::Fleet;
use super::row::{Outcome, ReviewRow, Row};
use crate::common::domain::{Verdict, sha256_hex};
use crate::host::audit::Access;
use crate::host::report::stored::read_up_to;
use crate::host::review::stored::{self, Fault, damaged};

pub struct Audited {
    pub fleet: Fleet,
    /// The very bytes that were checked.
    pub files: Vec<(&'static str, Vec<u8>)>,
}

pub fn audit(path: &Path) -> Result<Audited, Fault> {
    if stored::has_review(path) {
        return damaged("the folder holds both a fleet and a review, which fumehood never writes");
    }
    let (record, mut fleet, page_sha256) = folder::load(path, RECORD).map_err(Fault::Unreadable)?;
    let page = read_up_to(&path.join(PAGE), folder::MAX_BYTES)
        .or_else(|error| damaged(format!("{PAGE} cannot be read: {error}")))?;
    if sha256_hex(&page) != page_sha256 {
        return damaged(format!("{PAGE} is not the page that the fleet wrote"));
    }
    let mut positions = (0..fleet.list_length).filter(|&at| fleet.shard.is_none_or(|shard| shard.takes(at)));
    if !fleet.targets.iter().all(|row| positions.next() == Some(row.position)) || positions.next().is_some() {
        return damaged(format!("{RECORD} lacks a target of its list, or has one too many"));
    }
    let is_pending = |row: &Row| row.was_interrupted() || (row.review.is_none() && row.verdict != Outcome::Error);
    if fleet.is_finished && fleet.targets.iter().any(is_pending) {
        return damaged(format!("{RECORD} calls the fleet finished, though a target was not reached"));
    }
    for row in &mut fleet.targets {
        check(path, row, &fleet.policy_sha256).or_else(|fault| match fault {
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
    verdict: Verdict,
}

/// The headline's words may differ between releases, so they are not compared. They are taken from the report, and the
/// record may only not claim more than that.
fn check(fleet: &Path, row: &mut Row, policy_sha256: &Option<String>) -> Result<(), Fault> {
    let (entry, name) = (row.entry(), review_folder(&row.entry()));
    let folder = fleet.join(&name);
    let Some(told) = &row.review else {
        let bare = match row.verdict {
            Outcome::Incomplete => Row::of_unreached(row.position, &entry),
            _ => Row::of_failure(row.position, &entry, &row.summary),
        };
        if row.verdict != bare.verdict || row.clean || row.was_run || stored::has_report(&folder) {
            return damaged(format!("{RECORD} does not tell of it"));
        }
        row.label = bare.label;
        return Ok(());
    };
    let Some(review) = stored::verify(&folder, &mut stored::open_log(&folder, Access::Read)?, |_| {})? else {
        return damaged("it has no report");
    };
    let actual = Row::of(row.position, &entry, name, &review.report, review.verdict_head());
    let is_this_review =
        review.is_bound && review.listed_as == Some(entry.key()) && review.policy_sha256 == *policy_sha256;
    let has_same_facts = (row.verdict, &row.packages) == (actual.verdict, &actual.packages)
        && actual.review.as_ref().is_some_and(|it| *told == ReviewRow { caveats: told.caveats.clone(), ..it.clone() });
    let claims_more = (row.was_run && !actual.was_run)
        || (row.clean && !actual.clean)
        || (row.label == "PASS" && actual.label != "PASS")
        || (told.caveats.is_empty() && !review.report.caveats.is_empty());
    if !is_this_review || !has_same_facts || claims_more {
        return damaged(format!("it is not the review that {RECORD} tells of"));
    }
    *row = Row { change: row.change.take(), ..actual };
    Ok(())
}
