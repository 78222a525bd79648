//! Maven's repository layout. It has no index of checksums, but keeps one in a file beside each file.

use futures_util::future::BoxFuture;
use url::Url;

use super::{Endpoint, Files, Index, Place, RegistryProtocol, Want};
use crate::common::domain::{PackageName, Version, is_word};
use crate::common::ecosystem::maven::{self, SIDE_FILES};
use crate::common::ecosystem::split;
use crate::host::gateway::download::Downloader;
use crate::host::net;

const MAX_PATH: usize = 600;
const METADATA: &str = "maven-metadata.xml";

pub struct MavenRepository;

impl RegistryProtocol for MavenRepository {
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
            let (page, url) =
                endpoint.page(downloader, &format!("{}/{METADATA}", maven::folder_of(name)), "*/*").await?;
            Ok(Index { content_type: "text/xml", files: jars(&String::from_utf8_lossy(&page), &url, name), page })
        })
    }

    fn checksum_address(&self, file: &Url) -> Option<Url> {
        // Metadata and snapshots change, and a cache on the way may have the file and its checksum from different days.
        let path = file.path();
        let is_fixed = !path.ends_with(METADATA) && !path.contains("-SNAPSHOT/");
        let is_side_file = SIDE_FILES.iter().any(|ending| path.ends_with(ending));
        (is_fixed && !is_side_file).then(|| format!("{file}.sha1").parse().ok())?
    }

    fn sends_token_with_downloads(&self) -> bool {
        false
    }

    fn indexed_name(&self, name: &PackageName) -> Option<PackageName> {
        Some(name.clone())
    }

    fn version_of(&self, key: &str) -> Option<Version> {
        Version::parse(key)
    }

    fn is_same_version(&self, one: &str, other: &str) -> bool {
        one == other
    }

    fn may_be_published(&self, _: &str) -> bool {
        // The metadata has neither dates nor checksums, and no release is ever withdrawn.
        false
    }

    fn preference(&self, _: &str) -> u8 {
        0
    }
}

fn want(path: &str) -> Option<Want> {
    let path = path.replace("%2B", "+");
    let described = SIDE_FILES.iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(&path);
    let is_plain = path.len() <= MAX_PATH && path.split('/').all(|part| is_word(part, MAX_PATH, "-_.+"));
    let (folder, file) = split(described);
    let is_known = (file == METADATA && !folder.is_empty()) || maven::artifact_at(described).is_some();
    (is_plain && is_known).then_some(Want::Unindexed(path))
}

/// The main jar of each version that the metadata lists.
fn jars(metadata: &str, url: &Url, name: &PackageName) -> Files {
    let artifact = name.as_str().rsplit(':').next().unwrap_or_default();
    let jar = |rest: &str| {
        let version = Version::parse(rest.split('<').next()?.trim())?;
        let url = url.join(&format!("./{version}/{artifact}-{version}.jar")).ok()?;
        Some((version.to_string(), Place { url, checksum: None, legacy: None, yanked: false, published: None }))
    };
    Files { places: metadata.split("<version>").skip(1).filter_map(jar).collect(), ..Files::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_layouts_reads_pass() {
        for path in ["a/b/lib/1.0/lib-1.0.pom", "a/lib/1%2B2/lib-1%2B2-linux.jar.sha1", "a/lib/maven-metadata.xml"] {
            assert!(want(path).is_some(), "{path}");
        }
        for path in ["a/../lib/1/lib-1.jar", "a/lib/1/secret.txt", "a/lib/1/lib-1%2f..", "api/system/users", METADATA] {
            assert!(want(path).is_none(), "{path}");
        }
    }
}
