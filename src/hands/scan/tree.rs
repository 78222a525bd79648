//! The files of a project or of one package.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use walkdir::WalkDir;

use super::links::{Link, Linked};
use crate::common::domain::{Algorithm, Hasher, PackageId, escaped_path, path_to_text};
use crate::common::ecosystem::{Document, places, split};
use crate::common::store;
use crate::hands::formats::FormatError;
use crate::hands::{files, formats};

/// Links to settings folders are listed under both names, up to this many.
const MAX_LINKED_FOLDERS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// Someone may open it in an editor, or merge it.
    Project,
    /// The package that was asked about.
    Published,
    Dependency,
}

pub struct Tree {
    pub standing: Standing,
    pub package: Option<PackageId>,
    /// Relative to its top and sorted, each as the text of a [`crate::common::domain::TreePath`].
    pub files: Vec<String>,
    /// Why some folders could not be listed.
    pub unlisted: Vec<String>,
    /// Where each one's bytes are, and whether a link leads there.
    places: BTreeMap<String, (PathBuf, bool)>,
    /// The folder that holds all of a project.
    common: String,
    linked: Linked,
    /// The digests that have been asked for. One manifest may have thousands of findings, and each carries its digest.
    digests: Mutex<HashMap<String, Option<String>>>,
}

