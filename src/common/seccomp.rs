//! The seccomp filters: the walls, for everything in a cell and for QEMU, the tracer's traps, and two narrower ones.
//!
//! Calls that would go around the tracer get a plain errno and are no finding, because honest
//! programs try them too. The numbers are libc's, for x86-64 and aarch64.
#![allow(unsafe_code)]

use std::io;

use libc::{c_long, sock_filter};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

/// `file_setattr`, the newest call that was checked against the tracer. This also shuts out x32.
const LAST_KNOWN_CALL: u32 = 469;

/// Programs fall back on older calls when these are absent. The filter cannot read `clone3`'s flags.
const ABSENT: [c_long; 4] =
    [libc::SYS_clone3, libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];

/// They change the cell's shape, reach files without a path, or open large parts of the kernel.
const FORBIDDEN: [c_long; 27] = [
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_chroot,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_mount_setattr,
    libc::SYS_setns,
    libc::SYS_open_by_handle_at,
    libc::SYS_fanotify_init,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_delete_module,
    libc::SYS_kexec_load,
    libc::SYS_reboot,
    libc::SYS_swapon,
    libc::SYS_acct,
    libc::SYS_quotactl,
];

/// They change a file's mode. The last is `fchmodat2`, which libc does not name for every target.
const SET_MODE: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    452,
];
/// An access control list is an attribute, and changes the mode too. The last is `setxattrat`.
const SET_ATTRIBUTE: [c_long; 4] = [libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, 463];

