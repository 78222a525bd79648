//! Reads a stored log, and checks each entry against the one before.

use std::fs::File;
use std::io::{
    BufRead, BufReader, Read, {self},
};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde_json::Value;

use super::{FILE, FORMAT};
use crate::common::domain::sha256_hex;

/// Far above any entry, since the frames of a cell are capped.
const MAX_LINE_BYTES: u64 = 64 << 20;

pub struct Reader {
    lines: BufReader<File>,
    /// How many entries have been read, and the hash of the last.
    pub count: u64,
    pub head: String,
}

/// What a log is opened for. It stays locked while it is open, so that only one command at a time adds to it.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Waits for a command that is adding to the log.
    Read,
    /// Fails with `WouldBlock` if a command is adding to the log.
    ReadAtOnce,
    Append,
    AppendOrCreate,
}

impl Reader {
    pub fn open(folder: &Path, access: Access) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .append(matches!(access, Access::Append | Access::AppendOrCreate))
            .create(access == Access::AppendOrCreate)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(folder.join(FILE))?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        match access {
            Access::Read => file.lock_shared()?,
            Access::ReadAtOnce => file.try_lock_shared()?,
            Access::Append | Access::AppendOrCreate => file.lock()?,
        }
        Ok(Self { lines: BufReader::new(file), count: 0, head: String::new() })
    }

    pub(super) fn into_file(self) -> File {
        self.lines.into_inner()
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
