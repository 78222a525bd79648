//! Joins each lockfile with the manifests that it serves, and sees where the two disagree.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::lock::{self, Entry, manifest_key};
use super::manifest::{self, Asked, Manifest};
use super::places::{below, common_folder, is_carried, is_incidental, upwards};
use super::{Document, join, split};
use crate::domain::{
    Dependency, Ecosystem, GapReason, Host, Inventory, Listing, Package, PackageId, Pin, Scanned, Shortfall, Sighting,
    Site, Source, Step, Untrusted,
};

/// A listing has to fit a frame.
const MAX_ENTRIES: usize = 20_000;
const MAX_CHECKSUMS: usize = 256;
/// Where a project names registries of its own.
const SETTINGS: [&str; 6] = [".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config.toml", "pyproject.toml", "uv.toml"];

type Read<'a> = &'a dyn Fn(&str) -> Result<Document, String>;

/// A lockfile, or a manifest that has none, with the manifests that it serves.
struct Group<'a> {
    ecosystem: Ecosystem,
    file: Document,
    entries: Vec<Entry>,
    manifests: Vec<&'a Manifest>,
}

/// `files` are the tree's, sorted. A package's users never use its lockfile or its development dependencies.
pub fn list_packages(files: &[String], read: Read, is_package: bool) -> Vec<Scanned> {
    let top = common_folder(files);
    let place = |path: &str| below(path, top).unwrap_or(path).to_owned();
    let is_used = |path: &&String| match is_package {
        true => split(path).0.is_empty() || (path.matches('/').count() == 1 && path.ends_with("/METADATA")),
        false => !is_carried(&place(path)),
    };
    let files: Vec<&str> = files.iter().filter(is_used).map(String::as_str).collect();
    let mut found = Vec::new();
    let mut unparsed = |path: &str, why: String| {
        let gap = Shortfall::new(Step::Files, GapReason::Unparsed, format!("{path}: {why}"));
        found.extend((!is_incidental(&place(path))).then_some(Scanned::Shortfall(gap)));
    };

    let mut manifests = read_manifests(&files, read, &mut unparsed);
    if is_package {
        manifests.retain(|manifest| !manifest.document.path.ends_with(".txt"));
        manifests.iter_mut().for_each(|manifest| manifest.asked.retain(|asked| !asked.development));
    }
    let mut groups = Vec::new();
    for &path in files.iter().filter(|_| !is_package) {
        let Some((ecosystem, reader)) = lock::reader(path) else {
            lock::UNREAD.contains(&split(path).1).then(|| unparsed(path, "this kind of lockfile is not read".into()));
            continue;
        };
        match read(path).and_then(|file| Ok((reader(&file)?, file))) {
            Ok((entries, _)) if entries.len() > MAX_ENTRIES => unparsed(path, "it lists too many packages".into()),
            Ok((entries, file)) => groups.push(Group { ecosystem, file, entries, manifests: Vec::new() }),
            Err(why) => unparsed(path, why),
        }
    }
    let mut alone = Vec::new();
    for manifest in manifests.iter().filter(|manifest| !manifest.asked.is_empty()) {
        let path = &manifest.document.path;
        let serves =
            |group: &Group, folder| group.ecosystem == manifest.ecosystem && split(&group.file.path).0 == folder;
        // A requirements file is its own lockfile, and a fixture is no member of the project around it.
        let is_member = |group: &Group| {
            let inside = below(path, split(&group.file.path).0).unwrap_or(path);
            !is_incidental(inside)
                || group.entries.iter().any(|e| e.source == Source::Local && e.name == manifest.owner)
        };
        let folder = upwards(split(path).0).find(|&folder| groups.iter().any(|g| serves(g, folder) && is_member(g)));
        match folder.filter(|_| !path.ends_with(".txt")) {
            Some(folder) => groups.iter_mut().filter(|g| serves(g, folder)).for_each(|g| g.manifests.push(manifest)),
            None => {
                let (ecosystem, file) = (manifest.ecosystem, manifest.document.clone());
                alone.push(Group { ecosystem, file, entries: Vec::new(), manifests: vec![manifest] });
            }
        }
    }
    // The lockfile of a folder that another one has as a dependency is never used.
    let carried: HashSet<String> = manifests.iter().flat_map(Manifest::local_folders).collect();
    let is_shadowed =
        |group: &Group| carried.contains(split(&group.file.path).0) && !split(&group.file.path).0.is_empty();
    let is_outer_locked = |group: &Group, all: &[Group]| {
        let above = |other: &Group| {
            below(split(&group.file.path).0, split(&other.file.path).0).is_some_and(|rest| !rest.is_empty())
        };
        all.iter().any(|other| other.ecosystem == group.ecosystem && above(other))
    };
    let unused: Vec<bool> = groups.iter().map(|group| is_shadowed(group) && is_outer_locked(group, &groups)).collect();
    for (group, is_unused) in groups.iter_mut().zip(unused) {
        if is_unused {
            group.entries.clear();
        }
    }
    for group in groups.into_iter().chain(alone) {
        let incidental = is_incidental(&place(&group.file.path));
        group.list(read, incidental, &mut found);
    }
    found
}

