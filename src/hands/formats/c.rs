//! Make, CMake and autotools: which folders are projects of their own. In most other projects a makefile is only
//! a list of chores, whose first target may be anything.

use std::collections::{BTreeSet, HashMap};

use super::lock::Entry;
use super::manifest::{Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Packing, ProjectFormats, ReadFile, Unparsed};
use crate::common::domain::{PackageId, Unit};
use crate::common::ecosystem::places::{below, is_carried, is_incidental};
use crate::common::ecosystem::{Document, split};

pub const CMAKE: &str = "CMakeLists.txt";
pub const AUTOTOOLS: [&str; 3] = ["configure", "configure.ac", "configure.in"];
/// In the order in which make looks for them.
pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const SOURCE_ENDINGS: [&str; 6] = ["c", "cc", "cpp", "cxx", "S", "m"];
/// By these a makefile is known to compile.
const COMPILING: [&str; 8] = ["$(CC)", "${CC}", "$(CXX)", "${CXX}", "\tgcc ", "\tcc ", "\tg++ ", ".o:"];

pub struct CFormats;

impl ProjectFormats for CFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames { unread_lockfiles: &[], used_from_package: &[], registry_settings: &[], packing: Packing::Plain }
    }

    fn claims(&self, _: &Document, _: Beside) -> Result<Option<Claims>, FormatError> {
        // `projects` finds these units, once those of the other ecosystems are known.
        Ok(None)
    }

    fn is_manifest(&self, _: &str) -> bool {
        false
    }

    fn read_manifest(&self, _: Document) -> Result<Manifest, FormatError> {
        Err(FormatError::invalid("it is no manifest"))
    }

    fn is_superseded(&self, _: &str, _: ReadFile) -> bool {
        false
    }

    fn link_manifests(&self, _: &mut [Manifest], _: ReadFile, _: Unparsed) {}

    fn admits(&self, asked: &Asked, version: &str) -> bool {
        asked.exact == version
    }

    fn read_lockfile(&self, _: &Document) -> Result<Vec<Entry>, FormatError> {
        Err(FormatError::invalid("it is no lockfile"))
    }

    fn read_joint_lockfiles(&self, _: &[&str], _: ReadFile, _: Unparsed) -> HashMap<String, Vec<Entry>> {
        HashMap::new()
    }

    fn left_out(&self, _: &Document) -> Option<&'static str> {
        None
    }

    fn unread_dependencies(&self, _: &str, _: ReadFile, _: &[Manifest]) -> Option<String> {
        None
    }

    fn has_install_hooks(&self, _: &Document, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn has_hooks_as_dependency(&self, _: &Document, _: bool, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn runs_inside_tool(&self, _: &Document) -> bool {
        false
    }

    fn is_published_manifest(&self, _: &str) -> bool {
        false
    }

    fn source_address(&self, _: &Document) -> Option<String> {
        None
    }

    fn consumer_files(&self, _: &PackageId, _: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

/// The main build file of each project, outer ones first. `others` are the units of the other ecosystems.
pub fn projects(files: &[&str], read: ReadFile, others: &[Unit]) -> Vec<Document> {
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
        let is_alone = !others.iter().any(|unit| below(path, unit.folder.text()).is_some());
        let is_project = match split(path).1 {
            CMAKE => is_cmake_project(&file),
            name if AUTOTOOLS.contains(&name) => has_own_sources || is_alone,
            _ if is_alone => has_sources || (others.is_empty() && !is_incidental(path)),
            _ => has_own_sources && COMPILING.iter().any(|word| file.text.contains(word)),
        };
        if is_project {
            found.push(file);
        }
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
