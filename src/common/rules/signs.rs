//! What a command's output says about whether its program or its tests ran.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sign {
    ProgramNotStarted,
    TestsRan,
    NoTests,
    TestsNotStarted,
}

#[derive(Deserialize)]
struct Entry {
    sign: Sign,
    patterns: Vec<String>,
    #[cfg(test)]
    lines: Vec<String>,
}

fn entries() -> Vec<Entry> {
    #[derive(Deserialize)]
    struct File {
        entry: Vec<Entry>,
    }
    super::embedded::<File>(include_str!("../../../rules/watch/signs.toml")).entry
}

impl Sign {
    /// Whether a line of the output shows this sign.
    pub fn is_in(self, output: &str) -> bool {
        static COMPILED: LazyLock<Vec<(Sign, RegexSet)>> = LazyLock::new(|| {
            let compile = |entry: Entry| {
                let patterns = RegexSetBuilder::new(entry.patterns).unicode(false).build();
                (entry.sign, patterns.expect("the tests compile the patterns"))
            };
            entries().into_iter().map(compile).collect()
        });
        COMPILED
            .iter()
            .filter(|(sign, _)| *sign == self)
            .any(|(_, patterns)| output.lines().any(|line| patterns.is_match(line.trim().as_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_shows_its_own_sign_and_no_other() {
        let all: Vec<Sign> = entries().iter().map(|entry| entry.sign).collect();
        let signs_in = |line: &str| Vec::from_iter(all.iter().copied().filter(|sign| sign.is_in(line)));
        for entry in entries() {
            for line in &entry.lines {
                assert_eq!(signs_in(line), [entry.sign], "{line}");
            }
        }
        assert_eq!(signs_in("/bin/sh: 1: cannot create /etc/a: Permission denied\n404: page not found"), []);
    }
}
