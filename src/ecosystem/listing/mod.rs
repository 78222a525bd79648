//! Finds a tree's lockfiles and manifests, and which lockfile serves which manifest.

mod constraints;
mod group;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};

use self::group::Group;
use super::manifest::{self, Manifest};
use super::places::{below, common_folder, is_carried, is_incidental, is_macos_sidecar, upwards};
use super::{Document, join, lock, python, split};
use crate::domain::{Ecosystem, GapReason, Scanned, Shortfall, Source, Step};

const MAX_ENTRIES: usize = 20_000;

type Read<'a> = &'a dyn Fn(&str) -> Result<Document, String>;

#[derive(Clone, Copy, Default)]
pub struct Purpose {
    /// A package's users never get its development dependencies or its lockfile, unless that is a shrinkwrap.
    pub is_package: bool,
    /// No package manager will say what the files that are not read here ask for.
    pub static_only: bool,
}

/// `files` are the tree's, sorted.
pub fn list_packages(files: &[String], read: Read, Purpose { is_package, static_only }: Purpose) -> Vec<Scanned> {
    let top = common_folder(files);
    let is_aside = |path: &str| is_incidental(below(path, top).unwrap_or(path));
    let is_used = |path: &&String| match (is_package, split(path)) {
        _ if is_macos_sidecar(path) => false,
        (true, ("", name)) => {
            matches!(name, "Cargo.toml" | "package.json" | "npm-shrinkwrap.json" | "PKG-INFO" | "setup.py")
        }
        (true, (folder, name)) => name == "METADATA" && !folder.contains('/'),
        (false, _) => !is_carried(below(path, top).unwrap_or(path)),
    };
    let files: Vec<&str> = files.iter().filter(is_used).map(String::as_str).collect();
    let mut gaps = Vec::new();
    let mut unparsed = |path: &str, why: String| {
        let gap = Shortfall::new(Step::Files, GapReason::Unparsed, format!("{path}: {why}"));
        gaps.extend((!is_aside(path)).then_some(Scanned::Shortfall(gap)));
    };

    let mut manifests = read_manifests(&files, read, &mut unparsed);
    if is_package {
        manifests.iter_mut().for_each(|manifest| manifest.asked.retain(|asked| !asked.development));
    }
    let workspaces = lock::GoWorkspaces::read(&files, read, &mut unparsed);
    let mut groups = Vec::new();
    for &path in &files {
        let has_needs = || {
            read(path).is_ok_and(|file| ["install_requires", "[packages]"].iter().any(|key| file.text.contains(key)))
        };
        let is_described =
            || manifests.iter().any(|other| other.document.path == "PKG-INFO" && !other.asked.is_empty());
        match (lock::reader(path), split(path).1) {
            (Some((ecosystem, reader)), _) => match read(path)
                .and_then(|file| Ok((entries_of(&file, reader, &workspaces)?, file)))
            {
                Ok((entries, _)) if entries.len() > MAX_ENTRIES => unparsed(path, "it lists too many packages".into()),
                Ok((mut entries, file)) => {
                    lock::left_out(&file).into_iter().for_each(|what| unparsed(path, what.into()));
                    entries.retain(|entry| !(is_package && entry.development));
                    groups.push(Group { ecosystem, file, entries, manifests: Vec::new() });
                }
                Err(why) => unparsed(path, why),
            },
            (None, name) if lock::UNREAD.contains(&name) => unparsed(path, "this kind of lockfile is not read".into()),
            (None, "setup.py" | "setup.cfg" | "Pipfile") if static_only && has_needs() && !is_described() => {
                unparsed(path, "its dependencies are not read".into());
            }
            (None, _) => {}
        }
    }
    drop_dependencies_lockfiles(&mut groups, &manifests);
    let locked = groups.len();
    for manifest in manifests.iter().filter(|manifest| !manifest.asked.is_empty()) {
        let path = &manifest.document.path;
        // A requirements file is its own lockfile, and a fixture is no member of the project around it.
        let serves = |group: &Group, folder: &str| {
            let is_listed =
                || group.entries.iter().any(|entry| entry.source == Source::Local && entry.name == manifest.owner);
            (group.ecosystem, split(&group.file.path).0) == (manifest.ecosystem, folder)
                && !manifest.is_requirements_file()
                && (!is_incidental(below(path, folder).unwrap_or(path)) || is_listed())
        };
        match upwards(split(path).0).find(|folder| groups[..locked].iter().any(|group| serves(group, folder))) {
            Some(folder) => groups[..locked]
                .iter_mut()
                .filter(|group| serves(group, folder))
                .for_each(|group| group.manifests.push(manifest)),
            None => {
                let (ecosystem, file) = (manifest.ecosystem, manifest.document.clone());
                groups.push(Group { ecosystem, file, entries: Vec::new(), manifests: vec![manifest] });
            }
        }
    }
    let mut found = Vec::new();
    for group in groups {
        let path = group.file.path.clone();
        group.list(read, is_aside(&path), &mut found).unwrap_or_else(|why| unparsed(&path, why));
    }
    found.into_iter().chain(gaps).collect()
}

