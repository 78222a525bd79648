//! Outcomes that are remembered in the cache, so that the same install need not be reviewed again.
//!
//! An entry is named by a digest of the specimen and of the terms of its review. It also lists the indexes that its
//! dependencies were resolved from, which the caller must check.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::outcome::{Outcome, Status};
use crate::common::domain::{Algorithm, GapReason, Hasher, Report, Source, Step};
use crate::host::gateway::{Cache, IndexState};
use crate::host::memory::Memory;

/// New advisories come out every day.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);
const MAX_STAMPED_FILES: usize = 200_000;

#[derive(Serialize, Deserialize)]
pub struct Remembered {
    pub outcome: Outcome,
    pub indexes: Vec<IndexState>,
    /// A waiver or an approval may end with the day on which it was applied.
    pub only_on: Option<jiff::civil::Date>,
}

/// `terms` is everything but the specimen that can change an outcome. A fresh review only adds to the memory.
pub fn verdicts(terms: String, is_fresh: bool) -> Memory {
    let max_age = if is_fresh { SignedDuration::ZERO } else { MAX_AGE };
    Memory { folder: Cache::usual().and_then(|cache| Cache::verdicts(&cache)), terms, max_age }
}

/// Whether the same review would come to the same, as long as the indexes stay as they are.
pub fn is_repeatable(report: &Report, outcome: &Outcome) -> bool {
    let has_verdict = outcome.status.is_pass() || outcome.status == Status::Fail;
    let was_disturbed = outcome.gaps.iter().any(|gap| {
        matches!(gap.reason, GapReason::Interrupted | GapReason::CellLost)
            || (gap.step == Step::Advisories && matches!(gap.reason, GapReason::Unavailable | GapReason::CutOff(_)))
    });
    // No index says what a branch or an address holds now.
    let may_move = report.components.iter().any(|it| it.resolved && matches!(it.source, Source::Git | Source::Url));
    has_verdict && !was_disturbed && !may_move
}

/// A digest that changes when a file does, or any file in a folder. `None` if that cannot be told.
pub fn stamp(top: &Path, left_out: Option<&Path>) -> Option<String> {
    let counts =
        |entry: &DirEntry| entry.depth() == 0 || !(is_generated(entry.path()) || Some(entry.path()) == left_out);
    let mut hasher = Hasher::new(Algorithm::Sha256);
    for (count, entry) in WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(counts).enumerate() {
        let entry = entry.ok().filter(|_| count < MAX_STAMPED_FILES)?;
        let file = entry.metadata().ok()?;
        if !file.is_dir() {
            // Unlike the time of the last write, that of the last change cannot be set back.
            let state = (entry.path(), file.len(), file.ino(), file.ctime(), file.ctime_nsec());
            hasher.update(format!("{state:?}").as_bytes());
        }
    }
    Some(hasher.finish().hex())
}

/// Whether an install, a build or git has written a folder. One of the same name in another place may hold source.
fn is_generated(folder: &Path) -> bool {
    let lies_beside = |name: &str| folder.with_file_name(name).is_file();
    match folder.file_name().and_then(|name| name.to_str()) {
        Some(".git" | ".tox" | "__pycache__") => true,
        Some("node_modules") => lies_beside("package.json"),
        Some("target") => lies_beside("Cargo.toml") || lies_beside("pom.xml"),
        Some(".venv" | "venv") => folder.join("pyvenv.cfg").is_file(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_leaves_out_build_output_and_not_source_under_the_same_name() {
        let top = tempfile::tempdir().unwrap();
        let after_writing = |path: &str| {
            std::fs::create_dir_all(top.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(top.path().join(path), "").unwrap();
            stamp(top.path(), None).unwrap()
        };
        let first = after_writing("Cargo.toml");
        assert_eq!(after_writing("target/out"), first);
        assert_ne!(after_writing("scripts/target/setup.js"), first);
    }
}
