//! What the drivers share: a provisioned cell, and a way to run commands in it.

mod account;
mod dependencies;
mod repeat;
mod runner;
mod started;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
pub use repeat::CI_VARIABLES;
pub use started::Start;

use self::account::StepLog;
use self::dependencies::Dependencies;
use self::repeat::ProbeState;
use self::runner::CommandRunner;
pub use self::workspace::UnitWorkspace;
use super::plug_in::GivenDecoys;
use super::toolchain::Fit;
use crate::common::domain::{
    Ecosystem, Failure, GapReason, Host, Limit, Origin, Outcome, ReportedGap, Step, Toolchains, Zone,
};
use crate::common::rules;
use crate::hands::contents::Digests;
use crate::hands::link::Link;
use crate::hands::machine::{
    Installation, Machine, {self},
};
use crate::hands::recorder::Recorder;
use crate::hands::sink::Sink;
use crate::hands::tracer::{Exec, Finished, Job, Label, Labeller, Loads, Manner, Programs, Watch};
use crate::hands::zones::Layout;
use crate::hands::{decoys, files};

/// What a driver works with. Its own methods are those that need several of its parts.
pub struct DriverContext {
    pub runner: CommandRunner,
    pub workspace: UnitWorkspace,
    pub log: StepLog,
    pub probes: ProbeState,
    pub dependencies: Dependencies,
    pub digests: Digests,
    pub toolchains: Toolchains,
    pub toolchain_fit: Fit,
    pub home: PathBuf,
}

impl DriverContext {
    pub fn new(
        link: Arc<Link>,
        machine: &Machine,
        toolchains: Toolchains,
        installations: &[Installation],
        issuers: Vec<(Ecosystem, Host)>,
    ) -> Result<Self> {
        let (home, limits) = (machine.spec.home(), machine.spec.limits.clone());
        let planted = decoys::plant(&machine.spec, &issuers)?;
        let (recorder, detector) = (Arc::new(Recorder::new(link.clone(), limits.events)), Arc::new(planted.detector));
        let sink = Sink::start(link.clone(), recorder.clone(), detector.clone(), machine.authority.clone())?;
        let variables = [machine::provision(&machine.spec, installations)?, planted.variables].concat();

        let mut layout = Layout::new(home.clone());
        machine::BELONGINGS.iter().for_each(|file| layout.plant(file, Zone::Personal));
        // An interactive shell rewrites its history as a matter of course.
        let decoy_files = rules::decoys::all().filter_map(|(_, decoy)| decoy.file.as_deref());
        decoy_files.filter(|file| !file.ends_with("_history")).for_each(|file| layout.plant(file, Zone::Settings));
        let registry_hosts: Vec<Host> = issuers.into_iter().map(|(_, host)| host).collect();
        sink.never_answer(&registry_hosts);
        let watch = Watch {
            recorder,
            detector,
            decoys: planted.files,
            sink,
            layout,
            loads: Loads::default(),
            programs: Programs::new(installations.iter().flat_map(|it| it.tools.clone()).collect(), &home),
            limits,
            monitor: machine.monitor.clone(),
            markers: Arc::default(),
        };
        Ok(Self {
            runner: CommandRunner { link, watch, variables, deadline: Instant::now(), commands_run: 0 },
            workspace: UnitWorkspace::default(),
            log: StepLog::new(Step::Fetch),
            probes: ProbeState {
                page_decoys: planted.page,
                given_decoys: GivenDecoys::new(planted.given),
                ..ProbeState::default()
            },
            dependencies: Dependencies { registry_hosts, ..Dependencies::default() },
            digests: Digests::default(),
            toolchains,
            toolchain_fit: Fit::default(),
            home,
        })
    }

    pub fn begin(&mut self, step: Step, time: Duration) {
        (self.log.step, self.runner.deadline) = (step, Instant::now() + time);
    }

    /// Does some work with only this much of the step's time.
    pub fn within<T>(&mut self, time: Duration, work: impl FnOnce(&mut Self) -> T) -> T {
        let deadline = self.runner.deadline;
        self.runner.deadline = deadline.min(Instant::now() + time);
        let result = work(self);
        self.runner.deadline = deadline;
        result
    }

    /// A command of the package manager's, in the unit's folder.
    pub fn job<S: AsRef<str>>(&self, arguments: impl IntoIterator<Item = S>) -> Job {
        let arguments = arguments.into_iter().map(|argument| argument.as_ref().to_owned()).collect();
        let mut job = Job {
            arguments,
            folder: self.workspace.path(""),
            variables: self.runner.variables.clone(),
            label: Label::Manager,
            answers: false,
            is_optional: false,
            manner: Manner::default(),
        };
        match self.log.step {
            // The gateway has no ssh, and nobody is there to answer a prompt.
            Step::Fetch => job.set("GIT_SSH_COMMAND", "false").set("GIT_TERMINAL_PROMPT", "0"),
            // Without it, test runners and bundlers wait for changes.
            Step::Build | Step::Tests => job.set("CI", "true"),
            _ => &mut job,
        };
        job
    }

