//! One of the operator's registries. Download addresses and checksums come only from its index.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use reqwest::StatusCode;
use tokio::sync::OnceCell;
use url::Url;

use super::download::Downloader;
use super::{Body, Served, cargo, npm, pypi};
use crate::domain::{Checksum, Ecosystem, PackageName, lock};
use crate::net::{self, Call};
use crate::policy::{Credential, Registry, Role};
use crate::wire::MIRROR_HOST;

const ABSENT: net::Error = net::Error::Status(StatusCode::NOT_FOUND, None);

/// What a cell can want of a registry.
#[derive(Debug)]
pub enum Want {
    /// Cargo's `config.json`.
    Settings,
    Index(PackageName),
    /// A package, and a key into its index: a version or a file name.
    File(PackageName, String),
    /// A checked path of Go's proxy protocol.
    Module(String),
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
    /// How Cargo's index spells the package.
    pub name: Option<PackageName>,
    /// The version that npm installs when none is asked for.
    pub latest: Option<String>,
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

pub struct Upstream {
    pub registry: Registry,
    /// Its address inside a cell.
    pub mirror: String,
    known: Mutex<HashMap<PackageName, Arc<Files>>>,
    cargo_settings: OnceCell<cargo::Settings>,
}

impl Want {
    pub fn name(&self) -> Option<&PackageName> {
        match self {
            Self::Settings | Self::Module(_) => None,
            Self::Index(name) | Self::File(name, _) => Some(name),
        }
    }
}

impl Upstream {
    pub fn new(number: usize, registry: Registry) -> Self {
        let mirror = format!("https://{MIRROR_HOST}/{}-{number}/", registry.ecosystem);
        Self { registry, mirror, known: Mutex::default(), cargo_settings: OnceCell::new() }
    }

    pub async fn serve(&self, downloader: &Downloader, want: Want, abbreviated: bool) -> Result<Served, net::Error> {
        match want {
            Want::Settings => Ok(Served {
                content_type: "application/json",
                body: Body::Bytes(cargo::settings_for_cell(&self.mirror)),
            }),
            Want::Index(name) => {
                let (served, _) = self.index(downloader, &name, abbreviated).await?;
                Ok(served)
            }
            Want::Module(path) => {
                let body = downloader.file(self.call(&self.address(&path)?, "*/*"), None).await?;
                Ok(Served { content_type: "application/octet-stream", body })
            }
            Want::File(name, key) => match self.file(downloader, &name, &key).await {
                Ok(body) => Ok(Served { content_type: "application/octet-stream", body }),
                // Unlike a name that a resolver tries, a file was promised by an index or a lockfile.
                Err(error) if error.is_absence() => {
                    let mut why = "the registry has no such file".to_owned();
                    if self.registry.role == Role::Main && name.as_str().starts_with('@') {
                        why += "; if its scope has a registry of its own, add that to the policy";
                    }
                    Err(net::Error::Refused(why))
                }
                Err(error) => Err(error),
            },
        }
    }

    /// A package's files, from the index that has been read if one has.
    pub async fn files(&self, downloader: &Downloader, name: &PackageName) -> Result<Arc<Files>, net::Error> {
        let known = lock(&self.known).get(name).cloned();
        match known {
            Some(files) => Ok(files),
            None => Ok(self.index(downloader, name, true).await?.1),
        }
    }

    pub async fn file(&self, downloader: &Downloader, name: &PackageName, key: &str) -> Result<Body, net::Error> {
        let files = self.files(downloader, name).await?;
        let Place { url, checksum, .. } = files.places.get(key).ok_or(ABSENT)?;
        downloader.file(self.call(url, "*/*"), checksum.as_ref()).await
    }

    pub async fn index(
        &self,
        downloader: &Downloader,
        name: &PackageName,
        abbreviated: bool,
    ) -> Result<(Served, Arc<Files>), net::Error> {
        let read = async |path: String, accept| downloader.page(self.call(&self.address(&path)?, accept)).await;
        let index = match self.registry.ecosystem {
            Ecosystem::Cargo => {
                let settings = async || cargo::Settings::parse(&read("config.json".into(), "*/*").await?.0);
                let settings = self.cargo_settings.get_or_try_init(settings).await?;
                cargo::index(read(cargo::index_path(name), "*/*").await?.0, name, settings)
            }
            Ecosystem::Npm => {
                let (page, url) = read(name.as_str().replace('/', "%2f"), npm::accept(abbreviated)).await?;
                npm::index(&page, &url, name, &self.mirror)?
            }
            Ecosystem::Pypi => {
                let page = read(format!("{name}/"), pypi::ACCEPT).await;
                // A public index in an object store forbids the names that it does not have.
                let is_public_extra = self.registry.role == Role::Extra && self.registry.source.credential.is_none();
                let (page, url) = match page {
                    Err(net::Error::Status(StatusCode::FORBIDDEN, _)) if is_public_extra => Err(ABSENT),
                    page => page,
                }?;
                pypi::index(&page, &url, name, &self.mirror)
            }
            Ecosystem::Go | Ecosystem::C => return Err(net::refused("the ecosystem has no index")),
        };
        let files = Arc::new(index.files);
        lock(&self.known).insert(name.clone(), files.clone());
        Ok((Served { content_type: index.content_type, body: Body::Bytes(index.page) }, files))
    }

    fn address(&self, path: &str) -> Result<Url, net::Error> {
        self.registry.source.url.join(&format!("./{path}")).map_err(|_| net::refused("a malformed name"))
    }

    /// The token goes to the registry's own origin. Cargo's protocol can ask for it with downloads too.
    fn call<'a>(&'a self, url: &'a Url, accept: &'static str) -> Call<'a> {
        let source = &self.registry.source;
        let asked = self.cargo_settings.get().is_some_and(|settings| settings.auth_required) && url.scheme() == "https";
        let credential = source.credential.as_ref().filter(|_| asked || url.origin() == source.url.origin());
        Call { url, accept, authorization: credential.map(Credential::header_value), post: None }
    }
}
