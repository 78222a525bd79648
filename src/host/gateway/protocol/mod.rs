//! The registries' protocols: what a cell may ask of each, and how its index is read.
#![deny(clippy::wildcard_enum_match_arm)]

mod cargo;
mod composer;
mod contract;
mod gem;
mod go;
mod maven;
mod npm;
mod pypi;

pub use self::contract::{ABSENT, Endpoint, Files, Index, Place, RegistryProtocol, Want};
use crate::common::domain::Ecosystem;

/// The protocol's state for one registry. `None` means that the ecosystem has no registry.
pub fn of(ecosystem: Ecosystem) -> Option<Box<dyn RegistryProtocol>> {
    match ecosystem {
        Ecosystem::Cargo => Some(Box::new(cargo::SparseIndex::default())),
        Ecosystem::Npm => Some(Box::new(npm::NpmRegistry)),
        Ecosystem::Pypi => Some(Box::new(pypi::SimpleIndex)),
        Ecosystem::Go => Some(Box::new(go::ModuleProxy)),
        Ecosystem::Maven => Some(Box::new(maven::MavenRepository)),
        Ecosystem::Gem => Some(Box::new(gem::CompactIndex)),
        Ecosystem::Composer => Some(Box::new(composer::ComposerRepository)),
        Ecosystem::C | Ecosystem::Nuget | Ecosystem::Github => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ecosystem_with_a_registry_has_a_protocol() {
        for ecosystem in Ecosystem::all() {
            assert_eq!(of(ecosystem).is_some(), ecosystem.facts().registry.is_some(), "{ecosystem}");
        }
    }
}
