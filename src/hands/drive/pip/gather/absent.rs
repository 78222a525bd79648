//! What the project declares and pip did not install: requirements for another system or interpreter, extras, groups,
//! and pins that failed. Each is named, and its pinned release is read where that needs no build and is small.

use std::collections::{BTreeSet, HashMap};

use super::Gatherer;
use crate::common::domain::{Ecosystem, PackageId, Scanned, Source};
use crate::hands::drive::uninstalled::{
    Code, MAX_DOWNLOADS, Uninstalled, {self},
};
use crate::hands::formats::python::{
    Link, {self},
};
use crate::hands::formats::{Purpose, requirements};
use crate::hands::scan::Fetched;
use crate::hands::{files, formats};

impl Gatherer<'_> {
    /// All that the project's files ask for. It must be read before any build, which could rewrite them.
    pub(super) fn read_declared(&self) -> Vec<PackageId> {
        let lockfiles = ["uv.lock", "poetry.lock"].into_iter().filter_map(|name| self.context.workspace.document(name));
        let paths = self.result.declared.iter().map(|file| file.path.clone()).chain(lockfiles.map(|file| file.path));
        let paths = Vec::from_iter(paths.collect::<BTreeSet<_>>());
        let mut declared = Vec::new();
        for found in formats::list_packages(&paths, &files::document, Purpose::default()) {
            if let Scanned::Listing(listing) = found {
                let foreign = listing.inventory.packages.into_iter().filter(|package| package.source != Source::Local);
                // The index's release of that name and version would be other code.
                declared.extend(foreign.map(|package| match package.source {
                    Source::Registry => package.id,
                    _ => PackageId { version: None, ..package.id },
                }));
            }
        }
        declared
    }

    /// The first `asked_for` wheels are the project's choice, and so their needs on other systems count too.
    pub(super) fn account_for_absent(&mut self, asked_for: usize) {
        let mut declared = std::mem::take(&mut self.declared);
        for wheel in &self.result.wheels[..asked_for] {
            let lines =
                if wheel.is_project { wheel.requires.clone() } else { python::with_extras(&wheel.requires, &[]) };
            declared.extend(lines.iter().filter_map(|line| wanted_by(line)));
        }
        let (failed, left_out): (Vec<_>, Vec<_>) =
            self.absent(declared).into_iter().partition(|package| self.failed.contains(&package.name));
        // A pin that failed has a gap of its own. The project's users get that release, so it is read at any size.
        for package in failed.into_iter().take(MAX_DOWNLOADS) {
            if let Some(address) = self.readable_file(&package) {
                self.context.dependencies.fetched.push((package, Fetched::Served(address)));
            }
        }
        let mut all = Vec::new();
        for package in left_out {
            let address = if all.len() < MAX_DOWNLOADS { self.readable_file(&package) } else { None };
            all.push(Uninstalled { package, is_direct: true, code: address.map_or(Code::Unread, Code::Archive) });
        }
        uninstalled::read_and_name(self.context, all);
    }

    /// Those that pip has fetched in no form, not even for a build.
    fn absent(&self, declared: Vec<PackageId>) -> BTreeSet<PackageId> {
        let served = super::super::served(self.context);
        let wheels = self.result.wheels.iter().map(|wheel| &wheel.id);
        let mut present: HashMap<_, Vec<&PackageId>> = HashMap::new();
        for package in wheels.chain(&self.result.built).chain(served.iter().map(|(package, _)| package)) {
            present.entry(&package.name).or_default().push(package);
        }
        let is_present = |wanted: &PackageId| {
            let mut namesakes = present.get(&wanted.name).into_iter().flatten();
            namesakes.any(|package| requirements::is_met_by(&requirement_for(wanted), package))
        };
        let mut absent: BTreeSet<PackageId> =
            declared.into_iter().filter(|package| !package.is_unnamed() && !is_present(package)).collect();
        let pinned: BTreeSet<_> = absent.iter().filter(|it| it.version.is_some()).map(|it| it.name.clone()).collect();
        absent.retain(|package| package.version.is_some() || !pinned.contains(&package.name));
        absent
    }

    /// The address of a file that shows the code of a pinned release.
    fn readable_file(&self, package: &PackageId) -> Option<String> {
        package.version.as_ref()?;
        let files = self.files_for(&requirement_for(package));
        Some(python::easiest_to_read(&files)?.address().to_owned())
    }

    /// The files that the indexes have for a requirement, whichever system or interpreter they are for.
    pub(super) fn files_for(&self, requirement: &str) -> Vec<Link> {
        let Some(name) = requirements::name(requirement) else { return Vec::new() };
        let mut files = Vec::new();
        for index in [&self.pip.mirrors.main].into_iter().chain(&self.pip.mirrors.extra) {
            let page = self.context.runner.get(format!("{}/{name}/", index.trim_end_matches('/'))).unwrap_or_default();
            files.extend(python::index_links(&String::from_utf8_lossy(&page)));
        }
        files.retain(|file| file.package().is_some_and(|package| requirements::is_met_by(requirement, &package)));
        files
    }
}

/// The package that a requirement names, with its version if it is pinned.
pub fn wanted_by(requirement: &str) -> Option<PackageId> {
    let by_name = || Some(PackageId::lossy(Ecosystem::Pypi, &requirements::name(requirement)?, ""));
    requirements::pinned(requirement).or_else(by_name)
}

pub fn requirement_for(package: &PackageId) -> String {
    match &package.version {
        Some(version) => format!("{}=={version}", package.name),
        None => package.name.to_string(),
    }
}
