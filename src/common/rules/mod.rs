//! The data under `rules/`, embedded in the binary: the rules, the decoys and the watch lists.

pub mod auto;
pub mod chain;
pub mod commands;
pub mod decoys;
pub mod failures;
pub mod flow;
mod id;
pub mod inputs;
pub mod language;
mod matching;
pub mod modules;
pub mod names;
pub mod paths;
pub mod payloads;
pub mod platforms;
pub mod plug_ins;
pub mod reference;
pub mod signs;
pub mod sources;
pub mod text;
mod weakness;
pub mod workflow;

use std::sync::LazyLock;

pub use flow::{Sink, Source};
pub use id::{Family, RuleId};
pub use matching::Pattern;
use serde::Deserialize;
use serde::de::DeserializeOwned;
pub use weakness::Weakness;

use crate::common::domain::Level;

pub const FILES: [&str; 22] = [
    include_str!("../../../rules/run/credentials.toml"),
    include_str!("../../../rules/run/network.toml"),
    include_str!("../../../rules/run/files.toml"),
    include_str!("../../../rules/run/processes.toml"),
    include_str!("../../../rules/run/probes.toml"),
    include_str!("../../../rules/run/page.toml"),
    include_str!("../../../rules/run/plug-ins.toml"),
    include_str!("../../../rules/code/flows.toml"),
    include_str!("../../../rules/code/hiding.toml"),
    include_str!("../../../rules/code/files.toml"),
    include_str!("../../../rules/code/changes.toml"),
    include_str!("../../../rules/chain/rules.toml"),
    include_str!("../../../rules/vuln/rules.toml"),
    include_str!("../../../rules/proved/rules.toml"),
    include_str!("../../../rules/auto/rules.toml"),
    include_str!("../../../rules/workflow/rules.toml"),
    include_str!("../../../rules/workflow/outsiders.toml"),
    include_str!("../../../rules/workflow/secrets.toml"),
    include_str!("../../../rules/deps/advisories.toml"),
    include_str!("../../../rules/deps/sources.toml"),
    include_str!("../../../rules/model/rules.toml"),
    include_str!("../../../rules/scanner/rules.toml"),
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rule {
    pub id: String,
    pub level: Level,
    pub title: String,
    pub reason: String,
    pub fix: String,
    /// The predicate of a static finding's message.
    #[serde(default)]
    pub deed: String,
    /// The flows of data that fire it.
    #[serde(default)]
    pub flows: Vec<(Source, Sink)>,
    /// The patterns that fire it.
    #[serde(default)]
    pub text: Vec<text::Sign>,
    /// Rules that tell part of its story when they match in the same file.
    #[serde(default)]
    pub absorbs: Vec<String>,
    /// How the ids of the observed findings start that it is merged into.
    #[serde(default)]
    pub confirmed_by: Vec<String>,
    /// The combinations of signs that fire it.
    #[serde(default)]
    pub combination: Vec<chain::Combination>,
    /// The kind of vulnerability that it reports.
    pub weakness: Option<Weakness>,
    pub fires: toml::Table,
    pub quiet: toml::Table,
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

/// The id that a mistyped one is most like.
pub fn nearest(id: &str) -> &'static str {
    let distance = |rule: &&Rule| if rule.id.contains(id) { 0 } else { strsim::levenshtein(id, &rule.id) };
    all().iter().min_by_key(distance).map_or("", |rule| &rule.id)
}

/// The first rule of a family for a kind of vulnerability.
pub fn of_weakness(family: Family, weakness: Weakness) -> Option<&'static Rule> {
    all().iter().find(|rule| rule.weakness == Some(weakness) && family.holds(&rule.id))
}

fn embedded<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).expect("the embedded data is parsed by the tests")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_unique_and_within_githubs_limits() {
        for rule in all() {
            assert!(std::ptr::eq(find(&rule.id).unwrap(), rule), "{} is listed twice", rule.id);
            assert!([&rule.title, &rule.reason, &rule.fix].iter().all(|text| (1..=1024).contains(&text.len())));
            assert_eq!(rule.deed.is_empty(), rule.id.starts_with("run/"), "{}", rule.id);
            assert!(rule.absorbs.iter().all(|other| find(other).is_some_and(|other| other.level <= rule.level)));
            assert!(rule.confirmed_by.iter().all(|start| all().iter().any(|other| other.id.starts_with(start))));
        }
    }
}
