//! The functions that an advisory names: in the fields that Go and RustSec have for them, or else in its text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::common::domain::{NamedFunctions, Untrusted};
use crate::common::ecosystem::pattern;

const MAX_LISTED: usize = 1000;
const MAX_IN_TEXT: usize = 40;
const MAX_NAME_BYTES: usize = 300;

/// `fields` are the `ecosystem_specific` of each entry for the package.
pub fn named<'a>(fields: impl Iterator<Item = &'a Value>, text: &str) -> NamedFunctions {
    let mut names = BTreeSet::new();
    let mut is_complete = true;
    for field in fields {
        names.extend(
            strings(&field["affects"]["functions"]).chain(strings(&field["affected_functions"])).map(String::from),
        );
        for import in field["imports"].as_array().into_iter().flatten() {
            let path = import["path"].as_str().unwrap_or_default();
            // Without symbols, all of the Go package is affected.
            is_complete &= strings(&import["symbols"]).next().is_some();
            names.extend(strings(&import["symbols"]).map(|symbol| format!("{path}.{symbol}")));
        }
    }
    if names.is_empty() {
        return NamedFunctions { names: in_text(text), is_complete: false };
    }
    let kept: Vec<_> =
        names.iter().filter(|name| name.len() <= MAX_NAME_BYTES).take(MAX_LISTED).map(Untrusted::new).collect();
    NamedFunctions { is_complete: is_complete && kept.len() == names.len(), names: kept }
}

/// For two records of one fault. A complete list makes the other's text needless.
pub fn joined(mut one: NamedFunctions, other: NamedFunctions) -> NamedFunctions {
    if one.is_complete != other.is_complete {
        return if one.is_complete { one } else { other };
    }
    one.names.extend(other.names);
    one
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The words that are written as code is. Many are no function, but one counts only if the target calls it in the package.
fn in_text(text: &str) -> Vec<Untrusted> {
    // From here on, a text names what to call instead, or what its demonstration calls.
    static END: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?im)^\s*```|^[#* ]*(workarounds?|patches|mitigations?|poc|proof of concept|references)\b")
    });
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"https?://\S+|(?<quote>`)?(?<name>[A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)*)(?<call>\(\)| function\b| method\b)?",
        )
    });
    // These come before "function" or "method" in ordinary sentences.
    const PLAIN_WORDS: [&str; 8] = ["a", "an", "the", "this", "that", "any", "each", "which"];
    let description = &text[..END.find(text).map_or(text.len(), |end| end.start())];
    let mut names = Vec::new();
    for word in WORD.captures_iter(description) {
        let Some(name) = word.name("name").map(|name| name.as_str()) else { continue };
        let is_code = word.name("quote").is_some() || word.name("call").is_some() || name.contains(['.', ':', '_']);
        let is_plain = PLAIN_WORDS.iter().any(|plain| plain.eq_ignore_ascii_case(name));
        if is_code && !is_plain && name.len() <= MAX_NAME_BYTES && names.len() < MAX_IN_TEXT && !names.contains(&name) {
            names.push(name);
        }
    }
    names.into_iter().map(Untrusted::new).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn expected(names: &[&str]) -> Vec<Untrusted> {
        names.iter().copied().map(Untrusted::new).collect()
    }

    #[test]
    fn a_text_names_what_it_writes_as_code_before_its_remedies() {
        let text = "The function lib.html.strip_tags, `load`, Set.extra() and the merge function are slow in 2.2.x \
            (https://a.test/b_c).\n\n### Workarounds\nUse `safe_load`.";
        let found = named([].iter(), text);
        assert_eq!(found.names, expected(&["lib.html.strip_tags", "load", "Set.extra", "merge"]));
        assert!(!found.is_complete);
    }

    #[test]
    fn a_list_is_complete_unless_a_whole_go_package_is_affected() {
        let listed = json!({ "path": "a.test/m/p", "symbols": ["T.Do"] });
        let found = named([json!({ "imports": [listed] })].iter(), "`other`");
        assert_eq!((found.names, found.is_complete), (expected(&["a.test/m/p.T.Do"]), true));
        assert!(!named([json!({ "imports": [listed, { "path": "a.test/m/q" }] })].iter(), "").is_complete);
    }
}
