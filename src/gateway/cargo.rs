//! Cargo's sparse index.

use serde::Deserialize;
use url::Url;

use super::registry::{Files, Index, Place, Want};
use crate::domain::{Algorithm, Checksum, PackageName, Version};
use crate::ecosystem::cargo::index_prefix;
use crate::net;

/// A registry's `config.json`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Settings {
    dl: String,
    #[serde(default)]
    pub auth_required: bool,
}

impl Settings {
    pub fn parse(page: &[u8]) -> Result<Self, net::Error> {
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
pub fn settings_for_cell(mirror: &str) -> Vec<u8> {
    serde_json::json!({ "dl": format!("{mirror}crates") }).to_string().into_bytes()
}

pub fn want(path: &str) -> Option<Want> {
    let crate_named = |name: &str| PackageName::parse(&name.to_ascii_lowercase());
    match path.split('/').collect::<Vec<_>>()[..] {
        ["config.json"] => Some(Want::Settings),
        ["crates", name, version, "download"] => Some(Want::File(crate_named(name)?, version.replace("%2B", "+"))),
        [.., name] => crate_named(name).filter(|name| index_path(name) == path).map(Want::Index),
        [] => None,
    }
}

pub fn index_path(name: &PackageName) -> String {
    format!("{}/{name}", index_prefix(name))
}

pub fn index(page: Vec<u8>, wanted: &PackageName, settings: &Settings) -> Index {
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
