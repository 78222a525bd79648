//! Composer. A dependency's code runs as a plug-in, or as a file that the autoloader includes in every script.

mod installed;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::installed::InstalledPackage;
use super::context::UnitWorkspace;
use super::loader::{Importer, Loader, Program, Subject};
use super::manager::PackageManager;
use super::suite::{self, Hint};
use super::toolchain::{Range, Wanted};
use super::{Driver, DriverContext, TOOLS};
use crate::common::domain::{GapReason, Notice, Origin, Outcome, Owner, Step, Toolchains, Unit};
use crate::common::ecosystem::composer::PhpToolchain;
use crate::common::ecosystem::{Document, QUERY_PACKAGE, join};
use crate::common::wire::{Mirrors, Spec};
use crate::hands::files;
use crate::hands::formats::composer::{EVENTS, LOCKFILE, MANIFEST};
use crate::hands::formats::npm::{key_site, parse};
use crate::hands::machine::Installation;
use crate::hands::tracer::{Job, Label};
use crate::hands::zones::GeneratedCode;

/// With this the autoloader has a map of all classes, which the probes go through.
const INSTALL: [&str; 4] = ["install", "--no-scripts", "--no-progress", "--optimize-autoloader"];

pub struct ComposerManager;

impl PackageManager for ComposerManager {
    fn install(&self, toolchains: &Toolchains, spec: &Spec) -> Result<Option<Installation>> {
        let Some(PhpToolchain { php, extensions, composer: Some(composer), .. }) = toolchains.get() else {
            return Ok(None);
        };
        let folder = spec.home().join(".php");
        let settings: String = extensions.iter().map(|name| format!("extension={name}\n")).collect();
        // Some are built in too, or lack a library. Composer would print each complaint.
        files::write(&folder.join("php.ini"), format!("memory_limit=-1\ndisplay_startup_errors=0\n{settings}"), 0o644)?;
        std::fs::create_dir_all(folder.join("bin"))?;
        for (name, target) in [("php", php), ("composer", composer)] {
            std::os::unix::fs::symlink(target, folder.join("bin").join(name))?;
        }
        Ok(Some(Installation {
            search_path: vec![folder.join("bin").display().to_string()],
            variables: vec![("PHPRC", folder.display().to_string()), ("PHP_INI_SCAN_DIR", String::new())],
            tools: Vec::new(),
        }))
    }

    fn wanted_toolchain(&self, workspace: &UnitWorkspace) -> Wanted {
        let mut wanted = Wanted::pinned_in(workspace, &[".php-version"], "php");
        let manifest = workspace.document(MANIFEST).and_then(|file| parse(&file).ok()).unwrap_or_default();
        wanted.ranges.extend(manifest["require"]["php"].as_str().and_then(Range::pessimistic));
        wanted
    }

    fn registry_query(&self, context: &mut DriverContext) -> Result<Option<Job>> {
        let php = context.toolchains.get::<PhpToolchain>().context("no PHP")?;
        Ok(Some(composer(context, &php, &["show", "--all", &format!("invalid/{QUERY_PACKAGE}")])))
    }

    fn offline_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("COMPOSER_DISABLE_NETWORK", "1")]
    }

    fn driver(
        &self,
        context: &mut DriverContext,
        unit: Unit,
        mirrors: Mirrors,
        _: Vec<String>,
    ) -> Result<Box<dyn Driver>> {
        let php = context.toolchains.get::<PhpToolchain>().context("no PHP")?;
        let file = context.workspace.document(MANIFEST).context("composer.json is gone")?;
        let manifest = parse(&file).unwrap_or_default();
        let vendor =
            manifest["config"]["vendor-dir"].as_str().and_then(|folder| join("", folder)).filter(|it| !it.is_empty());
        let vendor = context.workspace.path(vendor.as_deref().unwrap_or("vendor"));
        let settings = json!({
            "repositories": [{ "type": "composer", "url": mirrors.main }, { "packagist": false }],
            // The gateway decides what is served, and the review looks advisories up itself.
            "config": { "secure-http": false, "notify-on-install": false, "audit": { "block-insecure": false } },
        });
        files::write(&context.home.join(".composer/config.json"), settings.to_string(), 0o644)?;
        Ok(Box::new(Composer { unit, php, file, manifest, vendor, packages: Vec::new() }))
    }
}

struct Composer {
    unit: Unit,
    php: PhpToolchain,
    file: Document,
    manifest: Value,
    vendor: PathBuf,
    packages: Vec<InstalledPackage>,
}

fn composer(context: &DriverContext, php: &PhpToolchain, arguments: &[&str]) -> Job {
    let mut job = context
        .job([&php.php, php.composer.as_deref().unwrap_or_default(), "--no-interaction"].iter().chain(arguments));
    job.set("COMPOSER_HOME", context.home.join(".composer").display().to_string());
    job.set("COMPOSER_ALLOW_SUPERUSER", "1").set("COMPOSER_NO_AUDIT", "1").set("COMPOSER_PROCESS_TIMEOUT", "0");
    job
}

impl Composer {
    fn command(&self, context: &DriverContext, arguments: &[&str]) -> Job {
        let mut job = composer(context, &self.php, arguments);
        job.set("COMPOSER_VENDOR_DIR", self.vendor.display().to_string());
        job
    }

    fn offline(&self, context: &DriverContext, label: Label, arguments: &[&str]) -> Job {
        let mut job = Job { label, ..self.command(context, arguments) };
        job.set("COMPOSER_DISABLE_NETWORK", "1");
        job
    }

