//! Gets a wheel for everything that the project asks for.

mod absent;
mod pins;
mod runs;

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use self::pins::Pins;
use self::runs::{Came, backend_never_started, has_failed_hook};
use super::locks::{Locked, Lockfile};
use super::wheel::Wheel;
use super::{Pip, suite};
use crate::common::domain::{Notice, Outcome, PackageId, PackageName, Step};
use crate::common::ecosystem::places::below;
use crate::common::ecosystem::{
    Document, {self},
};
use crate::common::wire::PROJECT;
use crate::hands::drive::DriverContext;
use crate::hands::drive::context::worse;
use crate::hands::files;
use crate::hands::formats::requirements::{
    Line, {self},
};
use crate::hands::formats::{poetry, python};

const MAX_INCLUDED_FILES: usize = 200;

pub struct Gatherer<'a> {
    pip: &'a Pip,
    context: &'a mut DriverContext,
    runs: usize,
    /// Requirements that have been tried alone. An optional step's failure does not stand for a required one's.
    tried: HashMap<(String, Step), Came>,
    /// All that the project's files ask for.
    declared: Vec<PackageId>,
    pins: Pins,
    /// The releases that the project's own constraints files pin. pip reads those files itself.
    constraints: BTreeSet<PackageId>,
    /// The pins that have been looked up in the index.
    checked: HashSet<PackageId>,
    /// The packages that could not be fetched or built.
    failed: HashSet<PackageName>,
    /// Those that could not be fetched, with each step that has a gap for them.
    named: HashSet<(PackageName, Step)>,
    /// What the last source package to be built says that it depends on.
    stated_needs: Vec<String>,
    /// The list in hand is a lockfile's, which names all that its packages need.
    is_exact: bool,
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
    pub fn new(pip: &'a Pip, context: &'a mut DriverContext) -> Self {
        let result = Gathered {
            wheels: Vec::new(),
            built: BTreeSet::new(),
            declared: Vec::new(),
            project_built: Outcome::Empty,
            outcome: Outcome::Empty,
        };
        Self {
            pip,
            context,
            runs: 0,
            tried: HashMap::new(),
            declared: Vec::new(),
            pins: Pins::default(),
            constraints: BTreeSet::new(),
            checked: HashSet::new(),
            failed: HashSet::new(),
            named: HashSet::new(),
            stated_needs: Vec::new(),
            is_exact: false,
            result,
        }
    }

    pub fn gather(mut self) -> Result<Gathered> {
        let pyproject =
            self.context.workspace.document("pyproject.toml").and_then(|file| file.toml().ok()).unwrap_or_default();
        let own_files: Vec<Document> = ["pyproject.toml", "setup.cfg", "setup.py"]
            .iter()
            .filter_map(|name| self.context.workspace.document(name))
            .collect();
        let folder = self.context.workspace.folder.clone();
        let mut lists: Vec<&String> =
            self.pip.files.iter().filter(|path| python::requirements_owner(path) == Some(&folder)).collect();
        lists.retain(|path| python::compiled_form(path).is_none_or(|compiled| !self.pip.files.contains(&compiled)));
        lists.sort_by_key(|path| (!python::is_main_list(path), path.len(), *path));
        let lists: Vec<(&String, Option<List>)> = lists.into_iter().map(|path| (path, self.read_list(path))).collect();
        self.result.declared.extend(own_files);

        let members = self.pip.unit.covers.iter();
        self.result
            .declared
            .extend(members.flat_map(|member| files::document(&format!("{}/pyproject.toml", member.text()))));

        self.declared = self.read_declared();

        let lockfile = Lockfile::choose(self.context, &pyproject);
        let mut locked = None;
        if let Some(lockfile) = &lockfile {
            // Its pins hold to the end, even if its manager refuses it.
            drop(self.pins.enforce(&lockfile.pins()));
            locked = lockfile.export(self.pip, self.context, &pyproject)?;
            if locked.is_none() {
                self.give_up_hopeless_pins();
            }
        }
        let is_package = match &locked {
            Some(locked) if locked.lists_project => locked.needed.iter().any(|line| line == "."),
            _ => python::is_package(&pyproject) && !python::is_virtual(&pyproject),
        } || self.has_own_build(".");
        let project = if is_package { self.build_project(".")? } else { None };
        if let Some(locked) = &mut locked {
            self.fetch_locked(locked)?;
        }
        let from_lockfile = self.result.wheels.len();
        for (at, (path, list)) in lists.into_iter().enumerate() {
            // Further lists are for other platforms, documentation or tools, and nobody installs them all.
            let step = if at == 0 && ((!is_package && locked.is_none()) || python::stem(path) == "requirements") {
                Step::Fetch
            } else {
                Step::Packages
            };
            if let Some(list) = list {
                self.fetch_file(path, &list, step)?;
            }
        }
        let (mut needed, mut for_tests) =
            (python::declared_dependencies(&pyproject), python::test_dependencies(&pyproject));
        needed.extend(poetry::dependencies(&pyproject, true));
        for_tests.extend(poetry::dependencies(&pyproject, false));
        if let Some(requires) = project {
            needed = python::with_extras(&requires, &[]);
            let with_tests = python::with_extras(&requires, &python::TEST_GROUPS.map(String::from));
            for_tests.extend(with_tests.into_iter().filter(|requirement| !needed.contains(requirement)));
        }
        // A dependency on its own extras would fetch the project's last release.
        let own_name = self.result.wheels.iter().find(|wheel| wheel.is_project).map(|wheel| wheel.id.name.to_string());
        for_tests.retain(|requirement| own_name.is_none() || requirements::name(requirement) != own_name);
        // What a stale lockfile lacks is installed all the same. pip passes over what is for another platform.
        for list in [&mut needed, &mut for_tests] {
            list.retain(|line| !locked.as_ref().is_some_and(|locked| locked.meets(line, &self.result.wheels)));
        }
        self.fetch_list(&needed, "", Step::Fetch)?;
        for_tests.sort();
        for_tests.dedup();
        self.fetch_list(&for_tests, "", Step::Tests)?;
        let asked_for = self.result.wheels.len();
        if suite::needs_pytest(self.pip, self.context)
            && !self.result.wheels.iter().any(|wheel| wheel.id.name.as_str() == "pytest")
        {
            self.fetch_list(&["pytest".into()], "", Step::Tests)?;
        }
        self.account_for_absent(asked_for);

        let mentions = python::mentions(&self.result.declared);
        let is_pinned = |wheel: &Wheel| {
            let site = mentions.get(wheel.id.name.as_str());
            wheel.is_project || site.is_some_and(|site| site.snippet.text().contains("=="))
        };
        if !self.result.wheels[from_lockfile..].iter().all(is_pinned) {
            self.context.log.notice(Notice::ResolvedToday);
        }
        Ok(self.result)
    }

    /// Whatever uv or Poetry is told, `pip install` would run this build.
    fn has_own_build(&self, folder: &str) -> bool {
        let pyproject =
            self.context.workspace.document(&format!("{folder}/pyproject.toml")).and_then(|file| file.toml().ok());
        self.context.workspace.path(folder).join("setup.py").exists()
            || pyproject.as_ref().is_some_and(python::has_own_backend)
    }

    fn fetch_locked(&mut self, locked: &mut Locked) -> Result<()> {
        let is_member = |line: &mut String| {
            let folder =
                if line.starts_with('.') { ecosystem::join(&self.context.workspace.folder, line) } else { None };
            line == "." || self.pip.unit.covers.iter().any(|member| Some(member.text()) == folder.as_deref())
        };
        let mut members: BTreeSet<String> =
            locked.needed.extract_if(.., is_member).filter(|line| line != ".").collect();
        let covered =
            self.pip.unit.covers.iter().filter_map(|member| below(member.text(), &self.context.workspace.folder));
        members.extend(covered.map(|member| format!("./{member}")).filter(|member| self.has_own_build(member)));
        members.iter().try_for_each(|member| self.build_project(member).map(drop))?;
        self.is_exact = true;
        for (list, step) in [(&locked.needed, Step::Fetch), (&locked.further, Step::Tests)] {
            // One hash in a list makes pip want them for all of it, and git dependencies have none.
            let (hashed, other): (Vec<_>, Vec<_>) = list.iter().cloned().partition(|line| line.contains(" --hash="));
            self.fetch_list(&hashed, "", step)?;
            self.fetch_list(&other, "", step)?;
        }
        self.is_exact = false;
        Ok(())
    }

    /// A file's lines, and those of the files that it includes. `None` if an earlier file has included it.
    fn read_list(&mut self, path: &str) -> Option<List> {
        let (mut list, mut open, known) = (List::default(), vec![path.to_owned()], self.result.declared.len());
        while let Some(path) = open.pop()
            && self.result.declared.len() < MAX_INCLUDED_FILES
        {
            let is_read = self.result.declared.iter().any(|read| read.path == path);
            let file = if is_read { None } else { files::document(&path).ok() };
            let Some(file) = file else {
                continue;
            };
            let beside = |name: &str| ecosystem::join(ecosystem::split(&path).0, name);
            for (_, line) in requirements::parse(&file) {
                match line {
                    Line::Include(name) => open.extend(beside(&name)),
                    Line::Constraints(name) => {
                        let Some(path) = beside(&name) else { continue };
                        list.settings += &format!("-c \"{PROJECT}/{path}\"\n");
                        self.read_constraints(&path);
                    }
                    Line::Setting(setting) if setting.starts_with("--require-hashes") => {}
                    Line::Setting(setting) => list.settings += &format!("{setting}\n"),
                    Line::Requirement { text, hashes } => {
                        let is_pinned = hashes.len() + usize::from(text.contains("#sha256=")) == 1;
                        if is_pinned {
                            self.context.runner.watch.sink.pin(requirements::address(&text).map(String::from));
                        }
                        list.requirements.push(text);
                    }
                }
            }
            self.result.declared.push(file);
        }
        (self.result.declared.len() > known).then_some(list)
    }

    fn read_constraints(&mut self, path: &str) {
        for (_, line) in files::document(path).iter().flat_map(requirements::parse) {
            if let Line::Requirement { text, .. } = line {
                self.constraints.extend(requirements::pinned(&text));
            }
        }
    }

    /// Builds the project or one of its members, and returns its requirements.
    fn build_project(&mut self, folder: &str) -> Result<Option<Vec<String>>> {
        let known = self.result.wheels.len();
        let finished = self.wheel(&["--no-deps", "--ignore-requires-python", folder])?;
        self.result.project_built = worse(self.result.project_built, finished.outcome);
        if finished.outcome != Outcome::Passed {
            if has_failed_hook(&finished) || backend_never_started(&finished) {
                self.name_failed_build(None, &finished, Step::Fetch);
            } else {
                self.context.log.keep_output(&finished);
                self.missing(Step::Fetch, None, &finished);
            }
        }
        Ok(self.result.wheels.get_mut(known).map(|wheel| {
            wheel.is_project = true;
            wheel.requires.clone()
        }))
    }
}
