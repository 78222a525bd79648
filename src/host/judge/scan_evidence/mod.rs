//! All that was read in one review, and what others know of its packages.

mod stand_ins;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use self::stand_ins::StandIns;
pub(super) use self::stand_ins::is_release_of;
use super::usage::FoundUse;
use crate::common::domain::{
    Advisory, Capability, CapabilitySite, Checksum, DeclaredHooks, Destinations, Ecosystem, Host, Inventory, Listing,
    Owner, Package, PackageId, Pin, Profile, Release, ReportedGap, ScanCoverage, Scanned, SignInCode, Site, Source,
    StaticMatch, TestLoads, Unit, UnitId, Untrusted, VendoredProfile, Ways,
};
use crate::common::ecosystem::places::{below, is_fixture, upwards};
use crate::common::ecosystem::{FurtherRegistries, github, split};
use crate::host::policy::PackageRules;

pub struct ScanEvidence {
    pub(super) units: Vec<Unit>,
    /// Each with the unit whose dependency it was found in, or nothing if it is in the target.
    pub(super) static_matches: Vec<(Option<UnitId>, StaticMatch)>,
    pub(super) signs: Vec<(Option<UnitId>, SignInCode)>,
    pub(super) destinations: Vec<(Option<UnitId>, Destinations)>,
    /// Lockfiles and manifests, then what each unit's package manager resolved.
    pub(super) listings: Vec<(Option<UnitId>, Listing)>,
    /// One for each listing.
    pub(super) ways: Vec<Ways>,
    /// Where each package is listed.
    places: HashMap<PackageId, Vec<Place>>,
    pub(super) stand_ins: BTreeMap<UnitId, StandIns>,
    /// The folder of each unit, as findings give it.
    folders: Vec<Untrusted>,
    pub(super) vendored: Vec<(Untrusted, PackageId)>,
    /// The package that was asked about.
    pub(super) target: Option<PackageId>,
    /// The checksum of the target, if it is one file.
    pub(super) archive_digest: Option<String>,
    pub(super) digests: Vec<ContentDigest>,
    pub(super) profiles: Vec<Profile>,
    /// Where each folder of the target shows a capability.
    capability_sites: Vec<CapabilitySite>,
    /// The folders of the target whose manifests have hooks.
    hook_folders: BTreeSet<Untrusted>,
    /// The names by which installed packages are imported, where their files decide them.
    pub(super) modules: HashMap<PackageId, Vec<Untrusted>>,
    pub(super) test_loads: BTreeMap<UnitId, TestLoads>,
}

/// Of all the files of the target or of one dependency.
pub(super) struct ContentDigest {
    /// The unit that fetched the dependency.
    pub unit: Option<UnitId>,
    pub owner: Owner,
    pub digest: Untrusted,
}

struct Place {
    listing: usize,
    package: usize,
}

#[derive(Default)]
pub struct PackageIntel {
    pub advisories: BTreeMap<PackageId, Vec<Advisory>>,
    /// What the target's code does with the packages that have advisories.
    pub uses: BTreeMap<PackageId, FoundUse>,
    pub releases: BTreeMap<PackageId, Release>,
    /// The hosts of the operator's registries.
    pub hosts: Vec<Host>,
    pub well_known: Vec<(Ecosystem, String)>,
    pub demands: PackageRules,
    pub now: jiff::Timestamp,
}

impl ScanEvidence {
    pub fn new(units: &[Unit], target: Option<PackageId>, archive_digest: Option<String>) -> Self {
        let mut evidence = Self {
            units: units.to_vec(),
            static_matches: Vec::new(),
            signs: Vec::new(),
            destinations: Vec::new(),
            listings: Vec::new(),
            ways: Vec::new(),
            places: HashMap::new(),
            stand_ins: BTreeMap::new(),
            folders: units.iter().map(|unit| unit.folder.shown()).collect(),
            vendored: Vec::new(),
            target: target.clone(),
            archive_digest,
            digests: Vec::new(),
            profiles: Vec::new(),
            capability_sites: Vec::new(),
            hook_folders: BTreeSet::new(),
            modules: HashMap::new(),
            test_loads: BTreeMap::new(),
        };
        if let Some((id, Unit { site, .. })) = target.zip(units.first()) {
            let packages = vec![Package { id, source: Source::Registry, needs: Vec::new() }];
            evidence.list(None, site, Inventory { packages, direct: Vec::new() }, false);
        }
        evidence
    }

