//! Finds Rust, Node, Python and Go, on the host or in an image, and the few folders that they need.
//! Settings files, such as `etc/npmrc` and `pip.conf`, lie beside those folders and stay out.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::domain::{GoToolchain, NodeToolchain, PythonToolchain, RustToolchain, Toolchains};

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

/// Runs a program with these arguments, and returns what it printed if it succeeded.
pub type Run<'a> = &'a (dyn Fn(&Path, &[&str]) -> Option<String> + Sync);

#[derive(Clone, Debug, Default)]
pub struct Found {
    pub toolchains: Toolchains,
    /// The files and folders that they consist of.
    pub parts: Vec<PathBuf>,
}

struct Search<'a> {
    path: &'a [PathBuf],
    run: Run<'a>,
}

/// All are looked for, since builds use each other's tools.
pub fn find(path: &[PathBuf], run: Run) -> Found {
    let search = Search { path, run };
    let (rust, node, python, go) = std::thread::scope(|threads| {
        let (rust, node) = (threads.spawn(|| rust(&search)), threads.spawn(|| node(&search)));
        let (go, python) = (threads.spawn(|| go(&search)), python(&search));
        (rust.join().unwrap_or_default(), node.join().unwrap_or_default(), python, go.join().unwrap_or_default())
    });
    let ((rust, of_rust), (node, of_node), (python, of_python)) = (rust.unzip(), node.unzip(), python.unzip());
    let (go, of_go) = go.unzip();
    let parts = [of_rust, of_node, of_python, of_go].into_iter().flatten().flatten().collect();
    Found { toolchains: Toolchains { rust, node, python, go }, parts }
}

pub fn which(path: &[PathBuf], name: impl AsRef<Path>) -> Option<PathBuf> {
    path.iter().map(|folder| folder.join(&name)).find(|path| path.is_file())
}

impl Search<'_> {
    fn ask(&self, name: &str, arguments: &[&str]) -> Option<String> {
        (self.run)(&which(self.path, name)?, arguments)
    }
}

fn rust(search: &Search) -> Option<(RustToolchain, Vec<PathBuf>)> {
    let (sysroot, about) = (search.ask("rustc", &["--print", "sysroot"]), search.ask("rustc", &["-vV"]));
    let (sysroot, about) = (Path::new(sysroot?.trim()).canonicalize().ok()?, about?);
    let field = |name| about.lines().find_map(|line| line.strip_prefix(name)).map(String::from);
    let bin = Some(sysroot.join("bin")).filter(|bin| bin.join("cargo").exists())?;
    let toolchain = RustToolchain { bin: text(&bin)?, version: field("release: ")?, triple: field("host: ")? };
    Some((toolchain, ["bin", "lib", "libexec"].map(|part| sysroot.join(part)).to_vec()))
}

fn node(search: &Search) -> Option<(NodeToolchain, Vec<PathBuf>)> {
    #[derive(Deserialize)]
    struct Answer {
        node: PathBuf,
        version: String,
        libraries: Vec<PathBuf>,
    }
    let answer: Answer = serde_json::from_str(&search.ask("node", &["-e", ASK_NODE])?).ok()?;
    let prefix = answer.node.parent()?.parent()?;
    let on_path =
        which(search.path, "npm").and_then(|npm| Some(npm.canonicalize().ok()?.parent()?.parent()?.to_owned()));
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

fn python(search: &Search) -> Option<(PythonToolchain, Vec<PathBuf>)> {
    // -I and -S keep the environment and any `.pth` file from running code here.
    let toolchain: PythonToolchain =
        serde_json::from_str(&search.ask("python3", &["-I", "-S", "-c", ASK_PYTHON])?).ok()?;
    let prefix = Path::new(&toolchain.python).parent()?.parent()?;
    let paths = ["bin", "lib", "lib64", "include"].map(|part| prefix.join(part)).to_vec();
    Some((toolchain, paths))
}

fn go(search: &Search) -> Option<(GoToolchain, Vec<PathBuf>)> {
    // Whenever go runs, it writes counters to the user's home, so only a shim is asked.
    let around = which(search.path, "go")?.canonicalize().ok()?.ancestors().nth(2).map(PathBuf::from);
    let asked = || go_at(Path::new(search.ask("go", &["env", "GOROOT"])?.trim()));
    let go = around.as_deref().and_then(go_at).or_else(asked)?;
    let parts = vec![PathBuf::from(&go.root)];
    Some((go, parts))
}

/// The Go whose `GOROOT` is this folder, if it is one.
pub fn go_at(root: &Path) -> Option<GoToolchain> {
    let root = root.canonicalize().ok().filter(|root| root.join("bin/go").exists())?;
    let version = std::fs::read_to_string(root.join("VERSION")).ok()?;
    let version = version.trim_start_matches("go").split([' ', '-', '\n']).next()?.to_owned();
    Some(GoToolchain { root: text(&root)?, version })
}

fn text(path: &Path) -> Option<String> {
    path.to_str().map(String::from)
}
