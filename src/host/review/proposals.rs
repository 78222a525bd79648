//! Keeps what the reader proposes to try, for the unit whose code it is about. The host only passes it on.

use std::collections::BTreeMap;

use crate::common::domain::{Excerpt, PackageId, ProposedTrial, Unit, UnitId};
use crate::common::ecosystem::places::below;

/// For one unit.
const MAX_PROPOSALS: usize = 32;

#[derive(Clone, Default)]
pub struct Proposed {
    pub proposals: Vec<ProposedTrial>,
    /// The dependencies that some of them are about.
    pub dependencies: Vec<PackageId>,
}

impl Proposed {
    pub fn add(&mut self, package: Option<&PackageId>, proposals: Vec<ProposedTrial>) {
        for proposal in proposals {
            if self.proposals.len() >= MAX_PROPOSALS {
                return;
            }
            if !self.proposals.contains(&proposal) {
                self.proposals.push(proposal);
            }
            self.dependencies.extend(package.filter(|package| !self.dependencies.contains(package)).cloned());
        }
    }
}

/// Gives those about a slice of the target to the innermost unit that runs such a file.
pub fn add_of_target(
    all: &mut BTreeMap<UnitId, Proposed>,
    units: &[Unit],
    excerpt: &Excerpt,
    proposals: Vec<ProposedTrial>,
) {
    let path = excerpt.path.expose();
    let holders = (0..).map(UnitId).zip(units).filter(|(_, unit)| below(path, unit.folder.shown().expose()).is_some());
    let fit = |(_, unit): &(UnitId, &Unit)| {
        let is_its_kind =
            unit.ecosystem.facts().code_endings.iter().any(|ending| path.ends_with(&format!(".{ending}")));
        (is_its_kind, unit.folder.expose().len())
    };
    if let Some((id, _)) = holders.max_by_key(fit) {
        all.entry(id).or_default().add(None, proposals);
    }
}