    /// Keeps what a cell has read, and gives back the gaps among it.
    pub fn add(&mut self, unit: Option<UnitId>, scanned: Vec<Scanned>) -> Vec<ReportedGap> {
        let mut gaps = Vec::new();
        for one in scanned {
            match one {
                Scanned::StaticMatch(static_match) => self.static_matches.push((unit, static_match)),
                Scanned::Sign(sign) => self.signs.push((unit, sign)),
                Scanned::Destinations(page) => self.destinations.push((unit, page)),
                Scanned::Profile(new) if self.profiles.iter().any(|old| old.package == new.package) => {}
                Scanned::Profile(profile) => self.profiles.push(profile),
                Scanned::Capabilities(page) => self.capability_sites.extend(page),
                Scanned::Listing(listing) => self.add_listing(None, listing),
                Scanned::Vendored(folder, package) => self.vendored.push((folder, package)),
                Scanned::Digest(owner, digest) => self.digests.push(ContentDigest { unit, owner, digest }),
                Scanned::Modules(package, names) => drop(self.modules.insert(package, names)),
                Scanned::TestLoads(loads) => self.test_loads.extend(unit.map(|unit| (unit, loads))),
                Scanned::Hooks(DeclaredHooks::Folder(_, folder)) => drop(self.hook_folders.insert(folder.shown())),
                // These are work to do, and no evidence.
                Scanned::AutoRunHook(..) | Scanned::Excerpt(_) | Scanned::Fingerprints(_) => {}
                Scanned::Unread(_) | Scanned::Hooks(_) => {}
                Scanned::ReportedGap(gap) => gaps.push(gap),
            }
        }
        gaps
    }

    /// Keeps what a unit has resolved, and gives back a gap if that is not what its files pin. `gaps` are its driver's.
    pub fn add_resolved(&mut self, unit: UnitId, inventory: Inventory, gaps: &[ReportedGap]) -> Option<ReportedGap> {
        let Unit { ecosystem, site, .. } = self.units[usize::from(unit.0)].clone();
        let stand_ins = StandIns::find(ecosystem, &self.files_of(unit), &inventory, gaps);
        // Whatever the project did not ask for was fetched for its tests or its build.
        self.list(Some(unit), &site, inventory, true);
        let gap = stand_ins.gap();
        self.stand_ins.insert(unit, stand_ins);
        gap
    }

    /// The lockfiles and manifests that a unit is installed from. Those of a package target are not among them, since
    /// it is installed as its users' dependency.
    pub(super) fn files_of(&self, unit: UnitId) -> Vec<&Listing> {
        let folder = self.folders[usize::from(unit.0)].expose();
        let ecosystem = self.units[usize::from(unit.0)].ecosystem;
        let is_used = |path: &str| {
            if Ecosystem::of_lockfile(path).is_some() {
                return split(path).0 == folder;
            }
            ecosystem.spec().project_folder(path) == Some(folder) || !below(path, folder).is_none_or(is_fixture)
        };
        let is_units = |listing: &&Listing| {
            let first = listing.inventory.packages.first().map(|package| &package.id);
            self.target.is_none()
                && is_used(listing.file.expose())
                && self.unit_of(&listing.file, first) == Some(unit.0)
        };
        self.listings.iter().filter(|(of, _)| of.is_none()).map(|(_, listing)| listing).filter(is_units).collect()
    }

    /// Whether a unit has resolved a package that is not the project's.
    pub(super) fn is_stand_in(&self, unit: Option<UnitId>, package: &PackageId) -> bool {
        unit.and_then(|unit| self.stand_ins.get(&unit)).is_some_and(|all| all.contains(package))
    }

