//! Confinement as one ordered sequence, with an error for each step.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::{fs, io};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{
    ForkResult, Gid, Pid, Uid, {self},
};

use super::mounts;
use super::mounts::forbidden;
use crate::common::wire::Spec;
use crate::host::cell::inside::{NOBODY, read_spec};

/// The user and group inside the cell.
const INSIDE: u32 = 1000;

/// Returns only in the first process of a new cell, which still holds the capabilities of its own
/// namespaces. The calling process stays outside until that one has ended, and then exits.
pub fn enter() -> Result<Spec> {
    let spec = read_spec()?;
    // SAFETY: nothing in this process owns a descriptor above the standard three.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) })
        .context("closing inherited files; the namespace backend needs Linux 5.12 or later")?;
    // If the host runs out of memory, the kernel should pick the cell.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");

    // Toolchains may lie under root's private home, so root takes hold of them before it steps down.
    let mut held = None;
    if is_hosts_root() {
        held = mounts::hold(&spec.mounts).ok();
        step_down().context("giving up root; run fumehood as an ordinary user")?;
    }
    new_namespaces().map_err(forbidden)?;

    // SAFETY: this process has one thread, so the child inherits no lock that another holds.
    if let ForkResult::Parent { child } = unsafe { unistd::fork() }.context("starting the cell's first process")? {
        std::process::exit(i32::from(watch(child).is_err()));
    }
    prctl::set_pdeathsig(Signal::SIGKILL).context("tying the cell to its launcher")?;
    unistd::setsid().context("leaving the terminal")?;
    unistd::sethostname(&spec.hostname).map_err(|errno| forbidden(errno.into()))?;
    let held = held.map_or_else(|| mounts::hold(&spec.mounts), Ok)?;
    mounts::build_root(&spec, held).map(|()| spec)
}

/// The root of a rootless container is some other user outside, and may have no user to step down to.
fn is_hosts_root() -> bool {
    let map = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    Uid::effective().is_root()
        && !matches!(map.split_whitespace().collect::<Vec<_>>()[..], [_, outside, "1"] if outside != "0")
}

fn step_down() -> nix::Result<()> {
    let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
    unistd::setgroups(&[])?;
    unistd::setresgid(group, group, group)?;
    unistd::setresuid(user, user, user)?;
    // Changing user made /proc/self belong to root, and the id maps are written there.
    prctl::set_dumpable(true)
}

fn new_namespaces() -> io::Result<()> {
    let (user, group) = (Uid::effective(), Gid::effective());
    let isolated =
        CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWIPC;
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWUTS | CloneFlags::CLONE_NEWCGROUP | isolated)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{INSIDE} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{INSIDE} {group} 1"))
}

/// Waits until the cell ends or the brain hangs up, however the brain died. Killing a namespace's
/// first process kills all the others, and its mounts go with the last.
fn watch(child: Pid) -> Result<()> {
    // SAFETY: pidfd_open takes no pointer, and its result is a new descriptor that nothing else owns.
    let ended = unsafe {
        OwnedFd::from_raw_fd(i32::try_from(Errno::result(libc::syscall(libc::SYS_pidfd_open, child.as_raw(), 0))?)?)
    };
    let stream = io::stdin();
    let hung_up = PollFlags::from_bits_retain(libc::POLLRDHUP);
    let mut watched = [PollFd::new(ended.as_fd(), PollFlags::POLLIN), PollFd::new(stream.as_fd(), hung_up)];
    while poll(&mut watched, PollTimeout::NONE) == Err(Errno::EINTR) {}
    kill(child, Signal::SIGKILL)?;
    waitpid(child, None)?;
    Ok(())
}
