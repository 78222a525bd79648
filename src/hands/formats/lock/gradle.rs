//! Gradle's lockfiles. They say which configurations have a package, and not what needs it.

use super::Entry;
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::{Document, split};

pub fn read(file: &Document) -> Vec<Entry> {
    let holds_plugins = split(&file.path).1 != "gradle.lockfile";
    let entry = |(at, line): (usize, &str)| {
        let (coordinates, configurations) = line.split_once('=').unwrap_or((line, ""));
        let Some((name, version)) = coordinates.trim().rsplit_once(':') else { return Entry::unreadable(at) };
        let is_shipped = configurations.split(',').any(is_shipped);
        let entry = Entry::new(name, version, Source::Registry, at);
        Entry { keys: vec![name.to_owned()], development: holds_plugins || !is_shipped, ..entry }
            .or_unreadable(Ecosystem::Maven)
    };
    let lines = file.lines().map(|(at, line)| (at, line.trim()));
    lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#') && !line.starts_with("empty="))
        .map(entry)
        .collect()
}

/// Whether a configuration holds what the project's users run.
fn is_shipped(configuration: &str) -> bool {
    let name = configuration.trim().to_ascii_lowercase();
    (name.ends_with("runtimeclasspath") || name.ends_with("compileclasspath")) && !name.contains("test")
}

/// Gradle ends each file with the configurations that have no package.
pub fn is_cut_short(file: &Document) -> bool {
    !file.lines().any(|(_, line)| line.trim().starts_with("empty="))
}
