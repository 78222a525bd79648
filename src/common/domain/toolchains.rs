//! The compilers, interpreters and package managers of a run cell.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Ecosystem, PackageId};

/// Where each ecosystem's toolchain is, as seen from inside the cell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Toolchains(pub BTreeMap<Ecosystem, serde_json::Value>);

/// One ecosystem's description of its toolchain.
pub trait Toolchain: Serialize + DeserializeOwned {
    const ECOSYSTEM: Ecosystem;
}

impl Toolchains {
    pub fn get<T: Toolchain>(&self) -> Option<T> {
        T::deserialize(self.0.get(&T::ECOSYSTEM)?).ok()
    }
}

/// Some code does not run on the cell's Python. It holds only numbers, so a message can give them as our own text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PythonMismatch {
    pub needed: PythonVersion,
    pub installed: PythonVersion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PythonVersion {
    pub major: u8,
    pub minor: u8,
    pub patch: Option<u8>,
}

impl PythonMismatch {
    /// What was missed and what to do. Without a package, it is about the project's lockfile.
    pub fn explain(self, package: Option<&PackageId>) -> String {
        let Self { needed, installed } = self;
        let subject = package.map_or("The lockfile".to_owned(), PackageId::to_string);
        format!(
            "{subject} needs Python {needed}, the cell has {installed}. Put Python {needed} on PATH as python3, or for a container or microVM, use an image that has it."
        )
    }
}

impl fmt::Display for PythonVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}
