//! Serves a cached file without its index, if that index has lately listed the file's checksum.
//!
//! It is only for what the hands fetch ahead. They hold each such file against the lockfile's checksum, and a file that
//! differs is then asked for in the usual way.

use super::Gateway;
use super::answer::{Body, Served};
use super::download::Downloader;
use super::registry::Upstream;
use crate::common::domain::{Algorithm, Checksum, PackageName};
use crate::host::memory::Memory;
use crate::host::net;
use crate::host::policy::Credential;

impl Gateway {
    pub fn remembering_listings(self, listings: Memory) -> Self {
        Self { listings: Some(listings), ..self }
    }

    pub(super) async fn serve_ahead(
        &self,
        upstream: &Upstream,
        downloader: &Downloader,
        name: &PackageName,
        file: &str,
    ) -> Result<Served, net::Error> {
        let served = |body: Body| Served { content_type: "application/octet-stream", body };
        // A review without the token must not get what one with it has fetched.
        let source = &upstream.endpoint.registry.source;
        let key = format!("{} {:?} {name} {file}", source.url, source.credential.as_ref().map(Credential::digest));
        let listed = self.listings.as_ref().and_then(|memory| memory.recall::<String>(&key));
        if let Some(checksum) = listed.as_deref().and_then(Checksum::from_labelled)
            && let Some(cached) = downloader.cached(&checksum, None).await?
        {
            return Ok(served(cached));
        }

        let fetched = upstream.file(downloader, name, file).await?;
        let files = upstream.files(downloader, name).await?;
        let checksum = files.places.get(file).and_then(|place| place.checksum.as_ref());
        if let Some((memory, checksum)) =
            self.listings.as_ref().zip(checksum.filter(|it| it.algorithm > Algorithm::Sha1))
        {
            memory.keep(&key, checksum.labelled());
        }
        Ok(served(fetched))
    }
}
