//! Python. A source package must be built to learn what it needs, so its build runs while
//! the gateway is open. Start-up files are the other kind of hook, and run once it is shut.

mod gather;
mod label;
mod locks;
mod page;
mod plug_ins;
mod servers;
mod suite;
mod wheel;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::gather::Gatherer;
use self::plug_ins::Distribution;
use self::wheel::Wheel;
use super::context::UnitWorkspace;
use super::context::worse;
use super::toolchain::{Range, Wanted};
use super::{Driver, DriverContext};
use crate::common::domain::{
    Dependency, GapReason, Inventory, Origin, Outcome, Owner, Package, PackageId, Scanned, Source, Step, Tool,
    Toolchains, Unit, Untrusted,
};
use crate::common::ecosystem::python::PythonToolchain;
use crate::common::ecosystem::{
    Document, QUERY_PACKAGE, split, {self},
};
use crate::common::wire::{Aim, Mirrors, Spec};
use crate::hands::drive::loader::{Loader, Program, Script, SourceFile, StartScript, Subject};
use crate::hands::drive::manager::PackageManager;
use crate::hands::drive::plug_in::mcp::Candidate;
use crate::hands::formats::{entries, python};
use crate::hands::machine::Installation;
use crate::hands::scan::Fetched;
use crate::hands::tracer::{Job, Label};
use crate::hands::{files, formats};

const ENVIRONMENT: &str = "/workspace/env";

/// Runs one start-up file alone, as `site` would. Debian's own `sitecustomize` would hide a package's, which
/// runs on other systems, so the module is taken from the folder itself. Code that this Python cannot parse ends it
/// as a shell ends for a program that cannot be executed, which counts as never started.
const START_UP: &str = "import importlib.machinery, importlib.util, os, site, sys
sys.prefix, folder, name = sys.argv[1:]
sys.exec_prefix = sys.prefix
sys.path.append(folder)
def parsed(parse):
    try:
        return parse()
    except SyntaxError as error:
        print(f'{name}: cannot execute: {error}', file=sys.stderr)
        sys.exit(126)
if name.endswith('.pth'):
    with open(os.path.join(folder, name), encoding='utf-8-sig', errors='replace') as file:
        code = [line for line in file if line.startswith(('import ', 'import\\t'))]
    site.addpackage(folder, name, set())
    parsed(lambda: [compile(line, name, 'exec') for line in code])
else:
    spec = importlib.machinery.PathFinder.find_spec(name, [folder])
    if hasattr(spec.loader, 'get_code'):
        parsed(lambda: spec.loader.get_code(name))
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])";

/// Asks a source package's backend for a wheel, as pip did. The variables that name it differ between pip's versions.
const REBUILD: &str = "import functools, importlib, os, sys, tempfile
setting = lambda name: os.environ.get('_PYPROJECT_HOOKS_' + name) or os.environ.get('PEP517_' + name) or ''
sys.path[:1] = filter(None, setting('BACKEND_PATH').split(os.pathsep))
module, _, inner = setting('BUILD_BACKEND').partition(':')
backend = functools.reduce(getattr, filter(None, inner.split('.')), importlib.import_module(module))
backend.build_wheel(tempfile.mkdtemp())";

pub struct Pip {
    unit: Unit,
    python: PythonToolchain,
    mirrors: Mirrors,
    /// The project's files, relative to its top.
    files: Vec<String>,
    /// Each start-up file, with its folder and its owner.
    start_up: Vec<(PathBuf, String, Origin)>,
    /// Each installed wheel's package, unless it is the project's, with its name and its modules.
    importable: Vec<Subject>,
    distributions: Vec<Distribution>,
    project_built: Outcome,
    has_pytest: bool,
}

pub struct PipManager;

