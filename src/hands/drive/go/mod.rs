//! Go. It has no install hooks. The nearest thing is the code that initialises a package, which runs in every
//! program that links it, so that is run as each dependency's hook.

mod calls;
mod standard_library;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::context::UnitWorkspace;
use super::context::worse;
use super::suite::{
    Hint, {self},
};
use super::toolchain::{Range, Wanted};
use super::uninstalled::{
    Code, Uninstalled, {self},
};
use super::{Driver, DriverContext};
use crate::common::domain::{
    Dependency, Ecosystem, Failure, GapReason, Inventory, Notice, Origin, Outcome, Owner, Package, PackageId,
    ReportedGap, Source, Step, Toolchains, Unit,
};
use crate::common::ecosystem::Document;
use crate::common::ecosystem::go::{GoToolchain, escaped};
use crate::common::ecosystem::places::is_incidental;
use crate::common::wire::{Aim, Mirrors, PROJECT, Spec};
use crate::hands::drive::loader::{Loader, Program, StartScript, Subject};
use crate::hands::drive::manager::PackageManager;
use crate::hands::drive::plug_in::mcp::Candidate;
use crate::hands::files;
use crate::hands::formats::go::{
    Listed, Used, {self},
};
use crate::hands::formats::lock;
use crate::hands::machine::Installation;
use crate::hands::tracer::{Finished, Job, Label};

/// go's patterns pass over a folder whose name starts like this.
const IMPORTER: &str = "_imports";
const PROGRAM: &str = "/workspace/imports";
/// How go says that a package's module is not to be had, and not that the package is at fault.
const UNAVAILABLE: [&str; 8] = [
    "reading http",
    "checksum mismatch",
    "missing go.sum entry",
    "cannot find module",
    "no required module",
    "module lookup disabled",
    "replacement directory",
    "invalid version",
];

pub struct Go {
    unit: Unit,
    go: GoToolchain,
    proxy: String,
    /// `go.mod` or `go.sum` lacks something, and go may add it.
    is_untidy: bool,
    /// A `go.work` above it does not list it.
    stands_alone: bool,
    has_code: bool,
    has_tests: bool,
    /// Each after those that it needs.
    modules: Vec<Module>,
    /// The project's own packages that others may import.
    own_packages: Vec<String>,
    sources: HashMap<String, calls::Sources>,
}

struct Module {
    id: PackageId,
    folder: PathBuf,
    packages: Vec<String>,
    needs: BTreeSet<usize>,
}

fn command(context: &DriverContext, go: &GoToolchain, arguments: &[&str]) -> Job {
    let mut job = context.job([&*format!("{}/bin/go", go.root)].iter().chain(arguments));
    job.set("GOTOOLCHAIN", "local").set("GOSUMDB", "off").set("GOFLAGS", "-buildvcs=false -modcacherw");
    // The runtime would otherwise signal its threads all the time, and each signal stops at the tracer.
    job.set("GODEBUG", "asyncpreemptoff=1");
    job.set("CC", "cc")
        .set("CXX", "c++")
        .set("CGO_ENABLED", if context.runner.which("cc").is_some() { "1" } else { "0" });
    job
}

/// Without this, go leaves a process behind that keeps its counters.
fn silence(context: &DriverContext) -> Result<()> {
    Ok(files::write(&context.home.join(".config/go/telemetry/mode"), "off", 0o644)?)
}

pub struct GoManager;

impl PackageManager for GoManager {
    fn install(&self, toolchains: &Toolchains, _: &Spec) -> Result<Option<Installation>> {
        let Some(go) = toolchains.get::<GoToolchain>() else { return Ok(None) };
        Ok(Some(Installation { search_path: vec![format!("{}/bin", go.root)], ..Installation::default() }))
    }

    fn wanted_toolchain(&self, workspace: &UnitWorkspace) -> Wanted {
        let mut wanted = Wanted::pinned_in(workspace, &[".go-version"], "golang");
        for file in [workspace.document("go.mod"), workspace.nearest(&["go.work"])].iter().flatten() {
            for (_, line) in file.lines() {
                wanted.pin = line.strip_prefix("toolchain go").map(String::from).or(wanted.pin);
                wanted.ranges.extend(line.strip_prefix("go ").and_then(Range::at_least));
            }
        }
        wanted
    }

    fn registry_query(&self, context: &mut DriverContext) -> Result<Option<Job>> {
        registry_query(context).map(Some)
    }

    fn offline_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("GOPROXY", "off")]
    }

    fn driver(
        &self,
        context: &mut DriverContext,
        unit: Unit,
        mirrors: Mirrors,
        _: Vec<String>,
    ) -> Result<Box<dyn Driver>> {
        Ok(Box::new(Go::new(context, unit, mirrors)?))
    }
}

