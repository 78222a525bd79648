//! Installs with scripts off, and leaves out what cannot be had so that the rest still comes.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Npm, lockfile};
use crate::common::domain::{Ecosystem, GapReason, Notice, Origin, Outcome, PackageId, Source, Step, Tool};
use crate::common::ecosystem::Document;
use crate::hands::drive::DriverContext;
use crate::hands::files;
use crate::hands::formats::managers::{
    Manager, PNPM_WORKSPACE, {self},
};
use crate::hands::formats::npm;
use crate::hands::tracer::{Exec, Finished, Job, Label};

const MAX_SET_ASIDE: usize = 16;
const MAX_PAGES_SEARCHED: usize = 200;
/// What stands in for a package that cannot be fetched.
const PLACEHOLDER: &str = "/tmp/.absent";

/// A package manager prepares a git dependency with a second one.
pub fn run_manager(context: &mut DriverContext, job: &Job) -> Result<Finished> {
    let is_manager = |exec: &Exec| exec.is_git() || exec.tool == Some(Tool::Npm);
    context.run_labelled(job, &mut |exec: &Exec| {
        if is_manager(exec) { Label::Manager } else { Label::Code(Origin::Unit(None)) }
    })
}

impl Npm {
    pub(super) fn npm(&self, context: &mut DriverContext, folder: &Path, arguments: &[&str]) -> Result<Finished> {
        // Without the prefix, npm would look for a workspace in the folders above.
        let (cli, prefix) = (format!("{}/bin/npm-cli.js", self.node.npm), format!("--prefix={}", folder.display()));
        // A larger nursery, and fewer threads that take turns at the tracer, together save a fifth of an install.
        let words = [&*self.node.node, "--min-semi-space-size=32", &cli, &prefix];
        let mut job = Job { folder: folder.into(), ..context.job(words.iter().chain(arguments)) };
        job.set("UV_THREADPOOL_SIZE", "1");
        for (name, value) in npm::FORCED_SETTINGS.into_iter().chain([("registry", &*self.registry)]) {
            job.set(&format!("npm_config_{name}"), value);
        }
        run_manager(context, &job)
    }

    /// Installs as exactly as the project allows. Returns how many packages it left out, or the last failure.
    pub(super) fn install(&self, context: &mut DriverContext, locked: bool) -> Result<Result<usize, Finished>> {
        let folder = context.workspace.path("");
        if locked && self.npm(context, &folder, &["ci"])?.outcome == Outcome::Passed {
            return Ok(Ok(0));
        }
        let (mut forced, mut set_aside) = (false, 0);
        loop {
            // Packages that came with the project would be trusted to be what their manifests say.
            for member in [&self.unit.folder].into_iter().chain(&self.unit.covers) {
                let _ = std::fs::remove_dir_all(files::in_project(member.text()).join("node_modules"));
            }
            let finished = match &self.other {
                Some(other) => other.install(context)?,
                None => self.npm(context, &folder, &["install", "--force"][..1 + usize::from(forced)])?,
            };
            let is_conflict =
                ["ERESOLVE", "EBADPLATFORM", "EBADDEVENGINES"].iter().any(|code| finished.output.contains(code));
            match finished.outcome {
                Outcome::Passed => return Ok(Ok(set_aside)),
                Outcome::Failed(_) if is_conflict && self.other.is_none() && !std::mem::replace(&mut forced, true) => {
                    context.log.notice(Notice::SettingsOverridden)
                }
                Outcome::Failed(_) if set_aside < MAX_SET_ASIDE && self.set_aside(context, &finished)? => {
                    set_aside += 1
                }
                _ => return Ok(Err(finished)),
            }
        }
    }

    /// The name under which a dependency asks for an address that was refused. No file of the project has that name, so it
    /// is looked up in the registry's pages that the package manager has read.
    fn asked_by_dependency(&self, context: &DriverContext, failed: &Finished) -> Option<String> {
        if context.runner.watch.sink.is_all_served() {
            return None;
        }
        let served = context.runner.watch.sink.served()();
        let pages = served.into_iter().rev().filter(|url| !url.contains("/-/")).take(MAX_PAGES_SEARCHED);
        pages.take_while(|_| !context.runner.time_left().is_zero()).find_map(|url| {
            let page: Value = serde_json::from_slice(&context.runner.get(url)?).ok()?;
            npm::asker_of_address(&failed.output, page["versions"].as_object()?.values().flat_map(npm::dependencies))
        })
    }

    /// Takes the package that an error blames out of the project, so that the rest can be installed.
    fn set_aside(&self, context: &mut DriverContext, failed: &Finished) -> Result<bool> {
        let folders = [&self.unit.folder].into_iter().chain(&self.unit.covers);
        let paths = folders.map(|folder| format!("./{}/package.json", folder.text()));
        let mut manifests: Vec<(String, Value)> =
            paths.filter_map(|path| Some((path.clone(), npm::parse(&files::document(&path).ok()?).ok()?))).collect();
        let lockfile = lockfile(context).unwrap_or_default();
        let locked = lockfile["packages"].as_object().into_iter().flat_map(|packages| packages.values());
        let askers = manifests.iter().map(|(_, manifest)| manifest).chain(locked);
        // pnpm and Yarn have many ways to say it, so what they were not served is taken instead.
        let unserved = context.runner.watch.sink.unserved();
        let requested = unserved.iter().filter_map(|url| npm::blamed_in(&format!("GET {url}")));
        let is_named = |name: &String| failed.output.replace("%2f", "/").replace("%2F", "/").contains(name);
        let entries = self.other.as_ref().map(|other| other.locked(context)).unwrap_or_default();
        let elsewhere = entries.iter().filter(|entry| matches!(entry.source, Source::Git | Source::Url));
        let addressed = elsewhere.filter_map(|entry| Some((&*entry.name, &**entry.addresses.first()?)));
        let blamed = npm::asker_of_address(&failed.output, askers.flat_map(npm::dependencies).chain(addressed))
            .or_else(|| self.asked_by_dependency(context, failed))
            .or_else(|| npm::blamed_in(&failed.output))
            .or_else(|| if self.other.is_some() { requested.into_iter().find(is_named) } else { None });
        context.runner.watch.sink.forget_requests();
        let (Some(name), Some((_, root))) = (blamed, manifests.first_mut()) else { return Ok(false) };
        let placeholder = json!(format!("file:{PLACEHOLDER}"));
        let key = if self.other.is_some() { "resolutions" } else { "overrides" };
        if !root[key].is_object() {
            root[key] = json!({});
        }
        if std::mem::replace(&mut root[key][&name], placeholder.clone()) == placeholder {
            return Ok(false);
        }
        // Later versions of pnpm read no override from the manifest.
        if self.other.as_ref().is_some_and(|other| other.manager == Manager::Pnpm && other.major >= 10) {
            let workspace = context
                .workspace
                .document(PNPM_WORKSPACE)
                .unwrap_or(Document { path: String::new(), text: String::new() });
            let text = managers::with_override(&workspace, &name, &format!("file:{PLACEHOLDER}"));
            files::write(&context.workspace.path(PNPM_WORKSPACE), text, 0o644)?;
        }
        files::write(
            format!("{PLACEHOLDER}/package.json").as_ref(),
            r#"{"name": "absent", "version": "0.0.0"}"#,
            0o644,
        )?;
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
        context.log.gap_from(
            Step::Fetch,
            GapReason::Unavailable,
            Some(PackageId::lossy(Ecosystem::Npm, &name, "")),
            failed,
        );
        Ok(true)
    }
}
