//! NuGet's `packages.lock.json`, versions 1 and 2.

use std::collections::HashMap;

use super::{Entry, manifest_key};
use crate::common::domain::{Checksum, Ecosystem, Source};
use crate::common::ecosystem::Document;
use crate::hands::formats::FormatError;

/// Each target framework has a list of its own. A version that several have is one package.
pub fn read(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.json_tree()?;
    if !matches!(tree["version"].text(), "1" | "2") {
        return Err(FormatError::invalid("its version is not 1 or 2"));
    }
    let (mut entries, mut places) = (Vec::<Entry>::new(), HashMap::new());
    for (target, packages) in tree["dependencies"].entries() {
        // The list for a framework on one system has only what differs there.
        let framework = target.split('/').next().unwrap_or(target);
        for (name, record) in packages.entries() {
            let (key, kind) = (name.to_ascii_lowercase(), record["type"].text());
            let source = if kind == "Project" { Source::Local } else { Source::Registry };
            let new = Entry::new(name, record["resolved"].text(), source, record.at).or_unreadable(Ecosystem::Nuget);
            let at = *places.entry((key.clone(), new.version.clone())).or_insert(entries.len());
            if at == entries.len() {
                let checksum = Checksum::from_integrity(&format!("sha512-{}", record["contentHash"].text()));
                let checksums = Vec::from_iter(checksum.map(|checksum| checksum.labelled()));
                entries.push(Entry { keys: vec![manifest_key("", &key)], checksums, ..new });
            }
            let entry = &mut entries[at];
            entry.direct |= matches!(kind, "Direct" | "Project");
            entry.keys.push(format!("{framework} {key}"));
            let needed = record["dependencies"].entries().map(|(name, _)| name.to_ascii_lowercase());
            entry.needs.extend(needed.map(|key| vec![format!("{framework} {key}")]));
        }
    }
    Ok(entries)
}
