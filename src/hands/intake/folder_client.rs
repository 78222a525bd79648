//! Asks the host for the files and folders that it has offered.

use std::ffi::OsStr;
use std::fs::{
    File, {self},
};
use std::io::{
    Read, {self},
};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use git2::RepositoryOpenFlags;

use crate::common::domain::{Limits, MIB};
use crate::common::wire::{Entry, EntryKind, FromCell, Rejection, ToCell};
use crate::hands::link::{Inbox, Link};
use crate::hands::parsers::Repository;

const NUMBERS_PER_REQUEST: usize = 10_000;

pub struct FolderClient<'a> {
    pub link: &'a Link,
    pub inbox: &'a mut Inbox,
}

pub fn name_of(entry: &Entry) -> &Path {
    Path::new(OsStr::from_bytes(&entry.name))
}

impl FolderClient<'_> {
    /// A folder's entries by name, or nothing if the host cannot read it.
    pub fn list(&mut self, folder: u32) -> Result<Option<Vec<Entry>>> {
        self.link.send(&FromCell::Want(vec![folder]));
        let mut entries = Vec::new();
        loop {
            match self.inbox.message()? {
                ToCell::Listing(page) if page.is_empty() => break,
                ToCell::Listing(page) => entries.extend(page),
                ToCell::Unreadable => return Ok(None),
                _ => bail!("a message out of turn"),
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Some(entries))
    }

    /// Hands each file's bytes to `keep`, and returns the files that the host could not read.
    pub fn files<'w, T>(
        &mut self,
        wanted: &'w [(u32, T)],
        mut keep: impl FnMut(&T, &mut dyn Read) -> io::Result<()>,
    ) -> Result<Vec<&'w T>> {
        let mut unreadable = Vec::new();
        for batch in wanted.chunks(NUMBERS_PER_REQUEST) {
            self.link.send(&FromCell::Want(batch.iter().map(|(number, _)| *number).collect()));
            for (_, file) in batch {
                match self.inbox.message()? {
                    ToCell::File => self.inbox.file(|bytes| keep(file, bytes))?,
                    ToCell::Unreadable => unreadable.push(file),
                    _ => bail!("a message out of turn"),
                }
            }
        }
        Ok(unreadable)
    }

    /// Copies a git directory. If it does not fit in `room` bytes, it copies only the indexes, and says so.
    pub fn copy_all(&mut self, folder: u32, to: &Path, room: u64) -> Result<bool> {
        let mut total = 0u64;
        let mut wanted: Vec<(u32, PathBuf)> = Vec::new();
        let mut open = vec![(folder, to.to_owned())];
        while let Some((folder, to)) = open.pop() {
            fs::create_dir_all(&to)?;
            for entry in self.list(folder)?.unwrap_or_default() {
                match entry.kind {
                    EntryKind::Folder => open.push((entry.id, to.join(name_of(&entry)))),
                    EntryKind::File { bytes, .. } => {
                        total = total.saturating_add(bytes);
                        wanted.push((entry.id, to.join(name_of(&entry))));
                    }
                    EntryKind::Link(_) | EntryKind::Special => {}
                }
            }
        }
        wanted.retain(|(_, path)| total <= room || path.ends_with("index"));
        self.files(&wanted, |path, bytes| io::copy(bytes, &mut File::create(path)?).map(drop))?;
        Ok(total <= room)
    }

    /// Copies git's data, and opens it with no settings but libgit2's own. The inner error is the repository's.
    pub fn repository(&mut self, layers: &[u32], limits: &Limits) -> Result<Result<Repository>> {
        let mut fits = true;
        for &layer in layers {
            fits &= self.copy_all(layer, Path::new(GIT_DATA), u64::from(limits.tree_mib) * MIB)?;
        }
        Ok(if fits {
            // Unlike `open_bare`, this reads where a shallow clone's history ends.
            let flags = RepositoryOpenFlags::BARE | RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT;
            Repository::open_ext(GIT_DATA, flags, [""; 0]).context(Rejection::Damaged)
        } else {
            Err(Rejection::HistoryTooLarge.into())
        })
    }
}

/// Where the target's own git data goes. Only a filtered copy of it leaves this cell.
pub const GIT_DATA: &str = "/workspace/git";
