//! Weighs a tree's matches by their place, and leaves one for each cause.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::content;
use super::reading::{Reading, whole_file};
use super::tree::{Standing, Tree};
use crate::common::domain::{Capability, StaticMatch, Untrusted, counted, joint_digest, listed};
use crate::common::ecosystem::{places, split};
use crate::common::rules;
use crate::common::rules::RuleId;
use crate::common::rules::language::Language;
use crate::hands::formats::npm;

/// A flood of one rule's matches must not crowd out another's.
const MAX_PER_RULE: usize = 200;

pub fn weigh(tree: &Tree, reading: &mut Reading) -> Vec<StaticMatch> {
    let mut all = std::mem::take(&mut reading.static_matches);
    all.extend(executables(tree, reading));
    all.retain(|one| {
        one.rule.text() != RuleId::CodeDownloadAndExecute.as_str()
            || !reading.started.iter().any(|path| path == one.site.file.text())
    });
    all.sort_by(|a, b| (&a.site.file, a.site.line, &a.rule).cmp(&(&b.site.file, b.site.line, &b.rule)));

    let aside: BTreeSet<&str> =
        all.iter().filter(|one| is_match_aside(tree, one)).map(|one| one.site.file.text()).collect();
    let aside = unreferenced(tree, aside);
    let mut kept: Vec<StaticMatch> = Vec::new();
    for in_file in all.chunk_by(|a, b| a.site.file == b.site.file) {
        let absorbs = |one: &StaticMatch, other: &StaticMatch| {
            rules::find(one.rule.text()).is_some_and(|rule| rule.absorbs.iter().any(|id| id == other.rule.text()))
        };
        let kinds: Vec<&StaticMatch> =
            HashMap::<_, _>::from_iter(in_file.iter().rev().map(|one| (&one.rule, one))).into_values().collect();
        for one in in_file.iter().filter(|one| !kinds.iter().any(|other| absorbs(other, one))) {
            let mut lesser: Vec<_> =
                kinds.iter().filter(|other| absorbs(one, other)).map(|other| other.rule.text()).collect();
            lesser.sort_unstable();
            let incidental = one.incidental || (is_match_aside(tree, one) && aside.contains(one.site.file.text()));
            let one = StaticMatch { package: tree.package.clone(), incidental, ..one.clone() };
            kept.push(lesser.into_iter().fold(one, |one, rule| one.showing(format!("also {rule}"))));
        }
    }
    kept.sort_by_key(|one| (one.rule.clone(), one.incidental));
    let capped = |of_rule: &[StaticMatch]| {
        let mut first = of_rule[..of_rule.len().min(MAX_PER_RULE)].to_vec();
        if let (more @ 1.., Some(last)) = (of_rule.len() - first.len(), first.last_mut()) {
            last.details.insert(0, Untrusted::new(format!("and {} of this rule", counted(more, "further place"))));
        }
        first
    };
    kept.chunk_by(|a, b| a.rule == b.rule).flat_map(capped).collect()
}

/// Whether a match lies where nothing runs unless something else calls it.
fn is_match_aside(tree: &Tree, one: &StaticMatch) -> bool {
    let path = one.site.file.text();
    // Agents read manuals too.
    let is_read = one.rule.text() == RuleId::CodeHiddenText.as_str()
        && ["md", "mdc", "mdx", "rst"].contains(&&*content::ending(path));
    let is_script = one.rule.text() == RuleId::CodeDownloadAndExecute.as_str() && is_for_ci(path);
    !is_read && (is_aside(tree, path) || is_script)
}

/// Whether a file is a test, a sample, a page of a manual or a dependency's shell script.
pub fn is_aside(tree: &Tree, path: &str) -> bool {
    let is_tooling = Language::of(path, b"") == Some(Language::Shell) && !tree.is_own(path);
    tree.is_incidental(path) || is_tooling
}

pub fn is_for_ci(path: &str) -> bool {
    places::lies_in(split(path).0, &["ci", ".ci", ".circleci", ".github", "docker", ".devcontainer"])
}

/// Those of these files that shipped code neither imports nor names.
pub fn unused<'a>(tree: &Tree, reading: &Reading, paths: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    unreferenced(tree, paths.filter(|path| !reading.imported.contains(*path)).collect())
}