    fn add_listing(&mut self, unit: Option<UnitId>, listing: Listing) {
        for (at, package) in listing.inventory.packages.iter().enumerate() {
            let place = Place { listing: self.listings.len(), package: at };
            self.places.entry(package.id.clone()).or_default().push(place);
        }
        self.ways.push(listing.inventory.ways());
        self.listings.push((unit, listing));
    }

    /// What each listing says of a package, with the unit that resolved it if the listing is no file.
    pub(super) fn pins_of(&self, package: &PackageId) -> impl Iterator<Item = (Option<UnitId>, &Pin)> {
        self.places.get(package).into_iter().flatten().filter_map(|place| {
            let (unit, listing) = &self.listings[place.listing];
            Some((*unit, listing.pins.get(place.package)?))
        })
    }

    /// What an Action's advisories are compared with.
    pub fn release_of_action(&self, action: &PackageId) -> PackageId {
        let releases = self.pins_of(action).map(|(_, pin)| github::release(action, &pin.site.snippet));
        releases.max().unwrap_or_else(|| action.clone())
    }

    fn list(&mut self, unit: Option<UnitId>, site: &Site, inventory: Inventory, development: bool) {
        let pin = Pin { site: site.clone(), development, private: false, checksums: Vec::new(), hosts: Vec::new() };
        let pins = vec![pin; inventory.packages.len()];
        self.add_listing(unit, Listing { file: site.path.clone(), inventory, pins });
    }

    /// The packages of public registries, and those of a project's named ones. One with only a range is left out if some
    /// version of it is known. In other ecosystems a registry of the project's choosing may serve any package.
    pub fn registry_packages(&self) -> (BTreeSet<PackageId>, BTreeSet<PackageId>) {
        let (mut public, mut private) = (BTreeSet::new(), BTreeSet::new());
        for (unit, listing) in &self.listings {
            for (Package { id, source, .. }, pin) in listing.inventory.packages.iter().zip(&listing.pins) {
                // Only the files say which registry a resolved package is from.
                let registry = id.ecosystem.facts().registry.as_ref();
                let is_private = registry.is_some_and(|it| it.further == FurtherRegistries::Named)
                    && (pin.private || (unit.is_some() && private.contains(id)));
                if *source == Source::Registry {
                    let set = if is_private { &mut private } else { &mut public };
                    set.insert(id.clone());
                }
            }
        }
        let exact: BTreeSet<_> =
            public.iter().filter(|id| id.version.is_some()).map(|id| (id.ecosystem, id.name.clone())).collect();
        public.retain(|id| id.version.is_some() || !exact.contains(&(id.ecosystem, id.name.clone())));
        private.retain(|id| !public.contains(id));
        (public, private)
    }

    /// Every version that a file names or a package manager has resolved, apart from stand-ins.
    pub fn packages(&self) -> BTreeSet<PackageId> {
        let is_projects = |id: &PackageId| self.pins_of(id).any(|(unit, _)| !self.is_stand_in(unit, id));
        self.places.keys().filter(|id| id.version.is_some() && is_projects(id)).cloned().collect()
    }

    /// The packages that are from a registry, where a version stands for its content.
    pub fn released_packages(&self) -> BTreeSet<PackageId> {
        let (public, private) = self.registry_packages();
        public.into_iter().chain(private).collect()
    }

    /// Whether the code of this package, in any version, was read.
    pub(super) fn has_read_version_of(&self, package: &PackageId) -> bool {
        self.profiles.iter().filter_map(|it| it.package.as_ref()).any(|read| is_namesake(read, package))
    }

    pub(super) fn names_version_of(&self, package: &PackageId) -> bool {
        self.places.keys().any(|named| is_namesake(named, package))
    }

    /// Whether both have read the same files for this package.
    pub(super) fn is_same_in(&self, other: &Self, package: &PackageId) -> bool {
        let digest =
            |of: &Self| of.digests.iter().find(|it| it.owner.package() == Some(package)).map(|it| it.digest.clone());
        digest(self).is_some_and(|ours| Some(ours) == digest(other))
    }

    pub fn digest_of_target(&self) -> Option<String> {
        let of_target = self.digests.iter().find(|it| it.unit.is_none() && it.owner == Owner::Project)?;
        Some(Checksum::from_labelled(of_target.digest.expose())?.labelled())
    }

