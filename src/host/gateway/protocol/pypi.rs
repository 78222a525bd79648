//! Python's simple index.

use std::fmt::Write;

use futures_util::future::BoxFuture;
use html_escape::encode_double_quoted_attribute;
use percent_encoding::percent_decode_str;
use reqwest::StatusCode;
use url::Url;

use super::{ABSENT, Endpoint, Files, Index, Place, RegistryProtocol, Want};
use crate::common::domain::{Algorithm, Checksum, Ecosystem, PackageName, Version};
use crate::common::ecosystem::{
    python, {self},
};
use crate::host::gateway::download::Downloader;
use crate::host::net;
use crate::host::policy::Role;

pub struct SimpleIndex;

impl RegistryProtocol for SimpleIndex {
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
        _: bool,
    ) -> BoxFuture<'a, Result<Index, net::Error>> {
        Box::pin(async move {
            let registry = &endpoint.registry;
            let is_public_extra = registry.role == Role::Extra && registry.source.credential.is_none();
            match endpoint.page(downloader, &format!("{name}/"), ACCEPT).await {
                Ok((page, url)) => Ok(index(&page, &url, name, &endpoint.mirror)),
                // A public index in an object store forbids the names that it does not have.
                Err(net::Error::Status(StatusCode::FORBIDDEN, _)) if is_public_extra => Err(ABSENT),
                Err(error) => Err(error),
            }
        })
    }

    fn checksum_address(&self, _: &Url) -> Option<Url> {
        None
    }

    fn sends_token_with_downloads(&self) -> bool {
        false
    }

    fn indexed_name(&self, name: &PackageName) -> Option<PackageName> {
        PackageName::parse(&python::normalize(name.as_str()))
    }

    fn version_of(&self, key: &str) -> Option<Version> {
        python::distribution(key)?.version
    }

    fn is_same_version(&self, one: &str, other: &str) -> bool {
        // `1.0` is `1.0.0`.
        let rank = |version| Ecosystem::Pypi.spec().rank(version);
        one == other || (rank(one).is_some() && rank(one) == rank(other))
    }

    fn may_be_published(&self, version: &str) -> bool {
        // A version such as `2.1+cpu` is a local build.
        !version.contains('+')
    }

    fn preference(&self, key: &str) -> u8 {
        fit(key)
    }
}

const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, text/html;q=0.5";

fn want(path: &str) -> Option<Want> {
    let project = |name: &str| PackageName::parse(&python::normalize(PackageName::parse(name)?.as_str()));
    match path.split_once('/').unwrap_or((path, "")) {
        (name, "") => project(name).map(Want::Index),
        (name, file) => Some(Want::File(project(name)?, file_name(file)?)),
    }
}

/// A file known by its name alone, wherever its address points.
fn file(path: &str) -> Option<Want> {
    let file = file_name(ecosystem::split(path).1)?;
    Some(Want::File(python::distribution(&file)?.name, file))
}

fn file_name(segment: &str) -> Option<String> {
    let name = percent_decode_str(segment).decode_utf8().ok()?;
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+!".contains(c)).then(|| name.into_owned())
}

/// Writes a page of its own, with every file under the mirror.
fn index(page: &[u8], page_url: &Url, name: &PackageName, mirror: &str) -> Index {
    let mut files = Files::default();
    let mut html = String::from("<!DOCTYPE html>\n");
    for link in python::index_links(&String::from_utf8_lossy(page)) {
        let Ok(mut url) = page_url.join(&link.url) else { continue };
        let Some(file) = file_name(ecosystem::split(url.path()).1) else { continue };
        let hash = url.fragment().and_then(|fragment| fragment.split_once('='));
        let checksum = hash.and_then(|(algorithm, hex)| Checksum::from_hex(Algorithm::named(algorithm)?, hex));
        url.set_fragment(None);

        let fragment =
            checksum.as_ref().map_or(String::new(), |sum| format!("#{}={}", sum.algorithm.name(), sum.hex()));
        let python = encode_double_quoted_attribute(link.requires_python.as_deref().unwrap_or_default());
        let yanked = if link.yanked { " data-yanked=\"\"" } else { "" };
        let _ = writeln!(
            html,
            "<a href=\"{mirror}{name}/{file}{fragment}\" data-requires-python=\"{python}\"{yanked}>{file}</a>"
        );
        let published = link.uploaded.and_then(|time| time.parse().ok());
        files.places.insert(file, Place { url, checksum, legacy: None, yanked: link.yanked, published });
    }
    Index { content_type: "text/html", page: html.into_bytes(), files }
}

/// How readily pip takes a file on this kind of machine. Lower is better.
fn fit(file: &str) -> u8 {
    let is_native = file.contains("manylinux") && file.contains(std::env::consts::ARCH);
    match file.strip_suffix(".whl") {
        Some(_) if is_native && (file.contains("-abi3-") || file.contains("-none-")) => 0,
        Some(_) if is_native && file.contains("-cp3") => 1,
        Some(stem) if stem.ends_with("-any") => 2,
        None => 3,
        Some(_) => 4,
    }
}
