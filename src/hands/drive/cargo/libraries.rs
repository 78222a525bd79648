//! The libraries that a build has compiled, as the compiler's arguments tell. A harness links these files itself, so
//! cargo need not run again, and no build script with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::common::domain::Owner;
use crate::hands::tracer::Exec;

#[derive(Default)]
pub struct Libraries {
    /// By their files.
    compiled: BTreeMap<String, Library>,
    /// The files that the code of a crate links, as opposed to its build script.
    linked: BTreeSet<String>,
    /// Every `-L` of the build.
    pub search_paths: BTreeSet<String>,
}

pub struct Library {
    pub owner: Owner,
    pub name: String,
    /// That of its manifest.
    pub folder: PathBuf,
    /// Its `lib.rs`.
    pub root: PathBuf,
    /// Each `--cfg`, such as `feature="std"`.
    pub configuration: Vec<String>,
    pub aborts_on_panic: bool,
}

fn values<'a>(exec: &'a Exec, flag: &'a str) -> impl Iterator<Item = &'a str> {
    exec.arguments.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &*pair[1])
}

impl Libraries {
    /// `folder` is that of the crate which is being compiled.
    pub fn note(&mut self, exec: &Exec, owner: Owner, folder: &Path) {
        let Some(name) = values(exec, "--crate-name").next() else { return };
        self.search_paths.extend(values(exec, "-L").map(String::from));
        if owner == Owner::Project && !name.starts_with("build_script_") {
            // Cargo names only the metadata where it does not link.
            let files = values(exec, "--extern").filter_map(|named| Some(Path::new(named.split_once('=')?.1)));
            self.linked.extend(files.map(|file| file.with_extension("rlib").display().to_string()));
        }
        let is_library = values(exec, "--crate-type").any(|kind| matches!(kind, "lib" | "rlib"));
        let root = exec.arguments.iter().find(|argument| argument.ends_with(".rs"));
        let (true, Some(root), Some(output)) = (is_library, root, values(exec, "--out-dir").next()) else { return };
        let suffix = values(exec, "-C").find_map(|option| option.strip_prefix("extra-filename=")).unwrap_or_default();
        let file = format!("{output}/lib{name}{suffix}.rlib");
        let library = Library {
            owner,
            name: name.to_owned(),
            folder: folder.to_owned(),
            root: exec.folder.join(root),
            configuration: values(exec, "--cfg").map(String::from).collect(),
            aborts_on_panic: values(exec, "-C").any(|option| option == "panic=abort"),
        };
        self.compiled.insert(file, library);
    }

    pub fn get(&self, file: &str) -> Option<&Library> {
        self.compiled.get(file)
    }

    /// One finished library for each crate, with its file. A crate may also have been compiled for build scripts.
    pub fn finished(&self) -> impl Iterator<Item = (&str, &Library)> {
        let mut by_folder = BTreeMap::new();
        for (file, library) in self.compiled.iter().filter(|(file, _)| Path::new(file).is_file()) {
            if self.linked.contains(file) || !by_folder.contains_key(&library.folder) {
                by_folder.insert(&library.folder, (&**file, library));
            }
        }
        by_folder.into_values()
    }
}
