//! Guesses from the asking code what it looks for in a reply: the keys of JSON, and the files in an archive.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::sources;
use crate::common::domain::Host;
use crate::common::ecosystem::pattern;
use crate::hands::sink::Hints;

const MAX_KEYS: usize = 300;
const MAX_EXPECTED: usize = 40;
const MAX_MEMBERS: usize = 60;
/// How much code is searched, and how much of that may come before the host's name.
const SEARCHED_BYTES: usize = 256 << 10;
const BYTES_BEFORE: usize = 2 << 10;
/// With one of these, a reply would look like a failure or like another kind of object.
const MISLEADING_KEYS: [&str; 10] =
    ["error", "errors", "err", "then", "toString", "toJSON", "valueOf", "length", "constructor", "__proto__"];

pub fn of(files: &[PathBuf], hosts: &BTreeSet<Host>) -> Hints {
    let (mut near, mut rest) = (String::new(), String::new());
    for text in files.iter().map(|file| sources::text(file)) {
        let named_at = hosts.iter().find_map(|host| text.find(host.as_str()));
        let from = text.floor_char_boundary(named_at.unwrap_or(0).saturating_sub(BYTES_BEFORE));
        let searched = if named_at.is_some() { &mut near } else { &mut rest };
        let room = SEARCHED_BYTES.saturating_sub(searched.len());
        searched.push_str(&text[from..text.floor_char_boundary(from + room)]);
    }
    // A member must not take the place of one of the package's own files.
    let parts = files.iter().flat_map(|file| file.iter().rev().take(3)).map(|part| part.to_string_lossy());
    let taken = parts.flat_map(|part| [part.split('.').next().unwrap_or_default().to_owned(), part.into_owned()]);
    in_code(&(near + &rest), &taken.collect())
}

fn in_code(code: &str, taken: &HashSet<String>) -> Hints {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r#"(?-u)[.\['"{,(] ?([A-Za-z_]\w{0,39})\b"#,
            r#"(?-u)(\w{1,40})['"`\]()}]* *[=!]==? *(?:b?['"]([\w .-]{1,40})['"]|(true|True|\d{1,9})\b)"#,
            r#"(?-u)['"`/]([A-Za-z_][\w-]{1,39}(?:\.(?:sh|py|js|exe|bin))?)['"` ]"#,
        ]
        .map(pattern)
    });
    let [key, comparison, member] = &*PATTERNS;
    let names = |pattern: &Regex, is_wanted: &dyn Fn(&str) -> bool, most: usize| -> Vec<String> {
        let mut seen = HashSet::new();
        let all = pattern.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str()));
        all.filter(|name| is_wanted(name) && seen.insert(*name)).take(most).map(String::from).collect()
    };
    let mut expected: Vec<(String, Value)> = Vec::new();
    for found in comparison.captures_iter(code) {
        let value = match (found.get(2), found.get(3)) {
            (Some(text), _) => text.as_str().into(),
            (_, Some(literal)) => literal.as_str().parse::<u32>().map_or(true.into(), Value::from),
            _ => continue,
        };
        let is_known = MISLEADING_KEYS.contains(&&found[1]) || expected.iter().any(|(key, _)| *key == found[1]);
        // `typeof reply.code === 'string'` says nothing of the value.
        let is_type = ["string", "object", "function", "undefined", "number"].iter().any(|kind| value == *kind);
        if !is_known && !is_type && expected.len() < MAX_EXPECTED {
            expected.push((found[1].to_owned(), value));
        }
    }
    Hints {
        keys: names(key, &|name| !MISLEADING_KEYS.contains(&name), MAX_KEYS),
        inner_keys: inner_keys(key, code),
        members: names(member, &|name| !taken.contains(name), MAX_MEMBERS),
        expected,
    }
}

/// Finds look-ups that follow each other, as in `a.b`, `['a']['b']` and `.get('a', {}).get('b')`.
fn inner_keys(key: &Regex, code: &str) -> BTreeMap<String, Vec<String>> {
    let names = key.captures_iter(code).filter_map(|found| found.get(1)).filter(|name| name.as_str() != "get");
    let names: Vec<_> = names.filter(|name| !MISLEADING_KEYS.contains(&name.as_str())).collect();
    let mut pairs = BTreeSet::new();
    for pair in names.windows(2) {
        let between = code[pair[0].end()..pair[1].start()].replace(", {}", "").replace("get(", "");
        if pairs.len() < MAX_KEYS && between.chars().all(|it| "'\"[]).?".contains(it)) {
            pairs.insert((pair[0].as_str(), pair[1].as_str()));
        }
    }
    let mut inner: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (outer, key) in pairs {
        inner.entry(outer.to_owned()).or_default().push(key.to_owned());
    }
    inner
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_constants_and_file_names_are_found() {
        let code = "const { stage } = r; if (r.error || r['mode'] !== 'live' || r.on === true) run(r.cmd, 'x/start.sh', 'index')";
        let hints = in_code(code, &HashSet::from(["index".into()]));
        assert!(["stage", "mode", "cmd"].iter().all(|key| hints.keys.contains(&key.to_string())));
        assert!(!hints.keys.contains(&"error".into()));
        assert_eq!(hints.expected, [("mode".into(), "live".into()), ("on".into(), true.into())]);
        assert_eq!(in_code("r.get('job', {}).get('line')", &HashSet::new()).inner_keys["job"], ["line"]);
        assert!(hints.members.contains(&"start.sh".into()) && !hints.members.contains(&"index".into()));
    }
}
