//! What the survey found before any foreign code ran, and the sum that holds each unit's account against it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::common::domain::{
    DeclaredHooks, Ecosystem, Gap, GapReason, Outcome, Owner, PackageId, ReportedGap, Scanned, Source, Step, TreePath,
    Unit, UnreadFile, Untrusted, listed,
};
use crate::common::ecosystem::places::{below, is_fixture, upwards};
use crate::common::ecosystem::{commonest_kinds, split};
use crate::host::review::runner::RunRecord;

const NAMED: usize = 20;

/// Everything in the target that must end as covered or as a gap.
#[derive(Default)]
pub struct Census {
    /// The folder of every surveyed unit, also of those that a change does not affect.
    folders: BTreeSet<(Ecosystem, TreePath)>,
    files_to_read: u32,
    files_read: u32,
    unread: Vec<UnreadFile>,
    /// The folders whose manifests have hooks.
    hooks: BTreeSet<(Ecosystem, TreePath)>,
    /// The dependencies that the files name, under the ecosystem and the shown folder of the unit that should install them.
    declared: HashMap<(Ecosystem, Untrusted), Vec<(PackageId, Source)>>,
    /// The lockfiles and manifests whose dependencies no unit installs.
    unowned: Vec<Untrusted>,
    /// The Actions that the files name, and that no cell has fetched or named in a gap.
    idle_actions: BTreeSet<PackageId>,
}

impl Census {
    pub fn new(units: &[Unit], files_to_read: u32, scanned: &[Scanned]) -> Self {
        let folders = units.iter().map(|unit| (unit.ecosystem, unit.folder.clone())).collect();
        let mut census = Self { folders, files_to_read, ..Self::default() };
        let owners = Owners::new(units);
        for one in scanned {
            match one {
                Scanned::Profile(profile) => census.files_read = census.files_read.max(profile.files),
                Scanned::Unread(page) => census.unread.extend(page.iter().cloned()),
                Scanned::Hooks(DeclaredHooks::Folder(ecosystem, folder)) => {
                    census.hooks.insert((*ecosystem, folder.clone()));
                }
                Scanned::Listing(listing) => {
                    // Folders of the target are members or vendored packages, and are counted as those.
                    let packages = listing.inventory.packages.iter().filter(|package| package.source != Source::Local);
                    let packages: Vec<_> = packages.map(|package| (package.id.clone(), package.source)).collect();
                    let Some((first, _)) = packages.first() else { continue };
                    match owners.of(first.ecosystem, &listing.file) {
                        _ if first.is_action() => census.idle_actions.extend(packages.into_iter().map(|(id, _)| id)),
                        Some(folder) => census.declared.entry((first.ecosystem, folder)).or_default().extend(packages),
                        None => census.unowned.push(listing.file.clone()),
                    }
                }
                _ => {}
            }
        }
        census
    }

    /// The files that the syntax rules did not read. `known` are the gaps so far.
    pub fn gaps_of_target(&self, static_only: bool, known: &[Gap]) -> Vec<ReportedGap> {
        let mut gaps = Vec::new();
        if self.files_read < self.files_to_read && !known.iter().any(|gap| gap.step == Step::Scan) {
            let detail = format!("{} of {} files were read", self.files_read, self.files_to_read);
            gaps.push(ReportedGap::new(Step::Scan, GapReason::Unaccounted, detail));
        }

        let mut by_reason: BTreeMap<u8, ((Step, GapReason), Vec<Untrusted>)> = BTreeMap::new();
        for file in &self.unread {
            let is_built = !static_only && self.builds(file);
            let (order, kind) = match file {
                UnreadFile { is_aside: true, .. } if is_built => continue,
                _ if is_built => (3, (Step::Languages, GapReason::NotSearched)),
                UnreadFile { is_aside: true, .. } if !static_only => (2, (Step::Packages, GapReason::Fixture)),
                UnreadFile { is_archive: true, .. } => (1, (Step::Languages, GapReason::Archive)),
                _ if static_only => (0, (Step::Languages, GapReason::NoSyntax)),
                _ => (0, (Step::Languages, GapReason::Unsupported)),
            };
            by_reason.entry(order).or_insert((kind, Vec::new())).1.push(file.path.shown());
        }
        for ((step, reason), paths) in by_reason.into_values() {
            let paths: Vec<&str> = paths.iter().map(Untrusted::expose).collect();
            let detail = if paths.len() > NAMED / 2 {
                format!("{}, such as {}", commonest_kinds(&paths), listed(&paths[..3], 3))
            } else {
                listed(&paths, NAMED)
            };
            gaps.push(ReportedGap::new(step, reason, detail));
        }

        if !static_only {
            let (aside, other): (Vec<&str>, Vec<&str>) =
                self.unowned.iter().map(Untrusted::expose).partition(|file| is_fixture(file));
            // The survey names a fixture by its manifest, which stands for its lockfile too.
            if !known.iter().any(|gap| gap.reason == GapReason::Fixture) {
                gaps.extend(naming(Step::Packages, GapReason::Fixture, &aside));
            }
            gaps.extend(naming(Step::Packages, GapReason::NotInstalled, &other));
            let actions = Vec::from_iter(self.idle_actions.iter().map(PackageId::to_string));
            gaps.extend(naming(Step::Packages, GapReason::UnchangedAction, &actions));
        }
        gaps
    }

