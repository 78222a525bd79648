//! Finds the ecosystems' toolchains, on the host or in an image, and the few folders that they need.
//! Settings files, such as `etc/npmrc` and `pip.conf`, lie beside those folders and stay out.

mod others;

use std::path::{Path, PathBuf};

pub use self::others::{Places, ToolchainVersions, stated_version};
use crate::common::domain::{Ecosystem, OtherToolchain, Toolchain, Toolchains};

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
    /// A name, and the program that stands for it whatever `PATH` has.
    chosen: Option<(&'a str, &'a Path)>,
    places: &'a Places<'a>,
}

/// All are looked for, since builds use each other's tools.
pub fn find(path: &[PathBuf], run: Run, places: &Places) -> Found {
    let search = &ProgramSearch { path, run, chosen: None, places };
    std::thread::scope(|threads| {
        let start = |ecosystem: Ecosystem| (ecosystem, threads.spawn(move || ecosystem.spec().find_toolchain(search)));
        let mut found = Found::default();
        for (ecosystem, thread) in Vec::from_iter(Ecosystem::all().map(start)) {
            let Ok(Some(toolchain)) = thread.join() else { continue };
            found.toolchains.current.insert(ecosystem, toolchain.description);
            found.parts.extend(toolchain.parts);
            for (other, parts) in ecosystem.toolchain_versions().iter().flat_map(|it| it.installed(path, places)) {
                found.toolchains.others.entry(ecosystem).or_default().push(other);
                found.parts.extend(parts);
            }
        }
        found
    })
}

/// The toolchains with another one in use, if that one works.
pub fn switch(toolchains: &Toolchains, ecosystem: Ecosystem, other: &OtherToolchain, run: Run) -> Option<Toolchains> {
    let program = Path::new(&other.program);
    let (path, chosen) = ([program.parent()?.to_owned()], Some((ecosystem.toolchain_versions()?.program, program)));
    let places = Places { variable: &|_| None, is_foreign: &|_| false };
    let found = ecosystem.spec().find_toolchain(&ProgramSearch { path: &path, run, chosen, places: &places })?;
    let mut switched = toolchains.clone();
    // What serves every version, such as Maven or Bun, is left out of a description where it was not found, and stays.
    switched.current.get_mut(&ecosystem)?.as_object_mut()?.extend(found.description.as_object()?.clone());
    Some(switched)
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
        self.all(name).next()
    }

    /// Every program of this name, in the order of `PATH`.
    pub fn all<'s>(&'s self, name: &'s str) -> impl Iterator<Item = PathBuf> + 's {
        let chosen = self.chosen.filter(|(own, _)| *own == name).map(|(_, program)| program.to_owned());
        chosen.into_iter().chain(self.path.iter().map(move |folder| folder.join(name))).filter(|path| path.is_file())
    }

    /// A file at a path such as `$HOME/.bun/bin/bun`.
    pub fn file_at(&self, pattern: &str) -> Option<PathBuf> {
        self.places.expand(pattern).filter(|path| path.is_file())
    }

    /// What a program prints, if it is there and succeeds.
    pub fn ask(&self, name: &str, arguments: &[&str]) -> Option<String> {
        (self.run)(&self.which(name)?, arguments)
    }
}

pub fn path_text(path: &Path) -> Option<String> {
    path.to_str().map(String::from)
}
