//! What a file's place in a tree says about it.

use super::split;

/// Folders of installed packages.
pub const INSTALLED: [&str; 2] = ["node_modules", "site-packages"];
/// Folders of other people's code.
const VENDORED: [&str; 5] = ["vendor", "vendored", "third_party", "third-party", ".yarn"];
/// Folders of tests, their data and samples.
const FIXTURES: [&str; 18] = [
    "example",
    "examples",
    "sample",
    "samples",
    "demo",
    "demos",
    "template",
    "templates",
    "fixture",
    "fixtures",
    "__fixtures__",
    "test",
    "tests",
    "__tests__",
    "testdata",
    "test-data",
    "test_data",
    "test-fixtures",
];
/// Further folders that a project's users do not run.
const BACKSTAGE: [&str; 14] = [
    "doc",
    "docs",
    "documentation",
    "spec",
    "specs",
    "e2e",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "fuzz",
    "__mocks__",
    "__snapshots__",
    "snapshots",
];

/// Folders of a project's own scripts.
pub const SCRIPT_FOLDERS: [&str; 5] = ["script", "scripts", "tools", "hack", "deploy"];
/// The files of task runners, without their endings.
const TASK_FILES: [&str; 5] = ["gulpfile", "gruntfile", "noxfile", "rakefile", "dangerfile"];

pub fn lies_in(path: &str, folders: &[&str]) -> bool {
    path.split('/').any(|part| folders.contains(&part))
}

/// Whether macOS has put it there, to hold another file's attributes. It is read like any file, but it is no manifest or
/// test, whatever the rest of its name says.
pub fn is_macos_sidecar(path: &str) -> bool {
    split(path).1.starts_with("._")
}

/// Whether a manifest there describes test data, a sample or other people's code.
pub fn is_fixture(path: &str) -> bool {
    lies_in(path, &FIXTURES) || lies_in(path, &VENDORED)
}

/// Whether a file is part of a dependency that the tree carries.
pub fn is_carried(path: &str) -> bool {
    lies_in(path, &INSTALLED) || lies_in(path, &VENDORED)
}

/// Whether a file is a test, a sample or a page of a manual.
pub fn is_incidental(path: &str) -> bool {
    let (folder, name) = split(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_test = [".test", ".spec", "_test", "_tests"].iter().any(|ending| stem.ends_with(ending))
        || stem.starts_with("test_")
        || matches!(stem, "test" | "tests");
    // GitHub runs a workflow whatever its name.
    (is_test && !folder.ends_with(".github/workflows")) || lies_in(folder, &FIXTURES) || lies_in(folder, &BACKSTAGE)
}

/// Whether a file serves a project's developers: it lies in a folder of scripts or a hidden one at the top, or it
/// configures a tool. Deeper down, a folder named `tools` is as often a module of the product.
pub fn is_for_developers(path: &str) -> bool {
    let top = path.split_once('/').map_or("", |(top, _)| top);
    let name = split(path).1.to_ascii_lowercase();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    SCRIPT_FOLDERS.contains(&top)
        || top == "ci"
        || path.starts_with('.')
        || stem.ends_with(".config")
        || TASK_FILES.contains(&stem)
}

/// Whether a file is only there for people to read or to look at.
pub fn is_document(path: &str) -> bool {
    const ENDINGS: [&str; 9] = ["md", "markdown", "rst", "adoc", "png", "jpg", "jpeg", "gif", "svg"];
    const NAMES: [&str; 8] = ["readme", "license", "licence", "copying", "notice", "authors", "changelog", "changes"];
    let name = split(path).1.to_ascii_lowercase();
    // An agent runs the commands in these.
    let is_for_agent = name == "skill.md" || lies_in(split(path).0, &["commands", "agents"]);
    if is_for_agent && name.ends_with(".md") && !is_incidental(path) {
        return false;
    }
    match name.rsplit_once('.') {
        Some((stem, "txt")) => NAMES.contains(&stem),
        Some((_, ending)) => ENDINGS.contains(&ending) && !lies_in(split(path).0, &FIXTURES),
        None => NAMES.contains(&name.split('-').next().unwrap_or(&name)),
    }
}

/// A path from a folder above it.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// A folder and those above it, down to the empty top.
pub fn upwards(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| split(folder).0))
}
