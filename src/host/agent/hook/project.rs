//! What the hook asks of the project that a command runs in.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::common::domain::{Ecosystem, MIB, decode_text};
use crate::common::wire::Revisions;
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::{Specimen, Subject, holds_home};

/// The folder whose dependencies an install in this one gets: a workspace's top, or else the nearest project.
pub fn top(ecosystem: Ecosystem, folder: &Path) -> Option<PathBuf> {
    let has = |folder: &Path, names: &[&str]| names.iter().any(|name| folder.join(name).is_file());
    let facts = ecosystem.facts();
    let nearest = folder.ancestors().find(|folder| has(folder, facts.manifests))?;
    for outer in nearest.ancestors().take_while(|outer| !holds_home(outer)) {
        if has(outer, facts.lockfiles) && has(outer, facts.manifests) {
            return Some(outer.to_owned());
        } else if outer.join(".git").exists() {
            break;
        }
    }
    Some(nearest.to_owned())
}

/// Whether a folder belongs to the project in which a line starts: to its repository, or else to its folder.
pub fn is_same(start: &Path, folder: &Path) -> bool {
    let (Ok(start), Ok(folder)) = (start.canonicalize(), folder.canonicalize()) else { return false };
    let repository = |folder: &Path| folder.ancestors().find(|outer| outer.join(".git").exists()).map(Path::to_owned);
    repository(&start) == repository(&folder) && (repository(&start).is_some() || folder.starts_with(&start))
}

pub fn local(path: PathBuf) -> Result<Subject, Problem> {
    if holds_home(&path) {
        Err(Problem::HomeFolder)
    } else {
        Ok(Subject::Specimen(Specimen::Local(path, Revisions::default())))
    }
}

/// Whether a program that is named without a version is taken from the project, and not fetched.
pub fn provides(ecosystem: Ecosystem, folder: &Path, name: &str) -> bool {
    let places = match ecosystem {
        _ if name.rfind('@') > Some(0) => Vec::new(),
        Ecosystem::Go => vec!["go.mod".to_owned()],
        Ecosystem::Npm if name.trim_start_matches("./").starts_with("node_modules/.bin/") => vec![name.to_owned()],
        Ecosystem::Npm if ecosystem.spec().is_valid_name(name) => {
            vec![format!("node_modules/.bin/{name}"), format!("node_modules/{name}/package.json")]
        }
        _ => Vec::new(),
    };
    // A `..` in the path must not lead the search through the folder that it leaves.
    let Ok(folder) = folder.canonicalize() else { return false };
    folder.ancestors().any(|outer| places.iter().any(|place| outer.join(place).exists()))
}

/// The registries that the project's `.npmrc` names for these packages.
pub fn npm_registries(folder: &Path, subjects: &[(String, Subject)]) -> Vec<String> {
    let project = top(Ecosystem::Npm, folder).unwrap_or_else(|| folder.to_owned());
    let settings = if holds_home(&project) { None } else { small_text(&project.join(".npmrc")) };
    let concerns = |key: &str| {
        subjects.iter().any(|(_, subject)| {
            let Subject::Package(wanted) = subject else { return false };
            let scope = wanted.name.as_str().split_once('/').map(|(scope, _)| scope);
            key == "registry" || scope.is_some_and(|scope| key.strip_suffix(":registry") == Some(scope))
        })
    };
    let entries = settings.iter().flat_map(|text| text.lines()).filter_map(|line| line.split_once('='));
    entries
        .filter(|(key, _)| concerns(key.trim()))
        .map(|(_, value)| value.trim().trim_matches(['"', '\'']).to_owned())
        .collect()
}

/// `None` unless it is a regular file of a few MiB at most.
pub fn small_text(path: &Path) -> Option<String> {
    const MAX_BYTES: u64 = 4 * MIB;
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(decode_text(&bytes))
}
