//! Composer's repositories. Their archives may lie anywhere, and Composer checks those whose checksum it knows.

use futures_util::future::BoxFuture;
use url::Url;

use super::{Endpoint, Index, RegistryProtocol, Want};
use crate::common::domain::{Ecosystem, PackageName, Version, is_word};
use crate::host::gateway::download::Downloader;
use crate::host::net;

const MAX_PATH: usize = 400;

pub struct ComposerRepository;

impl RegistryProtocol for ComposerRepository {
    fn route(&self, path: &str, mirror: &str) -> Option<Want> {
        want(path, mirror)
    }

    fn pinned_file(&self, _: &str) -> Option<Want> {
        None
    }

    fn read_index<'a>(
        &'a self,
        _: &'a Endpoint,
        _: &'a Downloader,
        _: &'a PackageName,
        _: bool,
    ) -> BoxFuture<'a, Result<Index, net::Error>> {
        Box::pin(async move { Err(net::refused("the ecosystem has no index")) })
    }

    fn checksum_address(&self, _: &Url) -> Option<Url> {
        None
    }

    fn sends_token_with_downloads(&self) -> bool {
        false
    }

    fn indexed_name(&self, _: &PackageName) -> Option<PackageName> {
        None
    }

    fn version_of(&self, key: &str) -> Option<Version> {
        Version::parse(key)
    }

    fn is_same_version(&self, one: &str, other: &str) -> bool {
        one == other
    }

    fn may_be_published(&self, _: &str) -> bool {
        true
    }

    fn preference(&self, _: &str) -> u8 {
        0
    }
}

fn want(path: &str, mirror: &str) -> Option<Want> {
    if path == "packages.json" {
        // It names no address for statistics or advisories, so Composer posts nothing.
        let page = serde_json::json!({ "metadata-url": format!("{mirror}p2/%package%.json") });
        return Some(Want::Generated { content_type: "application/json", page: page.to_string().into_bytes() });
    }
    let is_read = match path.strip_prefix("p2/").and_then(|file| file.strip_suffix(".json")) {
        Some(name) => PackageName::of(Ecosystem::Composer, name.trim_end_matches("~dev")).is_some(),
        None => is_archive(path),
    };
    is_read.then(|| Want::Unindexed(path.into()))
}

/// A private repository keeps the archives itself.
fn is_archive(path: &str) -> bool {
    [".zip", ".tar", ".tar.gz"].iter().any(|ending| path.ends_with(ending))
        && path.len() <= MAX_PATH
        && path.split('/').all(|part| is_word(part, MAX_PATH, "-_.+"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_protocols_reads_pass() {
        for path in ["packages.json", "p2/corp/lib.json", "p2/corp/lib~dev.json", "dist/corp/lib/lib-1.0.zip"] {
            assert!(want(path, "").is_some(), "{path}");
        }
        for path in ["p2/../a.json", "p2/a/b/c.json", "downloads/", "../a.zip", "api/token"] {
            assert!(want(path, "").is_none(), "{path}");
        }
    }
}