    /// Whether it takes a unit's fetch to find, or to place, some of what was found.
    pub fn depends_on_fetch(&self, unit: UnitId) -> bool {
        let units = self.static_matches.iter().map(|(of, _)| of).chain(self.signs.iter().map(|(of, _)| of));
        units.into_iter().any(|of| *of == Some(unit) || (of.is_none() && !self.vendored.is_empty()))
    }

    pub fn coverage(&self) -> ScanCoverage {
        let files = self.listings.iter().filter(|(unit, _)| unit.is_none()).map(|(_, listing)| listing.file.clone());
        let ids: BTreeSet<_> =
            self.listings.iter().flat_map(|(_, listing)| &listing.inventory.packages).map(|p| &p.id).collect();
        ScanCoverage {
            profiles: self.profiles.clone(),
            vendored: self.vendored_profiles(),
            listings: files.collect::<BTreeSet<_>>().into_iter().collect(),
            listed: u32::try_from(ids.len()).unwrap_or(u32::MAX),
            ..ScanCoverage::default()
        }
    }

    /// A file counts for the innermost vendored package that it lies in.
    pub(super) fn vendored_profiles(&self) -> Vec<VendoredProfile> {
        let folders = self.vendored.iter().filter(|(folder, _)| !folder.is_empty());
        let owners: HashMap<&str, &PackageId> = folders.map(|(folder, package)| (folder.expose(), package)).collect();
        let mut sites: BTreeMap<&PackageId, Vec<&CapabilitySite>> =
            owners.values().map(|&package| (package, Vec::new())).collect();
        for site in &self.capability_sites {
            if let Some(owner) = upwards(split(site.path.expose()).0).find_map(|folder| owners.get(folder)) {
                sites.entry(owner).or_default().push(site);
            }
        }
        // A vendored package's hooks are no capability of the target's, so they are not among its sites.
        let hooks =
            |folder: &Untrusted| CapabilitySite { capability: Capability::Hooks, path: folder.clone(), line: None };
        let hooks = Vec::from_iter(self.hook_folders.iter().map(hooks));
        for site in &hooks {
            if let Some(owner) = owners.get(site.path.expose()) {
                sites.entry(owner).or_default().push(site);
            }
        }
        let profile = |(package, sites): (&PackageId, Vec<&CapabilitySite>)| VendoredProfile {
            package: package.clone(),
            sites: CapabilitySite::first_of_each(sites),
        };
        sites.into_iter().map(profile).collect()
    }

    /// The innermost unit that a file lies in.
    pub(super) fn unit_of(&self, path: &Untrusted, package: Option<&PackageId>) -> Option<u16> {
        let holds = |(at, unit): &(u16, &Unit)| {
            below(path.expose(), self.folders[usize::from(*at)].expose()).is_some()
                && package.is_none_or(|p| p.ecosystem == unit.ecosystem)
        };
        (0..).zip(&self.units).filter(holds).max_by_key(|(_, unit)| unit.folder.expose().len()).map(|(at, _)| at)
    }

    /// The line that brings a package in, and the way from there. A package that its unit has read without
    /// installing it is found in that unit's files.
    pub(super) fn way_to(&self, package: &PackageId, unit: Option<UnitId>) -> Option<(&Site, Vec<PackageId>)> {
        let places = self.places.get(package)?;
        let follow =
            |place: &Place| self.listings[place.listing].1.inventory.follow(&self.ways[place.listing], package);
        let Some(unit) = unit else { return places.iter().find_map(follow) };
        if let Some(resolved) = places.iter().find(|place| self.listings[place.listing].0 == Some(unit)) {
            return follow(resolved);
        }
        let is_units_file = |place: &&Place| {
            let (of, listing) = &self.listings[place.listing];
            of.is_none() && self.unit_of(&listing.file, Some(package)) == Some(unit.0)
        };
        places.iter().filter(is_units_file).find_map(follow)
    }
}

pub(super) fn is_namesake(one: &PackageId, other: &PackageId) -> bool {
    (one.ecosystem, &one.name) == (other.ecosystem, &other.name)
}
