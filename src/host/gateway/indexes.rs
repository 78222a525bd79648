//! What the registries' indexes said when a review's package managers resolved their dependencies. For as long as
//! each says the same, the same releases with the same checksums would be installed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use url::Url;

use super::Gateway;
use super::answer::Served;
use super::protocol::{Files, Want};
use super::registry::Upstream;
use crate::common::domain::{Checksum, Ecosystem, PackageName, lock, sha256_hex};
use crate::host::net;

/// One package's index in one registry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexState {
    pub ecosystem: Ecosystem,
    registry: Url,
    name: PackageName,
    /// `None` if the registry has no such package.
    digest: Option<String>,
}

/// Each index that a cell was shown, as it was first shown.
#[derive(Clone, Default)]
pub struct IndexLog(Arc<Mutex<BTreeMap<(Url, PackageName), IndexState>>>);

impl IndexLog {
    pub fn states(&self) -> Vec<IndexState> {
        lock(&self.0).values().cloned().collect()
    }
}

impl Gateway {
    pub fn logging_to(self, index_log: Option<IndexLog>) -> Self {
        Self { index_log, ..self }
    }

    pub(super) async fn log_index(&self, upstream: &Upstream, want: &Want, served: &Result<Served, net::Error>) {
        let (Some(log), Want::Index(name)) = (&self.index_log, want) else { return };
        // An index that could not be read is logged as absent, so the entry stops holding once it can be.
        let files = if served.is_ok() { upstream.files(&self.downloader, name).await.ok() } else { None };
        let registry = &upstream.endpoint.registry;
        let state = IndexState {
            ecosystem: registry.ecosystem,
            registry: registry.source.url.clone(),
            name: name.clone(),
            digest: files.as_deref().map(digest),
        };
        lock(&log.0).entry((state.registry.clone(), name.clone())).or_insert(state);
    }

    /// Whether the index comes from one of this gateway's registries, and still says the same.
    pub async fn still_holds(&self, state: &IndexState) -> bool {
        let is_its_own = |upstream: &&Upstream| {
            let registry = &upstream.endpoint.registry;
            registry.ecosystem == state.ecosystem && registry.source.url == state.registry
        };
        let Some(upstream) = self.registries.iter().find(is_its_own) else { return false };
        match upstream.files(&self.downloader, &state.name).await {
            Ok(files) => state.digest == Some(digest(&files)),
            Err(error) => error.is_absence() && state.digest.is_none(),
        }
    }
}

/// It covers what a resolver goes by, and so is the same for an index's short form and its full one.
fn digest(files: &Files) -> String {
    let places =
        files.places.iter().map(|(key, place)| (key, (place.checksum.as_ref().map(Checksum::labelled), place.yanked)));
    let facts = (BTreeMap::from_iter(places), &files.tags, &files.deprecated);
    sha256_hex(format!("{facts:?}").as_bytes())
}
