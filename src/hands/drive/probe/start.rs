//! Starts the project's application, and ends it once it only waits.

use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::Duration;

use anyhow::Result;

use super::idle::{IDLE_TIME, wait_until_idle};
use crate::common::domain::{GapReason, Limit, Outcome};
use crate::common::wire::Aim;
use crate::hands::drive::context::Start;
use crate::hands::drive::{Driver, DriverContext};
use crate::hands::harden;
use crate::hands::tracer::{Finished, Job};

const MAX_SCRIPTS: usize = 12;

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
