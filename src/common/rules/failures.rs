//! What a failed command's output says that the cell lacks.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::common::domain::Failure;

#[derive(Deserialize)]
struct File {
    sign: Vec<Sign>,
}

#[derive(Deserialize)]
struct Sign {
    failure: Failure,
    patterns: Vec<String>,
    #[cfg(test)]
    lines: Vec<String>,
}

fn signs() -> Vec<Sign> {
    super::embedded::<File>(include_str!("../../../rules/watch/failures.toml")).sign
}

/// The kind of failure, and the line that shows it.
pub fn diagnose(output: &str) -> Option<(Failure, &str)> {
    static COMPILED: LazyLock<Vec<(Failure, Regex)>> = LazyLock::new(|| {
        let compile = |sign: Sign| {
            let any = sign.patterns.iter().map(|pattern| format!("(?:{pattern})")).collect::<Vec<_>>().join("|");
            (sign.failure, RegexBuilder::new(&any).unicode(false).build().expect("the tests compile the patterns"))
        };
        signs().into_iter().map(compile).collect()
    });
    COMPILED.iter().find_map(|(failure, pattern)| {
        Some((*failure, output.lines().map(str::trim).find(|line| pattern.is_match(line.as_bytes()))?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_told_from_the_others_and_from_an_ordinary_failure() {
        for Sign { failure, lines, .. } in signs() {
            lines.iter().for_each(|line| assert_eq!(diagnose(line), Some((failure, line.trim())), "{line}"));
        }
        assert_eq!(
            diagnose("error[E0425]: cannot find value `a`\n404: page not found\nECONNREFUSED 127.0.0.1:8080"),
            None
        );
    }
}
