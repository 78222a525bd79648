//! `pnpm-lock.yaml`, versions 5 to 9.

use std::collections::HashMap;

use super::{Entry, manifest_key};
use crate::common::domain::Source;
use crate::common::ecosystem::Document;
use crate::hands::formats::manifest::npm::npm_name_and_rest;
use crate::hands::formats::{FormatError, Node, npm};

pub fn read(file: &Document) -> Result<Vec<Entry>, FormatError> {
    // A first document may lock pnpm itself.
    let documents = file.yaml_trees()?;
    let mut entries = Vec::new();
    for tree in documents.iter().filter(|tree| !tree.is_null()) {
        match tree["lockfileVersion"].text().split('.').next() {
            Some(major @ ("5" | "6" | "7" | "9")) => entries.extend(packages(tree, major == "5")),
            _ => return Err(FormatError::invalid("its lockfileVersion is not 5 to 9")),
        }
    }
    if documents.iter().all(Node::is_null) { Err(FormatError::invalid("it is empty")) } else { Ok(entries) }
}

fn packages(tree: &Node, is_oldest: bool) -> Vec<Entry> {
    let mut askers: HashMap<String, Vec<String>> = HashMap::new();
    for (folder, importer) in tree["importers"].entries().chain([(".", tree)]) {
        for (name, entry) in npm::SECTIONS.iter().flat_map(|section| importer[section].entries()) {
            let reference = if entry.has("version") { entry["version"].text() } else { entry.text() };
            for key in keys(name, reference) {
                askers.entry(key).or_default().push(manifest_key(if folder == "." { "" } else { folder }, name));
            }
        }
    }
    // From version 9, what a package needs stands apart, once for each set of peers.
    let mut needs: HashMap<&str, Vec<Vec<String>>> = HashMap::new();
    for (key, record) in tree["snapshots"].entries().chain(tree["packages"].entries()) {
        let named = ["dependencies", "optionalDependencies"].into_iter().flat_map(|section| record[section].entries());
        needs.entry(bare(key)).or_default().extend(named.map(|(name, reference)| keys(name, reference.text())));
    }
    let entry = |(key, record): (&str, &Node)| {
        let (key, resolution) = (bare(key), &record["resolution"]);
        let (name, version) = if is_oldest { oldest_name_and_version(key) } else { npm_name_and_rest(key) };
        let stated = |field: &str, otherwise| if record.has(field) { record[field].text() } else { otherwise };
        let mut entry = Entry::new(stated("name", name), stated("version", version), Source::Registry, record.at)
            .resolved(resolution["tarball"].text(), resolution["integrity"].text());
        if resolution.has("repo") {
            entry.source = Source::Git;
            entry.addresses.push(format!("{}#{}", resolution["repo"].text(), resolution["commit"].text()));
        } else if resolution.has("directory") || resolution.has("variants") {
            entry.source = Source::Local;
        }
        entry.keys = askers.remove(key).into_iter().flatten().chain([key.to_owned()]).collect();
        entry.needs = needs.remove(key).unwrap_or_default();
        entry.development = record["dev"].text() == "true";
        entry
    };
    tree["packages"].entries().map(entry).collect()
}

/// A package's key without its leading slash and its peers.
fn bare(key: &str) -> &str {
    key.trim_start_matches('/').split('(').next().unwrap_or(key)
}

/// The keys that a reference can stand for: it is a version, or under an alias a whole key.
fn keys(name: &str, reference: &str) -> Vec<String> {
    let reference = bare(reference);
    vec![format!("{name}@{reference}"), format!("{name}/{reference}"), reference.to_owned()]
}

/// Reads `name/version_peers`.
fn oldest_name_and_version(key: &str) -> (&str, &str) {
    let slash = key.match_indices('/').nth(usize::from(key.starts_with('@'))).map(|(at, _)| at);
    slash.map_or((key, ""), |at| (&key[..at], key[at + 1..].split('_').next().unwrap_or_default()))
}
