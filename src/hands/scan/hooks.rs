//! Tells from a tree's files which code an install or a build will start.

use super::tree::{Standing, Tree};
use crate::common::domain::{DeclaredHooks, Ecosystem, TreePath};
use crate::common::ecosystem::{Document, join, split};
use crate::hands::formats;

/// Whether the file gives the project or the package the capability `hooks`.
pub fn has_hooks(tree: &Tree, file: &Document) -> bool {
    let folder = split(&file.path).0;
    let is_top = folder.is_empty() || (tree.standing == Standing::Project && !tree.is_carried(&file.path));
    // A gem names its hooks wherever they lie.
    let is_gems = tree.package.as_ref().is_some_and(|package| package.ecosystem == Ecosystem::Gem);
    (is_top && (install_hooks(tree, file).is_some() || formats::all().any(|of| of.runs_inside_tool(file))))
        || (is_gems && formats::of(Ecosystem::Gem).runs_inside_tool(file))
}

/// The hooks that the host will expect to see started. Macros are not among them, since they start no process.
pub fn declared(tree: &Tree, file: &Document) -> Option<DeclaredHooks> {
    let folder = split(&file.path).0;
    let Some(package) = &tree.package else {
        return Some(DeclaredHooks::Folder(install_hooks(tree, file)?, TreePath::new(folder)));
    };
    if tree.standing != Standing::Dependency || !folder.is_empty() {
        return None;
    }
    // A package can carry another ecosystem's manifest, which nothing runs.
    let is_declared =
        formats::of(package.ecosystem).has_hooks_as_dependency(file, tree.is_wheel(), &|name| tree.has(name));
    is_declared.then(|| DeclaredHooks::Package(package.clone()))
}

/// The ecosystem of a manifest that has install scripts, a build script or a `setup.py`.
fn install_hooks(tree: &Tree, file: &Document) -> Option<Ecosystem> {
    let lies_beside = |name: &str| join(split(&file.path).0, name).is_some_and(|path| tree.has(&path));
    Ecosystem::all().find(|&ecosystem| formats::of(ecosystem).has_install_hooks(file, &lies_beside))
}
