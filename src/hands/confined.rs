//! Does a piece of work in a child process that can only read files, compute and answer.
//!
//! The scan's parsers are written in C. A package that took one over would gain such a process, which has nothing in hand
//! but that package and ends with it.
#![allow(unsafe_code)]

use std::io::{self, BufWriter, Read, Write};
use std::os::fd::{AsFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::AssertUnwindSafe;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::poll::{PollFd, PollFlags, PollTimeout};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{self, ForkResult, Pid};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::harden;
use crate::common::domain::MIB;
use crate::common::seccomp::Filter;

const MAX_ANSWER_BYTES: u64 = 128 * MIB;

/// Dropping it ends the process.
pub struct Confined {
    /// `None` once it has been waited for.
    process: Option<Pid>,
    answer: UnixStream,
}

impl Confined {
    /// No other thread may be in the middle of something that `work` needs too, such as compiling a pattern. The child
    /// has only the calling thread, and would wait for it until the deadline.
    pub fn start<T: Serialize>(work: impl FnOnce() -> Result<T>) -> Result<Self> {
        let (answer, theirs) = UnixStream::pair()?;
        // SAFETY: the C library keeps its allocator usable across a fork, and the child never returns from here.
        match unsafe { unistd::fork() }? {
            ForkResult::Parent { child } => Ok(Self { process: Some(child), answer }),
            ForkResult::Child => {
                let served = std::panic::catch_unwind(AssertUnwindSafe(|| serve(&theirs, work)));
                // SAFETY: it ends the process without running what belongs to the parent's end.
                unsafe { libc::_exit(i32::from(!matches!(served, Ok(Ok(()))))) }
            }
        }
    }

    /// The place of one that has begun to answer or has ended. `None` if none has by the deadline.
    pub fn first_ready(all: &[&Self], deadline: Instant) -> Result<Option<usize>> {
        let mut waiting: Vec<PollFd> =
            all.iter().map(|one| PollFd::new(one.answer.as_fd(), PollFlags::POLLIN)).collect();
        loop {
            let time = deadline.saturating_duration_since(Instant::now());
            match nix::poll::poll(&mut waiting, PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX)) {
                Err(nix::errno::Errno::EINTR) => {}
                result => return Ok(result.map(|_| waiting.iter().position(|one| one.any() != Some(false)))?),
            }
        }
    }

    pub fn answer<T: DeserializeOwned>(mut self) -> Result<T> {
        let mut bytes = Vec::new();
        (&self.answer).take(MAX_ANSWER_BYTES).read_to_end(&mut bytes)?;
        ensure!((bytes.len() as u64) < MAX_ANSWER_BYTES, "its results are too large");
        if let WaitStatus::Signaled(_, signal, _) = waitpid(self.process.take(), None)? {
            anyhow::bail!("the process that read it was ended by {signal}");
        }
        let answer: Result<T, String> = serde_json::from_slice(&bytes).context("the process that read it failed")?;
        answer.map_err(anyhow::Error::msg)
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        if let Some(process) = self.process {
            let _ = kill(process, Signal::SIGKILL);
            let _ = waitpid(process, None);
        }
    }
}

fn serve<T: Serialize>(to_parent: &UnixStream, work: impl FnOnce() -> Result<T>) -> io::Result<()> {
    unistd::dup2_stdout(to_parent)?;
    let answer = confine().context("it cannot be read in a process of its own").and_then(|()| work());
    // SAFETY: standard output is open, and nothing else in this process writes to it or closes it.
    let mut output = BufWriter::new(unsafe { std::fs::File::from_raw_fd(libc::STDOUT_FILENO) });
    serde_json::to_writer(&mut output, &answer.map_err(|error| format!("{error:#}")))?;
    output.flush()
}

fn confine() -> Result<()> {
    // Among them are the stream to the host and the other children's answers.
    let names = std::fs::read_dir("/proc/self/fd")?.collect::<io::Result<Vec<_>>>()?;
    let open: Vec<RawFd> = names.into_iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|it| ![libc::STDOUT_FILENO, libc::STDERR_FILENO].contains(it)) {
        // SAFETY: their owners belong to frames and threads of the parent, none of which goes on in this process.
        unsafe { libc::close(descriptor) };
    }
    harden::any_child()?;
    nix::sys::prctl::set_no_new_privs()?;
    Ok(Filter::only_reading().install()?)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn work_that_has_been_taken_over_can_only_read() {
        let folder = tempfile::tempdir().unwrap();
        let (victim, beside) = (folder.path().join("victim.js"), folder.path().join("new.js"));
        fs::write(&victim, "whole").unwrap();
        let held = File::options().write(true).open(&victim).unwrap();
        let parent = unistd::getpid();
        let attempts = || {
            let could = [
                ("write what was open", unistd::write(&held, b"x").is_ok()),
                ("reopen it", File::open(format!("/proc/self/fd/{}", held.as_raw_fd())).is_ok()),
                ("read", fs::read(&victim).is_ok()),
                ("start a thread", std::thread::Builder::new().spawn(|| ()).is_ok_and(|it| it.join().is_ok())),
                ("write", File::options().write(true).open(&victim).is_ok()),
                ("create", File::create_new(&beside).is_ok()),
                ("rename", fs::rename(&victim, &beside).is_ok()),
                ("remove", fs::remove_file(&victim).is_ok()),
                ("link", std::os::unix::fs::symlink(&victim, &beside).is_ok()),
                ("signal", kill(parent, None).is_ok()),
                ("make a socket", UnixStream::pair().is_ok()),
                // SAFETY: if it succeeded, both processes would answer, and the answer would be refused.
                ("start a process", unsafe { unistd::fork() }.is_ok()),
            ];
            Ok(Vec::from_iter(could.into_iter().filter(|(_, could)| *could).map(|(what, _)| what)))
        };
        let could: Vec<String> = Confined::start(attempts).unwrap().answer().unwrap();
        assert_eq!(could, ["read", "start a thread"]);
        assert_eq!(fs::read_to_string(&victim).unwrap(), "whole");
    }

    #[test]
    fn work_that_crashes_or_fails_gives_an_error() {
        // SAFETY: it only ends the child, as a crash would.
        let crashed = Confined::start::<()>(|| unsafe { libc::_exit(9) }).unwrap();
        assert!(crashed.answer::<()>().is_err());
        let failed = Confined::start::<()>(|| anyhow::bail!("no such luck")).unwrap();
        assert_eq!(failed.answer::<()>().unwrap_err().to_string(), "no such luck");
    }
}
