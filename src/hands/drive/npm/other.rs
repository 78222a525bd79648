//! pnpm and Yarn. The makers' own release comes through the gateway and installs the lockfile. While it does, it
//! loads no code of the project's, which would otherwise pass for the package manager.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Npm;
use super::install::run_manager;
use super::tree::read_json;
use crate::common::domain::{Ecosystem, GapReason, Notice, Outcome, PackageId, Step, Tool};
use crate::hands::drive::{DriverContext, TOOLS};
use crate::hands::files;
use crate::hands::formats::lock::{
    Entry, {self},
};
use crate::hands::formats::managers::{
    BERRY_SETTINGS, Choice, Manager, PNPM_WORKSPACE, {self},
};
use crate::hands::formats::npm;
use crate::hands::tracer::{Finished, Job};

/// On the project's disk, so that files can be linked and not copied.
const STORE: &str = "/workspace/.store";

/// These keep pnpm from fetching or installing on its own account, also when a script starts it.
const PNPM_ALWAYS: [(&str, &str); 9] = [
    ("manage-package-manager-versions", "false"),
    ("package-manager-strict", "false"),
    ("pm-on-fail", "ignore"),
    ("runtime-on-fail", "ignore"),
    ("verify-deps-before-run", "false"),
    ("update-notifier", "false"),
    ("engine-strict", "false"),
    ("fetch-retries", "0"),
    ("store-dir", STORE),
];
/// These outrank the project's, so that it can neither run a hook early nor keep a package from being installed.
const PNPM_INSTALL: [(&str, &str); 15] = [
    ("node-linker", "isolated"),
    ("modules-dir", "node_modules"),
    ("virtual-store-dir", "node_modules/.pnpm"),
    ("enable-global-virtual-store", "false"),
    ("enable-modules-dir", "true"),
    ("symlink", "true"),
    // A wrapper would go on starting Node on a file that a hook has replaced with a native program.
    ("prefer-symlinked-executables", "true"),
    ("lockfile", "true"),
    ("lockfile-only", "false"),
    ("shared-workspace-lockfile", "true"),
    ("recursive-install", "true"),
    ("production", "false"),
    ("optional", "true"),
    ("offline", "false"),
    ("strict-peer-dependencies", "false"),
];

pub struct Other {
    pub manager: Manager,
    pub version: String,
    pub major: u64,
    pub program: PathBuf,
    registry: String,
}

impl Other {
    /// The version that the project names, or else one that reads its lockfile, or else the machine's own.
    pub fn get(
        npm: &Npm,
        context: &mut DriverContext,
        Choice { manager, pinned, major }: Choice,
    ) -> Result<Option<Self>> {
        let mut failure = None;
        let ranges = pinned
            .clone()
            .filter(|version| managers::obeys_options(manager, version))
            .into_iter()
            .chain([major.to_string()])
            .map(Some);
        for (at, range) in ranges.chain([None]).enumerate() {
            let folder = Path::new(TOOLS).join(at.to_string());
            fs::create_dir_all(&folder)?;
            let program = match range {
                Some(range) => {
                    let fetched = npm.npm(context, &folder, &["install", &format!("{}@{range}", manager.package())])?;
                    failure = Some(fetched).filter(|fetched| fetched.outcome != Outcome::Passed).or(failure);
                    program_in(&folder, manager)
                }
                None => context.runner.which(manager.command()).and_then(|program| program.canonicalize().ok()),
            };
            let Some(program) = program else { continue };
            let mut other = Self { manager, version: String::new(), major, program, registry: npm.registry.clone() };
            context.runner.watch.programs.add(&other.program, Tool::Npm);
            let asked = run_manager(
                context,
                &Job { folder: folder.clone(), answers: true, ..other.job(context, &["--version"]) },
            )?;
            let version = semver::Version::parse(String::from_utf8_lossy(&asked.answer).trim());
            let Some(version) = version.ok().filter(|version| (version.major == 1) == (manager == Manager::Yarn))
            else {
                failure = Some(asked);
                continue;
            };
            (other.version, other.major) = (version.to_string(), version.major);
            if pinned.is_some_and(|pinned| pinned != other.version) {
                context.log.notice(Notice::ManagerOverridden);
            }
            context
                .runner
                .watch
                .layout
                .assign(folder, PackageId::lossy(Ecosystem::Npm, manager.package(), &other.version));
            std::os::unix::fs::symlink(&other.program, context.home.join(".node/bin").join(manager.command()))?;
            context.runner.watch.sink.forget_requests();
            return Ok(Some(other));
        }
        let package = PackageId::lossy(Ecosystem::Npm, manager.package(), "");
        failure.iter().for_each(|failed| {
            context.log.gap_from(Step::Fetch, GapReason::Unavailable, Some(package.clone()), failed)
        });
        Ok(None)
    }

    pub fn locked(&self, context: &DriverContext) -> Vec<Entry> {
        context
            .workspace
            .document(self.manager.lockfile())
            .and_then(|file| lock::entries(&file).ok())
            .unwrap_or_default()
    }