impl PackageManager for PipManager {
    fn install(&self, toolchains: &Toolchains, _: &Spec) -> Result<Option<Installation>> {
        let Some(python) = toolchains.get::<PythonToolchain>() else { return Ok(None) };
        Ok(Some(Installation {
            search_path: vec![split(&python.python).0.to_owned()],
            variables: Vec::from_iter(python.libraries.map(|folder| ("LD_LIBRARY_PATH", folder))),
            tools: vec![(python.pip, Tool::Pip)],
        }))
    }

    fn wanted_toolchain(&self, workspace: &UnitWorkspace) -> Wanted {
        let mut wanted = Wanted::pinned_in(workspace, &[".python-version", "runtime.txt"], "python");
        wanted.pin = wanted.pin.map(|pin| pin.trim_start_matches("python-").to_owned());
        let stated = |file: &str, keys: &[&str]| {
            Some(python::at(&workspace.document(file)?.toml().ok()?, keys)?.as_str()?.to_owned())
        };
        let ranges = [
            stated("pyproject.toml", &["project", "requires-python"]),
            stated("pyproject.toml", &["tool", "poetry", "dependencies", "python"])
                .map(|it| formats::poetry::specifier(&it)),
            stated("uv.lock", &["requires-python"]),
        ];
        for text in ranges.into_iter().flatten() {
            if let Ok(range) = text.parse::<pep440_rs::VersionSpecifiers>() {
                let admits = move |version: [u16; 3]| range.contains(&pep440_rs::Version::new(version.map(u64::from)));
                wanted.ranges.extend(Range::new(&text, admits));
            }
        }
        wanted
    }

    fn registry_query(&self, context: &mut DriverContext) -> Result<Option<Job>> {
        registry_query(context).map(Some)
    }

    fn offline_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("PIP_NO_INDEX", "1"), ("PIP_DISABLE_PIP_VERSION_CHECK", "1"), ("UV_OFFLINE", "1")]
    }

    fn driver(
        &self,
        context: &mut DriverContext,
        unit: Unit,
        mirrors: Mirrors,
        files: Vec<String>,
    ) -> Result<Box<dyn Driver>> {
        Ok(Box::new(Pip::new(context, unit, mirrors, files)?))
    }
}

fn registry_query(context: &DriverContext) -> Result<Job> {
    let python = context.toolchains.get::<PythonToolchain>().context("no Python")?;
    Ok(context.job([
        &python.python,
        "-I",
        &python.pip,
        "download",
        "--retries=0",
        "--disable-pip-version-check",
        QUERY_PACKAGE,
    ]))
}

impl Pip {
    pub fn new(context: &DriverContext, unit: Unit, mirrors: Mirrors, files: Vec<String>) -> Result<Self> {
        let python = context.toolchains.get::<PythonToolchain>().context("no Python")?;
        Ok(Self {
            unit,
            python,
            mirrors,
            files,
            start_up: Vec::new(),
            importable: Vec::new(),
            distributions: Vec::new(),
            project_built: Outcome::Empty,
            has_pytest: false,
        })
    }

    fn python(&self, context: &DriverContext, arguments: &[&str]) -> Job {
        let mut job = context.job([&*format!("{ENVIRONMENT}/bin/python")].iter().chain(arguments));
        job.search_first([Path::new(ENVIRONMENT).join("bin")].into_iter()).set("VIRTUAL_ENV", ENVIRONMENT);
        job.set("PIP_INDEX_URL", &*self.mirrors.main).set("PIP_EXTRA_INDEX_URL", self.mirrors.extra.join(" "));
        job.set("PIP_DISABLE_PIP_VERSION_CHECK", "1")
            .set("PIP_NO_INPUT", "1")
            .set("PIP_RETRIES", "0")
            .set("PIP_TIMEOUT", "300");
        job.set("PIP_PROGRESS_BAR", "off").set("PIP_USE_PEP517", "1").set("PIP_ROOT_USER_ACTION", "ignore");
        job
    }

    /// The environment is empty whenever pip runs in it, so no start-up file runs under pip's label.
    fn pip(&self, context: &DriverContext, arguments: &[&str]) -> Job {
        self.python(context, &[&[&*self.python.pip], arguments].concat())
    }

