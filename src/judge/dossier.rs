//! All that was read in one review, and what others know of its packages.

use std::collections::{BTreeMap, BTreeSet};

use super::{artifacts, packages, sightings};
use crate::domain::{
    Advisory, Checksum, Ecosystem, Finding, Host, Inventory, Listing, Package, PackageId, Pin, Profile, Release,
    ScanCoverage, Scanned, Shortfall, Sighting, Site, Source, Unit, UnitId, Untrusted,
};
use crate::ecosystem::places::below;

pub struct Dossier {
    pub(super) units: Vec<Unit>,
    /// Each with the unit whose dependency it was found in, or nothing if it is in the target.
    pub(super) sightings: Vec<(Option<UnitId>, Sighting)>,
    /// Lockfiles and manifests, then what each unit's package manager resolved.
    pub(super) listings: Vec<(Option<UnitId>, Listing)>,
    pub(super) vendored: Vec<(Untrusted, PackageId)>,
    /// The package that was asked about.
    pub(super) target: Option<PackageId>,
    /// The checksum of the target, if it is one file.
    pub(super) archive_digest: Option<String>,
    pub(super) digests: Vec<(Option<UnitId>, Option<PackageId>, Untrusted)>,
    pub(super) profiles: Vec<Profile>,
}

#[derive(Default)]
pub struct Intelligence {
    pub advisories: BTreeMap<PackageId, Vec<Advisory>>,
    pub releases: BTreeMap<PackageId, Release>,
    /// The hosts of the operator's registries.
    pub hosts: Vec<Host>,
    pub well_known: Vec<(Ecosystem, String)>,
    pub now: jiff::Timestamp,
}

impl Dossier {
    pub fn new(units: &[Unit], target: Option<PackageId>, archive_digest: Option<String>) -> Self {
        let (sightings, listings, vendored, digests, profiles) = Default::default();
        let mut dossier = Self {
            units: units.to_vec(),
            sightings,
            listings,
            vendored,
            target: target.clone(),
            archive_digest,
            digests,
            profiles,
        };
        if let Some((id, Unit { site, .. })) = target.zip(units.first()) {
            let packages = vec![Package { id, source: Source::Registry, needs: Vec::new() }];
            dossier.list(None, site, Inventory { packages, direct: Vec::new() }, false);
        }
        dossier
    }

    /// Keeps what a cell has read, and gives back the gaps among it.
    pub fn add(&mut self, unit: Option<UnitId>, scanned: Vec<Scanned>) -> Vec<Shortfall> {
        let mut gaps = Vec::new();
        for one in scanned {
            match one {
                Scanned::Sighting(sighting) => self.sightings.push((unit, sighting)),
                Scanned::Profile(new) if self.profiles.iter().any(|old| old.package == new.package) => {}
                Scanned::Profile(profile) => self.profiles.push(profile),
                Scanned::Listing(listing) => self.listings.push((None, listing)),
                Scanned::Vendored(folder, package) => self.vendored.push((folder, package)),
                Scanned::Digest(package, digest) => self.digests.push((unit, package, digest)),
                // These are work to do, and no evidence.
                Scanned::Trigger(..) | Scanned::Excerpt(_) | Scanned::Fingerprints(_) => {}
                Scanned::Unread(_) | Scanned::Hooks(_) => {}
                Scanned::Shortfall(gap) => gaps.push(gap),
            }
        }
        gaps
    }

    /// Whatever the project did not ask for was fetched for its tests or its build.
    pub fn add_resolved(&mut self, unit: UnitId, inventory: Inventory) {
        let site = self.units[usize::from(unit.0)].site.clone();
        self.list(Some(unit), &site, inventory, true);
    }

    fn list(&mut self, unit: Option<UnitId>, site: &Site, inventory: Inventory, development: bool) {
        let pin = Pin { site: site.clone(), development, private: false, checksums: Vec::new(), hosts: Vec::new() };
        let pins = vec![pin; inventory.packages.len()];
        self.listings.push((unit, Listing { file: site.path.clone(), inventory, pins }));
    }

