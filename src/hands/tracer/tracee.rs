//! Looks into a stopped thread: its call, its memory, its files and its sockets.
//! Where gVisor lacks the call for that, there is a second way.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString};
use std::fs::{
    File, Metadata, {self},
};
use std::io::{ErrorKind, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::sys::socket::{
    SockType, SockaddrStorage, sockopt, {self},
};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::calls::At;
use crate::hands::sink::{Socket, Transport};

const PAGE: u64 = 4096;
const PATH_MAX: usize = 4096;
const GET_SYSCALL_INFO: libc::c_long = 0x420e;

#[derive(Clone, Copy)]
pub struct Tracee {
    pub thread: Pid,
    pub process: Pid,
}

/// The kernel's `ptrace_syscall_info`, which is the same on every architecture.
#[derive(Default)]
#[repr(C)]
pub struct Stop {
    _kind_architecture_and_address: [u64; 2],
    pub stack: u64,
    /// On entry the call's number, and on exit its result.
    pub value: u64,
    pub arguments: [u64; 6],
    _filter_data: u64,
}

pub enum Change {
    Stopped {
        signal: i32,
        event: i32,
    },
    /// A process that a signal ended has no status.
    Ended {
        status: Option<i32>,
    },
}

/// The next change in any descendant, or nothing once all are gone. nix's own call fails on real-time signals.
pub fn wait() -> Option<(Pid, Change)> {
    loop {
        let mut status = 0;
        // SAFETY: `status` is a valid place for one integer.
        let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL) };
        let change = if libc::WIFSTOPPED(status) {
            Change::Stopped { signal: libc::WSTOPSIG(status), event: status >> 16 }
        } else {
            Change::Ended { status: libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)) }
        };
        match Errno::result(pid) {
            Ok(pid) => return Some((Pid::from_raw(pid), change)),
            Err(Errno::EINTR) => {}
            Err(_) => return None,
        }
    }
}

/// Lets a thread go on, to its next trap or to the end of its current call. It may be dead already.
pub fn resume(thread: Pid, to_end_of_call: bool, signal: i32) {
    let request = if to_end_of_call { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT };
    // SAFETY: neither request reads or writes this process's memory.
    unsafe { libc::ptrace(request, thread.as_raw(), 0usize, libc::c_long::from(signal)) };
}

/// The low half of an argument, as the kernel reads a descriptor, a process id or flags.
pub fn int(argument: u64) -> i32 {
    let [a, b, c, d, ..] = argument.to_le_bytes();
    i32::from_le_bytes([a, b, c, d])
}

impl Tracee {
    /// The call that the thread is about to make.
    pub fn stop(self) -> Option<Stop> {
        self.syscall_info().or_else(|| self.registers().map(|(stop, _)| stop))
    }

    /// What the call that the thread has just made returned.
    pub fn result(self) -> Option<u64> {
        self.syscall_info().map(|stop| stop.value).or_else(|| self.registers().map(|(_, result)| result))
    }

    /// Whether this kernel shows the tracer what it needs. Were it not to, everything would look harmless.
    pub fn is_visible(self) -> bool {
        self.stop().and_then(|stop| self.word(stop.stack)).is_some() && self.file_metadata(1).is_some()
    }

    /// On a kernel that lends no files, /proc is the only way in, and a process shuts it by making itself undumpable.
    pub fn has_shut_the_tracer_out(self) -> bool {
        static LENDS_FILES: LazyLock<bool> =
            LazyLock::new(|| Tracee { thread: Pid::this(), process: Pid::this() }.copy_file(0).is_some());
        !*LENDS_FILES && File::open(self.in_proc("mem")).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    }

