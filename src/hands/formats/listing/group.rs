//! Joins one lockfile with the manifests that it serves, and sees where the two disagree.

use std::collections::{HashMap, HashSet};

use crate::common::domain::{
    Dependency, Ecosystem, Host, Inventory, Listing, Package, PackageId, Pin, Scanned, Site, Source, StaticMatch,
    TreePath, Untrusted,
};
use crate::common::ecosystem::places::{below, upwards};
use crate::common::ecosystem::{Document, Resolution, join, split};
use crate::common::rules::RuleId;
use crate::hands::formats;
use crate::hands::formats::lock::{Entry, manifest_key};
use crate::hands::formats::manifest::{Asked, Manifest};
use crate::hands::formats::{FormatError, ReadFile};

/// A listing has to fit a frame.
const MAX_BYTES: usize = 15 << 20;
const MAX_CHECKSUMS: usize = 256;
/// The most entries under one key that are tried.
const MAX_NAMESAKES: usize = 64;

/// A lockfile, or a manifest that has none, with the manifests that it serves.
pub struct Group<'a> {
    pub ecosystem: Ecosystem,
    pub file: Document,
    pub entries: Vec<Entry>,
    pub manifests: Vec<&'a Manifest>,
}

/// The entries under each key.
type Places = HashMap<String, Vec<usize>>;

