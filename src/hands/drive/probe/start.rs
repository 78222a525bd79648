//! Starts the project's application, and ends it once it only waits.

use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError, channel};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::common::domain::{GapReason, Limit, Outcome};
use crate::common::wire::Aim;
use crate::hands::drive::context::Start;
use crate::hands::drive::{Driver, DriverContext};
use crate::hands::harden;
use crate::hands::tracer::{Finished, Job};

const MAX_SCRIPTS: usize = 12;
/// An application that has hardly computed for this long has finished starting.
const IDLE_TIME: Duration = Duration::from_secs(2);
/// Hundredths of a second of processor time, which timers and file watchers take in an idle server.
const IDLE_TICKS: u64 = 3;
const SAMPLE_TIME: Duration = Duration::from_millis(100);

pub fn run(context: &mut DriverContext, driver: &dyn Driver, aim: &Aim) -> Result<Outcome> {
    let mut scripts = if aim.takes(None) { driver.start_scripts(context) } else { Vec::new() };
    if scripts.is_empty() {
        return Ok(Outcome::Empty);
    }
    let surplus = scripts.split_off(scripts.len().min(MAX_SCRIPTS));
    let (mut unstarted, mut unreached) = (Vec::new(), Vec::new());
    for script in scripts {
        if context.runner.time_left() < IDLE_TIME.min(context.patience()) {
            unreached.push(script.name);
            continue;
        }
        let (job, time) = (context.probes.under_conditions(script.job), context.patience());
        let (finished, _) = run_beside(context, &job, time, |ended| wait_until_idle(ended, &mut || false))?;
        if finished.start() != Start::Ran {
            unstarted.push(script.name);
        } else if !script.is_preparation {
            context.log.count_probed(1);
        }
    }
    context.log.leave_out_named(GapReason::NeverStarted, unstarted);
    context.log.leave_out_named(GapReason::CutOff(Limit::Time), unreached);
    context.log.leave_out_named(GapReason::Oversized, surplus.into_iter().map(|script| script.name).collect());
    Ok(Outcome::Passed)
}

/// Runs a job, and ends it when `beside` returns. That is told when the job has ended by itself.
pub fn run_beside<T: Send>(
    context: &mut DriverContext,
    job: &Job,
    time: Duration,
    beside: impl FnOnce(&Receiver<()>) -> T + Send,
) -> Result<(Finished, Option<T>)> {
    let (running, ended) = channel::<()>();
    std::thread::scope(|threads| {
        let thread = threads.spawn(move || {
            let result = beside(&ended);
            if ended.try_recv() == Err(TryRecvError::Empty) {
                harden::kill_workload();
            }
            result
        });
        let finished = context.run_for(job, time);
        drop(running);
        Ok((finished?, thread.join().ok()))
    })
}

/// Also returns when the workload has ended, or `is_ready` says so.
pub fn wait_until_idle(ended: &Receiver<()>, is_ready: &mut dyn FnMut() -> bool) {
    let (mut since, mut ticks) = (Instant::now(), 0);
    while ended.recv_timeout(SAMPLE_TIME) == Err(RecvTimeoutError::Timeout) && !is_ready() {
        let now = workload_activity();
        if now.is_runnable || now.ticks.abs_diff(ticks) > IDLE_TICKS {
            (since, ticks) = (Instant::now(), now.ticks);
        } else if since.elapsed() >= IDLE_TIME {
            return;
        }
    }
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
