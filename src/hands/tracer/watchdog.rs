//! Ends a command that passes a limit, and remembers which, so that it never looks like its own end.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::domain::{Limit, Limits, MIB, lock};
use crate::hands::harden;
use crate::hands::resources::ResourceMonitor;

const TICK: Duration = Duration::from_millis(100);

pub struct Watchdog<'a> {
    limits: &'a Limits,
    monitor: &'a ResourceMonitor,
    memory_kills_before: u64,
    deadline: Instant,
    linger: Duration,
    state: Mutex<State>,
    dismissal: Condvar,
}

#[derive(Default)]
struct State {
    tripped: Option<Limit>,
    root_ended: Option<Instant>,
    /// The first process of each running hook, and when it must end.
    hooks: HashMap<Pid, Instant>,
    /// When a probe must have gone on to its next package.
    turn_ends: Option<Instant>,
    printed: u64,
    dismissed: bool,
}

impl<'a> Watchdog<'a> {
    pub fn new(limits: &'a Limits, monitor: &'a ResourceMonitor, deadline: Instant, linger: Option<Duration>) -> Self {
        let linger = seconds(limits.linger_seconds).min(linger.unwrap_or(Duration::MAX));
        let memory_kills_before = monitor.memory_kills();
        Self {
            limits,
            monitor,
            memory_kills_before,
            deadline,
            linger,
            state: Mutex::default(),
            dismissal: Condvar::new(),
        }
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
            let waited_enough = state.root_ended.map(|ended| now >= self.deadline.min(ended + self.linger));
            let must_end = state.tripped.is_some() || waited_enough == Some(true);
            let is_late = now >= self.deadline || state.turn_ends.is_some_and(|end| now >= end);
            drop(state);

            // Between fork and exec a child counts its parent's memory again, so one sample is not enough.
            let over = self.monitor.memory_is_over();
            if must_end {
                harden::kill_workload();
            } else if waited_enough.is_none() && is_late {
                self.trip(Limit::Time);
            } else if over && over_before {
                self.trip(Limit::Memory);
            } else if let Some(limit) = self.exhausted() {
                self.trip(limit);
            }
            over_before = over;
        }
    }

    /// A limit that the kernel has enforced by itself.
    fn exhausted(&self) -> Option<Limit> {
        let was_killed = self.monitor.memory_kills() > self.memory_kills_before;
        was_killed.then_some(Limit::Memory).or_else(|| self.monitor.disk_is_full().then_some(Limit::Disk))
    }

    pub fn dismiss(&self) {
        let mut state = lock(&self.state);
        state.dismissed = true;
        state.tripped = state.tripped.or_else(|| self.exhausted());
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

    pub fn turn_started(&self, patience: Duration) {
        lock(&self.state).turn_ends = Some(Instant::now() + patience);
    }

    pub fn hook_started(&self, root: Pid) {
        lock(&self.state).hooks.insert(root, Instant::now() + seconds(self.limits.hook_seconds));
    }

    /// The limit that ended this hook, if one did.
    pub fn hook_ended(&self, root: Pid) -> Option<Limit> {
        let mut state = lock(&self.state);
        let overdue = state.hooks.remove(&root).is_some_and(|deadline| Instant::now() >= deadline);
        state.tripped.or(overdue.then_some(Limit::Time)).or_else(|| self.exhausted())
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}
