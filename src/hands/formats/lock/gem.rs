//! `Gemfile.lock`.

use std::collections::HashMap;

use super::Entry;
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::Document;
use crate::hands::formats::FormatError;

/// One gem for one platform.
pub struct LockedGem {
    pub entry: Entry,
    /// Its version, and its platform unless it is for all.
    pub release: String,
    /// Its registry's or its repository's address, or its folder.
    pub remote: String,
}

/// The builds of one version for several platforms are one package.
pub fn read(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let (mut entries, mut places) = (Vec::<Entry>::new(), HashMap::new());
    for LockedGem { entry, .. } in locked_gems(file)? {
        let at = *places.entry((entry.name.clone(), entry.version.clone())).or_insert(entries.len());
        match entries.get_mut(at).filter(|known| !known.is_unreadable) {
            Some(known) => {
                known.checksums.extend(entry.checksums);
                let more = Vec::from_iter(entry.needs.into_iter().filter(|keys| !known.needs.contains(keys)));
                known.needs.extend(more);
            }
            None => entries.push(entry),
        }
    }
    Ok(entries)
}

pub fn locked_gems(file: &Document) -> Result<Vec<LockedGem>, FormatError> {
    let mut gems: Vec<LockedGem> = Vec::new();
    let (mut direct, mut checksums) = (Vec::new(), HashMap::new());
    let (mut section, mut remote, mut revision, mut has_sections) = ("", "", "", false);
    for (at, line) in file.lines().filter(|(_, line)| !line.trim().is_empty()) {
        let (indent, text) = (line.len() - line.trim_start_matches(' ').len(), line.trim());
        let (name, rest) = text.split_once(" (").unwrap_or((text, ""));
        let (release, after) = rest.split_once(')').unwrap_or_default();
        let unreadable = || LockedGem { entry: Entry::unreadable(at), release: String::new(), remote: String::new() };
        match (indent, section, source_of(section)) {
            (0, ..) if text.chars().all(|c| c.is_ascii_uppercase() || c == ' ') => {
                (section, remote, revision, has_sections) = (text, "", "", true);
            }
            // Such as the marks of a merge conflict.
            (0, ..) => gems.push(unreadable()),
            (2, "DEPENDENCIES", _) => direct.push(name.trim_end_matches('!')),
            (2, "CHECKSUMS", _) => drop(checksums.insert((name, release), after.trim())),
            (2, _, Some(_)) => match text.split_once(": ") {
                Some(("remote", address)) => remote = address,
                Some(("revision", commit)) => revision = commit,
                _ => {}
            },
            (4, _, Some(source)) => {
                let mut entry = Entry::new(name, release.split('-').next().unwrap_or_default(), source, at);
                entry.keys = vec![name.to_owned()];
                if source == Source::Git {
                    entry.addresses.push(format!("{remote}#{revision}"));
                }
                let entry = entry.or_unreadable(Ecosystem::Gem);
                gems.push(LockedGem { entry, release: release.to_owned(), remote: remote.to_owned() });
            }
            (6, _, Some(_)) if let Some(user) = gems.last_mut() => user.entry.needs.push(vec![name.to_owned()]),
            (_, _, Some(_)) => gems.push(unreadable()),
            _ => {}
        }
    }
    if !has_sections {
        return Err(FormatError::invalid("it has none of Bundler's sections"));
    }
    for LockedGem { entry, release, .. } in &mut gems {
        entry.direct = direct.contains(&&*entry.name);
        let stated = checksums.get(&(&*entry.name, &**release)).and_then(|text| text.strip_prefix("sha256="));
        entry.checksums = Vec::from_iter(stated.map(|hex| format!("sha256:{hex}")));
    }
    Ok(gems)
}

fn source_of(section: &str) -> Option<Source> {
    match section {
        "GEM" => Some(Source::Registry),
        "GIT" => Some(Source::Git),
        "PATH" => Some(Source::Local),
        "PLUGIN SOURCE" => Some(Source::Url),
        _ => None,
    }
}

/// Bundler writes this section after all the gems.
pub fn is_cut_short(file: &Document) -> bool {
    !file.lines().any(|(_, line)| line.trim_end() == "DEPENDENCIES")
}
