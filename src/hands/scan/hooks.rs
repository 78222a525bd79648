//! Tells from a tree's files which code an install or a build will start.

use super::tree::{Standing, Tree};
use crate::domain::{DeclaredHooks, Ecosystem, TreePath};
use crate::ecosystem::{Document, join, npm, python, split};

/// Whether the file gives the project or the package the capability `hooks`.
pub fn has_hooks(tree: &Tree, file: &Document) -> bool {
    let (folder, name) = split(&file.path);
    let is_top = folder.is_empty() || (tree.standing == Standing::Project && !tree.is_carried(&file.path));
    let runs_at_start = || python::runs_at_start(name) && (!name.ends_with(".pth") || file.text.contains("import"));
    is_top && (install_hooks(tree, file).is_some() || is_macro(file) || runs_at_start())
}

/// The hooks that the host will expect to see started. Macros are not among them, since they start no process.
pub fn declared(tree: &Tree, file: &Document) -> Option<DeclaredHooks> {
    let (folder, name) = split(&file.path);
    let Some(package) = &tree.package else {
        return Some(DeclaredHooks::Folder(install_hooks(tree, file)?, TreePath::new(folder)));
    };
    if tree.standing != Standing::Dependency || !folder.is_empty() {
        return None;
    }
    // A package can carry another ecosystem's manifest, and a wheel its `setup.py`. Nothing runs those.
    let is_declared = if package.ecosystem == Ecosystem::Pypi && tree.is_wheel() {
        name.ends_with(".pth") && file.text.lines().any(|line| line.starts_with("import "))
    } else {
        install_hooks(tree, file) == Some(package.ecosystem)
    };
    is_declared.then(|| DeclaredHooks::Package(package.clone()))
}

/// The ecosystem of a manifest that has install scripts, a build script or a `setup.py`.
fn install_hooks(tree: &Tree, file: &Document) -> Option<Ecosystem> {
    let (folder, name) = split(&file.path);
    let beside = |name: &str| join(folder, name).is_some_and(|path| tree.has(&path));
    match name {
        "package.json" => {
            let hooks = npm::hooks(&npm::parse(file).ok()?, false, beside("binding.gyp"));
            (!hooks.is_empty()).then_some(Ecosystem::Npm)
        }
        "Cargo.toml" => {
            let manifest = file.tree().ok()?;
            let (package, script) = (manifest["package"]["name"].text(), manifest["package"]["build"].text());
            let has_script = script != "false" && (!script.is_empty() || beside("build.rs"));
            (!package.is_empty() && has_script).then_some(Ecosystem::Cargo)
        }
        "setup.py" => Some(Ecosystem::Pypi),
        _ => None,
    }
}

fn is_macro(file: &Document) -> bool {
    split(&file.path).1 == "Cargo.toml"
        && file.tree().is_ok_and(|it| ["proc-macro", "proc_macro"].iter().any(|key| it["lib"][key].text() == "true"))
}
