//! The handles by which a model planner knows a unit's packages.

use super::Runner;
use crate::common::domain::{Fact, Owner, PackageRef, Traits};
use crate::host::judge;

impl Runner<'_> {
    pub(super) fn introduce_packages(&mut self) {
        self.package_handles = judge::package_handles(&self.case(), &self.known);
        self.gate.admit_handles(self.package_handles.len());
        for (at, (_, traits)) in (0..).zip(self.package_handles.clone()) {
            self.tell(Fact::Package { package: PackageRef(at), traits });
        }
    }

    /// Tells the planner of each package that more is now known of.
    pub(super) fn update_packages(&mut self) {
        if self.package_handles.is_empty() {
            return;
        }
        let now: Vec<Traits> = {
            let case = self.case();
            let describe = judge::describer(&case, &self.known);
            self.package_handles.iter().map(|(owner, _)| describe(owner)).collect()
        };
        for (at, traits) in (0..).zip(now) {
            if std::mem::replace(&mut self.package_handles[usize::from(at)].1, traits) != traits {
                self.tell(Fact::Package { package: PackageRef(at), traits });
            }
        }
    }

    /// The gate has checked the handle.
    pub(super) fn owner(&self, handle: PackageRef) -> Owner {
        self.package_handles[usize::from(handle.0)].0.clone()
    }
}
