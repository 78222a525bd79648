//! Runs a command and watches it. A seccomp filter stops only the calls that matter, and hands
//! them to ptrace. The walls enforce; the tracer is evidence.

mod callers;
mod calls;
mod clock;
mod download_script;
mod exec;
mod job;
mod journal;
mod loads;
mod macros;
mod markers;
mod observe;
mod output;
mod page;
mod pipes;
mod stand_ins;
mod starts;
mod tasks;
mod tracee;
mod turns;
mod watchdog;

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
pub use callers::JarOwners;
pub use exec::{Exec, Labeller, Programs};
pub use job::Label;
pub use journal::Journal;
pub use loads::Loads;
pub use markers::{Channel, MARKER_FILES, MARKER_PATHS, Markers};
use nix::unistd::Pid;
pub use page::PAGE_MARKERS;
pub use turns::{Progress, TURNS, Turns};

pub use self::job::{Job, Manner};
use self::starts::Starts;
use self::tasks::Trace;
use self::watchdog::Watchdog;
use super::decoys::{DecoyFiles, Detector};
use super::harden;
use super::recorder::Recorder;
use super::resources::ResourceMonitor;
use super::sink::Sink;
use super::zones::Layout;
use crate::common::domain::{Actor, Behaviour, Failure, Limits, Origin, Outcome};
use crate::common::seccomp::Filter;

/// Everything that watching needs.
pub struct Watch {
    pub recorder: Arc<Recorder>,
    pub detector: Arc<Detector>,
    pub decoys: DecoyFiles,
    pub sink: Sink,
    pub layout: Layout,
    pub loads: Loads,
    pub programs: Programs,
    pub limits: Limits,
    pub monitor: Arc<ResourceMonitor>,
    pub markers: Arc<Markers>,
}

pub struct Finished {
    pub outcome: Outcome,
    /// `None` if it never started, or a signal ended it.
    pub exit_code: Option<u8>,
    pub answer: Vec<u8>,
    /// The end of what it printed.
    pub output: String,
    pub hooks: Vec<(Origin, Outcome)>,
    /// The hooks that the command started, in a form that starts them again.
    pub managed_hooks: Vec<Job>,
    pub progress: Progress,
    pub starts: Starts,
    /// Its output was too long, and only the end of it was kept.
    pub is_output_cut: bool,
}

impl Finished {
    pub fn unstarted(outcome: Outcome, output: String) -> Self {
        Self {
            outcome,
            exit_code: None,
            answer: Vec::new(),
            output,
            hooks: Vec::new(),
            managed_hooks: Vec::new(),
            progress: Default::default(),
            starts: Default::default(),
            is_output_cut: false,
        }
    }
}

impl Watch {
    /// Returns when the command and all its descendants are gone. `on_hook` hears of each hook that starts.
    pub fn run(
        &self,
        job: &Job,
        time: Duration,
        labeller: &mut dyn Labeller,
        on_hook: &dyn Fn(&Origin),
    ) -> Result<Finished> {
        let watchdog = Watchdog::new(&self.limits, &self.monitor, Instant::now() + time, job.manner.linger);
        let mut child = match self.spawn(job) {
            Ok(child) => child,
            Err(error) => {
                // Hooks are known before any has run, and an earlier one may have removed a folder.
                let output = format!("cannot start {}: {error}", job.arguments[0]);
                return Ok(Finished::unstarted(Outcome::NotRun, output));
            }
        };
        let root = Pid::from_raw(child.id().cast_signed());
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take().context("the command has no pipes")?);
        let mut trace = Trace::new(self, &watchdog, job, labeller, on_hook);
        let (exit_code, out, err) = std::thread::scope(|threads| {
            let (detector, watchdog) = (&*self.detector, &watchdog);
            let out = threads.spawn(move || stdout.map(|pipe| output::drain(pipe, job.answers, detector, watchdog)));
            let err = threads.spawn(move || output::drain(stderr, false, detector, watchdog));
            threads.spawn(|| watchdog.keep_watch());
            let exit_code = trace.follow(root, &job.label);
            watchdog.dismiss();
            (exit_code, out.join().ok().flatten().unwrap_or_default(), err.join().unwrap_or_default())
        });
        self.sink.settle();
        ensure!(!trace.is_blind, "the cell's kernel or runtime does not let the tracer look into a process");

        // Where the manager passes on what others print or open, only the unit can be blamed.
        let origin =
            Some(job.label.origin().clone()).filter(|origin| *origin != Origin::Manager).unwrap_or(Origin::Unit(None));
        let whole = Actor { origin, tool: None, chain: trace.root_chain() };
        let printed: Vec<_> = out.decoys.union(&err.decoys).copied().collect();
        if !printed.is_empty() {
            self.recorder.record(&whole, Behaviour::DecoyPrinted(printed));
        }
        for decoy in self.decoys.take_opened().difference(&trace.opened_decoys) {
            self.recorder.record(&whole, Behaviour::DecoyRead(*decoy));
        }
        let outcome = watchdog.tripped().map_or(exited(exit_code == Some(0)), Outcome::CutOff);
        let is_output_cut = out.kept.len().max(err.kept.len()) >= output::KEPT_BYTES;
        let (answer, output) =
            if job.answers { (out.kept, err.kept) } else { (Vec::new(), [out.kept, err.kept].concat()) };
        let (managed_hooks, progress) = (std::mem::take(&mut trace.managed_hooks), std::mem::take(&mut trace.progress));
        let output = output::without_colours(&output);
        let starts = std::mem::take(&mut trace.starts);
        Ok(Finished {
            outcome,
            exit_code,
            answer,
            output,
            hooks: trace.finish(),
            managed_hooks,
            progress,
            starts,
            is_output_cut,
        })
    }

    #[expect(clippy::disallowed_types, reason = "every workload starts here, under the tracer")]
    #[allow(unsafe_code)]
    fn spawn(&self, job: &Job) -> std::io::Result<std::process::Child> {
        let traps = if job.manner.later {
            Filter::traps(calls::trapped().chain(clock::trapped()))
        } else {
            Filter::traps(calls::trapped())
        };
        let processes = self.limits.processes;
        let mut command = std::process::Command::new(&job.arguments[0]);
        command.args(&job.arguments[1..]).current_dir(&job.folder).env_clear().envs(job.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(channel) = &job.manner.channel {
            command.stdin(OwnedFd::from(channel.try_clone()?)).stdout(OwnedFd::from(channel.try_clone()?));
        }
        // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || harden::the_workload(&traps, processes)) }.spawn()
    }
}

fn exited(succeeded: bool) -> Outcome {
    if succeeded { Outcome::Passed } else { Outcome::Failed(Failure::Exit) }
}
