//! Outcomes that are remembered in the cache, so that the same install need not be reviewed again.
//!
//! An entry is named by a digest of the specimen and of the terms of its review. It also lists the indexes that its
//! dependencies were resolved from, which the caller must check. Whatever cannot be read is a miss.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::outcome::{Outcome, Status};
use crate::common::domain::{Algorithm, GapReason, Hasher, Report, Source, Step, sha256_hex};
use crate::common::store;
use crate::host::gateway::{Cache, IndexState};

const FORMAT: u32 = 1;
/// New advisories come out every day.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);
const MAX_STAMPED_FILES: usize = 200_000;

pub struct Memory {
    /// `None` if there is no cache.
    folder: Option<PathBuf>,
    terms: String,
}

#[derive(Serialize, Deserialize)]
pub struct Remembered {
    pub outcome: Outcome,
    pub indexes: Vec<IndexState>,
    /// A waiver or an approval may end with the day on which it was applied.
    pub only_on: Option<jiff::civil::Date>,
}

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    version: u32,
    written: Timestamp,
    value: T,
}

impl Memory {
    /// `terms` is everything but the specimen that can change an outcome.
    pub fn new(terms: String) -> Self {
        Self { folder: Cache::usual().and_then(|cache| Cache::verdicts(&cache)), terms }
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let entry: Entry<T> = serde_json::from_slice(&std::fs::read(self.path(key)?).ok()?).ok()?;
        let age = Timestamp::now().duration_since(entry.written);
        (entry.version == FORMAT && (SignedDuration::ZERO..MAX_AGE).contains(&age)).then_some(entry.value)
    }

    /// If that fails, the next review is only slower.
    pub fn keep<T: Serialize>(&self, key: &str, value: T) {
        let Some(path) = self.path(key) else { return };
        let entry = serde_json::to_vec(&Entry { version: FORMAT, written: Timestamp::now(), value });
        if let Err(error) = entry.map_err(std::io::Error::from).and_then(|bytes| store::write(&path, &bytes)) {
            tracing::warn!("cannot write to the cache: {error}");
        }
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        let name = sha256_hex(format!("{}\n{key}", self.terms).as_bytes());
        Some(self.folder.as_ref()?.join(name + ".json"))
    }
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

    #[test]
    fn an_entry_is_a_miss_under_other_terms_in_another_format_and_after_a_day() {
        let folder = tempfile::tempdir().unwrap();
        let memory = |terms: &str| Memory { folder: Some(folder.path().into()), terms: terms.into() };
        memory("strict").keep("key", 7);
        assert_eq!([memory("strict").recall("key"), memory("lax").recall("key")], [Some(7), None]);

        let now = Timestamp::now();
        for (version, written) in [(FORMAT + 1, now), (FORMAT, now - MAX_AGE), (FORMAT, now + MAX_AGE)] {
            let entry = serde_json::to_vec(&Entry { version, written, value: 7 }).unwrap();
            std::fs::write(memory("strict").path("key").unwrap(), entry).unwrap();
            assert_eq!(memory("strict").recall::<u8>("key"), None, "{version} {written}");
        }
    }
}
