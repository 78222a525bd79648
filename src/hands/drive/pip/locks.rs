//! uv and Poetry. The makers' own release comes through the gateway, and says what its lockfile installs. pip then
//! gets exactly those files, so that each source build is watched as its own package's hook.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::Pip;
use super::wheel::Wheel;
use crate::common::domain::{
    Ecosystem, GapReason, Notice, Outcome, PackageId, ReportedGap, Source, Step, ToolchainMismatch,
};
use crate::common::ecosystem::Document;
use crate::hands::drive::{DriverContext, TOOLS};
use crate::hands::formats::requirements::{
    Line, {self},
};
use crate::hands::formats::{lock, poetry, python};
use crate::hands::tracer::{Finished, Job};

#[derive(Clone, Copy, PartialEq)]
enum Locker {
    Uv,
    Poetry,
}

/// What a lockfile installs: each a line for pip, with its hashes.
pub struct Locked {
    pub needed: Vec<String>,
    /// What only the default groups and the tests add.
    pub further: Vec<String>,
    /// The names of all its packages.
    names: HashSet<String>,
    /// It names the project's own folders too, if they are to be built.
    pub lists_project: bool,
}

impl Locked {
    /// Whether its wheels are all that a requirement of the project's asks for.
    pub fn meets(&self, requirement: &str, wheels: &[Wheel]) -> bool {
        let is_addressed = |line: &str| line.split(';').next().is_some_and(|head| head.contains('@'));
        let name = requirements::name(requirement);
        let is_locked_so = || {
            self.needed.iter().chain(&self.further).any(|line| is_addressed(line) && requirements::name(line) == name)
        };
        let find = |line: &str| wheels.iter().find(|wheel| requirements::is_met_by(line, &wheel.id));
        let has_extras = |wheel: &Wheel| {
            let plain = python::with_extras(&wheel.requires, &[]);
            let all = python::with_extras(&wheel.requires, &requirements::extras(requirement));
            let is_known = |line: &String| requirements::name(line).is_some_and(|name| self.names.contains(&name));
            // One with a further condition may be for another platform.
            all.iter().all(|line| plain.contains(line) || is_known(line) || line.contains(" and "))
        };
        find(requirement).is_some_and(has_extras) && (!is_addressed(requirement) || is_locked_so())
    }
}

/// The lockfile that the project is installed from.
pub struct Lockfile {
    locker: Locker,
    file: Document,
    entries: Vec<lock::Entry>,
}

impl Lockfile {
    pub fn choose(context: &mut DriverContext, pyproject: &toml::Table) -> Option<Self> {
        let lockfiles = [(Locker::Uv, "uv.lock"), (Locker::Poetry, "poetry.lock")];
        let mut present: Vec<_> = lockfiles
            .into_iter()
            .filter_map(|(locker, name)| Some((locker, context.workspace.document(name)?)))
            .collect();
        if python::at(pyproject, &["tool", "poetry"]).is_some() && python::at(pyproject, &["tool", "uv"]).is_none() {
            present.reverse();
        }
        if present.len() > 1
            || ["pdm.lock", "Pipfile.lock", "pylock.toml"].iter().any(|name| context.workspace.path(name).exists())
        {
            context.log.notice(Notice::OtherLockfile);
        }
        let (locker, file) = present.into_iter().next()?;
        Some(Self { locker, entries: lock::entries(&file).unwrap_or_default(), file })
    }

    /// Its releases, as requirements. Only its manager can choose among several versions of one package.
    pub fn pins(&self) -> Vec<String> {
        let mut counts: HashMap<&str, usize> = HashMap::new();
        self.entries.iter().for_each(|entry| *counts.entry(&entry.name).or_default() += 1);
        let single = self.entries.iter().filter(|entry| entry.source == Source::Registry && counts[&*entry.name] == 1);
        single.map(|entry| format!("{}=={}", entry.name, entry.version)).collect()
    }

    /// `None`, and a gap, if its manager cannot say what it installs here.
    pub fn export(&self, pip: &Pip, context: &mut DriverContext, pyproject: &toml::Table) -> Result<Option<Locked>> {
        let (locker, other_python) = (self.locker, self.other_python(&pip.python.version));
        // Poetry writes its range of Pythons into every line, and pip would then pass over them all.
        if let (Locker::Poetry, Some(mismatch)) = (locker, other_python) {
            context.log.gap(ReportedGap::needing_toolchain(Step::Fetch, mismatch));
            return Ok(None);
        }
        if let Err(failed) = locker.get(pip, context)? {
            context.log.gap_from(Step::Fetch, GapReason::Unavailable, Some(locker.id()), &failed);
            return Ok(None);
        }
        match (locker.lists(context, pyproject)?, other_python) {
            (Ok([needed, mut further]), _) => {
                let text = |line: &String| line.split(" --hash").next().unwrap_or_default().to_owned();
                let known: HashSet<String> = needed.iter().map(text).collect();
                further.retain(|line| !known.contains(&text(line)));
                let foreign = self.entries.iter().filter(|entry| entry.source != Source::Local);
                let names = foreign.map(|entry| entry.name.clone()).collect();
                return Ok(Some(Locked { needed, further, names, lists_project: locker == Locker::Uv }));
            }
            (Err(_), Some(mismatch)) => context.log.gap(ReportedGap::needing_toolchain(Step::Fetch, mismatch)),
            (Err(failed), None) => {
                // Poetry refuses to install a stale lockfile too, so its users would resolve anew.
                let step = if failed.output.contains("changed significantly") { Step::Packages } else { Step::Fetch };
                context.log.gap_from(step, GapReason::UnusedLockfile, None, &failed);
            }
        }
        Ok(None)
    }

