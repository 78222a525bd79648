//! The files whose change is evidence wherever it comes from.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;

use crate::common::domain::Zone;

/// The zone of a path that starts with `~/`, `./` or `/`.
pub fn zone(path: &str) -> Option<Zone> {
    #[derive(Deserialize)]
    struct File {
        path: Vec<Watched>,
    }
    #[derive(Deserialize)]
    struct Watched {
        zone: Zone,
        globs: Vec<String>,
    }
    static WATCHED: LazyLock<(GlobSet, Vec<Zone>)> = LazyLock::new(|| {
        let entries = super::embedded::<File>(include_str!("../../../rules/watch/paths.toml")).path;
        let compile = |glob: &String| GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build();
        let globs = entries.iter().flat_map(|entry| &entry.globs).map(compile).collect::<Result<Vec<_>, _>>();
        let zones = entries.iter().flat_map(|entry| entry.globs.iter().map(|_| entry.zone.clone())).collect();
        (globs.and_then(GlobSet::new).expect("the embedded globs are compiled by the tests"), zones)
    });
    let (globs, zones) = &*WATCHED;
    globs.matches(path).first().map(|&at| zones[at].clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watched_paths_are_anchored() {
        assert_eq!(zone("~/.zshrc"), Some(Zone::Startup));
        assert_eq!(zone("/etc/cron.d/job"), Some(Zone::Startup));
        assert_eq!(zone("/bin/git"), Some(Zone::Settings));
        assert_eq!(zone("~/.claude/settings.local.json"), Some(Zone::Automation));
        assert_eq!(zone("./.git/hooks/pre-commit"), Some(Zone::GitHooks));
        for free in ["/tmp/home/.zshrc", "./tests/out/.github/workflows/a.yml", "~/.ssh/known_hosts", "./.git/index"] {
            assert_eq!(zone(free), None, "{free}");
        }
    }
}
