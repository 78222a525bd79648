//! What a namespace cell must be shown of the host to run a program that is no toolchain.

use std::path::{Path, PathBuf};

use super::toolchain::Search;

/// The file that makes a folder a virtual environment of Python's.
const ENVIRONMENT_MARKER: &str = "pyvenv.cfg";
/// Settings, such as `pip.conf`, lie beside these and stay out.
const INSTALLATION_FOLDERS: [&str; 3] = ["bin", "lib", "lib64"];
const MAX_LINKS: usize = 8;

pub struct HostProgram {
    /// The path to start it by.
    pub path: PathBuf,
    /// The files and folders that it consists of.
    pub parts: Vec<PathBuf>,
}

impl HostProgram {
    /// `name` is looked for on the operator's `PATH`, unless it is an absolute path. Nothing is run.
    ///
    /// A program in a virtual environment, as pip, pipx and uv make them, comes with that environment and its Python.
    /// Any other is taken for a single file.
    pub fn find(name: &str, search: &Search) -> Option<Self> {
        let found = if name.starts_with('/') { PathBuf::from(name) } else { search.which(name)? };
        let real = found.canonicalize().ok().filter(|real| real.is_file())?;
        // An environment's own `python` is a link, and knows its environment only by that name.
        let path = if environment_of(&found).is_some() { found } else { real };
        let mut parts = vec![path.clone()];
        if let Some(environment) = environment_of(&path) {
            parts.push(environment.join(ENVIRONMENT_MARKER));
            for python in link_chain(environment.join("bin/python")) {
                parts
                    .extend(prefix_of(&python).into_iter().flat_map(|top| INSTALLATION_FOLDERS.map(|it| top.join(it))));
            }
        }
        parts.retain(|part| part.exists());
        Some(Self { path, parts })
    }
}

fn prefix_of(program: &Path) -> Option<&Path> {
    program.parent()?.parent()
}

fn environment_of(program: &Path) -> Option<&Path> {
    prefix_of(program).filter(|prefix| prefix.join(ENVIRONMENT_MARKER).is_file())
}

/// A path, and each that its links lead through.
fn link_chain(start: PathBuf) -> impl Iterator<Item = PathBuf> {
    let next = |link: &PathBuf| {
        let target = link.read_link().ok()?;
        let target = link.parent()?.join(target);
        // A mount point must not be spelled with `..`.
        if target.iter().any(|part| part == "..") { target.canonicalize().ok() } else { Some(target) }
    };
    std::iter::successors(Some(start), next).take(MAX_LINKS)
}