/// Those of these files that no shipped code, entry point or install hook names.
fn unreferenced(tree: &Tree, paths: BTreeSet<&str>) -> BTreeSet<String> {
    let spellings = |path: &str| {
        let (folder, name) = split(path);
        let (outer, stem) = (split(folder).1, name.rsplit_once('.').map_or(name, |(stem, _)| stem));
        match outer {
            _ if name.ends_with(".sh") => {
                vec![format!("/{name}"), format!(" {name}"), format!("\"{name}"), format!("'{name}")]
            }
            "" => vec![
                format!("./{stem}'"),
                format!("./{stem}\""),
                format!("./{name}"),
                format!("node {name}"),
                format!("\"{name}\""),
            ],
            _ => vec![
                format!("{outer}/{stem}"),
                format!("{outer}.{stem} import"),
                format!("import {outer}.{stem}"),
                format!("./{name}"),
            ],
        }
    };
    // A file is read under one name, and code may load it by that of a link.
    let by_place: HashMap<_, &str> = paths.iter().map(|&path| (tree.place(path), path)).collect();
    let mut needles: Vec<(String, &str)> = Vec::new();
    for name in &tree.files {
        let linked = || if tree.is_echo(name) { by_place.get(&tree.place(name)) } else { None };
        if let Some(&path) = paths.get(name.as_str()).or_else(linked) {
            needles.extend(spellings(name).into_iter().map(|spelling| (spelling, path)));
        }
    }
    let mut left: BTreeSet<String> = paths.iter().map(|&path| path.to_owned()).collect();
    if left.is_empty() {
        return left;
    }
    let Ok(finder) = aho_corasick::AhoCorasick::new(needles.iter().map(|(needle, _)| needle)) else {
        return left;
    };
    for path in tree.files.iter().filter(|path| !tree.is_incidental(path)) {
        let text = match (split(path).1, Language::of(path, b"")) {
            ("package.json", _) => tree.document(path).and_then(|file| npm::parse(&file)).map(|manifest| {
                let entries = ["main", "bin", "exports"].map(|key| manifest[key].to_string());
                entries
                    .into_iter()
                    .chain(npm::hooks(&manifest, false, false).into_iter().map(|(_, hook)| hook))
                    .collect::<Vec<_>>()
                    .join("\n")
            }),
            // A script that only a developer starts does not make what it names shipped.
            (_, Some(Language::Shell) | None) => continue,
            _ => tree.document(path).map(|file| loading_lines(&file.text, path)),
        };
        for found in finder.find_overlapping_iter(&text.unwrap_or_default()) {
            left.remove(needles[found.pattern()].1);
        }
    }
    left
}

/// The lines that can load or start another file. In a build script, that is any line but a comment.
fn loading_lines(text: &str, path: &str) -> String {
    let is_build = matches!(split(path).1, "build.rs" | "setup.py");
    let loads = |line: &str| {
        ["require(", "import", "#[path", "include!", "exec", "spawn", "fork("].iter().any(|word| line.contains(word))
    };
    let code = text.lines().filter(|line| !["//", "* ", "# "].iter().any(|mark| line.trim_start().starts_with(mark)));
    code.filter(|line| is_build || loads(line)).flat_map(|line| [line, "\n"]).collect()
}

/// Wheels and npm's platform packages exist to carry machine code, and a package without hooks cannot start its own.
fn executables(tree: &Tree, reading: &mut Reading) -> Vec<StaticMatch> {
    for (path, _) in reading.executables.iter().filter(|(path, _)| !tree.is_incidental(path)) {
        reading.capabilities.add(tree, path, Capability::NativeCode, None);
    }
    let manifest = || tree.document("package.json").and_then(|file| npm::parse(&file)).unwrap_or_default();
    let is_for_platform =
        || tree.standing != Standing::Project && ["os", "cpu"].iter().any(|key| manifest().get(key).is_some());
    let is_for_machine_code = !reading.executables.is_empty() && (tree.is_wheel() || is_for_platform());
    let has_hooks = reading.capabilities.has(Capability::Hooks);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    reading.executables.sort();
    for (path, format) in &reading.executables {
        let is_expected = is_for_machine_code
            || (tree.standing != Standing::Project && content::is_library(path))
            || (tree.is_carried(path) && (!has_hooks || tree.standing == Standing::Project));
        let rule = if content::is_named_harmless(path) {
            RuleId::CodeDisguisedFile
        } else if is_expected && !path.ends_with(".pyc") {
            RuleId::CodePrebuiltBinary
        } else {
            RuleId::CodeShippedExecutable
        };
        // One program comes in a build for each platform.
        let folder = path.split_once('/').map_or("", |(top, _)| top);
        groups.entry((rule, folder, tree.is_incidental(path))).or_default().push((path, format));
    }
    let report = |((rule, ..), files): ((RuleId, _, _), Vec<(&String, _)>)| {
        let named: Vec<String> = files.iter().map(|(path, format)| format!("{path} ({format})")).collect();
        let own = if tree.standing == Standing::Project { &files[..] } else { &[] };
        let digests: Vec<String> = own.iter().filter_map(|(path, _)| tree.digest_of(path)).collect();
        let digest = joint_digest(digests.iter().map(String::as_str)).map(Untrusted::new);
        StaticMatch { digest, ..whole_file(rule, files[0].0).showing(listed(&named, 12)) }
    };
    groups.into_iter().map(report).collect()
}
