//! npm, pnpm and Yarn. They install with scripts off; the hands then run each hook themselves, so that
//! no setting of the project's or default of the package manager's can keep one from running.

mod absent;
mod exports;
mod install;
mod other;
mod plug_ins;
mod prefetch;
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
use self::tree::{Node, Tree, read_json};
use super::context::UnitWorkspace;
use super::toolchain::{Range, Wanted};
use super::{Driver, DriverContext, uninstalled};
use crate::common::domain::{
    Ecosystem, Failure, GapReason, Notice, Outcome, Owner, PackageId, ReportedGap, Source, Step, Tool, Toolchains, Unit,
};
use crate::common::ecosystem::npm::NodeToolchain;
use crate::common::ecosystem::places::below;
use crate::common::ecosystem::{Document, QUERY_PACKAGE};
use crate::common::wire::{Mirrors, Spec};
use crate::hands::drive::loader::{Loader, Program, Script, SourceFile, StartScript, Subject};
use crate::hands::drive::manager::PackageManager;
use crate::hands::drive::plug_in::extension::{Extension, Packaged};
use crate::hands::drive::plug_in::mcp::Candidate;
use crate::hands::files;
use crate::hands::formats::lock::Entry;
use crate::hands::formats::{entries, managers, npm};
use crate::hands::machine::Installation;
use crate::hands::tracer::Job;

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

pub struct NpmManager;

impl PackageManager for NpmManager {
    fn install(&self, toolchains: &Toolchains, spec: &Spec) -> Result<Option<Installation>> {
        let Some(node) = toolchains.get::<NodeToolchain>() else { return Ok(None) };
        // Of Node's own `bin`, only the binary is shown to the cell.
        let bin = spec.home().join(".node/bin");
        std::fs::create_dir_all(&bin)?;
        let (npm, npx) = (format!("{}/bin/npm-cli.js", node.npm), format!("{}/bin/npx-cli.js", node.npm));
        for (name, target) in [("node", &node.node), ("npm", &npm), ("npx", &npx)] {
            std::os::unix::fs::symlink(target, bin.join(name))?;
        }
        for name in ["bun", "bunx"] {
            node.bun.iter().try_for_each(|bun| std::os::unix::fs::symlink(bun, bin.join(name)))?;
        }
        let tools = vec![(npm, Tool::Npm), (npx, Tool::Npm)];
        Ok(Some(Installation { search_path: vec![bin.display().to_string()], tools, ..Installation::default() }))
    }

    fn wanted_toolchain(&self, workspace: &UnitWorkspace) -> Wanted {
        let mut wanted = Wanted::pinned_in(workspace, &[".nvmrc", ".node-version"], "nodejs");
        let manifest = read_json(&workspace.path("package.json"));
        wanted.pin = wanted.pin.or(manifest["volta"]["node"].as_str().map(String::from));
        wanted.ranges.extend(manifest["engines"]["node"].as_str().and_then(Range::semantic));
        wanted
    }

    fn registry_query(&self, context: &mut DriverContext) -> Result<Option<Job>> {
        registry_query(context).map(Some)
    }

    fn offline_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("npm_config_offline", "true"), ("npm_config_update_notifier", "false")]
    }

    fn driver(
        &self,
        context: &mut DriverContext,
        unit: Unit,
        mirrors: Mirrors,
        _: Vec<String>,
    ) -> Result<Box<dyn Driver>> {
        if context.workspace.document(npm::VSIX_MANIFEST).is_some() {
            return Ok(Box::new(Packaged));
        }
        Ok(Box::new(Npm::new(context, unit, mirrors)?))
    }
}

fn registry_query(context: &DriverContext) -> Result<Job> {
    let node = context.toolchains.get::<NodeToolchain>().context("no Node")?;
    Ok(context.job([
        &node.node,
        &format!("{}/bin/npm-cli.js", node.npm),
        "view",
        QUERY_PACKAGE,
        "--fetch-retries=0",
        "--no-update-notifier",
    ]))
}

fn lockfile(context: &DriverContext) -> Option<Value> {
    npm::parse(&npm::LOCKFILES.iter().find_map(|name| context.workspace.document(name))?).ok()
}

