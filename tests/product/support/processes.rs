//! The processes that a test has started, directly or through the product.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

#[derive(Clone, Copy, Debug)]
pub struct Process(pub u32);

impl Process {
    /// A file under its folder in /proc, which is empty once it has ended.
    pub fn read(self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{}/{name}", self.0)).unwrap_or_default()).into_owned()
    }

    /// A line of its status, without the name.
    pub fn status(self, name: &str) -> Option<String> {
        let value = |line: &str| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned());
        self.read("status").lines().find_map(value)
    }

    pub fn is_gone(self) -> bool {
        self.status("State").is_none_or(|state| state.starts_with('Z'))
    }

    pub fn signal(self, signal: Signal) {
        kill(Pid::from_raw(self.0.cast_signed()), signal).unwrap();
    }

    /// A copy of one of its open files. It needs root.
    pub fn file(self, descriptor: i32) -> File {
        let own = |result: libc::c_long| {
            // SAFETY: both calls below return a new descriptor that nothing else owns, or fail.
            unsafe { File::from_raw_fd(nix::errno::Errno::result(result).unwrap().try_into().unwrap()) }
        };
        // SAFETY: the call takes no pointer.
        let process = own(unsafe { libc::syscall(libc::SYS_pidfd_open, self.0, 0) });
        // SAFETY: the call takes no pointer.
        own(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), descriptor, 0) })
    }
}

/// The processes under `top`, parents first.
pub fn descendants(top: u32) -> Vec<Process> {
    let with_parent = |entry: fs::DirEntry| {
        let process = Process(entry.file_name().to_str()?.parse().ok()?);
        Some((process, process.status("PPid")?.parse::<u32>().ok()?))
    };
    let all: Vec<_> = fs::read_dir("/proc").unwrap().flatten().filter_map(with_parent).collect();
    let mut found = vec![Process(top)];
    for at in 0.. {
        let Some(&Process(parent)) = found.get(at) else { break };
        found.extend(all.iter().filter(|(_, of)| *of == parent).map(|(child, _)| *child));
    }
    found.split_off(1)
}

/// The first process of a review's namespace cell. The review has other children at times, which ask for toolchains.
pub fn hands_of(brain: u32) -> Process {
    let is_first = |process: &Process| process.status("NSpid").is_some_and(|ids| ids.ends_with("\t1"));
    descendants(brain).into_iter().find(is_first).unwrap()
}

#[track_caller]
pub fn eventually(mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed() < Duration::from_secs(300), "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}
