//! Finds the Actions that are to run, and fetches the repositories of those that the target does not hold.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::folder_of;
use crate::common::domain::{
    Dependency, Failure, GapReason, Inventory, Origin, Outcome, Package, PackageId, ReportedGap, Site, Source, Step,
    Unit,
};
use crate::common::ecosystem::github::{self, Reference, is_action_file, is_workflow_file};
use crate::common::ecosystem::{Document, join, split};
use crate::hands::drive::DriverContext;
use crate::hands::drive::plug_in::keys::Description;
use crate::hands::files;
use crate::hands::formats::Node;
use crate::hands::formats::github::{is_own_action, uses};
use crate::hands::intake::{Cloner, HOST_NOT_ALLOWED, cause, check_out_aside};

const MAX_OWN: usize = 24;
const MAX_FETCHED: usize = 48;

/// One `action.yml`.
#[derive(Clone)]
pub struct Action {
    /// `None` means the target, unless that is a package.
    pub package: Option<PackageId>,
    /// Its repository's folder, unless it is the target's.
    repository: Option<PathBuf>,
    /// Its path is relative to its repository.
    file: Document,
    pub top: Node,
}

#[derive(Default)]
pub struct Store {
    pub to_run: Vec<Action>,
    /// Every Action that a step can use, as its file was before any code ran.
    known: Vec<Action>,
    inventory: Inventory,
    folders: Vec<PathBuf>,
}

/// A `uses:` that is yet to be fetched.
struct Wanted {
    reference: Reference,
    asker: Asker,
}

enum Asker {
    Target(Site),
    /// With the package's place in the inventory.
    Package(usize),
}

impl Action {
    fn read(package: Option<PackageId>, repository: Option<PathBuf>, file: Document) -> Option<Self> {
        let top = file.yaml_tree().ok().filter(|top| top["runs"].has("using"))?;
        Some(Self { package, repository, file, top })
    }

    /// Whether only the target's own workflows use it, in a checkout of the target.
    pub fn is_local(&self) -> bool {
        self.package.is_none() && self.file.path.starts_with(".github/")
    }

    pub fn name(&self) -> String {
        match (&self.package, split(&self.file.path).0) {
            (Some(package), "") => package.to_string(),
            (Some(package), folder) => format!("{package} ({folder})"),
            (None, _) => self.file.path.clone(),
        }
    }

    /// `own` is where the target's files lie.
    pub fn folder(&self, own: &Path) -> PathBuf {
        self.repository.as_deref().unwrap_or(own).join(split(&self.file.path).0).components().collect()
    }

    pub fn description(&self, own: &Path) -> Description {
        let package = self.package.as_ref().map_or("", |package| package.name.as_str());
        let name = format!("{package} {} {}", self.top["name"].text(), self.top["author"].text());
        Description::new(&name, self.top["description"].text(), &self.folder(own))
    }

    /// Whose code a step is. `at` is the step's offset in the file.
    pub fn origin(&self, at: usize) -> Origin {
        self.package.clone().map_or_else(|| Origin::Project(self.file.site_at(at)), Origin::Package)
    }
}

impl Store {
    pub fn fill(&mut self, context: &mut DriverContext, unit: &Unit, files: &[String]) -> Result<Outcome> {
        let mut open = self.read_target(context, files);
        let (link, limits) = (context.runner.link(), context.runner.watch.limits.clone());
        let (mut cloner, mut failed) = (Cloner::new(link, &limits), Vec::new());
        while let Some(Wanted { reference, asker }) = open.pop_front() {
            if failed.contains(&reference.package) {
                continue;
            }
            let at = match self.fetch(context, &mut cloner, &reference.package) {
                Ok(at) => at,
                Err(error) => {
                    let why = if cloner.was_refused() { HOST_NOT_ALLOWED.into() } else { cause(&error) };
                    let why = if why.is_empty() { "its repository has no such tag, branch or commit" } else { &why };
                    context.log.gap(
                        ReportedGap::new(Step::Fetch, GapReason::Unavailable, why).of(Some(reference.package.clone())),
                    );
                    failed.push(reference.package);
                    continue;
                }
            };
            let is_new = self.used_by_name(&reference).is_none();
            if is_new && let Some(action) = read_fetched(context, &reference) {
                let inner = uses(&action.top).into_iter().filter_map(|uses| Reference::parse(uses.text()));
                open.extend(inner.map(|reference| Wanted { reference, asker: Asker::Package(at) }));
                self.known.push(action);
            }
            let package = u32::try_from(at)?;
            match asker {
                Asker::Package(outer) => self.inventory.packages[outer].needs.push(package),
                Asker::Target(site) => {
                    // What the target's own Action uses runs as one of its steps.
                    if is_new && !is_own_action(site.file.text()) {
                        self.to_run.extend(self.used_by_name(&reference).cloned());
                    }
                    self.inventory.direct.push(Dependency { package, site, configured: false, development: false });
                }
            }
        }
        context.take_stock(unit, self.inventory.clone(), &|_| true);
        Ok(match (failed.is_empty(), self.folders.is_empty()) {
            (false, _) => Outcome::Failed(Failure::MissingDependency),
            (true, false) => Outcome::Passed,
            (true, true) => Outcome::Empty,
        })
    }

