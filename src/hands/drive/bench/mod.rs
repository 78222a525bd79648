//! What the drivers share: a furnished cell, and a way to run commands in it.

mod account;
mod repeat;
mod started;

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
pub use repeat::CI_VARIABLES;
pub use started::Start;

use crate::domain::{
    Behaviour, Conditions, Ecosystem, Failure, GapReason, Host, Inventory, Limit, Notice, Origin, Outcome, PackageId,
    Shortfall, Step, Toolchains, Untrusted, Zone,
};
use crate::ecosystem::{self, Document};
use crate::hands::link::Link;
use crate::hands::machine::{self, Machine};
use crate::hands::recorder::Recorder;
use crate::hands::scan::{self, Fetched};
use crate::hands::sink::Sink;
use crate::hands::tracer::{Exec, Finished, Job, Label, Labeller, Manner, Programs, Watch};
use crate::hands::zones::Layout;
use crate::hands::{decoys, files};
use crate::rules;
use crate::wire::{FromCell, Ran};

const LOGGED_ARGUMENTS: usize = 32;

pub struct Bench {
    link: Arc<Link>,
    pub watch: Watch,
    pub toolchains: Toolchains,
    pub home: PathBuf,
    /// The unit's folder, relative to the project.
    pub folder: String,
    pub git_hosts: Vec<String>,
    pub downloads: Vec<String>,
    /// The dependencies whose source is yet to be read.
    pub fetched: Vec<(PackageId, Fetched)>,
    /// A model is to read slices of them.
    pub excerpts: bool,
    pub inventory: Inventory,
    /// The hooks that have run, for probes to run again.
    pub repeatable: Vec<Job>,
    /// Those whose hooks have been named as never started.
    unstarted: HashSet<Origin>,
    /// What probes have seen among many packages, and need not trace to one again.
    pub narrowed: HashSet<(Origin, Behaviour)>,
    /// Those of the probe in hand.
    pub conditions: Conditions,
    registry_hosts: Vec<Host>,
    variables: Vec<(String, String)>,
    step: Step,
    deadline: Instant,
    account: Ran,
    /// What the cell lacks, if a failed command of this step has said so.
    lack: Option<Failure>,
}

impl Bench {
    pub fn new(
        link: Arc<Link>,
        machine: &Machine,
        toolchains: Toolchains,
        issuers: Vec<(Ecosystem, Host)>,
    ) -> Result<Self> {
        let (home, limits) = (machine.spec.home(), machine.spec.limits.clone());
        let planted = decoys::plant(&machine.spec, &issuers)?;
        let (recorder, detector) = (Arc::new(Recorder::new(link.clone(), limits.events)), Arc::new(planted.detector));
        let sink = Sink::start(link.clone(), recorder.clone(), detector.clone(), machine.authority.clone())?;
        let variables = [machine::furnish(&machine.spec, &toolchains)?, planted.variables].concat();

        let mut layout = Layout::new(home.clone());
        machine::BELONGINGS.iter().for_each(|file| layout.plant(file, Zone::Personal));
        // An interactive shell rewrites its history as a matter of course.
        let decoy_files = rules::decoys::all().filter_map(|(_, decoy)| decoy.file.as_deref());
        decoy_files.filter(|file| !file.ends_with("_history")).for_each(|file| layout.plant(file, Zone::Settings));
        let registry_hosts = issuers.into_iter().map(|(_, host)| host).collect();
        let watch = Watch {
            recorder,
            detector,
            decoys: planted.files,
            sink,
            layout,
            programs: Programs::new(&toolchains, &home),
            limits,
            gauge: machine.gauge.clone(),
        };
        let (folder, git_hosts, deadline) = (String::new(), Vec::new(), Instant::now());
        Ok(Self {
            link,
            watch,
            toolchains,
            home,
            folder,
            git_hosts,
            downloads: Vec::new(),
            fetched: Vec::new(),
            excerpts: false,
            inventory: Inventory::default(),
            repeatable: Vec::new(),
            unstarted: HashSet::new(),
            narrowed: HashSet::new(),
            conditions: Conditions::LAPTOP,
            registry_hosts,
            variables,
            step: Step::Fetch,
            deadline,
            account: Ran::default(),
            lack: None,
        })
    }

