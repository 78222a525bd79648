//! Cargo. Build scripts and proc macros are its hooks, and they run inside `cargo build`.

mod calls;
mod libraries;
mod workspace;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use self::workspace::Workspace;
use super::context::UnitWorkspace;
use super::context::worse;
use super::toolchain::{Range, Wanted};
use super::{Driver, DriverContext, uninstalled};
use crate::common::domain::{
    Ecosystem, Failure, GapReason, Notice, Origin, Outcome, PackageId, ReportedGap, Step, Tool, Toolchains, Unit,
    listed,
};
use crate::common::ecosystem::QUERY_PACKAGE;
use crate::common::ecosystem::cargo::RustToolchain;
use crate::common::rules::signs::Sign;
use crate::common::wire::{Mirrors, PROJECT, Spec};
use crate::hands::drive::loader::{Loader, Program, StartScript};
use crate::hands::drive::manager::PackageManager;
use crate::hands::drive::plug_in::mcp::Candidate;
use crate::hands::files;
use crate::hands::formats::cargo;
use crate::hands::machine::Installation;
use crate::hands::parsers::{Metadata, MetadataCommand};
use crate::hands::tracer::{Exec, Finished, Job, Label};

/// Outside the project, so that a shipped `target` folder cannot make cargo skip a build script.
const TARGET: &str = "/workspace/target";
const MAX_SET_ASIDE: usize = 16;
const CONFIGS: [&str; 2] = [".cargo/config", ".cargo/config.toml"];
/// How a build fails when a wrapper, linker, target or flag that the project names is missing here.
const SETTINGS_FAULTS: [&str; 7] = [
    "could not execute process",
    "process didn't exit successfully",
    "failed to run `rustc`",
    "linker `",
    "linking with",
    "may not be installed",
    "only accepted on the nightly",
];

pub struct Cargo {
    unit: Unit,
    rust: RustToolchain,
    /// The gateway's address for the main registry.
    mirror: String,
    workspace: Workspace,
    /// The project's `.cargo/config.toml` did not work, and is outranked.
    overridden: bool,
    /// The build happens in the step of the hooks, and is reported in its own.
    built: Option<Finished>,
    hooks_passed: bool,
}

pub struct CargoManager;

impl PackageManager for CargoManager {
    fn install(&self, toolchains: &Toolchains, _: &Spec) -> Result<Option<Installation>> {
        let Some(RustToolchain { bin, .. }) = toolchains.get() else { return Ok(None) };
        let tools = vec![(format!("{bin}/cargo"), Tool::Cargo), (format!("{bin}/rustc"), Tool::Rustc)];
        Ok(Some(Installation { search_path: vec![bin], tools, ..Installation::default() }))
    }

    fn wanted_toolchain(&self, workspace: &UnitWorkspace) -> Wanted {
        let mut wanted = Wanted::pinned_in(workspace, &[], "rust");
        let file = workspace.nearest(&["rust-toolchain", "rust-toolchain.toml"]);
        wanted.pin = file.as_ref().map(cargo::pinned_channel).or(wanted.pin);
        // The number of a nightly compiler is not known before it is run.
        let is_channel = wanted.pin.as_ref().is_some_and(|pin| pin.starts_with("nightly") || pin.starts_with("beta"));
        if let Some(manifest) =
            workspace.document("Cargo.toml").and_then(|file| file.tree().ok()).filter(|_| !is_channel)
        {
            let packages = [&manifest["package"], &manifest["workspace"]["package"]];
            wanted.ranges.extend(packages.iter().filter_map(|package| Range::at_least(package["rust-version"].text())));
        }
        wanted
    }

    fn registry_query(&self, context: &mut DriverContext) -> Result<Option<Job>> {
        registry_query(context).map(Some)
    }

    fn offline_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("CARGO_NET_OFFLINE", "true")]
    }

    fn driver(
        &self,
        context: &mut DriverContext,
        unit: Unit,
        mirrors: Mirrors,
        _: Vec<String>,
    ) -> Result<Box<dyn Driver>> {
        Ok(Box::new(Cargo::new(context, unit, &mirrors)?))
    }
}