    /// A command of our own script. It is written anew, since code that has run could change it.
    fn helper(&self, context: &DriverContext, command: &str) -> Job {
        let script = format!("{TOOLS}/load.php");
        let _ = files::write(script.as_ref(), include_str!("load.php"), 0o644);
        context.job([&self.php.php, &script, &self.vendor.display().to_string(), command])
    }

    fn including(&self, context: &DriverContext, origin: Origin, files: &[String]) -> Job {
        let mut job = self.helper(context, "include");
        job.arguments.extend_from_slice(files);
        Job { label: Label::Hook(origin), ..job }
    }

    /// An install that has nothing left to fetch, with a manifest that allows only this plug-in. It runs whether or not
    /// the project has allowed it, since Composer asks the user about each new one.
    fn plugin_hook(&self, context: &DriverContext, number: usize, package: &InstalledPackage) -> Result<Job> {
        let mut manifest = self.manifest.clone();
        if !manifest["config"].is_object() {
            manifest["config"] = json!({});
        }
        let others = self.packages.iter().filter(|other| other.is_plugin);
        manifest["config"]["allow-plugins"] =
            others.map(|other| (other.id.name.as_str(), other.id == package.id)).collect();
        let stem = format!("composer.{number}");
        files::write(&context.workspace.path(&format!("{stem}.json")), manifest.to_string(), 0o644)?;
        if let Some(lockfile) = context.workspace.document(LOCKFILE) {
            files::write(&context.workspace.path(&format!("{stem}.lock")), lockfile.text, 0o644)?;
        }
        let label = Label::Hook(Origin::Package(package.id.clone()));
        let mut job = self.offline(context, label, &[&INSTALL[..], &["--ignore-platform-reqs"]].concat());
        job.set("COMPOSER", format!("{stem}.json"));
        Ok(job)
    }

    /// A script loads the autoloader, and with that the dependencies' files.
    fn script(&self, context: &DriverContext, label: fn(Origin) -> Label, name: &str) -> Option<Job> {
        self.manifest["scripts"].get(name)?;
        let origin = Origin::Unit(Some(key_site(&self.file, &["scripts"], name)));
        Some(self.offline(context, label(origin), &["--no-plugins", "run-script", name]))
    }
}

/// Whether Composer has refused the lockfile, as opposed to failing to fetch what is in it.
fn is_stale(output: &str) -> bool {
    ["not present in the lock file", "is in the lock file as", "Your lock file "].iter().any(|it| output.contains(it))
}

impl Driver for Composer {
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        // Composer before 2.7 runs the first two if they came with the project.
        for name in ["installed.php", "InstalledVersions.php"] {
            let _ = std::fs::remove_file(self.vendor.join("composer").join(name));
        }
        let is_locked = context.workspace.path(LOCKFILE).exists();
        // A lockfile's packages are run as far as this PHP takes them. Without one, those for this PHP are chosen.
        let platform = if is_locked { "--ignore-platform-reqs" } else { "--ignore-platform-req=ext-*" };
        let install = self.command(context, &[&INSTALL[..], &["--no-plugins", platform]].concat());
        let mut finished = context.run(&install)?;
        if is_locked && finished.outcome != Outcome::Passed && is_stale(&finished.output) {
            context.log.gap_from(Step::Packages, GapReason::UnusedLockfile, None, &finished);
            std::fs::remove_file(context.workspace.path(LOCKFILE))?;
            finished = context.run(&install)?;
        } else if !is_locked {
            context.log.notice(Notice::ResolvedToday);
        }
        if finished.outcome != Outcome::Passed {
            return Ok(context.log.unresolved(&finished));
        }
        self.packages = installed::take_stock(self, context)?;
        let plugins = self.packages.iter().filter(|package| package.is_plugin).map(|it| it.id.clone()).collect();
        context.runner.watch.layout.mark_generated(GeneratedCode { folder: self.vendor.clone(), plugins });
        Ok(Outcome::Passed)
    }

    fn hooks(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let mut hooks = Vec::new();
        for (number, package) in self.packages.iter().enumerate() {
            if !package.files.is_empty() {
                hooks.push(self.including(context, Origin::Package(package.id.clone()), &package.files));
            }
            if package.is_plugin {
                hooks.push(self.plugin_hook(context, number, package)?);
            }
        }
        let own = installed::autoloaded_files(&self.manifest, &context.workspace.path(""));
        if !own.is_empty() {
            hooks.push(self.including(context, Origin::Project(key_site(&self.file, &["autoload"], "files")), &own));
        }
        hooks.extend(EVENTS.iter().filter_map(|event| self.script(context, Label::Hook, event)));
        context.run_hooks(&hooks)
    }

    fn build(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    fn test(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        let runner = || {
            let program =
                ["pest", "phpunit"].iter().map(|name| self.vendor.join("bin").join(name)).find(|it| it.exists())?;
            let job = context.job([&self.php.php, &program.display().to_string()]);
            Some(Job { label: Label::Code(Origin::Unit(Some(self.file.site_at(0)))), ..job })
        };
        let Some(job) = self.script(context, Label::Code, "test").or_else(runner) else { return Ok(Outcome::Empty) };
        let finished = context.run_before(&job, 0)?;
        Ok(suite::account_for(context, &job, &finished, Hint::None))
    }

    fn loader(&self, context: &DriverContext) -> Option<Loader<'_>> {
        let subject = |package: &InstalledPackage| Subject {
            owner: Owner::Package(package.id.clone()),
            entries: [package.folder.display().to_string()].into_iter().chain(package.files.clone()).collect(),
            commands: Vec::new(),
            folder: package.folder.clone(),
        };
        let program = Program::Importer(Box::new(Importer { job: self.helper(context, "load"), is_slow: false }));
        Some(Loader { program, subjects: self.packages.iter().map(subject).collect() })
    }
}
