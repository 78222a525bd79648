//! A symbolic link gives a file a second name. A file among the tests is shipped code if such a name lies outside them.

use std::collections::HashSet;

use crate::common::ecosystem::places::{below, is_incidental, upwards};

/// How many links in a row are followed through linked folders.
const MAX_DEPTH: usize = 8;

/// Both paths are relative to the tree's top.
pub struct Link {
    pub name: String,
    pub target: String,
    pub is_folder: bool,
}

/// The files and folders that shipped code has a link to.
#[derive(Default)]
pub struct Linked(HashSet<String>);

impl Linked {
    /// `common` is the folder from which places are judged.
    pub fn new(mut links: Vec<Link>, common: &str) -> Self {
        let mut linked = Self::default();
        for _ in 0..MAX_DEPTH {
            let is_shipped = |link: &mut Link| {
                let name = if link.is_folder { format!("{}/", link.name) } else { link.name.clone() };
                !is_incidental(below(&name, common).unwrap_or(&name)) || linked.holds(&name)
            };
            let targets: Vec<String> = links.extract_if(.., is_shipped).map(|link| link.target).collect();
            linked.0.extend(targets);
        }
        linked
    }

    /// Whether a link gives this file a name under which it is no test, sample or manual.
    pub fn holds(&self, path: &str) -> bool {
        let is_shipped_below =
            |target: &str| target == path || below(path, target).is_some_and(|rest| !is_incidental(rest));
        upwards(path).any(|target| self.0.contains(target) && is_shipped_below(target))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_from_shipped_places_count_also_through_linked_folders() {
        let links = [
            ("lib/a.js", "tests/a.js", false),
            ("tests/impl/b.js", "tests/other/b.js", false),
            ("src", "tests/impl", true),
            ("docs/c.js", "tests/c.js", false),
            ("pkg/testdata", "tests/data", true),
            ("itself", "", true),
        ];
        let link = |(name, target, is_folder): (&str, &str, bool)| Link {
            name: name.into(),
            target: target.into(),
            is_folder,
        };
        let linked = Linked::new(links.map(link).into(), "");
        for path in ["tests/a.js", "tests/impl/deep/d.js", "tests/other/b.js"] {
            assert!(linked.holds(path), "{path}");
        }
        for path in ["tests/c.js", "tests/data/e.js", "tests/impl/f.test.js"] {
            assert!(!linked.holds(path), "{path}");
        }
    }
}
