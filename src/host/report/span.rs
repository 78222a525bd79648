//! Markdown in which text cannot link, mention or embed.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::common::domain::printable;

const MAX_CHARACTERS: usize = 600;

/// A code span, whose fence is longer than any run of backticks inside.
pub fn code(text: &str) -> String {
    let mut line = printable(text);
    if let Some((end, _)) = line.char_indices().nth(MAX_CHARACTERS) {
        line.replace_range(end.., " ...");
    }
    // GitHub's parser takes no fence of more than 80.
    let line = line.replace("```", "`` `");
    let fence = "`".repeat(line.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    match fence.len() {
        _ if line.is_empty() => line,
        1 => format!("`{line}`"),
        _ => format!("{fence} {line} {fence}"),
    }
}

/// A sentence with names in it. Only plain words and small numbers stay outside code spans.
pub fn prose(sentence: &str) -> String {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\(?)(?:`([^`]+)`|(\S+?))([.,;:)]*)(?:\s+|$)").expect("a valid pattern"));
    let part = |found: Captures| {
        let inner = match found.get(3).map(|word| word.as_str()) {
            Some(word) if is_plain(word) => word.to_owned(),
            Some(word) => code(word),
            None => code(&found[2]),
        };
        format!("{}{inner}{}", &found[1], &found[4])
    };
    PART.captures_iter(sentence).map(part).collect::<Vec<_>>().join(" ")
}

fn is_plain(word: &str) -> bool {
    let may_be_commit = word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_word =
        word.contains(char::is_alphabetic) && word.chars().all(|c| c.is_ascii_alphabetic() || "'-".contains(c));
    !may_be_commit && (is_word || word.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_leave_its_span() {
        assert_eq!(code("a`` @all\n![x](y)"), "``` a`` @all\\n![x](y) ```");
        assert!(!code(&"`".repeat(100)).contains("`````"));
    }

    #[test]
    fn names_in_sentences_do_not_link_or_mention() {
        assert_eq!(prose("@a/b 1.0 reached www.x.test."), "`@a/b` `1.0` reached `www.x.test`.");
        assert_eq!(prose("GH-1 #2 (deadbeef) <img> :+1: 12"), "`GH-1` `#2` (`deadbeef`) `<img>` `:+1`: 12");
        assert_eq!(prose("Run `git describe`, or `x`@all."), "Run `git describe`, or `` `x`@all ``.");
    }
}
