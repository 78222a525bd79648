//! The signs that honest code shows alone, and the combinations of them that are an error.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::common::domain::{Capability, CodeSign};

/// One sign, and all that shows it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    /// How a finding's message names it.
    pub words: String,
    /// The rules whose findings show it.
    #[serde(default)]
    pub rules: Vec<String>,
    #[serde(default)]
    pub code: Vec<CodeSign>,
    pub capability: Option<Capability>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Combination {
    pub when: When,
    #[serde(default)]
    pub in_packages_only: bool,
    /// Each of these signs is needed.
    #[serde(default)]
    pub all: Vec<String>,
    /// And this many of those under `of`.
    #[serde(default)]
    pub at_least: usize,
    #[serde(default)]
    pub of: Vec<String>,
    pub reason: String,
}

/// Which signs count towards a combination.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum When {
    Always,
    /// Those in code that a change adds or alters, or in the package that was asked about.
    New,
    /// Those of a kind that the release before, or the project's base, did not have.
    Gained,
}

/// Each under its name.
pub fn signs() -> &'static BTreeMap<String, Sign> {
    static SIGNS: LazyLock<BTreeMap<String, Sign>> =
        LazyLock::new(|| super::embedded(include_str!("../../../rules/chain/signs.toml")));
    &SIGNS
}

impl Combination {
    /// Its signs among those that are shown, if they are enough.
    pub fn met_by(&self, is_shown: impl Fn(&str) -> bool) -> Option<Vec<&str>> {
        let others: Vec<&String> = self.of.iter().filter(|sign| is_shown(sign)).collect();
        let is_met = self.all.iter().all(|sign| is_shown(sign)) && others.len() >= self.at_least;
        is_met.then(|| self.all.iter().chain(others).map(String::as_str).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::common::rules;

    #[test]
    fn signs_are_independent_and_each_is_in_a_combination() {
        let combinations = Vec::from_iter(rules::all().iter().flat_map(|rule| &rule.combination));
        let used = HashSet::<&String>::from_iter(combinations.iter().flat_map(|it| it.all.iter().chain(&it.of)));
        assert_eq!(used, signs().keys().collect());
        assert!(combinations.iter().all(|it| it.met_by(|_| false).is_none() && !it.reason.is_empty()));
        for combination in combinations {
            let (mut rules_seen, mut code_seen) = (HashSet::new(), HashSet::new());
            for name in combination.all.iter().chain(&combination.of) {
                let sign = &signs()[name];
                assert!(sign.rules.iter().all(|id| rules::find(id).is_some() && rules_seen.insert(id)), "{name}");
                assert!(sign.code.iter().all(|code| code_seen.insert(code)), "{name}");
            }
        }
    }
}
