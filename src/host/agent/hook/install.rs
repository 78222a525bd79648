//! One command of an installer, as the things that must be reviewed before it may run.

use std::path::{Path, PathBuf};

use super::arguments::Arguments;
use super::installers::{Act, Installer, Meaning};
use super::project;
use super::requirements::Requirements;
use super::shell::Word;
use crate::common::domain::Ecosystem;
use crate::common::wire::Revisions;
use crate::host::agent::packages::{self, Operand};
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::{Specimen, Subject, Wanted};

const MAX_OPERAND_BYTES: usize = 1000;
const THE_PROJECT: &str = "the project's folder";

pub struct Install {
    /// The command by itself, as the agent wrote it. It is empty if the line could not be read.
    pub words: Vec<String>,
    /// Where it starts, if that is known.
    pub folder: Option<PathBuf>,
    pub needs: Result<Needs, Problem>,
}

pub struct Needs {
    pub ecosystem: Ecosystem,
    /// Each must be one that reviews use.
    pub registries: Vec<String>,
    /// Each with the agent's own word for it.
    pub subjects: Vec<(String, Subject)>,
}

/// What the rest of the line means for one command.
pub struct Setting<'a> {
    pub installer: &'static Installer,
    pub folder: Option<&'a Path>,
    /// What the line names as a registry, or as a file of settings.
    pub registries: Vec<&'a Word>,
    pub has_changed_files: bool,
    /// An earlier command has installed a project's dependencies.
    pub has_restored: bool,
    pub reviews_projects: bool,
}

struct Collector<'a> {
    setting: &'a Setting<'a>,
    arguments: &'a Arguments,
    needs: Needs,
}

impl Install {
    pub fn refused(words: &[Word], problem: Problem) -> Self {
        Self { words: words.iter().map(|word| word.text.clone()).collect(), folder: None, needs: Err(problem) }
    }

    /// `None` if the command fetches nothing.
    pub fn of(words: &[Word], folder: Option<PathBuf>, arguments: &Arguments, setting: &Setting) -> Option<Self> {
        let needs = Needs { ecosystem: setting.installer.ecosystem, registries: Vec::new(), subjects: Vec::new() };
        let needs = Collector { setting, arguments, needs }.collect().transpose()?;
        Some(Self { words: words.iter().map(|word| word.text.clone()).collect(), folder, needs })
    }
}

fn literal(word: &Word) -> Result<&str, Problem> {
    if word.is_computed { Err(Problem::Computed) } else { Ok(&word.text) }
}

