//! npm. It installs with scripts off; the hands then run each hook themselves, as npm would, so
//! that no setting of the project's or default of npm's can keep one from running.

mod script;
mod tree;

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use self::tree::{Node, Tree};
use super::bench::worse;
use super::{Bench, Driver};
use crate::domain::{
    Ecosystem, Failure, GapReason, NodeToolchain, Notice, Origin, Outcome, PackageId, Shortfall, Step, Tool, Unit,
};
use crate::ecosystem::{Document, PROBE, npm};
use crate::hands::files;
use crate::hands::tracer::{Exec, Finished, Job, Label};
use crate::wire::Mirrors;

const MAX_SET_ASIDE: usize = 16;
/// Words by which a root's script is known to run its workspaces' scripts.
const MEMBER_RUNNERS: [&str; 6] = ["-ws", "--ws", "-w", "lerna", "turbo", "nx"];
/// What stands in for a package that cannot be fetched.
const PLACEHOLDER: &str = "/tmp/.absent";

pub struct Npm {
    unit: Unit,
    node: NodeToolchain,
    registry: String,
    npmrc: Option<Document>,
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

fn lockfile(bench: &Bench) -> Option<Value> {
    npm::parse(&npm::LOCKFILES.iter().find_map(|name| bench.document(name))?).ok()
}

impl Npm {
    pub fn new(bench: &Bench, unit: Unit, mirrors: Mirrors) -> Result<Self> {
        let node = bench.toolchains.node.clone().context("no Node")?;
        Ok(Self { unit, node, registry: mirrors.main, npmrc: bench.document(".npmrc"), tree: Tree::default() })
    }

    fn npm(&self, bench: &mut Bench, arguments: &[&str]) -> Result<Finished> {
        // Without the prefix, npm would look for a workspace in the folders above.
        let (cli, prefix) =
            (format!("{}/bin/npm-cli.js", self.node.npm), format!("--prefix={}", bench.path("").display()));
        let mut job = bench.job([&*self.node.node, &cli, &prefix].iter().chain(arguments));
        for (name, value) in npm::FORCED_SETTINGS.into_iter().chain([("registry", &*self.registry)]) {
            job.set(&format!("npm_config_{name}"), value);
        }
        // npm prepares a git dependency with a second npm.
        let is_manager = |exec: &Exec| exec.is_git() || exec.tool == Some(Tool::Npm);
        bench.run_labelled(&job, &mut |exec: &Exec| {
            if is_manager(exec) { Label::Manager } else { Label::Code(Origin::Unit(None)) }
        })
    }

    /// Installs as exactly as the project allows. Returns how many packages it left out, or the last failure.
    fn install(&self, bench: &mut Bench, locked: bool) -> Result<Result<usize, Finished>> {
        if locked && self.npm(bench, &["ci"])?.outcome == Outcome::Passed {
            return Ok(Ok(0));
        }
        let (mut forced, mut set_aside) = (false, 0);
        loop {
            // Packages that came with the project would be trusted to be what their manifests say.
            let _ = std::fs::remove_dir_all(bench.path("node_modules"));
            let finished = self.npm(bench, &["install", "--force"][..1 + usize::from(forced)])?;
            let is_conflict =
                ["ERESOLVE", "EBADPLATFORM", "EBADDEVENGINES"].iter().any(|code| finished.output.contains(code));
            match finished.outcome {
                Outcome::Passed => return Ok(Ok(set_aside)),
                Outcome::Failed(_) if is_conflict && !std::mem::replace(&mut forced, true) => {
                    bench.notice(Notice::SettingsOverridden)
                }
                Outcome::Failed(_) if set_aside < MAX_SET_ASIDE && self.set_aside(bench, &finished)? => set_aside += 1,
                _ => return Ok(Err(finished)),
            }
        }
    }

