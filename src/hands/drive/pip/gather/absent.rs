//! What the project declares and pip did not install: requirements for another system or interpreter, extras, groups,
//! and pins that failed. Each is named, and its pinned release is read where that needs no build and is small.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use super::Gatherer;
use crate::domain::{Ecosystem, GapReason, PackageId, Scanned, Shortfall, Source, Step, listed};
use crate::ecosystem::python::{self, Link};
use crate::ecosystem::{self, Purpose, requirements};
use crate::hands::files;
use crate::hands::scan::Fetched;

const MAX_RELEASES: usize = 200;
const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_TOTAL_BYTES: usize = 32 << 20;
/// These downloads may take this part of the time that the fetch has left.
const TIME_SHARE: u32 = 10;
const NAMED: usize = 20;

impl Gatherer<'_> {
    /// All that the project's files ask for. It must be read before any build, which could rewrite them.
    pub(super) fn read_declared(&self) -> Vec<PackageId> {
        let lockfiles = ["uv.lock", "poetry.lock"].into_iter().filter_map(|name| self.bench.document(name));
        let paths = self.result.declared.iter().map(|file| file.path.clone()).chain(lockfiles.map(|file| file.path));
        let paths = Vec::from_iter(paths.collect::<BTreeSet<_>>());
        let mut declared = Vec::new();
        for found in ecosystem::list_packages(&paths, &files::document, Purpose::default()) {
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
            let lines = if wheel.is_project { wheel.requires.clone() } else { python::with_extras(&wheel.requires, &[]) };
            declared.extend(lines.iter().filter_map(|line| wanted_by(line)));
        }
        let (mut read, mut unread) = (Vec::new(), Vec::new());
        let mut absent = Vec::from_iter(self.absent(declared));
        absent.sort_by_key(|package| !self.failed.contains(&package.name));

        let (deadline, mut bytes) = (Instant::now() + self.bench.time_left() / TIME_SHARE, 0);
        for package in absent {
            let is_in_budget = read.len() < MAX_RELEASES && bytes < MAX_TOTAL_BYTES && Instant::now() < deadline;
            let file = if is_in_budget { self.small_file(&package, &mut bytes) } else { None };
            // A failure has a gap of its own.
            if !self.failed.contains(&package.name) {
                if file.is_some() { &mut read } else { &mut unread }.push(package.to_string());
            }
            if let Some(address) = file {
                self.bench.fetched.push((package, Fetched::Served(address)));
            }
        }
        let mut lines = Vec::new();
        for (heading, packages) in [("read, but not run", read), ("neither read nor run", unread)] {
            if !packages.is_empty() {
                lines.push(format!("{heading}: {}", listed(&packages, NAMED)));
            }
        }
        if !lines.is_empty() {
            self.bench.gap(Shortfall::new(Step::Packages, GapReason::Optional, lines.join("\n")));
        }
    }

    /// Those that pip has fetched in no form, not even for a build.
    fn absent(&self, declared: Vec<PackageId>) -> BTreeSet<PackageId> {
        let served = super::super::served(self.bench);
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

    /// The address of a file of a pinned release that is worth reading. `bytes` counts what was downloaded.
    fn small_file(&self, package: &PackageId, bytes: &mut usize) -> Option<String> {
        package.version.as_ref()?;
        let files = self.files_for(&requirement_for(package));
        let address = python::easiest_to_read(&files)?.address().to_owned();
        let size = self.bench.get(address.clone())?.len();
        *bytes += size;
        (size <= MAX_FILE_BYTES).then_some(address)
    }

    /// The files that the indexes have for a requirement, whichever system or interpreter they are for.
    pub(super) fn files_for(&self, requirement: &str) -> Vec<Link> {
        let Some(name) = requirements::name(requirement) else { return Vec::new() };
        let mut files = Vec::new();
        for index in [&self.pip.mirrors.main].into_iter().chain(&self.pip.mirrors.extra) {
            let page = self.bench.get(format!("{}/{name}/", index.trim_end_matches('/'))).unwrap_or_default();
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
