//! Finds programs on the host, and what of the host a namespace cell must be shown to run them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::common::domain::Ecosystem;
use crate::common::ecosystem::go::{GoToolchain, go_at};
use crate::common::toolchain::{
    Found, {self},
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
        let mut folders = Vec::from_iter(std::env::split_paths(&path));
        folders.retain(|folder| folder.is_absolute() && !foreign(folder));
        let tool_cache = std::env::var_os("RUNNER_TOOL_CACHE").map(PathBuf::from);
        if let Some(bin) = tool_cache.and_then(|cache| newer_go(&cache, &folders)).filter(|bin| !foreign(bin)) {
            folders.insert(0, bin);
        }
        Self(folders)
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
        keep_outermost(&mut found.parts);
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
        if output.status.success() { String::from_utf8(output.stdout).ok() } else { None }
    }
}

/// The `bin` folder of the newest Go release in a GitHub runner's tool cache, if the Go on `path` is older. The
/// runners' default is their oldest, and a newer Go builds all that an older one does.
fn newer_go(tool_cache: &Path, path: &[PathBuf]) -> Option<PathBuf> {
    let (cached, usual) = (tool_cache.join("go"), toolchain::which(path, "go"));
    // The default is a link in /usr/bin. A folder of the cache is on the path only if the workflow chose that Go.
    if usual.as_ref().is_some_and(|usual| usual.starts_with(&cached)) {
        return None;
    }
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let rank = |go: &GoToolchain| Ecosystem::Go.spec().rank(&go.version);
    let complete = std::fs::read_dir(cached)
        .ok()?
        .flatten()
        .map(|version| version.path().join(architecture))
        .filter(|root| root.with_extension("complete").exists());
    // A version such as `1.27rc1` has no rank, and so is never the newer one.
    let newest = complete.filter_map(|root| go_at(&root)).max_by_key(rank)?;
    let to_beat = match usual {
        Some(usual) => Some(rank(&go_at(usual.canonicalize().ok()?.ancestors().nth(2)?)?)?),
        None => None,
    };
    (rank(&newest) > to_beat).then(|| Path::new(&newest.root).join("bin"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_go_of_the_tool_cache_replaces_the_default_but_not_a_chosen_one() {
        let top = tempfile::tempdir().unwrap();
        let cache = top.path().canonicalize().unwrap();
        let install = |version: &str| {
            let root = cache.join("go").join(version).join(if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" });
            std::fs::create_dir_all(root.join("bin")).unwrap();
            for file in [root.join("bin/go"), root.join("VERSION"), root.with_extension("complete")] {
                std::fs::write(file, format!("go{version}\ntime 2030\n")).unwrap();
            }
            root.join("bin")
        };
        let [old, new, _candidate, unfinished] = ["1.9.7", "1.26.2", "1.27rc1", "1.26.3"].map(install);
        std::fs::remove_file(unfinished.parent().unwrap().with_extension("complete")).unwrap();
        let linked = |name: &str, bin: &Path| {
            std::fs::create_dir(cache.join(name)).unwrap();
            std::os::unix::fs::symlink(bin.join("go"), cache.join(name).join("go")).unwrap();
            [cache.join(name)]
        };

        assert_eq!(newer_go(&cache, &linked("default", &old)).as_ref(), Some(&new));
        assert_eq!(newer_go(&cache, &[]).as_ref(), Some(&new));
        assert_eq!(newer_go(&cache, &linked("later", &unfinished)), None);
        assert_eq!(newer_go(&cache, &[old]), None);
    }
}
