//! npm, pnpm and Yarn. They install with scripts off; the hands then run each hook themselves, so that
//! no setting of the project's or default of the package manager's can keep one from running.

mod absent;
mod install;
mod other;
mod records;
mod run;
mod script;
mod tree;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use self::other::Other;
use self::tree::{Node, Tree};
use super::probe::{Loader, Subject};
use super::{Bench, Driver, uninstalled};
use crate::domain::{
    Ecosystem, Failure, GapReason, NodeToolchain, Notice, Outcome, PackageId, Shortfall, Source, Step, Unit,
};
use crate::ecosystem::lock::Entry;
use crate::ecosystem::managers;
use crate::ecosystem::places::below;
use crate::ecosystem::{Document, PROBE, entries, npm};
use crate::hands::files;
use crate::hands::tracer::Job;
use crate::wire::Mirrors;

pub struct Npm {
    unit: Unit,
    node: NodeToolchain,
    registry: String,
    npmrc: Option<Document>,
    /// The project's package manager, unless that is npm.
    other: Option<Other>,
    /// Read before any foreign code has run, so that no hook can remove another.
    tree: Tree,
}

pub fn probe(bench: &Bench) -> Result<Job> {
    let node = bench.toolchains.node.as_ref().context("no Node")?;
    Ok(bench.job([
        &node.node,
        &format!("{}/bin/npm-cli.js", node.npm),
        "view",
        PROBE,
        "--fetch-retries=0",
        "--no-update-notifier",
    ]))
}

/// Null if it cannot be read.
fn read_json(path: &Path) -> Value {
    files::text(path).ok().and_then(|text| npm::parse(&Document { path: String::new(), text }).ok()).unwrap_or_default()
}

fn lockfile(bench: &Bench) -> Option<Value> {
    npm::parse(&npm::LOCKFILES.iter().find_map(|name| bench.document(name))?).ok()
}

impl Npm {
    pub fn new(bench: &Bench, unit: Unit, mirrors: Mirrors) -> Result<Self> {
        let node = bench.toolchains.node.clone().context("no Node")?;
        Ok(Self {
            unit,
            node,
            registry: mirrors.main,
            npmrc: bench.document(".npmrc"),
            other: None,
            tree: Tree::default(),
        })
    }

    /// Names a registry that the project's settings ask for in vain.
    fn name_own_registry(&self, bench: &mut Bench) {
        let of_other = self.other.as_ref().and_then(|other| other.own_registry(bench));
        let own = of_other.or_else(|| Some(npm::setting(self.npmrc.as_ref()?, "registry")?.0));
        if let Some(registry) = own.filter(|url| !bench.is_registry(url)) {
            let detail = format!("{registry}; the operator's registry was used instead");
            bench.gap(Shortfall::new(Step::Packages, GapReason::UnknownSource, detail));
        }
    }

    /// What lies where, in the form of npm's own record.
    fn records(&self, bench: &Bench) -> serde_json::Map<String, Value> {
        let Some(other) = &self.other else {
            let installed = read_json(&bench.path("node_modules/.package-lock.json"));
            return installed["packages"].as_object().cloned().unwrap_or_default();
        };
        let is_member = npm::membership(&read_json(&bench.path("package.json")), &|name| bench.document(name));
        let covered = self.unit.covers.iter().filter_map(|folder| below(folder.expose(), &bench.folder));
        let members: Vec<String> = covered.filter(|folder| is_member(folder)).map(String::from).collect();
        records::records(&bench.path(""), &members, &other.locked(bench), other.manager)
    }

    /// The versions in the lockfile of pnpm or Yarn.
    fn versions(&self, bench: &Bench) -> BTreeSet<(String, String)> {
        let entries = self.other.iter().flat_map(|other| other.locked(bench));
        entries
            .filter(|entry| entry.source != Source::Local)
            .map(|Entry { name, version, .. }| (name, version))
            .collect()
    }

    /// npm runs the hooks in the registry's copy of a manifest, which need not be those in the package.
    fn add_registry_hooks(&mut self, bench: &mut Bench) {
        #[derive(Deserialize)]
        struct Page {
            versions: HashMap<String, Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            #[serde(default)]
            scripts: Value,
        }
        for node in &mut self.tree.nodes {
            let Some((package, version)) = node.with_registry_hooks() else { continue };
            let page = bench
                .get(format!("{}{}", self.registry, package.name))
                .and_then(|page| serde_json::from_slice::<Page>(&page).ok());
            match page.and_then(|mut page| page.versions.remove(version.as_str())) {
                Some(listed) => node.in_registry = json!({ "scripts": listed.scripts }),
                None => bench.gap(
                    Shortfall::new(Step::Fetch, GapReason::Unavailable, "the registry's list of its hooks")
                        .of(Some(package)),
                ),
            }
        }
    }
}