    /// Takes the package that an error blames out of the project, so that the rest can be installed.
    fn set_aside(&self, bench: &mut Bench, failed: &Finished) -> Result<bool> {
        let folders = [&self.unit.folder].into_iter().chain(&self.unit.covers);
        let paths = folders.map(|folder| format!("./{}/package.json", folder.expose()));
        let mut manifests: Vec<(String, Value)> =
            paths.filter_map(|path| Some((path.clone(), npm::parse(&files::document(&path).ok()?).ok()?))).collect();
        let lockfile = lockfile(bench).unwrap_or_default();
        let locked = lockfile["packages"].as_object().into_iter().flat_map(|packages| packages.values());
        let askers = manifests.iter().map(|(_, manifest)| manifest).chain(locked);
        let blamed = npm::blamed_in(&failed.output, askers.flat_map(npm::dependencies));
        let (Some(name), Some((_, root))) = (blamed, manifests.first_mut()) else { return Ok(false) };
        let placeholder = json!(format!("file:{PLACEHOLDER}"));
        if !root["overrides"].is_object() {
            root["overrides"] = json!({});
        }
        if std::mem::replace(&mut root["overrides"][&name], placeholder.clone()) == placeholder {
            return Ok(false);
        }
        files::write(format!("{PLACEHOLDER}/package.json").as_ref(), "{}", 0o644)?;
        for (path, manifest) in &mut manifests {
            for section in npm::SECTIONS {
                let is_alias = |spec: &Value| {
                    spec.as_str().is_some_and(|spec| format!("{spec}@").starts_with(&format!("npm:{name}@")))
                };
                let entries = manifest.get_mut(section).and_then(Value::as_object_mut);
                entries.into_iter().for_each(|entries| entries.retain(|key, spec| *key != name && !is_alias(spec)));
            }
            files::write(&files::in_project(path), manifest.to_string(), 0o644)?;
        }
        bench.gap_from(Step::Fetch, GapReason::Unavailable, Some(PackageId::lossy(Ecosystem::Npm, &name, "")), failed);
        Ok(true)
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

    /// Runs a script of the project's and its workspaces', with its `pre` and `post` scripts.
    fn run_script(&self, bench: &mut Bench, name: &str) -> Result<Outcome> {
        let has_it = |node: &&Node| {
            npm::script(&node.manifest, name).is_some_and(|command| !command.contains("no test specified"))
        };
        let mut owners: Vec<&Node> = self.tree.nodes.iter().filter(|node| node.is_own()).filter(has_it).collect();
        let runs_members = |node: &&Node| {
            let command = npm::script(&node.manifest, name).filter(|_| node.location.is_empty());
            command.is_some_and(|command| {
                command.split_whitespace().any(|word| word.contains("workspace") || MEMBER_RUNNERS.contains(&word))
            })
        };
        if owners.iter().any(runs_members) {
            owners.retain(|node| node.location.is_empty());
        }
        let mut worst = Outcome::Empty;
        for node in owners {
            for event in ["pre", "", "post"].map(|prefix| format!("{prefix}{name}")) {
                let Some(command) = npm::script(&node.manifest, &event) else { continue };
                let mut job = self.script(bench, node, &event, command);
                job.label = Label::Code(Origin::Unit(node.script_site(&event)));
                worst = worse(worst, bench.conclude(&job)?);
            }
        }
        Ok(worst)
    }
}

impl Driver for Npm {
    fn fetch(&mut self, bench: &mut Bench) -> Result<Outcome> {
        bench.check_pin(bench.nearest(&[".nvmrc", ".node-version"]).map(|pin| pin.text), &self.node.version);
        let locked = lockfile(bench);
        bench.watch.sink.pin(locked.iter().flat_map(npm::pinned_urls));
        if locked.is_none() && npm::OTHER_LOCKFILES.iter().any(|name| bench.path(name).exists()) {
            bench.notice(Notice::OtherLockfile);
        }
        // Setting a package aside rewrites manifests, so their lines are read first.
        let manifests = Tree::own_manifests(&self.unit);
        let write_npmrc = |bench: &Bench, text: Option<String>| {
            text.map_or(Ok(()), |text| files::write(&bench.path(".npmrc"), text, 0o644))
        };
        write_npmrc(bench, self.npmrc.as_ref().map(npm::without_workspace_settings))?;
        let installed = self.install(bench, locked.is_some())?;
        write_npmrc(bench, self.npmrc.as_ref().map(|npmrc| npmrc.text.clone()))?;
        if let Some((registry, _)) = self
            .npmrc
            .as_ref()
            .and_then(|npmrc| npm::setting(npmrc, "registry"))
            .filter(|(url, _)| !bench.is_registry(url))
        {
            bench.gap(Shortfall::new(
                Step::Packages,
                GapReason::UnknownSource,
                format!("{registry}; the operator's registry was used instead"),
            ));
        }
        let set_aside = match installed {
            Ok(set_aside) => set_aside,
            Err(failed) => return Ok(bench.unresolved(&failed)),
        };

        self.tree = Tree::read(bench, manifests);
        let inventory = self.tree.inventory(bench);
        if locked != lockfile(bench) && !inventory.packages.is_empty() {
            bench.notice(Notice::ResolvedToday);
        }
        bench.name_unbuilt(GapReason::Optional, &self.tree.absent_dependencies(true));
        let absent = self.tree.absent_dependencies(false);
        let is_complete = set_aside == 0 && absent.is_empty();
        for name in &absent {
            let package = PackageId::lossy(Ecosystem::Npm, name, "");
            bench.gap(Shortfall::new(Step::Fetch, GapReason::Unavailable, "npm did not install it").of(Some(package)));
        }
        bench.take_stock(&self.unit, inventory, &|folder| {
            self.tree.nodes.iter().any(|node| node.folder == files::in_project(folder))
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
        self.run_script(bench, "build")
    }

    fn test(&mut self, bench: &mut Bench) -> Result<Outcome> {
        self.run_script(bench, "test")
    }
}
