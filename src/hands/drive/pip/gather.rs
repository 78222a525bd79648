//! Gets a wheel for everything that the project asks for. pip stops at the first package that it
//! cannot get or build, so a failed list is halved until that package stands alone.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Pip;
use super::wheel::Wheel;
use crate::domain::{Ecosystem, Failure, GapReason, Notice, Origin, Outcome, PackageId, Shortfall, Step, Tool};
use crate::ecosystem::requirements::{self, Line};
use crate::ecosystem::{self, Document, python};
use crate::hands::drive::Bench;
use crate::hands::drive::bench::worse;
use crate::hands::files;
use crate::hands::tracer::{Exec, Finished, Label};
use crate::wire::PROJECT;

const WHEELS: &str = "/workspace/wheels";
const MAX_INCLUDED_FILES: usize = 200;

pub struct Gatherer<'a> {
    pip: &'a Pip,
    bench: &'a mut Bench,
    runs: usize,
    /// Requirements that have been tried alone.
    tried: HashSet<String>,
    result: Gathered,
}

pub struct Gathered {
    /// In the order of preference, where a package comes in two versions.
    pub wheels: Vec<Wheel>,
    /// Source packages whose build started, whether or not it gave a wheel.
    pub built: BTreeSet<PackageId>,
    /// The files in which the project names its dependencies.
    pub declared: Vec<Document>,
    pub project_built: Outcome,
    pub outcome: Outcome,
}

/// Requirements, and the option lines that hold for them.
#[derive(Default)]
struct List {
    requirements: Vec<String>,
    settings: String,
}

impl<'a> Gatherer<'a> {
    pub fn new(pip: &'a Pip, bench: &'a mut Bench) -> Self {
        let result = Gathered {
            wheels: Vec::new(),
            built: BTreeSet::new(),
            declared: Vec::new(),
            project_built: Outcome::Empty,
            outcome: Outcome::Empty,
        };
        Self { pip, bench, runs: 0, tried: HashSet::new(), result }
    }

    pub fn gather(mut self) -> Result<Gathered> {
        let pyproject = self.bench.document("pyproject.toml").and_then(|file| file.toml().ok()).unwrap_or_default();
        let own_files: Vec<Document> =
            ["pyproject.toml", "setup.cfg", "setup.py"].iter().filter_map(|name| self.bench.document(name)).collect();
        let folder = self.bench.folder.clone();
        let mut lists: Vec<&String> =
            self.pip.files.iter().filter(|path| python::requirements_owner(path) == Some(&folder)).collect();
        lists.sort_by_key(|path| (path.len(), *path));
        let lists: Vec<(&String, Option<List>)> = lists.into_iter().map(|path| (path, self.read_list(path))).collect();
        self.result.declared.extend(own_files);

        let is_package = python::is_package(&pyproject) || self.bench.path("setup.py").exists();
        let project = if is_package { self.build_project()? } else { None };
        for (path, list) in lists {
            let Some(list) = list else { continue };
            // pip reads the file itself, so that its hashes hold and nothing hangs on our reading of it.
            let whole = self.wheel(&["-r", &files::in_project(path).display().to_string()])?;
            if whole.outcome != Outcome::Passed && self.divide(&list.requirements, &list.settings, Step::Fetch)? {
                self.missing(Step::Fetch, None, &whole);
            }
        }
        let (mut needed, mut for_tests) =
            (python::declared_dependencies(&pyproject), python::test_dependencies(&pyproject));
        if let Some(requires) = project {
            needed = python::with_extras(&requires, &[]);
            let with_tests = python::with_extras(&requires, &python::TEST_GROUPS.map(String::from));
            for_tests.extend(with_tests.into_iter().filter(|requirement| !needed.contains(requirement)));
        }
        // A dependency on its own extras would fetch the project's last release.
        let own_name = self.result.wheels.iter().find(|wheel| wheel.is_project).map(|wheel| wheel.id.name.to_string());
        for_tests.retain(|requirement| own_name.is_none() || requirements::name(requirement) != own_name);
        self.fetch_list(&needed, "", Step::Fetch)?;
        if self.pip.needs_pytest(self.bench)
            && !self.result.wheels.iter().any(|wheel| wheel.id.name.as_str() == "pytest")
        {
            for_tests.push("pytest".into());
        }
        for_tests.sort();
        for_tests.dedup();
        self.fetch_list(&for_tests, "", Step::Tests)?;

        let is_pinned = |wheel: &Wheel| {
            let site =
                self.result.declared.iter().find_map(|document| python::mention(document, wheel.id.name.as_str()));
            wheel.is_project || site.is_some_and(|site| site.snippet.expose().contains("=="))
        };
        if !self.result.wheels.iter().all(is_pinned) {
            self.bench.notice(Notice::ResolvedToday);
        }
        if ["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"].iter().any(|name| self.bench.path(name).exists()) {
            self.bench.notice(Notice::OtherLockfile);
        }
        Ok(self.result)
    }

