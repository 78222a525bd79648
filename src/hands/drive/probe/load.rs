//! Runs a loader on a list of packages. One that hangs or crashes it costs only its own turn.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::harness::Workshop;
use super::turn::{Depth, Turn, WORD};
use super::{arguments, earlier, examples, proof, wallets};
use crate::common::domain::{
    Actor, Behaviour, FinishedTurn, GapReason, Limit, Origin, Outcome, Owner, PackageId, Probe, ReportedGap, Step,
    listed,
};
use crate::hands::drive::context::CI_VARIABLES;
use crate::hands::drive::loader::{Importer, Loader, Program, Script};
use crate::hands::drive::{DriverContext, TOOLS};
use crate::hands::files;
use crate::hands::tracer::{Job, Label, TURNS, Turns};

/// What a command or a call does to its own folder is its job, so it gets an empty one.
const SCRATCH: &str = "/tmp/work";
/// Where a loader lists the exports of the subjects that it is given no trials for, a line of JSON for each.
pub const EXPORTS: &str = "/workspace/.tools/exports";
/// Blind calls start workers that never end.
const SHORT_LINGER: Duration = Duration::from_secs(3);
/// What a call or a command has sent is through by this many turns later.
const RECENT_TURNS: usize = 32;

/// Who did what, without the details.
pub type DedupKeys = HashSet<(Origin, Behaviour)>;

/// One probe, with all its runs.
pub struct Round<'a> {
    pub context: &'a mut DriverContext,
    launcher: Launcher<'a>,
    pub probe: Probe,
    /// For a proof, the calls to make, by each subject's first entry.
    pub trials: HashMap<String, Value>,
    /// The host is told of each turn that ends, so that a later review need not take it again.
    notes_turns: bool,
    stalled: Vec<Owner>,
    partial: Vec<Owner>,
    /// These could not be loaded, or no harness could be built for them.
    unstarted: Vec<Owner>,
}

