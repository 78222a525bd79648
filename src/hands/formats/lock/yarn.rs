//! `yarn.lock`: the classic format, and berry's YAML.

use super::Entry;
use crate::common::domain::Source;
use crate::common::ecosystem::Document;
use crate::hands::formats::manifest::npm::{npm_name_and_rest, of_npm_spec};
use crate::hands::formats::{FormatError, Node};

pub fn read(file: &Document) -> Result<Vec<Entry>, FormatError> {
    if file.lines().any(|(_, line)| line.trim_start_matches('"').starts_with("__metadata")) {
        Ok(file.yaml_tree()?.entries().filter(|(key, _)| *key != "__metadata").map(berry).collect())
    } else {
        classic(file)
    }
}

fn descriptors(heading: &str) -> Vec<String> {
    heading.split(", ").map(|descriptor| descriptor.trim().trim_matches('"').to_owned()).collect()
}

/// Berry may leave the protocol out of a range.
fn keys(name: &str, range: &str) -> Vec<String> {
    vec![format!("{name}@{range}"), format!("{name}@npm:{range}")]
}

/// The name of the package that a descriptor asks for.
fn asked_name(descriptor: &str) -> String {
    let (key, spec) = npm_name_and_rest(descriptor);
    of_npm_spec(key, spec, 0, false).name
}

fn resolved_as_asked(entry: Entry, address: &str, integrity: &str) -> Entry {
    let mut entry = entry.resolved(address, integrity);
    let is_range =
        |descriptor: &String| of_npm_spec("", npm_name_and_rest(descriptor).1, 0, false).source == Source::Registry;
    if entry.source != Source::Registry && entry.keys.iter().all(is_range) {
        entry.misdirected();
    }
    entry
}

fn berry((heading, record): (&str, &Node)) -> Entry {
    let (name, reference) = npm_name_and_rest(record["resolution"].text());
    let mut entry = Entry::new(name, record["version"].text(), Source::Registry, record.at);
    entry.keys = descriptors(heading);
    entry.needs = record["dependencies"].entries().map(|(name, range)| keys(name, range.text())).collect();
    match reference.split_once(':') {
        Some(("npm", version)) => {
            let (version, archive) = version.split_once("::__archiveUrl=").unwrap_or((version, ""));
            entry.version = version.into();
            entry = entry.resolved(&percent_encoding::percent_decode_str(archive).decode_utf8_lossy(), "");
            // A tag such as `npm:latest` reads like an alias.
            let is_other = |key: &&String| asked_name(key) != name && npm_name_and_rest(key).0 != name;
            entry.fault = entry.fault.or(entry.keys.iter().find(is_other).map(|key| format!("{key} is really {name}")));
            entry
        }
        // The package under the patch has an entry of its own.
        Some(("patch", _)) => {
            let patched = percent_encoding::percent_decode_str(&reference["patch:".len()..]).decode_utf8_lossy();
            entry.needs.push(vec![patched.split('#').next().unwrap_or_default().to_owned(), name.to_owned()]);
            Entry { source: Source::Local, ..entry }
        }
        Some(("workspace", _)) => Entry { source: Source::Local, ..entry },
        _ => resolved_as_asked(entry, reference, ""),
    }
}

fn classic(file: &Document) -> Result<Vec<Entry>, FormatError> {
    // Each entry with its address and its checksum.
    let mut records: Vec<(Entry, &str, &str)> = Vec::new();
    let mut section = "";
    for (number, (at, line)) in (1..).zip(file.lines()) {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        let (key, value) = match text.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
            Some(quoted) => quoted,
            None => text.split_once(' ').unwrap_or((text, "")),
        };
        let (key, value) = (key.trim_end_matches(':'), value.trim_start_matches(':').trim().trim_matches('"'));
        match (indent, records.last_mut()) {
            _ if text.is_empty() || text.starts_with('#') => {}
            (0, _) if let Some(heading) = text.strip_suffix(':') => {
                let keys = descriptors(heading);
                records.push((Entry { keys, ..Entry::new("", "", Source::Registry, at) }, "", ""));
            }
            (2, Some((entry, address, integrity))) => match key {
                "version" => entry.version = value.into(),
                "resolved" => *address = value,
                "integrity" => *integrity = value,
                _ => section = key,
            },
            (4, Some((entry, ..))) => {
                if section.ends_with("ependencies") {
                    entry.needs.push(keys(key, value));
                }
            }
            _ => {
                return Err(FormatError::Syntax {
                    line: number,
                    reason: "it is neither a package nor one of its fields".into(),
                });
            }
        }
    }
    let finish = |(mut entry, address, integrity): (Entry, &str, &str)| {
        let first = entry.keys.first().map_or("", String::as_str);
        let (key, spec) = npm_name_and_rest(first);
        let asked = of_npm_spec(key, spec, 0, false);
        if entry.version.is_empty() {
            return Err(FormatError::Invalid(format!(
                "line {}: the package has no version",
                file.site_at(entry.at).line
            )));
        }
        (entry.name, entry.source) = (asked.name, asked.source);
        let sha1 = address.rsplit_once(".tgz#").map(|(_, hash)| format!("sha1:{hash}"));
        entry.checksums.extend(sha1);
        Ok(resolved_as_asked(entry, address, integrity))
    };
    records.into_iter().map(finish).collect()
}
