//! What pnpm or Yarn has installed, in the form of npm's own record. The disk says where each package lies, and the
//! lockfile what it is.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::tree::read_json;
use crate::common::domain::Source;
use crate::common::wire::PROJECT;
use crate::hands::formats::lock::Entry;
use crate::hands::formats::managers::{
    Manager, {self},
};
use crate::hands::formats::npm;

/// `members` are the workspaces' folders, relative to `top`.
pub fn records(top: &Path, members: &[String], locked: &[Entry], manager: Manager) -> Map<String, Value> {
    let mut by_folder: HashMap<&str, Vec<&Entry>> = HashMap::new();
    for entry in locked {
        managers::folder_names(entry, manager)
            .into_iter()
            .for_each(|name| by_folder.entry(name).or_default().push(entry));
    }
    let own = |folder: &Path| read_json(&folder.join("package.json"));
    let mut records: Map<String, Value> =
        members.iter().map(|member| (member.clone(), own(&top.join(member)))).collect();
    // Each folder that has a `node_modules`, with its manifest if it is a package's.
    let store = top.join("node_modules/.pnpm");
    let starts = members.iter().map(|member| top.join(member)).chain(inside(&store)).chain([store.clone(), top.into()]);
    let mut open: Vec<(PathBuf, Option<Value>)> = starts.map(|folder| (folder, None)).collect();
    while let Some((outer, carrier)) = open.pop() {
        for (name, folder) in packages_in(&outer.join("node_modules")) {
            let location = relative(&folder, top);
            if folder.is_symlink() {
                // It may lead to a folder that only the build makes.
                let target = folder.canonicalize().unwrap_or_else(|_| "/".into());
                let resolved = relative(&target, top);
                if target.starts_with(PROJECT) && !resolved.is_empty() && !resolved.contains("node_modules") {
                    records.entry(&resolved).or_insert_with(|| own(&target));
                }
                records.insert(location, json!({ "link": true, "resolved": resolved }));
                continue;
            }
            let manifest = own(&folder);
            let claimed = manifest["version"].as_str().unwrap_or_default();
            let entry =
                by_folder.get(&*name).and_then(|candidates| managers::installed_as(candidates, &location, claimed));
            let mut record = match (entry, &carrier) {
                (_, Some(carrier)) if entry.is_none() || manager == Manager::Pnpm || bundles(carrier, &name) => {
                    json!({})
                }
                (Some(entry), _) => {
                    json!({ "name": entry.name, "version": entry.version, "resolved": scheme(entry.source) })
                }
                (None, _) => json!({ "version": claimed, "resolved": scheme(Source::Local) }),
            };
            for section in npm::SECTIONS.into_iter().filter(|section| *section != "devDependencies") {
                record[section] = manifest[section].clone();
            }
            records.insert(location, record);
            open.push((folder, Some(manifest)));
        }
    }
    records
}

fn scheme(source: Source) -> &'static str {
    match source {
        Source::Registry => "registry:",
        Source::Git => "git:",
        Source::Local => "file:",
        Source::Url => "url:",
    }
}

fn bundles(manifest: &Value, name: &str) -> bool {
    let lists =
        |list: &Value| *list == true || list.as_array().is_some_and(|names| names.iter().any(|one| one == name));
    lists(&manifest["bundleDependencies"]) || lists(&manifest["bundledDependencies"])
}

fn inside(folder: &Path) -> Vec<PathBuf> {
    let mut all: Vec<PathBuf> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    all.sort();
    all
}

/// Each with the name that Node finds it by. A link to a whole `node_modules` could lead in a circle.
fn packages_in(modules: &Path) -> Vec<(String, PathBuf)> {
    let named = |folder: PathBuf| Some((folder.strip_prefix(modules).ok()?.to_str()?.to_owned(), folder));
    let unscoped = |(name, folder): (String, PathBuf)| {
        if name.starts_with('@') && !folder.is_symlink() {
            inside(&folder).into_iter().filter_map(named).collect()
        } else {
            vec![(name, folder)]
        }
    };
    let entries = if modules.is_symlink() { Vec::new() } else { inside(modules) };
    let all = entries.into_iter().filter_map(named).flat_map(unscoped);
    all.filter(|(name, folder)| !name.starts_with('.') && (folder.is_dir() || folder.is_symlink())).collect()
}

fn relative(path: &Path, top: &Path) -> String {
    let climbed = top.ancestors().enumerate().find_map(|(up, outer)| Some((up, path.strip_prefix(outer).ok()?)));
    climbed.map(|(up, rest)| "../".repeat(up) + &rest.to_string_lossy()).unwrap_or_default()
}