    pub fn note_fetched_actions(&mut self, seen: &RunRecord) {
        let fetched = seen.inventory.iter().flat_map(|inventory| &inventory.packages).map(|package| &package.id);
        for action in fetched.chain(seen.gaps.iter().filter_map(|gap| gap.package.as_ref())) {
            self.idle_actions.remove(action);
        }
    }

    fn builds(&self, file: &UnreadFile) -> bool {
        let is_builder =
            |folder: &str| file.built_by.iter().any(|&it| self.folders.contains(&(it, TreePath::new(folder))));
        !file.built_by.is_empty() && upwards(split(file.path.expose()).0).any(is_builder)
    }

    /// What a unit's driver neither did nor named. `named` are the gaps that the unit has.
    pub fn gaps_of_unit(&self, unit: &Unit, seen: &RunRecord, named: &[ReportedGap]) -> Vec<ReportedGap> {
        let outcome = |step| seen.steps.iter().find(|run| run.step == step).map(|run| run.outcome);
        let has_ended = |step| matches!(outcome(step), Some(Outcome::Passed | Outcome::Empty | Outcome::Failed(_)));
        // A fetch that installed nothing is a required gap for the whole unit, which the tracker sees to.
        if !has_ended(Step::Fetch)
            || (seen.inventory.is_none() && matches!(outcome(Step::Fetch), Some(Outcome::Failed(_))))
        {
            return Vec::new();
        }
        let account = Account::new(seen, named);
        let mut gaps = Vec::new();

        let unbuilt = unit.covers.iter().filter(|folder| !seen.members.contains(folder));
        let unbuilt: Vec<Untrusted> = unbuilt.map(TreePath::shown).collect();
        let unbuilt: Vec<&str> = unbuilt.iter().map(Untrusted::expose).collect();
        gaps.extend(naming(Step::Packages, GapReason::NotInWorkspace, &unbuilt));

        let declared = self.declared.get(&(unit.ecosystem, unit.folder.shown())).into_iter().flatten();
        let absent = declared.filter(|(id, source)| !account.has_installed(id, *source)).map(|(id, _)| id);
        let idle = absent.chain(&seen.unused).filter(|id| !account.names(id));
        let idle: BTreeSet<String> = idle.map(PackageId::to_string).collect();
        // A dependency that could not be had takes with it those that need it, and those that only it needs.
        let has_failed = named.iter().any(|gap| gap.step == Step::Fetch);
        let reason = if has_failed { GapReason::Blocked } else { GapReason::Optional };
        if !idle.is_empty() {
            let detail = format!("not run: {}", listed(&Vec::from_iter(idle), NAMED));
            gaps.push(ReportedGap::new(Step::Packages, reason, detail));
        }

        let unread =
            account.installed().filter(|id| !account.read.contains(id) && !account.explains(Step::Scan, Some(id)));
        let unread: BTreeSet<String> = unread.map(PackageId::to_string).collect();
        gaps.extend(naming(Step::Scan, GapReason::Unaccounted, &Vec::from_iter(unread)));

        if has_ended(Step::Hooks) {
            gaps.extend(naming(Step::Hooks, GapReason::Unaccounted, &self.unstarted_hooks(unit, &account)));
        }
        gaps
    }

    fn unstarted_hooks(&self, unit: &Unit, account: &Account) -> Vec<String> {
        let seen = account.seen;
        let has_hooks = |folder: &TreePath| self.hooks.contains(&(unit.ecosystem, folder.clone()));
        let in_target: BTreeSet<Untrusted> =
            self.hooks.iter().filter(|(of, _)| *of == unit.ecosystem).map(|(_, folder)| folder.shown()).collect();
        let (mut expected, mut vendored) = (BTreeSet::new(), BTreeSet::new());
        for one in &seen.scanned {
            match one {
                Scanned::Hooks(DeclaredHooks::Package(package)) => drop(expected.insert(package)),
                Scanned::Vendored(folder, package) if in_target.contains(folder) => {
                    expected.insert(package);
                    vendored.insert(folder);
                }
                _ => {}
            }
        }
        let started: BTreeSet<&PackageId> = seen.hooks.iter().filter_map(Owner::package).collect();
        let is_missing = |id: &&PackageId| {
            expected.contains(id)
                && !started.contains(id)
                && !seen.unused.contains(id)
                && !account.explains(Step::Hooks, Some(id))
        };
        let missing: BTreeSet<String> = account.installed().filter(is_missing).map(PackageId::to_string).collect();
        let mut missing = Vec::from_iter(missing);

        // The project's own hooks are announced without their folder, so they are counted.
        let own = [&unit.folder]
            .into_iter()
            .chain(&seen.members)
            .filter(|it| has_hooks(it) && !vendored.contains(&it.shown()));
        let is_own = |hook: &&Owner| hook.package().is_none_or(|id| account.is_local(id));
        if seen.hooks.iter().filter(is_own).count() < own.count() && !account.explains(Step::Hooks, None) {
            missing.push("a hook of the project itself".into());
        }
        missing
    }
}

