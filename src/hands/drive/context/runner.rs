//! Starts commands under the tracer, within the time of the step in hand, and tells the host of each.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::common::domain::{Origin, Owner, Untrusted};
use crate::common::wire::FromCell;
use crate::hands::link::Link;
use crate::hands::tracer::{Exec, Finished, Job, Label, Labeller, Watch};

const LOGGED_ARGUMENTS: usize = 32;

pub struct CommandRunner {
    pub(super) link: Arc<Link>,
    pub watch: Watch,
    /// Those of a log-in shell.
    pub(super) variables: Vec<(String, String)>,
    pub(super) deadline: Instant,
    /// How many commands have run, apart from the loaders of probes.
    pub commands_run: u64,
}

impl CommandRunner {
    pub(super) fn run(&mut self, job: &Job, time: Duration, labeller: &mut dyn Labeller) -> Result<Finished> {
        self.link.send(&FromCell::Started(job.arguments.iter().take(LOGGED_ARGUMENTS).map(Untrusted::new).collect()));
        let announce_hook = |origin: &Origin| self.link.send(&FromCell::Hook(Owner::of(origin.package())));
        // The process is stopped while it is labelled, so the host hears of it before its first instruction.
        let mut has_announced = false;
        let mut announce_code = |label: &Label| {
            if !matches!(label, Label::Manager) && !std::mem::replace(&mut has_announced, true) {
                self.link.send(&FromCell::ForeignCode);
            }
        };
        announce_code(&job.label);
        let mut labeller = |exec: &Exec| {
            let label = labeller.label(exec);
            if !exec.only_describes_the_machine() {
                announce_code(&label);
            }
            label
        };
        let finished = self.watch.run(job, time, &mut labeller, &announce_hook)?;
        self.commands_run += u64::from(job.manner.turns.is_none());
        self.link.send(&FromCell::Ended(finished.outcome));
        Ok(finished)
    }

    pub fn link(&self) -> Arc<Link> {
        self.link.clone()
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Reads from the gateway, while it is open.
    pub fn get(&self, url: String) -> Option<Vec<u8>> {
        let mut page = Vec::new();
        self.download(&url, &mut page).ok().map(|()| page)
    }

    pub fn download(&self, url: &str, to: &mut dyn std::io::Write) -> std::io::Result<()> {
        self.link.get(url, to)
    }

    /// A program on the workload's `PATH`.
    pub fn which(&self, name: &str) -> Option<PathBuf> {
        let path = &self.variables.iter().rfind(|(name, _)| name == "PATH")?.1;
        crate::common::toolchain::which(&Vec::from_iter(std::env::split_paths(path)), name)
    }
}

impl Job {
    /// A later value for a name wins.
    pub fn set(&mut self, name: &str, value: impl Into<String>) -> &mut Self {
        self.variables.push((name.to_owned(), value.into()));
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.variables.iter().any(|(own, _)| own == name)
    }

    pub fn search_first(&mut self, folders: impl Iterator<Item = PathBuf>) -> &mut Self {
        let usual = self.variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        let path: Vec<String> = folders.map(|folder| folder.display().to_string()).chain(usual).collect();
        self.set("PATH", path.join(":"))
    }
}
