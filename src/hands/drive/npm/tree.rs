//! The installed tree. Names and versions come from the package manager's record of what it fetched, because a
//! package's manifest can claim to be any package.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::common::domain::{Dependency, Ecosystem, Inventory, Package, PackageId, Site, Source, Unit, Version};
use crate::common::ecosystem::npm::{NodeToolchain, tarball};
use crate::common::ecosystem::{
    Document, {self},
};
use crate::hands::drive::DriverContext;
use crate::hands::files;
use crate::hands::formats::npm;

/// The root comes first.
#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// Locations, links too, to places in `nodes`.
    places: HashMap<String, usize>,
    /// The locations of links that lead to no package.
    loose: BTreeSet<String>,
    pub npm_version: String,
}

pub struct Node {
    /// Relative to the unit.
    pub location: String,
    pub folder: PathBuf,
    pub manifest: Value,
    /// `None` for the project and its workspaces.
    pub package: Option<PackageId>,
    /// The registry's copy of its manifest, if that has hooks.
    pub in_registry: Value,
    pub is_unreadable: bool,
    /// It came inside the package that it is blamed on.
    is_bundled: bool,
    source: Source,
    record: Value,
    document: Option<Document>,
    has_gyp_file: bool,
}

impl Tree {
    /// The manifests that the unit came with, by folder.
    pub fn own_manifests(unit: &Unit) -> HashMap<PathBuf, Document> {
        let read = |folder: &str| {
            Some((files::in_project(folder), files::document(&ecosystem::join(folder, "package.json")?).ok()?))
        };
        [&unit.folder].into_iter().chain(&unit.covers).filter_map(|folder| read(folder.text())).collect()
    }

    pub fn read(context: &DriverContext, records: &Map<String, Value>, mut own: HashMap<PathBuf, Document>) -> Self {
        let root = read_json(&context.workspace.path("package.json"));
        let is_member = npm::membership(&root, &|name| context.workspace.document(name));
        let by_path: BTreeSet<String> =
            npm::dependencies(&root).filter_map(|(_, spec)| ecosystem::join("", spec.strip_prefix("file:")?)).collect();
        let npm_version = context
            .toolchains
            .get::<NodeToolchain>()
            .into_iter()
            .map(|node| read_json(&Path::new(&node.npm).join("package.json")));
        let mut tree = Self {
            npm_version: npm_version.filter_map(|npm| npm["version"].as_str().map(String::from)).collect(),
            ..Self::default()
        };

        let is_link = |record: &Value| record["link"] == true;
        for (location, record) in
            [(&String::new(), &Value::Null)].into_iter().chain(records.iter().filter(|(_, record)| !is_link(record)))
        {
            let Ok(folder) = context.workspace.path(location).canonicalize() else { continue };
            let is_installed = location.split('/').any(|part| part == "node_modules");
            let resolved = record["resolved"].as_str().unwrap_or_default();
            let source = match resolved.split(['+', ':']).next() {
                _ if !is_installed => Source::Local,
                Some("git") => Source::Git,
                Some("file") => Source::Local,
                Some("url") => Source::Url,
                _ => Source::Registry,
            };
            let document = own.remove(&folder);
            let document = if !by_path.contains(location) || is_member(location) { document } else { None };
            // A bundled package names itself, so its carrier answers for it. A lockfile may leave out the addresses of
            // the packages that were fetched, but not their checksums.
            let was_fetched = !resolved.is_empty() || (record["integrity"].is_string() && record["inBundle"] != true);
            let outer = if was_fetched {
                None
            } else {
                location.rsplit_once("/node_modules/").and_then(|(outer, _)| tree.places.get(outer))
            };
            let carrier = outer.and_then(|&outer| tree.nodes[outer].package.clone());
            let is_bundled = carrier.is_some();
            let package = carrier
                .or_else(|| (document.is_none() && !location.is_empty()).then(|| identify(location, record, source)));
            let (manifest, has_gyp_file) =
                (read_json(&folder.join("package.json")), folder.join("binding.gyp").exists());
            tree.places.insert(location.clone(), tree.nodes.len());
            tree.nodes.push(Node {
                location: location.clone(),
                in_registry: Value::Null,
                is_unreadable: manifest.is_null() && folder.join("package.json").exists(),
                is_bundled,
                folder,
                manifest,
                package,
                source,
                record: record.clone(),
                document,
                has_gyp_file,
            });
        }
        for (location, record) in records.iter().filter(|(_, record)| is_link(record)) {
            let target = record["resolved"].as_str().and_then(|target| tree.places.get(target)).copied();
            if target.is_none() {
                tree.loose.insert(location.clone());
            }
            tree.places.extend(target.map(|target| (location.clone(), target)));
        }
        tree
    }

