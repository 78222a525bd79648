//! The data under `rules/`, embedded in the binary: the rules, the decoys and the watch lists.

pub mod commands;
pub mod decoys;
pub mod paths;
pub mod shell;

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::domain::Level;

pub const FILES: [&str; 4] = [
    include_str!("../../rules/run/credentials.toml"),
    include_str!("../../rules/run/network.toml"),
    include_str!("../../rules/run/files.toml"),
    include_str!("../../rules/run/processes.toml"),
];

#[derive(Debug, Deserialize)]
pub struct Rule {
    pub id: String,
    pub level: Level,
    pub title: String,
    pub reason: String,
    pub fix: String,
}

pub fn all() -> &'static [Rule] {
    #[derive(Deserialize)]
    struct File {
        rule: Vec<Rule>,
    }
    static RULES: LazyLock<Vec<Rule>> =
        LazyLock::new(|| FILES.into_iter().flat_map(|text| embedded::<File>(text).rule).collect());
    &RULES
}

pub fn find(id: &str) -> Option<&'static Rule> {
    all().iter().find(|rule| rule.id == id)
}

fn embedded<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).expect("the embedded data is parsed by the tests")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_unique_documented_and_within_githubs_limits() {
        let docs = include_str!("../../docs/rules.md");
        for rule in all() {
            assert!(std::ptr::eq(find(&rule.id).unwrap(), rule), "{} is listed twice", rule.id);
            assert!([&rule.title, &rule.reason, &rule.fix].iter().all(|text| (1..=1024).contains(&text.len())));
            assert!(docs.contains(&format!("| `{}` | {} |", rule.id, rule.level)), "docs/rules.md lacks {}", rule.id);
        }
    }
}
