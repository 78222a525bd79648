//! The order of versions in each ecosystem.

use crate::domain::Ecosystem;

/// A version's place among those of its ecosystem.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Semantic(semver::Version),
    Python(pep440_rs::Version),
}

impl Rank {
    pub fn of(ecosystem: Ecosystem, version: &str) -> Option<Self> {
        if ecosystem == Ecosystem::Pypi {
            return version.parse().ok().map(Self::Python);
        }
        // Build metadata has no rank, and advisories may leave out the last numbers.
        let version = version.trim_start_matches('v').split('+').next()?;
        let padded = ["", ".0", ".0.0"].iter().find_map(|zeros| format!("{version}{zeros}").parse().ok());
        padded.map(Self::Semantic)
    }

    pub fn is_prerelease(&self) -> bool {
        match self {
            Self::Semantic(version) => !version.pre.is_empty(),
            Self::Python(version) => version.any_prerelease(),
        }
    }
}
