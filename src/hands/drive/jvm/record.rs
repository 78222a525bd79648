//! What Maven's extension and Gradle's init script write down about a build.
//!
//! Each line has a kind and its fields, between tabs. An artifact is `group:name:version`.
//!
//! | Kind | Fields |
//! |---|---|
//! | `module` | one of the project's own artifacts, and its folder |
//! | `main`, `test`, `plugin` | an artifact that the project asks for, for that purpose |
//! | `needs` | an artifact, and one that it needs |
//! | `repository` | an address that the project names, and that the mirror stood in for |
//! | `missing` | the error for something that could not be fetched |
//! | `stopped` | any other error that kept plug-ins from running |
//!
//! The build's own code could write it too, so it only arranges the packages that the mirror is known to have served.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::common::domain::PackageId;
use crate::common::ecosystem::maven::package_in;
use crate::common::ecosystem::pattern;
use crate::hands::files;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Main,
    Test,
    Plugin,
}

#[derive(Default)]
pub struct Record {
    pub modules: Vec<(Option<PackageId>, PathBuf)>,
    pub direct: Vec<(Purpose, PackageId)>,
    pub needs: Vec<(PackageId, PackageId)>,
    pub repositories: Vec<String>,
    pub missing: Vec<String>,
    has_stopped: bool,
}

impl Record {
    /// It is empty if the build did not get as far as writing one.
    pub fn take(path: &Path) -> Self {
        let mut record = Self::default();
        for line in files::text(path).unwrap_or_default().lines() {
            let asked = |purpose, artifact| Some((purpose, package_in(artifact)?));
            match Vec::from_iter(line.split('\t'))[..] {
                ["module", artifact, folder] => record.modules.push((package_in(artifact), folder.into())),
                ["main", artifact] => record.direct.extend(asked(Purpose::Main, artifact)),
                ["test", artifact] => record.direct.extend(asked(Purpose::Test, artifact)),
                ["plugin", artifact] => record.direct.extend(asked(Purpose::Plugin, artifact)),
                ["needs", user, needed] if user != needed => {
                    record.needs.extend(package_in(user).zip(package_in(needed)))
                }
                ["repository", address] => record.repositories.push(address.into()),
                ["missing", why] => record.missing.push(why.into()),
                ["stopped", _] => record.has_stopped = true,
                _ => {}
            }
        }
        record
    }

    /// Whether the build had all that it asked for, and got to each of its plug-ins.
    pub fn is_whole(&self) -> bool {
        !self.modules.is_empty() && self.missing.is_empty() && !self.has_stopped
    }
}

/// The artifact that an error of Maven's or Gradle's says could not be had.
pub fn artifact_named_in(error: &str) -> Option<PackageId> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:not (?:find|transfer|resolve)(?: artifact)?|not be resolved:|descriptor for) ([\w.-]+:[\w.-]+):(?:[\w.-]+:)*([\w.+-]*\w)",
        )
    });
    let [name, version] = NAMED.captures(error)?.extract().1;
    package_in(&format!("{name}:{version}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_the_missing_artifact_and_not_its_user() {
        for error in [
            "Could not resolve dependencies for project a:app:jar:1: Could not find artifact t.corp:lib:jar:linux:2.0 in mirror",
            "The following artifacts could not be resolved: t.corp:lib:pom:2.0 (absent)",
            "Could not find t.corp:lib:2.0. Searched in the following locations",
        ] {
            assert_eq!(artifact_named_in(error).unwrap().purl(), "pkg:maven/t.corp/lib@2.0", "{error}");
        }
    }
}
