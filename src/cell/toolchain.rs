//! Finds the host's Rust, Node and Python, and the few folders that a cell needs to run them.
//! Settings files, such as `etc/npmrc` and `pip.conf`, lie beside those folders and stay out.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::domain::Ecosystem;
use crate::wire::{NodeToolchain, PythonToolchain, RustToolchain, Toolchains};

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

const ASK_NODE: &str = "const { sharedObjects } = process.report.getReport();
console.log(JSON.stringify({ node: process.execPath, version: process.versions.node, libraries: sharedObjects }))";

const ASK_PYTHON: &str = "import glob, json, os, sys, sysconfig
base = os.path.realpath(sys.base_prefix)
paths = sysconfig.get_paths(vars={'base': base, 'platbase': base, 'installed_base': base})
pips = [os.path.join(folder, 'pip', '__pip-runner__.py') for folder in (paths['purelib'], base + '/lib/python3/dist-packages')]
pips = [path for path in pips if os.path.isfile(path)]
pips += [wheel + '/pip' for wheel in glob.glob(paths['stdlib'] + '/ensurepip/_bundled/pip-*.whl')]
python = '%s/bin/python%d.%d' % (base, *sys.version_info[:2])
built_for = os.path.realpath(sysconfig.get_config_var('LIBDIR') or base)
moved = glob.glob(base + '/lib/libpython3*.so*') and os.path.commonpath([base, built_for]) != base
print(json.dumps({'python': python, 'pip': pips[0], 'version': sys.version.split()[0], 'libraries': base + '/lib' if moved else None}))";

/// The toolchains for a run cell, and the host paths that it must be shown.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub toolchains: Toolchains,
    pub read_only: Vec<PathBuf>,
}

impl Found {
    /// What [`Self::has`] looks for.
    pub fn needed_for(ecosystem: Ecosystem) -> &'static str {
        match ecosystem {
            Ecosystem::Cargo => "rustc, with cargo beside it",
            Ecosystem::Npm => "node and npm",
            Ecosystem::Pypi => "python3, with pip 22.2 or later",
            Ecosystem::Go => "go",
        }
    }

    pub fn has(&self, ecosystem: Ecosystem) -> bool {
        match ecosystem {
            Ecosystem::Cargo => self.toolchains.rust.is_some(),
            Ecosystem::Npm => self.toolchains.node.is_some(),
            Ecosystem::Pypi => self.toolchains.python.is_some(),
            Ecosystem::Go => false,
        }
    }
}

/// All three are looked for, since builds use each other's tools. Nothing under `target` is run.
pub async fn find(target: Option<&Path>) -> Found {
    let search = Search::new(target);
    let (rust, node, python) = tokio::join!(rust(&search), node(&search), python(&search));
    let mut read_only = SYSTEM.map(PathBuf::from).to_vec();
    fn shown<T>(found: Option<(T, Vec<PathBuf>)>, read_only: &mut Vec<PathBuf>) -> Option<T> {
        let (toolchain, paths) = found?;
        read_only.extend(paths);
        Some(toolchain)
    }
    let toolchains = Toolchains {
        rust: shown(rust, &mut read_only),
        node: shown(node, &mut read_only),
        python: shown(python, &mut read_only),
    };
    read_only.retain(|path| path.exists());
    read_only.sort();
    read_only.dedup_by(|inner, outer| inner.starts_with(outer));
    Found { toolchains, read_only }
}

async fn rust(search: &Search) -> Option<(RustToolchain, Vec<PathBuf>)> {
    let (sysroot, about) = tokio::join!(search.ask("rustc", &["--print", "sysroot"]), search.ask("rustc", &["-vV"]));
    let (sysroot, about) = (Path::new(sysroot?.trim()).canonicalize().ok()?, about?);
    let field = |name| about.lines().find_map(|line| line.strip_prefix(name)).map(String::from);
    let bin = Some(sysroot.join("bin")).filter(|bin| bin.join("cargo").exists())?;
    let toolchain = RustToolchain { bin: text(&bin)?, version: field("release: ")?, triple: field("host: ")? };
    Some((toolchain, ["bin", "lib", "libexec"].map(|part| sysroot.join(part)).to_vec()))
}

async fn node(search: &Search) -> Option<(NodeToolchain, Vec<PathBuf>)> {
    #[derive(Deserialize)]
    struct Answer {
        node: PathBuf,
        version: String,
        libraries: Vec<PathBuf>,
    }
    let answer: Answer = serde_json::from_str(&search.ask("node", &["-e", ASK_NODE]).await?).ok()?;
    let prefix = answer.node.parent()?.parent()?;
    let on_path = search.which("npm").and_then(|npm| Some(npm.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let npm = on_path
        .into_iter()
        .chain([prefix.join("lib/node_modules/npm")])
        .find(|npm| npm.join("bin/npm-cli.js").exists())?;
    let library = |path: &PathBuf| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let mut paths: Vec<_> = answer.libraries.iter().filter_map(library).collect();
    paths.extend([answer.node.clone(), npm.clone(), prefix.join("include/node")]);
    Some((
        NodeToolchain { node: text(&answer.node)?, npm: text(&npm)?, prefix: text(prefix)?, version: answer.version },
        paths,
    ))
}

async fn python(search: &Search) -> Option<(PythonToolchain, Vec<PathBuf>)> {
    // -I and -S keep the environment and any `.pth` file from running code here.
    let toolchain: PythonToolchain =
        serde_json::from_str(&search.ask("python3", &["-I", "-S", "-c", ASK_PYTHON]).await?).ok()?;
    let prefix = Path::new(&toolchain.python).parent()?.parent()?;
    let paths = ["bin", "lib", "lib64", "include"].map(|part| prefix.join(part)).to_vec();
    Some((toolchain, paths))
}

/// The top of the git work tree that a folder lies in.
pub fn work_tree_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").exists())
}

fn text(path: &Path) -> Option<String> {
    path.to_str().map(String::from)
}

/// The operator's `PATH`, without relative entries and without folders of the target's repository, such as an
/// activated virtual environment or `node_modules/.bin`.
pub(super) struct Search(Vec<PathBuf>);

impl Search {
    pub(super) fn new(target: Option<&Path>) -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        // A home folder under git, for its dotfiles, is the operator's own.
        let is_foreign = |top: &&Path| !std::env::home_dir().is_some_and(|home| home.starts_with(top));
        let target = target.map(|target| work_tree_of(target).filter(is_foreign).unwrap_or(target));
        let inside = |folder: &Path| {
            target.is_some_and(|target| folder.starts_with(target)) || folder.ends_with("node_modules/.bin")
        };
        let foreign = |folder: &PathBuf| inside(folder) || folder.canonicalize().is_ok_and(|real| inside(&real));
        Self(std::env::split_paths(&path).filter(|folder| folder.is_absolute() && !foreign(folder)).collect())
    }

    pub(super) fn which(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        self.0.iter().map(|folder| folder.join(&name)).find(|path| path.is_file())
    }

    /// Runs a program from the root folder, where no project's toolchain file can steer a shim.
    async fn ask(&self, name: &str, arguments: &[&str]) -> Option<String> {
        let mut command = super::command(&self.which(name)?);
        command
            .args(arguments)
            .env("PATH", std::env::join_paths(&self.0).ok()?)
            .env("PWD", "/")
            .env_remove("NODE_OPTIONS");
        let output = tokio::time::timeout(PATIENCE, command.output()).await.ok()?.ok()?;
        String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
    }
}