    fn find(&self, from: &Node, name: &str) -> Option<usize> {
        npm::lookup_folders(&from.location, name).iter().find_map(|location| self.places.get(location)).copied()
    }

    /// Each name that a node asks for, with the node that it gets.
    fn edges<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = (&'a str, usize)> {
        npm::dependencies(node.asks()).filter_map(|(name, _)| Some((name, self.find(node, name)?)))
    }

    pub fn inventory(&self, context: &mut DriverContext) -> Inventory {
        let packages = self
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| !node.is_bundled)
            .filter_map(|(at, node)| Some((at, node, node.package.as_ref()?)));
        let numbers: HashMap<usize, u32> = packages.clone().map(|(at, ..)| at).zip(0..).collect();
        let mut inventory = Inventory::default();
        for (_, node, id) in packages {
            context.assign(node.folder.clone(), id.clone(), !node.location.contains("node_modules/"));
            let needs = self.edges(node).filter_map(|(_, at)| numbers.get(&at).copied()).collect();
            inventory.packages.push(Package { id: id.clone(), source: node.source, needs });
        }
        for (node, document) in self.nodes.iter().filter_map(|node| Some((node, node.document.as_ref()?))) {
            let entries = node.folder.read_dir().into_iter().flatten().flatten();
            let beside: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
            for (name, &package) in self.edges(node).filter_map(|(name, at)| Some((name, numbers.get(&at)?))) {
                let configured = npm::has_settings_for(name, &node.manifest, &beside);
                inventory.direct.push(Dependency {
                    package,
                    site: npm::key_site(document, &npm::SECTIONS, name),
                    configured,
                    development: node.manifest["dependencies"].get(name).is_none()
                        && node.manifest["devDependencies"].get(name).is_some(),
                });
            }
        }
        inventory
    }

    /// What the project asks for and did not get. A setting that npm obeyed would otherwise hide it.
    pub fn absent_dependencies(&self) -> Vec<&str> {
        let mut absent = BTreeSet::new();
        for node in self.nodes.iter().filter(|node| node.is_own()) {
            let sections = npm::SECTIONS[..2].iter().filter_map(|section| node.manifest[section].as_object());
            let asked = sections.flat_map(|names| names.keys()).map(String::as_str);
            let required = asked.filter(|name| node.manifest["optionalDependencies"].get(name).is_none());
            absent.extend(required.filter(|name| !self.provides(node, name)));
        }
        Vec::from_iter(absent)
    }

    /// Whether a node gets a package under this name, or a link to a folder that only the build makes.
    pub fn provides(&self, node: &Node, name: &str) -> bool {
        let is_loose_link = || {
            let spec = npm::dependencies(&node.manifest).find(|(key, _)| *key == name).map_or("", |(_, spec)| spec);
            (spec.starts_with("link:") || spec.starts_with("workspace:"))
                && npm::lookup_folders(&node.location, name).iter().any(|place| self.loose.contains(place))
        };
        self.find(node, name).is_some() || is_loose_link()
    }

    /// The locations of the nodes that only an `optionalDependencies` entry leads to.
    pub fn optional_locations(&self) -> HashSet<&str> {
        let mut optional: HashSet<&str> = self.nodes.iter().map(|node| &*node.location).collect();
        let mut open: Vec<&Node> = self.nodes.iter().filter(|node| node.is_own()).collect();
        while let Some(node) = open.pop() {
            if optional.remove(&*node.location) {
                let required =
                    self.edges(node).filter(|(name, _)| node.asks()["optionalDependencies"].get(name).is_none());
                open.extend(required.map(|(_, at)| &self.nodes[at]));
            }
        }
        // What nothing leads to was installed for a reason that is not known here.
        let reached: HashSet<usize> = self.nodes.iter().flat_map(|node| self.edges(node)).map(|(_, at)| at).collect();
        optional.retain(|location| self.places.get(*location).is_some_and(|at| reached.contains(at)));
        optional
    }

    /// Each node after those that it depends on, and the root last.
    pub fn in_install_order(&self) -> Vec<&Node> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.nodes.len()]);
        let mut open: Vec<(usize, bool)> = (0..self.nodes.len()).map(|at| (at, false)).collect();
        while let Some((at, ready)) = open.pop() {
            if ready {
                order.push(&self.nodes[at]);
            } else if !std::mem::replace(&mut seen[at], true) {
                open.push((at, true));
                open.extend(self.edges(&self.nodes[at]).map(|(_, needed)| (needed, false)));
            }
        }
        order
    }
}

