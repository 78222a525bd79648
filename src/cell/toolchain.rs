//! Finds programs on the host, and what of the host a namespace cell must be shown to run them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::toolchain::{self, Found};

const PATIENCE: Duration = Duration::from_secs(20);

/// Programs, libraries and headers of the system. `/usr/etc` and `/usr/src` are left out.
const SYSTEM: [&str; 29] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/include",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/libexec",
    "/usr/local/include",
    "/usr/local/share",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/services",
    "/etc/mime.types",
    "/etc/crypto-policies",
    "/etc/fonts",
];

/// The operator's `PATH`, without relative entries and without folders of the target's repository, such as an
/// activated virtual environment or `node_modules/.bin`.
#[derive(Clone)]
pub struct Search(Vec<PathBuf>);

impl Search {
    pub fn new<'a>(targets: impl IntoIterator<Item = &'a Path>) -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        // A home folder under git, for its dotfiles, is the operator's own.
        let is_foreign = |top: &&Path| !std::env::home_dir().is_some_and(|home| home.starts_with(top));
        let targets =
            Vec::from_iter(targets.into_iter().map(|target| work_tree_of(target).filter(is_foreign).unwrap_or(target)));
        let inside = |folder: &Path| {
            targets.iter().any(|target| folder.starts_with(target)) || folder.ends_with("node_modules/.bin")
        };
        let foreign = |folder: &PathBuf| inside(folder) || folder.canonicalize().is_ok_and(|real| inside(&real));
        Self(std::env::split_paths(&path).filter(|folder| folder.is_absolute() && !foreign(folder)).collect())
    }

    pub fn which(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        toolchain::which(&self.0, name)
    }

    /// The host's toolchains. Their parts include the system's folders.
    pub async fn toolchains(self) -> Found {
        let runtime = tokio::runtime::Handle::current();
        let find =
            move || toolchain::find(&self.0, &|program, arguments| runtime.block_on(self.ask(program, arguments)));
        let mut found = tokio::task::spawn_blocking(find).await.unwrap_or_default();
        found.parts.extend(SYSTEM.map(PathBuf::from));
        found.parts.retain(|path| path.exists());
        found.parts.sort();
        found.parts.dedup_by(|inner, outer| inner.starts_with(outer));
        found
    }

    /// Runs a program from the root folder, where no project's toolchain file can steer a shim.
    async fn ask(&self, program: &Path, arguments: &[&str]) -> Option<String> {
        let mut command = super::command(program);
        command
            .args(arguments)
            .env("PATH", std::env::join_paths(&self.0).ok()?)
            .env("PWD", "/")
            .env("GOTOOLCHAIN", "local")
            // Where go would keep its counters.
            .env("TEST_TELEMETRY_DIR", "/dev/null")
            .env_remove("NODE_OPTIONS");
        let output = tokio::time::timeout(PATIENCE, command.output()).await.ok()?.ok()?;
        String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
    }
}

/// The top of the git work tree that a folder lies in.
pub fn work_tree_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").exists())
}