fn registry_query(context: &DriverContext) -> Result<Job> {
    silence(context)?;
    Ok(command(
        context,
        &context.toolchains.get::<GoToolchain>().context("no Go")?,
        &["list", "-m", &format!("{}@latest", go::QUERY_PACKAGE)],
    ))
}

impl Go {
    pub fn new(context: &DriverContext, unit: Unit, mirrors: Mirrors) -> Result<Self> {
        let go = context.toolchains.get::<GoToolchain>().context("no Go")?;
        silence(context)?;
        Ok(Self {
            unit,
            go,
            proxy: mirrors.main,
            is_untidy: false,
            stands_alone: false,
            has_code: false,
            has_tests: false,
            modules: Vec::new(),
            own_packages: Vec::new(),
            sources: HashMap::new(),
        })
    }

    /// Only `go list` downloads. Any other command runs as the unit's code.
    fn go(&self, context: &DriverContext, verb: &str, arguments: &[&str]) -> Job {
        let head = [verb].into_iter().chain(self.is_untidy.then_some("-mod=mod"));
        let mut job = command(context, &self.go, &Vec::from_iter(head.chain(arguments.iter().copied())));
        job.set("GOWORK", if self.stands_alone { "off" } else { "" });
        job.answers = verb == "list";
        job.set("GOPROXY", if verb == "list" { self.proxy.trim_end_matches('/') } else { "off" });
        if verb != "list" {
            job.label = Label::Code(Origin::Unit(None));
        }
        job
    }

    /// The packages of the build, and with `tests` those of the project's tests too.
    fn list(&self, context: &mut DriverContext, tests: bool) -> Result<(Vec<Listed>, Finished)> {
        let fields = format!("{},{}", go::FIELDS, calls::FIELDS);
        let finished =
            context.run(&self.go(context, "list", &["-e", "-deps", &format!("-test={tests}"), &fields, "./..."]))?;
        Ok((go::listed(&finished.answer), finished))
    }

    fn take_stock(&mut self, context: &mut DriverContext, manifest: &Document, used: &[Used], shipped: &[Used]) {
        let mut inventory = Inventory::default();
        for (at, Used { module, public, needs, direct }) in (0..).zip(used) {
            let real = module.replace.as_deref().filter(|other| !other.version.is_empty());
            let source = if module.replace.is_some() && real.is_none() { Source::Local } else { Source::Registry };
            let id = PackageId::lossy(Ecosystem::Go, &real.unwrap_or(module).path, &real.unwrap_or(module).version);
            let vendored = || {
                context
                    .workspace
                    .path("")
                    .ancestors()
                    .map(|up| up.join("vendor").join(&module.path))
                    .find(|folder| folder.exists())
            };
            let folder = Some(PathBuf::from(&module.dir)).filter(|folder| folder.is_absolute()).or_else(vendored);
            if let Some(folder) = &folder {
                context.assign(folder.clone(), id.clone(), folder.starts_with(PROJECT));
            }
            if *direct {
                let site = go::requirement(manifest, &module.path).map_or(self.unit.site.clone(), |(_, site)| site);
                let development = !shipped.iter().any(|other| other.direct && other.module.path == module.path);
                inventory.direct.push(Dependency { package: at, site, configured: false, development });
            }
            let numbers = needs.iter().filter_map(|&at| u32::try_from(at).ok()).collect();
            inventory.packages.push(Package { id: id.clone(), source, needs: numbers });
            self.modules.push(Module {
                id,
                folder: folder.unwrap_or_default(),
                packages: public.iter().map(|&path| path.into()).collect(),
                needs: needs.clone(),
            });
        }
        context.take_stock(&self.unit, inventory, &|_| true);
    }

    fn is_own_library(&self, package: &Listed) -> bool {
        let path = &package.import_path;
        let is_own = package.module.as_ref().is_some_and(|module| module.main);
        let is_meant = !path.split('/').any(|part| part == "internal") && !is_incidental(&format!("{path}/"));
        is_own && is_meant && package.error.is_none() && self.sources.contains_key(path)
    }