fn read_manifests(files: &[&str], read: Read, unparsed: &mut dyn FnMut(&str, String)) -> Vec<Manifest> {
    let mut open: BTreeMap<String, Ecosystem> =
        files.iter().filter_map(|&path| Some((path.to_owned(), manifest::ecosystem_of(path)?))).collect();
    let (mut manifests, mut seen) = (Vec::new(), HashSet::new());
    while let Some((path, ecosystem)) = open.pop_first() {
        match seen.insert(path.clone()).then(|| read(&path).and_then(|file| Manifest::read(ecosystem, file))) {
            Some(Ok(manifest)) => {
                for name in &manifest.includes {
                    match join(split(&path).0, name) {
                        Some(included) => drop(open.insert(included, ecosystem)),
                        None => unparsed(&path, format!("it includes {name}, which is outside the target")),
                    }
                }
                manifests.push(manifest);
            }
            // The survey names the manifests that keep a project from being built.
            Some(Err(why)) if manifest::ecosystem_of(&path).is_none() => unparsed(&path, why),
            Some(Err(_)) | None => {}
        }
    }
    manifests
}

impl Manifest {
    fn local_folders(&self) -> impl Iterator<Item = String> {
        let local = self.asked.iter().filter(|asked| asked.source == Source::Local && !asked.development);
        local.filter_map(|asked| join(split(&self.document.path).0, asked.spec.trim_start_matches("file:")))
    }
}

