//! Reading and writing where the workload can write too. A path there may be a link to the hands'
//! own descriptors, a pipe that never answers, or a file without end.

use std::fs::{
    File, {self},
};
use std::io::{
    Read, Write, {self},
};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::common::domain::{MIB, decode_text, text_to_path};
use crate::common::ecosystem::Document;
use crate::common::wire::PROJECT;
use crate::hands::formats::FormatError;

/// The largest manifest or lockfile.
const MAX_TEXT: u64 = 64 * MIB;

/// The full path of something in the project, from the text of its [`crate::common::domain::TreePath`].
pub fn in_project(relative: &str) -> PathBuf {
    Path::new(PROJECT).join(text_to_path(relative)).components().collect()
}

/// A regular file, outside /proc.
pub fn open(path: &Path) -> io::Result<File> {
    // Merely opening a pipe would release the process that waits at its other end.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let in_proc = nix::sys::statfs::fstatfs(&file)?.filesystem_type() == nix::sys::statfs::PROC_SUPER_MAGIC;
    if in_proc { Err(io::Error::other("it lies in /proc")) } else { Ok(file) }
}

/// The first bytes of a file.
pub fn head(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    let file = open(path)?;
    let mut start = Vec::with_capacity(usize::try_from(file.metadata()?.len().min(bytes)).unwrap_or(0) + 1);
    file.take(bytes).read_to_end(&mut start)?;
    Ok(start)
}

pub fn text(path: &Path) -> io::Result<String> {
    match head(path, MAX_TEXT + 1)? {
        bytes if bytes.len() as u64 > MAX_TEXT => Err(io::Error::other("it is larger than 64 MiB")),
        bytes => Ok(decode_text(&bytes)),
    }
}

/// A text file of the project, by its relative path.
pub fn document(relative: &str) -> Result<Document, FormatError> {
    let path = in_project(relative);
    match text(&path) {
        Ok(text) => Ok(Document { path: relative.to_owned(), text }),
        Err(_) if path.is_symlink() && !path.exists() => {
            Err(FormatError::invalid("it is unreadable, not a regular file, or a link that leads nowhere"))
        }
        Err(error) => Err(error.into()),
    }
}

/// Makes a new file in the place of whatever was there.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>, mode: u32) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let _ = fs::remove_file(path);
    create(path, mode)?.write_all(bytes.as_ref())
}

/// Fails if anything, even a link, is there.
pub fn create(path: &Path, mode: u32) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(mode).open(path)
}

/// Removes all that a folder holds, apart from `kept`. It goes on after an error.
pub fn clear(folder: &Path, kept: Option<&Path>) -> io::Result<()> {
    let remove =
        |entry: io::Result<fs::DirEntry>| match entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))? {
            (path, _) if Some(&*path) == kept => Ok(()),
            (path, kind) if kind.is_dir() => fs::remove_dir_all(path),
            (path, _) => fs::remove_file(path),
        };
    Vec::from_iter(fs::read_dir(folder)?.map(remove)).into_iter().collect()
}
