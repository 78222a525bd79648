//! Python's simple index.

use std::fmt::Write;

use html_escape::encode_double_quoted_attribute;
use percent_encoding::percent_decode_str;
use url::Url;

use super::registry::{Files, Index, Place, Want};
use crate::domain::{Algorithm, Checksum, PackageName};
use crate::ecosystem::{self, python};

pub const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, text/html;q=0.5";

pub fn want(path: &str) -> Option<Want> {
    let project = |name: &str| PackageName::parse(&python::normalize(PackageName::parse(name)?.as_str()));
    match path.split_once('/').unwrap_or((path, "")) {
        (name, "") => project(name).map(Want::Index),
        (name, file) => Some(Want::File(project(name)?, file_name(file)?)),
    }
}

/// A file known by its name alone, wherever its address points.
pub fn file(path: &str) -> Option<Want> {
    let file = file_name(ecosystem::split(path).1)?;
    Some(Want::File(python::distribution(&file)?.name, file))
}

fn file_name(segment: &str) -> Option<String> {
    let name = percent_decode_str(segment).decode_utf8().ok()?;
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+!".contains(c)).then(|| name.into_owned())
}

/// Writes a page of its own, with every file under the mirror.
pub fn index(page: &[u8], page_url: &Url, name: &PackageName, mirror: &str) -> Index {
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