impl Collector<'_> {
    fn collect(mut self) -> Result<Option<Needs>, Problem> {
        let arguments = self.arguments;
        self.operands()?;
        for word in arguments.values(Meaning::Package) {
            self.program(word)?;
        }
        for word in arguments.values(Meaning::With) {
            for operand in comma_separated(literal(word)?) {
                self.operand(&operand)?;
            }
        }
        let names_packages = !self.needs.subjects.is_empty();
        self.lists()?;
        // `uv add` puts its operands into the group, and the other commands install the group.
        let adds_to_group = self.setting.installer.programs == "uv" && !arguments.operands.is_empty();
        if arguments.has(Meaning::Group) && arguments.act == Act::Add && !adds_to_group {
            self.project()?;
        }
        if arguments.has(Meaning::Upgrade) && self.needs.subjects.is_empty() && self.needs.ecosystem == Ecosystem::Go {
            return Err(Problem::Unnamed);
        } else if self.needs.subjects.is_empty() {
            return Ok(None);
        }
        let is_steered = arguments.has(Meaning::Steering) || arguments.has(Meaning::SteeringValue);
        if is_steered || (names_packages && arguments.has(Meaning::Constraints)) {
            return Err(Problem::OtherResolution);
        }
        self.registries()?;
        Ok(Some(self.needs))
    }

    fn operands(&mut self) -> Result<(), Problem> {
        let Arguments { act, operands, .. } = self.arguments;
        let revisions = Revisions { head: self.last_value(Meaning::Revision)?, base: None };
        if let Some(address) = self.last_value(Meaning::Git)? {
            let repository = Specimen::repository(&address, revisions)?;
            self.needs.subjects.push((address, Subject::Specimen(repository)));
            return Ok(());
        } else if let Some(path) = self.last_value(Meaning::Path)? {
            return self.path(&path, &path);
        }
        let is_versioned = |word: &Word| word.text.rfind('@') > Some(0);
        let names_package = self.arguments.has(Meaning::Package);
        match (act, operands.first()) {
            (Act::Restore, _) | (Act::Install, None) if self.arguments.has(Meaning::Upgrade) => Err(Problem::Unnamed),
            (Act::Restore, _) | (Act::Install, None) => self.project(),
            (Act::Update, _) if operands.is_empty() || !operands.iter().all(is_versioned) => Err(Problem::Unnamed),
            (Act::Add | Act::Install | Act::Update, _) => operands.iter().try_for_each(|it| self.operand(literal(it)?)),
            (Act::Inject, _) => operands.iter().skip(1).try_for_each(|it| self.operand(literal(it)?)),
            (Act::Build, _) => operands.iter().try_for_each(|it| self.program(it)),
            (Act::Run | Act::RunOwnOrFetched, Some(first)) if !names_package => self.program(first),
            (Act::Create, Some(first)) => self.operand(&initializer(literal(first)?)),
            _ => Ok(()),
        }
    }

    fn last_value(&self, meaning: Meaning) -> Result<Option<String>, Problem> {
        self.arguments.values(meaning).last().map(|word| literal(word).map(String::from)).transpose()
    }

    /// A package that is fetched for its program.
    fn program(&mut self, word: &Word) -> Result<(), Problem> {
        // The project's own code is built as it is, whatever the shell makes of its path.
        let is_go_source = word.text.starts_with('.')
            || (word.text.ends_with(".go") && (word.is_computed || !word.text.contains('@')));
        if self.needs.ecosystem == Ecosystem::Go && is_go_source && !is_module_path(word) {
            return Ok(());
        }
        let operand = literal(word)?;
        let may_be_own = self.arguments.act == Act::RunOwnOrFetched || self.needs.ecosystem == Ecosystem::Go;
        let is_own = |folder| project::provides(self.needs.ecosystem, folder, operand);
        // uv takes this for its own interpreter.
        let is_python =
            self.setting.installer.programs.starts_with("uv") && operand.split('@').next() == Some("python");
        // An earlier install in the line may bring the program, and then no package of its name is fetched.
        let may_come = self.arguments.act == Act::RunOwnOrFetched
            && self.needs.ecosystem == Ecosystem::Npm
            && self.setting.has_restored;
        if is_python || (may_be_own && self.setting.folder.is_some_and(is_own)) {
            Ok(())
        } else if may_come && operand.rfind('@') <= Some(0) {
            Err(Problem::NotThereYet)
        } else {
            self.operand(operand)
        }
    }

    fn operand(&mut self, operand: &str) -> Result<(), Problem> {
        let dialect = packages::of(self.needs.ecosystem).filter(|_| operand.len() <= MAX_OPERAND_BYTES);
        let subject = match dialect.ok_or(Problem::Malformed)?.read(operand)? {
            Operand::Package(wanted) => Subject::Package(self.with_options(wanted)?),
            Operand::Elsewhere(files) => Subject::Specimen(Specimen::Consumer(files)),
            Operand::Path(path) => return self.path(operand, &path),
            Operand::Nothing => return Ok(()),
        };
        self.needs.subjects.push((operand.to_owned(), subject));
        Ok(())
    }

    fn with_options(&self, wanted: Wanted) -> Result<Wanted, Problem> {
        let mut version = self.last_value(Meaning::Version)?.unwrap_or(wanted.version);
        if self.arguments.act == Act::Build && semver::Version::parse(&version).is_ok() {
            version.insert(0, '=');
        }
        let mut extras = wanted.extras;
        for features in self.arguments.values(Meaning::Features) {
            extras.extend(literal(features)?.split([',', ' ']).filter(|it| !it.is_empty()).map(String::from));
        }
        Ok(Wanted { extras, ..Wanted::new(wanted.ecosystem, wanted.name.as_str(), &version)? })
    }

    /// The command's folder, as it will be when the command runs.
    fn folder(&self) -> Result<PathBuf, Problem> {
        let folder = self.setting.folder.ok_or(Problem::Computed)?;
        folder.canonicalize().ok().filter(|_| !self.setting.has_changed_files).ok_or(Problem::NotThereYet)
    }

    fn project(&mut self) -> Result<(), Problem> {
        if self.setting.reviews_projects {
            let top = project::top(self.needs.ecosystem, &self.folder()?).ok_or(Problem::NotThereYet)?;
            self.needs.subjects.push((THE_PROJECT.into(), project::local(top)?));
        }
        Ok(())
    }

    fn path(&mut self, asked: &str, path: &str) -> Result<(), Problem> {
        if Path::new(path) == Path::new(".") && !self.setting.reviews_projects {
            return Ok(());
        }
        let path = self.folder()?.join(path).canonicalize().map_err(|_| Problem::NotThereYet)?;
        self.needs.subjects.push((asked.into(), project::local(path)?));
        Ok(())
    }

    fn lists(&mut self) -> Result<(), Problem> {
        let arguments = self.arguments;
        let operands = if arguments.act == Act::Lists { &arguments.operands[..] } else { &[] };
        let names = arguments.values(Meaning::List).chain(operands).map(literal).collect::<Result<Vec<_>, _>>()?;
        let (manifests, names): (Vec<&str>, Vec<&str>) =
            names.iter().partition(|name| name.ends_with(".toml") || name.ends_with("setup.py"));
        for manifest in manifests {
            let folder = Path::new(manifest).parent().and_then(Path::to_str).filter(|folder| !folder.is_empty());
            self.path(manifest, folder.unwrap_or("."))?;
        }
        if names.is_empty() {
            return Ok(());
        }
        let constraints = arguments.values(Meaning::Constraints).map(literal).collect::<Result<Vec<_>, _>>()?;
        let read = Requirements::read(&self.folder()?, &names, &constraints)?;
        let asked = names.join(" and ");
        for path in &read.local {
            self.path(&format!("a folder or file in {asked}"), path)?;
        }
        self.needs.registries.extend(read.registries.iter().cloned());
        self.needs.subjects.extend(read.project().map(|files| (asked, Subject::Specimen(Specimen::Consumer(files)))));
        Ok(())
    }

    fn registries(&mut self) -> Result<(), Problem> {
        let Setting { installer, folder, registries, .. } = self.setting;
        let mut named = registries.iter().map(|word| literal(word).map(String::from)).collect::<Result<Vec<_>, _>>()?;
        // A review goes by the ecosystem's standard variables too, unless the operator has overruled them.
        let standard = installer.ecosystem.facts().registry.as_ref().map_or(&[][..], |facts| facts.variables);
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && installer.obeys_variable(name)
                && !standard.contains(&name)
                && value.contains("://")
            {
                named.push(value.into());
            }
        }
        if let Some(folder) = folder.filter(|_| installer.ecosystem == Ecosystem::Npm) {
            named.extend(project::npm_registries(folder, &self.needs.subjects));
        }
        // A value may be a list, and may give an index a name.
        let addresses =
            named.iter().flat_map(|value| value.split([' ', ',', '|'])).map(|it| it.rsplit('=').next().unwrap_or(it));
        let is_fallback = |address: &&str| {
            address.is_empty() || (*address == "direct" && named.iter().all(|it| !it.starts_with("direct")))
        };
        self.needs.registries.extend(addresses.filter(|address| !is_fallback(address)).map(String::from));
        Ok(())
    }
}

