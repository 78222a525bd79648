//! A fleet's output folder, and how a fleet that was stopped is found in it again.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::list::Entry;
use super::record::Fleet;
use crate::common::domain::{Error, MIB, is_made_of, printable, sha256_hex};
use crate::common::store;
use crate::host::report::{render_fleet, stored};
use crate::host::review::stored::has_review;
use crate::host::review::{FolderLock, SIGNATURE, remove_if_there, remove_review, unwritable};

pub const RECORD: &str = "fleet.json";
pub const PAGE: &str = "index.html";
const REVIEWS: &str = "targets";
/// It is there from a fleet's start until all its targets have been reviewed.
const MARKER: &str = "unfinished.json";
/// Meanwhile, the record of the fleet that was in the folder before.
const EARLIER_RECORD: &str = "fleet.earlier.json";
const MARKER_FORMAT: u32 = 1;
/// Of the record, the page or a log. It is enough for some hundred thousand targets.
pub const MAX_BYTES: u64 = 2048 * MIB;
pub const MAX_DAYS: i64 = 5;
const HASH_DIGITS: usize = 12;
const MAX_NAME: usize = 60;

#[derive(Serialize, Deserialize)]
struct Marker {
    format_version: u32,
    started: String,
    /// The digest of all that a verdict depends on, apart from the target.
    settings: String,
}

pub struct FleetFolder {
    pub path: PathBuf,
    /// When the first attempt started.
    pub started: String,
    pub is_resumed: bool,
    _lock: FolderLock,
}

/// Other programs have files of these names too, so one alone is not enough.
pub fn is_in(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    (has(RECORD) && (has(PAGE) || has(REVIEWS))) || (has(MARKER) && has(REVIEWS))
}

/// Whether two times, in RFC 3339 form, can be of one run. That allows for a long weekend, and not for next week's.
pub fn is_same_run(one: &str, other: &str) -> bool {
    let times = one.parse::<Timestamp>().ok().zip(other.parse::<Timestamp>().ok());
    times.is_some_and(|(one, other)| one.duration_since(other).abs() < SignedDuration::from_hours(24 * MAX_DAYS))
}

/// From the fleet's folder. It does not depend on the entry's place, so the list may be edited between two attempts.
pub fn review_folder(entry: &Entry) -> String {
    let words =
        Vec::from_iter(entry.name.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').filter(|it| !it.is_empty()));
    let name = words.join("-").to_ascii_lowercase();
    let name = name[name.len().saturating_sub(MAX_NAME)..].trim_start_matches(['-', '.']);
    let hash = &sha256_hex(entry.key().as_bytes())[..HASH_DIGITS];
    format!("{REVIEWS}/{}-{hash}", if name.is_empty() { "target" } else { name })
}

/// The record's bytes, the fleet, and the digest of its page.
pub fn load(folder: &Path, name: &str) -> Result<(Vec<u8>, Fleet, String), Error> {
    let path = folder.join(name);
    let unusable = |why: String| Error::usage(printable(&format!("cannot use {}: {why}", path.display())));
    let bytes = stored::read_up_to(&path, MAX_BYTES).map_err(|error| match error.kind() {
        ErrorKind::NotFound if folder.join(MARKER).exists() => {
            unusable("the fleet is unfinished; run its command again".into())
        }
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            unusable("there is no such file; name the folder that a fleet wrote".into())
        }
        _ => unusable(error.to_string()),
    })?;
    let (fleet, page_sha256) =
        Fleet::parse(&bytes).map_err(|why| unusable(why.to_string().chars().take(200).collect()))?;
    Ok((bytes, fleet, page_sha256))
}

/// The last fleet that has finished in a folder, so that `--previous` may name the output folder itself.
pub fn load_previous(folder: &Path) -> Result<Fleet, Error> {
    let is_set_aside = folder.join(MARKER).exists() && folder.join(EARLIER_RECORD).exists();
    load(folder, if is_set_aside { EARLIER_RECORD } else { RECORD }).map(|(_, fleet, _)| fleet)
}

