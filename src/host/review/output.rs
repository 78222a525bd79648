//! The output folder, which belongs to one review at a time.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::common::domain::{Error, Report, printable, sha256_hex};
use crate::common::store;
use crate::host::audit::{
    Access, Audit, Entry, OutputDigest, OutputDigests, Reader, {self},
};
use crate::host::report::{Format, stored};

pub struct Output {
    pub name: &'static str,
    format: Format,
}

/// `report.json` comes last, so a folder that has it has all.
pub const OUTPUTS: [Output; 4] = [
    Output { name: "report.sarif", format: Format::Sarif },
    Output { name: PAGE, format: Format::Html },
    Output { name: "sbom.cdx.json", format: Format::Cyclonedx },
    Output { name: stored::FILE, format: Format::Json },
];
pub const PAGE: &str = "report.html";

/// What `fumehood sign` adds.
pub const SIGNATURE: &str = "attestation.sigstore.json";

/// Keeps other reviews and fleets out of a folder. The lock is on the folder itself, so a killed review leaves none behind.
pub struct FolderLock(File);

pub struct Claim {
    _lock: FolderLock,
    /// The head of the earlier review's log, if one was removed.
    pub replaced: Option<String>,
}

/// A new folder's name, outside the target.
pub fn default_out(target: &str) -> PathBuf {
    let name = format!("{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), rand::random::<u16>());
    let is_outside =
        |folder: &PathBuf| Path::new(target).canonicalize().map_or(true, |target| !folder.starts_with(target));
    match store::xdg_folder("XDG_STATE_HOME", ".local/state").filter(is_outside) {
        Some(state) => state.join("reviews").join(name),
        None => std::env::temp_dir().join(format!("fumehood-{name}")),
    }
}

/// Removes what an earlier review left in the folder, if there is a folder.
pub fn clear(out: &Path) -> Result<(), Error> {
    if out.exists() { Claim::take(out).map(drop) } else { Ok(()) }
}

/// Makes the folder this review's, and starts its log.
pub fn open(out: &Path) -> Result<(Claim, Audit), Error> {
    std::fs::create_dir_all(out).map_err(|error| unwritable(out, error))?;
    let claim = Claim::take(out)?;
    Ok((claim, Audit::create(out).map_err(|error| unwritable(out, error))?))
}

impl FolderLock {
    pub fn take(out: &Path) -> Result<Self, Error> {
        // The trailing dot refuses anything but a folder, such as a pipe, which would block.
        let folder = File::open(out.join(".")).map_err(|error| unwritable(out, error))?;
        match folder.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(in_use(out, "another review")),
            // Some network file systems cannot lock a folder.
            Err(TryLockError::Error(error)) => {
                tracing::warn!("cannot keep other reviews out of {}: {error}", printable(&out.to_string_lossy()));
            }
        }
        Ok(Self(folder))
    }
}

fn in_use(out: &Path, by: &str) -> Error {
    let name = printable(&out.to_string_lossy());
    Error::usage(format!("{by} is using the output folder {name}; wait for it, or name another with --out"))
}

impl Claim {
    /// Removes what an earlier review left in the folder, and nothing else. A folder that is in use stays as it is.
    fn take(out: &Path) -> Result<Self, Error> {
        let name = printable(&out.to_string_lossy());
        if crate::host::fleet::is_in(out) {
            return Err(Error::usage(format!("the output folder {name} holds a fleet; name another with --out")));
        }
        let mut claim = Self { _lock: FolderLock::take(out)?, replaced: None };
        let mut earlier_log = match Reader::open(out, Access::ReadAtOnce) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                return Err(in_use(out, "`publish` or `approve`"));
            }
            other => other.ok(),
        };
        if let Some(log) = &mut earlier_log {
            while let Ok(Some(_)) = log.next_entry() {}
            claim.replaced = Some(log.head.clone()).filter(|head| !head.is_empty());
        }
        if super::stored::has_report(out) {
            tracing::warn!("replacing the earlier review in {name}; to keep a review, give each its own --out");
        }
        remove_review(out).map(|()| claim)
    }
}

impl Drop for FolderLock {
    /// Closing is not enough while a process that another thread is starting shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Every file that a review's folder may have. `report.json` is first, for the reason that it is written last.
pub fn review_files() -> impl DoubleEndedIterator<Item = &'static str> {
    OUTPUTS.iter().rev().map(|output| output.name).chain([SIGNATURE, audit::FILE])
}

pub fn remove_review(out: &Path) -> Result<(), Error> {
    remove_if_there(out, &Vec::from_iter(review_files()))
}

pub fn remove_if_there(out: &Path, names: &[&str]) -> Result<(), Error> {
    for name in names {
        match std::fs::remove_file(out.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(unwritable(out, error)),
            _ => {}
        }
    }
    Ok(())
}

/// Logs the verdict with the digest of each output, gives the report the log's head, and writes all the outputs or none.
pub fn write(out: &Path, audit: &Audit, report: &mut Report) -> Result<(), Error> {
    // It is random, so that no foreign text in an output can be taken for it.
    let placeholder = sha256_hex(&rand::random::<[u8; 32]>());
    report.audit_head = placeholder.clone();
    let texts = OUTPUTS.map(|output| (output.name, report.render(output.format)));
    let digests: OutputDigests =
        texts.iter().map(|(name, text)| (name.to_string(), OutputDigest::new(text, &placeholder))).collect();
    audit.record(Entry::Verdict {
        verdict: report.verdict,
        findings: report.findings.len(),
        gaps: report.coverage.gaps.len(),
        outputs: &digests,
    });
    report.audit_head = audit.head().map_err(|error| unwritable(out, error))?;

    for (name, text) in texts {
        let text = text.replacen(&placeholder, &report.audit_head, 1);
        if let Err(error) = store::write(&out.join(name), text.as_bytes()) {
            for output in OUTPUTS {
                let _ = std::fs::remove_file(out.join(output.name));
            }
            return Err(unwritable(out, error));
        }
    }
    Ok(())
}

pub fn unwritable(out: &Path, error: io::Error) -> Error {
    let name = printable(&out.to_string_lossy());
    Error::setup(format!("cannot write to the output folder {name}: {error}; name another with --out")).caused_by(error)
}
