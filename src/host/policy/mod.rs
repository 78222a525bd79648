//! The operator's policy, parsed once into a checked type, and the gate that applies it.
//! It comes only from a file that the operator names, never from the target.

mod approvals;
mod cells;
mod error;
mod file;
mod gate;
mod kubernetes;
mod levels;
mod memory;
pub mod model;
mod packages;
mod scanners;
mod sources;
mod targets;
mod waivers;

use std::path::{Path, PathBuf};

pub use approvals::Approvals;
pub use cells::{Cells, Shape, check_image};
pub use error::SettingError;
pub use gate::{Denial, Gate, Permit};
pub use kubernetes::{Kubernetes, Seccomp};
pub use levels::Levels;
pub use memory::{GivenSizes, Memory};
pub use packages::PackageRules;
pub use scanners::Scanner;
pub use sources::{Credential, Prefix, Registry, Role, Source, Sources};
pub use waivers::Waivers;

use crate::common::domain::{Ecosystem, Error, FailOn, Limits, Step, printable};

/// Steps whose gaps make a review incomplete unless it is static only. The scan's always do.
pub const REQUIRED_TO_RUN: [Step; 2] = [Step::Fetch, Step::Hooks];
const OSV: &str = "https://api.osv.dev/";

#[derive(Clone, Debug)]
pub struct Policy {
    pub fail_on: FailOn,
    pub required: Vec<Step>,
    pub probes: bool,
    pub model_settings: model::Settings,
    /// Where advisories come from, if the operator said.
    pub listed_advisories: Option<Advisories>,
    /// Names that are no look-alikes, and whose look-alikes are reported.
    pub well_known: Vec<(Ecosystem, String)>,
    pub limits: Limits,
    pub given_sizes: GivenSizes,
    pub cells: Cells,
    pub kubernetes: Kubernetes,
    pub scanners: Vec<Scanner>,
    pub sources: Sources,
    pub waivers: Waivers,
    pub levels: Levels,
    pub packages: PackageRules,
    /// The most cells that run at once, if the operator said.
    pub jobs: Option<usize>,
    /// The hash of the policy file, for the audit log.
    pub sha256: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Advisories {
    Off,
    /// In OSV's offline layout.
    Folder(PathBuf),
    /// A server with OSV's API.
    Api(Source),
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            fail_on: FailOn::default(),
            required: vec![Step::Scan],
            probes: true,
            model_settings: model::Settings::default(),
            listed_advisories: None,
            well_known: Vec::new(),
            limits: Limits::default(),
            given_sizes: GivenSizes::default(),
            cells: Cells::default(),
            kubernetes: Kubernetes::default(),
            scanners: Vec::new(),
            sources: Sources::default(),
            waivers: Waivers::default(),
            levels: Levels::default(),
            packages: PackageRules::default(),
            jobs: None,
            sha256: None,
        }
    }
}

impl Policy {
    pub fn require(&mut self, steps: &[Step]) {
        self.required.extend(steps);
        self.required.sort();
        self.required.dedup();
    }

    /// Lowers the limits on memory and disk that the operator did not set, until a cell fits this machine.
    pub fn fit_to_machine(&mut self) {
        if let Some(machine) = Memory::of_this_machine() {
            self.limits = self.given_sizes.for_ram_disk(&self.limits, machine);
        }
    }

    /// Replaces the image of every unit that has none of its own, if one is given.
    pub fn set_image(&mut self, image: Option<&str>) -> Result<(), Error> {
        if let Some(image) = image {
            check_image(image).map_err(|why| why.within("--image"))?;
            self.cells.shape.image = Some(image.into());
        }
        Ok(())
    }

    pub fn advisories(&self) -> Advisories {
        match &self.listed_advisories {
            Some(listed) => listed.clone(),
            None if self.sources.registries_only => Advisories::Off,
            None => Source::parse(OSV).map_or(Advisories::Off, Advisories::Api),
        }
    }
}

impl Advisories {
    /// Reads `off`, an address, or the path of a folder from `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, SettingError> {
        match base.join(text) {
            _ if text == "off" => Ok(Self::Off),
            _ if text.contains("://") => Source::parse(text).map(Self::Api),
            folder if folder.is_dir() => Ok(Self::Folder(folder)),
            _ => Err(SettingError::Invalid(format!(
                "{} is not a folder; give one in OSV's layout, an address or `off`",
                printable(text)
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_taken_out_of_the_address() {
        let source = Source::parse("sparse+https://me:p%40ss@r.test/index").unwrap();
        assert_eq!(source.url.as_str(), "https://r.test/index/");
        assert_eq!(source.credential.as_ref().unwrap().header_value(), "Basic bWU6cEBzcw==");
        assert!(!format!("{source:?}").contains("bWU6"));
    }

    #[test]
    fn a_token_does_not_follow_an_overriding_registry() {
        let mut policy = Policy::default();
        policy.sources.set_main_registry(Ecosystem::Npm, Source::parse("https://me:pw@a.test").unwrap());
        policy.sources.set_main_registry(Ecosystem::Npm, Source::parse("https://a.test/").unwrap());
        assert!(policy.sources.registries[0].source.credential.is_some());
        policy.sources.set_main_registry(Ecosystem::Npm, Source::parse("https://b.test/").unwrap());
        assert!(matches!(&policy.sources.registries[..], [only] if only.source.credential.is_none()));
    }

    #[test]
    fn registries_only_leaves_no_default_git_host() {
        assert!(!Sources::default().git_hosts().is_empty());
        assert!(Sources { registries_only: true, ..Sources::default() }.git_hosts().is_empty());
    }
}
