//! The system calls that the tracer stops, and where each keeps its arguments.

use libc::c_long;

use crate::common::seccomp::When;

/// A path argument, and the argument with the folder that it is relative to.
#[derive(Clone, Copy)]
pub struct At {
    pub folder: Option<usize>,
    pub path: usize,
}

#[derive(Clone, Copy)]
pub enum Flags {
    Argument(usize),
    /// At the start of the structure that this argument points to.
    Behind(usize),
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only x86-64 has creat"))]
    Create,
}

#[derive(Clone, Copy)]
pub enum Call {
    Open(At, Flags),
    Write(At),
    Remove(At),
    Rename(At, At),
    Link(At, At),
    /// The argument that points to the address. The socket is the first.
    Dial(usize),
    /// The second argument points to a message, which starts with a pointer to the address.
    Send,
    /// The argument with the process whose memory is wanted.
    Reach(usize),
    /// Its first argument is a descriptor that stands for another process.
    BorrowFile,
}

const fn plain(path: usize) -> At {
    At { folder: None, path }
}

const fn at(folder: usize) -> At {
    At { folder: Some(folder), path: folder + 1 }
}

/// Such an open gives no file's content. An unnamed file is seen when it is linked.
const NOT_A_FILE: u32 = (libc::O_DIRECTORY | libc::O_PATH).cast_unsigned();
/// `PTRACE_ATTACH` and `PTRACE_SEIZE`.
pub const ATTACH_REQUESTS: [u64; 2] = [16, 0x4206];

const EVERYWHERE: &[(c_long, When, Call)] = &[
    (libc::SYS_openat, When::NoBit(2, NOT_A_FILE), Call::Open(at(0), Flags::Argument(2))),
    (libc::SYS_openat2, When::Always, Call::Open(at(0), Flags::Behind(2))),
    (libc::SYS_truncate, When::Always, Call::Write(plain(0))),
    (libc::SYS_symlinkat, When::Always, Call::Write(at(1))),
    (libc::SYS_unlinkat, When::NoBit(2, libc::AT_REMOVEDIR.cast_unsigned()), Call::Remove(at(0))),
    (libc::SYS_renameat2, When::Always, Call::Rename(at(0), at(2))),
    (libc::SYS_linkat, When::Always, Call::Link(at(0), at(2))),
    (libc::SYS_connect, When::Always, Call::Dial(1)),
    (libc::SYS_sendto, When::NonZero(4), Call::Dial(4)),
    (libc::SYS_sendmsg, When::Always, Call::Send),
    (libc::SYS_sendmmsg, When::Always, Call::Send),
    (libc::SYS_ptrace, When::Always, Call::Reach(1)),
    (libc::SYS_process_vm_readv, When::Always, Call::Reach(0)),
    (libc::SYS_process_vm_writev, When::Always, Call::Reach(0)),
    (libc::SYS_pidfd_getfd, When::Always, Call::BorrowFile),
];

#[cfg(target_arch = "x86_64")]
const THIS_ARCHITECTURE: &[(c_long, When, Call)] = &[
    (libc::SYS_open, When::NoBit(1, NOT_A_FILE), Call::Open(plain(0), Flags::Argument(1))),
    (libc::SYS_creat, When::Always, Call::Open(plain(0), Flags::Create)),
    (libc::SYS_symlink, When::Always, Call::Write(plain(1))),
    (libc::SYS_unlink, When::Always, Call::Remove(plain(0))),
    (libc::SYS_rename, When::Always, Call::Rename(plain(0), plain(1))),
    (libc::SYS_renameat, When::Always, Call::Rename(at(0), at(2))),
    (libc::SYS_link, When::Always, Call::Link(plain(0), plain(1))),
];

/// `renameat`, which libc does not name for every aarch64 target.
#[cfg(target_arch = "aarch64")]
const THIS_ARCHITECTURE: &[(c_long, When, Call)] = &[(38, When::Always, Call::Rename(at(0), at(2)))];

pub fn trapped() -> impl Iterator<Item = (c_long, When)> {
    EVERYWHERE.iter().chain(THIS_ARCHITECTURE).map(|&(number, when, _)| (number, when))
}

/// By the call's number, since a filter of the workload's own could forge the trap's data.
pub fn find(number: u64) -> Option<Call> {
    EVERYWHERE
        .iter()
        .chain(THIS_ARCHITECTURE)
        .find(|(known, ..)| known.cast_unsigned() == number)
        .map(|&(.., call)| call)
}
