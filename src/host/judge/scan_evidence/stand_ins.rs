//! Tells the project's own versions from those that a package manager took in their place, because it refused a
//! lockfile or could not meet a pin. It compares the files with what was resolved, so it holds for every driver.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::common::domain::{
    Ecosystem, Finding, GapReason, Inventory, Level, Listing, PackageId, PackageName, Phase, ReportedGap, Source, Step,
    Version, listed,
};
use crate::common::ecosystem::{Rank, Resolution};

const NAMED: usize = 20;

/// The packages that one unit has resolved and that are not the project's.
#[derive(Default)]
pub struct StandIns(BTreeMap<PackageId, Role>);

enum Role {
    /// It was installed in the place of this pinned version.
    Replaces(PackageId),
    /// The pinned version was installed. Something else, such as a test tool, brought this one in beside it.
    Beside(PackageId),
    /// The lockfile does not have it, and only a stand-in needs it.
    Follows,
}

/// One version that a file of the unit pins.
struct Pinned<'a> {
    id: &'a PackageId,
    listing: &'a Listing,
    /// A marker may have kept it from applying here.
    is_conditional: bool,
}

struct Comparison<'a> {
    resolved: &'a Inventory,
    by_name: HashMap<&'a PackageName, Vec<&'a PackageId>>,
    pinned: HashMap<&'a PackageName, Vec<Pinned<'a>>>,
}

impl StandIns {
    /// `files` are the unit's own listings, and `gaps` are those that its driver has named.
    pub fn find(ecosystem: Ecosystem, files: &[&Listing], resolved: &Inventory, gaps: &[ReportedGap]) -> Self {
        let comparison = Comparison::new(files, resolved);
        Self(match ecosystem.facts().resolution {
            Resolution::Lockfile => comparison.of_locked(files),
            Resolution::Environment { is_main_list } => comparison.of_environment(files, gaps, is_main_list),
        })
    }

    pub fn contains(&self, package: &PackageId) -> bool {
        self.0.contains_key(package)
    }

    /// The project's own version of a stand-in.
    pub fn pinned_for(&self, package: &PackageId) -> Option<&PackageId> {
        match self.0.get(package)? {
            Role::Replaces(pinned) | Role::Beside(pinned) => Some(pinned),
            Role::Follows => None,
        }
    }

    /// Each pinned version that was not installed, with a version that was run in its place.
    pub fn replaced(&self) -> impl Iterator<Item = (&PackageId, &Version)> {
        self.0.iter().filter_map(|(package, role)| match role {
            Role::Replaces(pinned) => Some((pinned, package.version.as_ref()?)),
            Role::Beside(_) | Role::Follows => None,
        })
    }

    pub fn gap(&self) -> Option<ReportedGap> {
        let pairs: Vec<String> =
            self.replaced().map(|(pinned, version)| format!("{pinned} (stand-in: {version})")).collect();
        (!pairs.is_empty()).then(|| ReportedGap::new(Step::Packages, GapReason::StandIn, listed(&pairs, NAMED)))
    }

    /// Says in a finding's message that it is about a stand-in. Returns whether the finding is still worth telling,
    /// which a mere note on code that the project does not use is not.
    pub fn label(&self, finding: &mut Finding) -> bool {
        for package in finding.dependency_path.iter_mut().filter(|it| Some(&**it) != finding.package.as_ref()) {
            if let Some(pinned) = self.pinned_for(package) {
                package.clone_from(pinned);
            }
        }
        let Some((package, role)) = finding.package.as_ref().and_then(|it| self.0.get_key_value(it)) else {
            return true;
        };
        let label = match role {
            Role::Replaces(pinned) => format!("a stand-in for the pinned {pinned}"),
            Role::Beside(pinned) => format!("resolved beside the pinned {pinned}"),
            Role::Follows => "needed only by a stand-in".into(),
        };
        finding.message = finding.message.replacen(&package.to_string(), &format!("{package} ({label})"), 1);
        finding.level > Level::Note || finding.phase != Phase::Scan
    }
}

impl<'a> Comparison<'a> {
    fn new(files: &[&'a Listing], resolved: &'a Inventory) -> Self {
        let mut comparison = Self { resolved, by_name: HashMap::new(), pinned: HashMap::new() };
        for package in &resolved.packages {
            comparison.by_name.entry(&package.id.name).or_default().push(&package.id);
        }
        for &listing in files {
            for (package, pin) in listing.inventory.packages.iter().zip(&listing.pins) {
                if package.source == Source::Registry && package.id.version.is_some() {
                    let is_conditional = !is_lockfile(listing) && pin.site.snippet.expose().contains(';');
                    let pinned = Pinned { id: &package.id, listing, is_conditional };
                    comparison.pinned.entry(&package.id.name).or_default().push(pinned);
                }
            }
        }
        comparison
    }

    /// The resolved releases that no file pins, each with the pins that its name has.
    fn unpinned(&self) -> impl Iterator<Item = (&'a PackageId, &[Pinned<'a>])> {
        let releases =
            self.resolved.packages.iter().filter(|it| it.source == Source::Registry && it.id.version.is_some());
        releases
            .map(|package| (&package.id, self.pinned.get(&package.id.name).map_or(&[][..], Vec::as_slice)))
            .filter(|(id, pins)| !pins.iter().any(|pin| is_release_of(pin.id, id)))
    }

