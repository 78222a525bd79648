//! Finds the code of a package, or of the project, where it lies in the cell.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use crate::common::domain::{MIB, Owner};
use crate::common::ecosystem::places;
use crate::hands::drive::DriverContext;
use crate::hands::files;

const CODE_ENDINGS: [&str; 9] = ["js", "cjs", "mjs", "ts", "py", "pth", "rs", "go", "sh"];
const MAX_FILE_BYTES: u64 = 4 * MIB;
/// A walk ends after this many entries for each file that is wanted.
const ENTRIES_PER_FILE: usize = 50;

/// The files and folders that hold each owner's code.
pub fn roots(context: &DriverContext) -> BTreeMap<Owner, Vec<PathBuf>> {
    let mut roots = BTreeMap::from([(Owner::Project, vec![context.workspace.path("")])]);
    for (path, package) in context.runner.watch.layout.owners() {
        roots.entry(Owner::Package(package.clone())).or_default().push(path.to_owned());
    }
    // A source package's build runs in a folder of its own, with files that are never installed.
    for hook in &context.probes.repeatable {
        if let Some(package) = hook.label.origin().package().filter(|_| hook.folder.starts_with("/tmp")) {
            roots.entry(Owner::Package(package.clone())).or_default().push(hook.folder.clone());
        }
    }
    for paths in roots.values_mut() {
        paths.sort_by_key(|path| (path.components().count(), path.clone()));
        paths.dedup();
    }
    roots
}

/// Up to `most` files of code, the outermost first.
pub fn code_files(roots: &[PathBuf], most: usize) -> Vec<PathBuf> {
    outermost(roots, most, is_code)
}

/// The same, with the JSON that code may load.
pub fn loadable_files(roots: &[PathBuf], most: usize) -> Vec<PathBuf> {
    outermost(roots, most, |path| is_code(path) || path.extension().is_some_and(|ending| ending == "json"))
}

fn outermost(roots: &[PathBuf], most: usize, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut open, mut found) = (VecDeque::from(roots.to_vec()), Vec::new());
    for _ in 0..most * ENTRIES_PER_FILE {
        let Some(path) = open.pop_front().filter(|_| found.len() < most) else { break };
        if is_wanted(&path) && path.is_file() {
            found.push(path);
        } else if !path.is_symlink() {
            let mut inside: Vec<PathBuf> =
                path.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
            inside.retain(|path| !is_aside(path));
            inside.sort();
            open.extend(inside);
        }
    }
    found
}

pub fn text(path: &Path) -> String {
    String::from_utf8_lossy(&files::head(path, MAX_FILE_BYTES).unwrap_or_default()).into_owned()
}

fn is_code(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ending = name.rsplit('.').next().unwrap_or_default();
    name == "package.json" || (CODE_ENDINGS.contains(&ending) && !name.ends_with(".d.ts"))
}

/// Whether it is a folder of other packages, of tests or of a tool's data.
fn is_aside(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let inside = format!("{name}/file");
    places::is_carried(&inside) || places::is_incidental(&inside) || [".git", "target"].contains(&&*name)
}
