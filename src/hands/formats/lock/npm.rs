//! `package-lock.json` and `npm-shrinkwrap.json`, versions 1 to 3.

use std::collections::HashSet;

use super::{Entry, manifest_key};
use crate::common::domain::Source;
use crate::common::ecosystem::{Document, split};
use crate::hands::formats::manifest::npm::of_npm_spec;
use crate::hands::formats::{FormatError, Node, npm};

const MAX_LOCATION: usize = 1024;

pub fn read(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.json_tree()?;
    if tree["lockfileVersion"].text().parse().is_ok_and(|version: u32| version > 3) {
        return Err(FormatError::invalid("its lockfileVersion is not 1 to 3"));
    }
    let mut entries = Vec::new();
    if tree.has("packages") {
        // A package may go by another name, or lie outside the registry, only where something asks for that.
        let specs = tree["packages"].children().flat_map(|record| npm::SECTIONS.map(|section| &record[section]));
        let asked: Vec<_> =
            specs.flat_map(Node::entries).map(|(key, spec)| of_npm_spec(key, spec.text(), 0, false)).collect();
        let named: HashSet<(&str, &str)> = asked.iter().map(|asked| (&*asked.key, &*asked.name)).collect();
        let elsewhere: HashSet<&str> =
            asked.iter().filter(|asked| asked.source != Source::Registry).map(|asked| &*asked.key).collect();
        for (location, record) in tree["packages"].entries() {
            let Some((_, key)) = location.rsplit_once("node_modules/") else { continue };
            let name = if record.has("name") { record["name"].text() } else { key };
            let mut entry = installed(location, name, record["version"].text(), record, &npm::SECTIONS);
            match entry.source {
                Source::Registry if name != key && !named.contains(&(key, name)) => {
                    entry.fault = Some(format!("{key} is really {name}"))
                }
                Source::Registry => {}
                _ if entry.addresses.is_empty() || elsewhere.contains(key) || !named.contains(&(key, key)) => {}
                _ => entry.misdirected(),
            }
            entries.push(entry);
        }
    } else if tree.has("lockfileVersion") || tree.has("dependencies") {
        nested(&tree, "", &mut entries);
    } else {
        return Err(FormatError::invalid("it has neither packages nor dependencies"));
    }
    let locations: HashSet<String> = entries.iter().map(|entry| entry.keys[0].clone()).collect();
    if locations.iter().any(|location| location.len() > MAX_LOCATION) {
        return Err(FormatError::invalid("its packages are nested too deeply"));
    }
    for Entry { keys, needs, .. } in &mut entries {
        let find =
            |name: &String| npm::lookup_folders(&keys[0], name).into_iter().find(|place| locations.contains(place));
        needs.iter_mut().for_each(|names| *names = names.iter().filter_map(find).collect());
    }
    Ok(entries)
}

/// Version 1 nests its records as the folders are, and writes an alias or an address in the version.
fn nested(outer: &Node, folder: &str, entries: &mut Vec<Entry>) {
    for (key, record) in outer["dependencies"].entries() {
        let location = format!("{folder}node_modules/{key}");
        let asked = of_npm_spec(key, record["version"].text(), 0, false);
        let version = if asked.source == Source::Registry { &asked.exact } else { &asked.spec };
        let entry = installed(&location, &asked.name, version, record, &["requires"]);
        entries.push(if entry.addresses.is_empty() && asked.source != Source::Registry {
            entry.resolved(&asked.spec, "")
        } else {
            entry
        });
        nested(record, &format!("{location}/"), entries);
    }
}

/// Its first key is its location, and its needs are names as yet.
fn installed(location: &str, name: &str, version: &str, record: &Node, sections: &[&str]) -> Entry {
    let mut entry = Entry::new(name, version, Source::Registry, record.at);
    entry = match record["link"].text() {
        "true" => Entry { source: Source::Local, ..entry },
        _ => entry.resolved(record["resolved"].text(), record["integrity"].text()),
    };
    let (asker, key) = location.rsplit_once("node_modules/").unwrap_or_default();
    entry.keys = vec![location.to_owned(), manifest_key(split(asker).0, key)];
    let names = sections.iter().flat_map(|section| record[section].entries());
    entry.needs = names.map(|(name, _)| vec![name.to_owned()]).collect();
    entry.development = record["dev"].text() == "true";
    entry
}
