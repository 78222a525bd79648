//! Finds the ecosystems' toolchains, on the host or in an image, and the few folders that they need.
//! Settings files, such as `etc/npmrc` and `pip.conf`, lie beside those folders and stay out.

use std::path::{Path, PathBuf};

use crate::common::domain::{Ecosystem, Toolchain, Toolchains};

/// Runs a program with these arguments, and returns what it printed if it succeeded.
pub type Run<'a> = &'a (dyn Fn(&Path, &[&str]) -> Option<String> + Sync);

#[derive(Clone, Debug, Default)]
pub struct Found {
    pub toolchains: Toolchains,
    /// The files and folders that they consist of.
    pub parts: Vec<PathBuf>,
}

pub struct FoundToolchain {
    description: serde_json::Value,
    parts: Vec<PathBuf>,
}

/// The programs on one `PATH`.
pub struct ProgramSearch<'a> {
    path: &'a [PathBuf],
    run: Run<'a>,
}

/// All are looked for, since builds use each other's tools.
pub fn find(path: &[PathBuf], run: Run) -> Found {
    let search = &ProgramSearch { path, run };
    std::thread::scope(|threads| {
        let start = |ecosystem: Ecosystem| (ecosystem, threads.spawn(move || ecosystem.spec().find_toolchain(search)));
        let mut found = Found::default();
        for (ecosystem, thread) in Vec::from_iter(Ecosystem::all().map(start)) {
            if let Ok(Some(toolchain)) = thread.join() {
                found.toolchains.0.insert(ecosystem, toolchain.description);
                found.parts.extend(toolchain.parts);
            }
        }
        found
    })
}

pub fn which(path: &[PathBuf], name: impl AsRef<Path>) -> Option<PathBuf> {
    path.iter().map(|folder| folder.join(&name)).find(|path| path.is_file())
}

impl FoundToolchain {
    /// `parts` are the files and folders that it consists of.
    pub fn new(toolchain: &impl Toolchain, parts: Vec<PathBuf>) -> Option<Self> {
        Some(Self { description: serde_json::to_value(toolchain).ok()?, parts })
    }
}

impl ProgramSearch<'_> {
    pub fn which(&self, name: &str) -> Option<PathBuf> {
        which(self.path, name)
    }

    /// What a program prints, if it is there and succeeds.
    pub fn ask(&self, name: &str, arguments: &[&str]) -> Option<String> {
        (self.run)(&self.which(name)?, arguments)
    }
}

pub fn path_text(path: &Path) -> Option<String> {
    path.to_str().map(String::from)
}