    pub fn begin(&mut self, step: Step, time: Duration) {
        (self.step, self.deadline) = (step, Instant::now() + time);
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// A command of the package manager's, in the unit's folder.
    pub fn job<S: AsRef<str>>(&self, arguments: impl IntoIterator<Item = S>) -> Job {
        let arguments = arguments.into_iter().map(|argument| argument.as_ref().to_owned()).collect();
        let mut job = Job {
            arguments,
            folder: self.path(""),
            variables: self.variables.clone(),
            label: Label::Manager,
            answers: false,
            is_optional: false,
            manner: Manner::default(),
        };
        match self.step {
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
        self.run_within(job, self.time_left(), labeller)
    }

    /// Runs hooks one by one, so that one failure hides no other.
    pub fn run_hooks(&mut self, hooks: &[Job]) -> Result<Outcome> {
        if self.step == Step::Probes {
            return self.repeat(hooks);
        }
        let mut worst = Outcome::Empty;
        for (at, hook) in hooks.iter().enumerate() {
            let finished = self.run_before(hook, hooks.len() - at - 1)?;
            if finished.hooks.is_empty() {
                let reason = finished.limit_or(GapReason::Blocked);
                self.gap(
                    Shortfall::new(Step::Hooks, reason, &*finished.output).of(hook.label.origin().package().cloned()),
                );
            } else if finished.start() != Start::Ran {
                worst = worse(worst, self.name_unstarted_hook(hook, &finished));
                continue;
            }
            let outcome = finished.hooks.first().map_or(Outcome::Failed(Failure::Exit), |(_, outcome)| *outcome);
            if outcome != Outcome::Passed {
                self.keep_output(&finished);
            }
            worst = worse(worst, outcome);
        }
        Ok(worst)
    }

    /// Runs labelled code that `later` commands follow. If it hangs, they keep half of the time that is left.
    pub fn run_before(&mut self, job: &Job, later: usize) -> Result<Finished> {
        self.run_for(job, self.time_left() / if later > 0 { 2 } else { 1 })
    }

    /// Runs labelled code for at most this long.
    pub fn run_for(&mut self, job: &Job, time: Duration) -> Result<Finished> {
        self.run_within(job, time.min(self.time_left()), &mut |_: &Exec| job.label.clone())
    }

    fn run_within(&mut self, job: &Job, time: Duration, labeller: &mut dyn Labeller) -> Result<Finished> {
        if time.is_zero() {
            return Ok(Finished::unstarted(Outcome::CutOff(Limit::Time), String::new()));
        }
        self.link.send(&FromCell::Started(job.arguments.iter().take(LOGGED_ARGUMENTS).map(Untrusted::new).collect()));
        let finished = self
            .watch
            .run(job, time, labeller, &|origin| self.link.send(&FromCell::Hook(origin.package().cloned())))?;
        self.link.send(&FromCell::Ended(finished.outcome));
        if self.step == Step::Probes {
            return Ok(finished);
        }
        self.keep_log(job, &finished);
        self.repeatable.extend(matches!(job.label, Label::Hook(_)).then(|| job.clone()));
        self.repeatable.extend(finished.managed_hooks.iter().cloned());
        for (origin, outcome) in &finished.hooks {
            self.account.hooks += 1;
            if let Outcome::CutOff(limit) = outcome {
                self.gap(Shortfall::new(Step::Hooks, GapReason::CutOff(*limit), "").of(origin.package().cloned()));
            }
        }
        Ok(finished)
    }

    /// Runs a step's builds or test suites one by one, and keeps the output of those that fail.
    pub fn conclude(&mut self, jobs: &[Job]) -> Result<Outcome> {
        let mut worst = Outcome::Empty;
        for (at, job) in jobs.iter().enumerate() {
            let finished = self.run_before(job, jobs.len() - at - 1)?;
            self.keep_output(&finished);
            if finished.start() != Start::Ran {
                self.name_unstarted(job, &finished);
            }
            worst = worse(worst, finished.outcome);
        }
        Ok(worst)
    }

    /// Reads from the gateway, while it is open.
    pub fn get(&self, url: String) -> Option<Vec<u8>> {
        let mut page = Vec::new();
        self.download(&url, &mut page).ok().map(|()| page)
    }

    pub fn download(&self, url: &str, to: &mut dyn std::io::Write) -> std::io::Result<()> {
        self.link.get(url, to)
    }

    /// Notes a folder as a dependency's, to watch it and to read it.
    pub fn assign(&mut self, folder: PathBuf, package: PackageId, came_with_target: bool) {
        self.watch.layout.assign(folder.clone(), package.clone());
        self.fetched
            .push((package, if came_with_target { Fetched::Vendored(folder) } else { Fetched::Folder(folder) }));
    }

    pub fn read_fetched(&mut self) -> Result<()> {
        let pass = scan::Pass { link: &self.link, deadline: self.deadline, excerpts: self.excerpts };
        scan::read_fetched(pass, &std::mem::take(&mut self.fetched), &self.watch.limits)
    }

    /// Whether an address is on the host of one of the operator's registries.
    pub fn is_registry(&self, url: &str) -> bool {
        url::Url::parse(url)
            .is_ok_and(|url| self.registry_hosts.iter().any(|host| Some(host.as_str()) == url.host_str()))
    }

    /// The full path of something in the unit's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        files::in_project(&format!("./{}/{name}", self.folder))
    }

    pub fn is_executable(&self, name: &str) -> bool {
        self.path(name).metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o100 != 0)
    }

