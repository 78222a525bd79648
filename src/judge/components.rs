//! The packages of all units as one list: as they were resolved, or else as the files list them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Dossier;
use crate::domain::{Checksum, Component, Listing, PackageId};

pub fn components(dossier: &Dossier) -> Vec<Component> {
    let resolved: BTreeSet<u16> = dossier.listings.iter().filter_map(|(unit, _)| Some(unit.as_ref()?.0)).collect();
    let is_superseded = |listing: &Listing| {
        let unit = dossier.unit_of(&listing.file, listing.inventory.packages.first().map(|package| &package.id));
        unit.is_some_and(|unit| resolved.contains(&unit))
    };
    let mut all: BTreeMap<&PackageId, (Component, BTreeSet<&PackageId>)> = BTreeMap::new();
    for (unit, Listing { inventory, .. }) in
        dossier.listings.iter().filter(|(unit, it)| unit.is_some() || !is_superseded(it))
    {
        let direct: BTreeSet<&PackageId> = inventory.direct_packages().collect();
        for package in &inventory.packages {
            let (id, source, (resolved, is_direct, checksums, needs)) =
                (&package.id, package.source, Default::default());
            let blank = Component { id: id.clone(), source, resolved, direct: is_direct, checksums, needs };
            let (component, needs) = all.entry(id).or_insert((blank, BTreeSet::new()));
            component.resolved |= unit.is_some();
            component.direct |= direct.contains(id) || dossier.target.as_ref() == Some(id);
            needs.extend(package.needs.iter().filter_map(|&at| Some(&inventory.packages.get(at as usize)?.id)));
        }
    }
    for (package, pin) in dossier.listings.iter().flat_map(|(_, it)| it.inventory.packages.iter().zip(&it.pins)) {
        let Some((component, _)) = all.get_mut(&package.id) else { continue };
        component
            .checksums
            .extend(pin.checksums.iter().filter_map(|it| Some(Checksum::from_labelled(it.expose())?.labelled())));
        component.checksums.sort();
        component.checksums.dedup();
    }
    let places: HashMap<&PackageId, u32> = all.keys().copied().zip(0..).collect();
    let placed = |(component, needs): (Component, BTreeSet<&PackageId>)| Component {
        needs: needs.into_iter().filter_map(|id| places.get(id).copied()).collect(),
        ..component
    };
    all.into_values().map(placed).collect()
}