enum Launcher<'a> {
    Script(&'a Script),
    Harness(Workshop<'a>),
    Importer(&'a Importer),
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
    pub fn new(context: &'a mut DriverContext, loader: &'a Loader, probe: Probe) -> Self {
        let launcher = match &loader.program {
            Program::Script(script) => Launcher::Script(script),
            Program::Importer(importer) => Launcher::Importer(importer),
            Program::Harness(harness) => Launcher::Harness(Workshop::new(*harness)),
        };
        Self {
            context,
            launcher,
            probe,
            trials: HashMap::new(),
            notes_turns: false,
            stalled: Vec::new(),
            partial: Vec::new(),
            unstarted: Vec::new(),
        }
    }

    /// Whether a package is worth a turn. A compiled one is not if it offers nothing to call.
    pub fn has_work(&mut self, turn: &Turn) -> bool {
        match &mut self.launcher {
            Launcher::Harness(workshop) if !self.context.runner.time_left().is_zero() => workshop.has_calls(turn),
            _ => true,
        }
    }

    /// Counts the turns that an earlier review has taken as done, and gives the others.
    pub fn without_quiet_turns<'t>(&mut self, turns: Vec<Turn<'t>>) -> Vec<Turn<'t>> {
        earlier::refresh(self.context);
        self.notes_turns = true;
        let mut others = Vec::new();
        for turn in turns {
            let Some(quiet) = self.context.probes.earlier.quiet(&turn).cloned() else {
                others.push(turn);
                continue;
            };
            if quiet.is_partial {
                self.partial.push(turn.subject.owner.clone());
            }
            self.context.log.count_probed(1);
            self.note_loading(&turn.subject.owner, None);
            self.context.log.note_carried_turn(quiet);
        }
        others
    }

    fn note_turn(&mut self, turn: &Turn, is_partial: bool) {
        // A command that did not end may do so the next time.
        let is_stalled = is_partial && self.probe == Probe::Commands;
        let key = self.context.probes.earlier.key(turn);
        if let (Some(package), Some(key), false) = (turn.subject.owner.package(), key, is_stalled) {
            self.context.log.note_turn(FinishedTurn { package: package.clone(), key, is_partial });
        }
    }

    /// Probes each package once and records its coverage. It stops when only `kept` is left of the time, and returns what
    /// was seen and the packages that it did not reach.
    pub fn take<'t>(
        &mut self,
        mut turns: &'t [Turn<'t>],
        origin: Origin,
        kept: Duration,
    ) -> Result<(DedupKeys, &'t [Turn<'t>])> {
        let owner = |turn: &Turn| turn.subject.owner.clone();
        self.context.runner.watch.recorder.take_dedup_keys();
        while !turns.is_empty() && self.context.runner.time_left() > kept {
            let ready = self.prepare(turns)?;
            if ready == 0 {
                if self.context.runner.time_left() > kept {
                    self.unstarted.push(owner(&turns[0]));
                    turns = &turns[1..];
                }
                continue;
            }
            let job = self.job(&turns[..ready], &origin)?;
            let finished = self.context.run_for(&job, self.context.runner.time_left().saturating_sub(kept))?;
            let (done, rest) = turns[..ready].split_at(finished.progress.started.saturating_sub(1));
            if let Launcher::Harness(workshop) = &mut self.launcher {
                workshop.count_calls(done);
            }
            let left_something_running = rest.is_empty() && matches!(finished.outcome, Outcome::CutOff(_));
            let may_be_kept = self.notes_turns && !left_something_running && self.context.runner.time_left() > kept;
            self.context.log.count_probed(done.len());
            for (at, turn) in done.iter().enumerate() {
                let is_partial = finished.progress.partial.contains(&at)
                    || (self.probe == Probe::Import && turn.subject.entries.len() > turn.depth.entries());
                if is_partial {
                    // Every command is started, so one that is partial did not end in its time.
                    let cut_short = if self.probe == Probe::Commands { &mut self.stalled } else { &mut self.partial };
                    cut_short.push(owner(turn));
                }
                let error = finished.progress.failed.get(&at);
                self.note_loading(&turn.subject.owner, error);
                if may_be_kept && error.is_none() {
                    self.note_turn(turn, is_partial);
                }
            }
            if left_something_running {
                self.context.log.gap(ReportedGap::new(Step::Probes, GapReason::Stalled, "a timer or a thread"));
            }
            if let (Probe::Import, Outcome::CutOff(_), true) = (self.probe, finished.outcome, finished.is_output_cut)
                && let Some(package) = rest.first().and_then(|turn| turn.subject.owner.package())
            {
                self.note_flood(package, &origin);
            }
            // What ended the loader may have been started by an earlier package, so a crash gets a second try.
            let is_culprit = done.is_empty() || finished.outcome == Outcome::CutOff(Limit::Time);
            let lost = match finished.progress.started {
                _ if self.context.runner.time_left() <= kept => 0,
                0 => rest.len(),
                _ => usize::from(is_culprit).min(rest.len()),
            };
            // Their timers and requests ended with the loader.
            if !done.is_empty() && !rest.is_empty() {
                let recent = if self.probe == Probe::Import { 0 } else { done.len().saturating_sub(RECENT_TURNS) };
                self.context.run_for(
                    &self.job(&done[recent..], &origin)?,
                    self.context.runner.time_left().saturating_sub(kept) / 2,
                )?;
            }
            self.stalled.extend(rest[..lost].iter().map(owner));
            turns = &turns[done.len() + lost..];
        }
        Ok((self.context.runner.watch.recorder.take_dedup_keys(), turns))
    }

    /// A package that could be imported, and then fails to load for its calls or its proofs, has not been called.
    fn note_loading(&mut self, owner: &Owner, error: Option<&String>) {
        let is_on_linux = self.context.probes.conditions.platform.is_none();
        match (self.probe, error) {
            (Probe::Import, Some(error)) => self.context.name_failed_import(owner, error),
            (Probe::Import, None) if is_on_linux => drop(self.context.probes.loaded.insert(owner.clone())),
            (Probe::Calls | Probe::Proofs, Some(_)) if is_on_linux && self.context.probes.loaded.contains(owner) => {
                self.unstarted.push(owner.clone());
            }
            // Only a proof loads the modules that nothing installs.
            (Probe::Proofs, Some(_)) if *owner == Owner::Project => self.unstarted.push(owner.clone()),
            _ => {}
        }
    }

    /// Among others, it is only the likeliest: an earlier package may have printed, and this one be slow.
    fn note_flood(&self, package: &PackageId, origin: &Origin) {
        let origin =
            if origin.package() == Some(package) { origin.clone() } else { Origin::Among(Some(package.clone())) };
        self.context.runner.watch.recorder.record(&Actor { origin, tool: None, chain: Vec::new() }, Behaviour::Flooded);
    }

    /// Runs some of them once more, to see who does what.
    pub fn again(&mut self, mut turns: &[Turn], origin: &Origin) -> Result<DedupKeys> {
        while !turns.is_empty() && !self.context.runner.time_left().is_zero() {
            let ready = self.prepare(turns)?;
            if ready > 0 {
                self.context.run_for(&self.job(&turns[..ready], origin)?, self.context.runner.time_left())?;
            }
            turns = &turns[ready.max(1)..];
        }
        Ok(self.context.runner.watch.recorder.take_dedup_keys())
    }

    pub fn close(self, unreached: &[Turn]) {
        self.context.log.leave_out(GapReason::Stalled, self.stalled);
        self.context.log.leave_out(GapReason::NeverStarted, self.unstarted);
        self.context
            .log
            .leave_out(GapReason::CutOff(Limit::Time), unreached.iter().map(|it| it.subject.owner.clone()).collect());
        let mut names: Vec<String> = self.partial.iter().map(Owner::to_string).collect();
        if let Launcher::Harness(workshop) = self.launcher {
            names.extend(workshop.left_out());
        }
        if !names.is_empty() {
            self.context.log.gap(ReportedGap::new(Step::Probes, GapReason::Oversized, listed(&names, 40)));
        }
    }

    /// Says how many of these turns, from the first on, one process can now take.
    fn prepare(&mut self, turns: &[Turn]) -> Result<usize> {
        match &mut self.launcher {
            Launcher::Script(_) | Launcher::Importer(_) => Ok(turns.len()),
            Launcher::Harness(workshop) => workshop.build(self.context, turns),
        }
    }

    fn job(&self, turns: &[Turn], origin: &Origin) -> Result<Job> {
        let job = match &self.launcher {
            Launcher::Script(script) => self.script_job(script, turns)?,
            Launcher::Importer(importer) => importer_job(importer, turns),
            Launcher::Harness(workshop) => workshop.job(self.context, turns),
        };
        let mut job = self.context.probes.under_conditions(job);
        job.label = Label::Code(origin.clone());
        let owners = turns.iter().map(|turn| turn.subject.owner.clone()).collect();
        job.manner.turns = Some(Turns { owners, patience: self.context.patience() });
        let _ = std::fs::remove_dir_all(SCRATCH);
        let _ = std::fs::create_dir(SCRATCH);
        if self.probe != Probe::Import {
            (job.folder, job.manner.linger) = (SCRATCH.into(), Some(SHORT_LINGER));
        }
        Ok(job)
    }

    fn script_job(&self, script: &Script, turns: &[Turn]) -> Result<Job> {
        let mut plan = json!({
            "turns": TURNS,
            "word": *WORD,
            "scratch": SCRATCH,
            "patience": self.context.patience().as_secs_f32(),
            "ci": Value::from_iter(CI_VARIABLES),
            "subjects": Value::from_iter(turns.iter().map(|turn| self.describe(turn))),
        });
        if self.probe == Probe::Calls {
            plan["arguments"] = arguments::rules();
            plan["wallets"] = wallets::rules(&self.context.home);
        }
        if self.probe == Probe::Proofs {
            plan["exports"] = EXPORTS.into();
        }
        // Written anew each time, since the code that has run could change them. If it has put something in their
        // way, the loader does not start, and its packages are named.
        for file in [&script.main, &script.guide, &script.prover] {
            let _ = files::write(&Path::new(TOOLS).join(file.name), file.text, 0o644);
        }
        let main = Path::new(TOOLS).join(script.main.name);
        let _ = files::write(&main.with_extension("json"), serde_json::to_vec(&plan)?, 0o644);

        let mut job = script.interpreter.clone();
        job.arguments.extend([main.display().to_string(), self.probe.to_string()]);
        if self.probe == Probe::Proofs {
            proof::give_markers(&mut job);
        }
        Ok(job)
    }

    fn describe(&self, Turn { subject, depth }: &Turn) -> Value {
        let is_guided = self.probe == Probe::Calls && *depth > Depth::Transitive;
        json!({
            "name": subject.owner.package().map_or("", |package| package.name.as_str()),
            "entries": &subject.entries[..subject.entries.len().min(depth.entries())],
            "commands": subject.commands,
            "thorough": *depth == Depth::Thorough,
            "guided": is_guided,
            "folder": subject.folder.to_string_lossy(),
            "trials": subject.entries.first().and_then(|entry| self.trials.get(entry)),
            "examples": if is_guided { examples::read(&subject.folder) } else { examples::Examples::new() },
        })
    }
}

fn importer_job(importer: &Importer, turns: &[Turn]) -> Job {
    let line =
        |Turn { subject, depth }: &Turn| subject.entries[..subject.entries.len().min(depth.entries())].join("\t");
    let plan = Vec::from_iter([TURNS.to_owned()].into_iter().chain(turns.iter().map(line))).join("\n");
    let place = Path::new(TOOLS).join("imports.plan");
    // If code that has run has put something in its way, the importer does not start, and its packages are named.
    let _ = files::write(&place, plan, 0o644);
    let mut job = importer.job.clone();
    job.arguments.push(place.display().to_string());
    job
}