    fn other_python(&self, installed: &str) -> Option<ToolchainMismatch> {
        let table = self.file.toml().ok()?;
        let range = match self.locker {
            Locker::Uv => python::at(&table, &["requires-python"])?.as_str()?.to_owned(),
            Locker::Poetry => poetry::specifier(python::at(&table, &["metadata", "python-versions"])?.as_str()?),
        };
        python::mismatch(&range, installed)
    }
}

impl Locker {
    fn id(self) -> PackageId {
        PackageId::lossy(Ecosystem::Pypi, if self == Self::Uv { "uv" } else { "poetry" }, "")
    }

    /// Puts it in an environment of its own, from wheels alone.
    fn get(self, pip: &Pip, context: &mut DriverContext) -> Result<Result<(), Finished>> {
        let packages: &[&str] = if self == Self::Uv { &["uv>=0.8"] } else { &["poetry>=2.2", "poetry-plugin-export"] };
        let create = context.job([&*pip.python.python, "-I", "-m", "venv", "--without-pip", TOOLS]);
        let mut install = pip.pip(context, &[&["install", "--only-binary=:all:", "--no-compile"], packages].concat());
        install.arguments[0] = format!("{TOOLS}/bin/python");
        for job in [create, install] {
            let finished = context.run(&Job { folder: "/tmp".into(), ..job })?;
            if finished.outcome != Outcome::Passed {
                return Ok(Err(finished));
            }
        }
        context.runner.watch.sink.forget_requests();
        Ok(Ok(()))
    }

    /// The lines without any group, and with those that an install or the tests take.
    fn lists(self, context: &mut DriverContext, pyproject: &toml::Table) -> Result<Result<[Vec<String>; 2], Finished>> {
        let for_tests = |keys: &[&str], option: &'static str| {
            let names = python::keys_at(pyproject, keys).filter(|name| python::TEST_GROUPS.contains(name));
            names.map(move |name| format!("--{option}={name}"))
        };
        let extras = ["project", "optional-dependencies"];
        let (bare, more): (_, Vec<String>) = match self {
            Self::Uv => (
                "--no-default-groups",
                for_tests(&["dependency-groups"], "group").chain(for_tests(&extras, "extra")).collect(),
            ),
            Self::Poetry => {
                let old = python::at(pyproject, &["tool", "poetry", "dev-dependencies"]).map(|_| "dev");
                let groups =
                    poetry::groups(pyproject).chain(old).chain(python::keys_at(pyproject, &["dependency-groups"]));
                let extras = for_tests(&extras, "extras").chain(for_tests(&["tool", "poetry", "extras"], "extras"));
                ("--only=main", groups.map(|group| format!("--with={group}")).chain(extras).collect())
            }
        };
        let needed = match self.export(context, &[bare.into()])? {
            Ok(needed) => needed,
            // A project without dependencies has no such group.
            Err(failed) if failed.output.contains("not found: main") => Vec::new(),
            Err(failed) => return Ok(Err(failed)),
        };
        let further = self.export(context, &more)?.unwrap_or_else(|failed| {
            context.log.gap_from(Step::Tests, GapReason::UnusedLockfile, None, &failed);
            Vec::new()
        });
        Ok(Ok([needed, further]))
    }

    fn export(self, context: &mut DriverContext, options: &[String]) -> Result<Result<Vec<String>, Finished>> {
        let (uv, python) = (format!("{TOOLS}/bin/uv"), format!("{TOOLS}/bin/python"));
        let command: &[&str] = match self {
            Self::Uv => &[&uv, "export", "--frozen", "--offline", "--no-build", "--all-packages", "--python", &python],
            Self::Poetry => &[&python, "-I", "-m", "poetry", "export", "--without-urls", "--no-interaction"],
        };
        let mut job =
            Job { answers: true, ..context.job(command.iter().copied().chain(options.iter().map(String::as_str))) };
        job.set("POETRY_VIRTUALENVS_CREATE", "false")
            .set("POETRY_KEYRING_ENABLED", "false")
            .set("UV_PYTHON_DOWNLOADS", "never");
        // Poetry would load plug-ins from the first, and both would ask an interpreter in the second.
        let mut replaced = vec![(".poetry", None), (".venv", None), ("poetry.toml", None), ("uv.toml", None)];
        replaced.extend(
            context
                .workspace
                .document("pyproject.toml")
                .map(|file| ("pyproject.toml", Some(python::for_any_manager(&file)))),
        );
        let finished = context.with_replaced(&replaced, |context| context.run(&job))?;
        if finished.outcome != Outcome::Passed {
            return Ok(Err(finished));
        }
        let file = Document { path: String::new(), text: String::from_utf8_lossy(&finished.answer).into_owned() };
        let line = |(_, line)| {
            let Line::Requirement { text, hashes } = line else { return None };
            if hashes.len() == 1 {
                context.runner.watch.sink.pin(requirements::address(&text).map(String::from));
            }
            Some(hashes.iter().fold(text, |line, hash| format!("{line} --hash={hash}")))
        };
        Ok(Ok(requirements::parse(&file).into_iter().filter_map(line).collect()))
    }
}
