//! Decides whether a finished command got as far as running its program, and names one that did not.

use super::DriverContext;
use crate::common::domain::{GapReason, Outcome, ReportedGap, Step, Untrusted};
use crate::common::rules::signs::Sign;
use crate::hands::tracer::{Finished, Job};

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// Its program ran, or a fallback did. Whether that succeeded is another matter.
    Ran,
    /// No code ran, because the command does without a program that the cell lacks, as in `tool || true`, or because it
    /// would have had to download the program.
    Skipped,
    /// It failed because a program or a script could not be started.
    Never,
}

impl DriverContext {
    /// Enters a hook that ran no program of its own in the account, and gives what it adds to the step's outcome.
    pub(super) fn name_unstarted_hook(&mut self, hook: &Job, finished: &Finished) -> Outcome {
        let origin = hook.label.origin();
        let step = if finished.start() == Start::Never && !hook.is_optional { Step::Hooks } else { Step::Packages };
        let package = origin.package().cloned();
        self.log.gap(finished.as_gap(step, hook).of(package));
        self.probes.unstarted.insert(origin.clone());
        self.log.account.hooks = self.log.account.hooks.saturating_sub(1);
        if step == Step::Hooks { finished.outcome } else { Outcome::Empty }
    }
}

impl Finished {
    pub fn start(&self) -> Start {
        let starts = &self.starts;
        let lacked_program = || starts.had_failed_start || Sign::ProgramNotStarted.is_in(&self.output);
        match self.outcome {
            Outcome::NotRun => Start::Never,
            Outcome::Failed(_) if starts.ends_in_failed_start => Start::Never,
            // The dynamic loader gives up inside the program's own process, and `tool || exit 1` hides the status.
            Outcome::Failed(_) if (starts.ended_as_not_started() || !starts.ran_program) && lacked_program() => {
                Start::Never
            }
            Outcome::Failed(_) | Outcome::Passed if !starts.ran_code && (starts.lacked_package || lacked_program()) => {
                Start::Skipped
            }
            _ => Start::Ran,
        }
    }

    /// The gap has the end of what the command printed, or the command itself if it printed nothing.
    pub(super) fn as_gap(&self, step: Step, job: &Job) -> ReportedGap {
        let detail = match self.output.trim() {
            "" => Untrusted::new(job.arguments.join(" ")),
            output => Untrusted::tail(output),
        };
        ReportedGap { detail, ..ReportedGap::new(step, GapReason::NeverStarted, "") }
    }
}
