//! The lockfiles of uv, Poetry, PDM and Pipenv, and the standard `pylock.toml`.

use std::collections::HashMap;

use super::Entry;
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::{Document, split};
use crate::hands::formats::python::{distribution, is_for_development, normalize};
use crate::hands::formats::{FormatError, Node, requirements};

fn named(package: &Node, source: Source) -> Result<Entry, FormatError> {
    let (name, version) = (normalize(package["name"].text()), package["version"].text());
    if name.is_empty() || (version.is_empty() && source == Source::Registry) {
        return Err(FormatError::invalid("a package has no name or no version"));
    }
    let keys = vec![format!("{name} {version}"), name.clone()];
    Ok(Entry { keys, ..Entry::new(&name, version, source, package["name"].at) })
}

pub fn read_uv(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.toml_tree()?;
    if tree["version"].text() != "1" || tree.has("distribution") {
        return Err(FormatError::invalid("its version is not 1"));
    }
    let entry = |package: &Node| {
        let (kind, address) = package["source"].entries().next().map_or(("", ""), |(kind, url)| (kind, url.text()));
        let source = match kind {
            "registry" => Source::Registry,
            "git" => Source::Git,
            "url" => Source::Url,
            _ => Source::Local,
        };
        let mut entry = named(package, source)?;
        if matches!(source, Source::Git | Source::Url) {
            entry.addresses.push(address.to_owned());
        }
        for file in package["wheels"].children().chain([&package["sdist"]]).filter(|file| file.has("url")) {
            note_file(&mut entry, file["url"].text());
            entry.checksums.extend(file["hash"].texts().into_iter().map(String::from));
        }
        let groups = [&package["optional-dependencies"], &package["dev-dependencies"]];
        let lists = [&package["dependencies"]].into_iter().chain(groups.into_iter().flat_map(Node::children));
        for needed in lists.flat_map(Node::items) {
            let name = normalize(needed["name"].text());
            entry.needs.push(vec![format!("{name} {}", needed["version"].text()), name]);
        }
        Ok(entry)
    };
    tree["package"].items().iter().map(entry).collect()
}

pub fn read_poetry(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.toml_tree()?;
    if !tree.has("metadata") {
        return Err(FormatError::invalid("it has no [metadata], so it may be cut short"));
    }
    let old_files: HashMap<_, _> =
        tree["metadata"]["files"].entries().map(|(n, files)| (normalize(n), files)).collect();
    let entry = |package: &Node| {
        let origin = &package["source"];
        let source = match origin["type"].text() {
            "git" => Source::Git,
            "url" => Source::Url,
            "directory" | "file" => Source::Local,
            _ => Source::Registry,
        };
        let mut entry = named(package, source)?;
        let address = [origin["url"].text(), origin["resolved_reference"].text()].join("#");
        if origin.has("url") {
            entry.addresses.push(address.trim_end_matches('#').to_owned());
        }
        entry.private = source == Source::Registry && origin.has("url");
        let files = old_files.get(&entry.name).copied().unwrap_or(&package["files"]);
        entry.checksums = files.items().iter().map(|file| file["hash"].text().to_owned()).collect();
        entry.needs = package["dependencies"].entries().map(|(name, _)| vec![normalize(name)]).collect();
        entry.development = package["category"].text() == "dev"
            || (package.has("groups") && !package["groups"].texts().contains(&"main"));
        Ok(entry)
    };
    tree["package"].items().iter().map(entry).collect()
}

pub fn read_pdm(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.toml_tree()?;
    if !tree.has("metadata") {
        return Err(FormatError::invalid("it has no [metadata], so it may be cut short"));
    }
    let mut entries: Vec<Entry> = Vec::new();
    for package in tree["package"].items() {
        let mut entry =
            located(package["name"].text(), package["version"].text(), package, package["name"].at.max(package.at));
        let files = package["files"].items().iter();
        entry.checksums.extend(files.map(|file| file["hash"].text().to_owned()));
        let needed = package["dependencies"].texts().into_iter().filter_map(requirements::name);
        entry.needs = needed.filter(|name| *name != entry.name).map(|name| vec![name]).collect();
        let groups = package["groups"].texts();
        entry.development = !groups.is_empty() && groups.iter().all(|group| is_for_development(group));
        // A package is listed again for each set of extras.
        let is_same = |known: &&mut Entry| !known.is_unreadable && known.keys == entry.keys;
        match entries.last_mut().filter(is_same) {
            Some(known) => known.needs.extend(entry.needs),
            None => entries.push(entry),
        }
    }
    Ok(entries)
}

