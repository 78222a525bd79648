//! Runs a loader on a list of packages. One that hangs or crashes it costs only its own turn.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Depth, Loader, Turn, WORD};
use crate::domain::{Behaviour, GapReason, Limit, Origin, Outcome, PackageId, Probe, Shortfall, Step, listed};
use crate::hands::drive::bench::CI_VARIABLES;
use crate::hands::drive::{Bench, TOOLS};
use crate::hands::files;
use crate::hands::tracer::{Job, Label, TURNS, Turns};

/// What a command or a call does to its own folder is its job, so it gets an empty one.
const SCRATCH: &str = "/tmp/work";
/// Blind calls start workers that never end.
const SHORT_LINGER: Duration = Duration::from_secs(3);
/// What a call or a command has sent is through by this many turns later.
const RECENT_TURNS: usize = 32;

/// Who did what, without the details.
pub type Gists = HashSet<(Origin, Behaviour)>;

/// One probe, with all its runs.
pub struct Round<'a> {
    pub bench: &'a mut Bench,
    loader: &'a Loader,
    pub probe: Probe,
    stalled: Vec<Option<PackageId>>,
    partial: Vec<Option<PackageId>>,
}

impl Depth {
    fn entries(self) -> usize {
        match self {
            Self::Transitive => 8,
            Self::Direct | Self::Changed => 64,
            Self::Thorough => 1024,
        }
    }
}

impl<'a> Round<'a> {
    pub fn new(bench: &'a mut Bench, loader: &'a Loader, probe: Probe) -> Self {
        Self { bench, loader, probe, stalled: Vec::new(), partial: Vec::new() }
    }

    /// Gives each its first turn, and enters that in the account, until only the `kept` time is left. Gives back what was
    /// seen, and those that it did not reach.
    pub fn take<'t>(
        &mut self,
        mut turns: &'t [Turn<'t>],
        origin: Origin,
        kept: Duration,
    ) -> Result<(Gists, &'t [Turn<'t>])> {
        let package = |turn: &Turn| turn.subject.package.clone();
        self.bench.watch.recorder.take_gists();
        while !turns.is_empty() && self.bench.time_left() > kept {
            let finished =
                self.bench.run_for(&self.job(turns, &origin)?, self.bench.time_left().saturating_sub(kept))?;
            let (done, rest) = turns.split_at(finished.progress.started.saturating_sub(1));
            let is_partial = |(at, turn): &(usize, &Turn)| {
                finished.progress.partial.contains(at)
                    || (self.probe == Probe::Import && turn.subject.entries.len() > turn.depth.entries())
            };
            self.partial.extend(done.iter().enumerate().filter(is_partial).map(|(_, turn)| package(turn)));
            self.bench.count_probed(done.len());
            if self.probe == Probe::Import {
                for (&at, error) in finished.progress.failed.range(..done.len()) {
                    self.bench.name_failed_import(package(&done[at]), error);
                }
            }
            if rest.is_empty() && matches!(finished.outcome, Outcome::CutOff(_)) {
                self.bench.gap(Shortfall::new(Step::Probes, GapReason::Stalled, "a timer or a thread"));
            }
            // What ended the loader may have been started by an earlier package, so a crash gets a second try.
            let is_culprit = done.is_empty() || finished.outcome == Outcome::CutOff(Limit::Time);
            let lost = match finished.progress.started {
                _ if self.bench.time_left() <= kept => 0,
                0 => rest.len(),
                _ => usize::from(is_culprit).min(rest.len()),
            };
            // Their timers and requests ended with the loader.
            if !done.is_empty() && !rest.is_empty() {
                let recent = if self.probe == Probe::Import { 0 } else { done.len().saturating_sub(RECENT_TURNS) };
                self.bench
                    .run_for(&self.job(&done[recent..], &origin)?, self.bench.time_left().saturating_sub(kept) / 2)?;
            }
            self.stalled.extend(rest[..lost].iter().map(package));
            turns = &rest[lost..];
        }
        Ok((self.bench.watch.recorder.take_gists(), turns))
    }

    /// Runs some of them once more, to see who does what.
    pub fn again(&mut self, turns: &[Turn], origin: &Origin) -> Result<Gists> {
        self.bench.run_for(&self.job(turns, origin)?, self.bench.time_left())?;
        Ok(self.bench.watch.recorder.take_gists())
    }

    pub fn close(self, unreached: &[Turn]) {
        self.bench.leave_out(GapReason::Stalled, self.stalled.iter().map(Option::as_ref).collect());
        self.bench.leave_out(
            GapReason::CutOff(Limit::Time),
            unreached.iter().map(|it| it.subject.package.as_ref()).collect(),
        );
        let names: Vec<String> = self.partial.iter().map(|it| PackageId::or_project(it.as_ref())).collect();
        if !names.is_empty() {
            self.bench.gap(Shortfall::new(Step::Probes, GapReason::Oversized, listed(&names, 40)));
        }
    }

    fn job(&self, turns: &[Turn], origin: &Origin) -> Result<Job> {
        let (patience, (name, text)) = (self.bench.patience(), self.loader.script);
        let describe = |Turn { subject, depth }: &Turn| {
            let entries = &subject.entries[..subject.entries.len().min(depth.entries())];
            json!({ "entries": entries, "commands": subject.commands, "thorough": *depth == Depth::Thorough })
        };
        let plan = json!({
            "turns": TURNS,
            "word": *WORD,
            "scratch": SCRATCH,
            "patience": patience.as_secs_f32(),
            "ci": Value::from_iter(CI_VARIABLES),
            "subjects": Value::from_iter(turns.iter().map(describe)),
        });
        // Written anew each time, since the code that has run could change them. If it has put something in their
        // way, the loader does not start, and its packages are named.
        let script = Path::new(TOOLS).join(name);
        let _ = files::write(&script, text, 0o644);
        let _ = files::write(&script.with_extension("json"), serde_json::to_vec(&plan)?, 0o644);

        let mut job = self.bench.under_conditions(self.loader.interpreter.clone());
        job.arguments.extend([script.display().to_string(), self.probe.to_string()]);
        job.label = Label::Code(origin.clone());
        let packages = turns.iter().map(|turn| turn.subject.package.clone()).collect();
        job.manner.turns = Some(Turns { packages, patience });
        let _ = std::fs::remove_dir_all(SCRATCH);
        let _ = std::fs::create_dir(SCRATCH);
        if self.probe != Probe::Import {
            (job.folder, job.manner.linger) = (SCRATCH.into(), Some(SHORT_LINGER));
        }
        Ok(job)
    }
}
