//! RubyGems' compact index.

use futures_util::future::BoxFuture;
use url::Url;

use super::{Endpoint, Files, Index, Place, RegistryProtocol, Want};
use crate::common::domain::{Algorithm, Checksum, Ecosystem, PackageName, Version};
use crate::common::ecosystem::gem;
use crate::host::gateway::download::Downloader;
use crate::host::net;

pub struct CompactIndex;

impl RegistryProtocol for CompactIndex {
    fn route(&self, path: &str, _: &str) -> Option<Want> {
        want(path)
    }

    fn pinned_file(&self, _: &str) -> Option<Want> {
        None
    }

    fn read_index<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        downloader: &'a Downloader,
        name: &'a PackageName,
        _: bool,
    ) -> BoxFuture<'a, Result<Index, net::Error>> {
        Box::pin(async move {
            let (page, _) = endpoint.page(downloader, &format!("info/{name}"), "*/*").await?;
            let files = gems(&String::from_utf8_lossy(&page), &endpoint.address("gems/")?, name);
            Ok(Index { content_type: "text/plain", files, page })
        })
    }

    fn checksum_address(&self, _: &Url) -> Option<Url> {
        None
    }

    fn sends_token_with_downloads(&self) -> bool {
        false
    }

    fn indexed_name(&self, name: &PackageName) -> Option<PackageName> {
        Some(name.clone())
    }

    fn version_of(&self, key: &str) -> Option<Version> {
        Version::parse(key.split('-').next()?)
    }

    fn is_same_version(&self, one: &str, other: &str) -> bool {
        one == other
    }

    fn may_be_published(&self, _: &str) -> bool {
        true
    }

    fn preference(&self, key: &str) -> u8 {
        gem::fit(key).unwrap_or(u8::MAX)
    }
}

fn want(path: &str) -> Option<Want> {
    match path.split_once('/') {
        None if path == "versions" => Some(Want::Unindexed(path.into())),
        Some(("info", name)) => PackageName::of(Ecosystem::Gem, name).map(Want::Index),
        Some(("gems", file)) => gem::gem_in(file).map(|(name, release)| Want::File(name, release.into())),
        _ => None,
    }
}

/// Each line has a release, its dependencies, and after a bar its checksum and other facts.
fn gems(page: &str, folder: &Url, name: &PackageName) -> Files {
    let file = |line: &str| {
        let release = Version::parse(line.split([' ', '|']).next()?)?;
        let fact = |key: &str| line.split_once('|')?.1.split(',').find_map(|fact| fact.strip_prefix(key));
        let checksum = fact("checksum:").and_then(|hex| Checksum::from_hex(Algorithm::Sha256, hex));
        let published = fact("created_at:").and_then(|time| time.parse().ok());
        let url = folder.join(&format!("./{name}-{release}.gem")).ok()?;
        Some((release.to_string(), Place { url, checksum, legacy: None, yanked: false, published }))
    };
    Files { places: page.lines().filter_map(file).collect(), ..Files::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_has_its_checksum_and_only_reads_pass() {
        let page = format!("---\n1.0.0 a:>= 1|checksum:{0}\n1.0.0-java |ruby:>= 3,checksum:{0}\n", "ab".repeat(32));
        let files = gems(&page, &"https://g.test/gems/".parse().unwrap(), &PackageName::parse("lib").unwrap());
        assert_eq!(files.places["1.0.0-java"].url.as_str(), "https://g.test/gems/lib-1.0.0-java.gem");
        assert!(files.places.len() == 2 && files.places.values().all(|place| place.checksum.is_some()));
        assert!(["api/v1/api_key", "info/../a", "gems/a/b-1.0.gem"].iter().all(|path| want(path).is_none()));
    }
}
