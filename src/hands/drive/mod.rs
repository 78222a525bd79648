//! Carries out a unit's steps with its own package manager.

mod bundler;
mod c;
mod cargo;
mod composer;
mod conditions;
mod context;
mod go;
mod jvm;
mod loader;
mod loads;
mod manager;
mod npm;
mod output;
mod pip;
mod plug_in;
mod probe;
mod suite;
pub mod toolchain;
mod uninstalled;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use context::DriverContext;

pub use self::manager::Driver;
use self::manager::PackageManager;
use super::{machine, scan};
use crate::common::domain::{
    Ecosystem, GapReason, Limit, Notice, Outcome, Owner, Probe, ReportedGap, Step, Toolchains, Untrusted, listed,
};
use crate::common::ecosystem;
use crate::common::wire::{Project, Ran, Spec, Task};
use crate::hands::machine::Installation;
use crate::hands::tracer::{Exec, Label};

/// Where package managers that come through the gateway are put.
const TOOLS: &str = "/workspace/.tools";
/// Enough for an emulated machine.
const QUERY_TIME: Duration = Duration::from_secs(90);

/// `None` if the ecosystem's projects are not built.
fn package_manager(ecosystem: Ecosystem) -> Option<&'static dyn PackageManager> {
    Some(match ecosystem {
        Ecosystem::Cargo => &cargo::CargoManager,
        Ecosystem::Npm => &npm::NpmManager,
        Ecosystem::Pypi => &pip::PipManager,
        Ecosystem::Go => &go::GoManager,
        Ecosystem::C => &c::CManager,
        Ecosystem::Maven => &jvm::JvmManager,
        Ecosystem::Gem => &bundler::BundlerManager,
        Ecosystem::Composer => &composer::ComposerManager,
        Ecosystem::Github => &plug_in::action::ActionsManager,
        Ecosystem::Nuget => return None,
    })
}

/// For code that runs where there is no registry. Package managers would otherwise wait for one.
fn offline_variables() -> impl Iterator<Item = (String, String)> {
    let all = Ecosystem::all().filter_map(package_manager).flat_map(|manager| manager.offline_variables());
    all.map(|&(name, value)| (name.to_owned(), value.to_owned()))
}

/// Makes every toolchain that the cell has usable.
pub fn installations(toolchains: &Toolchains, spec: &Spec) -> Result<BTreeMap<Ecosystem, Installation>> {
    let mut all = BTreeMap::new();
    for ecosystem in Ecosystem::all() {
        if let Some(manager) = package_manager(ecosystem)
            && let Some(installation) = manager.install(toolchains, spec)?
        {
            all.insert(ecosystem, installation);
        }
    }
    Ok(all)
}

/// `files` are the project's.
pub fn load(context: &mut DriverContext, project: Project, files: Vec<String>) -> Result<Box<dyn Driver>> {
    let Project { unit, mirrors, excerpts, is_compared, unchanged, target, moved_actions } = project;
    (context.dependencies.target, context.dependencies.moved_actions) = (target, moved_actions);
    context.dependencies.excerpts = excerpts;
    context.dependencies.unchanged = unchanged.into_iter().collect();
    context.workspace.code_endings = unit.ecosystem.facts().code_endings;
    if is_compared && context.workspace.code_endings.contains(&"js") {
        context.workspace.committed_output = output::committed(unit.folder.text(), &files);
    }
    context.workspace.files = files.iter().cloned().collect();
    context.workspace.folder = unit.folder.text().to_owned();
    context.dependencies.git_hosts.clone_from(&mirrors.git_hosts);
    context.dependencies.downloads.clone_from(&mirrors.downloads);
    machine::send_git_over_https(&context.home, &mirrors.git_hosts)?;
    context.toolchain_fit = toolchain::fit(&context.toolchains, &unit);
    package_manager(unit.ecosystem).context("no driver builds such a unit")?.driver(context, unit, mirrors, files)
}

