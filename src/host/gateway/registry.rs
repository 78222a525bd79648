//! One of the operator's registries. Download addresses and checksums come only from itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use url::Url;

use super::answer::{Body, Served};
use super::download::Downloader;
use super::protocol::{
    ABSENT, Endpoint, Files, Place, RegistryProtocol, Want, {self},
};
use crate::common::domain::{Algorithm, Checksum, PackageName, lock};
use crate::common::wire::MIRROR_HOST;
use crate::host::net::{
    Call, {self},
};
use crate::host::policy::{Credential, Registry, Role};

pub struct Upstream {
    pub endpoint: Endpoint,
    pub protocol: Box<dyn RegistryProtocol>,
    known: Mutex<HashMap<PackageName, Arc<Files>>>,
    /// The checksums that lie beside files, by their own address. The package manager asks for them too.
    checksums: Mutex<HashMap<Url, Option<Checksum>>>,
}

impl Upstream {
    /// `None` if the ecosystem has no protocol.
    pub fn new(number: usize, registry: Registry) -> Option<Self> {
        let protocol = protocol::of(registry.ecosystem)?;
        let mirror = format!("https://{MIRROR_HOST}/{}-{number}/", registry.ecosystem);
        Some(Self {
            endpoint: Endpoint { registry, mirror },
            protocol,
            known: Mutex::default(),
            checksums: Mutex::default(),
        })
    }

    pub async fn serve(&self, downloader: &Downloader, want: Want, abbreviated: bool) -> Result<Served, net::Error> {
        match want {
            Want::Generated { content_type, page } => Ok(Served { content_type, body: Body::Bytes(page) }),
            Want::Index(name) => {
                let (served, _) = self.index(downloader, &name, abbreviated).await?;
                Ok(served)
            }
            Want::Unindexed(path) => {
                let url = self.endpoint.address(&path)?;
                let known = lock(&self.checksums).get(&url).cloned();
                let body = match known {
                    Some(checksum) => Body::Bytes(checksum.ok_or(ABSENT)?.hex().into_bytes()),
                    None => self.checked_file(downloader, &url, None).await?,
                };
                Ok(Served { content_type: "application/octet-stream", body })
            }
            Want::File(name, key) => match self.file(downloader, &name, &key).await {
                Ok(body) => Ok(Served { content_type: "application/octet-stream", body }),
                // Unlike a name that a resolver tries, a file was promised by an index or a lockfile.
                Err(error) if error.is_absence() => {
                    let mut why = "the registry has no such file".to_owned();
                    if self.endpoint.registry.role == Role::Main && name.as_str().starts_with('@') {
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
        self.checked_file(downloader, url, checksum.clone()).await
    }

    /// `stated` is the checksum in the index.
    async fn checked_file(
        &self,
        downloader: &Downloader,
        url: &Url,
        stated: Option<Checksum>,
    ) -> Result<Body, net::Error> {
        let checksum = match (stated, self.protocol.checksum_address(url)) {
            (None, Some(address)) => self.checksum_at(downloader, address).await?,
            (stated, _) => stated,
        };
        downloader.file(self.download(url), checksum.as_ref()).await
    }

    /// `None` if the registry has none, as some private ones do not.
    async fn checksum_at(&self, downloader: &Downloader, address: Url) -> Result<Option<Checksum>, net::Error> {
        if let Some(known) = lock(&self.checksums).get(&address) {
            return Ok(known.clone());
        }
        let checksum = match downloader.page(self.download(&address)).await {
            // Some tools write the file's name before or after it.
            Ok((page, _)) => String::from_utf8_lossy(&page)
                .split_whitespace()
                .find_map(|word| Checksum::from_hex(Algorithm::Sha1, word)),
            Err(error) if error.is_absence() => None,
            Err(error) => return Err(error),
        };
        lock(&self.checksums).insert(address, checksum.clone());
        Ok(checksum)
    }

    pub async fn index(
        &self,
        downloader: &Downloader,
        name: &PackageName,
        abbreviated: bool,
    ) -> Result<(Served, Arc<Files>), net::Error> {
        let index = self.protocol.read_index(&self.endpoint, downloader, name, abbreviated).await?;
        let files = Arc::new(index.files);
        lock(&self.known).insert(name.clone(), files.clone());
        Ok((Served { content_type: index.content_type, body: Body::Bytes(index.page) }, files))
    }

    /// The token goes to the registry's own origin, and elsewhere only if the protocol has asked for that.
    fn download<'a>(&'a self, url: &'a Url) -> Call<'a> {
        let source = &self.endpoint.registry.source;
        let is_asked_for = self.protocol.sends_token_with_downloads() && url.scheme() == "https";
        let credential =
            if is_asked_for || url.origin() == source.url.origin() { source.credential.as_ref() } else { None };
        Call { url, accept: "*/*", authorization: credential.map(Credential::header_value), post: None }
    }
}
