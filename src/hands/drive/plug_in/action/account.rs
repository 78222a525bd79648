//! Runs a step, and keeps the account of how far it got.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::runner::{Runner, StepResult, Variables};
use super::steps::Use;
use crate::common::domain::{GapReason, Limit, Origin, Outcome, Untrusted};
use crate::hands::drive::context::Start;
use crate::hands::drive::plug_in::Round;

/// What Node prints when a file cannot be loaded.
const LOAD_ERRORS: [&str; 3] = ["Error: Cannot find module", "ERR_MODULE_NOT_FOUND", "\nSyntaxError: "];
const REASON_BYTES: usize = 200;

pub struct Step<'a> {
    pub name: &'a str,
    pub origin: Origin,
    pub folder: &'a Path,
    pub variables: Variables,
    /// Its `if` holds.
    pub is_due: bool,
}

/// Each step that has run. One that has failed every time, before it asked for any host, has its last words.
pub type EarlyFailures = BTreeMap<String, Option<String>>;

impl Runner<'_> {
    pub(super) fn run_and_enter(&mut self, one: &Use, step: Step, command: &[&str]) -> Result<StepResult> {
        let (name, has_time) = (step.name, !self.context.runner.time_left().is_zero());
        let result = self.run_step(step.origin, command, step.folder, &step.variables)?;
        let StepResult { finished, log, .. } = &result;
        // A step that was ended because it only waited has no exit code.
        let has_failed = matches!(finished.outcome, Outcome::Failed(_)) && finished.exit_code.is_some();
        let is_node = command[0].ends_with("/node");
        let load_error = LOAD_ERRORS.iter().find_map(|error| log.find(error)).filter(|_| has_failed && is_node);
        let last_words = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        if !has_time {
            self.leave_out(one, name, GapReason::CutOff(Limit::Time), "");
        } else if finished.outcome == Outcome::NotRun {
            self.leave_out(one, name, GapReason::NeverStarted, &finished.output);
        } else if let Some(at) = load_error {
            self.leave_out(
                one,
                name,
                GapReason::NeverStarted,
                log[at..].trim_start().lines().next().unwrap_or_default(),
            );
        } else {
            let (seen, lacks_program) = (self.witness.take(), finished.start() == Start::Never);
            let is_early = has_failed && step.is_due && seen.hosts.is_empty() && !lacks_program;
            let words = self.early_failures.entry(label(one, name, "")).or_insert(Some(label(one, name, last_words)));
            words.take_if(|_| !is_early);
            self.witness.enter(&format!("{}{name}", one.trail), seen);
            if let Outcome::CutOff(limit) = finished.outcome {
                self.leave_out(one, name, GapReason::CutOff(limit), "");
            } else if lacks_program {
                self.leave_out(one, name, GapReason::NeverStarted, last_words);
            }
        }
        Ok(result)
    }

    /// The later rounds repeat the first one's gaps, or owe theirs to a stand-in.
    pub(super) fn leave_out(&mut self, one: &Use, step: &str, reason: GapReason, why: &str) {
        self.witness.operation(&format!("{}{step}", one.trail));
        if self.round == Round::First || (self.round == Round::Later && reason == GapReason::CutOff(Limit::Time)) {
            self.context.log.leave_out_named(reason, vec![label(one, step, why)]);
        }
    }
}

/// How a gap names a step.
fn label(one: &Use, step: &str, why: &str) -> String {
    let why =
        if why.is_empty() { String::new() } else { format!(" ({})", Untrusted::new(why).cut(REASON_BYTES).text()) };
    format!("{}: {step}{why}", one.action.name())
}
