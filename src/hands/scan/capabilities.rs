//! What a tree's shipped code is able to do, with a line that shows each capability.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::reading::Reading;
use super::tree::{Standing, Tree};
use super::weigh;
use crate::common::domain::{Capability, CapabilitySite, TreePath};
use crate::common::ecosystem::split;
use crate::common::rules::language::Language;
use crate::common::rules::text;
use crate::hands::formats::npm;

/// The first place of each capability in each scope of a tree. See [`scope`].
#[derive(Default)]
pub struct Sightings(BTreeMap<String, BTreeMap<Capability, Place>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    path: String,
    /// `None` if the file as a whole shows the capability.
    line: Option<u32>,
}

impl Sightings {
    /// Whether it is still worth looking for a capability in this file.
    pub fn lacks(&self, tree: &Tree, path: &str, capability: Capability) -> bool {
        self.0.get(scope(tree, path)).is_none_or(|known| !known.contains_key(&capability))
    }

    pub fn add(&mut self, tree: &Tree, path: &str, capability: Capability, line: Option<u32>) {
        self.keep_first(scope(tree, path), capability, Place { path: path.to_owned(), line });
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.0.values().any(|known| known.contains_key(&capability))
    }

    pub fn merge(&mut self, other: Self) {
        for (scope, known) in other.0 {
            for (capability, place) in known {
                self.keep_first(&scope, capability, place);
            }
        }
    }

    /// The result does not depend on which thread read which file.
    fn keep_first(&mut self, scope: &str, capability: Capability, place: Place) {
        let known = self.0.entry(scope.to_owned()).or_default();
        if known.get(&capability).is_none_or(|earlier| place < *earlier) {
            known.insert(capability, place);
        }
    }
}

/// A package is one scope. A project has one for each folder, since any folder may turn out to hold a vendored package,
/// and one for each file of its tooling, since each of those may or may not be shipped.
fn scope<'a>(tree: &Tree, path: &'a str) -> &'a str {
    if tree.standing != Standing::Project {
        ""
    } else if tree.is_for_developers(path) {
        path
    } else {
        split(path).0
    }
}

/// The places in shipped code, with the tree's own files before those that it carries. Tooling counts only if shipped
/// code, an entry point or an install hook names it.
pub fn shipped(tree: &Tree, reading: &Reading) -> Vec<CapabilitySite> {
    let all = reading.capabilities.0.values().flatten();
    let tooling = all.clone().map(|(_, place)| &*place.path).filter(|path| tree.is_for_developers(path));
    let scripts = LazyCell::new(|| users_scripts(tree));
    let unshipped = weigh::unused(tree, reading, tooling.filter(|path| !scripts.contains(path)));
    let mut kept: Vec<(&Capability, &Place)> = Vec::new();
    for (capability, place) in all {
        // A hook needs nobody to name it.
        if *capability == Capability::Hooks || !unshipped.contains(&place.path) {
            kept.push((capability, place));
        }
    }
    kept.sort_by_key(|(_, place)| (tree.is_carried(&place.path), *place));
    let site = |(capability, place): (&Capability, &Place)| CapabilitySite {
        capability: *capability,
        path: TreePath::new(&*place.path).shown(),
        line: place.line,
    };
    kept.into_iter().map(site).collect()
}

/// The commands of `package.json` that whoever installs or starts the project runs, apart from its install hooks.
fn users_scripts(tree: &Tree) -> String {
    let manifest = tree.document("package.json").and_then(|file| npm::parse(&file)).unwrap_or_default();
    ["prepare", "prestart", "start"].map(|name| manifest["scripts"][name].as_str().unwrap_or_default()).join("\n")
}

/// Which of the `wanted` capabilities some code has, each with the offset that first shows it.
pub fn in_code(
    language: Language,
    code: &str,
    searched: &text::Searched,
    wanted: &dyn Fn(Capability) -> bool,
) -> Vec<(Capability, usize)> {
    // A pattern may begin with the character before a name, which can be the end of the line before.
    let past_line_break = |at: usize| at + usize::from(code.as_bytes().get(at) == Some(&b'\n'));
    let mut found = Vec::new();
    for (capability, pattern) in language.vocabulary().capabilities() {
        if wanted(capability)
            && let Some(at) = pattern.starts(code).map(past_line_break).find(|&at| text::is_in_code(code, at))
        {
            found.push((capability, at));
        }
    }
    if wanted(Capability::Credentials)
        && let Some(at) = searched.credential_path()
    {
        found.push((Capability::Credentials, at));
    }
    found
}
