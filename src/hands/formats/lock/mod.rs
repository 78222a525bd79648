//! Lockfiles. Each reader turns its format into the same entries, linked by keys of its own choosing.

pub(super) mod bun;
pub(super) mod cargo;
pub(super) mod composer;
pub mod gem;
pub(super) mod go;
pub(super) mod gradle;
pub(super) mod npm;
pub(super) mod nuget;
pub(super) mod pnpm;
pub(super) mod python;
pub(super) mod yarn;

use crate::common::domain::{Checksum, Ecosystem, Source, Version};
use crate::common::ecosystem::{Document, split};
use crate::hands::formats::FormatError;

#[derive(Clone, Debug)]
pub struct Entry {
    /// The real name, never an alias.
    pub name: String,
    pub version: String,
    pub source: Source,
    /// What `needs` and manifests find it by. A manifest tries its range, [`manifest_key`] and the name.
    pub keys: Vec<String>,
    /// For each dependency, the keys to try in turn.
    pub needs: Vec<Vec<String>>,
    /// Where it is to be fetched from.
    pub addresses: Vec<String>,
    /// Each as `algorithm:hex`.
    pub checksums: Vec<String>,
    pub development: bool,
    /// It belongs to a registry other than the main one.
    pub private: bool,
    /// The file is its own manifest, and asks for this one itself.
    pub direct: bool,
    /// How the entry contradicts itself, or whatever asks for it.
    pub fault: Option<String>,
    /// It only marks a place where no package could be read, so that the rest of the file can be listed.
    pub is_unreadable: bool,
    pub at: usize,
}

pub fn entries(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let ecosystem = Ecosystem::of_lockfile(&file.path).ok_or_else(|| FormatError::invalid("it is no lockfile"))?;
    let mut entries = super::of(ecosystem).read_lockfile(file)?;
    entries.retain(|entry| !entry.is_unreadable);
    Ok(entries)
}

/// What a manifest gets under a name. `asker` is its folder below the lockfile's.
pub fn manifest_key(asker: &str, name: &str) -> String {
    format!("{asker}>{name}")
}

impl Entry {
    pub fn new(name: &str, version: &str, source: Source, at: usize) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            source,
            keys: Vec::new(),
            needs: Vec::new(),
            addresses: Vec::new(),
            checksums: Vec::new(),
            development: false,
            private: false,
            direct: false,
            fault: None,
            is_unreadable: false,
            at,
        }
    }

    fn unreadable(at: usize) -> Self {
        Self { is_unreadable: true, ..Self::new("", "", Source::Registry, at) }
    }

    /// Only a package from outside the registry can do without a version.
    fn or_unreadable(self, ecosystem: Ecosystem) -> Self {
        let lacks_version = self.source == Source::Registry && Version::parse(&self.version).is_none();
        if lacks_version || !ecosystem.spec().is_valid_name(&self.name) { Self::unreadable(self.at) } else { self }
    }

    /// Notes that it lies outside the registry, where it was asked for by a range.
    pub fn misdirected(&mut self) {
        let address = self.addresses.first().map_or("", String::as_str);
        self.fault = Some(format!("{} is asked for by version, and is resolved to {address}", self.name));
    }

    /// Takes in the address and the checksum of an npm package. What the address holds is what gets installed,
    /// whatever the entry calls it.
    fn resolved(mut self, address: &str, integrity: &str) -> Self {
        self.checksums.extend(integrity.split_whitespace().filter_map(Checksum::from_integrity).map(|c| c.labelled()));
        if address.is_empty() {
            return self;
        }
        self.addresses.push(address.into());
        let path = address.split(['?', '#']).next().unwrap_or(address);
        self.source = match (
            super::manifest::npm::of_npm_spec("", address, 0, false).source,
            crate::common::ecosystem::npm::tarball(path),
        ) {
            (Source::Url, Some((name, version))) => {
                if (name.as_str(), version.as_str()) != (&self.name, &self.version) && !self.version.contains(':') {
                    self.fault = Some(format!("{} {} is resolved to {address}", self.name, self.version));
                }
                (self.name, self.version) = (name.to_string(), version.to_string());
                Source::Registry
            }
            // A forge's archive of one commit.
            (Source::Url, None) if path.starts_with("https://codeload.") && split(path).1.len() == 40 => Source::Git,
            (source, _) => source,
        };
        self
    }
}