fn entries_of(
    file: &Document,
    reader: lock::Reader,
    workspaces: &lock::GoWorkspaces,
) -> Result<Vec<lock::Entry>, String> {
    workspaces.entries(&file.path).map_or_else(|| reader(file), Ok)
}

fn read_manifests(files: &[&str], read: Read, unparsed: &mut dyn FnMut(&str, String)) -> Vec<Manifest> {
    let mut open: BTreeMap<String, Ecosystem> =
        files.iter().filter_map(|&path| Some((path.to_owned(), manifest::ecosystem_of(path)?))).collect();
    open.retain(|path, _| python::compiled_form(path).is_none_or(|compiled| read(&compiled).is_err()));
    let (mut manifests, mut seen) = (Vec::new(), HashSet::new());
    while let Some((path, ecosystem)) = open.pop_first() {
        match seen.insert(path.clone()).then(|| read(&path).and_then(|file| Manifest::read(ecosystem, file))) {
            Some(Ok(manifest)) if manifest.asked.len() > MAX_ENTRIES => {
                unparsed(&path, "it lists too many packages".into())
            }
            Some(Ok(manifest)) => {
                for name in &manifest.includes {
                    match join(split(&path).0, name).filter(|included| read(included).is_ok()) {
                        Some(included) => drop(open.insert(included, ecosystem)),
                        None => unparsed(&path, format!("it includes {name}, which is not in the target")),
                    }
                }
                manifests.push(manifest);
            }
            Some(Err(why)) if !super::survey::would_name(&path, read) => unparsed(&path, why),
            Some(Err(_)) | None => {}
        }
    }
    manifest::inherit(&mut manifests);
    constraints::apply(&mut manifests, read, unparsed);
    manifests
}

/// The lockfile of a folder that a locked project above it depends on is never used.
fn drop_dependencies_lockfiles(groups: &mut Vec<Group>, manifests: &[Manifest]) {
    let locked: HashSet<(Ecosystem, String)> =
        groups.iter().map(|group| (group.ecosystem, split(&group.file.path).0.into())).collect();
    let mut carried = HashSet::new();
    for manifest in manifests {
        let folder = split(&manifest.document.path).0;
        let Some(top) = upwards(folder).find(|top| locked.contains(&(manifest.ecosystem, (*top).into()))) else {
            continue;
        };
        let local = manifest.asked.iter().filter(|asked| asked.source == Source::Local && !asked.development);
        let folders = local.filter_map(|asked| join(folder, asked.spec.trim_start_matches("file:")));
        carried.extend(
            folders
                .filter(|inner| inner != top && below(inner, top).is_some())
                .map(|inner| (manifest.ecosystem, inner)),
        );
    }
    groups.retain(|group| !carried.contains(&(group.ecosystem, split(&group.file.path).0.into())));
}
