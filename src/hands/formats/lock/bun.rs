//! `bun.lock`, Bun's lockfile in text.

use super::{Entry, manifest_key};
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::Document;
use crate::hands::formats::manifest::npm::npm_name_and_rest;
use crate::hands::formats::{FormatError, Node, npm};

pub fn read(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.json_tree()?;
    if !matches!(tree["lockfileVersion"].text(), "0" | "1" | "2") {
        return Err(FormatError::invalid("its lockfileVersion is not 0 to 2"));
    }
    let members = Vec::from_iter(tree["workspaces"].entries().map(|(folder, member)| (folder, member["name"].text())));
    Ok(tree["packages"].entries().map(|(place, record)| entry(place, record, &members)).collect())
}

/// A package's place is the names of those that it is nested in, and then its own. Its record starts with what it
/// is. One from a registry goes on with its address, its manifest and its checksum, and the others lack the address.
fn entry(place: &str, record: &Node, members: &[(&str, &str)]) -> Entry {
    let Some((first, rest)) = record.items().split_first() else { return Entry::unreadable(record.at) };
    let (name, reference) = npm_name_and_rest(first.text());
    let mut entry = match reference.split_once(':') {
        Some(("workspace" | "root" | "link" | "file", _)) => Entry::new(name, "", Source::Local, record.at),
        _ if reference.contains([':', '/']) => Entry::new(name, "", Source::Url, record.at).resolved(reference, ""),
        _ => {
            let [address, integrity] = [0, 2].map(|at| rest.get(at).map_or("", Node::text));
            // For a further registry, older versions write only that registry's own address.
            let address = if address.ends_with(".tgz") { address } else { "" };
            Entry::new(name, reference, Source::Registry, record.at).resolved(address, integrity)
        }
    };
    // Bun locks a repository at a commit, which it writes in short.
    if entry.source == Source::Git && reference.contains('#') {
        entry.checksums.push(format!("sha1:{}", reference.rsplit('#').next().unwrap_or_default()));
    }
    entry.keys = vec![place.to_owned(), manifest_key("", place)];
    for (folder, member) in members.iter().filter(|(folder, _)| !folder.is_empty()) {
        entry.keys.extend(place.strip_prefix(&format!("{member}/")).map(|key| manifest_key(folder, key)));
    }
    let needed =
        rest.iter().flat_map(|manifest| npm::SECTIONS.map(|section| &manifest[section])).flat_map(Node::entries);
    entry.needs = needed.map(|(name, _)| places_to_try(place, name)).collect();
    entry.or_unreadable(Ecosystem::Npm)
}

/// The nearest first.
fn places_to_try(from: &str, name: &str) -> Vec<String> {
    let outer = from.rmatch_indices('/').map(|(at, _)| &from[..at]);
    let is_scope = |place: &&str| place.rsplit('/').next().is_some_and(|last| last.starts_with('@'));
    let places = std::iter::once(from).chain(outer.filter(|place| !is_scope(place)));
    places.map(|place| format!("{place}/{name}")).chain([name.to_owned()]).collect()
}