/// `driver` is that of the loaded unit, if there is one.
pub fn run(context: &mut DriverContext, driver: Option<&mut (dyn Driver + 'static)>, task: &Task) -> Result<Ran> {
    let driver = driver.context("no unit is loaded");
    let outcome = match task {
        Task::AutoRun(files) => probe::start_auto_run_hooks(context, scan::auto_run_hooks(files)),
        Task::Probe(probe, conditions, aim) => conditions::run(context, driver?, *probe, *conditions, aim),
        Task::Prove(order) => probe::proof::run(context, driver?, order),
        Task::Step(Step::Fetch) => fetch(context, driver?),
        Task::Step(Step::Hooks) => driver?.hooks(context),
        Task::Step(Step::Build) => driver?.build(context).inspect(|&outcome| output::compare(context, outcome)),
        Task::Step(Step::Tests) => loads::test_and_watch(context, driver?),
        Task::Step(step) => bail!("{step} is not a step of a unit"),
    }?;
    if let (Task::Step(_), Outcome::Failed(_)) = (task, outcome)
        && let Some(mismatch) = context.toolchain_fit.mismatch.take()
    {
        context.log.name_mismatch(mismatch);
    }
    let asked = context.runner.watch.sink.take_askers();
    context.probes.askers.note(task, &asked);
    if let Task::Probe(Probe::Calls, _, aim) = task {
        let packages = asked.iter().filter_map(|(origin, _)| origin.package());
        context.log.note_askers(packages.filter(|&package| aim.singles_out(&Owner::of(Some(package)))));
    }
    let excused_hosts = match task {
        Task::AutoRun(_) => context.runner.watch.recorder.take_excused_hosts(),
        Task::Step(_) | Task::Probe(..) | Task::Prove(_) => Vec::new(),
    };
    if context.runner.watch.recorder.end_step() {
        // A flood of events may have hidden what a hook did, and that gap is a required one.
        let step = if task.step().runs_hooks() { Step::Hooks } else { task.step() };
        context.log.gap(ReportedGap::new(step, GapReason::CutOff(Limit::Events), ""));
    }
    Ok(Ran { excused_hosts, ..context.log.end(outcome) })
}

fn fetch(context: &mut DriverContext, driver: &mut dyn Driver) -> Result<Outcome> {
    if context.toolchain_fit.is_overridden {
        context.log.notice(Notice::ToolchainOverridden);
    }
    context.runner.watch.sink.open_gateway();
    let outcome = driver.fetch(context).and_then(|outcome| context.read_fetched().map(|()| outcome));
    context.runner.watch.sink.shut_gateway();
    name_unknown_sources(context);
    outcome
}

fn name_unknown_sources(context: &mut DriverContext) {
    // npm tries a forge's archive host before it falls back on git.
    let is_forge_archive = |url: &url::Url| {
        context.dependencies.git_hosts.iter().any(|host| url.host_str().is_some_and(|name| name.ends_with(host)))
    };
    let refused = context.runner.watch.sink.take_refused();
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
        context.log.gap(ReportedGap::new(Step::Packages, GapReason::UnknownSource, detail));
    }
}

/// The first address that a package manager asks for when nothing has told it of a registry.
pub fn default_registry(context: &mut DriverContext, ecosystem: Ecosystem) -> Result<Option<Untrusted>> {
    let Some(manager) = package_manager(ecosystem) else { return Ok(None) };
    let Some(mut job) = manager.registry_query(context)? else { return Ok(None) };
    job.folder = "/tmp".into();
    context.begin(Step::Fetch, QUERY_TIME);
    // The cell holds no foreign code, so whatever a launcher script starts is still the package manager.
    context.run_labelled(&job, &mut |_: &Exec| Label::Manager)?;
    Ok(context.runner.watch.sink.take_refused().into_iter().next().map(Untrusted::new))
}
