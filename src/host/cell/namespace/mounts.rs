//! The cell's file system: an empty, read-only root, the allowlisted host folders, and one
//! size-capped scratch disk behind every writable folder.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{
    File, {self},
};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::unistd::{chdir, pivot_root};

use super::FORBIDDEN;
use crate::common::wire::Spec;
use crate::host::cell::inside::{
    PLAIN, {self},
};

/// Where the new root is put together. The mount is private to the cell's namespace.
const STAGE: &str = "/tmp";
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// A host path, ready to be shown in the cell.
pub enum Held {
    Tree {
        path: PathBuf,
        tree: OwnedFd,
        is_folder: bool,
    },
    /// A top-level link such as `/bin`, which stays a link so that paths resolve as on the host.
    Link {
        path: PathBuf,
        target: PathBuf,
    },
}

pub fn hold(paths: &[PathBuf]) -> Result<Vec<Held>> {
    let one = |path: &PathBuf| match fs::read_link(path) {
        Ok(target) if path.parent() == Some(Path::new("/")) => Ok(Held::Link { path: path.clone(), target }),
        _ => clone_tree(path, libc::MOUNT_ATTR_NODEV).with_context(|| format!("taking hold of {}", path.display())),
    };
    paths.iter().map(one).collect()
}

pub fn build_root(spec: &Spec, held: Vec<Held>) -> Result<()> {
    let none = None::<&str>;
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_PRIVATE, none).map_err(|errno| forbidden(errno.into()))?;
    let devices = DEVICES.iter().map(Path::new).filter(|path| path.exists()).map(|path| clone_tree(path, 0));
    let devices = devices.collect::<Result<Vec<_>>>().context("taking hold of the devices")?;
    mount(Some("tmpfs"), STAGE, Some("tmpfs"), PLAIN, Some("size=1m,mode=755")).context("making the root")?;
    chdir(STAGE)?;

    scratch(spec).context("making the scratch disk")?;
    held.into_iter().chain(devices).try_for_each(attach)?;
    inside::finish_dev()?;

    fs::create_dir("proc")?;
    inside::mount_proc().map_err(|errno| forbidden(errno.into()).context("mounting /proc"))?;
    inside::mask_proc(Path::new(".")).context("masking a file of /proc")?;

    pivot_root(".", ".").context("changing to the new root")?;
    umount2(".", MntFlags::MNT_DETACH).context("dropping the host's root")?;
    chdir("/")?;
    mount(none, "/", none, PLAIN | MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY, none).context("making the root read-only")
}

fn scratch(spec: &Spec) -> Result<()> {
    let size = format!("size={}m,nr_inodes={}", spec.limits.disk_mib, spec.limits.disk_files());
    fs::create_dir("disk")?;
    mount(Some("tmpfs"), "disk", Some("tmpfs"), PLAIN, Some(&*size))?;
    inside::bind_scratch(Path::new("disk"), [("/etc".into(), 0o755)].into_iter().chain(spec.scratch_folders()))?;
    umount2("disk", MntFlags::MNT_DETACH)?;
    Ok(fs::remove_dir("disk")?)
}

/// A detached, read-only copy of the mounts at a path.
fn clone_tree(path: &Path, more_attributes: u64) -> Result<Held> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_RECURSIVE.cast_unsigned();
    // SAFETY: `name` is a C string that outlives the call, and the result is a new descriptor.
    let tree = unsafe {
        let descriptor = Errno::result(libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, name.as_ptr(), flags))?;
        OwnedFd::from_raw_fd(i32::try_from(descriptor)?)
    };
    // Private, or a mount that the host adds later would appear in the cell, and be writable.
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | more_attributes,
        attr_clr: 0,
        propagation: libc::MS_PRIVATE,
        userns_fd: 0,
    };
    let whole = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: the pointers are to an empty C string and to a `mount_attr` of the size that is passed.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            whole,
            &raw const attributes,
            size_of_val(&attributes),
        )
    })?;
    Ok(Held::Tree { path: path.to_owned(), tree, is_folder: path.is_dir() })
}

fn attach(held: Held) -> Result<()> {
    let (Held::Tree { path, .. } | Held::Link { path, .. }) = &held;
    let place = path.strip_prefix("/")?;
    let attach = || {
        fs::create_dir_all(place.parent().unwrap_or(place))?;
        match &held {
            Held::Link { target, .. } => symlink(target, place)?,
            Held::Tree { tree, is_folder, .. } => {
                if *is_folder { fs::create_dir_all(place) } else { File::create(place).map(drop) }?;
                let (from, to) = (tree.as_raw_fd(), CString::new(place.as_os_str().as_bytes())?);
                // SAFETY: both pointers are to C strings that outlive the call.
                Errno::result(unsafe {
                    libc::syscall(
                        libc::SYS_move_mount,
                        from,
                        c"".as_ptr(),
                        libc::AT_FDCWD,
                        to.as_ptr(),
                        libc::MOVE_MOUNT_F_EMPTY_PATH,
                    )
                })?;
            }
        }
        anyhow::Ok(())
    };
    attach().with_context(|| format!("showing {} in the cell", path.display()))
}

pub fn forbidden(error: io::Error) -> anyhow::Error {
    anyhow!("{FORBIDDEN} ({error})")
}