/// All that reading files, computing in threads and answering take, apart from the calls with a condition.
const READING: &[c_long] = &[
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_pread64,
    libc::SYS_lseek,
    libc::SYS_close,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_getdents64,
    libc::SYS_readlinkat,
    libc::SYS_fstat,
    libc::SYS_fstatfs,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_faccessat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_readlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_stat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lstat,
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_munmap,
    libc::SYS_mremap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_futex,
    libc::SYS_set_robust_list,
    libc::SYS_rseq,
    libc::SYS_sched_yield,
    libc::SYS_sched_getaffinity,
    libc::SYS_gettid,
    libc::SYS_getpid,
    libc::SYS_getrandom,
    libc::SYS_clock_gettime,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// When a rule applies. Arguments are counted from 0.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    /// The argument has one of these bits.
    AnyBit(u32, u32),
    NoBit(u32, u32),
    /// The argument, a pointer or a number, is not zero.
    NonZero(u32),
    NoneOf(u32, &'static [i32]),
}

pub struct Filter(Vec<sock_filter>);

impl Filter {
    /// New sockets can be only of the given families.
    pub fn walls(families: &'static [i32]) -> Self {
        let errno = |errno: i32| libc::SECCOMP_RET_ERRNO | errno.cast_unsigned();
        let escapes = (libc::CLONE_NEWUSER | libc::CLONE_UNTRACED).cast_unsigned();
        let mut program = vec![
            load(4),
            jump(libc::BPF_JEQ, ARCHITECTURE, 0, 2),
            load(0),
            jump(libc::BPF_JGT, LAST_KNOWN_CALL, 0, 1),
            give(errno(libc::ENOSYS)),
        ];
        program.extend(ABSENT.iter().flat_map(|&call| rule(call, When::Always, errno(libc::ENOSYS))));
        program.extend(FORBIDDEN.iter().flat_map(|&call| rule(call, When::Always, errno(libc::EPERM))));
        program.extend(rule(libc::SYS_clone, When::AnyBit(0, escapes), errno(libc::EPERM)));
        program.extend(rule(libc::SYS_unshare, When::AnyBit(0, escapes), errno(libc::EPERM)));
        program.extend(rule(libc::SYS_socket, When::NoneOf(0, families), errno(libc::EAFNOSUPPORT)));
        // A listener of the workload's own would take calls before the tracer sees them.
        program.extend(rule(libc::SYS_seccomp, When::AnyBit(1, 1 << 3), errno(libc::EINVAL)));
        // The kernel lets one process of a user lower another's limits, the hands' too.
        program.extend(rule(libc::SYS_prlimit64, When::NonZero(0), errno(libc::EPERM)));
        program.push(give(libc::SECCOMP_RET_ALLOW));
        Self(program)
    }

    /// Every file keeps the mode that it was made with. A change seems to succeed, since most ways to copy a file try one.
    pub fn fixed_modes() -> Self {
        let unsupported = libc::SECCOMP_RET_ERRNO | libc::EOPNOTSUPP.cast_unsigned();
        let mut program = vec![load(0)];
        program.extend(SET_MODE.iter().flat_map(|&call| rule(call, When::Always, libc::SECCOMP_RET_ERRNO)));
        program.extend(SET_ATTRIBUTE.iter().flat_map(|&call| rule(call, When::Always, unsupported)));
        program.push(give(libc::SECCOMP_RET_ALLOW));
        Self(program)
    }

    /// A process can then open files only to read them, and can start nothing but threads. It goes on top of the walls,
    /// which shut out other architectures.
    pub fn only_reading() -> Self {
        // The C library falls back on `clone` only after this error.
        let absent = libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned();
        let writes = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC).cast_unsigned();
        let mut program = vec![load(0)];
        program.extend(READING.iter().flat_map(|&call| rule(call, When::Always, libc::SECCOMP_RET_ALLOW)));
        program.extend(rule(libc::SYS_openat, When::AnyBit(2, writes), absent));
        #[cfg(target_arch = "x86_64")]
        program.extend(rule(libc::SYS_open, When::AnyBit(1, writes), absent));
        program.extend(rule(libc::SYS_clone, When::NoBit(0, libc::CLONE_THREAD.cast_unsigned()), absent));
        program.extend(rule(libc::SYS_fcntl, When::NoneOf(1, &[libc::F_GETFD, libc::F_SETFD, libc::F_GETFL]), absent));
        program.push(give(absent));
        Self(program)
    }

    /// Hands these calls to the tracer.
    pub fn traps(calls: impl Iterator<Item = (c_long, When)>) -> Self {
        let rules = calls.flat_map(|(call, when)| rule(call, when, libc::SECCOMP_RET_TRACE));
        Self([load(0)].into_iter().chain(rules).chain([give(libc::SECCOMP_RET_ALLOW)]).collect())
    }

    pub fn install(&self) -> io::Result<()> {
        let len = u16::try_from(self.0.len()).map_err(|_| io::ErrorKind::InvalidInput)?;
        let program = libc::sock_fprog { len, filter: self.0.as_ptr().cast_mut() };
        // SAFETY: `program` points to `len` instructions, which the kernel copies and does not change.
        let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const program) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

/// Expects the call's number in the accumulator, and leaves it there for other calls.
fn rule(call: c_long, when: When, action: u32) -> Vec<sock_filter> {
    let low_half = |argument: u32| load(16 + 8 * argument);
    // Each test ends up at the action, or just past it.
    let test = match when {
        When::Always => vec![],
        When::AnyBit(argument, bits) => vec![low_half(argument), jump(libc::BPF_JSET, bits, 0, 1)],
        When::NoBit(argument, bits) => vec![low_half(argument), jump(libc::BPF_JSET, bits, 1, 0)],
        When::NonZero(argument) => {
            vec![
                low_half(argument),
                jump(libc::BPF_JEQ, 0, 0, 2),
                load(20 + 8 * argument),
                jump(libc::BPF_JEQ, 0, 1, 0),
            ]
        }
        When::NoneOf(argument, values) => {
            let skip = |(at, value): (usize, &i32)| jump(libc::BPF_JEQ, value.cast_unsigned(), values.len() - at, 0);
            [low_half(argument)].into_iter().chain(values.iter().enumerate().map(skip)).collect()
        }
    };
    let select = jump(libc::BPF_JEQ, u32::try_from(call).unwrap_or(u32::MAX), 0, test.len() + 2);
    [select].into_iter().chain(test).chain([give(action), give(libc::SECCOMP_RET_ALLOW)]).collect()
}

fn load(offset: u32) -> sock_filter {
    instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0)
}

fn jump(test: u32, value: u32, if_true: usize, if_false: usize) -> sock_filter {
    instruction(libc::BPF_JMP | test | libc::BPF_K, value, if_true, if_false)
}

fn give(action: u32) -> sock_filter {
    instruction(libc::BPF_RET | libc::BPF_K, action, 0, 0)
}

#[expect(clippy::cast_possible_truncation, reason = "opcodes have 8 bits, and no rule has 255 instructions")]
fn instruction(code: u32, k: u32, if_true: usize, if_false: usize) -> sock_filter {
    sock_filter { code: code as u16, jt: if_true as u8, jf: if_false as u8, k }
}
