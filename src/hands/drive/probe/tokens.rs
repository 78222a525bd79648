//! Splits a piece of JavaScript, Python, Rust or Go into tokens, well enough to find its literals.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// Without its quotes. Escapes are left as they are.
    Text(&'a str),
    Number(i64),
    Name(&'a str),
    Sign(&'a str),
}

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let texts = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`\n]*`"#;
    let pattern = format!(r"//[^\n]*|{texts}|[0-9A-Za-z_$]+|[=!<>]=+|=>|\|\||<<|>>|[!-~]");
    Regex::new(&pattern).expect("a valid pattern")
});

pub fn tokens(code: &str) -> impl Iterator<Item = Token<'_>> {
    TOKEN.find_iter(code).map(|found| found.as_str()).filter(|text| !text.starts_with("//")).map(classify)
}

fn classify(text: &str) -> Token<'_> {
    match text.as_bytes() {
        [b'"' | b'\'' | b'`', _, ..] => Token::Text(&text[1..text.len() - 1]),
        [b'0'..=b'9', ..] => number(text).map_or(Token::Sign(text), Token::Number),
        [b'A'..=b'Z' | b'a'..=b'z' | b'_' | b'$', ..] => Token::Name(text),
        _ => Token::Sign(text),
    }
}

fn number(text: &str) -> Option<i64> {
    // Rust may add the type, and JavaScript an `n`.
    let digits = text.split(['u', 'i', 'n']).next()?.replace('_', "");
    match digits.strip_prefix("0x") {
        Some(hex) => i64::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}