    /// Installs one wheel of each package. Any other that has a start-up file gets a folder of its own.
    fn install(&mut self, context: &mut DriverContext, wheels: &[Wheel]) -> Result<()> {
        let mut names = HashSet::new();
        let (first, mut aside): (Vec<&Wheel>, Vec<&Wheel>) =
            wheels.iter().partition(|wheel| names.insert(&wheel.id.name));
        let install = |this: &Self, context: &mut DriverContext, options: &[&str], wheels: &[&Wheel]| {
            let mut job = this.pip(
                context,
                &[&["install", "--no-deps", "--no-index", "--no-compile", "--ignore-requires-python"], options]
                    .concat(),
            );
            job.arguments.extend(wheels.iter().map(|wheel| wheel.path.display().to_string()));
            context.run(&job)
        };
        // These come first, while the environment is still empty.
        let mut places: Vec<(&Wheel, PathBuf)> = Vec::new();
        let install_aside = |this: &Self, context: &mut DriverContext, wheel: &Wheel| {
            let folder = wheel.path.with_extension("installed");
            install(this, context, &["--target", &folder.display().to_string()], &[wheel]).map(|_| folder)
        };
        aside.retain(|wheel| !wheel.start_up.is_empty());
        for wheel in aside {
            places.push((wheel, install_aside(self, context, wheel)?));
        }
        let site = site_packages().context("the virtual environment has no site-packages")?;
        let installed = if first.is_empty() { None } else { Some(install(self, context, &[], &first)?) };
        let failed = installed.filter(|installed| installed.outcome != Outcome::Passed);
        if let Some(failed) = &failed {
            // One wheel that pip rejects must hide no other's start-up file.
            context.log.gap_from(Step::Fetch, GapReason::Unavailable, None, failed);
            std::fs::remove_dir_all(&site).and_then(|()| std::fs::create_dir(&site))?;
        }
        for wheel in first {
            match failed {
                None => places.push((wheel, site.clone())),
                Some(_) if wheel.start_up.is_empty() => {}
                Some(_) => places.push((wheel, install_aside(self, context, wheel)?)),
            }
        }

        for (wheel, folder) in places {
            let origin = if wheel.is_project {
                Origin::Project(self.unit.site.clone())
            } else {
                Origin::Package(wheel.id.clone())
            };
            self.has_pytest |= wheel.id.name.as_str() == "pytest";
            if wheel.is_project {
                copy_extensions(context, wheel, &folder);
            } else {
                wheel
                    .files
                    .iter()
                    .for_each(|file| context.runner.watch.layout.assign(folder.join(file), wheel.id.clone()));
            }
            if folder == site {
                let (package, modules) = (origin.package().cloned(), entries::python_modules(&wheel.files));
                if let Some(package) = package.clone().filter(|_| !modules.is_empty()) {
                    context.report(Scanned::Modules(package, modules.iter().map(Untrusted::new).collect()));
                }
                // A wheel's README is the end of its `METADATA`.
                let metadata = wheel.files.iter().find_map(|file| file.strip_suffix(".dist-info/METADATA"));
                let described_in = match metadata {
                    Some(stem) if !wheel.is_project => folder.join(format!("{stem}.dist-info")),
                    _ => context.workspace.path(""),
                };
                self.distributions.extend(metadata.map(|stem| Distribution::of(wheel, &folder, stem)));
                self.importable.push(Subject {
                    owner: Owner::of(package.as_ref()),
                    entries: modules,
                    commands: vec![wheel.id.name.to_string()],
                    folder: described_in,
                });
            }
            self.start_up.extend(wheel.start_up.iter().map(|name| (folder.clone(), name.clone(), origin.clone())));
        }
        Ok(())
    }
}

