//! `uv.lock` and `poetry.lock`.

use std::collections::HashMap;

use super::Entry;
use crate::common::domain::Source;
use crate::common::ecosystem::{Document, split};
use crate::hands::formats::python::{distribution, normalize};
use crate::hands::formats::{FormatError, Node};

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
            let url = file["url"].text();
            let holds = distribution(split(url).1).filter(|id| id.name.as_str() != entry.name);
            entry.fault = entry.fault.or(holds.map(|_| format!("{} is resolved to {url}", entry.name)));
            entry.addresses.push(url.into());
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