    /// A file's lines, and those of the files that it includes. Nothing if an earlier file has included it.
    fn read_list(&mut self, path: &str) -> Option<List> {
        let (mut list, mut open, known) = (List::default(), vec![path.to_owned()], self.result.declared.len());
        while let Some(path) = open.pop().filter(|_| self.result.declared.len() < MAX_INCLUDED_FILES) {
            let Some(file) =
                files::document(&path).ok().filter(|_| !self.result.declared.iter().any(|read| read.path == path))
            else {
                continue;
            };
            let beside = |name: &str| ecosystem::join(ecosystem::split(&path).0, name);
            for (_, line) in requirements::parse(&file) {
                match line {
                    Line::Include(name) => open.extend(beside(&name)),
                    Line::Constraints(name) => {
                        list.settings.extend(beside(&name).map(|name| format!("-c \"{PROJECT}/{name}\"\n")))
                    }
                    Line::Setting(setting) if setting.starts_with("--require-hashes") => {}
                    Line::Setting(setting) => list.settings += &format!("{setting}\n"),
                    Line::Requirement { text, hashes } => {
                        let is_pinned = hashes + usize::from(text.contains("#sha256=")) == 1;
                        self.bench.watch.sink.pin(requirements::address(&text).filter(|_| is_pinned).map(String::from));
                        list.requirements.push(text);
                    }
                }
            }
            self.result.declared.push(file);
        }
        (self.result.declared.len() > known).then_some(list)
    }

    /// Returns the built project's requirements.
    fn build_project(&mut self) -> Result<Option<Vec<String>>> {
        let known = self.result.wheels.len();
        let finished = self.wheel(&["--no-deps", "--ignore-requires-python", "."])?;
        self.result.project_built = finished.outcome;
        if finished.outcome != Outcome::Passed {
            self.bench.keep_output(&finished);
            if !has_failed_hook(&finished) {
                self.missing(Step::Fetch, None, &finished);
            }
        }
        Ok(self.result.wheels.get_mut(known).map(|wheel| {
            wheel.is_project = true;
            wheel.requires.clone()
        }))
    }

    /// Says whether all of it came.
    fn fetch_list(&mut self, list: &[String], settings: &str, step: Step) -> Result<bool> {
        if list.is_empty() || matches!(list, [only] if !self.tried.insert(only.clone())) {
            return Ok(true);
        }
        let file = format!("/tmp/.requirements-{}.txt", self.runs);
        files::write(file.as_ref(), format!("{settings}{}\n", list.join("\n")), 0o644)?;
        let together = self.wheel(&["-r", &file])?;
        match (together.outcome, list) {
            (Outcome::Passed, _) => return Ok(true),
            (Outcome::CutOff(_), _) => self.missing(step, None, &together),
            (_, [only]) => self.fetch_alone(only, &file, settings, step)?,
            // If the halves come, they conflict. Each has then been reviewed, which is what counts.
            _ => drop(self.divide(list, settings, step)?),
        }
        Ok(false)
    }

    /// Says whether both halves came.
    fn divide(&mut self, list: &[String], settings: &str, step: Step) -> Result<bool> {
        let (first, second) = list.split_at(list.len() / 2);
        Ok(self.fetch_list(first, settings, step)? & self.fetch_list(second, settings, step)?)
    }