/// Where a package lies at the project's top, the tests import it from there, and need its compiled parts beside it.
fn copy_extensions(context: &DriverContext, wheel: &Wheel, installed: &Path) {
    for file in wheel.files.iter().filter(|file| file.ends_with(".so") && file.contains('/')) {
        // This fails where the source has no such folder.
        let _ = files::open(&installed.join(file))
            .and_then(|mut built| std::io::copy(&mut built, &mut files::create(&context.workspace.path(file), 0o755)?));
    }
}

/// The files that pip was served. They include what source builds asked for, which is gone from the disk again.
fn served(context: &DriverContext) -> Vec<(PackageId, String)> {
    let file_of = |url: String| Some((python::distribution(&ecosystem::split(&url).1.replace("%2B", "+"))?, url));
    let mut served: Vec<_> = context.runner.watch.sink.served()().into_iter().filter_map(file_of).collect();
    served.sort();
    served.dedup();
    served
}

fn site_packages() -> Option<PathBuf> {
    let versions = Path::new(ENVIRONMENT).join("lib").read_dir().ok()?.flatten();
    versions.map(|version| version.path().join("site-packages")).find(|folder| folder.is_dir())
}

/// `declared` are the files in which the project names its dependencies.
fn inventory(
    wheels: &[Wheel],
    built: impl Iterator<Item = PackageId>,
    declared: &[Document],
    served: &[(PackageId, String)],
) -> Inventory {
    let mut needs: BTreeMap<_, &[String]> = built.map(|id| (id, &[][..])).collect();
    needs.extend(wheels.iter().filter(|wheel| !wheel.is_project).map(|wheel| (wheel.id.clone(), &wheel.requires[..])));
    let mut places: HashMap<&str, Vec<u32>> = HashMap::new();
    for (id, at) in needs.keys().zip(0..) {
        places.entry(id.name.as_str()).or_default().push(at);
    }
    let mentions = python::mentions(declared);
    let mut inventory = Inventory::default();
    for ((id, requires), package) in needs.iter().zip(0..) {
        let names = requires.iter().filter_map(|line| formats::requirements::name(line));
        let needs: BTreeSet<u32> = names.filter_map(|name| places.get(&*name)).flatten().copied().collect();
        let site = mentions.get(id.name.as_str()).cloned();
        let source = if site.as_ref().is_some_and(|site| site.snippet.text().contains("git+")) {
            Source::Git
        } else if served.iter().any(|(known, _)| known.name == id.name) {
            Source::Registry
        } else {
            Source::Local
        };
        inventory.packages.push(Package { id: id.clone(), source, needs: needs.into_iter().collect() });
        inventory.direct.extend(site.map(|site| {
            let development = python::is_for_development(site.path.text());
            Dependency { package, site, configured: false, development }
        }));
    }
    inventory
}

/// pip installs a build's tools in an environment of their own, so they are known only from what it was served.
fn own_and_tools(wheels: &[Wheel], declared: &[Document], served: &[(PackageId, String)]) -> Vec<PackageId> {
    let pyprojects = declared.iter().filter(|file| ecosystem::split(&file.path).1 == "pyproject.toml");
    let lines = pyprojects.filter_map(|file| file.toml().ok()).flat_map(|table| python::build_dependencies(&table));
    let names: HashSet<String> = lines.filter_map(|line| formats::requirements::name(&line)).collect();
    let tools = served.iter().map(|(id, _)| id).filter(|id| names.contains(id.name.as_str()));
    let own = wheels.iter().filter(|wheel| wheel.is_project).map(|wheel| &wheel.id);
    own.chain(tools).cloned().collect()
}

impl Driver for Pip {
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let created =
            context.run(&context.job([&*self.python.python, "-I", "-m", "venv", "--without-pip", ENVIRONMENT]))?;
        ensure!(created.outcome == Outcome::Passed, "cannot make a virtual environment: {}", created.output);

