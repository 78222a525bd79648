//! `Cargo.toml`.

use std::collections::HashMap;

use super::{Asked, Manifest, is_exact};
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::places::upwards;
use crate::common::ecosystem::{Document, split};
use crate::hands::formats::{FormatError, Node, cargo};

pub fn read(document: Document) -> Result<Manifest, FormatError> {
    let (owner, asked) = of_cargo(&document.tree()?);
    Ok(Manifest { owner, asked, ..Manifest::empty(Ecosystem::Cargo, document) })
}

fn of_cargo(tree: &Node) -> (String, Vec<Asked>) {
    let scopes = [tree, &tree["workspace"]].into_iter().chain(tree["target"].children());
    let sections = scopes.flat_map(|scope| cargo::SECTIONS.map(|name| (&scope[name], name.starts_with("dev"))));
    let patches = tree["patch"].children().chain([&tree["replace"]]).map(|table| (table, true));
    let mut asked = Vec::new();
    for (table, development) in sections.chain(patches) {
        // A workspace's list is only what its members may use. Each says itself what it needs a crate for.
        let development = development || std::ptr::eq(table, &tree["workspace"]["dependencies"]);
        for (key, entry) in table.entries() {
            let range = if entry.has("version") { entry["version"].text() } else { entry.text() };
            let mut one = Asked::new(key.split(':').next().unwrap_or(key), range, entry.at, development);
            one.exact = range.strip_prefix('=').map(str::trim).filter(|v| is_exact(v)).unwrap_or_default().into();
            if entry.has("package") {
                one.name = entry["package"].text().into();
            }
            asked.push(one.located(entry));
        }
    }
    (tree["package"]["name"].text().into(), asked)
}

/// Gives the members of Cargo workspaces the dependencies that they take from there.
pub fn inherit(manifests: &mut [Manifest]) {
    let mut shared = HashMap::new();
    for manifest in manifests.iter().filter(|manifest| manifest.ecosystem == Ecosystem::Cargo) {
        if !manifest.document.text.contains("[workspace") {
            continue;
        }
        let own = manifest.asked.iter().filter(|asked| !asked.inherited);
        shared.extend(
            own.rev().map(|asked| ((split(&manifest.document.path).0.to_owned(), asked.key.clone()), asked.clone())),
        );
    }
    for Manifest { document, asked, .. } in
        manifests.iter_mut().filter(|manifest| manifest.ecosystem == Ecosystem::Cargo)
    {
        for asked in asked.iter_mut().filter(|asked| asked.inherited) {
            let found =
                upwards(split(&document.path).0).find_map(|folder| shared.get(&(folder.to_owned(), asked.key.clone())));
            if let Some(shared) = found.filter(|shared| shared.source != Source::Local) {
                *asked = Asked { at: asked.at, development: asked.development, ..shared.clone() };
            }
        }
    }
}
