//! Well-known package names, and the names that look like them.

use std::collections::HashSet;

use crate::common::domain::Ecosystem;

/// Names shorter than this are all a slip away from each other.
const SHORTEST: usize = 5;

pub struct WellKnown<'a> {
    imitated: Vec<(&'a str, Spelling)>,
    /// The npm scopes of those.
    scopes: HashSet<&'a str>,
    honest: HashSet<String>,
    ecosystem: Ecosystem,
}

impl<'a> WellKnown<'a> {
    /// `more` are the operator's own.
    pub fn new(ecosystem: Ecosystem, more: impl Iterator<Item = &'a str>) -> Self {
        let list = ecosystem.facts().well_known_names;
        let imitated: Vec<_> = list.lines().skip(1).take_while(|line| !line.starts_with('#')).chain(more).collect();
        let honest =
            list.lines().chain(imitated.iter().copied()).map(|name| ecosystem.spec().reserved_name(name)).collect();
        let scopes = imitated
            .iter()
            .filter_map(|name| Some(name.split_once('/')?.0).filter(|scope| scope.starts_with('@')))
            .collect();
        let imitated =
            imitated.into_iter().map(|name| (name, Spelling::new(ecosystem.spec().reserved_name(name)))).collect();
        Self { imitated, scopes, honest, ecosystem }
    }

    /// The well-known name that this one could be taken for, and whether that is unlikely to be chance.
    pub fn imitated_by(&self, name: &str) -> Option<(&'a str, bool)> {
        let name = self.ecosystem.spec().reserved_name(name);
        let is_scopes_own = |(scope, _)| self.scopes.contains(scope);
        if self.honest.contains(&name) || name.split_once('/').is_some_and(is_scopes_own) {
            return None;
        }
        let spelling = Spelling::new(name);
        let near = self.imitated.iter().filter_map(|(known, other)| Some((*known, spelling.imitates(other)?)));
        let (known, is_striking) = near.rev().max_by_key(|(_, is_striking)| *is_striking)?;
        // A tool's plug-ins went by such names before the tool had a scope.
        let former = known.strip_prefix('@').filter(|scoped| scoped.replace('/', "-") == spelling.name);
        let is_former = former
            .and_then(|scoped| scoped.split_once('/'))
            .is_some_and(|(tool, _)| self.honest.iter().any(|other| other.split('-').next() == Some(tool)));
        Some((known, is_striking && !is_former))
    }
}

struct Spelling {
    name: String,
    words: Vec<String>,
    sorted: Vec<String>,
    /// Without separators, and with one letter for all that look alike.
    look: String,
}

impl Spelling {
    fn new(name: String) -> Self {
        let parts = name.split(['-', '_', '.', '/', '@']).filter(|word| !word.is_empty());
        let words: Vec<String> = parts.map(str::to_ascii_lowercase).collect();
        let look = words.concat().replace("rn", "m").replace("vv", "w").replace('0', "o").replace(['1', 'i'], "l");
        let mut sorted = words.clone();
        sorted.sort();
        Self { name, words, sorted, look }
    }

    /// Whether it is strikingly like a known name, or only like it. `None` if it is neither.
    fn imitates(&self, known: &Self) -> Option<bool> {
        let (name, other) = (self.name.as_str(), known.name.as_str());
        let owners = name.rsplit_once('/').zip(other.rsplit_once('/'));
        // Only the owner of a scope or an account can publish under it.
        if other.len() < SHORTEST || name.len().abs_diff(other.len()) > 3 || owners.is_some_and(|(a, b)| a.0 == b.0) {
            return None;
        } else if self.look == known.look || self.sorted == known.sorted {
            return Some(true);
        }
        let (first, last) = (name.bytes().next() == other.bytes().next(), name.bytes().last() == other.bytes().last());
        // People do not slip on the first letter of a short name.
        if !(first || (last && other.len() > 8))
            || name.len().abs_diff(other.len()) > 1
            || strsim::osa_distance(name, other) > 1
        {
            return None;
        }
        // A number tells siblings apart, as in `sha2` and `sha3`. So does a short word, as in `is-map` and `es-map`.
        let without_digits = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
        let differing = self.words.iter().zip(&known.words).find(|(one, other)| one != other);
        let is_inserted = name.len() > other.len() && !name.ends_with(|c: char| c.is_ascii_digit());
        let is_sibling = (without_digits(name) == without_digits(other) && !is_inserted)
            || (self.words.len() == known.words.len() && differing.is_some_and(|(a, b)| a.len().max(b.len()) < 4));
        // Short words are often one letter apart, as `server` and `semver` are. A swap or a doubling makes no word.
        let letters = |name: &str| {
            let mut letters = name.as_bytes().to_vec();
            letters.dedup();
            letters.sort_unstable();
            letters
        };
        (!is_sibling).then(|| other.len() > 6 || letters(name) == letters(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_told_from_neighbours() {
        let npm = WellKnown::new(Ecosystem::Npm, ["corp-billing"].into_iter());
        let slips = [
            ("lodahs", "lodash"),
            ("expresss", "express"),
            ("crossenv", "cross-env"),
            ("l0dash", "lodash"),
            ("cross2-env", "cross-env"),
            ("dom-react", "react-dom"),
            ("types-node", "@types/node"),
            ("corp-biling", "corp-billing"),
        ];
        for (name, known) in slips {
            assert_eq!(npm.imitated_by(name), Some((known, true)), "{name}");
        }
        for name in ["react", "preact", "express4", "@types/nodes", "corp-billing", "left-field"] {
            assert_eq!(npm.imitated_by(name), None, "{name}");
        }
        for former in ["rollup-plugin-node-resolve", "babel-preset-react"] {
            assert_eq!(npm.imitated_by(former).map(|(_, is_striking)| is_striking), Some(false), "{former}");
        }
        assert_eq!(npm.imitated_by("server").map(|(_, is_striking)| is_striking), Some(false));
        let of = |ecosystem, name| WellKnown::new(ecosystem, [].into_iter()).imitated_by(name).map(|(known, _)| known);
        assert_eq!((of(Ecosystem::Cargo, "serde-json"), of(Ecosystem::Cargo, "serdejson")), (None, Some("serde_json")));
        assert_eq!(of(Ecosystem::Go, "github.com/siruspen/logrus/v2"), Some("github.com/sirupsen/logrus"));
        assert_eq!(of(Ecosystem::Pypi, "reqeusts"), Some("requests"));
    }
}