fn registry_query(context: &DriverContext) -> Result<Job> {
    let rust = context.toolchains.get::<RustToolchain>().context("no Rust toolchain")?;
    let manifest =
        format!("[package]\nname = \"a\"\n[lib]\npath = \"a.rs\"\n[dependencies]\n{QUERY_PACKAGE} = \"1\"\n");
    files::write("/tmp/Cargo.toml".as_ref(), manifest, 0o644)?;
    Ok(context.job([&*format!("{}/cargo", rust.bin), "fetch", "--config=net.retry=0"]))
}

impl Cargo {
    pub fn new(context: &mut DriverContext, unit: Unit, mirrors: &Mirrors) -> Result<Self> {
        let rust = context.toolchains.get::<RustToolchain>().context("no Rust toolchain")?;
        files::write(
            &context.home.join(".cargo/config.toml"),
            cargo::home_config(&mirrors.main, &mirrors.named),
            0o644,
        )?;
        let workspace = Workspace::new(context.workspace.nearest(&CONFIGS).map(|config| cargo::program_site(&config)));
        let mirror = mirrors.main.clone();
        Ok(Self { unit, rust, mirror, workspace, overridden: false, built: None, hooks_passed: false })
    }

    fn cargo(&self, context: &DriverContext, arguments: &[&str]) -> Job {
        let mut job = context.job([&*format!("{}/cargo", self.rust.bin)].iter().chain(arguments));
        job.set("CARGO_TARGET_DIR", TARGET).set("CARGO_BUILD_BUILD_DIR", TARGET).set("CARGO_NET_RETRY", "0");
        // The disk is memory, and nothing is built twice or debugged.
        job.set("CARGO_INCREMENTAL", "0").set("CARGO_PROFILE_DEV_DEBUG", "0").set("CARGO_PROFILE_TEST_DEBUG", "0");
        if self.overridden {
            let linker = format!("CARGO_TARGET_{}_LINKER", self.rust.triple.to_uppercase().replace('-', "_"));
            self.without_wrappers(&mut job)
                .set("CARGO_ENCODED_RUSTFLAGS", "")
                .set(&linker, "cc")
                .set("CARGO_BUILD_TARGET", &*self.rust.triple);
            job.arguments.push("--config=source.crates-io.replace-with='mirror'".into());
        }
        job
    }