impl Npm {
    pub fn new(context: &DriverContext, unit: Unit, mirrors: Mirrors) -> Result<Self> {
        let node = context.toolchains.get::<NodeToolchain>().context("no Node")?;
        Ok(Self {
            unit,
            node,
            registry: mirrors.main,
            npmrc: context.workspace.document(".npmrc"),
            other: None,
            tree: Tree::default(),
        })
    }

    /// Names a registry that the project's settings ask for in vain.
    fn name_own_registry(&self, context: &mut DriverContext) {
        let of_other = self.other.as_ref().and_then(|other| other.own_registry(context));
        let own = of_other.or_else(|| Some(npm::setting(self.npmrc.as_ref()?, "registry")?.0));
        if let Some(registry) = own.filter(|url| !context.dependencies.is_registry(url)) {
            let detail = format!("{registry}; the operator's registry was used instead");
            context.log.gap(ReportedGap::new(Step::Packages, GapReason::UnknownSource, detail));
        }
    }

    /// What lies where, in the form of npm's own record.
    fn records(&self, context: &DriverContext) -> serde_json::Map<String, Value> {
        let Some(other) = &self.other else {
            let installed = read_json(&context.workspace.path("node_modules/.package-lock.json"));
            return installed["packages"].as_object().cloned().unwrap_or_default();
        };
        let is_member = npm::membership(&read_json(&context.workspace.path("package.json")), &|name| {
            context.workspace.document(name)
        });
        let covered = self.unit.covers.iter().filter_map(|folder| below(folder.text(), &context.workspace.folder));
        let members: Vec<String> = covered.filter(|folder| is_member(folder)).map(String::from).collect();
        records::records(&context.workspace.path(""), &members, &other.locked(context), other.manager)
    }

    /// The versions in the lockfile of pnpm or Yarn.
    fn versions(&self, context: &DriverContext) -> BTreeSet<(String, String)> {
        let entries = self.other.iter().flat_map(|other| other.locked(context));
        entries
            .filter(|entry| entry.source != Source::Local)
            .map(|Entry { name, version, .. }| (name, version))
            .collect()
    }

    /// npm runs the hooks in the registry's copy of a manifest, which need not be those in the package.
    fn add_registry_hooks(&mut self, context: &mut DriverContext) {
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
            let page = context
                .runner
                .get(format!("{}{}", self.registry, package.name))
                .and_then(|page| serde_json::from_slice::<Page>(&page).ok());
            match page.and_then(|mut page| page.versions.remove(version.as_str())) {
                Some(listed) => node.in_registry = json!({ "scripts": listed.scripts }),
                None => context.log.gap(
                    ReportedGap::new(Step::Fetch, GapReason::Unavailable, "the registry's list of its hooks")
                        .of(Some(package)),
                ),
            }
        }
    }
}

impl Driver for Npm {
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        if let Some(choice) = managers::choose(&read_json(&context.workspace.path("package.json")), &|name| {
            context.workspace.document(name)
        }) {
            self.other = Other::get(self, context, choice)?;
        }
        let (locked, versions) = (lockfile(context), self.versions(context));
        context.runner.watch.sink.pin(locked.iter().flat_map(npm::pinned_urls));
        let used = self.other.as_ref().map_or(&npm::LOCKFILES[..], |_| &[]).iter().copied();
        let used: Vec<&str> = used.chain(self.other.as_ref().map(|other| other.manager.lockfile())).collect();
        let mut present =
            npm::LOCKFILES.iter().chain(&npm::OTHER_LOCKFILES).filter(|name| context.workspace.path(name).exists());
        if present.any(|name| !used.contains(name)) {
            context.log.notice(Notice::OtherLockfile);
        }
        // Setting a package aside rewrites manifests, so their lines are read first.
        let manifests = Tree::own_manifests(&self.unit);
        let npmrc = if self.other.is_none() { self.npmrc.as_ref().map(npm::without_workspace_settings) } else { None };
        let replaced = npmrc.map(|text| (".npmrc", Some(text)));
        let is_npms = locked.is_some() && self.other.is_none();
        if let Some(lockfile) = locked.as_ref().filter(|_| is_npms) {
            prefetch::fill_cache(context, lockfile);
        }
        let installed = context.with_replaced(replaced.as_slice(), |context| self.install(context, is_npms))?;
        self.name_own_registry(context);
        let set_aside = match installed {
            Ok(set_aside) => set_aside,
            Err(failed) => return Ok(context.log.unresolved(&failed)),
        };