impl Group<'_> {
    fn list(self, read: Read, incidental: bool, found: &mut Vec<Scanned>) {
        let Self { ecosystem, file, mut entries, manifests } = self;
        let mut places: HashMap<String, usize> = HashMap::new();
        for (at, entry) in entries.iter().enumerate() {
            entry.keys.iter().for_each(|key| _ = places.entry(key.clone()).or_insert(at));
        }
        let locate = file.locator();
        let mut sites: Vec<Site> = entries.iter().map(|entry| locate(entry.at)).collect();
        let own = entries.iter().enumerate().filter(|(_, entry)| entry.direct);
        let mut direct: Vec<_> = own.map(|(at, _)| (at, sites[at].clone(), false)).collect();
        let (folder, locked) = (split(&file.path).0, entries.len());
        let replaced = |name: &str| manifests.iter().any(|manifest| manifest.replaces(name));

        for manifest in &manifests {
            let (locate, inside) = (manifest.document.locator(), below(&manifest.document.path, folder).unwrap_or(""));
            for asked in &manifest.asked {
                let at = match keys(asked, split(inside).0, &manifest.owner).iter().find_map(|key| places.get(key)) {
                    Some(&at) if entries[at].name == asked.name || asked.source != Source::Registry => at,
                    Some(&at) if entries[at].source == Source::Registry && !replaced(&asked.key) => {
                        entries[at].fault = Some(format!("{} is really {}", asked.key, entries[at].name));
                        at
                    }
                    Some(&at) => at,
                    None if asked.source == Source::Local => continue,
                    None => {
                        entries.push(unlocked(asked));
                        sites.push(locate(asked.at));
                        entries.len() - 1
                    }
                };
                let entry = &mut entries[at];
                let is_elsewhere = matches!(entry.source, Source::Git | Source::Url);
                if is_elsewhere && asked.source == Source::Registry && !replaced(&asked.key) {
                    let address = entry.addresses.first().map_or("", String::as_str);
                    entry.fault = Some(format!("{} {} is resolved to {address}", asked.key, asked.spec));
                } else if asked.source == Source::Url && entry.source == Source::Registry {
                    // It has the shape of a registry's address, but the manifest chose the host.
                    (entry.source, entry.fault) = (Source::Url, None);
                }
                entry.private |= asked.private;
                direct.push((at, locate(asked.at), asked.development));
            }
        }

        let members: HashSet<&str> = manifests.iter().map(|manifest| &*manifest.owner).collect();
        let number = |at: usize| u32::try_from(at).unwrap_or(u32::MAX);
        let package = |entry: &Entry| {
            // A member's own manifest says which of its dependencies are for development.
            let needs = entry.needs.iter().filter(|_| entry.source != Source::Local || !members.contains(&*entry.name));
            let needs = needs.filter_map(|keys| keys.iter().find_map(|key| places.get(key)).map(|&at| number(at)));
            let id = PackageId::lossy(ecosystem, &entry.name, &entry.version);
            Package { id, source: entry.source, needs: needs.collect() }
        };
        let dependency = |(at, site, development): (usize, Site, bool)| Dependency {
            package: number(at),
            site,
            configured: false,
            development: development || incidental,
        };
        let inventory = Inventory {
            packages: entries.iter().map(package).collect(),
            direct: direct.into_iter().map(dependency).collect(),
        };

        for (at, (entry, site)) in entries.iter().zip(&sites).enumerate() {
            let asked_at =
                || inventory.direct.iter().find(|direct| direct.package == number(at)).map_or(site, |d| &d.site);
            let address = entry.addresses.first().map_or("", String::as_str);
            let is_pinned = at < locked || !entry.checksums.is_empty();
            let sighting = match (&entry.fault, entry.source) {
                (Some(fault), _) if !replaced(&entry.name) => {
                    Sighting::new("deps/lockfile-mismatch", site.clone()).showing(fault)
                }
                (_, Source::Url) => Sighting::new("deps/url-dependency", asked_at().clone()).showing(address),
                (_, Source::Git) if is_pinned => {
                    Sighting::new("deps/git-dependency", asked_at().clone()).showing(address)
                }
                (_, Source::Git) => Sighting::new("deps/unpinned-git-dependency", asked_at().clone()).showing(address),
                _ => continue,
            };
            found.push(Scanned::Sighting(Sighting { incidental, ..sighting.of(inventory.packages[at].id.clone()) }));
        }

        let settings = upwards(folder).flat_map(|folder| SETTINGS.map(|name| read(&join(folder, name)?).ok()));
        let settings: String = settings.flatten().map(|file| registry_lines(&file)).collect();
        let pin = |(entry, site): (&Entry, Site)| {
            let urls = entry
                .addresses
                .iter()
                .filter(|_| entry.source == Source::Registry)
                .flat_map(|url| url::Url::parse(url));
            let mut hosts: Vec<Host> = urls.filter_map(|url| url.host_str().map(Host::lossy)).collect();
            hosts.dedup();
            let scope = entry.name.split_once('/').map(|(scope, _)| format!("{scope}:registry"));
            let private = entry.private || scope.is_some_and(|scope| settings.contains(&scope));
            hosts.retain(|host| !["/", ":", "\n", "\""].iter().any(|end| settings.contains(&format!("//{host}{end}"))));
            let checksums = entry.checksums.iter().filter(|_| entry.source == Source::Registry).take(MAX_CHECKSUMS);
            let checksums = checksums.map(|checksum| Untrusted::from(checksum.clone())).collect();
            Pin { site, development: entry.development || incidental, private, checksums, hosts }
        };
        let pins = entries.iter().zip(sites).map(pin).collect();
        if !entries.is_empty() {
            found.push(Scanned::Listing(Listing { file: Untrusted::new(&*file.path), inventory, pins }));
        }
    }
}

impl Manifest {
    /// Whether it sends a name, anywhere in the tree, to another package or out of the registry.
    fn replaces(&self, name: &str) -> bool {
        let is_replacement =
            |asked: &Asked| asked.name != asked.key || matches!(asked.source, Source::Git | Source::Url);
        self.asked.iter().any(|asked| (asked.key == name || asked.name == name) && is_replacement(asked))
    }
}

/// The keys under which the formats keep what a manifest asks for, the most exact first.
fn keys(asked: &Asked, folder: &str, owner: &str) -> Vec<String> {
    let Asked { key, name, spec, .. } = asked;
    let by_range = [format!("{key}@{spec}"), format!("{key}@npm:{spec}")];
    let by_place = upwards(folder).map(|folder| manifest_key(folder, key));
    [manifest_key(owner, name)].into_iter().chain(by_range).chain(by_place).chain([name.clone()]).collect()
}

fn unlocked(asked: &Asked) -> Entry {
    let mut entry = Entry::new(&asked.name, "", asked.source, asked.at);
    if asked.source == Source::Registry {
        (entry.version, entry.checksums) = (asked.exact.clone(), asked.checksums.clone());
    } else {
        entry.addresses.push(asked.spec.clone());
        entry.checksums.extend((!asked.exact.is_empty()).then(|| format!("sha1:{}", asked.exact)));
    }
    entry
}

fn registry_lines(settings: &Document) -> String {
    let names_registry = |line: &str| ["egistry", "index", "url"].iter().any(|word| line.contains(word));
    let lines = settings.lines().map(|(_, line)| line.trim()).filter(|line| !line.starts_with(['#', ';']));
    lines.filter(|line| names_registry(line)).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests;
