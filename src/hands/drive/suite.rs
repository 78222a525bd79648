//! Reports what came of a test command. Its exit status does not tell a suite that passed from one without tests, nor
//! one that failed from one that never started.

use super::DriverContext;
use super::context::Start;
use crate::common::domain::Outcome;
use crate::common::rules::signs::Sign;
use crate::hands::tracer::{Finished, Job};

/// What a driver can tell from the way in which its own kind of test command works.
#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    None,
    NoTests,
    NeverStarted,
}

/// Enters a finished test command in the step's log, and gives its outcome.
pub fn account_for(context: &mut DriverContext, job: &Job, finished: &Finished, hint: Hint) -> Outcome {
    context.log.keep_output(finished);
    if matches!(finished.outcome, Outcome::CutOff(_)) {
        return finished.outcome;
    }
    let shows = |sign: Sign| sign.is_in(&finished.output);
    let some_ran = shows(Sign::TestsRan);
    let lacked_runner = match finished.start() {
        Start::Ran => false,
        // A suite of shell scripts may look for tools that it can do without.
        Start::Skipped => !finished.starts.ran_shell_script,
        Start::Never => true,
    };
    if (lacked_runner && !some_ran) || shows(Sign::TestsNotStarted) {
        context.log.name_unstarted(job, finished);
        return if some_ran || finished.outcome != Outcome::Passed { finished.outcome } else { Outcome::NotRun };
    }
    if some_ran {
        return finished.outcome;
    }
    // Only the end of a long output is kept, and tests may have run before that.
    if hint == Hint::NoTests || (shows(Sign::NoTests) && !finished.is_output_cut) {
        return Outcome::Empty;
    }
    if hint == Hint::NeverStarted {
        context.log.name_unstarted(job, finished);
    }
    finished.outcome
}
