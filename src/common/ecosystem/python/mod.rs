//! Python's distributions, the names of their files, and the interpreter.

mod index;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::index::{Link, easiest_to_read, index_links, mismatch, release_mismatch};
use super::spec::single_address;
use super::{
    EcosystemSpec, Facts, FurtherRegistries, ImportName, Rank, RegistryFacts, Resolution, TokenScheme, ToolchainFacts,
    split,
};
use crate::common::domain::{Ecosystem, PackageId, Phase, Probe, Toolchain, is_plain_name};
use crate::common::toolchain::{FoundToolchain, ProgramSearch, ToolchainVersions};

pub struct PypiSpec;

impl EcosystemSpec for PypiSpec {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_valid_name(&self, name: &str) -> bool {
        is_plain_name(name)
    }

    fn normal_name(&self, name: &str) -> String {
        normalize(name)
    }

    fn reserved_name(&self, name: &str) -> String {
        name.to_ascii_lowercase().replace(['_', '.'], "-")
    }

    fn rank(&self, version: &str) -> Option<Rank> {
        let version: pep440_rs::Version = version.parse().ok()?;
        let is_prerelease = version.any_prerelease();
        Some(Rank::new(version, is_prerelease))
    }

    fn release_of<'a>(&self, version: &'a str) -> &'a str {
        public_version(version)
    }

    fn project_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        match split(path) {
            (folder, "pyproject.toml" | "setup.py") => Some(folder),
            _ => requirements_owner(path),
        }
    }

    fn may_generate_on_import(&self, path: &str) -> bool {
        !path.ends_with(".pth")
    }

    fn find_toolchain(&self, search: &ProgramSearch) -> Option<FoundToolchain> {
        find_toolchain(search)
    }
}

static FACTS: Facts = Facts {
    purl_type: "pypi",
    osv_name: "PyPI",
    osv_keeps_spelling: false,
    osv_orders_versions: true,
    well_known_names: include_str!("../../../../rules/names/pypi.txt"),
    manifests: &["pyproject.toml", "setup.py", "requirements.txt"],
    lockfiles: &["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "pylock.*.toml"],
    checksum_files: &[],
    code_endings: &["py", "pth"],
    control_files: &["pyproject.toml"],
    resolution: Resolution::Environment { is_main_list: |path| is_main_list(path) && !is_for_development(path) },
    hook_phase: Phase::Install,
    hooks_call_helpers: false,
    hooks_edit_sources: false,
    is_loadable: true,
    plug_in_probes: &[Probe::McpServers],
    import_name: ImportName::InstalledFiles,
    registry: Some(RegistryFacts {
        variables: &["PIP_INDEX_URL"],
        address_in: single_address,
        query_suffix: "which-registry/",
        token_scheme: TokenScheme::PasswordOf("__token__"),
        further: FurtherRegistries::Extra,
        serves_targets: true,
    }),
    toolchain: Some(ToolchainFacts {
        needs: "python3, with pip 22.2 or later",
        packages: ["python3-pip python3-venv", "python3-pip", "python-pip", "python3-pip", "py3-pip", "python"],
        installer: None,
        versions: Some(ToolchainVersions {
            title: "Python",
            program: "python3",
            folders: &[
                "$PYENV_ROOT/versions/*",
                "$HOME/.pyenv/versions/*",
                "$UV_PYTHON_INSTALL_DIR/cpython-*",
                "$HOME/.local/share/uv/python/cpython-*",
                "$HOME/.asdf/installs/python/*",
                "$HOME/.local/share/mise/installs/python/*",
                "$RUNNER_TOOL_CACHE/Python/*/x64",
                "$RUNNER_TOOL_CACHE/Python/*/arm64",
                "/opt/toolchains/python-*",
            ],
            parts,
            oldest: [3, 9],
            series_length: 2,
            install_command: "uv python install {}",
            image_name: Some("python"),
        }),
    }),
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PythonToolchain {
    pub python: String,
    /// A script that runs pip under any interpreter.
    pub pip: String,
    /// Where its shared library is, if it was moved after it was built and so cannot find that itself.
    pub libraries: Option<String>,
    pub version: String,
}

impl Toolchain for PythonToolchain {
    const ECOSYSTEM: Ecosystem = Ecosystem::Pypi;
}

/// The usual names of the extras and groups that hold what the tests need.
pub const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

/// pip takes any name. These are the usual endings, with pip-tools' `.in` and Rye's `.lock`.
const REQUIREMENTS_ENDINGS: [&str; 4] = [".txt", ".pip", ".in", ".lock"];

const ARCHIVE_ENDINGS: [&str; 5] = [".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz"];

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

fn find_toolchain(search: &ProgramSearch) -> Option<FoundToolchain> {
    // -I and -S keep the environment and any `.pth` file from running code here.
    let toolchain: PythonToolchain =
        serde_json::from_str(&search.ask("python3", &["-I", "-S", "-c", ASK_PYTHON])?).ok()?;
    let prefix = Path::new(&toolchain.python).parent()?.parent()?;
    FoundToolchain::new(&toolchain, parts(prefix))
}

fn parts(prefix: &Path) -> Vec<PathBuf> {
    ["bin", "lib", "lib64", "include"].map(|part| prefix.join(part)).to_vec()
}

/// The folder of the project that a requirements file belongs to.
pub fn requirements_owner(path: &str) -> Option<&str> {
    let (folder, name) = split(path);
    let name = name.to_ascii_lowercase();
    let stem = REQUIREMENTS_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))?;
    let named = stem.starts_with("requirements") || stem.ends_with("requirements");
    match split(folder) {
        (project, "requirements") => {
            (!matches!(stem, "readme" | "manifest") && !stem.contains("constraints")).then_some(project)
        }
        (project, "test" | "tests") if named => Some(project),
        _ => named.then_some(folder),
    }
}