/// Finds the unit that is to install what a lockfile or a manifest asks for.
struct Owners {
    /// The shown folder of each unit and of each member, with that of its unit.
    folders: HashMap<(Ecosystem, String), Untrusted>,
}

impl Owners {
    fn new(units: &[Unit]) -> Self {
        let mut folders = HashMap::new();
        for unit in units {
            for folder in [&unit.folder].into_iter().chain(&unit.covers) {
                folders.insert((unit.ecosystem, folder.shown().expose().to_owned()), unit.folder.shown());
            }
        }
        Self { folders }
    }

    fn of(&self, ecosystem: Ecosystem, file: &Untrusted) -> Option<Untrusted> {
        let owner = |folder: &str| Some((folder.to_owned(), self.folders.get(&(ecosystem, folder.to_owned()))?));
        let (folder, unit) = upwards(split(file.expose()).0).find_map(owner)?;
        let is_aside = below(file.expose(), &folder).is_some_and(is_fixture);
        if is_aside { None } else { Some(unit.clone()) }
    }
}

/// What a unit's cell has reported, arranged for look-ups.
struct Account<'a> {
    seen: &'a RunRecord,
    gaps: &'a [ReportedGap],
    /// The installed packages, by name.
    by_name: HashMap<&'a str, Vec<(&'a PackageId, Source)>>,
    read: BTreeSet<&'a PackageId>,
    /// The words in the gaps that list dependencies.
    mentioned: BTreeSet<&'a str>,
}

impl<'a> Account<'a> {
    fn new(seen: &'a RunRecord, gaps: &'a [ReportedGap]) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for package in seen.inventory.iter().flat_map(|inventory| &inventory.packages) {
            by_name.entry(package.id.name.as_str()).or_default().push((&package.id, package.source));
        }
        let read = seen.scanned.iter().filter_map(|one| match one {
            Scanned::Profile(profile) => profile.package.as_ref(),
            Scanned::Vendored(_, package) => Some(package),
            _ => None,
        });
        let lists = gaps.iter().filter(|gap| matches!(gap.reason, GapReason::Optional | GapReason::StandIn));
        let mentioned = lists.flat_map(|gap| gap.detail.expose().split([' ', ',', '\n'])).collect();
        Self { seen, gaps, by_name, read: read.collect(), mentioned }
    }

    fn installed(&self) -> impl Iterator<Item = &'a PackageId> {
        self.by_name.values().flatten().map(|(id, _)| *id)
    }

    fn is_local(&self, id: &PackageId) -> bool {
        self.by_name.get(id.name.as_str()).is_some_and(|all| all.contains(&(id, Source::Local)))
    }

    /// Only a registry's package has a version that a file can state in advance.
    fn has_installed(&self, declared: &PackageId, source: Source) -> bool {
        let rank = |id: &PackageId| id.ecosystem.spec().rank(id.version.as_ref()?.as_str());
        let is_it = |id: &PackageId| {
            source != Source::Registry
                || declared.version.is_none()
                || id.version == declared.version
                || rank(id).is_some_and(|it| Some(it) == rank(declared))
        };
        let dependencies = self.by_name.get(declared.name.as_str()).into_iter().flatten().map(|(id, _)| *id);
        let others = self.seen.own_and_tools.iter().filter(|id| id.name == declared.name);
        dependencies.chain(others).any(is_it)
    }

    /// Whether a gap already says that a dependency was not run.
    fn names(&self, id: &PackageId) -> bool {
        let is_about_it = |gap: &ReportedGap| gap.package.as_ref().is_some_and(|package| package.name == id.name);
        self.mentioned.contains(id.name.as_str()) || self.gaps.iter().any(is_about_it)
    }

    /// Whether a step has a gap for this package, or one for the whole unit.
    fn explains(&self, step: Step, package: Option<&PackageId>) -> bool {
        self.gaps.iter().any(|gap| gap.step == step && (gap.package.is_none() || gap.package.as_ref() == package))
    }
}

/// A gap that lists these things, if there are any.
fn naming(step: Step, reason: GapReason, things: &[impl AsRef<str>]) -> Option<ReportedGap> {
    if things.is_empty() { None } else { Some(ReportedGap::new(step, reason, listed(things, NAMED))) }
}
