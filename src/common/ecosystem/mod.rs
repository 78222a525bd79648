//! The ecosystems, and what host and hands both know of each: its names, versions, files and toolchain.
//!
//! This is the only place that tells them apart by name. All other code asks [`Ecosystem::spec`].
#![expect(clippy::disallowed_methods, reason = "foreign text is matched here")]
#![deny(clippy::wildcard_enum_match_arm)]

pub mod c;
pub mod cargo;
pub mod composer;
mod document;
mod downloads;
pub mod gem;
pub mod github;
pub mod go;
pub mod maven;
pub mod npm;
mod nuget;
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
use crate::common::toolchain::ToolchainVersions;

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
    /// Artifacts for the JVM, whether Maven or Gradle builds the project.
    Maven,
    /// Ruby gems.
    Gem,
    /// PHP packages.
    Composer,
    /// .NET packages. Their projects are listed and read, and not built.
    Nuget,
    /// GitHub Actions, which are fetched from their repositories.
    Github,
}

spelled!(Ecosystem, "ecosystem", {
    Cargo => "cargo", Npm => "npm", Pypi => "pypi", Go => "go", C => "c",
    Maven => "maven", Gem => "gem", Composer => "composer", Nuget => "nuget", Github => "github",
});

impl Ecosystem {
    pub(crate) fn spec(self) -> &'static dyn EcosystemSpec {
        match self {
            Self::Cargo => &cargo::CargoSpec,
            Self::Npm => &npm::NpmSpec,
            Self::Pypi => &python::PypiSpec,
            Self::Go => &go::GoSpec,
            Self::C => &c::CSpec,
            Self::Maven => &maven::MavenSpec,
            Self::Gem => &gem::GemSpec,
            Self::Composer => &composer::ComposerSpec,
            Self::Nuget => &nuget::NugetSpec,
            Self::Github => &github::GithubSpec,
        }
    }

    pub(crate) fn facts(self) -> &'static Facts {
        self.spec().facts()
    }

    /// The ecosystem whose lockfile lies at this path, if it is one that the scan reads.
    pub(crate) fn of_lockfile(path: &str) -> Option<Self> {
        let name = split(path).1;
        let fits = |pattern: &&str| match pattern.split_once('*') {
            Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => *pattern == name,
        };
        Self::all().find(|ecosystem| ecosystem.facts().lockfiles.iter().any(fits))
    }

    pub(crate) fn toolchain_versions(self) -> Option<&'static ToolchainVersions> {
        self.facts().toolchain.as_ref()?.versions.as_ref()
    }

    /// What a cell must have in order to build its projects, in words.
    pub(crate) fn toolchain_needs(self) -> &'static str {
        self.facts().toolchain.as_ref().map_or("a toolchain that fumehood does not run", |toolchain| toolchain.needs)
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
    fn each_ecosystem_has_its_own_order_of_versions() {
        let orders = [
            (
                Ecosystem::Maven,
                "1-alpha-1 1-a2 1-beta 1-M1 1.0-rc1 1.CR2 1-SNAPSHOT 1=1.0.0=1.Final=1-ga 1-sp 1-jre 1-1 1.0.1 1.1 1.10",
            ),
            (Ecosystem::Gem, "0.9 1.0.a 1.0-1=1.0.pre.1 1.0.0.rc1 1.0.0.rc10 1.0=1.0.0 1.0.0.1 1.10"),
            (
                Ecosystem::Composer,
                "1.0-dev 1.0.0-alpha2 1.0.0-b1=1.0-beta.1 1.0.0-RC1 v1.0=1.0.0.0 1.0.0-p1=1.0-patch1 1.0.1",
            ),
            (Ecosystem::Nuget, "1.0.0-Alpha=1.0-alpha 1.0.0-alpha.2 1.0.0-alpha.10 1.0=01.0.0.0=1.0.0+a 1.0.0.1 1.2"),
        ];
        for (ecosystem, order) in orders {
            let ranks = |equal: &str| Vec::from_iter(equal.split('=').map(|it| ecosystem.spec().rank(it).unwrap()));
            let steps = Vec::from_iter(order.split(' ').map(ranks));
            assert!(steps.iter().all(|equal| equal.iter().all(|rank| *rank == equal[0])), "{steps:?}");
            assert!(steps.is_sorted_by(|lower, higher| lower[0] < higher[0]), "{steps:?}");
            assert!(steps[1][0].is_prerelease && !steps.last().unwrap()[0].is_prerelease, "{ecosystem}");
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
