//! Which files differ from the base's, and which units that can affect.

use std::collections::{BTreeSet, HashSet};

use crate::domain::{Fingerprint, Unit, Untrusted};
use crate::ecosystem::places::{below, is_document, upwards};
use crate::ecosystem::split;

pub struct Reach {
    /// Added and removed ones too.
    pub changed: BTreeSet<Untrusted>,
    /// The head's.
    files: Vec<Fingerprint>,
}

impl Reach {
    pub fn new(head: Vec<Fingerprint>, base: &[Fingerprint]) -> Self {
        let (ours, theirs): (HashSet<_>, HashSet<_>) = (head.iter().collect(), base.iter().collect());
        Self { changed: ours.symmetric_difference(&theirs).map(|file| file.path.clone()).collect(), files: head }
    }

    pub fn is_only_documents(&self) -> bool {
        self.changed.iter().all(|path| is_document(path.expose()))
    }

    /// A unit's ground is its folder, and as far up as the paths in its files lead. The files that lie directly in the
    /// folders above count too, since tools look for their settings there.
    pub fn affects(&self, unit: &Unit) -> bool {
        let folder = unit.folder.expose();
        let own = self
            .files
            .iter()
            .filter(|file| below(file.path.expose(), folder).is_some() && !is_document(file.path.expose()));
        let reached =
            own.clone().map(|file| upwards(split(file.path.expose()).0).nth(file.climbs.into()).unwrap_or(""));
        let ground = reached.chain([folder]).min_by_key(|folder| folder.len()).unwrap_or(folder);
        let runs_documents = own.clone().any(|file| file.runs_documents);
        let is_above = |path: &str| {
            let outside_settings: Vec<&str> =
                split(path).0.split('/').take_while(|part| !part.starts_with('.')).collect();
            upwards(folder).any(|above| above == outside_settings.join("/"))
        };
        let may_run = |path: &&str| (runs_documents || !is_document(path)) && !path.starts_with(".github/workflows/");
        self.changed
            .iter()
            .map(Untrusted::expose)
            .filter(may_run)
            .any(|path| below(path, ground).is_some() || is_above(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Ecosystem;
    use crate::ecosystem::Document;

    #[test]
    fn a_change_reaches_a_unit_through_its_folder_its_paths_and_the_settings_above() {
        let affects = |changed: &str, climbs, runs_documents| {
            let file = |path: &str| Fingerprint {
                path: Untrusted::new(path),
                digest: Untrusted::default(),
                climbs,
                runs_documents,
            };
            let base = [file("apps/web/src/a.js")];
            let site = Document::sample("apps/web/package.json", "").site_at(0);
            let unit = Unit { ecosystem: Ecosystem::Npm, folder: Untrusted::new("apps/web"), site, covers: Vec::new() };
            Reach::new(vec![base[0].clone(), file(changed)], &base).affects(&unit)
        };
        for path in [
            "apps/web/b.js",
            "apps/web/notes.txt",
            "apps/web/tests/a.png",
            ".npmrc",
            ".cargo/config.toml",
            "apps/.nvmrc",
        ] {
            assert!(affects(path, 0, false), "{path}");
        }
        for path in ["apps/web/README.md", "apps/website/a.js", "libs/a.js", "LICENSE-MIT", ".github/workflows/a.yml"] {
            assert!(!affects(path, 1, false), "{path}");
        }
        assert!(
            affects("apps/api/a.js", 2, false) && !affects("libs/x/y/a.js", 2, false) && affects("libs/a.js", 3, false)
        );
        assert!(affects("apps/web/README.md", 0, true));
    }
}