/// A file's name without its ending, in lower case.
pub fn stem(path: &str) -> String {
    let name = split(path).1;
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_ascii_lowercase()
}

/// Whether a file has the name of a list that every install takes.
pub fn is_main_list(path: &str) -> bool {
    matches!(&*stem(path), "requirements" | "base" | "main" | "common" | "pyproject")
}

/// A version without its local label. `2.6.0+cpu` is a build of the release `2.6.0`.
pub fn public_version(version: &str) -> &str {
    version.split_once('+').map_or(version, |(public, _)| public)
}

/// Whether an extra's name, or a requirements file's path, says that it is for tests and tools.
pub fn is_for_development(name: &str) -> bool {
    let is_tooling =
        |word: &str| TEST_GROUPS.contains(&word) || matches!(word, "doc" | "docs" | "lint" | "ci" | "typing");
    let (folders, name) = split(name);
    folders.split('/').chain(name.split(['-', '_', '.'])).any(is_tooling)
}

/// A name as an index spells it: lower case, with each run of `-`, `_` and `.` as one `-`.
pub fn normalize(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// The package in the file name of a wheel or a source archive.
pub fn distribution(file: &str) -> Option<PackageId> {
    let (name, version) = match file.strip_suffix(".whl") {
        Some(stem) => stem.split_once('-').and_then(|(name, rest)| Some((name, rest.split('-').next()?)))?,
        None => ARCHIVE_ENDINGS.iter().find_map(|ending| file.strip_suffix(ending))?.rsplit_once('-')?,
    };
    Some(PackageId::lossy(Ecosystem::Pypi, &normalize(name), version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_give_the_normal_name() {
        let read = |file| distribution(file).map(|id| id.purl());
        assert_eq!(read("Zope.Interface-7.0-1-cp311-none-any.whl").unwrap(), "pkg:pypi/zope-interface@7.0");
        assert_eq!(read("python-dateutil-2.8.2.tar.gz").unwrap(), "pkg:pypi/python-dateutil@2.8.2");
        assert_eq!(read("readme.txt"), None);
    }
}
