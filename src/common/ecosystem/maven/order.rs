//! Maven's order of versions.

use crate::common::ecosystem::Rank;

/// In their order, each with its other spellings.
const BEFORE_RELEASE: [&[&str]; 5] = [&["alpha"], &["beta"], &["milestone"], &["rc", "cr"], &["snapshot"]];
const RELEASE: [&str; 3] = ["ga", "final", "release"];

/// In their order. A version is compared token by token.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Token {
    BeforeRelease(usize),
    End,
    ServicePack,
    Qualifier(String),
    NumberAfterHyphen(u128),
    NumberAfterDot(u128),
}

pub fn rank(version: &str) -> Option<Rank> {
    let version = version.to_ascii_lowercase();
    let mut tokens = Vec::new();
    let mut rest = &*version;
    let mut follows_dot = true;
    while !rest.is_empty() {
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
        let length =
            rest.find(|c: char| matches!(c, '.' | '-') || c.is_ascii_digit() != is_number).unwrap_or(rest.len());
        let (word, after) = rest.split_at(length);
        let token = match word {
            _ if is_number && follows_dot => Token::NumberAfterDot(word.parse().ok()?),
            _ if is_number => Token::NumberAfterHyphen(word.parse().ok()?),
            "" => Token::NumberAfterDot(0),
            _ => qualifier(word, after.starts_with(|c: char| c.is_ascii_digit())),
        };
        if !matches!(token, Token::NumberAfterDot(_)) {
            drop_trailing_zeros(&mut tokens);
        }
        if token != Token::End {
            tokens.push(token);
        }
        follows_dot = after.starts_with('.') && is_number;
        rest = after.strip_prefix(['.', '-']).unwrap_or(after);
    }
    drop_trailing_zeros(&mut tokens);
    let is_prerelease = tokens.iter().any(|token| matches!(token, Token::BeforeRelease(_)));
    tokens.push(Token::End);
    (!version.is_empty()).then(|| Rank::new(tokens, is_prerelease))
}

fn qualifier(word: &str, is_before_number: bool) -> Token {
    let word = match word {
        "a" if is_before_number => "alpha",
        "b" if is_before_number => "beta",
        "m" if is_before_number => "milestone",
        word => word,
    };
    match BEFORE_RELEASE.iter().position(|spellings| spellings.contains(&word)) {
        Some(place) => Token::BeforeRelease(place),
        None if RELEASE.contains(&word) => Token::End,
        None if word == "sp" => Token::ServicePack,
        None => Token::Qualifier(word.to_owned()),
    }
}

fn drop_trailing_zeros(tokens: &mut Vec<Token>) {
    while tokens.pop_if(|last| matches!(last, Token::NumberAfterDot(0) | Token::NumberAfterHyphen(0))).is_some() {}
}
