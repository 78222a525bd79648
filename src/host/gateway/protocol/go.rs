//! Go's module proxy protocol. A proxy states no checksums; go itself checks each file against `go.sum`.

use futures_util::future::BoxFuture;
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Endpoint, Index, RegistryProtocol, Want};
use crate::common::domain::{Ecosystem, PackageName, Version};
use crate::host::gateway::download::Downloader;
use crate::host::net;

pub struct ModuleProxy;

impl RegistryProtocol for ModuleProxy {
    fn route(&self, path: &str, _: &str) -> Option<Want> {
        want(path)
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

fn want(path: &str) -> Option<Want> {
    let path = percent_decode_str(path).decode_utf8().ok()?;
    let (module, asked) = path.split_once("/@")?;
    // An upper-case letter is written as `!` and the letter.
    PackageName::of(Ecosystem::Go, &module.replace('!', "x"))?;
    let version = asked.strip_prefix("v/").and_then(|file| file.rsplit_once('.'));
    let is_file = version
        .is_some_and(|(version, ending)| Version::parse(version).is_some() && matches!(ending, "info" | "mod" | "zip"));
    (is_file || matches!(asked, "latest" | "v/list")).then(|| Want::Unindexed(path.into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_protocols_reads_pass() {
        for path in ["git.test/%21corp/a/@v/v1.0.0+incompatible.zip", "git.test/a/@latest", "git.test/a/@v/list"] {
            assert!(want(path).is_some(), "{path}");
        }
        for path in ["git.test/../a/@latest", "git.test/a/@v/..%2fb.zip", "git.test/a/@v/v1.exe", "sumdb/a.test/latest"]
        {
            assert!(want(path).is_none(), "{path}");
        }
    }
}
