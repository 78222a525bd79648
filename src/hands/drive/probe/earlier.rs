//! Tells which turns of a probe an earlier review has taken with the very same files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::turn::Turn;
use crate::common::domain::{FinishedTurn, Inventory, PackageId, WorkKey};
use crate::hands::contents::Digests;
use crate::hands::drive::DriverContext;
use crate::hands::zones::Layout;

#[derive(Default)]
pub struct EarlierTurns {
    /// Those of the probe in hand in which nothing was seen.
    quiet: HashMap<WorkKey, FinishedTurn>,
    /// For each package, a digest of its files and of those of all that it needs.
    closures: HashMap<PackageId, WorkKey>,
}

impl EarlierTurns {
    pub fn offer(&mut self, quiet: Vec<FinishedTurn>) {
        self.quiet = quiet.into_iter().map(|turn| (turn.key.clone(), turn)).collect();
    }

    /// `None` for the project, and for a package whose files are not all known.
    pub(super) fn key(&self, Turn { subject, depth }: &Turn) -> Option<WorkKey> {
        let package = subject.owner.package()?;
        let (closure, what) = (self.closures.get(package)?, (&subject.entries, &subject.commands, &subject.folder));
        Some(WorkKey::of(&format!("{package:?} {} {depth:?} {what:?}", closure.as_str())))
    }

    pub(super) fn quiet(&self, turn: &Turn) -> Option<&FinishedTurn> {
        self.quiet.get(&self.key(turn)?)
    }
}

/// Brings the keys up to date with the files as they now lie.
pub(super) fn refresh(context: &mut DriverContext) {
    if context.digests.expire(context.runner.commands_run) || context.probes.earlier.closures.is_empty() {
        let own = own_digests(&context.runner.watch.layout, &mut context.digests);
        context.probes.earlier.closures = closures(&context.dependencies.inventory, &own);
    }
}

/// Of each package's own files, in all the places where it is installed.
fn own_digests<'a>(layout: &'a Layout, digests: &mut Digests) -> HashMap<&'a PackageId, WorkKey> {
    let places: HashSet<&Path> = layout.owners().map(|(path, _)| path).collect();
    let mut parts: HashMap<&PackageId, BTreeSet<String>> = HashMap::new();
    let mut unreadable = HashSet::new();
    for (path, package) in layout.owners() {
        let digest = match digests.of(path, &|inner| places.contains(inner)) {
            Ok(digest) => digest,
            // An installer puts some files of a wheel in other places.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => "absent".into(),
            Err(_) => {
                unreadable.insert(package);
                continue;
            }
        };
        parts.entry(package).or_default().insert(format!("{path:?} {digest}"));
    }
    parts.retain(|package, _| !unreadable.contains(package));
    parts.into_iter().map(|(package, parts)| (package, WorkKey::of(&format!("{parts:?}")))).collect()
}

fn closures(inventory: &Inventory, own: &HashMap<&PackageId, WorkKey>) -> HashMap<PackageId, WorkKey> {
    let mut needs: HashMap<&PackageId, Vec<&PackageId>> = HashMap::new();
    for package in &inventory.packages {
        let needed = package.needs.iter().filter_map(|&at| inventory.packages.get(at as usize));
        needs.entry(&package.id).or_default().extend(needed.map(|other| &other.id));
    }
    let closure = |package: &PackageId| {
        let (mut digests, mut open) = (BTreeSet::new(), vec![package]);
        while let Some(next) = open.pop() {
            if digests.insert(own.get(next)?.as_str()) {
                open.extend(needs.get(next).into_iter().flatten());
            }
        }
        Some((package.clone(), WorkKey::of(&Vec::from_iter(digests).concat())))
    };
    needs.keys().copied().filter_map(closure).collect()
}
