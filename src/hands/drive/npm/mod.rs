//! npm. It installs with scripts off; the hands then run each hook themselves, as npm would, so
//! that no setting of the project's or default of npm's can keep one from running.

mod script;
mod tree;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::tree::{Node, Tree};
use super::bench::worse;
use super::{Bench, Driver};
use crate::domain::{Ecosystem, Failure, GapReason, Notice, Origin, Outcome, PackageId, Shortfall, Step, Tool, Unit};
use crate::ecosystem::{PROBE, npm};
use crate::hands::files;
use crate::hands::tracer::{Exec, Finished, Job, Label};
use crate::wire::{Mirrors, NodeToolchain};

const MAX_SET_ASIDE: usize = 16;
/// What stands in for a package that cannot be fetched.
const PLACEHOLDER: &str = "/tmp/.absent";

pub struct Npm {
    unit: Unit,
    node: NodeToolchain,
    registry: String,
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

impl Npm {
    pub fn new(bench: &Bench, unit: Unit, mirrors: Mirrors) -> Result<Self> {
        let node = bench.toolchains.node.clone().context("no Node")?;
        Ok(Self { unit, node, registry: mirrors.main, tree: Tree::default() })
    }

    fn npm(&self, bench: &mut Bench, arguments: &[&str]) -> Result<Finished> {
        // Without the prefix, npm would look for a workspace in the folders above.
        let (cli, prefix) =
            (format!("{}/bin/npm-cli.js", self.node.npm), format!("--prefix={}", bench.path("").display()));
        let mut job = bench.job([&*self.node.node, &cli, &prefix].iter().chain(arguments));
        for (name, value) in npm::FORCED_SETTINGS.into_iter().chain([("registry", &*self.registry)]) {
            job.set(&format!("npm_config_{name}"), value);
        }
        job.answers = arguments[0] == "view";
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
        let blamed =
            npm::blamed_in(&failed.output, manifests.iter().flat_map(|(_, manifest)| npm::dependencies(manifest)));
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
                manifest.get_mut(section).and_then(Value::as_object_mut).map(|section| section.remove(&name));
            }
            files::write(&files::in_project(path), manifest.to_string(), 0o644)?;
        }
        bench.gap_from(Step::Fetch, GapReason::Unavailable, Some(PackageId::lossy(Ecosystem::Npm, &name, "")), failed);
        Ok(true)
    }

    /// npm runs the hooks in the registry's copy of a manifest, which need not be those in the package.
    fn add_registry_hooks(&mut self, bench: &mut Bench) -> Result<()> {
        for at in 0..self.tree.nodes.len() {
            let Some(spec) = self.tree.nodes[at].hidden_hooks() else { continue };
            let listed = self.npm(bench, &["view", "--json", "--", &spec, "scripts"])?;
            if let Ok(scripts @ Value::Object(_)) = serde_json::from_slice(&listed.answer) {
                self.tree.nodes[at].manifest["scripts"] = scripts;
            }
        }
        Ok(())
    }

    /// Runs a script of the project's and its workspaces', with its `pre` and `post` scripts.
    fn run_script(&self, bench: &mut Bench, name: &str) -> Result<Outcome> {
        let has_it = |node: &&Node| {
            npm::script(&node.manifest, name).is_some_and(|command| !command.contains("no test specified"))
        };
        let mut owners: Vec<&Node> = self.tree.nodes.iter().filter(|node| node.is_own()).filter(has_it).collect();
        // A root's script usually runs its workspaces' scripts itself.
        if owners.iter().any(|node| node.location.is_empty()) {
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
        let lockfile = |bench: &Bench| npm::parse(&npm::LOCKFILES.iter().find_map(|name| bench.document(name))?).ok();
        let locked = lockfile(bench);
        bench.watch.sink.pin(locked.iter().flat_map(npm::pinned_urls));
        if locked.is_none() && npm::OTHER_LOCKFILES.iter().any(|name| bench.path(name).exists()) {
            bench.notice(Notice::OtherLockfile);
        }
        // Setting a package aside rewrites manifests, so their lines are read first.
        let manifests = Tree::own_manifests(&self.unit);
        let set_aside = match self.install(bench, locked.is_some())? {
            Ok(set_aside) => set_aside,
            Err(failed) => return Ok(bench.unresolved(&failed)),
        };

        self.tree = Tree::read(bench, manifests);
        let inventory = self.tree.inventory(bench);
        if locked != lockfile(bench) && !inventory.packages.is_empty() {
            bench.notice(Notice::ResolvedToday);
        }
        let absent = self.tree.absent_dependencies();
        for name in &absent {
            let package = PackageId::lossy(Ecosystem::Npm, name, "");
            bench.gap(Shortfall::new(Step::Fetch, GapReason::Unavailable, "npm did not install it").of(Some(package)));
        }
        bench.take_stock(&self.unit, inventory, &|folder| {
            self.tree.nodes.iter().any(|node| node.folder == files::in_project(folder))
        });
        self.add_registry_hooks(bench)?;
        Ok(if set_aside + absent.len() > 0 { Outcome::Failed(Failure::MissingDependency) } else { Outcome::Passed })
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