    /// Whatever a package manager starts here, apart from git, counts as the unit's code.
    pub fn run(&mut self, job: &Job) -> Result<Finished> {
        self.run_labelled(job, &mut |exec: &Exec| {
            if exec.is_git() { Label::Manager } else { Label::Code(Origin::Unit(None)) }
        })
    }

    pub fn run_labelled(&mut self, job: &Job, labeller: &mut dyn Labeller) -> Result<Finished> {
        self.run_within(job, self.runner.time_left(), labeller)
    }

    /// Runs hooks one by one, so that one failure hides no other.
    pub fn run_hooks(&mut self, hooks: &[Job]) -> Result<Outcome> {
        if self.log.step == Step::Probes {
            return self.repeat(hooks);
        }
        let mut worst = Outcome::Empty;
        for (at, hook) in hooks.iter().enumerate() {
            let finished = self.run_before(hook, hooks.len() - at - 1)?;
            if finished.hooks.is_empty() {
                let reason = finished.limit_or(GapReason::Blocked);
                self.log.gap(
                    ReportedGap::new(Step::Hooks, reason, &*finished.output).of(hook.label.origin().package().cloned()),
                );
            } else if finished.start() != Start::Ran {
                worst = worse(worst, self.name_unstarted_hook(hook, &finished));
                continue;
            }
            let outcome = finished.hooks.first().map_or(Outcome::Failed(Failure::Exit), |(_, outcome)| *outcome);
            if outcome != Outcome::Passed {
                self.log.keep_output(&finished);
            }
            worst = worse(worst, outcome);
        }
        Ok(worst)
    }

    /// Runs labelled code that `later` commands follow. If it hangs, they keep half of the time that is left.
    pub fn run_before(&mut self, job: &Job, later: usize) -> Result<Finished> {
        self.run_for(job, self.runner.time_left() / if later > 0 { 2 } else { 1 })
    }

    /// Runs labelled code for at most this long.
    pub fn run_for(&mut self, job: &Job, time: Duration) -> Result<Finished> {
        self.run_within(job, time.min(self.runner.time_left()), &mut |_: &Exec| job.label.clone())
    }

    fn run_within(&mut self, job: &Job, time: Duration, labeller: &mut dyn Labeller) -> Result<Finished> {
        if time.is_zero() {
            return Ok(Finished::unstarted(Outcome::CutOff(Limit::Time), String::new()));
        }
        let finished = self.runner.run(job, time, labeller)?;
        if self.log.step == Step::Probes {
            return Ok(finished);
        }
        self.log.keep_log(job, &finished);
        if matches!(job.label, Label::Hook(_)) {
            self.probes.repeatable.push(job.clone());
        }
        self.probes.repeatable.extend(finished.managed_hooks.iter().cloned());
        for (origin, outcome) in &finished.hooks {
            self.log.account.hooks += 1;
            if let Outcome::CutOff(limit) = outcome {
                self.log
                    .gap(ReportedGap::new(Step::Hooks, GapReason::CutOff(*limit), "").of(origin.package().cloned()));
            }
        }
        Ok(finished)
    }

    /// Runs a step's builds or test suites one by one, and keeps the output of those that fail.
    pub fn conclude(&mut self, jobs: &[Job]) -> Result<Outcome> {
        let mut worst = Outcome::Empty;
        for (at, job) in jobs.iter().enumerate() {
            let finished = self.run_before(job, jobs.len() - at - 1)?;
            self.log.keep_output(&finished);
            if finished.start() != Start::Ran {
                self.log.name_unstarted(job, &finished);
            }
            worst = worse(worst, finished.outcome);
        }
        Ok(worst)
    }

    /// Does some work with files of the unit's folder replaced by these texts, or hidden, and then puts them back.
    pub fn with_replaced<T>(
        &mut self,
        replaced: &[(&str, Option<String>)],
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (aside, mut moves) = (tempfile::tempdir_in("/workspace")?, Vec::new());
        for (name, text) in replaced {
            let (place, kept) = (self.workspace.path(name), aside.path().join(moves.len().to_string()));
            let was_there = std::fs::rename(&place, &kept).is_ok();
            text.iter().try_for_each(|text| files::write(&place, text, 0o644))?;
            moves.push((place, was_there.then_some(kept)));
        }
        let result = work(self);
        for (place, kept) in moves {
            let _ = std::fs::remove_file(&place).or_else(|_| std::fs::remove_dir_all(&place));
            kept.iter().try_for_each(|kept| std::fs::rename(kept, &place))?;
        }
        result
    }
}

/// The outcome of a step that is made of several commands.
pub fn worse(one: Outcome, other: Outcome) -> Outcome {
    let rank = |outcome: &Outcome| match outcome {
        Outcome::Empty => 0,
        Outcome::Passed => 1,
        Outcome::NotRun | Outcome::Failed(_) => 2,
        Outcome::Abandoned | Outcome::CutOff(_) => 3,
    };
    std::cmp::max_by_key(one, other, rank)
}
