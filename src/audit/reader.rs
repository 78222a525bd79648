//! Reads a stored log, and checks each entry against the one before.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde_json::Value;

use super::{FILE, FORMAT};
use crate::domain::sha256_hex;

/// Far above any entry, since the frames of a cell are capped.
const MAX_LINE_BYTES: u64 = 64 << 20;

pub struct Reader {
    lines: BufReader<File>,
    /// How many entries have been read, and the hash of the last.
    pub count: u64,
    pub head: String,
}

impl Reader {
    /// Waits for a command that is adding to a finished review's log.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let file = open(folder, File::options().read(true))?;
        file.lock_shared().map(|()| Self::new(file))
    }

    pub(super) fn new(file: File) -> Self {
        Self { lines: BufReader::new(file), count: 0, head: String::new() }
    }

    /// Damage is an error of the kind `InvalidData`.
    pub fn next_entry(&mut self) -> io::Result<Option<Value>> {
        let (mut line, number) = (Vec::new(), self.count + 1);
        if self.lines.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let damaged = |why: String| io::Error::new(io::ErrorKind::InvalidData, why);
        let line = line.strip_suffix(b"\n").ok_or_else(|| damaged(format!("line {number} is cut off")))?;
        let entry: Value = serde_json::from_slice(line).map_err(|_| damaged(format!("line {number} is no entry")))?;
        if entry["format_version"].as_u64() > Some(FORMAT.into()) {
            return Err(io::Error::other(format!("line {number} needs a newer fumehood")));
        } else if entry["sequence"] != self.count {
            return Err(damaged(format!("an entry was removed, added or moved at line {number}")));
        } else if entry["previous"] != self.head {
            let hint =
                if line.ends_with(b"\r") { "; it has Windows line endings, which fumehood never writes" } else { "" };
            return Err(damaged(format!(
                "line {number} does not follow from the one before, so one of them was changed{hint}"
            )));
        }
        (self.count, self.head) = (number, sha256_hex(line));
        Ok(Some(entry))
    }
}

pub(super) fn open(folder: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(folder.join(FILE))?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}
