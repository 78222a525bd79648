//! The handles by which a model planner knows a unit's packages.

use super::Runner;
use crate::domain::{Fact, PackageId, PackageRef, Traits};
use crate::judge;

impl Runner<'_, '_> {
    pub(super) fn introduce_packages(&mut self) {
        self.roster = judge::roster(&self.case(), &self.known);
        self.gate.admit_handles(self.roster.len());
        for (at, (_, traits)) in (0..).zip(self.roster.clone()) {
            self.tell(Fact::Package { package: PackageRef(at), traits });
        }
    }

    /// Tells the planner of each package that more is now known of.
    pub(super) fn update_packages(&mut self) {
        if self.roster.is_empty() {
            return;
        }
        let now: Vec<Traits> = {
            let case = self.case();
            let describe = judge::describer(&case, &self.known);
            self.roster.iter().map(|(package, _)| describe(package.as_ref())).collect()
        };
        for (at, traits) in (0..).zip(now) {
            if std::mem::replace(&mut self.roster[usize::from(at)].1, traits) != traits {
                self.tell(Fact::Package { package: PackageRef(at), traits });
            }
        }
    }

    /// The gate has checked the handle.
    pub(super) fn package(&self, handle: PackageRef) -> Option<PackageId> {
        self.roster.get(usize::from(handle.0))?.0.clone()
    }
}
