//! The compilers, interpreters and package managers of a run cell.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Ecosystem, PackageId};

/// Where each ecosystem's toolchains are, as seen from inside the cell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Toolchains {
    /// The description of the one in use. At first that is the one on `PATH`.
    pub current: BTreeMap<Ecosystem, serde_json::Value>,
    /// The further ones that a project may ask for. None of them has been run yet.
    pub others: BTreeMap<Ecosystem, Vec<OtherToolchain>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherToolchain {
    /// As its folder or its file is named, so it may lack the last numbers or be a channel such as `nightly`.
    pub version: String,
    /// Its interpreter or its compiler.
    pub program: String,
}

/// One ecosystem's description of its toolchain. It has a field `version`.
pub trait Toolchain: Serialize + DeserializeOwned {
    const ECOSYSTEM: Ecosystem;
}

impl Toolchains {
    pub fn get<T: Toolchain>(&self) -> Option<T> {
        T::deserialize(self.current.get(&T::ECOSYSTEM)?).ok()
    }

    /// That of the toolchain in use.
    pub fn version(&self, ecosystem: Ecosystem) -> Option<&str> {
        self.current.get(&ecosystem)?["version"].as_str()
    }

    pub fn others(&self, ecosystem: Ecosystem) -> &[OtherToolchain] {
        self.others.get(&ecosystem).map_or(&[], Vec::as_slice)
    }
}

/// Some code does not run on the cell's toolchain. It holds no text, so a message can give it as our own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolchainMismatch {
    pub ecosystem: Ecosystem,
    pub needed: VersionNumber,
    pub installed: VersionNumber,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VersionNumber {
    pub major: u16,
    pub minor: Option<u16>,
    pub patch: Option<u16>,
}

impl ToolchainMismatch {
    /// What was missed and what to do. Without a package, it is about the project.
    pub fn explain(self, package: Option<&PackageId>) -> String {
        let Self { ecosystem, needed, installed } = self;
        let subject = package.map_or("The project".to_owned(), PackageId::to_string);
        let Some(versions) = ecosystem.toolchain_versions() else {
            return format!("{subject} needs version {needed} of its toolchain, the cell has {installed}.");
        };
        let (title, command) = (versions.title, versions.install_command.replace("{}", &needed.to_string()));
        let for_images = match versions.image_name {
            Some(name) => format!("run `fumehood image build --with {name}={needed}`"),
            None => "name an image that has it".to_owned(),
        };
        format!(
            "{subject} needs {title} {needed}, the cell has {installed}. Install it, as with `{command}`, or for a container or microVM, {for_images}."
        )
    }
}

impl VersionNumber {
    /// The first number in a text, with up to two that follow it after dots.
    pub fn first_in(text: &str) -> Option<Self> {
        let rest = &text[text.find(|c: char| c.is_ascii_digit())?..];
        let dotted = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let mut numbers = dotted.split('.').map_while(|number| number.parse().ok());
        Some(Self { major: numbers.next()?, minor: numbers.next(), patch: numbers.next() })
    }

    /// Only its first numbers.
    pub fn cut(self, length: usize) -> Self {
        Self { major: self.major, minor: self.minor.filter(|_| length > 1), patch: self.patch.filter(|_| length > 2) }
    }

    /// With a zero for each number that it lacks.
    pub fn filled(self) -> [u16; 3] {
        [self.major, self.minor.unwrap_or(0), self.patch.unwrap_or(0)]
    }
}

impl fmt::Display for VersionNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.major)?;
        [self.minor, self.patch].iter().flatten().try_for_each(|number| write!(f, ".{number}"))
    }
}
