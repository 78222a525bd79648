//! Carries out a unit's steps with its own package manager.

mod bench;
mod c;
mod cargo;
mod go;
mod npm;
mod pip;
mod probe;
mod suite;
mod uninstalled;

use std::time::Duration;

use anyhow::{Result, bail};
pub use bench::Bench;
pub use probe::run_triggers;

use self::probe::Loader;
use super::machine;
use super::tracer::Job;
use crate::domain::{Ecosystem, GapReason, Limit, Outcome, Probe, Shortfall, Step, Unit, Untrusted, listed};
use crate::ecosystem;
use crate::wire::{Aim, Mirrors, Ran, Task};

/// Where package managers that come through the gateway are put.
const TOOLS: &str = "/workspace/.tools";
/// Enough for an emulated machine.
const PROBE_TIME: Duration = Duration::from_secs(90);

pub trait Driver {
    /// Gets the dependencies, and gives the bench their inventory. The gateway is open.
    fn fetch(&mut self, bench: &mut Bench) -> Result<Outcome>;
    /// Runs every install and build hook.
    fn hooks(&mut self, bench: &mut Bench) -> Result<Outcome>;
    fn build(&mut self, bench: &mut Bench) -> Result<Outcome>;
    fn test(&mut self, bench: &mut Bench) -> Result<Outcome>;

    /// Runs hooks again under the bench's conditions.
    fn repeat(&mut self, bench: &mut Bench, aim: &Aim) -> Result<Outcome> {
        bench.repeat(&hooks_of(bench, aim))
    }

    /// Nothing where packages are compiled into a program, and cannot be loaded or called by themselves.
    fn loader(&self, _: &Bench) -> Option<Loader> {
        None
    }
}

/// `files` are the project's.
pub fn load(bench: &mut Bench, unit: Unit, mirrors: Mirrors, files: Vec<String>) -> Result<Box<dyn Driver>> {
    bench.watch.layout.ship(&files);
    bench.folder = unit.folder.expose().to_owned();
    bench.git_hosts.clone_from(&mirrors.git_hosts);
    bench.downloads.clone_from(&mirrors.downloads);
    machine::send_git_over_https(&bench.home, &mirrors.git_hosts)?;
    Ok(match unit.ecosystem {
        Ecosystem::Cargo => Box::new(cargo::Cargo::new(bench, unit, &mirrors)?),
        Ecosystem::Npm => Box::new(npm::Npm::new(bench, unit, mirrors)?),
        Ecosystem::Pypi => Box::new(pip::Pip::new(bench, unit, mirrors, files)?),
        Ecosystem::Go => Box::new(go::Go::new(bench, unit, mirrors)?),
        Ecosystem::C => Box::new(c::C::default()),
    })
}

pub fn run(bench: &mut Bench, driver: &mut dyn Driver, task: &Task, time: Duration) -> Result<Ran> {
    let (step, may_download) = match *task {
        Task::Step(step) => (step, step != Step::Tests),
        Task::Probe(probe, ..) => (Step::Probes, matches!(probe, Probe::Hooks | Probe::Import)),
    };
    bench.begin(step, time);
    bench.watch.sink.allow_downloads(if may_download { &bench.downloads } else { &[] });
    let outcome = match step {
        _ if let Task::Probe(probe, conditions, aim) = task => probe::run(bench, driver, *probe, *conditions, aim),
        Step::Fetch => {
            bench.watch.sink.open_gateway();
            let outcome = driver.fetch(bench).and_then(|outcome| bench.read_fetched().map(|()| outcome));
            bench.watch.sink.shut_gateway();
            name_unknown_sources(bench);
            outcome
        }
        Step::Hooks => driver.hooks(bench),
        Step::Build => driver.build(bench),
        Step::Tests => driver.test(bench),
        _ => bail!("{step} is not a step of a unit"),
    }?;
    Ok(conclude(bench, step, outcome))
}

fn conclude(bench: &mut Bench, step: Step, outcome: Outcome) -> Ran {
    if bench.watch.recorder.end_step() {
        // Only a flood in tests or probes is optional: every other step runs hooks.
        let step = if step >= Step::Tests { step } else { Step::Hooks };
        bench.gap(Shortfall::new(step, GapReason::CutOff(Limit::Events), ""));
    }
    bench.end(outcome)
}

fn hooks_of(bench: &Bench, aim: &Aim) -> Vec<Job> {
    bench.repeatable.iter().filter(|job| aim.takes(job.label.origin().package())).cloned().collect()
}

fn name_unknown_sources(bench: &mut Bench) {
    // npm tries a forge's archive host before it falls back on git.
    let is_forge_archive =
        |url: &url::Url| bench.git_hosts.iter().any(|host| url.host_str().is_some_and(|name| name.ends_with(host)));
    let refused = bench.watch.sink.take_refused();
    let mut unknown: Vec<String> = refused
        .iter()
        .flat_map(|url| url::Url::parse(url))
        .filter(|url| !is_forge_archive(url))
        .map(String::from)
        .collect();
    unknown.sort();
    unknown.dedup();
    if !unknown.is_empty() {
        // The others are a registry's or a repository's, which the policy names in other ways.
        let is_file = |url: &&String| [".tgz", ".gz", ".zip", ".whl", ".js"].iter().any(|ending| url.ends_with(ending));
        let files = unknown.iter().filter(|url| is_file(url) || url.contains("/tarball/"));
        let prefix = files.into_iter().find_map(|url| ecosystem::download_prefix(url));
        let line = prefix.map(|prefix| format!("\nto allow it: {}", ecosystem::download_line(&prefix)));
        let detail = listed(&unknown, 5) + &line.unwrap_or_default();
        bench.gap(Shortfall::new(Step::Packages, GapReason::UnknownSource, detail));
    }
}

/// The first address that a package manager asks for when nothing has told it of a registry.
pub fn default_registry(bench: &mut Bench, ecosystem: Ecosystem) -> Result<Option<Untrusted>> {
    let mut job = match ecosystem {
        Ecosystem::Cargo => cargo::probe(bench)?,
        Ecosystem::Npm => npm::probe(bench)?,
        Ecosystem::Pypi => pip::probe(bench)?,
        Ecosystem::Go => go::probe(bench)?,
        Ecosystem::C => return Ok(None),
    };
    job.folder = "/tmp".into();
    bench.begin(Step::Fetch, PROBE_TIME);
    bench.run(&job)?;
    Ok(bench.watch.sink.take_refused().into_iter().next().map(Untrusted::new))
}