    /// The modules that `go.mod` requires and that this build takes no package from, mostly because only files for
    /// another system or with a build tag import them. The `missing` ones have gaps of their own.
    fn unused(&self, context: &DriverContext, packages: &[Listed], missing: &BTreeSet<&str>) -> Vec<Uninstalled> {
        let mut named = missing.clone();
        for module in packages.iter().filter_map(|package| package.module.as_ref()) {
            named.insert(&module.path);
            named.extend(module.replace.as_ref().map(|other| &*other.path));
        }
        // A workspace may choose another version than this module asks for, or replace it.
        let in_workspace = !self.stands_alone && context.workspace.nearest(&["go.work"]).is_some();
        let required =
            context.workspace.document("go.mod").and_then(|file| lock::entries(&file).ok()).unwrap_or_default();
        let mut unused = Vec::new();
        for entry in required.into_iter().filter(|entry| !named.contains(&*entry.name)) {
            let code = if entry.source == Source::Local || context.workspace.path("vendor").join(&entry.name).is_dir() {
                Code::InTarget
            } else if in_workspace || context.workspace.path("vendor/modules.txt").exists() {
                Code::Unread
            } else {
                let file = escaped(&format!("{}/@v/{}.zip", entry.name, entry.version));
                Code::Archive(format!("{}/{file}", self.proxy.trim_end_matches('/')))
            };
            let version = if in_workspace { "" } else { &entry.version };
            let package = PackageId::lossy(Ecosystem::Go, &entry.name, version);
            unused.push(Uninstalled { package, is_direct: entry.direct, code });
        }
        unused
    }

    /// Builds a program that imports these modules, and runs it. Gives the failed build, if it did not get that far.
    fn initialise(
        &self,
        context: &mut DriverContext,
        modules: &[Module],
        origin: Origin,
    ) -> Result<Result<Outcome, Finished>> {
        let text = go::importer(modules.iter().flat_map(|module| &module.packages).map(String::as_str));
        // A package of the project may import only what `go.mod` names, and before Go 1.17 that leaves out indirect
        // dependencies. A file that is given by its name is no such package.
        let source = format!("{IMPORTER}/main.go");
        let job = self.go(context, "build", &["-ldflags=-s -w", "-o", PROGRAM, &source]);
        let built = context.with_replaced(&[(IMPORTER, None)], |context| {
            files::write(&context.workspace.path(&source), text, 0o644)?;
            context.run(&job)
        })?;
        if built.outcome != Outcome::Passed {
            return Ok(Err(built));
        }
        context.run_hooks(&[Job { label: Label::Hook(origin), ..context.job([PROGRAM]) }]).map(Ok)
    }
}

/// A package of the project's own that is not there has yet to be generated.
fn unavailable<'a>(packages: &'a [Listed], manifest: &Document) -> impl Iterator<Item = (&'a str, &'a str)> {
    let faults = packages.iter().filter_map(|package| Some((&*package.import_path, &*package.error.as_ref()?.err)));
    faults
        .filter(|(package, _)| !go::is_own(manifest, package))
        .filter(|(_, why)| UNAVAILABLE.iter().any(|words| why.contains(words)))
}

