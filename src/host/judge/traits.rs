//! What a planner may know of each package, and the order that gives them their handles.

use std::cmp::Reverse;

use super::Case;
use super::dedup::without_duplicates;
use crate::common::domain::{Confidence, Flaw, Level, Owner, PackageId, Scanned, Traits};
use crate::common::rules;

/// More would not fit a small model's context.
const MAX_LISTED: usize = 60;

/// What is known beside the events.
#[derive(Default)]
pub struct Knowledge {
    /// Whose hooks have started.
    pub hooks: Vec<Owner>,
    pub readings: Vec<(Owner, Confidence, Flaw)>,
}

/// The project, then its weightiest packages. Their names have no say in the order, except among equals.
pub fn package_handles(case: &Case, known: &Knowledge) -> Vec<(Owner, Traits)> {
    let mut ids: Vec<&PackageId> = case.inventory.packages.iter().map(|package| &package.id).collect();
    ids.sort();
    ids.dedup();
    let traits = describer(case, known);
    let mut packages: Vec<_> = ids
        .into_iter()
        .map(|id| {
            let owner = Owner::Package(id.clone());
            let traits = traits(&owner);
            (owner, traits)
        })
        .collect();
    packages.sort_by_key(|(_, traits)| Reverse(*traits));
    [(Owner::Project, traits(&Owner::Project))].into_iter().chain(packages).take(MAX_LISTED).collect()
}

pub fn describer<'a>(case: &'a Case, known: &'a Knowledge) -> impl Fn(&Owner) -> Traits + 'a {
    let (events, packages) = (without_duplicates(case), &case.inventory.packages);
    let mut users = vec![0u8; packages.len()];
    for &needed in packages.iter().flat_map(|package| &package.needs) {
        users.get_mut(needed as usize).into_iter().for_each(|count| *count = count.saturating_add(1));
    }
    move |owner| {
        let id = owner.package();
        let places = packages.iter().zip(&users).filter(|(package, _)| Some(&package.id) == id);
        let own = events
            .iter()
            .map(|seen| &seen.event)
            .filter(|event| event.is_foreign() && event.actor.origin.package() == id);
        let readings = known.readings.iter().filter(|(of, ..)| of == owner);
        Traits {
            reading: readings.map(|(_, confidence, flaw)| (*confidence, *flaw)).max(),
            flags: own.map(|event| &event.behaviour).collect(),
            has_hooks: known.hooks.contains(owner),
            is_direct: case.inventory.direct_packages().any(|direct| Some(direct) == id),
            needs: places
                .clone()
                .map(|(package, _)| u8::try_from(package.needs.len()).unwrap_or(u8::MAX))
                .max()
                .unwrap_or(0),
            users: places.map(|(_, users)| *users).max().unwrap_or(0),
        }
    }
}

/// The dependencies in whose shipped code a static rule found more than a note, or that have a sign there.
pub fn suspicious(scanned: &[Scanned]) -> Vec<PackageId> {
    let suspect = |scanned: &Scanned| match scanned {
        Scanned::StaticMatch(one) if !one.incidental && rules::find(one.rule.expose())?.level > Level::Note => {
            one.package.clone()
        }
        Scanned::Sign(sign) => sign.package.clone(),
        _ => None,
    };
    let mut packages: Vec<PackageId> = scanned.iter().filter_map(suspect).collect();
    packages.dedup();
    packages
}