impl Driver for Npm {
    fn fetch(&mut self, bench: &mut Bench) -> Result<Outcome> {
        bench.check_pin(bench.nearest(&[".nvmrc", ".node-version"]).map(|pin| pin.text), &self.node.version);
        if let Some(choice) = managers::choose(&read_json(&bench.path("package.json")), &|name| bench.document(name)) {
            self.other = Other::get(self, bench, choice)?;
        }
        let (locked, versions) = (lockfile(bench), self.versions(bench));
        bench.watch.sink.pin(locked.iter().flat_map(npm::pinned_urls));
        let used = self.other.as_ref().map_or(&npm::LOCKFILES[..], |_| &[]).iter().copied();
        let used: Vec<&str> = used.chain(self.other.as_ref().map(|other| other.manager.lockfile())).collect();
        let mut present = npm::LOCKFILES.iter().chain(&npm::OTHER_LOCKFILES).filter(|name| bench.path(name).exists());
        if present.any(|name| !used.contains(name)) {
            bench.notice(Notice::OtherLockfile);
        }
        // Setting a package aside rewrites manifests, so their lines are read first.
        let manifests = Tree::own_manifests(&self.unit);
        let npmrc = self.npmrc.as_ref().filter(|_| self.other.is_none()).map(npm::without_workspace_settings);
        let replaced = npmrc.map(|text| (".npmrc", Some(text)));
        let is_npms = locked.is_some() && self.other.is_none();
        let installed = bench.with_replaced(replaced.as_slice(), |bench| self.install(bench, is_npms))?;
        self.name_own_registry(bench);
        let set_aside = match installed {
            Ok(set_aside) => set_aside,
            Err(failed) => return Ok(bench.unresolved(&failed)),
        };

        self.tree = Tree::read(bench, &self.records(bench), manifests);
        let inventory = self.tree.inventory(bench);
        if (locked != lockfile(bench) || !self.versions(bench).is_subset(&versions)) && !inventory.packages.is_empty() {
            bench.notice(Notice::ResolvedToday);
        }
        uninstalled::read_and_name(bench, self.uninstalled(bench));
        let absent = self.tree.absent_dependencies();
        let is_complete = set_aside == 0 && absent.is_empty();
        for name in &absent {
            let package = PackageId::lossy(Ecosystem::Npm, name, "");
            bench.gap(Shortfall::new(Step::Fetch, GapReason::Unavailable, "it was not installed").of(Some(package)));
        }
        bench.take_stock(&self.unit, inventory, &|folder| {
            // pnpm and Yarn install a copy of a folder that is no workspace.
            self.other.is_some() || self.tree.nodes.iter().any(|node| node.folder == files::in_project(folder))
        });
        self.add_registry_hooks(bench);
        for node in self.tree.nodes.iter().filter(|node| node.is_unreadable) {
            bench.gap(
                Shortfall::new(Step::Hooks, GapReason::BrokenManifest, format!("{}/package.json", node.location))
                    .of(node.package.clone()),
            );
        }
        Ok(if is_complete { Outcome::Passed } else { Outcome::Failed(Failure::MissingDependency) })
    }

    fn hooks(&mut self, bench: &mut Bench) -> Result<Outcome> {
        bench.run_hooks(&self.hook_jobs(bench))
    }

    fn build(&mut self, bench: &mut Bench) -> Result<Outcome> {
        self.run_build(bench)
    }

    fn test(&mut self, bench: &mut Bench) -> Result<Outcome> {
        self.run_tests(bench)
    }

    fn loader(&self, bench: &Bench) -> Option<Loader> {
        let subject = |node: &Node| {
            let inside = |paths: Vec<String>| paths.into_iter().map(|path| node.folder.join(path));
            let is_there = |path: &PathBuf| {
                ["", ".js", ".node"].iter().any(|end| Path::new(&format!("{}{end}", path.display())).exists())
            };
            let found = |paths| inside(paths).filter(is_there).map(|path| path.display().to_string()).collect();
            let (entries, commands) = (entries::npm_entries(&node.manifest), entries::npm_commands(&node.manifest));
            Subject { package: node.package.clone(), entries: found(entries), commands: found(commands) }
        };
        // Loading many packages makes much garbage, and a larger nursery saves a tenth of the time.
        let mut interpreter = bench.job([&*self.node.node, "--min-semi-space-size=32"]);
        interpreter.set("npm_config_offline", "true").set("npm_config_update_notifier", "false");
        let (script, subjects) = (("load.cjs", include_str!("load.cjs")), self.tree.in_install_order());
        Some(Loader { interpreter, script, subjects: subjects.into_iter().map(subject).collect() })
    }
}
