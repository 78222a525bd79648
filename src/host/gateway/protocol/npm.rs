//! npm's registry protocol.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use url::Url;

use super::{Endpoint, Files, Index, Place, RegistryProtocol, Want};
use crate::common::domain::{Algorithm, Checksum, PackageName, Version};
use crate::common::ecosystem::{
    npm, {self},
};
use crate::host::gateway::download::Downloader;
use crate::host::net;

pub struct NpmRegistry;

impl RegistryProtocol for NpmRegistry {
    fn route(&self, path: &str, _: &str) -> Option<Want> {
        want(path)
    }

    fn pinned_file(&self, path: &str) -> Option<Want> {
        file(path)
    }

    fn read_index<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        downloader: &'a Downloader,
        name: &'a PackageName,
        abbreviated: bool,
    ) -> BoxFuture<'a, Result<Index, net::Error>> {
        Box::pin(async move {
            let path = name.as_str().replace('/', "%2f");
            let (page, url) = endpoint.page(downloader, &path, accept(abbreviated)).await?;
            index(&page, &url, name, &endpoint.mirror)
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

/// A JSON object whose values stay unparsed, because a package's page can be tens of megabytes.
type Shallow<'a> = BTreeMap<String, &'a RawValue>;

fn accept(abbreviated: bool) -> &'static str {
    if abbreviated { "application/vnd.npm.install-v1+json, application/json;q=0.8" } else { "application/json" }
}

fn want(path: &str) -> Option<Want> {
    file(path).or_else(|| PackageName::parse(&percent_decode_str(path).decode_utf8().ok()?).map(Want::Index))
}

fn file(path: &str) -> Option<Want> {
    let (name, version) = npm::tarball(path)?;
    Some(Want::File(name, version.to_string()))
}

/// Points every version's tarball at the mirror, and keeps its checksum.
fn index(page: &[u8], page_url: &Url, name: &PackageName, mirror: &str) -> Result<Index, net::Error> {
    let mut files = Files::default();
    let mut rewrite = || {
        let mut top: Shallow = serde_json::from_slice(page)?;
        let table = |key: &str| top.get(key).map(|raw| serde_json::from_str::<Shallow>(raw.get())).transpose();
        let text = |table: &Shallow, key: &str| serde_json::from_str::<String>(table.get(key)?.get()).ok();
        let versions = table("versions")?.unwrap_or_default();
        let [times, tags] = ["time", "dist-tags"].map(|key| table(key).ok().flatten().unwrap_or_default());
        files.tags = tags.keys().filter_map(|tag| Some((tag.clone(), text(&tags, tag)?))).collect();
        if times.is_empty() {
            files.changed = text(&top, "modified").and_then(|time| time.parse().ok());
        }
        let mut kept = BTreeMap::new();
        for (version, manifest) in &versions {
            let tarball = format!("{mirror}{name}/-/{}-{version}.tgz", ecosystem::split(name.as_str()).1);
            let Ok(manifest) = serde_json::from_str::<Shallow>(manifest.get()) else { continue };
            if manifest.get("deprecated").is_some_and(|raw| !matches!(raw.get(), "false" | "null" | r#""""#)) {
                files.deprecated.insert(version.clone());
            }
            let engines = manifest.get("engines").and_then(|raw| serde_json::from_str::<Shallow>(raw.get()).ok());
            if let Some(node) = engines.and_then(|engines| text(&engines, "node")) {
                files.engines.insert(version.clone(), node);
            }
            if let Some((manifest, place)) = Version::parse(version).and_then(|_| relocate(manifest, page_url, tarball))
            {
                let published = text(&times, version).and_then(|time| time.parse().ok());
                files.places.insert(version.clone(), Place { published, ..place });
                kept.insert(version, manifest);
            }
        }
        let kept = to_raw_value(&kept)?;
        top.insert("versions".into(), &kept);
        serde_json::to_vec(&top)
    };
    let page =
        rewrite().map_err(|_: serde_json::Error| net::refused("the registry's answer is not an npm package page"))?;
    Ok(Index { content_type: "application/json", page, files })
}

fn relocate(manifest: Shallow, page_url: &Url, tarball: String) -> Option<(Box<RawValue>, Place)> {
    #[derive(Deserialize, serde::Serialize)]
    struct Dist {
        tarball: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        integrity: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        shasum: Option<String>,
    }
    let mut dist: Dist = serde_json::from_str(manifest.get("dist")?.get()).ok()?;
    let url = page_url.join(&std::mem::replace(&mut dist.tarball, tarball)).ok()?;
    let legacy = dist.shasum.as_deref().and_then(|hex| Checksum::from_hex(Algorithm::Sha1, hex));
    let checksum = dist.integrity.as_deref().and_then(Checksum::from_integrity).or_else(|| legacy.clone());
    let dist = to_raw_value(&dist).ok()?;
    let mut manifest: Shallow = manifest;
    manifest.insert("dist".into(), &dist);
    Some((to_raw_value(&manifest).ok()?, Place { url, checksum, legacy, yanked: false, published: None }))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_file_is_known_in_each_registrys_layout() {
        let read = |path| match want(path) {
            Some(Want::File(name, version)) => format!("{name} {version}"),
            other => format!("{other:?}"),
        };
        assert_eq!(
            read("download/@Corp/ui/1.2.0-rc.1/6e766187269db2e5f494786adc7c00c62acad006"),
            "@corp/ui 1.2.0-rc.1"
        );
        assert_eq!(read("~/11/@jsr/std__path/1.1.6.tgz"), "@jsr/std__path 1.1.6");
        assert_eq!(read("/@corp/ui/download/@corp/ui-1.0.0.tgz"), "@corp/ui 1.0.0");
        assert_eq!(read("left-pad/download/left-pad-1.0.0.tgz"), "left-pad 1.0.0");
        for path in ["download/@corp/../1.0.0/a", "download/corp/ui/1.0.0/a", "~/11/@jsr/a/1.0.0.json"] {
            assert_eq!(read(path), "None");
        }
    }

    #[test]
    fn the_cell_sees_the_mirror_and_never_a_signed_address() {
        let dist = json!({ "tarball": "https://cdn.test/blob?signature=s3cret", "shasum": "ab".repeat(20) });
        let page =
            json!({ "name": "@a/b", "versions": { "1.0.0": { "dist": dist, "bin": "x" }, "2.0.0": {} } }).to_string();
        let url = Url::parse("https://r.test/@a%2fb").unwrap();
        let index = index(page.as_bytes(), &url, &PackageName::parse("@a/b").unwrap(), "https://m.test/").unwrap();
        let dist = json!({ "tarball": "https://m.test/@a/b/-/b-1.0.0.tgz", "shasum": "ab".repeat(20) });
        let expected = json!({ "name": "@a/b", "versions": { "1.0.0": { "dist": dist, "bin": "x" } } });
        assert_eq!(serde_json::from_slice::<Value>(&index.page).unwrap(), expected);
        assert_eq!(index.files.places["1.0.0"].url.host_str(), Some("cdn.test"));
        assert_eq!(index.files.places["1.0.0"].checksum.as_ref().unwrap().algorithm, Algorithm::Sha1);
    }
}