/// A module's name may end in `.go`, as a file's does.
fn is_module_path(word: &Word) -> bool {
    let host = word.text.split_once('/').map_or("", |(first, _)| first);
    !word.is_computed && host.contains('.') && !host.starts_with('.')
}

/// The package that `npm create` runs for a name.
fn initializer(name: &str) -> String {
    match name.strip_prefix('@').map(|scoped| scoped.split_once('/').ok_or(scoped)) {
        Some(Ok((scope, rest))) => format!("@{scope}/create-{rest}"),
        Some(Err(scope)) => match scope.split_once('@') {
            Some((scope, version)) => format!("@{scope}/create@{version}"),
            None => format!("@{scope}/create"),
        },
        None => match name.rsplit_once('/') {
            Some((owner, repository)) => format!("{owner}/create-{repository}"),
            None => format!("create-{name}"),
        },
    }
}

/// A comma also stands between extras, and between the parts of a range.
fn comma_separated(list: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for part in list.split(',') {
        let is_open = |last: &str| last.contains('[') && !last.contains(']');
        match items.last_mut() {
            Some(last) if is_open(last) || part.trim().starts_with(['<', '>', '=', '!', '~']) => {
                *last += &format!(",{part}")
            }
            _ => items.push(part.to_owned()),
        }
    }
    items
}