    /// A text file in the unit's folder.
    pub fn document(&self, name: &str) -> Option<Document> {
        files::document(&ecosystem::join(&self.folder, name)?).ok()
    }

    /// Does some work with files of the unit's folder replaced by these texts, or hidden, and then puts them back.
    pub fn with_replaced<T>(
        &mut self,
        replaced: &[(&str, Option<String>)],
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (aside, mut moves) = (tempfile::tempdir_in("/workspace")?, Vec::new());
        for (name, text) in replaced {
            let (place, kept) = (self.path(name), aside.path().join(moves.len().to_string()));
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

    /// A program on the workload's `PATH`.
    pub fn which(&self, name: &str) -> Option<PathBuf> {
        let path = &self.variables.iter().rfind(|(name, _)| name == "PATH")?.1;
        crate::toolchain::which(&Vec::from_iter(std::env::split_paths(path)), name)
    }

    /// The first of these files in the unit's folder or in one above it.
    pub fn nearest(&self, names: &[&str]) -> Option<Document> {
        let depth = self.folder.split('/').count();
        (0..=depth).find_map(|up| names.iter().find_map(|name| self.document(&("../".repeat(up) + name))))
    }

    /// Notes a version file that asks for another toolchain than the installed one.
    pub fn check_pin(&mut self, pin: Option<String>, installed: &str) {
        if pin.is_some_and(|pin| ecosystem::pin_differs(&pin, installed)) {
            self.notice(Notice::ToolchainOverridden);
        }
    }
}

impl Job {
    /// A later value for a name wins.
    pub fn set(&mut self, name: &str, value: impl Into<String>) -> &mut Self {
        self.variables.push((name.to_owned(), value.into()));
        self
    }

    pub fn search_first(&mut self, folders: impl Iterator<Item = PathBuf>) -> &mut Self {
        let usual = self.variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        let path: Vec<String> = folders.map(|folder| folder.display().to_string()).chain(usual).collect();
        self.set("PATH", path.join(":"))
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