impl FleetFolder {
    /// Goes on with an unfinished fleet of the same settings. Any other fleet in the folder is replaced.
    pub fn open(path: &Path, settings: &str) -> Result<Self, Error> {
        let (failed, name) = (|error| unwritable(path, error), printable(&path.to_string_lossy()));
        let is_taken = !is_in(path) && [RECORD, PAGE, MARKER].iter().any(|file| path.join(file).exists());
        if is_taken || has_review(path) {
            let what =
                if is_taken { format!("a {RECORD}, {PAGE} or {MARKER} of something else") } else { "a review".into() };
            return Err(Error::usage(format!("the output folder {name} holds {what}; name another with --out")));
        }
        std::fs::create_dir_all(path.join(REVIEWS)).map_err(failed)?;
        let lock = FolderLock::take(path)?;
        let marker = std::fs::read(path.join(MARKER)).ok();
        let unfinished = marker.as_ref().and_then(|bytes| serde_json::from_slice::<Marker>(bytes).ok());
        let now = format!("{:.3}", Timestamp::now());
        let is_this_run = |it: &Marker| {
            it.format_version == MARKER_FORMAT && it.settings == settings && is_same_run(&it.started, &now)
        };
        let resumed = unfinished.filter(is_this_run);
        let started = resumed.as_ref().map_or(now, |it| it.started.clone());
        let mark = |settings: &str| {
            let marker = Marker { format_version: MARKER_FORMAT, started: started.clone(), settings: settings.into() };
            store::write(&path.join(MARKER), &serde_json::to_vec(&marker)?)
        };

        if marker.is_none() && path.join(RECORD).exists() {
            tracing::warn!("replacing the earlier fleet in {name}");
            store::write(&path.join(EARLIER_RECORD), &std::fs::read(path.join(RECORD)).map_err(failed)?)
                .map_err(failed)?;
        } else if marker.is_some() && resumed.is_none() {
            tracing::warn!(
                "starting again, since the unfinished fleet in {name} had other settings or another fumehood, or is over {MAX_DAYS} days old"
            );
        }
        if resumed.is_none() {
            // Until the earlier reviews are gone, no settings fit, so a crash cannot let one pass for this fleet's.
            mark("").map_err(failed)?;
        }
        remove_if_there(path, &[RECORD, PAGE, SIGNATURE])?;
        if resumed.is_none() {
            remove_reviews(path, |_| true)?;
            mark(settings).map_err(failed)?;
        }
        Ok(Self { path: path.to_owned(), started, is_resumed: resumed.is_some(), _lock: lock })
    }

    /// `fleet.json` comes last, so a folder that has it has all.
    pub fn close(self, fleet: &Fleet) -> Result<(), Error> {
        let page = render_fleet(fleet);
        let record = fleet.to_json(&sha256_hex(page.as_bytes()));
        for (name, text) in [(PAGE, page), (RECORD, record)] {
            store::write(&self.path.join(name), text.as_bytes()).map_err(|error| unwritable(&self.path, error))?;
        }
        if !fleet.is_finished {
            return Ok(());
        }
        // The list may have been longer in an earlier attempt.
        let listed: std::collections::HashSet<_> =
            fleet.targets.iter().map(|row| review_folder(&row.entry())).collect();
        remove_reviews(&self.path, |folder| !listed.contains(folder))?;
        remove_if_there(&self.path, &[MARKER, EARLIER_RECORD])
    }
}

/// Removes only what reviews wrote, in folders that are named as a fleet names them.
fn remove_reviews(fleet: &Path, is_unwanted: impl Fn(&str) -> bool) -> Result<(), Error> {
    let entries = std::fs::read_dir(fleet.join(REVIEWS)).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    for entry in entries.map_err(|error| unwritable(fleet, error))? {
        let name = entry.file_name().to_string_lossy().into_owned();
        let has_hash = name.rsplit_once('-').is_some_and(|(_, hash)| hash.len() == HASH_DIGITS);
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_folder && has_hash && is_made_of(&name, "-.") && is_unwanted(&format!("{REVIEWS}/{name}")) {
            remove_review(&entry.path())?;
            let _ = std::fs::remove_dir(entry.path());
        }
    }
    Ok(())
}
