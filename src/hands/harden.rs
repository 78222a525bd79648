//! Drops what the hands do not need, and all the rest for the workload.
//!
//! The hands stay out of reach because they are the cell's first process, cannot be dumped, and hold
//! capabilities that the workload lacks. A namespace cell has only one user. Elsewhere the hands are
//! another user than the workload, and borrow its id only to make and read its files.
#![allow(unsafe_code)]

use std::io;

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::{
    Gid, Pid, Uid, getpid, {self},
};

use crate::common::seccomp::Filter;

/// The sink listens on ports 53, 80 and 443.
const CAP_NET_BIND_SERVICE: u32 = 10;
/// The tracer looks into workloads that make themselves undumpable.
const CAP_SYS_PTRACE: u32 = 19;
const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
/// The tracer stops a step at its limit on processes. The kernel's limit lies this far above, as a backstop.
const SPARE_PROCESSES: u64 = 64;
/// Other families, such as vsock, are not confined by a network namespace.
const SOCKET_FAMILIES: [i32; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// Who the workload will be. Containers share the host's counts of processes per user, so each takes
/// an id of its own, from a range that hosts leave unused and rootless engines map.
pub fn choose_user() -> User {
    let id = rand::random_range(30_000..60_000);
    if Uid::effective().is_root() {
        User { uid: id.into(), gid: id.into() }
    } else {
        User { uid: Uid::effective(), gid: Gid::effective() }
    }
}

pub fn require_first_process() -> Result<()> {
    ensure!(getpid().as_raw() == 1, "the hands run only as the first process of a cell");
    Ok(())
}

/// Call it before the first thread starts: capabilities and filters belong to each thread.
pub fn the_hands(User { uid: user, gid: group }: User) -> Result<()> {
    prctl::set_name(c"init")?;
    // A first process gets only the signals that it has handlers for, and Rust installs these two.
    for fault in [Signal::SIGSEGV, Signal::SIGBUS] {
        // SAFETY: the default action runs no code of this process.
        unsafe { signal(fault, SigHandler::SigDfl) }?;
    }
    // With one thread gone, the others would go on reporting half of what happens.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files.min(65_536), most_files)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;

    // SAFETY: this prctl takes no pointer. It fails once past the kernel's last capability.
    let dropped = (0..).take_while(
        |&capability: &libc::c_ulong| unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) } == 0,
    );
    ensure!(dropped.count() > CAP_SYS_PTRACE as usize, "cannot empty the capability bounding set");
    if Uid::effective().is_root() {
        leave_root(user, group)
            .context("giving up root; a rootless engine needs 65536 ids in /etc/subuid and /etc/subgid")?;
    }
    keep_capabilities(1 << CAP_NET_BIND_SERVICE | 1 << CAP_SYS_PTRACE)?;
    prctl::set_dumpable(false)?;
    prctl::set_no_new_privs()?;
    Ok(Filter::walls(&SOCKET_FAMILIES).install()?)
}

/// The kernel decides by a process's real and saved ids who may signal it, and by its effective id
/// whose its files are.
fn leave_root(user: Uid, group: Gid) -> nix::Result<()> {
    let own = Uid::from_raw(user.as_raw() + 1);
    prctl::set_keepcaps(true)?;
    unistd::setgroups(&[])?;
    unistd::setresgid(group, group, group)?;
    unistd::setresuid(own, user, own)
}

/// Runs between fork and exec, so it must not allocate.
pub fn the_workload(traps: &Filter, processes: u32) -> io::Result<()> {
    let most = (u64::from(processes) + SPARE_PROCESSES).min(getrlimit(Resource::RLIMIT_NPROC)?.1);
    setrlimit(Resource::RLIMIT_NPROC, most, most)?;
    unistd::setsid()?;
    any_child()?;
    nix::sys::ptrace::traceme()?;
    traps.install()
}

/// Leaves a child none of the hands' powers. It does not allocate.
pub fn any_child() -> io::Result<()> {
    let user = Uid::effective();
    unistd::setresuid(user, user, user)?;
    Ok(keep_capabilities(0)?)
}

/// Kills every process of the cell but the hands.
pub fn kill_workload() {
    // Anywhere else, this call would end all of the user's processes.
    if require_first_process().is_ok() {
        let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
    }
}

fn keep_capabilities(mask: u32) -> nix::Result<()> {
    let mut header = [CAPABILITY_VERSION_3, 0];
    // Effective, permitted and inheritable, for the low and the high 32 capabilities.
    let sets = [mask, mask, 0, 0, 0, 0];
    // SAFETY: the arrays have the layout of the kernel's header and of its two data structures.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) }).map(drop)
}

/// Whom the hands and the workload run as.
#[derive(Clone, Copy)]
pub struct User {
    pub uid: Uid,
    pub gid: Gid,
}
