//! What the ways into a cell share. All of it runs in the cell, or in the process that becomes it.
#![allow(unsafe_code)]

use std::fs::{
    File, {self},
};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use walkdir::WalkDir;

use crate::common::wire::{
    Frame, Spec, {self},
};

/// Whom root becomes, so that nothing foreign runs as the host's root.
pub const NOBODY: u32 = 65534;
pub const PLAIN: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);
const DEVICE_LINKS: [(&str, &str); 4] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];
/// Files of /proc that tell of the host.
const MASKED: [&str; 5] = ["cmdline", "keys", "key-users", "kallsyms", "timer_list"];
/// The kernel's file systems, under which engines mount masks and devices.
const KERNEL_TREES: [&str; 3] = ["/proc", "/sys", "/dev"];
const ENGINES_OWN: [&str; 6] =
    ["/", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/localtime", "/run/.containerenv"];

/// Takes the first frame from standard input, and nothing after it.
pub fn read_spec() -> Result<Spec> {
    let mut stream = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    match wire::read(&mut stream).context("reading the cell's description")? {
        Frame::Message(spec) => Ok(spec),
        Frame::Data(..) | Frame::Pace(..) => bail!("the brain sent no description of the cell"),
    }
}

/// Keeps every file above the standard three from the next program. It does not allocate.
pub fn keep_files_from_children() -> io::Result<()> {
    // SAFETY: the call takes no pointer and closes nothing.
    Ok(Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })
        .map(drop)?)
}

/// Shows a folder of `disk` at each of these paths under the current folder.
pub fn bind_scratch(disk: &Path, folders: impl IntoIterator<Item = (impl AsRef<Path>, u32)>) -> Result<()> {
    for (folder, mode) in folders {
        let folder = folder.as_ref().strip_prefix("/")?;
        let backing = disk.join(folder);
        fs::create_dir_all(&backing)?;
        fs::set_permissions(&backing, fs::Permissions::from_mode(mode))?;
        fs::create_dir_all(folder)?;
        mount(Some(&backing), folder, None::<&str>, MsFlags::MS_BIND, None::<&str>)?;
    }
    Ok(())
}

/// Adds terminals and the usual links to `dev` under the current folder.
pub fn finish_dev() -> Result<()> {
    for (name, target) in DEVICE_LINKS {
        symlink(target, Path::new("dev").join(name))?;
    }
    let _ = fs::remove_file("dev/ptmx");
    symlink("pts/ptmx", "dev/ptmx")?;
    fs::create_dir("dev/pts")?;
    let terminals = Some("newinstance,ptmxmode=666,max=64");
    mount(Some("devpts"), "dev/pts", Some("devpts"), MsFlags::MS_NOSUID, terminals).context("mounting /dev/pts")
}

/// Mounts `proc` under the current folder, with the hands hidden from the workload.
pub fn mount_proc() -> nix::Result<()> {
    mount(Some("proc"), "proc", Some("proc"), PLAIN | MsFlags::MS_NOEXEC, Some("hidepid=ptraceable"))
}

/// Covers the files under `root`'s `proc` that tell of the host.
pub fn mask_proc(root: &Path) -> nix::Result<()> {
    let (null, none) = (root.join("dev/null"), None::<&str>);
    for file in MASKED.map(|name| root.join("proc").join(name)).iter().filter(|file| file.exists()) {
        mount(Some(&null), file, none, MsFlags::MS_BIND, none)?;
    }
    Ok(())
}

/// A place where an engine or a cluster has mounted something that it was not asked for, such as a credential.
pub fn unexpected_mount(spec: &Spec) -> Result<Option<PathBuf>> {
    let expected = ENGINES_OWN.iter().map(PathBuf::from).chain(spec.mounts.iter().cloned());
    let expected = Vec::from_iter(expected.map(|path| path.canonicalize().unwrap_or(path)));
    Ok(unexpected(&fs::read_to_string("/proc/self/mounts").context("listing the mounts")?, &expected))
}

fn unexpected(table: &str, expected: &[PathBuf]) -> Option<PathBuf> {
    let mut places = table.lines().filter_map(|line| line.split(' ').nth(1)).map(|at| at.replace("\\040", " ").into());
    places.find(|place: &PathBuf| !expected.contains(place) && !KERNEL_TREES.iter().any(|tree| place.starts_with(tree)))
}

/// /etc is a volume that the limit on disk does not count, so the workload must not write there.
pub fn close_etc() -> Result<()> {
    for entry in WalkDir::new("/etc").same_file_system(true).into_iter().flatten() {
        let found = entry.metadata().ok().filter(|found| found.is_file() || found.is_dir());
        if let Some(mode) = found.map(|found| found.permissions().mode()).filter(|mode| mode & 0o002 != 0) {
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode & !0o002))
                .with_context(|| format!("the image lets everyone write {}", entry.path().display()))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_asked_for_may_be_mounted() {
        let expected = ["/", "/etc", "/my data"].map(PathBuf::from);
        let table = "overlay / overlay ro 0 0\ntmpfs /proc/keys tmpfs rw 0 0\ntmpfs /my\\040data tmpfs rw 0 0\n";
        assert_eq!(unexpected(table, &expected), None);
        for place in ["/etc/pki/entitlement", "/devices"] {
            assert_eq!(unexpected(&format!("{table}/dev/vda {place} ext4 ro 0 0"), &expected), Some(place.into()));
        }
    }
}
