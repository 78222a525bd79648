//! What a target is made of: its units, their packages, and the lines that brought those in.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Ecosystem, GapReason, PackageId, Step, ToolchainMismatch, TreePath, Untrusted, Version};

/// How many units the survey may list, before a base has picked those to run.
pub const MAX_SURVEYED_UNITS: usize = 5000;

/// A line of a file in the target.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Site {
    /// Relative to the target's top.
    pub path: Untrusted,
    /// Counted from 1.
    pub line: u32,
    /// The line's text.
    pub snippet: Untrusted,
    /// GitHub's hash of the line, in hexadecimal.
    pub(crate) line_hash: Untrusted,
    /// The exact path, where `path` is redacted. It is known only in the process that read the file.
    #[serde(skip)]
    pub(crate) file: TreePath,
}

/// One thing that can be built.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub ecosystem: Ecosystem,
    /// Relative to the target's top; empty for the top itself.
    pub folder: TreePath,
    /// The first line of its manifest.
    pub site: Site,
    /// Folders with manifests of their own that this unit is expected to build.
    pub covers: Vec<TreePath>,
}

impl Unit {
    /// The target's top goes by the name `.`.
    pub fn folder_matches(&self, pattern: &globset::GlobMatcher) -> bool {
        pattern.is_match(if self.folder.is_empty() { "." } else { self.folder.expose() })
    }
}

/// The units that the scan found.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub units: Vec<Unit>,
    /// How many regular files the scan has to read.
    pub files: u32,
    pub reported_gaps: Vec<ReportedGap>,
}

/// A gap as the hands report it. The host decides whether it fails the review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportedGap {
    pub step: Step,
    pub reason: GapReason,
    pub package: Option<PackageId>,
    pub detail: Untrusted,
    /// Set where the missing toolchain is another version of one that the cell has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toolchain: Option<ToolchainMismatch>,
}

impl ReportedGap {
    pub fn new(step: Step, reason: GapReason, detail: impl Into<String>) -> Self {
        Self { step, reason, package: None, detail: Untrusted::new(detail), toolchain: None }
    }

    pub fn needing_toolchain(step: Step, mismatch: ToolchainMismatch) -> Self {
        Self { toolchain: Some(mismatch), ..Self::new(step, GapReason::MissingToolchain, "") }
    }

    /// Our own sentences: what was missed, and what to do.
    pub fn message(&self) -> String {
        match self.toolchain {
            Some(mismatch) => mismatch.explain(self.package.as_ref()),
            None => self.reason.explain(self.step, self.package.as_ref()),
        }
    }

    pub fn of(self, package: Option<PackageId>) -> Self {
        Self { package, ..self }
    }
}

/// Where a package's code came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    /// A package registry, or a copy of its files in the target.
    Registry,
    /// A git repository.
    Git,
    /// A folder or archive in the target.
    Local,
    /// An address outside any registry.
    Url,
}

/// A resolved dependency.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Package {
    /// Which package.
    pub id: PackageId,
    /// Where it came from.
    pub source: Source,
    /// Its own dependencies, as places in the same list.
    pub needs: Vec<u32>,
}

/// A package of the bill of materials.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Component {
    /// Which package.
    pub id: PackageId,
    /// Where it comes from.
    pub source: Source,
    /// Whether a package manager resolved it in a cell. Otherwise only a file of the target lists it.
    pub resolved: bool,
    /// The other versions that were run in its place. They are not the target's, and are no components.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stand_ins: Vec<Version>,
    /// Whether the target names it itself.
    pub direct: bool,
    /// From the lockfiles, each as `algorithm:hex`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checksums: Vec<String>,
    /// Its own dependencies, as places in the same list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<u32>,
}

/// A dependency that the unit names itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dependency {
    pub package: u32,
    pub site: Site,
    /// The project has settings named after it, and so asks for what it sets up.
    pub configured: bool,
    /// Only the project's tests and tools need it.
    pub development: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub packages: Vec<Package>,
    pub direct: Vec<Dependency>,
}

impl Inventory {
    /// The places of the packages that are reached from the direct dependencies of one kind.
    pub fn reached(&self, development: bool) -> HashSet<u32> {
        let mut open: Vec<u32> =
            self.direct.iter().filter(|direct| direct.development == development).map(|d| d.package).collect();
        let mut reached = HashSet::new();
        while let Some(at) = open.pop() {
            if let Some(package) = self.packages.get(at as usize)
                && reached.insert(at)
            {
                open.extend(&package.needs);
            }
        }
        reached
    }

