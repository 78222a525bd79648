//! Brings upstream bytes to the host: retried, capped, verified and cached.

use std::io::Seek;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use url::Url;

use super::Body;
use super::cache::Cache;
use crate::domain::{Checksum, Hasher, Limits, MIB};
use crate::net::{self, Call, Client, retrying};
use crate::store;

/// The largest index page.
const MAX_PAGE: u64 = 256 * MIB;

pub struct Downloader {
    pages: Client,
    files: Client,
    cache: Option<Cache>,
    spool: PathBuf,
    spent: AtomicU64,
    allowance: u64,
}

impl Downloader {
    pub fn new(client: Client, cache: Option<&Path>, spool: &Path, limits: &Limits) -> Self {
        let allowance = u64::from(limits.download_mib) * MIB;
        Self {
            files: client.for_files(),
            pages: client,
            cache: cache.and_then(Cache::open),
            spool: spool.to_owned(),
            spent: AtomicU64::new(0),
            allowance,
        }
    }

    /// An index page, and its address after redirects.
    pub async fn page(&self, call: Call<'_>) -> Result<(Vec<u8>, Url), net::Error> {
        retrying(|| async move {
            let response = self.pages.send(call).await?;
            let url = response.url().clone();
            Ok((response.bytes(MAX_PAGE, |bytes| self.spend(bytes)).await?, url))
        })
        .await
    }

    /// A file. No byte of it goes further before all of it has matched the checksum.
    pub async fn file(&self, call: Call<'_>, checksum: Option<&Checksum>) -> Result<Body, net::Error> {
        let cached = self.cache.as_ref().zip(checksum);
        if let Some((cache, checksum)) = cached
            && let Some(file) = cache.get(checksum).await
        {
            let body = body(file)?;
            return self.spend(body.length()).map(|()| body);
        }
        if let Some((cache, checksum)) = cached {
            match self.download(call, Some(checksum), &|| cache.draft()).await {
                // A full cache does not stop a review.
                Err(net::Error::Unstored(why)) => tracing::info!("cannot write to the cache: {why}"),
                file => {
                    let mut file = file?;
                    cache.keep(&mut file, checksum);
                    return Ok(body(file)?);
                }
            }
        }
        Ok(body(self.download(call, checksum, &|| self.draft()).await?)?)
    }

    async fn download(
        &self,
        call: Call<'_>,
        checksum: Option<&Checksum>,
        draft: &(dyn Fn() -> std::io::Result<std::fs::File> + Sync),
    ) -> Result<std::fs::File, net::Error> {
        retrying(|| async move {
            let mut file = tokio::fs::File::from_std(draft()?);
            let response = self.files.send(call).await?;
            let mut hasher = checksum.map(|checksum| Hasher::new(checksum.algorithm));
            let hashed = |chunk: &[u8]| {
                hasher.iter_mut().for_each(|hasher| hasher.update(chunk));
                self.spend(chunk.len() as u64)
            };
            response.copy(&mut file, hashed).await?;
            match hasher.map(Hasher::finish).as_ref() == checksum {
                true => Ok(file.into_std().await),
                false => {
                    Err(net::Error::Transport("the file does not match the checksum in the registry's index".into()))
                }
            }
        })
        .await
    }

    pub fn draft(&self) -> std::io::Result<std::fs::File> {
        store::draft(&self.spool)
    }

    pub fn spend(&self, bytes: u64) -> Result<(), net::Error> {
        match self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes > self.allowance {
            true => Err(net::refused("the downloads are past limits.download-mib")),
            false => Ok(()),
        }
    }
}

pub fn body(mut file: std::fs::File) -> std::io::Result<Body> {
    file.rewind()?;
    let length = file.metadata()?.len();
    Ok(Body::File(file, length))
}
