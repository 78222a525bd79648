//! Brings upstream bytes to the host: retried, capped, verified and cached.

use std::collections::HashMap;
use std::io::Seek;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use url::{Origin, Url};

use super::answer::Body;
use super::cache::Cache;
use super::setup::GatewaySetup;
use crate::common::domain::{Checksum, Hasher, MIB, lock};
use crate::common::{store, wire};
use crate::host::net::{
    Call, Client, Patience, {self},
};

/// The largest index page.
const MAX_PAGE: u64 = 256 * MIB;

pub struct Downloader {
    shared: Arc<Shared>,
    /// No pause before another attempt ends after this.
    deadline: Option<Instant>,
}

struct Shared {
    pages: Arc<Client>,
    files: Arc<Client>,
    cache: Option<Cache>,
    spool: PathBuf,
    spent: AtomicU64,
    allowance: u64,
    outage: Duration,
    servers: Mutex<HashMap<Origin, Health>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Answered,
    /// It was waited for in vain. Waiting as long for each further request would use up the review's time.
    GivenUp,
}

impl Downloader {
    pub fn new(setup: &GatewaySetup, named: &[Url]) -> Self {
        let GatewaySetup { sources, limits, cache, spool, clients, .. } = *setup;
        let client = |content| clients.get(named, sources.ca_file.as_deref(), content);
        let shared = Shared {
            files: client(net::Content::Files),
            pages: client(net::Content::Pages),
            cache: cache.and_then(Cache::open),
            spool: spool.to_owned(),
            spent: AtomicU64::new(0),
            allowance: u64::from(limits.download_mib) * MIB,
            outage: Duration::from_secs(limits.retry_seconds.into()),
            servers: Mutex::default(),
        };
        Self { shared: Arc::new(shared), deadline: None }
    }

    /// The same downloader, for a caller who needs an answer by this time.
    pub fn until(&self, deadline: Instant) -> Self {
        let deadline = self.deadline.map_or(deadline, |own| own.min(deadline));
        Self { shared: self.shared.clone(), deadline: Some(deadline) }
    }

    async fn retrying<T, F>(&self, url: &Url, attempt: impl FnMut() -> F) -> Result<T, net::Error>
    where
        F: Future<Output = Result<T, net::Error>>,
    {
        let health = lock(&self.shared.servers).get(&url.origin()).copied();
        let outage = if health == Some(Health::GivenUp) { Duration::ZERO } else { self.shared.outage };
        let result =
            Patience { outage, has_answered: health.is_some(), deadline: self.deadline }.retrying(attempt).await;
        let mut servers = lock(&self.shared.servers);
        match &result {
            Ok(_) => drop(servers.entry(url.origin()).or_insert(Health::Answered)),
            Err(error) if error.is_outage() || (health.is_some() && matches!(error, net::Error::Transport(_))) => {
                servers.insert(url.origin(), Health::GivenUp);
            }
            Err(_) => {}
        }
        result
    }

    /// An index page, and its address after redirects.
    pub async fn page(&self, call: Call<'_>) -> Result<(Vec<u8>, Url), net::Error> {
        self.retrying(call.url, || async move {
            let response = self.shared.pages.send(call).await?;
            let url = response.url().clone();
            Ok((response.bytes(MAX_PAGE, |bytes| self.spend(bytes)).await?, url))
        })
        .await
    }

    /// A file. No byte of it goes further before all of it has matched the checksum.
    pub async fn file(&self, call: Call<'_>, checksum: Option<&Checksum>) -> Result<Body, net::Error> {
        let cached = self.shared.cache.as_ref().zip(checksum);
        if let Some(checksum) = checksum
            && let Some(body) = self.cached(checksum, Some(call.url)).await?
        {
            return Ok(body);
        }
        if let Some((cache, checksum)) = cached {
            match self.download(call, Some(checksum), &|| cache.draft()).await {
                // A full cache does not stop a review.
                Err(net::Error::Unstored(why)) => tracing::info!("cannot write to the cache: {why}"),
                file => {
                    let mut file = file?;
                    cache.keep(&mut file, checksum, Some(call.url));
                    return Ok(body(file)?);
                }
            }
        }
        Ok(body(self.download(call, checksum, &|| self.draft()).await?)?)
    }

    pub async fn cached(&self, checksum: &Checksum, url: Option<&Url>) -> Result<Option<Body>, net::Error> {
        let Some(cache) = &self.shared.cache else { return Ok(None) };
        let Some(file) = cache.get(checksum, url).await else { return Ok(None) };
        let body = body(file)?;
        self.spend(body.length()).map(|()| Some(body))
    }

    async fn download(
        &self,
        call: Call<'_>,
        checksum: Option<&Checksum>,
        draft: &(dyn Fn() -> std::io::Result<std::fs::File> + Sync),
    ) -> Result<std::fs::File, net::Error> {
        self.retrying(call.url, || async move {
            let mut file = tokio::fs::File::from_std(draft()?);
            let response = self.shared.files.send(call).await?;
            let mut hasher = checksum.map(|checksum| Hasher::new(checksum.algorithm));
            let hashed = |chunk: &[u8]| {
                hasher.iter_mut().for_each(|hasher| hasher.update(chunk));
                self.spend(chunk.len() as u64)
            };
            response.copy(&mut file, hashed).await?;
            if hasher.map(Hasher::finish).as_ref() == checksum {
                Ok(file.into_std().await)
            } else {
                Err(net::Error::Corrupt)
            }
        })
        .await
    }

    /// Moves a large body out of memory, since a cell may take any time to read it.
    pub async fn spool(&self, answer: Body) -> Result<Body, net::Error> {
        match answer {
            Body::Bytes(bytes) if bytes.len() > wire::CHUNK => {
                let mut file = tokio::fs::File::from_std(self.draft()?);
                file.write_all(&bytes).await?;
                file.flush().await?;
                Ok(body(file.into_std().await)?)
            }
            small => Ok(small),
        }
    }

    pub fn draft(&self) -> std::io::Result<std::fs::File> {
        store::draft(&self.shared.spool)
    }

    pub fn spend(&self, bytes: u64) -> Result<(), net::Error> {
        if self.shared.spent.fetch_add(bytes, Ordering::Relaxed) + bytes > self.shared.allowance {
            Err(net::refused("the downloads are past limits.download-mib"))
        } else {
            Ok(())
        }
    }
}

pub fn body(mut file: std::fs::File) -> std::io::Result<Body> {
    file.rewind()?;
    let length = file.metadata()?.len();
    Ok(Body::File(file, length))
}
