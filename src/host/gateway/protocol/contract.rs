//! What a registry's protocol gives the gateway. Nothing has a default.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use reqwest::StatusCode;
use url::Url;

use crate::common::domain::{Checksum, PackageName, Version};
use crate::host::gateway::download::Downloader;
use crate::host::net::{
    Call, {self},
};
use crate::host::policy::{Credential, Registry};

pub const ABSENT: net::Error = net::Error::Status(StatusCode::NOT_FOUND, None);

pub trait RegistryProtocol: Send + Sync {
    /// What a request for this path below the registry's address wants, if it is one of the protocol's reads.
    fn route(&self, path: &str, mirror: &str) -> Option<Want>;

    /// The file at a path of any other host, where a lockfile pins that address with a checksum.
    fn pinned_file(&self, path: &str) -> Option<Want>;

    /// Fetches a package's index. `abbreviated` says that a short form will do.
    fn read_index<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        downloader: &'a Downloader,
        name: &'a PackageName,
        abbreviated: bool,
    ) -> BoxFuture<'a, Result<Index, net::Error>>;

    /// Where a file's SHA-1 checksum lies, in a registry that keeps one beside each file.
    fn checksum_address(&self, file: &Url) -> Option<Url>;

    /// Whether the registry has asked for its token at other hosts too.
    fn sends_token_with_downloads(&self) -> bool;

    /// A package's name in the index. `None` means that the protocol has no index.
    fn indexed_name(&self, name: &PackageName) -> Option<PackageName>;

    /// The version of one of the [`Files::places`].
    fn version_of(&self, key: &str) -> Option<Version>;

    /// Whether a request for one of these versions gets the other.
    fn is_same_version(&self, one: &str, other: &str) -> bool;

    /// Whether a public registry's index could say anything of this version.
    fn may_be_published(&self, version: &str) -> bool;

    /// How readily the package manager takes this file among those of its version. Lower is better.
    fn preference(&self, key: &str) -> u8;
}

/// What a cell can want of a registry.
#[derive(Clone, Debug)]
pub enum Want {
    /// A page that the gateway writes itself, without asking the registry.
    Generated {
        content_type: &'static str,
        page: Vec<u8>,
    },
    Index(PackageName),
    /// A package, and a key into its index: a version or a file name.
    File(PackageName, String),
    /// A checked path that no index gives a checksum for, so that one beside it or the package manager has to
    /// verify it.
    Unindexed(String),
}

/// Where one of the operator's registries is.
pub struct Endpoint {
    pub registry: Registry,
    /// Its address inside a cell.
    pub mirror: String,
}

/// A package's index as the cell gets it, and the real place of each file in it.
pub struct Index {
    pub content_type: &'static str,
    pub page: Vec<u8>,
    pub files: Files,
}

#[derive(Default)]
pub struct Files {
    /// By version, or for Python by file name.
    pub places: HashMap<String, Place>,
    /// How the index spells the package, if it says.
    pub name: Option<PackageName>,
    /// The versions that have a name. `latest` is the one that is installed when none is asked for.
    pub tags: BTreeMap<String, String>,
    /// The versions that their publisher advises against, and that can still be installed.
    pub deprecated: BTreeSet<String>,
    /// The range of the toolchain that each version asks for, where the package manager chooses by it.
    pub engines: BTreeMap<String, String>,
    /// When the index last changed, if it says that and not when each version came.
    pub changed: Option<Timestamp>,
}

pub struct Place {
    pub url: Url,
    pub checksum: Option<Checksum>,
    /// A weaker checksum, which old lockfiles have.
    pub legacy: Option<Checksum>,
    pub yanked: bool,
    pub published: Option<Timestamp>,
}

impl Want {
    pub fn name(&self) -> Option<&PackageName> {
        match self {
            Self::Generated { .. } | Self::Unindexed(_) => None,
            Self::Index(name) | Self::File(name, _) => Some(name),
        }
    }
}

impl Endpoint {
    pub fn address(&self, path: &str) -> Result<Url, net::Error> {
        self.registry.source.url.join(&format!("./{path}")).map_err(|_| net::refused("a malformed name"))
    }

    /// A page below the registry's address, and its address after redirects.
    pub async fn page(
        &self,
        downloader: &Downloader,
        path: &str,
        accept: &'static str,
    ) -> Result<(Vec<u8>, Url), net::Error> {
        let authorization = self.registry.source.credential.as_ref().map(Credential::header_value);
        downloader.page(Call { url: &self.address(path)?, accept, authorization, post: None }).await
    }
}
