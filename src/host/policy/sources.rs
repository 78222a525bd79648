//! Where a review may fetch from, and with which credentials.

use std::fmt;
use std::path::PathBuf;

use data_encoding::BASE64;
use percent_encoding::percent_decode_str;
use url::Url;

use super::error::SettingError;
use crate::common::domain::{Ecosystem, PackageId};
use crate::common::ecosystem::TokenScheme;

/// The policy has those that the operator named. A review adds the main registries that it discovers to a copy.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub registries_only: bool,
    /// No source that needs a credential serves the cells.
    pub public_only: bool,
    pub registries: Vec<Registry>,
    /// Hosts that git dependencies may be fetched from anonymously, if the operator listed them.
    pub(super) listed_git_hosts: Option<Vec<String>>,
    pub git_remotes: Vec<Prefix>,
    /// What hooks and builds may download.
    pub downloads: Vec<Prefix>,
    /// Private addresses that a registry may send its downloads to.
    pub(super) download_hosts: Vec<Url>,
    pub ca_file: Option<PathBuf>,
}

/// Public forges, which git dependencies may come from unless the policy has its own list.
const FORGES: [&str; 5] = ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht"];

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
    /// A further Python index or Maven repository.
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
pub struct Credential(pub(super) String);

impl Sources {
    /// Replaces an ecosystem's main registry. The policy's token stays only if the address does.
    pub fn set_main_registry(&mut self, ecosystem: Ecosystem, mut source: Source) {
        let is_main = |registry: &mut Registry| registry.ecosystem == ecosystem && registry.role == Role::Main;
        let same = self.registries.extract_if(.., is_main).filter(|old| old.source.url == source.url).last();
        source.credential = source.credential.or(same.and_then(|old| old.source.credential));
        self.registries.push(Registry { ecosystem, role: Role::Main, source });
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

impl Source {
    /// Reads an http or https address. The error never repeats it, since it may hold a password.
    pub fn parse(text: &str) -> Result<Self, SettingError> {
        let url = Url::parse(text.trim().trim_start_matches("sparse+"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(SettingError::invalid("the URL must start with https:// or http://"));
        }
        let decode = |part| percent_decode_str(part).decode_utf8_lossy();
        let credential = (!url.username().is_empty() || url.password().is_some())
            .then(|| Credential::basic(&decode(url.username()), &decode(url.password().unwrap_or_default())));
        let bare = format!("{}{}/", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        Ok(Self { url: Url::parse(&bare)?, credential })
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

    /// Tells it from any other, in a key of the cache.
    pub fn digest(&self) -> String {
        crate::common::domain::sha256_hex(self.0.as_bytes())
    }

    /// The form in which forges take a token for git over https.
    pub fn git_token(token: &str) -> Self {
        Self::basic("x-access-token", token)
    }

    /// The form in which an ecosystem's own client sends a token.
    pub(super) fn registry_token(scheme: TokenScheme, token: &str) -> Self {
        match scheme {
            TokenScheme::Bare => Self(token.to_owned()),
            TokenScheme::Bearer => Self(format!("Bearer {token}")),
            TokenScheme::PasswordOf(user) => Self::basic(user, token),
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

pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;
