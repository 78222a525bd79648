//! Checks a finished review's folder against its audit log. Whatever acts on a stored review opens it here.

use std::io::{
    ErrorKind, {self},
};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::output::OUTPUTS;
use crate::common::domain::{Error, Report, is_made_of, printable};
use crate::host::audit::{Access, Audit, OutputDigests, Reader};
use crate::host::report::stored;

/// Why a folder that an earlier release wrote proves less. It follows "since".
pub const WHY_UNBOUND: &str =
    "the release that wrote it logged no digests of the reports, so a change to them may not show";

/// A review whose folder has passed the check.
pub struct StoredReview {
    /// Parsed from the very bytes that were checked.
    pub report: Report,
    /// Whether the log has the digests of the outputs.
    pub is_bound: bool,
    /// The branch whose policy the Action reviewed under.
    pub branch: Option<String>,
    /// The entry of a fleet's list that it was for.
    pub listed_as: Option<String>,
    pub policy_sha256: Option<String>,
    pub rules_sha256: Option<String>,
    /// The hash of the entry that gives the verdict, and of each after it.
    heads: Vec<String>,
}

/// Why a folder does not pass.
pub enum Fault {
    /// It is not as fumehood left it. The text says how.
    Damaged(String),
    /// The log or the report cannot be read at all.
    Unreadable(Error),
}

/// The entries that say how a review began and ended.
#[derive(Default)]
struct Landmarks {
    request: Value,
    verdict: Option<Verdict>,
    later_heads: Vec<String>,
    has_failed: bool,
    /// The number of the line that the report names as the last.
    reported_end: Option<u64>,
}

struct Verdict {
    entry: Value,
    hash: String,
}

impl StoredReview {
    /// Refuses a folder that fails the check.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        Self::open(folder, Access::Read).map(|(review, _)| review)
    }

    /// The same, for a command that adds to the log. The report is given the log's head after each new entry, so that
    /// the folder stays whole if the command is killed.
    pub fn resume(folder: &Path) -> Result<(Self, Audit), Error> {
        let (review, log) = Self::open(folder, Access::Append)?;
        let folder = folder.to_owned();
        Ok((review, Audit::resume(log, move |head| stored::move_head(&folder, head))))
    }

    pub fn verdict_head(&self) -> &str {
        &self.heads[0]
    }

    /// `None` unless the log had this head at its verdict or since.
    pub fn entries_after(&self, head: &str) -> Option<usize> {
        self.heads.iter().rev().position(|own| own == head)
    }

    /// No other command adds to the log while the reader lives.
    pub fn open(folder: &Path, access: Access) -> Result<(Self, Reader), Error> {
        if !has_report(folder) {
            return Err(stored::missing(folder));
        }
        let refused = |fault: Fault| fault.into_error(folder);
        let mut log = open_log(folder, access).map_err(refused)?;
        let review = verify(folder, &mut log, |_| {}).map_err(refused)?.ok_or_else(|| stored::missing(folder))?;
        if !review.is_bound {
            tracing::warn!("the review in {} is unbound, since {WHY_UNBOUND}", printable(&folder.to_string_lossy()));
        }
        Ok((review, log))
    }
}

/// Goes on with the log of a review that left no report, or starts one if it did not get that far.
pub fn resume_unreported(folder: &Path) -> Result<Audit, Error> {
    let resume = || {
        std::fs::create_dir_all(folder)?;
        let mut log = Reader::open(folder, Access::AppendOrCreate)?;
        while log.next_entry()?.is_some() {}
        Ok(Audit::resume(log, |_| Ok(())))
    };
    resume().map_err(|error| Fault::of_log(folder, &error).into_error(folder))
}

/// Whether a review has at least started in the folder.
pub fn has_review(folder: &Path) -> bool {
    has_report(folder) || folder.join(crate::host::audit::FILE).symlink_metadata().is_ok()
}

pub fn has_report(folder: &Path) -> bool {
    folder.join(stored::FILE).symlink_metadata().is_ok()
}

pub fn open_log(folder: &Path, access: Access) -> Result<Reader, Fault> {
    Reader::open(folder, access).map_err(|error| {
        if error.kind() == ErrorKind::NotFound && has_report(folder) {
            Fault::Damaged("the report has no log".into())
        } else {
            Fault::of_log(folder, &error)
        }
    })
}

