//! Finds the Actions that a change adds or moves, and gives each side a unit that runs its versions of them.
#![expect(clippy::disallowed_methods, reason = "foreign text is matched here")]

use std::collections::BTreeMap;

use super::intake::IntakeResult;
use crate::common::domain::{Ecosystem, PackageId, Scanned, Site, TreePath, Unit};

pub fn find(head: &mut IntakeResult, base: &mut IntakeResult) {
    let (mut moved, mut replaced) = (used_by(head), used_by(base));
    moved.retain(|action, _| !replaced.contains_key(action));
    replaced.retain(|old, _| moved.keys().any(|new| new.name == old.name));
    have_run(head, moved);
    have_run(base, replaced);
}

/// Each with the first line that names it. A fixture's workflow is never run.
fn used_by(side: &IntakeResult) -> BTreeMap<PackageId, Site> {
    let mut used = BTreeMap::new();
    for one in &side.scanned {
        let Scanned::Listing(listing) = one else { continue };
        for (package, pin) in listing.inventory.packages.iter().zip(&listing.pins) {
            if package.id.is_action() && (!pin.development || pin.site.path.expose().starts_with(".github/")) {
                used.entry(package.id.clone()).or_insert_with(|| pin.site.clone());
            }
        }
    }
    used
}

fn have_run(side: &mut IntakeResult, actions: BTreeMap<PackageId, Site>) {
    let ecosystem = Ecosystem::Github;
    if let Some(site) = actions.values().next().cloned()
        && !side.units.iter().any(|unit| unit.ecosystem == ecosystem)
    {
        side.units.insert(0, Unit { ecosystem, folder: TreePath::default(), site, covers: Vec::new() });
    }
    side.moved_actions = actions.into_keys().collect();
}