impl Tree {
    /// A link counts only if it stays inside. `is_other` tells the folders of other packages.
    pub fn read(top: &Path, standing: Standing, package: Option<PackageId>, is_other: &dyn Fn(&Path) -> bool) -> Self {
        let (mut found, mut linked) = (BTreeMap::new(), 0);
        let (mut unlisted, mut links) = (Vec::new(), Vec::new());
        let history = (standing == Standing::Project).then(|| top.join(".git"));
        let mut open = vec![(top.to_owned(), PathBuf::new())];
        while let Some((folder, shown)) = open.pop() {
            let is_own =
                |entry: &walkdir::DirEntry| Some(entry.path()) != history.as_deref() && !is_other(entry.path());
            for entry in WalkDir::new(&folder).min_depth(1).into_iter().filter_entry(is_own) {
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error) => {
                        unlisted.push(error.to_string());
                        continue;
                    }
                };
                let name = shown.join(entry.path().strip_prefix(&folder).unwrap_or(entry.path()));
                let is_link = entry.path_is_symlink();
                let target =
                    is_link.then(|| entry.path().canonicalize().ok().filter(|to| to.starts_with(top))).flatten();
                if let Some(to) = &target {
                    let inside = path_to_text(to.strip_prefix(top).unwrap_or(to));
                    links.push(Link { name: path_to_text(&name), target: inside, is_folder: to.is_dir() });
                }
                let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
                let place = match target {
                    Some(to) if to.is_file() => (to, true),
                    Some(to) if is_hidden && folder == top && linked < MAX_LINKED_FOLDERS => {
                        linked += 1;
                        open.push((to, name));
                        continue;
                    }
                    _ if entry.file_type().is_file() => (entry.into_path(), folder != top),
                    _ => continue,
                };
                found.insert(path_to_text(&name), place);
            }
        }
        let files: Vec<String> = found.keys().cloned().collect();
        let common = if standing == Standing::Project { formats::common_folder(&files) } else { "" }.to_owned();
        let linked = Linked::new(links, &common);
        Self { standing, package, files, unlisted, places: found, common, linked, digests: Mutex::default() }
    }

    pub fn retain(&mut self, is_chosen: &dyn Fn(&str) -> bool) {
        self.files.retain(|path| is_chosen(path));
    }

    /// Of one file's bytes.
    pub fn digest_of(&self, path: &str) -> Option<String> {
        let mut digests = self.digests.lock().unwrap_or_else(PoisonError::into_inner);
        digests.entry(path.to_owned()).or_insert_with(|| self.hash_file(path)).clone()
    }

    fn hash_file(&self, path: &str) -> Option<String> {
        Some(store::checksum(&mut files::open(self.place(path)?).ok()?, Algorithm::Sha256).ok()?.labelled())
    }

    /// Of the names and bytes of its files, apart from those that differ from one install to the next.
    pub fn digest(&self) -> String {
        let mut hasher = Hasher::new(Algorithm::Sha256);
        let is_checkout = self.standing == Standing::Dependency && self.has(".cargo-ok") && self.has(".git/HEAD");
        let varies = |path: &str| is_checkout && path.starts_with(".git/");
        let mut named: Vec<_> =
            self.places.keys().filter(|path| !varies(path)).map(|it| (escaped_path(it), it)).collect();
        named.sort();
        for (name, path) in named {
            hasher.update(format!("{name}\0{}\0", self.hash_file(path).unwrap_or_default()).as_bytes());
        }
        hasher.finish().labelled()
    }

    pub fn has(&self, path: &str) -> bool {
        self.places.contains_key(path)
    }

    pub fn is_wheel(&self) -> bool {
        self.files.iter().any(|path| path.ends_with(".dist-info/WHEEL") && path.matches('/').count() == 1)
    }

    pub fn place(&self, path: &str) -> Option<&Path> {
        self.places.get(path).map(|(place, _)| &**place)
    }

    /// Whether its content is also read under another name that ends the same way.
    pub fn is_echo(&self, path: &str) -> bool {
        self.places
            .get(path)
            .is_some_and(|(place, is_link)| *is_link && place.extension() == Path::new(path).extension())
    }

    pub fn document(&self, path: &str) -> Result<Document, FormatError> {
        let text = files::text(self.place(path).ok_or_else(|| FormatError::invalid("there is no such file"))?)?;
        Ok(Document { path: path.to_owned(), text })
    }

    pub fn is_incidental(&self, path: &str) -> bool {
        places::is_incidental(without_java_package(self.inside(path))) && !self.linked.holds(path)
    }

    /// Whether it belongs to a dependency.
    pub fn is_carried(&self, path: &str) -> bool {
        self.standing == Standing::Dependency || places::is_carried(self.inside(path))
    }

    /// Whether it is the code of a project, and not of a package or a dependency.
    pub fn is_own(&self, path: &str) -> bool {
        self.standing == Standing::Project && !self.is_carried(path)
    }

    /// Whether it serves a project's developers, as a release script or a linter's settings do. A package of its own
    /// may be shipped wherever it lies.
    pub fn is_for_developers(&self, path: &str) -> bool {
        const MANIFESTS: [&str; 4] = ["Cargo.toml", "package.json", "pyproject.toml", "go.mod"];
        let is_package = |folder: &str| {
            folder.len() > self.common.len() && MANIFESTS.iter().any(|name| self.has(&format!("{folder}/{name}")))
        };
        self.is_own(path)
            && places::is_for_developers(self.inside(path))
            && !places::upwards(split(path).0).any(is_package)
    }

    /// Whether it is the repository of an Action that is used by others.
    pub fn is_action(&self) -> bool {
        self.package.as_ref().is_some_and(PackageId::is_action)
    }

    fn inside<'a>(&self, path: &'a str) -> &'a str {
        places::below(path, &self.common).unwrap_or(path)
    }
}

/// The folders of a Java package spell a domain, so `com/example` says nothing of what the code is for.
fn without_java_package(path: &str) -> &str {
    if !path.ends_with(".java") {
        return path;
    }
    let starts_folder = |at: &usize| *at == 0 || path[..*at].ends_with('/');
    let ends = ["src/main/", "com/", "org/", "net/", "io/"].into_iter().filter_map(|root| {
        let start = path.match_indices(root).map(|(at, _)| at).find(starts_folder)?;
        Some(start + root.len())
    });
    ends.min().map_or(path, |end| &path[..end])
}