    /// Finds out whether the fault lies with a package or with one that it needs.
    fn fetch_alone(&mut self, requirement: &str, file: &str, settings: &str, step: Step) -> Result<()> {
        let alone = self.wheel(&["--no-deps", "-r", file])?;
        if alone.outcome == Outcome::Passed {
            let requires: Vec<String> =
                Wheel::all_in(&self.last_folder()).into_iter().flat_map(|wheel| wheel.requires).collect();
            let asked: Vec<String> = requirement
                .split(['[', ']'])
                .nth(1)
                .into_iter()
                .flat_map(|extras| extras.split(','))
                .map(String::from)
                .collect();
            self.fetch_list(&python::with_extras(&requires, &asked), settings, step)?;
        } else if has_failed_hook(&alone) {
            self.bench.keep_output(&alone);
            self.result.outcome = worse(Outcome::Failed(Failure::Exit), self.result.outcome);
        } else {
            self.missing(
                step,
                requirements::name(requirement).map(|name| PackageId::lossy(Ecosystem::Pypi, &name, "")),
                &alone,
            );
        }
        Ok(())
    }

    fn missing(&mut self, step: Step, package: Option<PackageId>, finished: &Finished) {
        self.bench.gap_from(step, GapReason::Unavailable, package, finished);
        if step == Step::Fetch {
            self.result.outcome = Outcome::Failed(Failure::MissingDependency);
        }
    }

    fn last_folder(&self) -> PathBuf {
        Path::new(WHEELS).join(self.runs.to_string())
    }

    /// One run of `pip wheel`, into a folder of its own.
    fn wheel(&mut self, arguments: &[&str]) -> Result<Finished> {
        self.runs += 1;
        let folder = self.last_folder();
        let job =
            self.pip.pip(self.bench, &[&["wheel", "--wheel-dir", &folder.display().to_string()], arguments].concat());
        let served = self.bench.watch.sink.served();
        let site = self.bench.document("setup.py").map_or(self.pip.unit.site.clone(), |setup| setup.site_at(0));
        let top = self.bench.path("");
        let mut labeller = |exec: &Exec| {
            let is_build =
                exec.arguments.iter().any(|word| word.ends_with("_in_process.py") || word.contains("setuptools"));
            match exec.tool {
                Some(Tool::Pip) => Label::Manager,
                _ if exec.is_git() => Label::Manager,
                _ if is_build && exec.folder == top => Label::Hook(Origin::Project(site.clone())),
                _ if is_build => {
                    Label::Hook(source_package(&exec.folder, &served()).map_or(Origin::Unit(None), Origin::Package))
                }
                _ => Label::Code(Origin::Unit(None)),
            }
        };
        let finished = self.bench.run_labelled(&job, &mut labeller)?;
        self.result.built.extend(finished.hooks.iter().filter_map(|(origin, _)| origin.package().cloned()));
        for wheel in Wheel::all_in(&folder) {
            if !self.result.wheels.iter().any(|known| known.id == wheel.id) {
                self.result.wheels.push(wheel);
            }
        }
        if let Outcome::CutOff(limit) = finished.outcome {
            self.bench.gap(Shortfall::new(Step::Fetch, GapReason::CutOff(limit), ""));
        }
        Ok(finished)
    }
}

/// A hook that runs and fails is a fact, not a gap.
fn has_failed_hook(finished: &Finished) -> bool {
    finished.hooks.iter().any(|(_, outcome)| *outcome != Outcome::Passed)
}

/// pip unpacks a package into a folder that it names after the requirement, and the version is that of
/// the file that the gateway served. The package's own `PKG-INFO` could claim to be any other.
fn source_package(folder: &Path, served: &[String]) -> Option<PackageId> {
    let unpacked = folder.strip_prefix("/tmp").ok().and_then(|inside| inside.iter().nth(1)?.to_str()?.rsplit_once('_'));
    let Some((name, _)) = unpacked.filter(|(_, random)| random.len() == 32) else {
        // A folder of the project's, or an address that came without a name.
        let name = folder.strip_prefix(PROJECT).ok()?.file_name()?.to_str()?;
        return Some(PackageId::lossy(Ecosystem::Pypi, &python::normalize(name), ""));
    };
    let name = python::normalize(name);
    let sources = served
        .iter()
        .rev()
        .filter(|url| !url.ends_with(".whl"))
        .filter_map(|url| python::distribution(ecosystem::split(url).1));
    sources.into_iter().find(|id| id.name.as_str() == name).or(Some(PackageId::lossy(Ecosystem::Pypi, &name, "")))
}
