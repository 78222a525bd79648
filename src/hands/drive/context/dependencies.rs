//! The unit's dependencies: where they may come from, and those that have been fetched.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::DriverContext;
use crate::common::domain::{Host, Inventory, PackageId, Scanned, Unit};
use crate::common::wire::FromCell;
use crate::hands::scan::{
    Fetched, {self},
};

#[derive(Default)]
pub struct Dependencies {
    pub(super) registry_hosts: Vec<Host>,
    pub git_hosts: Vec<String>,
    /// The policy's download prefixes.
    pub downloads: Vec<String>,
    /// Those whose source is yet to be read.
    pub fetched: Vec<(PackageId, Fetched)>,
    /// A model is to read slices of them.
    pub excerpts: bool,
    /// The releases that the base names too.
    pub unchanged: HashSet<PackageId>,
    /// What the target is, if it is a package.
    pub target: Option<PackageId>,
    /// The Actions that a change adds or moves.
    pub moved_actions: Vec<PackageId>,
    pub inventory: Inventory,
}

impl Dependencies {
    /// Whether an address is on the host of one of the operator's registries.
    pub fn is_registry(&self, url: &str) -> bool {
        url::Url::parse(url)
            .is_ok_and(|url| self.registry_hosts.iter().any(|host| Some(host.as_str()) == url.host_str()))
    }
}

impl DriverContext {
    /// Notes a folder as a dependency's, to watch it and to read it.
    pub fn assign(&mut self, folder: PathBuf, package: PackageId, came_with_target: bool) {
        self.runner.watch.layout.assign(folder.clone(), package.clone());
        self.dependencies
            .fetched
            .push((package, if came_with_target { Fetched::Vendored(folder) } else { Fetched::Folder(folder) }));
    }

    pub fn read_fetched(&mut self) -> Result<()> {
        let pass = scan::Pass {
            link: &self.runner.link,
            deadline: self.runner.deadline,
            excerpts: self.dependencies.excerpts,
        };
        let mut fetched = std::mem::take(&mut self.dependencies.fetched);
        let Dependencies { git_hosts, unchanged, target, .. } = &self.dependencies;
        fetched.sort_by_key(|(package, _)| (Some(package) != target.as_ref(), unchanged.contains(package)));
        let settings = scan::DependencySettings { limits: &self.runner.watch.limits, git_hosts };
        self.digests.expire(self.runner.commands_run);
        scan::read_fetched(pass, &fetched, settings, &mut self.digests)
    }

    /// Sends the host something that was read during a step.
    pub fn report(&self, found: Scanned) {
        self.runner.link.send(&FromCell::Scanned(Box::new(found)));
    }

    /// `built` are the folders, relative to the project, that the package manager turned out to know.
    pub fn take_stock(&mut self, unit: &Unit, inventory: Inventory, built: &dyn Fn(&str) -> bool) {
        self.log.account.members = unit.covers.iter().filter(|folder| built(folder.text())).cloned().collect();
        self.runner.watch.layout.close_inventory(&inventory);
        self.dependencies.inventory.clone_from(&inventory);
        self.log.account.inventory = Some(inventory);
    }
}
