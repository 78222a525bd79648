//! What `cargo metadata` says of a workspace, and whose code each of cargo's children runs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use cargo_metadata::{DependencyKind, Package, Target};

use super::libraries::Libraries;
use crate::common::domain::{
    Dependency, Ecosystem, Inventory, Origin, Outcome, Owner, PackageId, Site, Source, Tool, {self},
};
use crate::common::ecosystem::Document;
use crate::common::wire::PROJECT;
use crate::hands::drive::DriverContext;
use crate::hands::drive::uninstalled::{Code, Uninstalled};
use crate::hands::files;
use crate::hands::formats::{cargo, lock};
use crate::hands::parsers::Metadata;
use crate::hands::tracer::{Exec, Label};

pub struct Workspace {
    root: PathBuf,
    pub has_library: bool,
    pub libraries: Libraries,
    /// By folder.
    crates: BTreeMap<PathBuf, Crate>,
    /// The folders of the crates whose compilation has started.
    compiled: HashSet<PathBuf>,
    /// The line of the project's settings that names a wrapper, linker or runner.
    settings: Option<Site>,
}

struct Crate {
    /// As `cargo tree` starts its line.
    name: String,
    origin: Origin,
    build_script: Option<Origin>,
    /// If it is a proc macro, the folders of the crates that use it.
    users: Vec<PathBuf>,
}

fn document(path: &Path) -> Option<Document> {
    files::document(path.strip_prefix(PROJECT).ok()?.to_str()?).ok()
}

fn folder_of(package: &Package) -> PathBuf {
    package.manifest_path.parent().unwrap_or(&package.manifest_path).into()
}

fn id(package: &Package) -> PackageId {
    PackageId::lossy(Ecosystem::Cargo, &package.name, &package.version.to_string())
}

/// The crates that the lockfile has and this build has not. Cargo locks those of every system, and those behind every
/// feature of the workspace. `mirror` is the gateway's address for the main registry.
pub fn unbuilt(metadata: &Metadata, mirror: &str) -> Vec<Uninstalled> {
    let built: HashSet<PackageId> = metadata.packages.iter().map(id).collect();
    let members = metadata.workspace_packages();
    let direct: HashSet<&str> =
        members.iter().flat_map(|member| &member.dependencies).map(|asked| &*asked.name).collect();
    let is_vendored =
        metadata.packages.iter().any(|package| package.source.is_some() && package.manifest_path.starts_with(PROJECT));
    let lockfile = document(metadata.workspace_root.join("Cargo.lock").as_ref());
    let mut unbuilt = Vec::new();
    for entry in lockfile.and_then(|file| lock::entries(&file).ok()).unwrap_or_default() {
        let package = PackageId::lossy(Ecosystem::Cargo, &entry.name, &entry.version);
        if built.contains(&package) {
            continue;
        }
        let code = match entry.source {
            Source::Local => Code::InTarget,
            _ if is_vendored => Code::InTarget,
            Source::Registry if !entry.private => {
                Code::Archive(format!("{mirror}crates/{}/{}/download", entry.name, entry.version))
            }
            _ => Code::Unread,
        };
        unbuilt.push(Uninstalled { package, is_direct: direct.contains(&*entry.name), code });
    }
    unbuilt
}

impl Workspace {
    pub fn new(settings: Option<Site>) -> Self {
        Self {
            root: PathBuf::new(),
            has_library: false,
            libraries: Libraries::default(),
            crates: BTreeMap::new(),
            compiled: HashSet::new(),
            settings,
        }
    }

