//! What the manifests of each ecosystem ask for, read without their package manager.

pub mod cargo;
pub mod composer;
pub mod constraints;
pub mod gem;
pub mod github;
pub mod gradle;
pub mod msbuild;
pub mod npm;
pub mod pom;
pub mod python;

use super::Node;
use crate::common::domain::{Ecosystem, Source, Version};
use crate::common::ecosystem::Document;

pub struct Manifest {
    pub ecosystem: Ecosystem,
    pub document: Document,
    /// The name of the package that it describes.
    pub owner: String,
    pub asked: Vec<Asked>,
    /// Further requirements files, relative to its folder.
    pub includes: Vec<String>,
    /// The files that it names with `-c`, relative to its folder.
    pub constraints: Vec<String>,
    /// No other lockfile serves it, as is the case for a requirements file.
    pub is_own_lockfile: bool,
    /// What it takes from files that are not in the target.
    pub unknown: Vec<String>,
    /// Names whose version it sets anywhere in the tree.
    overridden: Vec<String>,
}

/// One dependency of a manifest.
#[derive(Clone, Debug)]
pub struct Asked {
    /// The name that the project knows it by, which may be an alias.
    pub key: String,
    pub name: String,
    /// The range or the address, as it is written.
    pub spec: String,
    pub source: Source,
    /// The one version or commit that the spec admits, if it admits only one.
    pub exact: String,
    /// Each as `algorithm:hex`.
    pub checksums: Vec<String>,
    /// It names a registry of its own.
    pub private: bool,
    pub development: bool,
    /// Its workspace says what it is.
    inherited: bool,
    pub at: usize,
}

/// The ecosystem that a file is a manifest of.
pub fn ecosystem_of(path: &str) -> Option<Ecosystem> {
    Ecosystem::all().find(|&ecosystem| super::of(ecosystem).is_manifest(path))
}

/// A manifest's package, and the name and offset of each dependency that its users get.
pub fn declared(ecosystem: Ecosystem, file: &Document) -> Option<(String, Vec<(String, usize)>)> {
    let Manifest { owner, asked, .. } = super::of(ecosystem).read_manifest(file.clone()).ok()?;
    Some((owner, asked.into_iter().filter(|asked| !asked.development).map(|asked| (asked.key, asked.at)).collect()))
}

impl Manifest {
    fn empty(ecosystem: Ecosystem, document: Document) -> Self {
        Self {
            ecosystem,
            document,
            owner: String::new(),
            asked: Vec::new(),
            includes: Vec::new(),
            constraints: Vec::new(),
            is_own_lockfile: false,
            unknown: Vec::new(),
            overridden: Vec::new(),
        }
    }

    /// For a package manager that may choose another version or source than the manifest names, as its lockfile tells.
    fn deferring_to_lockfile(ecosystem: Ecosystem, document: Document, asked: Vec<Asked>) -> Self {
        let overridden = asked.iter().map(|asked| asked.key.clone()).collect();
        Self { asked, overridden, ..Self::empty(ecosystem, document) }
    }

    /// The names that it sends, anywhere in the tree, to another version, another package or another place.
    pub fn replaced(&self) -> impl Iterator<Item = String> {
        let is_replacement = |asked: &&Asked| matches!(asked.source, Source::Git | Source::Url);
        self.asked.iter().filter(is_replacement).map(|asked| asked.name.clone()).chain(self.overridden.iter().cloned())
    }
}

impl Asked {
    fn new(key: &str, spec: &str, at: usize, development: bool) -> Self {
        let (key, name, spec) = (key.to_owned(), key.to_owned(), spec.to_owned());
        let (exact, checksums) = (String::new(), Vec::new());
        Self {
            key,
            name,
            spec,
            source: Source::Registry,
            exact,
            checksums,
            private: false,
            development,
            inherited: false,
            at,
        }
    }

    /// Takes a spec that is one plain version for the exact one.
    fn exact_if_plain(mut self, ecosystem: Ecosystem) -> Self {
        let is_plain = self.spec.starts_with(|c: char| c.is_ascii_digit()) && !self.spec.ends_with('+');
        if is_plain && Version::parse(&self.spec).is_some() && ecosystem.spec().rank(&self.spec).is_some() {
            self.exact.clone_from(&self.spec);
        }
        self
    }

    /// Whether a registry's version satisfies it.
    pub fn admits(&self, ecosystem: Ecosystem, version: &str) -> bool {
        if self.exact.is_empty() {
            return super::of(ecosystem).admits(self, version);
        }
        let spec = ecosystem.spec();
        self.exact == version || spec.rank(&self.exact) == spec.rank(spec.release_of(version))
    }

    /// Takes the source from a table with a `git`, `url` or `path`, as Cargo, Poetry and uv write it.
    fn located(mut self, table: &Node) -> Self {
        if table.has("git") {
            (self.source, self.spec) = (Source::Git, table["git"].text().into());
            self.exact = commit_in(table["rev"].text());
        } else if table.has("url") {
            (self.source, self.spec, self.exact) = (Source::Url, table["url"].text().into(), String::new());
        } else if table.has("path") || table.has("workspace") {
            (self.source, self.spec) = (Source::Local, table["path"].text().into());
        }
        self.inherited = table.has("workspace");
        self.private |= ["registry", "registry-index", "source", "index"].iter().any(|key| table.has(key));
        self
    }
}

/// The commit that a reference ends in. A short id could also be the name of a branch.
pub fn commit_in(reference: &str) -> String {
    let last = reference.rsplit(['#', '@', '=']).next().unwrap_or_default();
    if last.len() >= 40 && last.bytes().all(|b| b.is_ascii_hexdigit()) { last.into() } else { String::new() }
}

fn is_exact(version: &str) -> bool {
    semver::Version::parse(version).is_ok()
}

/// Fills in references to properties, which start with `opening` and end with `closing`. One that has no value stays.
fn expand(text: &str, opening: &str, closing: char, value_of: &dyn Fn(&str) -> Option<String>) -> String {
    const MAX_REFERENCES: usize = 32;
    const MAX_BYTES: usize = 1000;
    let mut text = text.to_owned();
    for _ in 0..MAX_REFERENCES {
        let reference = text.split_once(opening).and_then(|(before, rest)| Some((before, rest.split_once(closing)?)));
        let Some((before, (name, after))) = reference else { break };
        let Some(value) = value_of(name).filter(|value| text.len() + value.len() <= MAX_BYTES) else { break };
        text = format!("{before}{value}{after}");
    }
    text
}