impl Driver for Go {
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let manifest = context.workspace.document("go.mod").context("go.mod is gone")?;
        let (mut packages, mut finished) = self.list(context, true)?;
        let mut faults = packages.iter().filter_map(|package| package.error.as_ref()).map(|fault| &fault.err);
        if finished.output.contains("go.work") || faults.any(|why| why.contains("go.work")) {
            self.stands_alone = true;
            (packages, finished) = self.list(context, true)?;
        }
        let lacks = |text: &str| {
            ["go mod tidy", "go.sum entry", "go mod download", "go get"].iter().any(|hint| text.contains(hint))
        };
        let is_untidy = lacks(&finished.output) || unavailable(&packages, &manifest).any(|(_, why)| lacks(why));
        // In a workspace go refuses to mend them, and vendored code is what users build.
        if is_untidy
            && (self.stands_alone || context.workspace.nearest(&["go.work"]).is_none())
            && !context.workspace.path("vendor").exists()
        {
            self.is_untidy = true;
            context.log.notice(Notice::ResolvedToday);
            (packages, finished) = self.list(context, true)?;
        }
        if finished.outcome != Outcome::Passed {
            return Ok(context.log.unresolved(&finished));
        }
        let mut missing = BTreeSet::new();
        for (package, why) in unavailable(&packages, &manifest) {
            let module = go::requirement(&manifest, package).map_or(package, |(module, _)| module);
            let package = Some(PackageId::lossy(Ecosystem::Go, module, ""));
            if missing.insert(module) {
                context.log.gap(ReportedGap::new(Step::Fetch, GapReason::Unavailable, why).of(package));
            }
        }
        self.has_code = !packages.is_empty();
        self.has_tests = packages.iter().any(|package| package.import_path.ends_with(".test"));
        uninstalled::read_and_name(context, self.unused(context, &packages, &missing));
        let (shipped, _) = self.list(context, false)?;
        self.sources = calls::sources(&finished.answer);
        let _ = standard_library::put_in_build_cache(context, &self.go, &packages);
        self.own_packages =
            shipped.iter().filter(|package| self.is_own_library(package)).map(|it| it.import_path.clone()).collect();
        self.take_stock(context, &manifest, &go::used(&packages), &go::used(&shipped));
        Ok(if missing.is_empty() { Outcome::Passed } else { Outcome::Failed(Failure::MissingDependency) })
    }

    /// All modules start in one program. Only if something comes of that does each get a program of its own.
    fn hooks(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        if self.modules.is_empty() {
            return Ok(Outcome::Empty);
        }
        let have_all_run = match self.initialise(context, &self.modules, Origin::Unit(None))? {
            Ok(Outcome::Passed) if context.runner.watch.recorder.count() == 0 => return Ok(Outcome::Passed),
            Err(Finished { outcome: cut @ Outcome::CutOff(_), .. }) => return Ok(cut),
            together => matches!(together, Ok(Outcome::Passed)),
        };
        let (mut worst, mut noisy) = (Outcome::Empty, BTreeSet::new());
        for (at, module) in self.modules.iter().enumerate() {
            // Its program would repeat what a module below it has done, and take the blame.
            let is_tainted = !module.needs.is_disjoint(&noisy);
            if is_tainted {
                noisy.insert(at);
            }
            if is_tainted && have_all_run {
                continue;
            }
            let origin = if is_tainted { Origin::Unit(None) } else { Origin::Package(module.id.clone()) };
            let before = context.runner.watch.recorder.count();
            match self.initialise(context, std::slice::from_ref(module), origin)? {
                Ok(outcome) => worst = worse(worst, outcome),
                Err(Finished { outcome: cut @ Outcome::CutOff(_), .. }) => return Ok(cut),
                Err(failed) => {
                    context.log.gap_from(Step::Packages, GapReason::Blocked, Some(module.id.clone()), &failed)
                }
            }
            if context.runner.watch.recorder.count() > before {
                noisy.insert(at);
            }
        }
        Ok(worst)
    }

    fn repeat(&mut self, context: &mut DriverContext, aim: &Aim) -> Result<Outcome> {
        if matches!(aim, Aim::All { .. }) {
            return self.hooks(context);
        }
        let Some(module) = self.modules.iter().find(|it| aim.takes(Some(&it.id))) else { return Ok(Outcome::Empty) };
        let origin = if module.needs.is_empty() { Origin::Package(module.id.clone()) } else { Origin::Unit(None) };
        Ok(self.initialise(context, std::slice::from_ref(module), origin)?.unwrap_or_else(|failed| failed.outcome))
    }

    fn build(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let job = self.has_code.then(|| self.go(context, "build", &["-o", "/dev/null", "./..."]));
        context.conclude(job.as_slice())
    }

    fn test(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        if !self.has_code {
            return Ok(Outcome::Empty);
        }
        let job = self.go(context, "test", &["-vet=off", "-ldflags=-s -w", "./..."]);
        let finished = context.run_before(&job, 0)?;
        let hint = match finished.outcome {
            Outcome::Passed if !self.has_tests => Hint::NoTests,
            Outcome::Failed(_) if !finished.starts.ran_code => Hint::NeverStarted,
            _ => Hint::None,
        };
        Ok(suite::account_for(context, &job, &finished, hint))
    }

    fn servers(&self, context: &DriverContext, files: &[PathBuf]) -> Vec<StartScript> {
        let is_main = |file: &&PathBuf| files::text(file).is_ok_and(|text| text.contains("\nfunc main()"));
        let start =
            |file: &PathBuf| Some(StartScript::of_file(file, self.go(context, "run", &[file.parent()?.to_str()?])));
        files.iter().filter(is_main).filter_map(start).collect()
    }

    fn server_candidates(&self, context: &DriverContext) -> Vec<Candidate> {
        vec![Candidate::of_programs(context, |files| self.servers(context, files))]
    }

    fn loader(&self, context: &DriverContext) -> Option<Loader<'_>> {
        let subject = |owner, packages: &[String], folder| Subject {
            owner,
            entries: packages.to_vec(),
            commands: Vec::new(),
            folder,
        };
        let mut subjects = vec![subject(Owner::Project, &self.own_packages, context.workspace.path(""))];
        for Module { id, folder, packages, .. } in &self.modules {
            subjects.push(subject(Owner::Package(id.clone()), packages, folder.clone()));
        }
        Some(Loader { program: Program::Harness(self), subjects })
    }
}