/// Reads the log to its end, and holds the folder's files against it. `None` means that the log is whole, and tells
/// of a review that could not take place.
pub fn verify(folder: &Path, log: &mut Reader, on_entry: impl FnMut(&Value)) -> Result<Option<StoredReview>, Fault> {
    if !has_report(folder) {
        let landmarks = Landmarks::read(folder, log, None, on_entry)?;
        return verify_unreported(folder, &landmarks).map(|()| None);
    }
    let (report, report_bytes) = stored::load_with_bytes(folder).map_err(Fault::Unreadable)?;
    let landmarks = Landmarks::read(folder, log, Some(&report.audit_head), on_entry)?;
    match landmarks.reported_end {
        Some(last) if last == log.count => {}
        Some(last) => return damaged(format!("the report knows of no entry after line {last}")),
        None => {
            return damaged(
                "the log does not end where the report says, so its last entry was changed, entries were removed, or it is of another review",
            );
        }
    }
    let (Some(verdict), false) = (landmarks.verdict, landmarks.has_failed) else {
        return damaged("the log gives no verdict, so it is cut off or is of another review");
    };
    let reported = json!([report.verdict, report.findings.len(), report.coverage.gaps.len()]);
    if reported != json!([verdict.entry["verdict"], verdict.entry["findings"], verdict.entry["gaps"]]) {
        return damaged("the report's verdict, findings or gaps are not those of the log");
    }

    // The first entry tells a log that must have digests, because no cut can take it away, and no edit of it leaves
    // the chain whole.
    let is_bound = !landmarks.request["rules_sha256"].is_null() || !verdict.entry["outputs"].is_null();
    if is_bound {
        verify_outputs(folder, &verdict, &report_bytes, &log.head)?;
    }
    let [branch, listed_as, policy_sha256, rules_sha256] = ["branch", "listed_as", "policy_sha256", "rules_sha256"]
        .map(|key| landmarks.request[key].as_str().map(String::from));
    let heads = [vec![verdict.hash], landmarks.later_heads].concat();
    Ok(Some(StoredReview { report, is_bound, branch, listed_as, policy_sha256, rules_sha256, heads }))
}

fn verify_unreported(folder: &Path, landmarks: &Landmarks) -> Result<(), Fault> {
    if !landmarks.has_failed {
        return match landmarks.verdict {
            Some(_) => damaged("there is no report.json, which says where the log must end"),
            None => damaged("the log is cut off before the review's end, or the review is still running"),
        };
    }
    match OUTPUTS.iter().find(|output| folder.join(output.name).symlink_metadata().is_ok()) {
        Some(stray) => damaged(format!("{} is there, though the log's review wrote no report", stray.name)),
        None => Ok(()),
    }
}

fn verify_outputs(folder: &Path, verdict: &Verdict, report_bytes: &[u8], head: &str) -> Result<(), Fault> {
    let digests = OutputDigests::deserialize(&verdict.entry["outputs"]).unwrap_or_default();
    if let Some(output) = OUTPUTS.iter().find(|output| !digests.contains_key(output.name)) {
        return damaged(format!("the log lacks the digest of {}", output.name));
    }
    let mut flaws = Vec::new();
    for (name, digest) in &digests {
        if !is_made_of(name, "-_.") {
            return damaged("the log names an output that is no file of the folder");
        }
        // Only report.json follows the head. The others were written once, and quote the head of that time.
        let is_intact = if name == stored::FILE {
            Ok(digest.matches(report_bytes, head))
        } else {
            read_output(folder, name).map(|bytes| digest.matches(&bytes, &verdict.hash))
        };
        match is_intact {
            Ok(true) => {}
            Ok(false) => flaws.push(format!("{name} is not the file that the review wrote")),
            Err(Fault::Damaged(why)) => flaws.push(why),
            Err(unreadable) => return Err(unreadable),
        }
    }
    if flaws.is_empty() { Ok(()) } else { damaged(flaws.join("; ")) }
}

pub fn read_output(folder: &Path, name: &str) -> Result<Vec<u8>, Fault> {
    stored::read(&folder.join(name)).or_else(|error| match error.kind() {
        ErrorKind::NotFound => damaged(format!("{name} is missing")),
        _ => damaged(format!("{name} cannot be read: {error}")),
    })
}

impl Landmarks {
    fn read(
        folder: &Path,
        log: &mut Reader,
        reported_head: Option<&str>,
        mut on_entry: impl FnMut(&Value),
    ) -> Result<Self, Fault> {
        let mut found = Self::default();
        while let Some(entry) = log.next_entry().map_err(|error| Fault::of_log(folder, &error))? {
            on_entry(&entry);
            if reported_head == Some(&log.head) {
                found.reported_end = Some(log.count);
            }
            if found.verdict.is_some() {
                found.later_heads.push(log.head.clone());
            }
            match entry["kind"].as_str() {
                Some("request") if log.count == 1 => found.request = entry,
                // An entry added at the end could otherwise vouch for other reports, under a head that was noted.
                Some("verdict") if found.verdict.is_some() => {
                    return damaged(format!("line {} gives a second verdict", log.count));
                }
                Some("verdict") => found.verdict = Some(Verdict { entry, hash: log.head.clone() }),
                Some("failure") => found.has_failed = true,
                _ => {}
            }
        }
        Ok(found)
    }
}

impl Fault {
    fn of_log(folder: &Path, error: &io::Error) -> Self {
        if error.kind() == ErrorKind::InvalidData {
            return Self::Damaged(error.to_string());
        }
        let why = format!("cannot read the audit log in {}: {error}", folder.display());
        Self::Unreadable(Error::usage(printable(&why)))
    }

    pub fn into_error(self, folder: &Path) -> Error {
        match self {
            Self::Unreadable(error) => error,
            Self::Damaged(why) => Error::usage(printable(&format!(
                "the review in {} fails its audit: {why}; restore the folder, or review again",
                folder.display()
            ))),
        }
    }
}

pub fn damaged<T>(why: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Damaged(why.into()))
}
