//! The ecosystems, and what host and hands both know of each: its names, versions, files and toolchain.
//!
//! This is the only place that tells them apart by name. All other code asks [`Ecosystem::spec`].
#![expect(clippy::disallowed_methods, reason = "foreign text is matched here")]
#![deny(clippy::wildcard_enum_match_arm)]

pub mod c;
pub mod cargo;
mod document;
mod downloads;
pub mod go;
pub mod npm;
mod paths;
pub mod places;
pub mod python;
mod rank;
mod spec;
mod summaries;

use serde::{Deserialize, Serialize};

pub use self::document::Document;
pub use self::downloads::{download_line, download_prefix};
pub use self::paths::{join, split};
pub use self::rank::Rank;
pub use self::spec::{
    EcosystemSpec, Facts, FurtherRegistries, ImportName, RegistryFacts, Resolution, TokenScheme, ToolchainFacts,
};
pub use self::summaries::{cap_units, commonest_kinds};
use crate::common::domain::spelled;

/// The name that a package manager is asked for in an empty cell, to learn its default registry.
pub const QUERY_PACKAGE: &str = "which-registry";

/// A family of packages with its own manifests and registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ecosystem {
    /// Rust crates.
    Cargo,
    /// JavaScript packages.
    Npm,
    /// Python distributions.
    Pypi,
    /// Go modules.
    Go,
    /// Projects that Make, CMake or autotools build. They have no registry.
    C,
}

spelled!(Ecosystem, "ecosystem", { Cargo => "cargo", Npm => "npm", Pypi => "pypi", Go => "go", C => "c" });

impl Ecosystem {
    pub(crate) fn spec(self) -> &'static dyn EcosystemSpec {
        match self {
            Self::Cargo => &cargo::CargoSpec,
            Self::Npm => &npm::NpmSpec,
            Self::Pypi => &python::PypiSpec,
            Self::Go => &go::GoSpec,
            Self::C => &c::CSpec,
        }
    }

    pub(crate) fn facts(self) -> &'static Facts {
        self.spec().facts()
    }

    /// The ecosystem whose lockfile lies at this path, if it is one that the scan reads.
    pub(crate) fn of_lockfile(path: &str) -> Option<Self> {
        Self::all().find(|ecosystem| ecosystem.facts().lockfiles.contains(&split(path).1))
    }
}

pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is compiled by the tests")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::PackageId;

    #[test]
    fn every_ecosystem_with_a_registry_takes_its_well_known_names_and_ranks_versions() {
        for ecosystem in Ecosystem::all().filter(|ecosystem| ecosystem.facts().registry.is_some()) {
            let names =
                Vec::from_iter(ecosystem.facts().well_known_names.lines().filter(|line| !line.starts_with('#')));
            assert!(names.len() > 20, "{ecosystem}");
            for name in names {
                let package = PackageId::lossy(ecosystem, name, "1.0.0");
                assert_eq!(package.name.as_str(), name);
                let stored = serde_json::to_string(&package).unwrap();
                assert_eq!(serde_json::from_str::<PackageId>(&stored).unwrap(), package);
            }
            let [low, high] = ["1.2.0", "1.10.0"].map(|version| ecosystem.spec().rank(version).unwrap());
            assert!(low < high, "{ecosystem}");
        }
    }

    #[test]
    fn no_two_ecosystems_claim_one_lockfile() {
        for ecosystem in Ecosystem::all() {
            for name in ecosystem.facts().lockfiles {
                assert_eq!(Ecosystem::of_lockfile(&format!("app/{name}")), Some(ecosystem));
            }
        }
    }
}