    pub fn learn(&mut self, metadata: &Metadata, context: &mut DriverContext) -> Inventory {
        self.root = metadata.workspace_root.clone().into();
        let is_member = |package: &Package| metadata.workspace_members.contains(&package.id);
        let is_library = |target: &Target| {
            !(target.is_bin()
                || target.is_test()
                || target.is_example()
                || target.is_bench()
                || target.is_custom_build())
        };
        self.has_library = metadata.workspace_packages().iter().flat_map(|member| &member.targets).any(is_library);
        for package in &metadata.packages {
            let folder = folder_of(package);
            let is_macro = package.targets.iter().any(|target| target.is_proc_macro());
            let nodes = metadata
                .resolve
                .iter()
                .flat_map(|resolve| &resolve.nodes)
                .filter(|node| is_macro && node.dependencies.contains(&package.id));
            let users = nodes.map(|node| folder_of(&metadata[&node.id])).collect();
            let origin = |file: &Path| {
                if is_member(package) {
                    document(file).map_or(Origin::Unit(None), |file| Origin::Project(file.site_at(0)))
                } else {
                    Origin::Package(id(package))
                }
            };
            let script = package.targets.iter().find(|target| target.is_custom_build());
            let build_script = script.map(|script| origin(script.src_path.as_ref()));
            if !is_member(package) {
                context.assign(folder.clone(), id(package), folder.starts_with(PROJECT));
            }
            let name = format!("{} v{} ", package.name, package.version);
            self.crates
                .insert(folder, Crate { name, origin: origin(package.manifest_path.as_ref()), build_script, users });
        }

        let nodes: HashMap<_, _> =
            metadata.resolve.iter().flat_map(|resolve| &resolve.nodes).map(|node| (&node.id, node)).collect();
        let (members, others): (Vec<&Package>, Vec<&Package>) =
            metadata.packages.iter().partition(|package| is_member(package));
        let places: HashMap<_, u32> = others.iter().map(|package| &package.id).zip(0..).collect();
        let needs = |package: &Package| -> Vec<u32> {
            nodes
                .get(&package.id)
                .into_iter()
                .flat_map(|node| &node.dependencies)
                .filter_map(|id| places.get(id).copied())
                .collect()
        };
        let describe = |package: &&Package| {
            let source = package
                .source
                .as_ref()
                .map_or(Source::Local, |s| if s.repr.starts_with("git+") { Source::Git } else { Source::Registry });
            domain::Package { id: id(package), source, needs: needs(package) }
        };
        let mut inventory = Inventory { packages: others.iter().map(describe).collect(), direct: Vec::new() };
        for (member, manifest) in
            members.iter().filter_map(|member| Some((member, document(member.manifest_path.as_ref())?)))
        {
            let resolved = needs(member);
            for asked in &member.dependencies {
                let fits = |&at: &u32| {
                    others[at as usize].name.as_str() == asked.name && asked.req.matches(&others[at as usize].version)
                };
                let by_name = || resolved.iter().copied().find(|&at| others[at as usize].name.as_str() == asked.name);
                if let Some(package) = resolved.iter().copied().find(fits).or_else(by_name) {
                    let site = cargo::dependency_site(&manifest, asked.rename.as_ref().unwrap_or(&asked.name));
                    inventory.direct.push(Dependency {
                        package,
                        site,
                        configured: context.workspace.path(&format!(".{}", asked.name)).exists(),
                        development: asked.kind == DependencyKind::Development,
                    });
                }
            }
        }
        inventory
    }

    pub fn knows(&self, folder: &Path) -> bool {
        self.crates.contains_key(folder)
    }

    /// Each build script that has not started, and each proc macro that no compilation has used.
    pub fn unrun_hooks(&self, started: &[(Origin, Outcome)]) -> impl Iterator<Item = (&str, &Origin)> {
        self.crates.values().filter_map(move |known| {
            let script =
                known.build_script.as_ref().filter(|script| !started.iter().any(|(origin, _)| origin == *script));
            let is_unused = !known.users.is_empty() && !known.users.iter().any(|user| self.compiled.contains(user));
            Some((&*known.name, script.or(is_unused.then_some(&known.origin))?))
        })
    }

    /// Cargo picks each child's folder and arguments. Its variables are no guide: a build script can set those.
    pub fn label(&mut self, exec: &Exec) -> Label {
        let in_target = exec.program.starts_with(super::TARGET);
        if in_target && exec.name().starts_with("build-script-") {
            let origin = self.crates.get(&exec.folder).and_then(|known| known.build_script.clone());
            return Label::Hook(origin.unwrap_or(Origin::Unit(None)));
        }
        if in_target || exec.name() == "rustdoc" {
            return Label::Code(Origin::Unit(None));
        }
        let folder = self.compiled_by(exec);
        let compiled = folder.as_ref().and_then(|folder| self.crates.get(folder)).map(|known| &known.origin);
        if let Some((origin, folder)) = compiled.zip(folder.as_ref()) {
            self.libraries.note(exec, Owner::of(origin.package()), folder);
        }
        if !exec.arguments.iter().any(|word| word.starts_with("build_script_")) {
            self.compiled.extend(folder);
        }
        let library = cargo::macro_library(&exec.arguments).zip(compiled.cloned());
        let chosen_by_project = self.settings.clone().map_or(Origin::Unit(None), Origin::Project);
        match (exec.tool, compiled) {
            (Some(Tool::Rustc), Some(origin)) => Label::Compiler(origin.clone(), library),
            _ => Label::Compiler(chosen_by_project, library),
        }
    }

    /// A downloaded crate is compiled in its own folder, and a local one in the workspace's.
    fn compiled_by(&self, exec: &Exec) -> Option<PathBuf> {
        if exec.folder != self.root {
            return Some(exec.folder.clone());
        }
        let source = exec.folder.join(exec.arguments.iter().find(|argument| argument.ends_with(".rs"))?);
        source.canonicalize().ok()?.ancestors().find(|folder| self.knows(folder)).map(PathBuf::from)
    }
}
