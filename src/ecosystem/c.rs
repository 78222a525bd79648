//! Make, CMake and autotools: which folders are projects of their own. In most other projects a makefile is only
//! a list of chores, whose first target may be anything.

use std::collections::BTreeSet;

use super::places::{below, is_carried, is_incidental};
use super::{Document, split};
use crate::domain::Unit;

pub const CMAKE: &str = "CMakeLists.txt";
pub const AUTOTOOLS: [&str; 3] = ["configure", "configure.ac", "configure.in"];
/// In the order in which make looks for them.
pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const SOURCE_ENDINGS: [&str; 6] = ["c", "cc", "cpp", "cxx", "S", "m"];
/// By these a makefile is known to compile.
const COMPILING: [&str; 8] = ["$(CC)", "${CC}", "$(CXX)", "${CXX}", "\tgcc ", "\tcc ", "\tg++ ", ".o:"];

/// The main build file of each project, outer ones first. `others` are the units of the other ecosystems.
pub fn projects(files: &[&str], read: &dyn Fn(&str) -> Result<Document, String>, others: &[Unit]) -> Vec<Document> {
    let rank = |name: &str| [CMAKE].iter().chain(&AUTOTOOLS).chain(&MAKEFILES).position(|known| *known == name);
    let mut candidates: Vec<_> =
        files.iter().filter_map(|&path| Some((split(path).0, rank(split(path).1)?, path))).collect();
    candidates.sort_unstable();
    let is_source = |path: &&&str| path.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending));
    let sources: BTreeSet<&str> = files.iter().filter(is_source).copied().collect();

    let mut found: Vec<Document> = Vec::new();
    for (folder, _, path) in candidates {
        // A makefile need not call the other build systems below it.
        let is_make = |path: &str| MAKEFILES.contains(&split(path).1);
        let absorbs =
            |outer: &Document| below(path, split(&outer.path).0).is_some() && (is_make(path) || !is_make(&outer.path));
        if found.iter().any(absorbs) {
            continue;
        }
        let Ok(file) = read(path) else { continue };
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut inside = sources.range(&*start..).map_while(|source| below(source, folder));
        let has_sources = inside.clone().next().is_some();
        let has_own_sources = inside.any(|source| !is_carried(source) && !is_incidental(source));
        let is_alone = !others.iter().any(|unit| below(path, unit.folder.expose()).is_some());
        let is_project = match split(path).1 {
            CMAKE => is_cmake_project(&file),
            name if AUTOTOOLS.contains(&name) => has_own_sources || is_alone,
            _ if is_alone => has_sources || (others.is_empty() && !is_incidental(path)),
            _ => has_own_sources && COMPILING.iter().any(|word| file.text.contains(word)),
        };
        found.extend(is_project.then_some(file));
    }
    found
}

pub fn is_build_file(path: &str) -> bool {
    let name = split(path).1;
    name == CMAKE || AUTOTOOLS.contains(&name) || MAKEFILES.contains(&name)
}

/// Any other `CMakeLists.txt` is only included by one.
pub fn is_cmake_project(file: &Document) -> bool {
    let calls =
        |line: &str, command| line.split_once('(').is_some_and(|(name, _)| name.trim().eq_ignore_ascii_case(command));
    file.lines().any(|(_, line)| calls(line, "project") || calls(line, "cmake_minimum_required"))
}

/// The target that runs a makefile's tests.
pub fn test_target(makefile: &Document) -> Option<&'static str> {
    let defines = |target: &str| {
        let mut rules = makefile.lines().filter(|(_, line)| !line.starts_with(['\t', '#']));
        rules.any(|(_, line)| {
            line.split_once(':').is_some_and(|(names, _)| names.split_whitespace().any(|name| name == target))
        })
    };
    ["check", "test", "tests"].into_iter().find(|target| defines(target))
}
