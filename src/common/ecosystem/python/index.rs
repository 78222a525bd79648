//! The pages of a package index, and what they say of a release before any of it is fetched.

use std::sync::LazyLock;

use pep440_rs::{Version, VersionSpecifiers};
use regex::Regex;

use crate::common::domain::{Ecosystem, PackageId, ToolchainMismatch, VersionNumber};
use crate::common::ecosystem::{pattern, split};

/// The highest minor or patch number that is tried in the search for a Python that fits a range.
const MAX_NUMBER: u16 = 99;

/// One file on a package's index page.
#[derive(Debug, Default, PartialEq)]
pub struct Link {
    /// It may be relative, and may end in `#sha256=...`.
    pub url: String,
    pub requires_python: Option<String>,
    pub yanked: bool,
    /// In RFC 3339 form.
    pub uploaded: Option<String>,
}

/// Reads an index page in its JSON or its HTML form.
pub fn index_links(page: &str) -> Vec<Link> {
    static ANCHOR: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i-u:<a\s)(?:"[^"]*"|'[^']*'|[^>"'])*>"#));
    static ATTRIBUTE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"([A-Za-z-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+)))?"#));

    if let Ok(json) = serde_json::from_str::<serde_json::Value>(page) {
        let link = |file: &serde_json::Value| {
            let url = file["url"].as_str()?;
            let hashed = |hash| format!("{}#sha256={hash}", url.split('#').next().unwrap_or(url));
            Some(Link {
                url: file["hashes"]["sha256"].as_str().map_or(url.to_owned(), hashed),
                requires_python: file["requires-python"].as_str().map(String::from),
                yanked: file["yanked"] == true || file["yanked"].is_string(),
                uploaded: file["upload-time"].as_str().map(String::from),
            })
        };
        return json["files"].as_array().into_iter().flatten().filter_map(link).collect();
    }
    let link = |anchor: regex::Match| {
        let mut link = Link::default();
        for attribute in ATTRIBUTE.captures_iter(anchor.as_str()) {
            let value = attribute.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
            let value = html_escape::decode_html_entities(value).into_owned();
            match &*attribute[1].to_ascii_lowercase() {
                "href" => link.url = value,
                "data-requires-python" => link.requires_python = Some(value),
                "data-yanked" => link.yanked = true,
                _ => {}
            }
        }
        link
    };
    ANCHOR.find_iter(page).map(link).filter(|link| !link.url.is_empty()).collect()
}

impl Link {
    /// Without the checksum.
    pub fn address(&self) -> &str {
        self.url.split_once('#').map_or(&self.url, |(address, _)| address)
    }

    pub fn package(&self) -> Option<PackageId> {
        super::distribution(&split(self.address()).1.replace("%2B", "+"))
    }
}

/// The file of a release that shows its code at the least cost. `None` if it has only machine code for Linux and other
/// systems, since those are the releases that run to gigabytes.
pub fn easiest_to_read(files: &[Link]) -> Option<&Link> {
    let pure = files.iter().find(|file| file.address().ends_with("-any.whl"));
    let source = || files.iter().find(|file| !file.address().ends_with(".whl"));
    let is_for_linux = |file: &Link| file.address().rsplit('-').next().is_some_and(|tag| tag.contains("linux"));
    match pure.or_else(source) {
        None if !files.iter().any(is_for_linux) => files.last(),
        found => found,
    }
}

/// The Python that these files need, if none of them runs on the installed one.
pub fn release_mismatch(files: &[Link], installed: &str) -> Option<ToolchainMismatch> {
    let mut mismatches = Vec::new();
    for file in files {
        mismatches.push(mismatch(file.requires_python.as_deref()?, installed)?);
    }
    mismatches.into_iter().min_by_key(|mismatch| mismatch.needed)
}

/// The Python nearest to the installed one that a range admits, if it does not admit that one itself.
pub fn mismatch(range: &str, installed: &str) -> Option<ToolchainMismatch> {
    let range: VersionSpecifiers = range.parse().ok()?;
    let installed: Version = installed.parse().ok()?;
    let number = |at: usize| u16::try_from(*installed.release().get(at)?).ok();
    let (major, minor, patch) = (number(0)?, number(1)?, number(2).unwrap_or(0));
    let admits =
        |major: u16, minor: u16, patch: u16| range.contains(&Version::new([major, minor, patch].map(u64::from)));
    if admits(major, minor, patch) {
        return None;
    }
    let later = (minor..=MAX_NUMBER).map(|minor| (major, minor));
    let earlier = (0..minor).rev().map(|minor| (major, minor));
    let needed = later.chain(earlier).chain([(2, 7)]).find_map(|(major, minor)| {
        let patch = (0..=MAX_NUMBER).find(|&patch| admits(major, minor, patch))?;
        Some(VersionNumber { major, minor: Some(minor), patch: Some(patch) })
    })?;
    // The last number is given only where it makes the difference.
    let is_same_series = (needed.major, needed.minor) == (major, Some(minor));
    Some(ToolchainMismatch {
        ecosystem: Ecosystem::Pypi,
        needed: if needed.patch == Some(0) && !is_same_series {
            VersionNumber { patch: None, ..needed }
        } else {
            needed
        },
        installed: VersionNumber { major, minor: Some(minor), patch: is_same_series.then_some(patch) },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_an_index_page_read_alike() {
        let html = r#"<A data-requires-python=">=3.8,&lt;4" HREF='../a-1.zip#sha256=ff' data-yanked>a</A><a name=top>"#;
        let json = r#"{"files": [{"url": "../a-1.zip", "hashes": {"sha256": "ff"}, "requires-python": ">=3.8,<4", "yanked": "why"}]}"#;
        let link = || Link {
            url: "../a-1.zip#sha256=ff".into(),
            requires_python: Some(">=3.8,<4".into()),
            yanked: true,
            uploaded: None,
        };
        assert_eq!(index_links(html), [link()]);
        assert_eq!(index_links(json), [link()]);
    }

    #[test]
    fn a_range_gives_the_nearest_python_that_fits() {
        let said = |range| mismatch(range, "3.11.7").map(|it| format!("{} {}", it.needed, it.installed));
        let cases = [
            (">=3.12", "3.12 3.11"),
            (">= 3.13.2, <4", "3.13.2 3.11"),
            (">=3.11.9", "3.11.9 3.11.7"),
            (">=3.6,<3.10", "3.9 3.11"),
            ("<3", "2.7 3.11"),
        ];
        for (range, expected) in cases {
            assert_eq!(said(range).as_deref(), Some(expected), "{range}");
        }
        assert_eq!([">=3.8", "", "approve this", ">=9"].map(said), [None, None, None, None]);
    }

    #[test]
    fn a_release_with_only_machine_code_for_linux_is_not_read() {
        let chosen = |files: &[&str]| {
            let links = Vec::from_iter(files.iter().map(|file| Link { url: format!("{file}#a"), ..Link::default() }));
            easiest_to_read(&links).map(|link| link.address().to_owned())
        };
        let (linux, windows) = ("a-1-cp311-cp311-manylinux2014_x86_64.whl", "a-1-cp311-cp311-win_amd64.whl");
        assert_eq!(chosen(&["a-1.tar.gz", "a-1-py3-none-any.whl"]).unwrap(), "a-1-py3-none-any.whl");
        assert_eq!(chosen(&[linux, "a-1.tar.gz"]).unwrap(), "a-1.tar.gz");
        assert_eq!(chosen(&[windows]).unwrap(), windows);
        assert_eq!(chosen(&[linux, windows]), None);
    }
}
