//! Tells when a workload only waits.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// An application that has hardly computed for this long has finished starting.
pub const IDLE_TIME: Duration = Duration::from_secs(2);
/// Hundredths of a second of processor time, which timers and file watchers take in an idle server.
const IDLE_TICKS: u64 = 3;
const SAMPLE_TIME: Duration = Duration::from_millis(100);

/// Counts the time since the workload last computed.
pub struct IdleClock {
    idle_time: Duration,
    since: Instant,
    ticks: u64,
    deadline: Instant,
}

impl IdleClock {
    /// `longest` bounds the wait for a workload that never rests.
    pub fn new(idle_time: Duration, longest: Duration) -> Self {
        let now = Instant::now();
        Self { idle_time, since: now, ticks: workload_activity().ticks, deadline: now + longest }
    }

    pub fn is_overdue(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Takes a sample, and says whether the workload has rested for long enough.
    pub fn is_idle(&mut self) -> bool {
        let now = workload_activity();
        if now.is_runnable || now.ticks.abs_diff(self.ticks) > IDLE_TICKS {
            (self.since, self.ticks) = (Instant::now(), now.ticks);
        }
        self.since.elapsed() >= self.idle_time
    }
}

/// Also returns when the workload has ended, or `is_ready` says so.
pub fn wait_until_idle(ended: &Receiver<()>, is_ready: &mut dyn FnMut() -> bool) {
    // The job's own limit ends the wait.
    let mut clock = IdleClock::new(IDLE_TIME, Duration::ZERO);
    while ended.recv_timeout(SAMPLE_TIME) == Err(RecvTimeoutError::Timeout) && !is_ready() && !clock.is_idle() {}
}

#[derive(Default)]
struct Activity {
    /// The processor time that its processes have used.
    ticks: u64,
    /// One of them waits for a processor, the disk or the tracer.
    is_runnable: bool,
}

fn workload_activity() -> Activity {
    let mut activity = Activity::default();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        // The hands are the cell's first process.
        if entry.file_name().to_str().and_then(|id| id.parse::<u32>().ok()).is_none_or(|id| id == 1) {
            continue;
        }
        let line = std::fs::read(entry.path().join("stat")).unwrap_or_default();
        let line = String::from_utf8_lossy(&line);
        // The process's name comes before these, and may hold anything.
        let fields: Vec<&str> = line.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
        activity.is_runnable |= matches!(fields.first(), Some(&("R" | "D" | "t")));
        let user_and_system = fields.iter().skip(11).take(2);
        activity.ticks += user_and_system.filter_map(|ticks| ticks.parse::<u64>().ok()).sum::<u64>();
    }
    activity
}