    fn without_wrappers<'j>(&self, job: &'j mut Job) -> &'j mut Job {
        job.set("RUSTC", format!("{}/rustc", self.rust.bin)).set("RUSTC_WRAPPER", "").set("RUSTC_WORKSPACE_WRAPPER", "")
    }

    /// Resolves and downloads. No program that the project names runs while the gateway is open.
    fn metadata(&self, context: &mut DriverContext) -> Result<Result<Metadata, Finished>> {
        let mut job =
            self.cargo(context, &["metadata", "--quiet", "--format-version=1", "--filter-platform", &self.rust.triple]);
        self.without_wrappers(&mut job).set("CARGO_NET_OFFLINE", "false").answers = true;
        // cargo asks the compiler about the target. The project's settings could give it a plug-in to load even for that.
        // A file that is too large for us to read counts too.
        let has_config = |folder: &Path| CONFIGS.iter().any(|name| folder.join(name).symlink_metadata().is_ok());
        let has_settings = context.workspace.path("").ancestors().any(has_config);
        let finished = context.run_labelled(&job, &mut |exec: &Exec| {
            let is_ours = exec.is_git() || (exec.tool == Some(Tool::Rustc) && !has_settings);
            if is_ours { Label::Manager } else { Label::Code(Origin::Unit(None)) }
        })?;
        let parsed = MetadataCommand::parse(String::from_utf8_lossy(&finished.answer)).ok();
        Ok(if finished.outcome == Outcome::Passed { parsed.ok_or(finished) } else { Err(finished) })
    }

    /// Tries again without the project's settings, if it has any. Says whether that is worth a try.
    fn override_settings(&mut self, context: &DriverContext, finished: &Finished) -> bool {
        let can = !self.overridden
            && matches!(finished.outcome, Outcome::Failed(_))
            && context.workspace.nearest(&CONFIGS).is_some();
        self.overridden |= can;
        can
    }

    /// Takes the dependency that an error blames out of the manifests, so that the rest can be fetched.
    fn set_aside(context: &mut DriverContext, failed: &Finished) -> Result<bool> {
        let blamed = cargo::blamed_in(&failed.output);
        let manifests = WalkDir::new(context.workspace.path(""))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_name() == "Cargo.toml");
        let manifests: Vec<_> = manifests
            .filter_map(|entry| files::document(entry.path().strip_prefix(PROJECT).ok()?.to_str()?).ok())
            .collect();
        for name in &blamed {
            let edits: Vec<(PathBuf, String)> = manifests
                .iter()
                .filter_map(|m| Some((files::in_project(&m.path), cargo::without_dependency(m, name)?)))
                .collect();
            if !edits.is_empty() {
                edits.iter().try_for_each(|(path, text)| files::write(path, text, 0o644))?;
                context.log.gap_from(
                    Step::Fetch,
                    GapReason::Unavailable,
                    Some(PackageId::lossy(Ecosystem::Cargo, &blamed[0], "")),
                    failed,
                );
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn compile(
        &mut self,
        context: &mut DriverContext,
        arguments: &[&str],
        tests_started: &mut bool,
    ) -> Result<Finished> {
        let job = self.cargo(context, &[arguments, &["--workspace", "--offline", "--ignore-rust-version"]].concat());
        let mut labeller = |exec: &Exec| {
            let label = self.workspace.label(exec);
            *tests_started |= matches!(label, Label::Code(Origin::Unit(None)));
            label
        };
        context.run_labelled(&job, &mut labeller)
    }

    /// Names the build scripts and macros that a failed build kept from starting.
    fn name_missed_hooks(
        &self,
        context: &mut DriverContext,
        started: &[(Origin, Outcome)],
        build: &Finished,
    ) -> Result<()> {
        // Unlike `cargo metadata`, this follows the features that the build really enables.
        let mut job = self.cargo(context, &["tree", "--workspace", "--offline", "--prefix=none", "--format={p}"]);
        self.without_wrappers(&mut job).answers = true;
        let tree = Some(context.run(&job)?).filter(|tree| tree.outcome == Outcome::Passed);
        let tree = tree.map(|tree| String::from_utf8_lossy(&tree.answer).into_owned());
        let in_build =
            |name: &str| tree.as_ref().is_none_or(|tree| tree.lines().any(|line| format!("{line} ").starts_with(name)));
        let (missed, unused): (Vec<_>, Vec<_>) =
            self.workspace.unrun_hooks(started).partition(|(name, _)| in_build(name));
        context.log.note_unused(unused.into_iter().filter_map(|(_, origin)| origin.package()));
        if !missed.is_empty() {
            let names: Vec<&str> = missed.iter().map(|(name, _)| name.trim_end()).collect();
            let reason = build.limit_or(GapReason::Blocked);
            let only = if missed.len() == 1 { missed[0].1.package().cloned() } else { None };
            context.log.gap(
                ReportedGap::new(
                    Step::Hooks,
                    reason,
                    format!("build scripts and macros not run: {}", listed(&names, 20)),
                )
                .of(only),
            );
        }
        Ok(())
    }
}

impl Driver for Cargo {
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let locked = |context: &DriverContext| {
            context.workspace.document("Cargo.lock").map(|lockfile| lockfile.text.matches("[[package]]").count())
        };
        let (locked_before, mut set_aside) = (locked(context), 0);
        let metadata = loop {
            match self.metadata(context)? {
                Ok(metadata) => break metadata,
                Err(failed)
                    if !context.runner.watch.sink.is_all_served() && self.override_settings(context, &failed) => {}
                Err(failed) if set_aside < MAX_SET_ASIDE && Self::set_aside(context, &failed)? => set_aside += 1,
                Err(failed) => return Ok(context.log.unresolved(&failed)),
            }
        };
        let inventory = self.workspace.learn(&metadata, context);
        uninstalled::read_and_name(context, workspace::unbuilt(&metadata, &self.mirror));
        if locked(context) > locked_before && metadata.packages.iter().any(|package| package.source.is_some()) {
            context.log.notice(Notice::ResolvedToday);
        }
        if self.overridden {
            context.log.notice(Notice::SettingsOverridden);
        }
        context.take_stock(&self.unit, inventory, &|folder| self.workspace.knows(&files::in_project(folder)));
        Ok(if set_aside > 0 { Outcome::Failed(Failure::MissingDependency) } else { Outcome::Passed })
    }

    fn hooks(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        // Not benchmarks, which often need a nightly compiler. Cargo refuses `--lib` where there is none.
        let library = self.workspace.has_library.then_some("--lib");
        let arguments = Vec::from_iter(["build", "--keep-going"].into_iter().chain(library).chain([
            "--bins",
            "--tests",
            "--examples",
        ]));
        let mut build = self.compile(context, &arguments, &mut false)?;
        let mut hooks = std::mem::take(&mut build.hooks);
        if SETTINGS_FAULTS.iter().any(|words| build.output.contains(words)) && self.override_settings(context, &build) {
            build = self.compile(context, &arguments, &mut false)?;
            hooks.append(&mut build.hooks);
            context.log.notice(Notice::SettingsOverridden);
        }
        let outcome = hooks.iter().map(|(_, outcome)| *outcome).fold(Outcome::Empty, worse);
        self.hooks_passed = matches!(outcome, Outcome::Empty | Outcome::Passed);
        if build.outcome == Outcome::Passed {
            // Cargo has run every hook that the enabled features lead to.
            context.log.note_unused(self.workspace.unrun_hooks(&hooks).filter_map(|(_, origin)| origin.package()));
        } else {
            self.name_missed_hooks(context, &hooks, &build)?;
        }
        // Macros that had not yet run are hooks too.
        let outcome = if matches!(build.outcome, Outcome::CutOff(_)) { build.outcome } else { outcome };
        self.built = Some(build);
        Ok(outcome)
    }

    fn build(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        Ok(self
            .built
            .as_ref()
            .inspect(|built| context.log.keep_output(built))
            .map_or(Outcome::NotRun, |built| built.outcome))
    }

    fn test(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let built = self.built.as_ref().map_or(Outcome::NotRun, |built| built.outcome);
        if matches!(built, Outcome::CutOff(_)) || (built != Outcome::Passed && !self.hooks_passed) {
            return Ok(Outcome::NotRun);
        }
        let mut started = false;
        let finished = self.compile(context, &["test", "--no-fail-fast"], &mut started)?;
        context.log.keep_output(&finished);
        Ok(match finished.outcome {
            Outcome::Failed(_) if !started => Outcome::NotRun,
            Outcome::Passed if has_no_tests(&finished) => Outcome::Empty,
            outcome => outcome,
        })
    }

    fn servers(&self, context: &DriverContext, files: &[PathBuf]) -> Vec<StartScript> {
        let start = |file: &PathBuf| {
            let mut job = self.cargo(context, &["run", "--offline", "--quiet"]);
            job.folder = file.ancestors().nth(2)?.into();
            Some(StartScript::of_file(file, job))
        };
        files.iter().filter(|file| file.ends_with("src/main.rs")).filter_map(start).collect()
    }

    fn server_candidates(&self, context: &DriverContext) -> Vec<Candidate> {
        let mut project = Candidate::of_programs(context, |files| self.servers(context, files));
        project.commands.iter_mut().for_each(|job| job.arguments.push("--".into()));
        vec![project]
    }

    fn loader(&self, _: &DriverContext) -> Option<Loader<'_>> {
        Some(Loader { program: Program::Harness(self), subjects: self.subjects() })
    }
}

/// Whether every test program of a run that passed reported zero tests. One with a harness of its own reports nothing.
fn has_no_tests(run: &Finished) -> bool {
    let count = |start: &str| run.output.lines().filter(|line| line.trim_start().starts_with(start)).count();
    let have_all_reported = count("test result: ") >= count("Running ") + count("Doc-tests ");
    !run.is_output_cut && have_all_reported && !Sign::TestsRan.is_in(&run.output)
}
