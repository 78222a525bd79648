//! Which files differ from the base's, and which units that can affect.

use std::collections::{BTreeSet, HashSet};

use crate::common::domain::{Fingerprint, TreePath, Unit};
use crate::common::ecosystem::places::{below, is_document, upwards};
use crate::common::ecosystem::split;

const WORKFLOWS: &str = ".github/workflows";

pub struct ChangeImpact {
    /// Added and removed ones too.
    pub changed: BTreeSet<TreePath>,
    /// The changed ones that are no documents.
    code: BTreeSet<TreePath>,
    /// The changed ones that only GitHub runs.
    workflows: BTreeSet<TreePath>,
    /// The head's that are no documents, sorted.
    files: Vec<Fingerprint>,
}

impl ChangeImpact {
    pub fn new(mut head: Vec<Fingerprint>, base: &[Fingerprint]) -> Self {
        let is_code = |file: &Fingerprint| file.is_script || !is_document(file.path.expose());
        let (ours, theirs): (HashSet<_>, HashSet<_>) = (head.iter().collect(), base.iter().collect());
        let differing = ours.symmetric_difference(&theirs);
        let changed: BTreeSet<TreePath> = differing.clone().map(|file| file.path.clone()).collect();
        let code = differing.clone().filter(|file| is_code(file)).map(|file| file.path.clone()).collect();
        let mut workflows = BTreeSet::clone(&changed);
        for file in differing.filter(|file| !is_workflow(file)) {
            workflows.remove(&file.path);
        }
        head.retain(is_code);
        head.sort_by(|one, other| one.path.cmp(&other.path));
        Self { changed, code, workflows, files: head }
    }

    pub fn is_only_documents(&self) -> bool {
        self.code.is_empty()
    }

    /// A change leaves a unit alone only if it lies in another of the `folders` beside it, to which no path in the
    /// unit's files leads.
    pub fn affects(&self, unit: &Unit, folders: &HashSet<TreePath>) -> bool {
        let folder = unit.folder.expose();
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let from = self.files.partition_point(|file| file.path.expose() < &*prefix);
        let own = self.files[from..].iter().take_while(|file| file.path.expose().starts_with(&prefix));
        let reached =
            own.clone().map(|file| upwards(split(file.path.expose()).0).nth(file.climbs.into()).unwrap_or(""));
        let ground = reached.chain([folder]).min_by_key(|folder| folder.len()).unwrap_or(folder);
        let is_beside = |other: &str| folders.contains(&TreePath::new(other)) && below(folder, other).is_none();
        let reaches = |path: &str| below(path, ground).is_some() || !upwards(path).any(is_beside);
        let changed = if own.clone().any(|file| file.runs_documents) { &self.changed } else { &self.code };
        // A unit that lies among the workflows can have settings in YAML there.
        let is_exempt = |path: &TreePath| self.workflows.contains(path) && folder != WORKFLOWS;
        changed.iter().filter(|path| !is_exempt(path)).map(TreePath::expose).any(reaches)
    }
}

/// GitHub reads only the YAML files at the top of the folder. Whatever else lies there is ordinary code.
fn is_workflow(file: &Fingerprint) -> bool {
    let (folder, name) = split(file.path.expose());
    folder == WORKFLOWS && (name.ends_with(".yml") || name.ends_with(".yaml")) && !file.is_script
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::{Ecosystem, Untrusted};
    use crate::common::ecosystem::Document;

    #[test]
    fn a_change_reaches_every_unit_unless_it_is_a_document_or_lies_out_of_reach_in_another() {
        let affects = |changed: &str, climbs, runs_documents| {
            let file = |path: &str| {
                let is_script = path.starts_with("bin/");
                Fingerprint {
                    path: TreePath::new(path),
                    digest: Untrusted::default(),
                    climbs,
                    is_script,
                    runs_documents,
                }
            };
            let base = [file("apps/web/src/a.js")];
            let site = Document::sample("apps/web/package.json", "").site_at(0);
            let unit = Unit { ecosystem: Ecosystem::Npm, folder: TreePath::new("apps/web"), site, covers: Vec::new() };
            let folders = ["", "apps/web", "apps/website", "libs/x"].map(TreePath::new).into();
            ChangeImpact::new(vec![base[0].clone(), file(changed)], &base).affects(&unit, &folders)
        };
        for path in ["apps/web/notes.txt", "apps/web/tests/a.png", ".cargo/config.toml", "tools/a.sh", "bin/changelog"]
        {
            assert!(affects(path, 0, false), "{path}");
        }
        for path in [".github/workflows/a.sh", ".github/workflows/scripts/package.json", ".github/workflows/a/b.yml"] {
            assert!(affects(path, 0, false), "{path}");
        }
        for path in ["apps/web/README.md", "apps/website/a.js", "libs/x/a.js", "LICENSE-MIT", ".github/workflows/a.yml"]
        {
            assert!(!affects(path, 1, false), "{path}");
        }
        assert!(
            affects("apps/website/a.js", 2, false)
                && !affects("libs/x/a.js", 2, false)
                && affects("libs/x/a.js", 3, false)
        );
        assert!(affects("apps/web/README.md", 0, true));
    }
}
