//! Finds a tree's lockfiles and manifests, and which lockfile serves which manifest.

mod group;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};

use self::group::Group;
use super::lock;
use super::manifest::{
    Manifest, {self},
};
use crate::common::domain::{Ecosystem, GapReason, ReportedGap, Scanned, Source, Step};
use crate::common::ecosystem::places::{
    INSTALLED, below, is_carried, is_incidental, is_macos_sidecar, lies_in, upwards,
};
use crate::common::ecosystem::{Document, join, split};
use crate::hands::formats::{FormatError, ReadFile, Unparsed};

pub(super) const MAX_ENTRIES: usize = 20_000;

#[derive(Clone, Copy, Default)]
pub struct Purpose {
    /// A package's users never get its development dependencies or its lockfile, unless that is a shrinkwrap.
    pub is_package: bool,
    /// No package manager will say what the files that are not read here ask for.
    pub static_only: bool,
}

/// `files` are the tree's, sorted.
pub fn list_packages(files: &[String], read: ReadFile, Purpose { is_package, static_only }: Purpose) -> Vec<Scanned> {
    let top = common_folder(files);
    let is_aside = |path: &str| is_incidental(below(path, top).unwrap_or(path));
    let is_used = |path: &&String| {
        if is_macos_sidecar(path) {
            false
        } else if is_package {
            super::all()
                .any(|of| of.is_published_manifest(path) || of.names().used_from_package.contains(&path.as_str()))
        } else {
            !is_carried(below(path, top).unwrap_or(path))
        }
    };
    let files: Vec<&str> = files.iter().filter(is_used).map(String::as_str).collect();
    let mut gaps = Vec::new();
    let mut unparsed = |path: &str, why: FormatError| {
        let gap = ReportedGap::new(Step::Files, GapReason::Unparsed, format!("{path}: {why}"));
        if !is_aside(path) {
            gaps.push(Scanned::ReportedGap(gap));
        }
    };

    let mut manifests = read_manifests(&files, read, &mut unparsed);
    if is_package {
        manifests.iter_mut().for_each(|manifest| manifest.asked.retain(|asked| !asked.development));
    }
    let mut joint = HashMap::new();
    for formats in super::all() {
        joint.extend(formats.read_joint_lockfiles(&files, read, &mut unparsed));
    }
    let mut groups = Vec::new();
    for &path in &files {
        if let Some(ecosystem) = Ecosystem::of_lockfile(path) {
            match read_lockfile(ecosystem, read(path), joint.remove(path)) {
                Ok(mut group) => {
                    if let Some(what) = super::of(ecosystem).left_out(&group.file) {
                        unparsed(path, FormatError::invalid(what));
                    }
                    let unreadable = Vec::from_iter(group.entries.extract_if(.., |entry| entry.is_unreadable));
                    if let Some(first) = unreadable.first() {
                        let line = group.file.site_at(first.at).line as usize;
                        let reason = match unreadable.len() {
                            1 => "this entry cannot be read, and is not listed".to_owned(),
                            count => format!("this entry and {} more cannot be read, and are not listed", count - 1),
                        };
                        unparsed(path, FormatError::Syntax { line, reason });
                    }
                    group.entries.retain(|entry| !(is_package && entry.development));
                    groups.push(group);
                }
                Err(why) => unparsed(path, why),
            }
        } else if super::all().any(|of| of.names().unread_lockfiles.contains(&split(path).1)) {
            unparsed(path, FormatError::invalid("this kind of lockfile is not read"));
        }
        for ecosystem in Ecosystem::all().filter(|it| static_only || it.facts().toolchain.is_none()) {
            if let Some(what) = super::of(ecosystem).unread_dependencies(path, read, &manifests) {
                unparsed(path, FormatError::Invalid(what));
            }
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
                && !manifest.is_own_lockfile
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

/// `joint` are its entries if it has been read together with other files.
fn read_lockfile<'a>(
    ecosystem: Ecosystem,
    file: Result<Document, FormatError>,
    joint: Option<Vec<lock::Entry>>,
) -> Result<Group<'a>, FormatError> {
    let file = file?;
    let entries = match joint {
        Some(entries) => entries,
        None => super::of(ecosystem).read_lockfile(&file)?,
    };
    if entries.len() > MAX_ENTRIES {
        return Err(FormatError::invalid("it lists too many packages"));
    }
    Ok(Group { ecosystem, file, entries, manifests: Vec::new() })
}

fn read_manifests(files: &[&str], read: ReadFile, unparsed: Unparsed) -> Vec<Manifest> {
    let mut open: BTreeMap<String, Ecosystem> =
        files.iter().filter_map(|&path| Some((path.to_owned(), manifest::ecosystem_of(path)?))).collect();
    open.retain(|path, ecosystem| !super::of(*ecosystem).is_superseded(path, read));
    let (mut manifests, mut seen) = (Vec::new(), HashSet::new());
    while let Some((path, ecosystem)) = open.pop_first() {
        match seen.insert(path.clone()).then(|| read(&path).and_then(|file| super::of(ecosystem).read_manifest(file))) {
            Some(Ok(manifest)) if manifest.asked.len() > MAX_ENTRIES => {
                unparsed(&path, FormatError::invalid("it lists too many packages"))
            }
            Some(Ok(manifest)) => {
                for name in &manifest.includes {
                    match join(split(&path).0, name).filter(|included| read(included).is_ok()) {
                        Some(included) => drop(open.insert(included, ecosystem)),
                        None => unparsed(
                            &path,
                            FormatError::Invalid(format!("it includes {name}, which is not in the target")),
                        ),
                    }
                }
                manifests.push(manifest);
            }
            Some(Err(why)) if !super::survey::would_name(&path, read) => unparsed(&path, why),
            Some(Err(_)) | None => {}
        }
    }
    for formats in super::all() {
        formats.link_manifests(&mut manifests, read, unparsed);
    }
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

/// The folder of a project that holds all of these files. A drop that lies wholly in `vendor/` or `demo/` is still
/// the thing to review, so a place is judged from there down.
pub fn common_folder(files: &[String]) -> &str {
    let holds_all = |folder: &&str| files.iter().all(|file| below(file, folder).is_some());
    let common = upwards(files.first().map_or("", |first| split(first).0)).find(holds_all).unwrap_or_default();
    // A folder of workflows is a part of a project, and never the whole.
    let describes = |file: &String| {
        split(file).0 == common && manifest::ecosystem_of(file).is_some_and(|it| it != Ecosystem::Github)
    };
    if files.iter().any(describes) && !lies_in(common, &INSTALLED) { common } else { "" }
}
