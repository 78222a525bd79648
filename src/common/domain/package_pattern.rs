//! A package as a policy names it: every version of it, or one.

use super::target::parse_package;
use super::{Ecosystem, PackageId, PurlError};

#[derive(Clone, Debug)]
pub struct PackagePattern(PackageId);

impl PackagePattern {
    /// Reads a package URL of any ecosystem.
    pub fn parse(text: &str) -> Result<Self, PurlError> {
        parse_package(text.trim(), &Vec::from_iter(Ecosystem::all())).map(Self)
    }

    /// Names and versions are compared as their ecosystem compares them.
    pub fn matches(&self, package: &PackageId) -> bool {
        let (Self(own), spec) = (self, self.0.ecosystem.spec());
        let is_its_version = match (&own.version, &package.version) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(one), Some(other)) => {
                one == other || spec.rank(one.as_str()).is_some_and(|rank| Some(rank) == spec.rank(other.as_str()))
            }
        };
        own.ecosystem == package.ecosystem
            && spec.reserved_name(own.name.as_str()) == spec.reserved_name(package.name.as_str())
            && is_its_version
    }

    pub fn purl(&self) -> String {
        self.0.purl()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, ecosystem: Ecosystem, name: &str, version: &str) -> bool {
        PackagePattern::parse(pattern).unwrap().matches(&PackageId::lossy(ecosystem, name, version))
    }

    #[test]
    fn a_name_matches_in_every_spelling_that_its_registry_takes_for_it() {
        assert!(matches("pkg:pypi/Py_Yaml@6.0", Ecosystem::Pypi, "py-yaml", "6.0.0"));
        assert!(matches("pkg:npm/@corp/lib", Ecosystem::Npm, "@corp/lib", "2.0.0"));
        assert!(matches("pkg:maven/org.corp/lib", Ecosystem::Maven, "org.corp:lib", "1"));
        assert!(!matches("pkg:npm/lib@1.0.0", Ecosystem::Npm, "lib", "1.0.1"));
        assert!(!matches("pkg:npm/lib", Ecosystem::Npm, "@corp/lib", "1.0.0"));
        assert!(!matches("pkg:npm/lib", Ecosystem::Cargo, "lib", "1.0.0"));
    }
}
