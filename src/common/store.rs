//! Files on the host that appear whole or not at all, and that a killed process does not leave behind.

use std::fs::File;
use std::io::{
    Seek, Write, {self},
};
use std::path::{Path, PathBuf};

use crate::common::domain::{Algorithm, Checksum, Hasher};

/// The checksum of all of a file, which is left at its start.
pub fn checksum(file: &mut File, algorithm: Algorithm) -> io::Result<Checksum> {
    let (mut hasher, mut buffer) = (Hasher::new(algorithm), vec![0; 1 << 14]);
    file.rewind()?;
    while let read @ 1.. = io::Read::read(file, &mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    file.rewind().map(|()| hasher.finish())
}

/// A folder of fumehood's under an XDG base directory, such as `XDG_CACHE_HOME` or else `~/.cache`.
pub fn xdg_folder(variable: &str, under_home: &str) -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = absolute(variable).or_else(|| Some(absolute("HOME")?.join(under_home)))?;
    Some(base.join("fumehood"))
}

/// A file without a name. It vanishes with the process unless it is given to [`keep`].
pub fn draft(folder: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder)
}

/// Gives a finished draft its name, replacing any file of that name.
pub fn keep(draft: &mut File, path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;

        use nix::fcntl::{AT_FDCWD, AtFlags};

        let _ = std::fs::remove_file(path);
        let unnamed = PathBuf::from(format!("/proc/self/fd/{}", draft.as_raw_fd()));
        if nix::unistd::linkat(AT_FDCWD, unnamed.as_path(), AT_FDCWD, path, AtFlags::AT_SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    // The file system cannot name an unnamed file, or another review got there first.
    let mut named = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    draft.rewind()?;
    io::copy(draft, &mut named)?;
    named.persist(path).map(drop).map_err(|failed| failed.error)
}

pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = draft(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    keep(&mut file, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_has_no_name_until_it_is_kept_and_a_link_is_not_followed() {
        let folder = tempfile::tempdir().unwrap();
        let _unfinished = draft(folder.path()).unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);

        let (path, victim) = (folder.path().join("report"), folder.path().join("victim"));
        std::os::unix::fs::symlink(&victim, &path).unwrap();
        write(&path, b"whole").unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"whole");
        assert!(!victim.exists());
    }
}