    /// These packages and all that they need, each after those that it needs.
    pub fn closure<'a>(&self, starts: impl IntoIterator<Item = &'a PackageId>) -> Vec<&PackageId> {
        let starts: HashSet<&PackageId> = starts.into_iter().collect();
        let places = (0..self.packages.len()).rev().filter(|&at| starts.contains(&self.packages[at].id));
        let mut open: Vec<(usize, bool)> = places.map(|at| (at, false)).collect();
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        while let Some((at, is_ready)) = open.pop() {
            let Some(package) = self.packages.get(at) else { continue };
            if is_ready {
                order.push(&package.id);
            } else if seen.insert(at) {
                open.push((at, true));
                open.extend(package.needs.iter().map(|&needed| (needed as usize, false)));
            }
        }
        order
    }

    pub fn direct_packages(&self) -> impl Iterator<Item = &PackageId> {
        self.direct.iter().filter_map(|direct| Some(&self.packages.get(direct.package as usize)?.id))
    }

    /// The shortest way from the unit to a package: the line that starts it, and the packages on it.
    pub fn path_to(&self, wanted: &PackageId) -> Option<(&Site, Vec<PackageId>)> {
        self.follow(&self.ways(), wanted)
    }

    /// Searches the whole graph once, for callers that want the paths to many packages.
    pub fn ways(&self) -> Ways {
        let mut ways = Ways::default();
        let mut queue = VecDeque::new();
        for (at, direct) in self.direct.iter().enumerate() {
            ways.arrivals.entry(direct.package).or_insert_with(|| {
                queue.push_back(direct.package);
                Arrival::Direct(at)
            });
        }
        while let Some(at) = queue.pop_front() {
            let Some(package) = self.packages.get(at as usize) else { continue };
            ways.nearest.entry(package.id.clone()).or_insert(at);
            for &next in &package.needs {
                ways.arrivals.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    Arrival::Through(at)
                });
            }
        }
        ways
    }

    /// As [`Self::path_to`], with this inventory's [`Self::ways`].
    pub fn follow(&self, ways: &Ways, wanted: &PackageId) -> Option<(&Site, Vec<PackageId>)> {
        let (mut at, mut path) = (*ways.nearest.get(wanted)?, Vec::new());
        loop {
            path.push(self.packages.get(at as usize)?.id.clone());
            match *ways.arrivals.get(&at)? {
                Arrival::Through(earlier) => at = earlier,
                Arrival::Direct(direct) => {
                    path.reverse();
                    return Some((&self.direct.get(direct)?.site, path));
                }
            }
        }
    }
}

/// The shortest ways from a unit to all the packages of one inventory.
#[derive(Default)]
pub struct Ways {
    /// The place at which each package is reached first.
    nearest: HashMap<PackageId, u32>,
    arrivals: HashMap<u32, Arrival>,
}

#[derive(Clone, Copy)]
enum Arrival {
    /// With its place among the direct dependencies.
    Direct(usize),
    /// With the place of the package that needs it.
    Through(u32),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_path_is_found_despite_cycles_and_bad_indexes() {
        let id = |name| PackageId::lossy(Ecosystem::Npm, name, "1");
        let package = |name, needs: &[u32]| Package { id: id(name), source: Source::Registry, needs: needs.to_vec() };
        let none = Untrusted::default;
        let site = |line| Site { path: none(), line, snippet: none(), line_hash: none(), file: TreePath::default() };
        let direct = |package, line| Dependency { package, site: site(line), configured: false, development: false };
        let inventory = Inventory {
            packages: vec![package("a", &[1, 99]), package("b", &[0, 3]), package("c", &[3]), package("d", &[])],
            direct: vec![direct(0, 10), direct(77, 11), direct(2, 12)],
        };
        let (site, path) = inventory.path_to(&id("d")).unwrap();
        assert_eq!((site.line, path), (12, vec![id("c"), id("d")]));
        assert!(inventory.path_to(&id("absent")).is_none());
        assert_eq!(inventory.closure([&id("a")]), [&id("d"), &id("b"), &id("a")]);
    }
}