        let version = self.python.version.clone();
        context
            .runner
            .watch
            .sink
            .shorten_pages_for(Tool::Pip, move |page| page::without_foreign_wheels(page, &version));
        let gathered = Gatherer::new(self, context).gather()?;
        self.project_built = gathered.project_built;
        self.install(context, &gathered.wheels)?;
        let served = served(context);
        let inventory = inventory(&gathered.wheels, gathered.built.into_iter(), &gathered.declared, &served);
        context.take_stock(&self.unit, inventory, &|_| true);
        context.log.note_own_and_tools(own_and_tools(&gathered.wheels, &gathered.declared, &served));
        let is_other = |wheel: &Wheel| !wheel.is_project && !served.iter().any(|(id, _)| id.name == wheel.id.name);
        context
            .dependencies
            .fetched
            .extend(gathered.wheels.into_iter().filter(is_other).map(|wheel| (wheel.id, Fetched::Archive(wheel.path))));
        context.dependencies.fetched.extend(served.into_iter().map(|(id, url)| (id, Fetched::Served(url))));
        Ok(worse(Outcome::Passed, gathered.outcome))
    }

    fn hooks(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let job = |(folder, name, origin): &(PathBuf, String, Origin)| {
            let job =
                self.python(context, &["-I", "-S", "-c", START_UP, ENVIRONMENT, &folder.display().to_string(), name]);
            Job { label: Label::Hook(origin.clone()), ..job }
        };
        context.run_hooks(&self.start_up.iter().map(job).collect::<Vec<_>>())
    }

    fn build(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(self.project_built)
    }

    fn test(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        suite::run(self, context)
    }

    fn repeat(&mut self, context: &mut DriverContext, aim: &Aim) -> Result<Outcome> {
        let is_build = |job: &Job| job.arguments.iter().any(|word| word.ends_with("_in_process.py"));
        let ((mut builds, start_up), mut built) =
            (context.probes.hooks_of(aim).into_iter().partition::<Vec<_>, _>(is_build), HashSet::new());
        // pip asks a backend several questions, and building a wheel answers them all. The last had all its needs.
        builds.reverse();
        builds.retain(|job| built.insert(job.label.origin().clone()));
        for job in &mut builds {
            job.arguments = vec![format!("{ENVIRONMENT}/bin/python"), "-c".into(), REBUILD.into()];
        }
        // The environment must be empty again, or every package's start-up file would run as part of each build.
        let site = site_packages().unwrap_or_default();
        let aside = site.with_file_name(format!("installed-{}", rand::random::<u32>()));
        let moved = std::fs::rename(&site, &aside);
        let rebuilt = context.repeat(&builds);
        let _ = moved.and_then(|()| std::fs::rename(&aside, &site));
        Ok(worse(rebuilt?, context.repeat(&start_up)?))
    }

    fn loader(&self, context: &DriverContext) -> Option<Loader<'_>> {
        let interpreter = self.python(context, &["-I", "-S"]);
        let main = SourceFile { name: "load.py", text: include_str!("load.py") };
        let guide = SourceFile { name: "guide.py", text: include_str!("guide.py") };
        let prover = SourceFile { name: "prove.py", text: include_str!("prove.py") };
        let script = Script { interpreter, main, guide, prover };
        Some(Loader { program: Program::Script(Box::new(script)), subjects: self.importable.clone() })
    }

    fn servers(&self, context: &DriverContext, files: &[PathBuf]) -> Vec<StartScript> {
        servers::of(self, context, files)
    }

    fn server_candidates(&self, context: &DriverContext) -> Vec<Candidate> {
        plug_ins::possible_servers(self, context)
    }

    fn loose_modules(&self, context: &DriverContext) -> Option<Subject> {
        let inside = self.files.iter().filter_map(|file| ecosystem::places::below(file, self.unit.folder.text()));
        let shipped =
            inside.filter(|file| !ecosystem::places::is_incidental(file) && !ecosystem::places::is_carried(file));
        let entries = entries::python_modules(&Vec::from_iter(shipped.map(String::from)));
        Some(Subject { owner: Owner::Project, entries, commands: Vec::new(), folder: context.workspace.path("") })
    }
}
