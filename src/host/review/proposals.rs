//! Keeps what the reader proposes to try, for the unit whose code it is about. The host only passes it on.

use crate::common::domain::{PackageId, ProposedTrial};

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
