//! What the workflow rules know of GitHub Actions. `rules/workflow/lists.toml` describes the fields.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Pattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Lists {
    pub privileged: Vec<String>,
    pub public: Vec<String>,
    pub scripts: Vec<(String, String)>,
    pub fork_reference: Pattern,
    pub fork_checkout: Pattern,
    pub runs_code: Pattern,
    pub guard: Pattern,
    pub no_guard: Pattern,
    pub publishes: Pattern,
    pub field: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub pattern: Pattern,
    pub triggers: Vec<String>,
}

pub static LISTS: LazyLock<Lists> =
    LazyLock::new(|| super::embedded(include_str!("../../../rules/workflow/lists.toml")));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        let named = [
            &LISTS.fork_reference,
            &LISTS.fork_checkout,
            &LISTS.runs_code,
            &LISTS.guard,
            &LISTS.no_guard,
            &LISTS.publishes,
        ];
        assert!(
            !named
                .into_iter()
                .chain(LISTS.field.iter().map(|field| &field.pattern))
                .any(|pattern| pattern.is_match(""))
        );
    }
}