        self.tree = Tree::read(context, &self.records(context), manifests);
        let inventory = self.tree.inventory(context);
        if (locked != lockfile(context) || !self.versions(context).is_subset(&versions))
            && !inventory.packages.is_empty()
        {
            context.log.notice(Notice::ResolvedToday);
        }
        uninstalled::read_and_name(context, self.uninstalled(context));
        let absent = self.tree.absent_dependencies();
        let is_complete = set_aside == 0 && absent.is_empty();
        for name in &absent {
            let package = PackageId::lossy(Ecosystem::Npm, name, "");
            context
                .log
                .gap(ReportedGap::new(Step::Fetch, GapReason::Unavailable, "it was not installed").of(Some(package)));
        }
        context.take_stock(&self.unit, inventory, &|folder| {
            // pnpm and Yarn install a copy of a folder that is no workspace.
            self.other.is_some() || self.tree.nodes.iter().any(|node| node.folder == files::in_project(folder))
        });
        self.add_registry_hooks(context);
        for node in self.tree.nodes.iter().filter(|node| node.is_unreadable) {
            context.log.gap(
                ReportedGap::new(Step::Hooks, GapReason::BrokenManifest, format!("{}/package.json", node.location))
                    .of(node.package.clone()),
            );
        }
        Ok(if is_complete { Outcome::Passed } else { Outcome::Failed(Failure::MissingDependency) })
    }

    fn hooks(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        context.run_hooks(&self.hook_jobs(context))
    }

    fn build(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        self.run_build(context)
    }

    fn test(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        self.run_tests(context)
    }

    fn loader(&self, context: &DriverContext) -> Option<Loader<'_>> {
        let subject = |node: &Node| {
            let inside = |paths: Vec<String>| paths.into_iter().map(|path| node.folder.join(path));
            let is_there = |path: &PathBuf| {
                ["", ".js", ".node"].iter().any(|end| Path::new(&format!("{}{end}", path.display())).exists())
            };
            let found = |paths| inside(paths).filter(is_there).map(|path| path.display().to_string()).collect();
            Subject {
                owner: Owner::of(node.package.as_ref()),
                // An extension can be loaded only by an editor.
                entries: if node.is_extension() {
                    Vec::new()
                } else {
                    found(exports::entry_points(&node.folder, &node.manifest))
                },
                commands: found(entries::npm_commands(&node.manifest)),
                folder: node.folder.clone(),
            }
        };
        // Loading many packages makes much garbage, and a larger nursery saves a tenth of the time.
        let mut interpreter = context.job([&*self.node.node, "--min-semi-space-size=32"]);
        interpreter.set("npm_config_offline", "true").set("npm_config_update_notifier", "false");
        let main = SourceFile { name: "load.cjs", text: include_str!("load.cjs") };
        let guide = SourceFile { name: "guide.cjs", text: include_str!("guide.cjs") };
        let prover = SourceFile { name: "prove.cjs", text: include_str!("prove.cjs") };
        let script = Script { interpreter, main, guide, prover };
        let subjects = self.tree.in_install_order().into_iter().map(subject).collect();
        Some(Loader { program: Program::Script(Box::new(script)), subjects })
    }

    fn server_candidates(&self, context: &DriverContext) -> Vec<Candidate> {
        self.possible_servers(context)
    }

    fn extensions(&self, context: &DriverContext) -> Vec<Extension> {
        self.own_extensions(context)
    }

    fn start_scripts(&self, context: &DriverContext) -> Vec<StartScript> {
        self.application_scripts(context)
    }

    fn servers(&self, context: &DriverContext, files: &[PathBuf]) -> Vec<StartScript> {
        let may_serve = |file: &&PathBuf| {
            let is_for_node = file.extension().is_none_or(|ending| ["js", "cjs", "mjs"].iter().any(|it| ending == *it));
            let text = crate::hands::files::text(file).unwrap_or_default();
            is_for_node && (text.contains(".listen(") || text.starts_with("#!/usr/bin/env node"))
        };
        let start =
            |file: &PathBuf| StartScript::of_file(file, context.job([&*self.node.node, &file.to_string_lossy()]));
        files.iter().filter(may_serve).map(start).collect()
    }
}