    /// The Action that a step's `uses:` names, if it is at hand.
    pub fn used(&self, uses: &str) -> Option<&Action> {
        match uses.strip_prefix("./") {
            Some(folder) => {
                let folder = join("", folder)?;
                self.known.iter().find(|it| it.repository.is_none() && split(&it.file.path).0 == folder)
            }
            None => self.used_by_name(&Reference::parse(uses)?),
        }
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().map(PathBuf::as_path)
    }

    fn used_by_name(&self, Reference { package, path }: &Reference) -> Option<&Action> {
        self.known.iter().find(|it| it.package.as_ref() == Some(package) && split(&it.file.path).0 == path)
    }

    /// Takes in the target's own Actions, and gives what is to be fetched. A package is used whole, so all that its
    /// Actions use is.
    fn read_target(&mut self, context: &mut DriverContext, paths: &[String]) -> VecDeque<Wanted> {
        let (target, moved) = (&context.dependencies.target, &context.dependencies.moved_actions);
        let is_used = |path: &&String| match target {
            Some(_) => is_own_action(path) && !path.starts_with(".github/"),
            None => is_action_file(path) || is_workflow_file(path),
        };
        let mut wanted = VecDeque::new();
        for file in paths.iter().filter(is_used).filter_map(|path| files::document(path).ok()) {
            for uses in uses(&file.yaml_tree().unwrap_or_default()) {
                let is_wanted =
                    |it: &Reference| target.as_ref().map_or(moved.contains(&it.package), |own| *own != it.package);
                let reference = Reference::parse(uses.text()).filter(is_wanted);
                wanted.extend(
                    reference.map(|reference| Wanted { reference, asker: Asker::Target(file.site_at(uses.at)) }),
                );
            }
            if is_own_action(&file.path) {
                self.known.extend(Action::read(target.clone(), None, file));
            }
        }
        self.known.sort_by_key(|action| action.file.path.matches('/').count());
        self.to_run = self.known.iter().take(MAX_OWN).cloned().collect();
        let surplus = Vec::from_iter(self.known.iter().skip(MAX_OWN).map(Action::name));
        if !surplus.is_empty() {
            context.log.gap(ReportedGap::new(Step::Packages, GapReason::Oversized, surplus.join(", ")));
        }
        if self.known.is_empty() && context.dependencies.target.is_some() {
            context.log.gap(ReportedGap::new(
                Step::Fetch,
                GapReason::BrokenManifest,
                "the repository has no valid action.yml",
            ));
        }
        wanted
    }

    /// Gives the package's place in the inventory.
    fn fetch(&mut self, context: &mut DriverContext, cloner: &mut Cloner, package: &PackageId) -> Result<usize> {
        if let Some(at) = self.inventory.packages.iter().position(|known| known.id == *package) {
            return Ok(at);
        }
        anyhow::ensure!(self.folders.len() < MAX_FETCHED, "the change brings in more than {MAX_FETCHED} Actions");
        let revision = package.spelled_version().context("it names no valid tag, branch or commit")?;
        let (repository, commit) = cloner.clone_commit(&github::repository(package), Some(&revision))?;
        let folder = PathBuf::from(folder_of(package));
        check_out_aside(&repository, commit, &folder, &context.runner.watch.limits)?;
        context.assign(folder.clone(), package.clone(), false);
        self.folders.push(folder);
        self.inventory.packages.push(Package { id: package.clone(), source: Source::Registry, needs: Vec::new() });
        Ok(self.folders.len() - 1)
    }
}

/// Names a gap if there is no Action at that place.
fn read_fetched(context: &mut DriverContext, Reference { package, path }: &Reference) -> Option<Action> {
    let repository = PathBuf::from(folder_of(package));
    let read = |name: &str| {
        let path = join(path, name)?;
        Some(Document { text: files::text(&repository.join(&path)).ok()?, path })
    };
    let file = ["action.yml", "action.yaml"].into_iter().find_map(read);
    let action = file.and_then(|file| Action::read(Some(package.clone()), Some(repository.clone()), file));
    if action.is_none() {
        let gap = if is_workflow_file(path) || repository.join(path).join("Dockerfile").exists() {
            ReportedGap::new(Step::Packages, GapReason::UnsupportedAction, format!("{package} {path}"))
        } else {
            ReportedGap::new(
                Step::Fetch,
                GapReason::BrokenManifest,
                format!("{package} has no valid action.yml in ./{path}"),
            )
        };
        context.log.gap(gap);
    }
    action
}
