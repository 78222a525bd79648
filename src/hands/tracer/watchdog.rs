//! Ends a command that passes a limit, and remembers which, so that it never looks like its own end.

use std::collections::HashMap;
use std::fs;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::statvfs::statvfs;
use nix::unistd::Pid;

use crate::domain::{Limit, Limits, MIB};
use crate::hands::{harden, lock};

const TICK: Duration = Duration::from_millis(100);

pub struct Watchdog<'a> {
    limits: &'a Limits,
    deadline: Instant,
    state: Mutex<State>,
    dismissal: Condvar,
}

#[derive(Default)]
struct State {
    tripped: Option<Limit>,
    root_ended: Option<Instant>,
    /// The first process of each running hook, and when it must end.
    hooks: HashMap<Pid, Instant>,
    printed: u64,
    dismissed: bool,
}

impl<'a> Watchdog<'a> {
    pub fn new(limits: &'a Limits, deadline: Instant) -> Self {
        Self { limits, deadline, state: Mutex::default(), dismissal: Condvar::new() }
    }

    /// Runs on its own thread until it is dismissed.
    pub fn keep_watch(&self) {
        let mut over_before = false;
        loop {
            let (state, _) = self
                .dismissal
                .wait_timeout_while(lock(&self.state), TICK, |state| !state.dismissed)
                .unwrap_or_else(PoisonError::into_inner);
            if state.dismissed {
                return;
            }
            let now = Instant::now();
            for (&hook, _) in state.hooks.iter().filter(|(_, deadline)| now >= **deadline) {
                let _ = kill(hook, Signal::SIGKILL);
            }
            let waited_enough =
                state.root_ended.map(|ended| now >= self.deadline.min(ended + seconds(self.limits.linger_seconds)));
            let must_end = state.tripped.is_some() || waited_enough == Some(true);
            drop(state);

            // Between fork and exec a child counts its parent's memory again, so one sample is not enough.
            let over = resident_bytes() > u64::from(self.limits.memory_mib) * MIB;
            if must_end {
                harden::kill_workload();
            } else if waited_enough.is_none() && now >= self.deadline {
                self.trip(Limit::Time);
            } else if over && over_before {
                self.trip(Limit::Memory);
            } else if disk_is_full() {
                self.trip(Limit::Disk);
            }
            over_before = over;
        }
    }

    pub fn dismiss(&self) {
        let mut state = lock(&self.state);
        state.dismissed = true;
        state.tripped = state.tripped.or(disk_is_full().then_some(Limit::Disk));
        self.dismissal.notify_all();
    }

    pub fn trip(&self, limit: Limit) {
        lock(&self.state).tripped.get_or_insert(limit);
        harden::kill_workload();
    }

    pub fn tripped(&self) -> Option<Limit> {
        lock(&self.state).tripped
    }

    /// Counts output, and says whether it is still within the limit.
    pub fn printed(&self, bytes: usize) -> bool {
        let within = {
            let mut state = lock(&self.state);
            state.printed += bytes as u64;
            state.printed <= u64::from(self.limits.output_mib) * MIB
        };
        if !within {
            self.trip(Limit::Output);
        }
        within
    }

    /// From now on, surviving children have a bounded time.
    pub fn root_ended(&self) {
        lock(&self.state).root_ended = Some(Instant::now());
    }

    pub fn hook_started(&self, root: Pid) {
        lock(&self.state).hooks.insert(root, Instant::now() + seconds(self.limits.hook_seconds));
    }

    /// The limit that ended this hook, if one did.
    pub fn hook_ended(&self, root: Pid) -> Option<Limit> {
        let mut state = lock(&self.state);
        let overdue = state.hooks.remove(&root).is_some_and(|deadline| Instant::now() >= deadline);
        state.tripped.or(overdue.then_some(Limit::Time)).or(disk_is_full().then_some(Limit::Disk))
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

fn disk_is_full() -> bool {
    statvfs("/workspace").is_ok_and(|disk| disk.blocks_available() == 0 || disk.files_available() == 0)
}

/// The workload's own memory. Pages of programs and libraries are shared with the host, and do not count.
fn resident_bytes() -> u64 {
    let is_workload = |entry: &fs::DirEntry| {
        entry.file_name().to_str().and_then(|id| id.parse::<u32>().ok()).is_some_and(|id| id > 1)
    };
    let kib = |line: &str| {
        line.strip_prefix("RssAnon:").or(line.strip_prefix("RssShmem:"))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    let statuses = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter(is_workload)
        .flat_map(|entry| fs::read(entry.path().join("status")));
    statuses.map(|status| String::from_utf8_lossy(&status).lines().filter_map(kib).sum::<u64>()).sum::<u64>() * 1024
}
