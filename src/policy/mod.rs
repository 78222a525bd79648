//! The operator's policy, parsed once into a checked type, and the gate that applies it.
//! It comes only from a file that the operator names, never from the target.

mod approvals;
mod cells;
mod file;
mod gate;
mod memory;
pub mod model;
mod waivers;

use std::fmt;
use std::path::{Path, PathBuf};

pub use approvals::Approvals;
pub use cells::{Cells, Shape, check_image};
use data_encoding::BASE64;
pub use gate::{Gate, Permit, TIME_IS_SPENT};
pub use memory::{GivenSizes, Memory};
use percent_encoding::percent_decode_str;
use url::Url;
pub use waivers::Waivers;

use crate::domain::{Ecosystem, Error, FailOn, Limits, PackageId, Selection, Step, printable};

/// Steps whose gaps make a review incomplete unless it is static only. The scan's always do.
pub const REQUIRED_TO_RUN: [Step; 2] = [Step::Fetch, Step::Hooks];
const OSV: &str = "https://api.osv.dev/";
/// Public forges, which git dependencies may come from unless the policy has its own list.
const FORGES: [&str; 5] = ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht"];

#[derive(Clone, Debug)]
pub struct Policy {
    pub fail_on: FailOn,
    pub required: Vec<Step>,
    pub registries_only: bool,
    pub static_only: bool,
    /// No source that needs a credential serves the cells.
    pub public_only: bool,
    /// A model is named, and is left out because this run has no key for it.
    pub lacks_model_key: bool,
    pub probes: bool,
    pub model_settings: model::Settings,
    /// The one that the operator named.
    pub model: Option<model::Model>,
    /// Where advisories come from, if the operator said.
    pub listed_advisories: Option<Advisories>,
    /// Names that are no look-alikes, and whose look-alikes are reported.
    pub well_known: Vec<(Ecosystem, String)>,
    pub limits: Limits,
    pub given_sizes: GivenSizes,
    pub cells: Cells,
    pub registries: Vec<Registry>,
    /// Hosts that git dependencies may be fetched from anonymously, if the operator listed them.
    listed_git_hosts: Option<Vec<String>>,
    pub git_remotes: Vec<Prefix>,
    /// What hooks and builds may download.
    pub downloads: Vec<Prefix>,
    pub waivers: Waivers,
    pub approvals: Approvals,
    pub selection: Selection,
    /// The most cells that run at once, if the operator said.
    pub jobs: Option<usize>,
    /// Private addresses that a registry may send its downloads to.
    download_hosts: Vec<Url>,
    pub ca_file: Option<PathBuf>,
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

#[derive(Clone, Debug)]
pub struct Registry {
    pub ecosystem: Ecosystem,
    pub role: Role,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Main,
    /// An npm scope, with its `@`.
    Scope(String),
    /// A Cargo registry.
    Named(String),
    /// A further Python index.
    Extra,
}

/// Repositories or files under `prefix` are fetched from `source`.
#[derive(Clone, Debug)]
pub struct Prefix {
    pub prefix: Url,
    pub source: Source,
}

/// An address that the operator named, with the credential for it kept apart.
#[derive(Clone, Debug)]
pub struct Source {
    /// Ends with a slash, and holds no credential.
    pub url: Url,
    pub credential: Option<Credential>,
}

/// A key, or the value of an `Authorization` header. It cannot be serialised, so it cannot reach a cell or a log.
#[derive(Clone)]
pub struct Credential(String);

impl Default for Policy {
    fn default() -> Self {
        Self {
            fail_on: FailOn::default(),
            required: vec![Step::Scan],
            static_only: false,
            public_only: false,
            lacks_model_key: false,
            probes: true,
            model_settings: model::Settings::default(),
            model: None,
            listed_advisories: None,
            well_known: Vec::new(),
            registries_only: false,
            limits: Limits::default(),
            given_sizes: GivenSizes::default(),
            cells: Cells::default(),
            registries: Vec::new(),
            listed_git_hosts: None,
            git_remotes: Vec::new(),
            downloads: Vec::new(),
            waivers: Waivers::default(),
            approvals: Approvals::default(),
            selection: Selection::default(),
            jobs: None,
            download_hosts: Vec::new(),
            ca_file: None,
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
            check_image(image).map_err(|why| Error::Usage(format!("--image: {why}")))?;
            self.cells.shape.image = Some(image.into());
        }
        Ok(())
    }

    /// Replaces an ecosystem's main registry. The policy's token stays only if the address does.
    pub fn set_main_registry(&mut self, ecosystem: Ecosystem, mut source: Source) {
        let is_main = |registry: &mut Registry| registry.ecosystem == ecosystem && registry.role == Role::Main;
        let same = self.registries.extract_if(.., is_main).filter(|old| old.source.url == source.url).last();
        source.credential = source.credential.or(same.and_then(|old| old.source.credential));
        self.registries.push(Registry { ecosystem, role: Role::Main, source });
    }

