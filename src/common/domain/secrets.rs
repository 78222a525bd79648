//! Recognises credentials by their form, to report them and to keep them out of every output.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::Regex;
use serde::Deserialize;

const REDACTED: &str = "[redacted]";
/// The last starts the published key of Azure's storage emulator, which many Actions bundle.
const PLACEHOLDERS: [&str; 9] =
    ["example", "xxxxx", "123456", "abcdef", "your", "dummy", "placeholder", "000000", "eby8vdm02x"];

#[derive(Deserialize)]
struct Kind {
    name: String,
    /// Without any, it is looked for only in what a model is sent.
    #[serde(default)]
    markers: Vec<String>,
    /// Its first group is the secret.
    pattern: String,
    /// It is redacted, and not reported.
    #[serde(default)]
    uncertain: bool,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

/// How doubtful a secret may be, and still count.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Purpose {
    Finding,
    Output,
    Model,
}

struct Kinds {
    all: Vec<Kind>,
    markers: AhoCorasick,
    /// The kind of each marker.
    owners: Vec<usize>,
}

static KINDS: LazyLock<Kinds> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        secret: Vec<Kind>,
    }
    let all = toml::from_str::<File>(include_str!("../../../rules/scan/secrets.toml")).expect(TESTED).secret;
    let markers = AhoCorasick::new(all.iter().flat_map(|kind| &kind.markers)).expect(TESTED);
    let owners = all.iter().enumerate().flat_map(|(at, kind)| kind.markers.iter().map(move |_| at)).collect();
    Kinds { all, markers, owners }
});
const TESTED: &str = "the embedded secrets are compiled by the tests";

/// The kind and the offset of the first secret that looks real.
pub fn find_secret(text: &str) -> Option<(&'static str, usize)> {
    let is_real = |secret: &str| {
        let (lower, distinct) = (secret.to_ascii_lowercase(), secret.bytes().collect::<HashSet<_>>().len());
        distinct >= 10 && !PLACEHOLDERS.iter().any(|word| lower.contains(word))
    };
    let found = candidates(text, Purpose::Finding).into_iter().find(|(_, place)| is_real(&text[place.clone()]));
    found.map(|(kind, place)| (&*kind.name, place.start))
}

/// In the order of the text.
fn candidates(text: &str, purpose: Purpose) -> Vec<(&'static Kind, Range<usize>)> {
    let mut marked = Vec::from_iter(KINDS.all.iter().map(|kind| kind.markers.is_empty() && purpose == Purpose::Model));
    KINDS.markers.find_overlapping_iter(text).for_each(|found| marked[KINDS.owners[found.pattern()]] = true);
    let mut secrets = Vec::new();
    for (kind, _) in KINDS
        .all
        .iter()
        .zip(marked)
        .filter(|(kind, is_marked)| *is_marked && (purpose > Purpose::Finding || !kind.uncertain))
    {
        let pattern = kind.compiled.get_or_init(|| Regex::new(&kind.pattern).expect(TESTED));
        secrets.extend(pattern.captures_iter(text).filter_map(|found| Some((kind, found.get(1)?.range()))));
    }
    secrets.sort_by_key(|(_, place)| place.start);
    secrets
}

/// Call it before text is cut, since half a secret may not be recognised.
pub fn redact(text: &str) -> Cow<'_, str> {
    redact_for(text, Purpose::Output)
}

/// As [`redact`], for a model: it also takes what only may be a secret, and every line keeps its number.
pub fn redact_lines(text: &str) -> Cow<'_, str> {
    redact_for(text, Purpose::Model)
}

fn redact_for(text: &str, purpose: Purpose) -> Cow<'_, str> {
    let keeps = |c: &char| purpose == Purpose::Model && matches!(c, '\r' | '\n');
    let (mut kept, mut from) = (String::new(), 0);
    for (_, place) in candidates(text, purpose) {
        kept.extend(text.get(from..place.start).into_iter().flat_map(|before| [before, REDACTED]));
        kept.extend(text.get(from.max(place.start)..place.end).unwrap_or_default().chars().filter(keeps));
        from = from.max(place.end);
    }
    if from == 0 { text.into() } else { (kept + &text[from..]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_finds_and_hides_its_example() {
        let table: toml::Table = include_str!("../../../rules/scan/secrets.toml").parse().unwrap();
        let hole = Regex::new(r"<([aA])(\d+)>").unwrap();
        for kind in table["secret"].as_array().unwrap() {
            let filler = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL".repeat(4);
            let fill = |found: &regex::Captures| {
                let text = &filler[..found[2].parse().unwrap()];
                if &found[1] == "A" { text.to_uppercase() } else { text.to_owned() }
            };
            let example = hole.replace_all(kind["example"].as_str().unwrap(), fill);
            let text = format!("key = \"{example}\" # note");
            let purpose = if kind.get("markers").is_some() { Purpose::Output } else { Purpose::Model };
            assert_eq!(
                candidates(&text, purpose).first().map(|(kind, _)| &*kind.name),
                kind["name"].as_str(),
                "{text}"
            );
            let hidden = redact_for(&text, purpose);
            assert!(!hidden.to_lowercase().contains("ab3de6") && hidden.ends_with("# note"), "{hidden}");
            assert_eq!(redact_for(&hidden, purpose), hidden);
        }
    }

    #[test]
    fn a_key_is_found_and_hidden_behind_its_headers() {
        let body = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL".repeat(2);
        let pgp = ("PGP PRIVATE KEY BLOCK", "Version: Tool 2\nComment: Zoë <z@a.test>\n");
        let pem = ("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n");
        for (kind, headers) in [pgp, pem] {
            for line_end in ["\n", "\r\n", "\\n", "\n    "] {
                let text = format!("-----BEGIN {kind}-----\n{headers}\n{body}\n{body}\n-----END {kind}-----");
                let text = text.replace('\n', line_end);
                assert_eq!(find_secret(&text), text.find(&body).map(|at| ("private key", at)), "{text}");
                assert!(!redact(&text).contains("aB3dE6"), "{text}");
            }
            assert_eq!(find_secret(&format!("-----BEGIN {kind}-----\n{headers}\n...\n-----END {kind}-----")), None);
        }
    }

    #[test]
    fn ordinary_text_stays() {
        for text in ["npm_config_registry=x", "task-runner-with-a-very-long-name", "https://user@a.test/x:y@z", ""] {
            assert_eq!(redact(text), text);
        }
    }
}
