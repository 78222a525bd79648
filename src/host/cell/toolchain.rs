//! Finds programs on the host, and what of the host a namespace cell must be shown to run them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::common::toolchain::{
    Found, Places, {self},
};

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
#[derive(Clone, PartialEq)]
pub struct Search {
    path: Vec<PathBuf>,
    /// The top of each target's repository.
    targets: Vec<PathBuf>,
}

impl Search {
    pub fn new<'a>(targets: impl IntoIterator<Item = &'a Path>) -> Self {
        // A home folder under git, for its dotfiles, is the operator's own.
        let is_foreign = |top: &&Path| !std::env::home_dir().is_some_and(|home| home.starts_with(top));
        let top_of = |target| work_tree_of(target).filter(is_foreign).unwrap_or(target).to_owned();
        let mut search = Self { path: Vec::new(), targets: targets.into_iter().map(top_of).collect() };
        let mut folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        folders.retain(|folder| {
            folder.is_absolute()
                && !search.is_foreign(folder)
                && !folder.canonicalize().is_ok_and(|real| search.is_foreign(&real))
        });
        search.path = folders;
        search
    }

    fn is_foreign(&self, path: &Path) -> bool {
        self.targets.iter().any(|target| path.starts_with(target)) || path.ends_with("node_modules/.bin")
    }

    pub fn which(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        toolchain::which(&self.path, name)
    }

    /// The host's toolchains. Their parts include the system's folders.
    pub async fn toolchains(self) -> Found {
        let runtime = tokio::runtime::Handle::current();
        let find = move || {
            let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
            let places = Places { variable: &variable, is_foreign: &|path| self.is_foreign(path) };
            toolchain::find(&self.path, &|program, arguments| runtime.block_on(self.ask(program, arguments)), &places)
        };
        let mut found = tokio::task::spawn_blocking(find).await.unwrap_or_default();
        found.parts.extend(SYSTEM.map(PathBuf::from));
        found.parts.retain(|path| path.exists());
        keep_outermost(&mut found.parts);
        found
    }

    /// Runs a program from the root folder, where no project's toolchain file can steer a shim.
    pub async fn ask(&self, program: &Path, arguments: &[&str]) -> Option<String> {
        let mut command = super::command(program);
        command
            .args(arguments)
            .env("PATH", std::env::join_paths(&self.path).ok()?)
            .env("PWD", "/")
            .env("GOTOOLCHAIN", "local")
            // Where go would keep its counters.
            .env("TEST_TELEMETRY_DIR", "/dev/null")
            .env_remove("NODE_OPTIONS");
        let output = tokio::time::timeout(PATIENCE, command.output()).await.ok()?.ok()?;
        if output.status.success() { String::from_utf8(output.stdout).ok() } else { None }
    }
}

/// Sorts paths, and drops each that lies in another.
pub fn keep_outermost(paths: &mut Vec<PathBuf>) {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
}

/// The top of the git work tree that a folder lies in.
pub fn work_tree_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").exists())
}
