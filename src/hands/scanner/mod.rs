//! Runs another tool on a read-only copy of the target, and reads the SARIF that it writes.
//!
//! The target may take the tool over through a settings file or a plug-in. So the tool is a workload like any other,
//! and nothing that it writes is believed before it has been held against the target's files.

mod locations;
mod read_only;
mod sarif;

use std::path::Path;

use anyhow::Result;

use self::sarif::Log;
use super::drive::DriverContext;
use super::tracer::{Finished, Job, Label};
use super::{files, snapshot};
use crate::common::domain::{
    Failure, GapReason, Limit, Origin, Outcome, ReportedGap, Scanned, ScannerJob, Selection, Step, Untrusted,
    decode_text, globs, is_under_glob, listed,
};
use crate::common::rules::RuleId;
use crate::common::wire::{PROJECT, Ran};

/// Where the tool finds the operator's rule files.
const RULES: &str = "/workspace/rules";
/// How many places a gap names.
const MAX_NAMED: usize = 8;

/// The target has been unpacked. Nothing else can run in the cell afterwards.
pub fn run(context: &mut DriverContext, scanner: &ScannerJob, selection: &Selection) -> Result<Ran> {
    let visible = keep_visible_files(scanner, selection)?;
    let wanted = globs("when", &scanner.when).map_err(anyhow::Error::msg)?;
    if !visible.iter().any(|path| scanner.when.is_empty() || is_under_glob(&wanted, path)) {
        return Ok(Ran { outcome: Outcome::Empty, ..Ran::default() });
    }
    for (name, text) in &scanner.rules {
        files::write(&Path::new(RULES).join(name), text, 0o444)?;
    }
    read_only::freeze(Path::new("/workspace"))?;

    let label = Label::Code(Origin::Unit(None));
    let job = Job { label, answers: scanner.output.is_none(), ..context.job(&scanner.command) };
    let finished = context.run_before(&job, 0)?;
    let mut gaps = Vec::from_iter(failure(scanner, &finished));
    // What a tool has reported counts even if it then failed.
    match read_log(scanner, &finished) {
        Ok(log) => gaps.extend(report(context, scanner, log, &visible)),
        Err(why) if gaps.is_empty() => gaps.push(gap_after(&finished, GapReason::Malformed, &why)),
        Err(_) => {}
    }
    let has_failed = gaps.iter().any(|gap| gap.reason != GapReason::Unparsed);
    let outcome = match finished.outcome {
        Outcome::CutOff(_) | Outcome::NotRun => finished.outcome,
        _ if has_failed => Outcome::Failed(Failure::Exit),
        _ => Outcome::Passed,
    };
    Ok(Ran { outcome, reported_gaps: gaps, ..Ran::default() })
}

/// Removes what the tool is not to see, and gives the sorted paths of the rest.
fn keep_visible_files(scanner: &ScannerJob, selection: &Selection) -> Result<Vec<String>> {
    let scope = selection.scope().map_err(anyhow::Error::msg)?;
    let hidden = globs("hide", &scanner.hide).map_err(anyhow::Error::msg)?;
    // Only some reviews have the history, and a tool must give the same results in all.
    let history = Path::new(PROJECT).join(".git");
    if history.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        std::fs::remove_dir_all(history)?;
    }
    snapshot::remove(|path| is_under_glob(&hidden, path) || !scope.admits(path))?;
    snapshot::list()
}

fn failure(scanner: &ScannerJob, finished: &Finished) -> Option<ReportedGap> {
    match (finished.outcome, finished.exit_code) {
        (Outcome::CutOff(limit), _) => Some(gap_after(finished, GapReason::CutOff(limit), "")),
        (Outcome::NotRun, _) => Some(gap_after(finished, GapReason::MissingToolchain, "")),
        (_, Some(code)) if scanner.exit_codes.contains(&code) => None,
        (_, Some(code)) => Some(gap_after(finished, GapReason::Failed, &format!("its exit code was {code}"))),
        (_, None) => Some(gap_after(finished, GapReason::Failed, "a signal ended it")),
    }
}

/// A gap with the end of what the tool printed, and then `cause`.
fn gap_after(finished: &Finished, reason: GapReason, cause: &str) -> ReportedGap {
    let detail = Untrusted::tail(finished.output.trim()).with_line(cause);
    ReportedGap { detail, ..ReportedGap::new(Step::Scanners, reason, "") }
}

fn read_log(scanner: &ScannerJob, finished: &Finished) -> Result<Log, String> {
    let text = match &scanner.output {
        Some(path) => files::text(Path::new(path)).map_err(|error| format!("{path} cannot be read: {error}"))?,
        None => decode_text(&finished.answer),
    };
    sarif::parse(&text).map_err(|error| error.to_string())
}

/// Sends the results that have a place in the target, and gives the gaps for all that is missing.
fn report(context: &DriverContext, scanner: &ScannerJob, mut log: Log, visible: &[String]) -> Vec<ReportedGap> {
    let mut gaps = Vec::new();
    let mut gap = |reason, detail: String| gaps.push(ReportedGap::new(Step::Scanners, reason, detail));
    let most = context.runner.watch.limits.events as usize;
    if log.results.len() > most {
        gap(GapReason::CutOff(Limit::Events), format!("it has {} results", log.results.len()));
        log.results.truncate(most);
    }
    if log.is_unfinished {
        gap(GapReason::Failed, "its SARIF says that it did not finish".into());
    }
    if !log.complaints.is_empty() {
        gap(GapReason::Unparsed, listed(&log.complaints, MAX_NAMED));
    }
    let rule = RuleId::of_scanner(scanner.level);
    let misplaced = locations::place(log.results, visible, rule, |found| context.report(Scanned::StaticMatch(found)));
    if !misplaced.is_empty() {
        gap(GapReason::Malformed, format!("not a line of the target: {}", listed(&misplaced, MAX_NAMED)));
    }
    gaps
}
