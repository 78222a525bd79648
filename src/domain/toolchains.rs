//! The compilers, interpreters and package managers of a run cell.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Ecosystem, PackageId};

/// Where the toolchains are, as seen from inside the cell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Toolchains {
    pub rust: Option<RustToolchain>,
    pub node: Option<NodeToolchain>,
    pub python: Option<PythonToolchain>,
    pub go: Option<GoToolchain>,
}

impl Toolchains {
    /// The ecosystems that these can build.
    pub fn ecosystems(&self) -> Vec<Ecosystem> {
        let (rust, node, python) = (self.rust.is_some(), self.node.is_some(), self.python.is_some());
        let all = [
            (Ecosystem::Cargo, rust),
            (Ecosystem::Npm, node),
            (Ecosystem::Pypi, python),
            (Ecosystem::Go, self.go.is_some()),
        ];
        all.into_iter().filter_map(|(ecosystem, is_there)| is_there.then_some(ecosystem)).collect()
    }

    pub fn needed_for(ecosystem: Ecosystem) -> &'static str {
        match ecosystem {
            Ecosystem::Cargo => "rustc, with cargo beside it",
            Ecosystem::Npm => "node and npm",
            Ecosystem::Pypi => "python3, with pip 22.2 or later",
            Ecosystem::Go => "go 1.19 or later",
            Ecosystem::C => "make and a C compiler",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RustToolchain {
    /// The folder with `cargo` and `rustc`.
    pub bin: String,
    pub version: String,
    pub triple: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeToolchain {
    pub node: String,
    /// The folder of the npm package.
    pub npm: String,
    /// The folder above `bin` and `include`.
    pub prefix: String,
    pub version: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PythonToolchain {
    pub python: String,
    /// A script that runs pip under any interpreter.
    pub pip: String,
    /// Where its shared library is, if it was moved after it was built and so cannot find that itself.
    pub libraries: Option<String>,
    pub version: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GoToolchain {
    /// `GOROOT`.
    pub root: String,
    pub version: String,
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
