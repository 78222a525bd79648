//! Cargo's sparse index.

use futures_util::future::BoxFuture;
use serde::Deserialize;
use url::Url;

use super::{Endpoint, Files, Index, Place, RegistryProtocol, Want};
use crate::common::domain::{Algorithm, Checksum, Ecosystem, PackageName, Version};
use crate::common::ecosystem::cargo::index_prefix;
use crate::host::gateway::download::Downloader;
use crate::host::net;

#[derive(Default)]
pub struct SparseIndex {
    settings: tokio::sync::OnceCell<Settings>,
}

impl RegistryProtocol for SparseIndex {
    fn route(&self, path: &str, mirror: &str) -> Option<Want> {
        want(path, mirror)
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
            let read_settings = || async { Settings::parse(&endpoint.page(downloader, "config.json", "*/*").await?.0) };
            let settings = self.settings.get_or_try_init(read_settings).await?;
            let (page, _) = endpoint.page(downloader, &index_path(name), "*/*").await?;
            Ok(index(page, name, settings))
        })
    }

    fn checksum_address(&self, _: &Url) -> Option<Url> {
        None
    }

    fn sends_token_with_downloads(&self) -> bool {
        self.settings.get().is_some_and(|settings| settings.auth_required)
    }

    fn indexed_name(&self, name: &PackageName) -> Option<PackageName> {
        PackageName::parse(&name.as_str().to_ascii_lowercase())
    }

    fn version_of(&self, key: &str) -> Option<Version> {
        Version::parse(key)
    }

    fn is_same_version(&self, one: &str, other: &str) -> bool {
        // Build metadata need not be given.
        let rank = |version| Ecosystem::Cargo.spec().rank(version);
        one == other || (rank(one).is_some() && rank(one) == rank(other))
    }

    fn may_be_published(&self, _: &str) -> bool {
        true
    }

    fn preference(&self, _: &str) -> u8 {
        0
    }
}

/// A registry's `config.json`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Settings {
    dl: String,
    #[serde(default)]
    auth_required: bool,
}

impl Settings {
    fn parse(page: &[u8]) -> Result<Self, net::Error> {
        serde_json::from_slice(page)
            .map_err(|_| net::refused("the registry has no valid config.json; is it a sparse index?"))
    }

    fn download_url(&self, name: &PackageName, version: &Version, checksum: &Checksum) -> Option<Url> {
        let prefix = index_prefix(name);
        let markers = [
            ("{crate}", name.to_string()),
            ("{version}", version.to_string()),
            ("{lowerprefix}", prefix.to_ascii_lowercase()),
            ("{prefix}", prefix),
            ("{sha256-checksum}", checksum.hex()),
        ];
        let filled = markers.iter().fold(self.dl.clone(), |url, (marker, value)| url.replace(marker, value));
        Url::parse(&if filled == self.dl { format!("{filled}/{name}/{version}/download") } else { filled }).ok()
    }
}

/// It names no `api`, so nothing can be published through it.
fn settings_for_cell(mirror: &str) -> Vec<u8> {
    serde_json::json!({ "dl": format!("{mirror}crates") }).to_string().into_bytes()
}

fn want(path: &str, mirror: &str) -> Option<Want> {
    let crate_named = |name: &str| PackageName::parse(&name.to_ascii_lowercase());
    match path.split('/').collect::<Vec<_>>()[..] {
        ["config.json"] => Some(Want::Generated { content_type: "application/json", page: settings_for_cell(mirror) }),
        ["crates", name, version, "download"] => Some(Want::File(crate_named(name)?, version.replace("%2B", "+"))),
        [.., name] => crate_named(name).filter(|name| index_path(name) == path).map(Want::Index),
        [] => None,
    }
}

fn index_path(name: &PackageName) -> String {
    format!("{}/{name}", index_prefix(name))
}

fn index(page: Vec<u8>, wanted: &PackageName, settings: &Settings) -> Index {
    #[derive(Deserialize)]
    struct Entry {
        name: PackageName,
        vers: Version,
        cksum: String,
        yanked: Option<bool>,
        pubtime: Option<String>,
    }
    let mut name = None;
    let file = |line: &[u8]| {
        let entry = serde_json::from_slice::<Entry>(line)
            .ok()
            .filter(|e| e.name.as_str().eq_ignore_ascii_case(wanted.as_str()))?;
        let checksum = Checksum::from_hex(Algorithm::Sha256, &entry.cksum)?;
        let url = settings.download_url(&entry.name, &entry.vers, &checksum)?;
        name = Some(entry.name);
        let published = entry.pubtime.and_then(|time| time.parse().ok());
        Some((
            entry.vers.to_string(),
            Place { url, checksum: Some(checksum), legacy: None, yanked: entry.yanked == Some(true), published },
        ))
    };
    let places = page.split(|&byte| byte == b'\n').filter_map(file).collect();
    Index { content_type: "text/plain", files: Files { places, name, ..Files::default() }, page }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn download_addresses_follow_the_registrys_template() {
        let url = |dl: &str| {
            let line = format!(r#"{{"name":"Inflector","vers":"1.0.0","yanked":null,"cksum":"{}"}}"#, "ab".repeat(32));
            let settings = Settings { dl: dl.into(), auth_required: false };
            index(line.into_bytes(), &PackageName::parse("inflector").unwrap(), &settings).files.places["1.0.0"]
                .url
                .to_string()
        };
        assert_eq!(url("https://d.test/c"), "https://d.test/c/Inflector/1.0.0/download");
        assert_eq!(
            url("https://d.test/{prefix}/{lowerprefix}/{crate}-{version}"),
            "https://d.test/In/fl/in/fl/Inflector-1.0.0"
        );
    }
}
