//! The compilers, interpreters and package managers of a run cell.

use serde::{Deserialize, Serialize};

use super::Ecosystem;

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
