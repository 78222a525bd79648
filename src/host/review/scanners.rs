//! Runs the policy's scanners, one after another and each in a cell of its own.

use std::fs::File;
use std::path::PathBuf;
use std::time::Instant;

use super::cell_pool::CellPool;
use super::context::{Context, milliseconds};
use super::session::{Exchange, GRACE, Retry, Stopped, answered, ran, stopped};
use crate::common::domain::{
    Action, Fact, Finding, GapReason, Limit, Outcome, ReportedGap, Scanned, ScannerJob, ScannerRun, Step,
};
use crate::common::wire::{Order, Ran};
use crate::host::audit::Entry;
use crate::host::cell::program::HostProgram;
use crate::host::judge;
use crate::host::policy::{Permit, Scanner};

/// All that came of one scanner.
pub struct ScannerRecord {
    pub run: ScannerRun,
    pub findings: Vec<Finding>,
    pub gaps: Vec<ReportedGap>,
}

/// Runs the scanners that are wanted on `files`, which is the target as a tar archive if the intake could send it.
pub async fn run(
    context: &Context,
    pool: &CellPool,
    files: Option<&File>,
    is_wanted: impl Fn(&Scanner) -> bool,
) -> Vec<ScannerRecord> {
    let wanted: Vec<_> = (0..).zip(&context.policy.scanners).filter(|(_, scanner)| is_wanted(scanner)).collect();
    let (mut gate, mut records) = (context.gate(None), Vec::new());
    for (done, &(number, scanner)) in wanted.iter().enumerate() {
        context.progress(&format!("Running the scanner {}", scanner.name));
        let (action, began) = (Action::RunScanner(number), Instant::now());
        let mut exchange = Exchange { send: files, ..Exchange::default() };
        let result = match context.decide(&mut gate, action, wanted.len() - done - 1) {
            Ok(permit) => run_in_cell(context, pool, scanner, &permit, &mut exchange).await,
            Err(_) => Err(Stopped::new(GapReason::CutOff(Limit::Time), "")),
        };
        let record = record(scanner, result, exchange.scanned, began);
        let flags = exchange.events.iter().map(|(_, event)| &event.behaviour).collect();
        context.audit.record(Entry::Result { fact: Fact::Done { action, outcome: record.run.outcome, flags } });
        records.push(record);
    }
    records
}

/// The exchange has no gateway, so the host refuses whatever the cell asks for.
async fn run_in_cell(
    context: &Context,
    pool: &CellPool,
    scanner: &Scanner,
    permit: &Permit,
    exchange: &mut Exchange<'_>,
) -> Result<Ran, Stopped> {
    if exchange.send.is_none() {
        return Err(Stopped::new(GapReason::Blocked, "the target's files could not be copied"));
    }
    let (job, shown) =
        if pool.uses_images() { (scanner.job.clone(), Vec::new()) } else { on_this_host(context, scanner)? };
    let _room = context.share.room_for_cell().await;
    let shape = context.policy.cells.shape_with(scanner.image.as_deref());
    let mut retry = Retry::default();
    loop {
        let mut session = pool.for_scanner(&shape, &shown).await.map_err(stopped)?;
        let deadline = context.deadline().min(Instant::now() + permit.time());
        let order = Order::RunScanner {
            job: job.clone(),
            selection: context.settings.selection.clone(),
            milliseconds: milliseconds(deadline.saturating_duration_since(Instant::now())),
        };
        // The hands read the SARIF after the tool's own time.
        let answer = session.call(order, deadline + 4 * GRACE, exchange).await;
        let goes_on = retry.is_due(&session);
        session.end().await;
        if !goes_on {
            return answered(answer).and_then(ran);
        }
        exchange.scanned.clear();
    }
}

/// The job with its program's full path, and the paths of the host that a namespace cell needs for it.
fn on_this_host(context: &Context, scanner: &Scanner) -> Result<(ScannerJob, Vec<PathBuf>), Stopped> {
    let missing = |what: String| Stopped::new(GapReason::MissingToolchain, what);
    let mut job = scanner.job.clone();
    let HostProgram { path, mut parts } = HostProgram::find(&job.command[0], &context.search)
        .ok_or_else(|| missing(format!("this machine has no program {}", job.command[0])))?;
    if let Some(absent) = scanner.show.iter().find(|path| !path.exists()) {
        return Err(missing(format!("this machine has no {}, which `show` names", absent.display())));
    }
    parts.extend_from_slice(&scanner.show);
    job.command[0] = path.display().to_string();
    Ok((job, parts))
}

/// Of all that the cell has sent, only its results count. The host gives them their rule, and its gaps their step.
fn record(scanner: &Scanner, result: Result<Ran, Stopped>, scanned: Vec<Scanned>, began: Instant) -> ScannerRecord {
    let gap = |reason, detail| ReportedGap { detail, ..ReportedGap::new(Step::Scanners, reason, "") };
    let (outcome, mut gaps) = match result {
        Ok(ran) => (ran.outcome, ran.reported_gaps.into_iter().map(|it| gap(it.reason, it.detail)).collect()),
        Err(Stopped { reason, detail }) => {
            let outcome = match reason {
                GapReason::CutOff(limit) => Outcome::CutOff(limit),
                GapReason::CellLost | GapReason::Interrupted => Outcome::Abandoned,
                _ => Outcome::NotRun,
            };
            (outcome, vec![ReportedGap::new(Step::Scanners, reason, detail)])
        }
    };
    let results: Vec<_> = scanned
        .into_iter()
        .filter_map(|one| if let Scanned::StaticMatch(it) = one { Some(it) } else { None })
        .collect();
    let sent = results.len();
    let findings = judge::scanners::findings(&scanner.name, scanner.job.level, results);
    if findings.len() < sent {
        gaps.push(ReportedGap::new(Step::Scanners, GapReason::Malformed, "the cell named a place outside the target"));
    }
    if gaps.is_empty() && !matches!(outcome, Outcome::Passed | Outcome::Empty) {
        gaps.push(ReportedGap::new(Step::Scanners, GapReason::Failed, ""));
    }
    let results = u32::try_from(findings.len()).unwrap_or(u32::MAX);
    let run = ScannerRun { name: scanner.name.clone(), outcome, results, milliseconds: milliseconds(began.elapsed()) };
    ScannerRecord { run, findings, gaps }
}