    pub fn advisories(&self) -> Advisories {
        let usual =
            || Source::parse(OSV).ok().filter(|_| !self.registries_only).map_or(Advisories::Off, Advisories::Api);
        self.listed_advisories.clone().unwrap_or_else(usual)
    }

    /// Whether the operator has given a package's scope a registry of its own.
    pub fn is_private(&self, package: &PackageId) -> bool {
        let scope = package.name.as_str().split_once('/').map(|(scope, _)| Role::Scope(scope.into()));
        self.registries.iter().any(|registry| Some(&registry.role) == scope.as_ref())
    }

    /// Whether a package may have come from a registry that asks for a credential.
    pub fn needs_credential(&self, package: &PackageId) -> bool {
        let serves = |role: &Role| match role {
            Role::Scope(scope) => package.name.as_str().split_once('/').is_some_and(|(own, _)| own == scope),
            Role::Main | Role::Extra => !self.is_private(package),
            Role::Named(_) => false,
        };
        self.registries
            .iter()
            .any(|it| it.ecosystem == package.ecosystem && it.source.credential.is_some() && serves(&it.role))
    }

    /// Whether a source may serve the cells.
    pub fn admits(&self, source: &Source) -> bool {
        !self.public_only || source.credential.is_none()
    }

    /// The hosts that git dependencies may be fetched from anonymously.
    pub fn git_hosts(&self) -> Vec<String> {
        let forges = || if self.registries_only { Vec::new() } else { FORGES.map(String::from).to_vec() };
        self.listed_git_hosts.clone().unwrap_or_else(forges)
    }

    /// Every address that the operator named, which may therefore be a private one.
    pub fn named_addresses(&self) -> Vec<Url> {
        let hosts =
            self.listed_git_hosts.iter().flatten().filter_map(|host| Url::parse(&format!("https://{host}")).ok());
        let prefixed = self.git_remotes.iter().chain(&self.downloads).map(|prefix| &prefix.source);
        let sources = self.registries.iter().map(|registry| &registry.source).chain(prefixed);
        sources.map(|source| source.url.clone()).chain(hosts).chain(self.download_hosts.clone()).collect()
    }
}

impl Advisories {
    /// Reads `off`, an address, or the path of a folder from `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, String> {
        match base.join(text) {
            _ if text == "off" => Ok(Self::Off),
            _ if text.contains("://") => Source::parse(text).map(Self::Api),
            folder if folder.is_dir() => Ok(Self::Folder(folder)),
            _ => Err(format!("{} is not a folder; give one in OSV's layout, an address or `off`", printable(text))),
        }
    }
}

impl Source {
    /// Reads an http or https address. The error never repeats it, since it may hold a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url =
            Url::parse(text.trim().trim_start_matches("sparse+")).map_err(|error| format!("not a URL: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("the URL must start with https:// or http://".into());
        }
        let decode = |part| percent_decode_str(part).decode_utf8_lossy();
        let credential = (!url.username().is_empty() || url.password().is_some())
            .then(|| Credential::basic(&decode(url.username()), &decode(url.password().unwrap_or_default())));
        let bare = format!("{}{}/", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        Ok(Self { url: Url::parse(&bare).map_err(|error| error.to_string())?, credential })
    }
}

impl Prefix {
    /// The real address of one that is the prefix or lies below it.
    pub fn resolve(&self, url: &Url) -> Option<String> {
        let folder = format!("{}/", url.as_str().trim_end_matches('/'));
        let rest = folder.strip_prefix(self.prefix.as_str())?;
        Some(format!("{}{rest}", self.source.url).trim_end_matches('/').to_owned())
    }
}

impl Credential {
    pub fn basic(user: &str, password: &str) -> Self {
        Self(format!("Basic {}", BASE64.encode(format!("{user}:{password}").as_bytes())))
    }

    /// The form in which forges take a token for git over https.
    pub fn git_token(token: &str) -> Self {
        Self::basic("x-access-token", token)
    }

    /// The form in which an ecosystem's own client sends a token.
    fn registry_token(ecosystem: Ecosystem, token: &str) -> Self {
        match ecosystem {
            Ecosystem::Cargo => Self(token.to_owned()),
            Ecosystem::Pypi => Self::basic("__token__", token),
            Ecosystem::Npm | Ecosystem::Go | Ecosystem::C => Self(format!("Bearer {token}")),
        }
    }

    pub fn header_value(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credential(hidden)")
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
        policy.set_main_registry(Ecosystem::Npm, Source::parse("https://me:pw@a.test").unwrap());
        policy.set_main_registry(Ecosystem::Npm, Source::parse("https://a.test/").unwrap());
        assert!(policy.registries[0].source.credential.is_some());
        policy.set_main_registry(Ecosystem::Npm, Source::parse("https://b.test/").unwrap());
        assert!(matches!(&policy.registries[..], [only] if only.source.credential.is_none()));
    }

    #[test]
    fn registries_only_leaves_no_default_git_host() {
        assert!(!Policy::default().git_hosts().is_empty());
        assert!(Policy { registries_only: true, ..Policy::default() }.git_hosts().is_empty());
    }
}