    fn is_installed(&self, pinned: &PackageId) -> bool {
        self.by_name.get(&pinned.name).is_some_and(|all| all.iter().any(|id| is_release_of(pinned, id)))
    }

    /// The resolved packages with these names, and all that they need.
    fn reached_from(&self, names: impl IntoIterator<Item = &'a PackageName>) -> HashSet<&'a PackageId> {
        let starts = names.into_iter().filter_map(|name| self.by_name.get(name)).flatten().copied();
        self.resolved.closure(starts).into_iter().collect()
    }

    /// In these ecosystems only a lockfile fixes what other packages get. Where it is stale, the project's users
    /// resolve that part anew too, so what comes of it is the project's.
    fn of_locked(&self, files: &[&'a Listing]) -> BTreeMap<PackageId, Role> {
        let renewed = self.reached_from(files.iter().flat_map(|listing| unlocked_names(listing)));
        let (mut found, mut unknown) = (BTreeMap::new(), BTreeSet::new());
        for (id, pins) in self.unpinned().filter(|(id, _)| !renewed.contains(id)) {
            let missed = pins.iter().filter(|pin| is_lockfile(pin.listing) && !self.is_installed(pin.id));
            match nearest(id, missed) {
                Some(pinned) => drop(found.insert(id.clone(), Role::Replaces(pinned.clone()))),
                None => drop(unknown.insert(id)),
            }
        }
        let followers = self.resolved.closure(found.keys()).into_iter().filter(|id| unknown.contains(id));
        let followers: Vec<_> = followers.map(|id| (id.clone(), Role::Follows)).collect();
        found.extend(followers);
        found
    }

    /// An environment holds one version of each package, so a pin holds for all that need it. The pins of a further
    /// list, such as one for the documentation, hold only for that list.
    fn of_environment(
        &self,
        files: &[&'a Listing],
        gaps: &[ReportedGap],
        is_main_list: fn(&str) -> bool,
    ) -> BTreeMap<PackageId, Role> {
        let failed: HashSet<&PackageName> = gaps.iter().filter_map(|gap| Some(&gap.package.as_ref()?.name)).collect();
        let open: HashSet<_> =
            files.iter().flat_map(|listing| unlocked_names(listing).map(|name| (&listing.file, name))).collect();
        let names = |listing: &'a Listing| listing.inventory.packages.iter().map(|package| &package.id.name);
        let reached: Vec<_> = files.iter().map(|listing| (&listing.file, self.reached_from(names(listing)))).collect();
        let mut found = BTreeMap::new();
        for (id, pins) in self.unpinned() {
            let is_asked_elsewhere = reached
                .iter()
                .any(|(file, all)| all.contains(id) && !pins.iter().any(|pin| pin.listing.file == **file));
            let holds = |pin: &&Pinned| {
                let (is_installed, file) = (self.is_installed(pin.id), &pin.listing.file);
                let applies = !pin.is_conditional || is_installed || failed.contains(&id.name);

                let is_main = is_lockfile(pin.listing) || is_main_list(file.expose());
                applies && !open.contains(&(file, &id.name)) && (is_main || !(is_installed || is_asked_elsewhere))
            };
            if let Some(pin) = pins.iter().filter(holds).find(|pin| self.is_installed(pin.id)) {
                found.insert(id.clone(), Role::Beside(pin.id.clone()));
            } else if let Some(pinned) = nearest(id, pins.iter().filter(holds)) {
                found.insert(id.clone(), Role::Replaces(pinned.clone()));
            }
        }
        found
    }
}

fn is_lockfile(listing: &Listing) -> bool {
    Ecosystem::of_lockfile(listing.file.expose()).is_some()
}

/// What a file asks for by a range, or what a manifest asks for and its lockfile lacks.
fn unlocked_names(listing: &Listing) -> impl Iterator<Item = &PackageName> {
    let all = listing.inventory.packages.iter().zip(&listing.pins);
    let unlocked = all.filter(|(package, pin)| {
        package.source != Source::Local && (package.id.version.is_none() || pin.site.path != listing.file)
    });
    unlocked.map(|(package, _)| &package.id.name)
}

/// The highest pin below a version, or else the lowest.
fn nearest<'a: 'b, 'b>(to: &PackageId, pins: impl Iterator<Item = &'b Pinned<'a>>) -> Option<&'a PackageId> {
    let mut all: Vec<&PackageId> = pins.map(|pin| pin.id).collect();
    all.sort_by_cached_key(|id| rank(id));
    all.iter().rfind(|id| rank(id) < rank(to)).or(all.first()).copied()
}

fn rank(package: &PackageId) -> Option<Rank> {
    package.ecosystem.spec().rank(package.version.as_ref()?.as_str())
}

/// Whether a resolved package is the pinned one. `1.0` is `1.0.0`, and pip meets `2.6.0` with `2.6.0+cpu`.
pub fn is_release_of(pinned: &PackageId, resolved: &PackageId) -> bool {
    let public =
        || resolved.ecosystem.spec().rank(resolved.ecosystem.spec().release_of(resolved.version.as_ref()?.as_str()));
    pinned == resolved
        || (pinned.name == resolved.name
            && rank(pinned).is_some_and(|it| [rank(resolved), public()].contains(&Some(it))))
}
