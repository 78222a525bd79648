//! The `${{ }}` expressions of a workflow.

use std::sync::LazyLock;

use regex::Regex;

use crate::common::ecosystem::pattern;

pub static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\$\{\{(?:'[^']*'|[^'])*?\}\}"));

/// A script with a plain word in the place of each expression, so that a shell's grammar can read it.
pub fn blanked(script: &str) -> String {
    EXPRESSION.replace_all(script, "x").into_owned()
}

/// Each expression in a text, as it is written with its braces.
pub fn all_in(text: &str) -> impl Iterator<Item = &str> {
    EXPRESSION.find_iter(text).map(|found| found.as_str())
}

/// The parts of an expression that can end up in its value, in lower case and with every index as a member.
/// A field that is only compared or searched gives a truth value, which is harmless.
pub fn outcomes(expression: &str) -> Vec<String> {
    static INDEX: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\s*'?([a-z0-9_*-]*)'?\s*\]"));
    static STRING: LazyLock<Regex> = LazyLock::new(|| pattern("'[^']*'"));
    let inside = expression.trim_start_matches("${{").trim_end_matches("}}").to_ascii_lowercase();
    let plain = STRING.replace_all(&INDEX.replace_all(&inside, ".$1"), "''").replace(char::is_whitespace, "");
    let mut found = Vec::new();
    collect(&plain, 0, &mut found);
    found
}

fn collect(expression: &str, depth: usize, found: &mut Vec<String>) {
    for choice in split_outside_brackets(expression, "||") {
        // `a && b` gives `a` only if that is empty.
        let last = split_outside_brackets(choice, "&&").pop().unwrap_or_default();
        let compares = ["==", "!=", "<", ">"].iter().any(|sign| split_outside_brackets(last, sign).len() > 1);
        match last.split_once('(').zip(last.rfind(')')) {
            _ if compares || last.starts_with('!') => {}
            Some((("contains" | "startswith" | "endswith" | "hashfiles", _), _)) => {}
            Some(((function, _), end)) if depth < 16 && end > function.len() => {
                if function == "tojson" {
                    found.push(last.to_owned());
                }
                split_outside_brackets(&last[function.len() + 1..end], ",")
                    .iter()
                    .for_each(|part| collect(part, depth + 1, found));
            }
            _ => found.push(last.to_owned()),
        }
    }
}

pub fn split_outside_brackets<'a>(text: &'a str, sign: &str) -> Vec<&'a str> {
    let (mut parts, mut depth, mut start) = (Vec::new(), 0i32, 0);
    for (at, c) in text.char_indices() {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if depth == 0 && at >= start && text[at..].starts_with(sign) {
            parts.push(&text[start..at]);
            start = at + sign.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_be_the_value_is_an_outcome() {
        let of = |text: &str| all_in(text).flat_map(outcomes).filter(|part| part != "''").collect::<Vec<_>>();
        assert_eq!(of("${{ GitHub.event['issue'] . title }} ${{ a || b }}"), ["github.event.issue.title", "a", "b"]);
        assert_eq!(of("${{ format('}} {0}', (a && b)) }}"), ["b"]);
        assert_eq!(of("${{ contains(a, 'x') }} ${{ a == 'x' }} ${{ !a }} ${{ a != b && 'x' || 'y' }}"), [""; 0]);
    }
}
