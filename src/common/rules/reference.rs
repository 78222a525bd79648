//! The rules in words: for `fumehood rules`, and for the reference in the docs.

use super::{Rule, all};
use crate::common::domain::printable;

const FAMILIES: [(&str, &str); 10] = [
    ("run/", "What was seen to happen"),
    ("code/", "What the code holds"),
    ("chain/", "Signs taken together"),
    ("vuln/", "Vulnerabilities that were read"),
    ("proved/", "Vulnerabilities that were proved"),
    ("auto/", "What runs when a folder is opened or a tool starts"),
    ("workflow/", "GitHub workflows and actions"),
    ("deps/", "Dependencies"),
    ("model/", "What a model found by reading"),
    ("scanner/", "What another tool reports"),
];

fn family(prefix: &str) -> impl Iterator<Item = &'static Rule> {
    all().iter().filter(move |rule| rule.id.starts_with(prefix))
}

/// One line for each rule.
pub fn list(rules: &[&Rule]) -> String {
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
    rules.iter().map(|rule| format!("{:width$}  {:7}  {}\n", rule.id, rule.level, rule.title)).collect()
}

pub fn explain(rule: &Rule) -> String {
    let Rule { id, level, title, reason, fix, .. } = rule;
    let (fires, quiet) = (example(&rule.fires), example(&rule.quiet));
    format!("{id} ({level})\n{title}\n\n{reason}\n\nWhat to do: {fix}\n\nFires on\n{fires}\nStays quiet on\n{quiet}")
}

/// Each part of an example under its place: a file's name, or where a command runs.
fn example(parts: &toml::Table) -> String {
    let part = |(place, value): (&String, &toml::Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        format!("  {place}:\n") + &text.lines().map(|line| format!("    {}\n", printable(line))).collect::<String>()
    };
    parts.iter().map(part).collect()
}

/// The page `docs/rule-reference.md`.
pub fn markdown() -> String {
    let mut page = "# Rule reference\n\n`fumehood rules --markdown` makes this page from [`rules/`](../rules). \
        `fumehood rules ID` also shows a rule's examples.\n"
        .to_owned();
    for (prefix, heading) in FAMILIES {
        page += &format!("\n## {heading}\n\n| Rule | Level | Meaning | What to do |\n|---|---|---|---|\n");
        for Rule { id, level, title, reason, fix, .. } in family(prefix) {
            page += &format!("| `{id}` | {level} | {title}. {reason} | {fix} |\n");
        }
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_hold_the_generated_reference() {
        assert_eq!(FAMILIES.iter().flat_map(|(prefix, _)| family(prefix)).count(), all().len());
        let is_current = include_str!("../../../docs/rule-reference.md") == markdown();
        assert!(is_current, "run: cargo run -- rules --markdown > docs/rule-reference.md");
    }
}
