//! What the ways into a cell share. All of it runs in the cell, or in the process that becomes it.
#![allow(unsafe_code)]

use std::fs::{
    File, {self},
};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result, bail};
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};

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
