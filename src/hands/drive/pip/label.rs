//! Whose code each of pip's children runs.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::common::domain::{Ecosystem, Origin, PackageId, Site, Tool};
use crate::common::ecosystem::{self};
use crate::common::wire::PROJECT;
use crate::hands::files;
use crate::hands::formats::python;
use crate::hands::tracer::{Exec, Label, Labeller};

pub struct Builds<S> {
    /// The unit's folder, and the line that stands for its own build.
    pub own: (PathBuf, Site),
    /// Gives the addresses that pip has been served.
    pub served: S,
    /// What the last source package to be built says that it depends on.
    pub stated_needs: Vec<String>,
}

impl<S: Fn() -> Vec<String>> Labeller for Builds<S> {
    fn label(&mut self, exec: &Exec) -> Label {
        if exec.tool == Some(Tool::Pip) || exec.is_git() {
            return Label::Manager;
        }
        if !exec.arguments.iter().any(|word| word.ends_with("_in_process.py") || word.contains("setuptools")) {
            return Label::Code(Origin::Unit(None));
        }
        let metadata = files::text(&exec.folder.join("PKG-INFO")).unwrap_or_default();
        self.stated_needs = python::metadata_field(&metadata, "Requires-Dist").map(String::from).collect();
        let origin = match exec.folder.strip_prefix(PROJECT) {
            _ if exec.folder == self.own.0 => Origin::Project(self.own.1.clone()),
            Ok(local) => {
                let manifest = ["setup.py", "pyproject.toml"]
                    .iter()
                    .find_map(|name| files::document(local.join(name).to_str()?).ok());
                manifest.map_or(Origin::Unit(None), |manifest| Origin::Project(manifest.site_at(0)))
            }
            Err(_) => source_package(&exec.folder, &(self.served)()).map_or(Origin::Unit(None), Origin::Package),
        };
        let starters = starting_build_requirements(exec);
        Label::Hook(match origin.package() {
            Some(package) if !starters.is_empty() => {
                Origin::Shared([package.clone()].into_iter().chain(starters).collect())
            }
            _ => origin,
        })
    }
}

/// pip unpacks a package into a folder that it names after the requirement, and the version is that of
/// the file that the gateway served. The package's own `PKG-INFO` could claim to be any other.
fn source_package(folder: &Path, served: &[String]) -> Option<PackageId> {
    let unpacked = folder.strip_prefix("/tmp").ok()?.iter().nth(1)?.to_str()?.rsplit_once('_');
    let name = python::normalize(unpacked.filter(|(_, random)| random.len() == 32)?.0);
    let archives = served.iter().rev().filter(|url| !url.ends_with(".whl"));
    let fetched =
        archives.filter_map(|url| python::distribution(ecosystem::split(url).1)).find(|id| id.name.as_str() == name);
    fetched.or_else(|| Some(PackageId::lossy(Ecosystem::Pypi, &name, "")))
}

/// The build requirements with a start-up file, which runs inside the build. setuptools' own is in nearly every one.
fn starting_build_requirements(build: &Exec) -> Vec<PackageId> {
    let search_path = build.variables().into_iter().find(|(name, _)| name == "PYTHONPATH").unwrap_or_default().1;
    let is_environment = |entry: &std::fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with("pip-build-env-") && search_path.contains(&name)
    };
    let environments = Path::new("/tmp").read_dir().into_iter().flatten().flatten().filter(is_environment);
    // Such as overlay/lib/python3.12/site-packages/name-1.0.dist-info.
    let installed =
        environments.flat_map(|environment| WalkDir::new(environment.path()).min_depth(5).max_depth(5)).flatten();
    let starter = |entry: walkdir::DirEntry| {
        let (name, version) = entry.file_name().to_str()?.strip_suffix(".dist-info")?.split_once('-')?;
        if name == "setuptools" {
            return None;
        }
        let record = files::text(&entry.path().join("RECORD")).ok()?;
        let starts = record.lines().filter_map(|line| line.split(',').next()).any(python::runs_at_start);
        starts.then(|| PackageId::lossy(Ecosystem::Pypi, &python::normalize(name), version))
    };
    installed.filter_map(starter).collect()
}