    /// Gives a job what the package manager needs, if that is started in it.
    pub fn prepare(&self, job: &mut Job) {
        match self.manager {
            Manager::Pnpm => {
                // npm warns of each variable of its own kind that it does not know.
                let prefix = if self.major >= 11 { "pnpm" } else { "npm" };
                for (name, value) in PNPM_ALWAYS.into_iter().chain([("registry", &*self.registry)]) {
                    job.set(&format!("{prefix}_config_{}", name.replace('-', "_")), value);
                }
            }
            Manager::Yarn => {
                job.set("YARN_REGISTRY", &*self.registry).set("YARN_CACHE_FOLDER", STORE);
                job.set("YARN_IGNORE_PATH", "1").set("YARN_IGNORE_ENGINES", "1").set("SKIP_YARN_COREPACK_CHECK", "1");
            }
            Manager::Berry => {
                job.set("YARN_NPM_REGISTRY_SERVER", self.registry.trim_end_matches('/')).set("YARN_HTTP_RETRY", "0");
                job.set("YARN_CACHE_FOLDER", STORE).set("YARN_ENABLE_GLOBAL_CACHE", "false");
                job.set("YARN_IGNORE_PATH", "1").set("YARN_ENABLE_TELEMETRY", "false");
                // Under Plug'n'Play, packages stay in archives, where no hook could be started by itself.
                job.set("YARN_NODE_LINKER", "node-modules").set("YARN_ENABLE_IMMUTABLE_INSTALLS", "false");
            }
        }
    }

    fn job(&self, context: &DriverContext, arguments: &[&str]) -> Job {
        let mut job = context.job([&*self.program.to_string_lossy()].iter().chain(arguments));
        self.prepare(job.set("npm_config_registry", &*self.registry));
        job
    }

    pub fn install(&self, context: &mut DriverContext) -> Result<Finished> {
        let pinned = self.locked(context).into_iter().filter(|entry| !entry.checksums.is_empty());
        context.runner.watch.sink.pin(pinned.flat_map(|entry| entry.addresses));
        // Berry reads a file of this name in every folder above, so the project must not know it.
        let settings_name = format!(".yarnrc.{:016x}.yml", rand::random::<u64>());
        // Yarn would delete what this lists, which it otherwise does only after the hooks.
        let mut replaced = vec![(".yarnclean", None)];
        let job = match self.manager {
            Manager::Pnpm => {
                let mut job =
                    self.job(context, &["install", "--ignore-scripts", "--ignore-pnpmfile", "--no-frozen-lockfile"]);
                let settings = PNPM_ALWAYS.into_iter().chain(PNPM_INSTALL).chain([("registry", &*self.registry)]);
                job.arguments.extend(settings.map(|(name, value)| format!("--config.{name}={value}")));
                if self.major >= 11 {
                    job.arguments.push("--config.minimum-release-age=0".into());
                }
                if self.major >= 12 {
                    job.arguments.push("--no-runtime".into());
                }
                let plain = |name| Some((name, Some(managers::without_vetoes(&context.workspace.document(name)?))));
                replaced.extend([PNPM_WORKSPACE, ".npmrc"].into_iter().filter_map(plain));
                if !context.workspace.path(PNPM_WORKSPACE).exists() {
                    job.arguments.push("--ignore-workspace".into());
                }
                job
            }
            Manager::Yarn => {
                let options = ["--ignore-scripts", "--no-default-rc", "--production=false", "--disable-pnp"];
                self.job(context, &[&["install", "--non-interactive", "--no-progress"][..], &options].concat())
            }
            Manager::Berry => {
                // Without a lockfile, berry would take the folder for part of a project above it.
                let _ = files::create(&context.workspace.path(self.manager.lockfile()), 0o644);
                let settings = managers::install_settings(
                    context.workspace.document(BERRY_SETTINGS).as_ref(),
                    &files::text(&self.program)?,
                );
                replaced = vec![(&*settings_name, Some(settings)), (".env.yarn", None)];
                let mut job = self
                    .job(context, &["install", if self.major == 2 { "--skip-builds" } else { "--mode=skip-build" }]);
                job.set("YARN_RC_FILENAME", &*settings_name).set("YARN_ENABLE_SCRIPTS", "false");
                job
            }
        };
        let finished = context.with_replaced(&replaced, |context| run_manager(context, &job))?;
        if self.manager == Manager::Yarn {
            // It holds a second copy of every file, and the disk is memory.
            let _ = fs::remove_dir_all(STORE);
        }
        Ok(finished)
    }

    /// The registry that the project's own settings name.
    pub fn own_registry(&self, context: &DriverContext) -> Option<String> {
        let (file, key) = match self.manager {
            Manager::Pnpm => (PNPM_WORKSPACE, "registry"),
            Manager::Yarn | Manager::Berry => (BERRY_SETTINGS, "npmRegistryServer"),
        };
        Some(context.workspace.document(file)?.tree().ok()?[key].text().to_owned()).filter(|url| !url.is_empty())
    }
}

/// pnpm 12 is a native program, in a package for each platform.
fn program_in(folder: &Path, manager: Manager) -> Option<PathBuf> {
    let (modules, musl) = (folder.join("node_modules"), if cfg!(target_env = "musl") { "-musl" } else { "" });
    let native = modules.join(format!("@pnpm/exe.linux-{}{musl}/pnpm", npm::ARCHITECTURE));
    let package = modules.join(manager.package());
    let script = || Some(package.join(read_json(&package.join("package.json"))["bin"][manager.command()].as_str()?));
    Some(native).filter(|native| native.exists()).or_else(script)
}
