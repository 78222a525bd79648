//! Well-known package names, and the names that look like them.

use std::collections::HashSet;

use crate::domain::Ecosystem;

/// Names shorter than this are all a slip away from each other.
const SHORTEST: usize = 5;

pub struct WellKnown<'a> {
    imitated: Vec<&'a str>,
    honest: HashSet<String>,
    ecosystem: Ecosystem,
}

impl<'a> WellKnown<'a> {
    /// `more` are the operator's own.
    pub fn new(ecosystem: Ecosystem, more: impl Iterator<Item = &'a str>) -> Self {
        let list = match ecosystem {
            Ecosystem::Cargo => include_str!("../../rules/names/cargo.txt"),
            Ecosystem::Npm => include_str!("../../rules/names/npm.txt"),
            Ecosystem::Pypi => include_str!("../../rules/names/pypi.txt"),
            Ecosystem::Go => include_str!("../../rules/names/go.txt"),
        };
        let imitated: Vec<_> = list.lines().skip(1).take_while(|line| !line.starts_with('#')).chain(more).collect();
        let honest = list.lines().chain(imitated.iter().copied()).map(|name| same_package(ecosystem, name)).collect();
        Self { imitated, honest, ecosystem }
    }

    /// The well-known name that this one could be taken for.
    pub fn imitated_by(&self, name: &str) -> Option<&'a str> {
        let name = same_package(self.ecosystem, name);
        if self.honest.contains(&name) {
            return None;
        }
        let is_near = |known: &&str| known.len().abs_diff(name.len()) <= 3;
        self.imitated
            .iter()
            .copied()
            .filter(is_near)
            .find(|known| imitates(&name, &same_package(self.ecosystem, known)))
    }
}

/// One spelling for all those that a registry takes as one package.
fn same_package(ecosystem: Ecosystem, name: &str) -> String {
    match ecosystem {
        Ecosystem::Npm => name.to_owned(),
        Ecosystem::Cargo | Ecosystem::Pypi => name.to_ascii_lowercase().replace(['_', '.'], "-"),
        Ecosystem::Go => {
            let major = name.rsplit_once("/v").filter(|(_, number)| number.parse::<u32>().is_ok());
            major.map_or(name, |(path, _)| path).to_ascii_lowercase()
        }
    }
}

fn imitates(name: &str, known: &str) -> bool {
    let owner = |name: &'_ str| name.rsplit_once('/').map(|(owner, _)| owner.to_owned());
    // Only the owner of a scope or an account can publish under it.
    if known.len() < SHORTEST || (owner(name).is_some() && owner(name) == owner(known)) {
        return false;
    }
    let words = |name: &str| -> Vec<String> {
        name.to_ascii_lowercase().split(['-', '_', '.', '/', '@']).filter(|w| !w.is_empty()).map(String::from).collect()
    };
    let (mut ours, mut theirs) = (words(name), words(known));
    let looks = |words: &[String]| {
        words.concat().replace("rn", "m").replace("vv", "w").replace('0', "o").replace(['1', 'i'], "l")
    };
    let without_digits = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    // A number tells siblings apart, as in `sha2` and `sha3`. So does a short word, as in `is-map` and `es-map`.
    let differing = ours.iter().zip(&theirs).find(|(one, other)| one != other);
    let is_sibling = without_digits(name) == without_digits(known)
        || (ours.len() == theirs.len() && differing.is_some_and(|(one, other)| one.len().max(other.len()) < 4));
    // A letter in front names another project, as in `vitest` and `xvitest`, more often than it is a slip.
    let is_prefixed = name.get(1..) == known.get(1..) || name.get(1..) == Some(known) || known.get(1..) == Some(name);
    let is_slip = !is_sibling && strsim::osa_distance(name, known) == 1 && (!is_prefixed || known.len() > 7);
    let same_look = looks(&ours) == looks(&theirs);
    ours.sort();
    theirs.sort();
    is_slip || same_look || ours == theirs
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
            ("dom-react", "react-dom"),
            ("types-node", "@types/node"),
            ("corp-biling", "corp-billing"),
        ];
        for (name, known) in slips {
            assert_eq!(npm.imitated_by(name), Some(known), "{name}");
        }
        for name in ["react", "preact", "express4", "@types/nodes", "corp-billing", "left-field"] {
            assert_eq!(npm.imitated_by(name), None, "{name}");
        }
        let of = |ecosystem, name| WellKnown::new(ecosystem, [].into_iter()).imitated_by(name);
        assert_eq!((of(Ecosystem::Cargo, "serde-json"), of(Ecosystem::Cargo, "serdejson")), (None, Some("serde_json")));
        assert_eq!(of(Ecosystem::Go, "github.com/siruspen/logrus/v2"), Some("github.com/sirupsen/logrus"));
        assert_eq!(of(Ecosystem::Pypi, "reqeusts"), Some("requests"));
    }
}