    /// The packages of public registries, and those of a Cargo project's own. One with only a range is left out if some
    /// version of it is known. In other ecosystems a registry of the project's choosing may serve any package.
    pub fn registry_packages(&self) -> (BTreeSet<PackageId>, BTreeSet<PackageId>) {
        let (mut public, mut private) = (BTreeSet::new(), BTreeSet::new());
        for (unit, listing) in &self.listings {
            for (Package { id, source, .. }, pin) in listing.inventory.packages.iter().zip(&listing.pins) {
                // Only the files say which registry a resolved package is from.
                let is_private =
                    id.ecosystem == Ecosystem::Cargo && (pin.private || (unit.is_some() && private.contains(id)));
                if is_private { &mut private } else { &mut public }
                    .extend((*source == Source::Registry).then(|| id.clone()));
            }
        }
        let exact: BTreeSet<_> =
            public.iter().filter(|id| id.version.is_some()).map(|id| (id.ecosystem, id.name.clone())).collect();
        public.retain(|id| id.version.is_some() || !exact.contains(&(id.ecosystem, id.name.clone())));
        private.retain(|id| !public.contains(id));
        (public, private)
    }

    /// Every version that a file names or a package manager has resolved.
    pub fn packages(&self) -> BTreeSet<PackageId> {
        let all = self.listings.iter().flat_map(|(_, listing)| &listing.inventory.packages).map(|package| &package.id);
        all.filter(|id| id.version.is_some()).cloned().collect()
    }

    /// Those of them that are from a registry, where a version stands for its content.
    pub fn released_packages(&self) -> BTreeSet<PackageId> {
        let (public, private) = self.registry_packages();
        public.into_iter().chain(private).collect()
    }

    pub fn digest_of_target(&self) -> Option<String> {
        let (.., digest) = self.digests.iter().find(|(unit, package, _)| unit.is_none() && package.is_none())?;
        Some(Checksum::from_labelled(digest.expose())?.labelled())
    }

    /// Whether it takes a unit's fetch to find, or to place, some of what was found.
    pub fn depends_on_fetch(&self, unit: UnitId) -> bool {
        self.sightings.iter().any(|(of, _)| *of == Some(unit) || (of.is_none() && !self.vendored.is_empty()))
    }

    pub fn coverage(&self) -> ScanCoverage {
        let files = self.listings.iter().filter(|(unit, _)| unit.is_none()).map(|(_, listing)| listing.file.clone());
        let ids: BTreeSet<_> =
            self.listings.iter().flat_map(|(_, listing)| &listing.inventory.packages).map(|p| &p.id).collect();
        ScanCoverage {
            profiles: self.profiles.clone(),
            listings: files.collect::<BTreeSet<_>>().into_iter().collect(),
            listed: u32::try_from(ids.len()).unwrap_or(u32::MAX),
            ..ScanCoverage::default()
        }
    }

    /// Every finding of the review, the most serious first.
    pub fn judge(&self, intelligence: &Intelligence, mut observed: Vec<Finding>) -> Vec<Finding> {
        let mut read = sightings::judge(self, &mut observed);
        let about_packages = packages::judge(self, intelligence, &read);
        read.extend(about_packages);
        observed.extend(read);
        for finding in observed.iter_mut().filter(|finding| finding.digest.is_none()) {
            finding.digest = artifacts::digest(self, finding);
        }
        observed.sort_by_key(|finding| {
            let place = (finding.site.path.clone(), finding.site.line);
            let is_read = finding.phase == crate::domain::Phase::Scan;
            (
                std::cmp::Reverse(finding.level),
                is_read,
                finding.unit,
                finding.package.clone(),
                finding.rule.clone(),
                place,
            )
        });
        observed
    }

    /// The innermost unit that a file lies in.
    pub(super) fn unit_of(&self, path: &Untrusted, package: Option<&PackageId>) -> Option<u16> {
        let holds = |unit: &Unit| {
            below(path.expose(), unit.folder.shown().expose()).is_some()
                && package.is_none_or(|p| p.ecosystem == unit.ecosystem)
        };
        (0..)
            .zip(&self.units)
            .filter(|(_, unit)| holds(unit))
            .max_by_key(|(_, unit)| unit.folder.expose().len())
            .map(|(at, _)| at)
    }

    /// The line that brings a package in, and the way from there.
    pub(super) fn way_to(&self, package: &PackageId, unit: Option<UnitId>) -> Option<(&Site, Vec<PackageId>)> {
        let listings = self.listings.iter().filter(|(of, _)| unit.is_none() || *of == unit);
        listings.into_iter().find_map(|(_, listing)| listing.inventory.path_to(package))
    }
}
