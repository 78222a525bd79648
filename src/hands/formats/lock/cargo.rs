//! `Cargo.lock`, versions 1 to 4.

use std::collections::HashMap;

use super::Entry;
use crate::common::domain::Source;
use crate::common::ecosystem::Document;
use crate::hands::formats::{FormatError, Node};

pub fn read(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.toml_tree()?;
    if !matches!(tree["version"].text(), "" | "3" | "4") {
        return Err(FormatError::invalid("its version is not 1 to 4"));
    }
    // The oldest files keep the project under `root`, and the checksums under `metadata`.
    let packages: Vec<&Node> =
        tree["package"].items().iter().chain(tree.has("root").then_some(&tree["root"])).collect();
    if packages.is_empty() || packages.iter().any(|package| !package.has("name") || !package.has("version")) {
        return Err(FormatError::invalid("it does not list packages with a name and a version"));
    }
    let old_checksums: HashMap<&str, &Node> = tree["metadata"].entries().collect();
    let entry = |package: &&Node| {
        let [name, version, address] = ["name", "version", "source"].map(|key| package[key].text());
        let source = match address.split('+').next() {
            Some("") => Source::Local,
            Some("git") => Source::Git,
            _ => Source::Registry,
        };
        let mut entry = Entry::new(name, version, source, package["name"].at);
        let full = format!("{name} {version} ({})", address.split('#').next().unwrap_or(address));
        let checksum = old_checksums.get(&*format!("checksum {full}")).copied().unwrap_or(&package["checksum"]);
        if checksum.text().len() == 64 {
            entry.checksums.push(format!("sha256:{}", checksum.text()));
        }
        entry.addresses.extend(address.split_once('+').map(|(_, url)| url.to_owned()));
        // Cargo writes its default registry under one name, whichever mirror serves it.
        entry.private = source == Source::Registry && !address.ends_with("/crates.io-index");
        entry.keys = vec![name.to_owned(), format!("{name} {version}"), full, format!("{name} {version} ({address})")];
        entry.needs = package["dependencies"].texts().into_iter().map(|key| vec![key.to_owned()]).collect();
        entry
    };
    let mut entries: Vec<Entry> = packages.iter().map(entry).collect();
    // Where two share a name and a version, the short key means the one without a source.
    entries.sort_by_key(|entry| entry.source != Source::Local);
    Ok(entries)
}
