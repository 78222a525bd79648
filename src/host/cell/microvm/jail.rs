//! Confines QEMU, in case a guest takes it over: it is never root, reads only system folders, writes
//! only its scratch disk, opens no socket, and dies with the brain. QEMU's own seccomp filter adds to this.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, SealFlag, fcntl};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{Uid, getpid, getppid};

use super::KVM;
use crate::common::seccomp::Filter;
use crate::host::cell::inside::{NOBODY, keep_files_from_children};

const SYSTEM: [&str; 8] = [
    "/usr",
    "/lib",
    "/lib64",
    "/nix/store",
    "/etc/ld.so.cache",
    "/dev/urandom",
    "/sys/devices/system/cpu",
    "/proc/sys/vm/overcommit_memory",
];
/// Of a QEMU that is installed elsewhere.
const OWN_PARTS: [&str; 4] = ["lib", "lib64", "share/qemu", "share/seabios"];
const LANDLOCK: ABI = ABI::V6;

/// QEMU inherits `files`, and no others.
#[expect(clippy::disallowed_types, reason = "it only confines the command that it is given")]
pub fn confine(
    command: &mut tokio::process::Command,
    qemu: &Path,
    files: [RawFd; 5],
    uses_kvm: bool,
) -> io::Result<()> {
    if Uid::effective().is_root() {
        let group = match std::fs::metadata(KVM) {
            Ok(device) if uses_kvm && device.gid() != 0 => Some(device.gid()),
            _ => None,
        };
        command.uid(NOBODY).gid(group.unwrap_or(NOBODY));
    }
    let (rules, filter, brain) = (landlock(qemu, uses_kvm).map_err(io::Error::other)?, Filter::walls(&[]), getpid());
    let enter = move || {
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        if getppid() != brain {
            return Err(Errno::ESRCH.into());
        }
        keep_files_from_children()?;
        for file in files {
            // SAFETY: the caller keeps these open until the process has started.
            fcntl(unsafe { BorrowedFd::borrow_raw(file) }, FcntlArg::F_SETFD(FdFlag::empty()))?;
        }
        prctl::set_no_new_privs()?;
        if let Some(rules) = &rules {
            // SAFETY: the call takes no pointer.
            Errno::result(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) })?;
        }
        filter.install()
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

/// Makes a file in memory read-only for good, so that one machine cannot change what the next one boots.
pub fn seal(file: File) -> io::Result<File> {
    let seals = SealFlag::F_SEAL_WRITE | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_SEAL;
    fcntl(&file, FcntlArg::F_ADD_SEALS(seals))?;
    Ok(file)
}

/// As much of it as this kernel has, which may be nothing.
fn landlock(qemu: &Path, uses_kvm: bool) -> Result<Option<OwnedFd>, RulesetError> {
    let own = qemu.ancestors().nth(2).into_iter().flat_map(|prefix| OWN_PARTS.map(|part| prefix.join(part)));
    let readable = SYSTEM.into_iter().map(PathBuf::from).chain(own).chain([qemu.to_owned()]);
    let devices = ["/dev/null"].into_iter().chain(uses_kvm.then_some(KVM));
    let rules = Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .handle_access(AccessNet::from_all(LANDLOCK))?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(devices, AccessFs::from_file(LANDLOCK)))?;
    Ok(rules.into())
}