/// It does not say what needs a package.
pub fn read_pipenv(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.json_tree()?;
    if !tree.has("_meta") {
        return Err(FormatError::invalid("it has no _meta"));
    }
    let mut entries: Vec<Entry> = Vec::new();
    let categories = tree.entries().filter(|(category, _)| !matches!(*category, "_meta" | "default"));
    for (category, packages) in [("default", &tree["default"])].into_iter().chain(categories) {
        for (name, record) in packages.entries() {
            let mut entry = located(name, record["version"].text().trim_start_matches('='), record, record.at);
            entry.checksums.extend(record["hashes"].texts().into_iter().map(String::from));
            entry.development = category != "default";
            // Each category is resolved by itself, and may get another version.
            let is_same = |known: &Entry| known.name == entry.name && known.version == entry.version;
            if entry.is_unreadable || !entries.iter().any(is_same) {
                entries.push(entry);
            }
        }
    }
    Ok(entries)
}

pub fn read_pylock(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.toml_tree()?;
    if !tree["lock-version"].text().starts_with("1.") {
        return Err(FormatError::invalid("its lock-version is not 1"));
    }
    let entry = |package: &Node| {
        let (vcs, archive) = (&package["vcs"], &package["archive"]);
        let (source, address) = if vcs.has("url") {
            (Source::Git, format!("{}#{}", vcs["url"].text(), vcs["commit-id"].text()))
        } else if archive.has("url") {
            (Source::Url, archive["url"].text().to_owned())
        } else if ["directory", "archive", "vcs"].iter().any(|key| package.has(key)) {
            (Source::Local, String::new())
        } else {
            (Source::Registry, String::new())
        };
        let Ok(mut entry) = named(package, source) else { return Entry::unreadable(package.at) };
        entry.addresses.extend(Some(address).filter(|address| !address.is_empty()));
        for file in package["wheels"].children().chain([&package["sdist"]]).filter(|file| file.has("url")) {
            note_file(&mut entry, file["url"].text());
            entry.checksums.extend(file["hashes"].entries().map(|(name, hex)| format!("{name}:{}", hex.text())));
        }
        for needed in package["dependencies"].items() {
            let name = normalize(needed["name"].text());
            entry.needs.push(vec![format!("{name} {}", needed["version"].text()), name]);
        }
        entry
    };
    Ok(tree["packages"].items().iter().map(entry).collect())
}

/// A package whose record may name a repository, a folder or a file, as those of PDM and Pipenv do.
fn located(name: &str, version: &str, record: &Node, at: usize) -> Entry {
    let first = |keys: [&str; 2]| keys.iter().map(|key| record[key].text()).find(|text| !text.is_empty());
    let (source, address) = match (record["git"].text(), first(["url", "file"])) {
        ("", Some(url)) if url.starts_with("http") => (Source::Url, Some(url.to_owned())),
        ("", None) if !record.has("path") => (Source::Registry, None),
        ("", _) => (Source::Local, None),
        (git, _) => (Source::Git, Some(format!("{git}#{}", first(["revision", "ref"]).unwrap_or_default()))),
    };
    let name = normalize(name);
    let keys = vec![format!("{name} {version}"), name.clone()];
    Entry { keys, addresses: Vec::from_iter(address), ..Entry::new(&name, version, source, at) }
        .or_unreadable(Ecosystem::Pypi)
}

/// Takes in the address of one of a package's files, which may be another package's.
fn note_file(entry: &mut Entry, url: &str) {
    if entry.fault.is_none() && distribution(split(url).1).is_some_and(|id| id.name.as_str() != entry.name) {
        entry.fault = Some(format!("{} is resolved to {url}", entry.name));
    }
    entry.addresses.push(url.into());
}
