//! Which files differ from the base's, and which units that can affect.

use std::collections::{BTreeSet, HashSet};

use crate::domain::{Fingerprint, Unit, Untrusted};
use crate::ecosystem::places::{below, is_document, upwards};
use crate::ecosystem::split;

pub struct Reach {
    /// Added and removed ones too.
    pub changed: BTreeSet<Untrusted>,
    /// The changed ones that are no documents.
    code: BTreeSet<Untrusted>,
    /// The head's that are no documents, sorted.
    files: Vec<Fingerprint>,
}

impl Reach {
    pub fn new(mut head: Vec<Fingerprint>, base: &[Fingerprint]) -> Self {
        let is_code = |file: &Fingerprint| file.is_script || !is_document(file.path.expose());
        let (ours, theirs): (HashSet<_>, HashSet<_>) = (head.iter().collect(), base.iter().collect());
        let differing = ours.symmetric_difference(&theirs);
        let changed = differing.clone().map(|file| file.path.clone()).collect();
        let code = differing.filter(|file| is_code(file)).map(|file| file.path.clone()).collect();
        head.retain(is_code);
        head.sort_by(|one, other| one.path.cmp(&other.path));
        Self { changed, code, files: head }
    }

    pub fn is_only_documents(&self) -> bool {
        self.code.is_empty()
    }

    /// A change leaves a unit alone only if it lies in another of the `folders` beside it, to which no path in the
    /// unit's files leads.
    pub fn affects(&self, unit: &Unit, folders: &HashSet<Untrusted>) -> bool {
        let folder = unit.folder.expose();
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let from = self.files.partition_point(|file| file.path.expose() < &*prefix);
        let own = self.files[from..].iter().take_while(|file| file.path.expose().starts_with(&prefix));
        let reached =
            own.clone().map(|file| upwards(split(file.path.expose()).0).nth(file.climbs.into()).unwrap_or(""));
        let ground = reached.chain([folder]).min_by_key(|folder| folder.len()).unwrap_or(folder);
        let beside = folders.iter().map(Untrusted::expose).filter(|other| below(folder, other).is_none());
        let beside: HashSet<&str> = beside.collect();
        let reaches = |path: &str| below(path, ground).is_some() || !upwards(path).any(|outer| beside.contains(outer));
        let changed = if own.clone().any(|file| file.runs_documents) { &self.changed } else { &self.code };
        changed.iter().map(Untrusted::expose).filter(|path| !path.starts_with(".github/workflows/")).any(reaches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Ecosystem;
    use crate::ecosystem::Document;

    #[test]
    fn a_change_reaches_every_unit_unless_it_is_a_document_or_lies_out_of_reach_in_another() {
        let affects = |changed: &str, climbs, runs_documents| {
            let file = |path: &str| {
                let is_script = path.starts_with("bin/");
                Fingerprint {
                    path: Untrusted::new(path),
                    digest: Untrusted::default(),
                    climbs,
                    is_script,
                    runs_documents,
                }
            };
            let base = [file("apps/web/src/a.js")];
            let site = Document::sample("apps/web/package.json", "").site_at(0);
            let unit = Unit { ecosystem: Ecosystem::Npm, folder: Untrusted::new("apps/web"), site, covers: Vec::new() };
            let folders = ["", "apps/web", "apps/website", "libs/x"].map(Untrusted::new).into();
            Reach::new(vec![base[0].clone(), file(changed)], &base).affects(&unit, &folders)
        };
        for path in ["apps/web/notes.txt", "apps/web/tests/a.png", ".cargo/config.toml", "tools/a.sh", "bin/changelog"]
        {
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