impl Group<'_> {
    /// `incidental` says that it lies among tests or examples.
    pub fn list(mut self, read: ReadFile, incidental: bool, found: &mut Vec<Scanned>) -> Result<(), FormatError> {
        let mut places = Places::new();
        for (at, entry) in self.entries.iter().enumerate() {
            entry.keys.iter().for_each(|key| places.entry(key.clone()).or_default().push(at));
        }
        let mut sites: Vec<Site> = self.entries.iter().map(|entry| entry.at).map(self.file.locator()).collect();
        // Names that a manifest sends, anywhere in the tree, to another version, package or place.
        let replaced: HashSet<String> = self.manifests.iter().flat_map(|manifest| manifest.replaced()).collect();
        let mut direct = self.link(&places, &replaced, &mut sites);
        direct.iter_mut().for_each(|direct| direct.development |= incidental);

        let members: HashSet<&str> = self.manifests.iter().map(|manifest| &*manifest.owner).collect();
        let package = |entry: &Entry| {
            // A member's own manifest says which of its dependencies are for development.
            let is_member = entry.source == Source::Local && members.contains(&*entry.name);
            let needs = if is_member { &[][..] } else { &entry.needs };
            let needs = needs.iter().filter_map(|keys| keys.iter().find_map(|key| places.get(key)));
            let needs = needs.flat_map(|namesakes| namesakes.iter().take(self.forks()).copied().map(number));
            Package {
                id: PackageId::lossy(self.ecosystem, &entry.name, &entry.version),
                source: entry.source,
                needs: needs.collect(),
            }
        };
        let mut packages: Vec<Package> = self.entries.iter().map(package).collect();

        let asked_at: HashMap<u32, &Site> = direct.iter().rev().map(|direct| (direct.package, &direct.site)).collect();
        for (at, (entry, package)) in self.entries.iter().zip(&packages).enumerate() {
            let (site, address) = (
                asked_at.get(&number(at)).copied().unwrap_or(&sites[at]),
                entry.addresses.first().map_or("", String::as_str),
            );
            let is_pinned = !entry.checksums.is_empty()
                || address.split(|c: char| !c.is_ascii_hexdigit()).any(|run| run.len() >= 40);
            let (rule, site, detail) = match (&entry.fault, entry.source) {
                (Some(fault), _) if !replaced.contains(&entry.name) => {
                    (RuleId::DepsLockfileMismatch, &sites[at], &**fault)
                }
                (_, Source::Url) => (RuleId::DepsUrlDependency, site, address),
                (_, Source::Git) if is_pinned => (RuleId::DepsGitDependency, site, address),
                (_, Source::Git) => (RuleId::DepsUnpinnedGitDependency, site, address),
                _ => continue,
            };
            let static_match = StaticMatch::new(rule, site.clone()).showing(detail).of(package.id.clone());
            found.push(Scanned::StaticMatch(StaticMatch { incidental, ..static_match }));
        }

        let mut unnamed = None;
        for (entry, package) in
            self.entries.iter().zip(&mut packages).filter(|(entry, _)| entry.source == Source::Registry)
        {
            if package.id.name.as_str() != entry.name || (package.id.version.is_none() && !entry.version.is_empty()) {
                (package.source, unnamed) = (Source::Url, Some(entry));
            }
        }
        let settings = upwards(split(&self.file.path).0).flat_map(|folder| {
            formats::all().flat_map(|of| of.names().registry_settings).map(move |name| read(&join(folder, name)?).ok())
        });
        let settings: String = settings.flatten().map(|file| registry_lines(&file)).collect();
        let pins =
            self.entries.iter().zip(sites).map(|(entry, site)| pin(entry, site, &settings, incidental)).collect();
        let listing =
            Listing { file: TreePath::new(&*self.file.path).shown(), inventory: Inventory { packages, direct }, pins };
        if serde_json::to_vec(&listing).is_ok_and(|frame| frame.len() > MAX_BYTES) {
            return Err(FormatError::invalid("it lists too many packages"));
        }
        if !self.entries.is_empty() {
            found.push(Scanned::Listing(listing));
        }
        unnamed.map_or(Ok(()), |entry| {
            Err(FormatError::Invalid(format!("`{} {}` is no valid name and version", entry.name, entry.version)))
        })
    }

    /// How many entries one request can lead to. A Python lockfile holds a version for each system and interpreter.
    fn forks(&self) -> usize {
        match self.ecosystem.facts().resolution {
            Resolution::Environment { .. } => MAX_NAMESAKES,
            Resolution::Lockfile => 1,
        }
    }

    /// Finds the entry for all that the manifests ask for. What the lockfile does not satisfy gets an entry of its
    /// own, since a package manager would resolve it anew.
    fn link(&mut self, places: &Places, replaced: &HashSet<String>, sites: &mut Vec<Site>) -> Vec<Dependency> {
        let dependency =
            |at, site, development| Dependency { package: number(at), site, configured: false, development };
        // A lockfile that comes alone still lists the project's own packages.
        let is_root = |entry: &Entry| entry.direct || (entry.source == Source::Local && self.manifests.is_empty());
        let own = self.entries.iter().enumerate().filter(|(_, entry)| is_root(entry));
        let mut own: Vec<_> = own.map(|(at, entry)| dependency(at, sites[at].clone(), entry.development)).collect();
        let mut direct = Vec::new();
        // pnpm and uv note their overrides in the lockfile.
        let has_overrides = self.file.text.contains("\noverrides");
        for manifest in &self.manifests {
            let locate = manifest.document.locator();
            let folder = split(below(&manifest.document.path, split(&self.file.path).0).unwrap_or_default()).0;
            for asked in &manifest.asked {
                let namesakes =
                    keys(asked, folder).iter().find_map(|key| places.get(key)).map_or(&[][..], Vec::as_slice);
                let is_replaced = replaced.contains(&asked.key) || asked.spec.starts_with("catalog:");
                let satisfies = |entry: &Entry| {
                    entry.source == asked.source
                        && (asked.source != Source::Registry || asked.admits(self.ecosystem, &entry.version))
                };
                let stands_in = |entry: &Entry| match (asked.source, entry.source) {
                    (Source::Registry, Source::Registry) => is_replaced || has_overrides || entry.name != asked.name,
                    (_, Source::Registry) => entry.addresses.contains(&asked.spec),
                    _ => true,
                };
                let find = |fits: &dyn Fn(&Entry) -> bool| -> Vec<usize> {
                    let tried = namesakes.iter().take(MAX_NAMESAKES).copied();
                    tried.filter(|&at| fits(&self.entries[at])).take(self.forks()).collect()
                };
                let mut found = find(&satisfies);
                if found.is_empty() {
                    found = find(&stands_in);
                }
                if found.is_empty() && asked.source != Source::Local {
                    found.push(self.entries.len());
                    self.entries.push(unlocked(asked));
                    sites.push(locate(asked.at));
                }
                for at in found {
                    compare(asked, &mut self.entries[at], is_replaced);
                    direct.push(dependency(at, locate(asked.at), asked.development));
                }
            }
        }
        // A manifest knows better than its lockfile whether only development needs a package.
        let asked: HashSet<u32> = direct.iter().map(|direct| direct.package).collect();
        own.retain(|root| !asked.contains(&root.package));
        own.into_iter().chain(direct).collect()
    }
}