fn identify(location: &str, record: &Value, source: Source) -> PackageId {
    let path = match record["resolved"].as_str() {
        Some(url) if source == Source::Registry => url.split(['?', '#']).next(),
        _ => None,
    };
    if let Some((name, version)) = path.and_then(tarball) {
        return PackageId::lossy(Ecosystem::Npm, name.as_str(), version.as_str());
    }
    let folder = location.rsplit_once("node_modules/").map_or(ecosystem::split(location).1, |(_, name)| name);
    // Under an alias, the record has the real name. A git dependency could put any name there.
    let name = if source == Source::Git { folder } else { record["name"].as_str().unwrap_or(folder) };
    PackageId::lossy(Ecosystem::Npm, name, record["version"].as_str().unwrap_or_default())
}

impl Node {
    pub fn is_own(&self) -> bool {
        self.package.is_none()
    }

    /// What lists its dependencies.
    fn asks(&self) -> &Value {
        if self.record.is_null() { &self.manifest } else { &self.record }
    }

    /// What a lockfile calls it. For a bundled package, that is not the package that it is blamed on.
    pub fn installed_as(&self) -> Option<PackageId> {
        if !self.is_bundled {
            return self.package.clone();
        }
        Some(PackageId::lossy(Ecosystem::Npm, self.manifest["name"].as_str()?, self.manifest["version"].as_str()?))
    }

    pub fn hooks(&self) -> Vec<(&'static str, String)> {
        // pnpm and Yarn install a copy of a local folder.
        let is_copy = self.record["resolved"] == "file:";
        let from_source = self.source == Source::Git || is_copy || !self.location.contains("node_modules/");
        let mut hooks = npm::hooks(&self.in_registry, false, false);
        let own = npm::hooks(&self.manifest, from_source, self.has_gyp_file);
        hooks.retain(|hook| !own.contains(hook));
        [own, hooks].concat()
    }

    /// The package and its version, if the registry says that it has hooks.
    pub fn with_registry_hooks(&self) -> Option<(PackageId, Version)> {
        let listed = self.source == Source::Registry && !self.is_bundled && self.record["hasInstallScript"] == true;
        if listed { self.package.clone().and_then(|package| Some((package.clone(), package.version?))) } else { None }
    }

    pub fn script_site(&self, event: &str) -> Option<Site> {
        self.document.as_ref().map(|document| npm::key_site(document, &["scripts"], event))
    }
}

/// Null if it cannot be read.
pub fn read_json(path: &Path) -> Value {
    files::text(path).ok().and_then(|text| npm::parse(&Document { path: String::new(), text }).ok()).unwrap_or_default()
}
