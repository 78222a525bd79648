//! The packages of all units as one list: as they were resolved, and as the files pin those that were not.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::ScanEvidence;
use super::scan_evidence::is_release_of;
use crate::common::domain::{Checksum, Component, Inventory, Listing, PackageId, PackageName, Source, UnitId};

/// Each component, with the packages that it needs.
#[derive(Default)]
struct Bill<'a>(BTreeMap<&'a PackageId, (Component, BTreeSet<&'a PackageId>)>);

pub fn components(evidence: &ScanEvidence) -> Vec<Component> {
    let resolved: BTreeSet<u16> = evidence.listings.iter().filter_map(|(unit, _)| Some(unit.as_ref()?.0)).collect();
    let is_superseded = |listing: &Listing| {
        let unit = evidence.unit_of(&listing.file, listing.inventory.packages.first().map(|package| &package.id));
        unit.is_some_and(|unit| resolved.contains(&unit))
    };
    let mut bill = Bill::default();
    for (unit, listing) in &evidence.listings {
        match unit {
            Some(unit) => bill.add_unit(evidence, *unit, &listing.inventory),
            None if is_superseded(listing) => {}
            None => bill.add(&listing.inventory, false, &|_, _| true),
        }
    }
    for (pinned, version) in evidence.stand_ins.values().flat_map(|all| all.replaced()) {
        if let Some((component, _)) = bill.0.get_mut(pinned).filter(|(it, _)| !it.stand_ins.contains(version)) {
            component.stand_ins.push(version.clone());
        }
    }
    let places: HashMap<&PackageId, u32> = bill.0.keys().copied().zip(0..).collect();
    let complete = |(component, needs): (Component, BTreeSet<&PackageId>)| {
        let listed = evidence.pins_of(&component.id).flat_map(|(_, pin)| &pin.checksums);
        let checksums: BTreeSet<String> =
            listed.filter_map(|it| Some(Checksum::from_labelled(it.expose())?.labelled())).collect();
        Component {
            direct: component.direct || evidence.target.as_ref() == Some(&component.id),
            checksums: checksums.into_iter().collect(),
            needs: needs.into_iter().filter_map(|id| places.get(id).copied()).collect(),
            ..component
        }
    };
    bill.0.into_values().map(complete).collect()
}

impl<'a> Bill<'a> {
    /// Adds what a unit has resolved, without its stand-ins, and the releases that it pins and did not install.
    fn add_unit(&mut self, evidence: &'a ScanEvidence, unit: UnitId, resolved: &'a Inventory) {
        self.add(resolved, true, &|_, id| !evidence.is_stand_in(Some(unit), id));
        let mut installed: HashMap<&PackageName, Vec<&PackageId>> = HashMap::new();
        for package in &resolved.packages {
            installed.entry(&package.id.name).or_default().push(&package.id);
        }
        let stand_ins = evidence.stand_ins.get(&unit).into_iter().flat_map(|all| all.replaced());
        let replaced: HashSet<&PackageId> = stand_ins.map(|(pinned, _)| pinned).collect();
        for Listing { inventory, .. } in evidence.files_of(unit) {
            // A stale lockfile also has entries that nothing asks for.
            let wanted = &inventory.reached(false) | &inventory.reached(true);
            self.add(inventory, false, &|at, id| {
                let is_release = id.version.is_some() && inventory.packages[at as usize].source == Source::Registry;
                let is_installed =
                    installed.get(&id.name).is_some_and(|all| all.iter().any(|it| is_release_of(id, it)));
                replaced.contains(id) || (is_release && wanted.contains(&at) && !is_installed)
            });
        }
        // What needs a stand-in needs the pinned version.
        for package in &resolved.packages {
            let Some((_, needs)) = self.0.get_mut(&package.id) else { continue };
            let needed = package.needs.iter().filter_map(|&at| resolved.packages.get(at as usize));
            needs.extend(needed.filter_map(|it| evidence.stand_ins.get(&unit)?.pinned_for(&it.id)));
        }
    }

    /// `takes` chooses among the inventory's packages, by place and by id.
    fn add(&mut self, inventory: &'a Inventory, resolved: bool, takes: &dyn Fn(u32, &PackageId) -> bool) {
        let direct: BTreeSet<&PackageId> = inventory.direct_packages().collect();
        for (_, package) in (0..).zip(&inventory.packages).filter(|(at, package)| takes(*at, &package.id)) {
            let blank = || Component {
                id: package.id.clone(),
                source: package.source,
                resolved,
                stand_ins: Vec::new(),
                direct: false,
                checksums: Vec::new(),
                needs: Vec::new(),
            };
            let (component, needs) = self.0.entry(&package.id).or_insert_with(|| (blank(), BTreeSet::new()));
            component.resolved |= resolved;
            component.direct |= direct.contains(&package.id);
            needs.extend(package.needs.iter().filter_map(|&at| Some(&inventory.packages.get(at as usize)?.id)));
        }
    }
}