fn number(at: usize) -> u32 {
    u32::try_from(at).unwrap_or(u32::MAX)
}

fn compare(asked: &Asked, entry: &mut Entry, is_replaced: bool) {
    entry.private |= asked.private;
    match (asked.source, entry.source) {
        (Source::Registry, _) if is_replaced && entry.name != asked.name => entry.fault = None,
        (Source::Registry, _) if is_replaced => {}
        (Source::Registry, Source::Registry) if entry.name != asked.name => {
            entry.fault = Some(format!("{} is really {}", asked.key, entry.name));
        }
        (Source::Registry, Source::Git | Source::Url) => entry.misdirected(),
        // It has the shape of a registry's address, but the manifest chose the host.
        (Source::Url, Source::Registry) => (entry.source, entry.fault) = (Source::Url, None),
        _ => {}
    }
}

/// The keys under which the formats keep what a manifest asks for, the most exact first.
fn keys(asked: &Asked, folder: &str) -> Vec<String> {
    let Asked { key, name, spec, .. } = asked;
    let by_place = upwards(folder).map(|folder| manifest_key(folder, key));
    [format!("{key}@{spec}"), format!("{key}@npm:{spec}")].into_iter().chain(by_place).chain([name.clone()]).collect()
}

fn unlocked(asked: &Asked) -> Entry {
    let mut entry = Entry::new(&asked.name, "", asked.source, asked.at);
    if asked.source == Source::Registry {
        (entry.version, entry.checksums) = (asked.exact.clone(), asked.checksums.clone());
    } else {
        entry.addresses.push(asked.spec.clone());
        if !asked.exact.is_empty() {
            entry.checksums.push(format!("sha1:{}", asked.exact));
        }
    }
    entry
}

/// `settings` are the lines in which the project names registries.
fn pin(entry: &Entry, site: Site, settings: &str, incidental: bool) -> Pin {
    let (addresses, checksums): (&[String], &[String]) =
        if entry.source == Source::Registry { (&entry.addresses, &entry.checksums) } else { (&[], &[]) };
    let urls = addresses.iter().flat_map(|url| url::Url::parse(url));
    let mut hosts: Vec<Host> = urls.filter_map(|url| url.host_str().map(Host::lossy)).collect();
    hosts.dedup();
    hosts.retain(|host| !["/", ":", "\n", "\""].iter().any(|end| settings.contains(&format!("//{host}{end}"))));
    let scope = entry.name.split_once('/').map(|(scope, _)| format!("{scope}:registry"));
    let private = entry.private || scope.is_some_and(|scope| settings.contains(&scope));
    let checksums = checksums.iter().take(MAX_CHECKSUMS).cloned().map(Untrusted::verbatim).collect();
    Pin { site, development: entry.development || incidental, private, checksums, hosts }
}

fn registry_lines(settings: &Document) -> String {
    let names_registry = |line: &str| ["egistry", "index", "url"].iter().any(|word| line.contains(word));
    let lines = settings.lines().map(|(_, line)| line.trim()).filter(|line| !line.starts_with(['#', ';']));
    lines.filter(|line| names_registry(line)).flat_map(|line| [line, "\n"]).collect()
}
