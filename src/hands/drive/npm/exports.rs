//! A package's entry points, with the files that its exports with a `*` stand for.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;
use walkdir::WalkDir;

use crate::common::ecosystem::join;
use crate::common::ecosystem::places::is_incidental;
use crate::hands::formats::entries;

const MAX_PATTERNS: usize = 32;
/// More than the deepest probe takes, so that one which leaves some out names the package.
const MAX_MATCHES: usize = 1025;
const MAX_VISITED: usize = 8192;
const ENDINGS: [&str; 3] = [".js", ".cjs", ".mjs"];
/// A pattern such as `./*` also exposes programs and settings, which do their job when they are loaded.
const PROGRAM_FOLDERS: [&str; 8] = ["bin", "cli", "script", "scripts", "tools", "bench", "benchmark", "benchmarks"];
const PROGRAM_WORDS: [&str; 7] = ["cli", "bin", "config", "test", "spec", "gulpfile", "gruntfile"];

/// Relative to the package's folder. Those that the manifest names come first.
pub fn entry_points(folder: &Path, manifest: &Value) -> Vec<String> {
    let mut found = entries::npm_entries(manifest);
    let mut patterns = Vec::new();
    collect_patterns(&manifest["exports"], &mut patterns);
    if patterns.is_empty() {
        return found;
    }
    let mut known: HashSet<String> = found.iter().cloned().chain(entries::npm_commands(manifest)).collect();
    // A file that a script starts is a program too.
    let scripts = manifest["scripts"].as_object().into_iter().flat_map(|scripts| scripts.values());
    let words = scripts.filter_map(Value::as_str).flat_map(|command| command.split([' ', ';', '&', '|', '"', '\'']));
    known.extend(words.filter_map(|word| join("", word)));

    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(|entry| {
        entry.file_name() != "node_modules" && !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    let mut matches = Vec::new();
    for entry in walk.flatten().take(MAX_VISITED).filter(|entry| entry.file_type().is_file()) {
        let Some(path) = entry.path().strip_prefix(folder).ok().and_then(Path::to_str) else { continue };
        if !known.contains(path) && patterns.iter().any(|pattern| is_exported(path, pattern)) {
            matches.push(path.to_owned());
        }
    }
    matches.sort_by_key(|path| path.matches('/').count());
    matches.truncate(MAX_MATCHES);
    found.extend(matches);
    found
}

fn collect_patterns<'a>(exports: &'a Value, patterns: &mut Vec<&'a str>) {
    match exports {
        Value::String(target) if target.contains('*') && patterns.len() < MAX_PATTERNS => {
            patterns.push(target.trim_start_matches("./"));
        }
        Value::Array(choices) => choices.iter().for_each(|choice| collect_patterns(choice, patterns)),
        Value::Object(conditions) => conditions.values().for_each(|inner| collect_patterns(inner, patterns)),
        _ => {}
    }
}

fn is_exported(path: &str, pattern: &str) -> bool {
    let (before, after) = (pattern.split('*').next(), pattern.rsplit('*').next());
    let Some(rest) = path.strip_prefix(before.unwrap_or_default()) else { return false };
    if !rest.ends_with(after.unwrap_or_default()) || !ENDINGS.iter().any(|ending| path.ends_with(ending)) {
        return false;
    }
    let rest = rest.to_lowercase();
    let (folders, name) = rest.rsplit_once('/').unwrap_or(("", &rest));
    let is_program = folders.split('/').any(|folder| PROGRAM_FOLDERS.contains(&folder))
        || name.split('.').any(|word| PROGRAM_WORDS.contains(&word));
    !is_program && !is_incidental(&rest)
}