    #[cfg(target_arch = "x86_64")]
    fn registers(self) -> Option<(Stop, u64)> {
        let all = nix::sys::ptrace::getregs(self.thread).ok()?;
        let arguments = [all.rdi, all.rsi, all.rdx, all.r10, all.r8, all.r9];
        Some((Stop { stack: all.rsp, value: all.orig_rax, arguments, ..Stop::default() }, all.rax))
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn registers(self) -> Option<(Stop, u64)> {
        None
    }

    fn syscall_info(self) -> Option<Stop> {
        let mut stop = Stop::default();
        // SAFETY: the kernel writes at most the given size into `stop`, in which any bytes are valid.
        let written = unsafe {
            libc::syscall(libc::SYS_ptrace, GET_SYSCALL_INFO, self.thread.as_raw(), size_of::<Stop>(), &raw mut stop)
        };
        (written > 0).then_some(stop)
    }

    pub fn in_proc(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    /// The memory from an address on, a page at a time, up to the first that is not mapped.
    pub fn pages(self, mut address: u64) -> impl Iterator<Item = Vec<u8>> {
        std::iter::from_fn(move || {
            let mut page = vec![0; usize::try_from(PAGE - address % PAGE).ok()?];
            let remote = RemoteIoVec { base: usize::try_from(address).ok()?, len: page.len() };
            match process_vm_readv(self.thread, &mut [IoSliceMut::new(&mut page)], &[remote]) {
                Err(Errno::ENOSYS) => File::open(self.in_proc("mem")).ok()?.read_exact_at(&mut page, address).ok()?,
                read => drop(read.ok()?),
            }
            address += page.len() as u64;
            Some(page)
        })
    }

    pub fn word(self, address: u64) -> Option<u64> {
        Some(u64::from_ne_bytes(self.pages(address).flatten().take(8).collect::<Vec<_>>().try_into().ok()?))
    }

    pub fn set_word(self, address: u64, word: u64) -> Option<()> {
        let address = std::ptr::without_provenance_mut(usize::try_from(address).ok()?);
        nix::sys::ptrace::write(self.thread, address, word.cast_signed()).ok()
    }

    #[cfg(target_arch = "x86_64")]
    pub fn set_result(self, rax: u64) -> Option<()> {
        let others = nix::sys::ptrace::getregs(self.thread).ok()?;
        nix::sys::ptrace::setregs(self.thread, libc::user_regs_struct { rax, ..others }).ok()
    }

    pub fn text(self, address: u64) -> PathBuf {
        OsString::from_vec(self.pages(address).flatten().take(PATH_MAX).take_while(|&byte| byte != 0).collect()).into()
    }

    /// A path argument, with the links in its folders resolved as far as those exist.
    pub fn path(self, at: At, arguments: &[u64; 6]) -> PathBuf {
        let given = self.text(arguments[at.path]);
        let own = ["/proc/self", "/proc/thread-self"].iter().find_map(|own| given.strip_prefix(own).ok());
        let full = match (own, at.folder.map(|folder| int(arguments[folder]))) {
            (Some(rest), _) => self.in_proc("").join(rest),
            (None, None | Some(libc::AT_FDCWD)) => self.in_proc("cwd").join(&given),
            (None, Some(folder)) => self.file_path(folder).unwrap_or_default().join(&given),
        };
        let resolved = full
            .ancestors()
            .skip(1)
            .find_map(|outer| Some((outer.canonicalize().ok()?, full.strip_prefix(outer).ok()?)));
        let Some((mut path, rest)) = resolved else { return full };
        for part in rest.components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        path
    }

    pub fn file_metadata(self, descriptor: i32) -> Option<Metadata> {
        let copied = || File::from(self.copy_file(descriptor)?).metadata().ok();
        fs::metadata(self.in_proc(&format!("fd/{descriptor}"))).ok().or_else(copied)
    }

    pub fn file_path(self, descriptor: i32) -> Option<PathBuf> {
        let copied = || {
            self.copy_file(descriptor)
                .and_then(|copy| fs::read_link(Path::new("/proc/self/fd").join(copy.as_raw_fd().to_string())).ok())
        };
        fs::read_link(self.in_proc(&format!("fd/{descriptor}"))).ok().or_else(copied)
    }

    /// Works even where a process has shut /proc by making itself undumpable.
    fn copy_file(self, descriptor: i32) -> Option<OwnedFd> {
        let own = |result: libc::c_long| {
            // SAFETY: both calls below return a new descriptor that nothing else owns, or a negative number.
            i32::try_from(result).ok().filter(|&new| new >= 0).map(|new| unsafe { OwnedFd::from_raw_fd(new) })
        };
        // SAFETY: the call takes no pointer.
        let process = own(unsafe { libc::syscall(libc::SYS_pidfd_open, self.process.as_raw(), 0) })?;
        // SAFETY: the call takes no pointer.
        own(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), descriptor, 0) })
    }

    pub fn internet_address(self, address: u64) -> Option<SocketAddr> {
        let bytes: Vec<u8> = self.pages(address).flatten().take(24).collect();
        let ([family, port], _) = bytes.as_chunks::<2>().0.split_first_chunk().map(|(head, rest)| (*head, rest))?;
        let ip = match i32::from(u16::from_ne_bytes(family)) {
            libc::AF_INET => IpAddr::from(*bytes.get(4..)?.first_chunk::<4>()?),
            libc::AF_INET6 => IpAddr::from(*bytes.get(8..)?.first_chunk::<16>()?),
            _ => return None,
        };
        Some(SocketAddr::new(ip.to_canonical(), u16::from_be_bytes(port)))
    }

    /// Such as `TCPv6`, or zeros if the kernel does not say.
    fn protocol(self, descriptor: i32) -> Option<[u8; 32]> {
        let (path, mut name) = (CString::new(format!("/proc/{}/fd/{descriptor}", self.thread)).ok()?, [0; 32]);
        // SAFETY: the first two pointers are to C strings, and the kernel writes at most the given size into `name`.
        unsafe {
            libc::getxattr(path.as_ptr(), c"system.sockprotoname".as_ptr(), name.as_mut_ptr().cast(), name.len())
        };
        Some(name)
    }

    /// A socket gets its port now if the kernel would assign one only on sending.
    pub fn socket(self, descriptor: i32) -> Option<Socket> {
        let Some(socket) = self.copy_file(descriptor) else {
            return Socket::with_inode(self.file_metadata(descriptor)?.ino(), &self.protocol(descriptor)?);
        };
        let name = || socket::getsockname::<SockaddrStorage>(socket.as_raw_fd()).ok();
        let port = |name: SockaddrStorage| {
            name.as_sockaddr_in().map(|v4| v4.port()).or(name.as_sockaddr_in6().map(|v6| v6.port()))
        };
        let unbound = name()?;
        if port(unbound)? == 0 {
            socket::bind(socket.as_raw_fd(), &unbound).ok()?;
        }
        let is_stream = socket::getsockopt(&socket, sockopt::SockType).ok()? == SockType::Stream;
        Some(Socket::at(if is_stream { Transport::Tcp } else { Transport::Udp }, port(name()?)?))
    }
}

#[cfg(test)]
mod tests {
    use nix::sys::socket::{AddressFamily, SockFlag};

    use super::*;

    #[test]
    fn a_socket_without_a_port_is_recognised_without_copying_it() {
        let own = Tracee { thread: Pid::this(), process: Pid::this() };
        for (kind, transport) in [(SockType::Stream, Transport::Tcp), (SockType::Datagram, Transport::Udp)] {
            let socket = socket::socket(AddressFamily::Inet, kind, SockFlag::empty(), None).unwrap();
            let (file, protocol) = (own.file_metadata(socket.as_raw_fd()), own.protocol(socket.as_raw_fd()));
            assert!(Socket::with_inode(file.unwrap().ino(), &protocol.unwrap()).unwrap().transport == transport);
        }
    }
}
