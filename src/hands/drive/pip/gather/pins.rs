//! The versions that the project has fixed. pip gets them as constraints wherever it is given only a part of what
//! the project asks for, since it would otherwise resolve that part's needs anew.

use std::collections::{BTreeMap, HashSet};

use crate::common::domain::PackageId;
use crate::hands::formats::requirements;

#[derive(Default)]
pub struct Pins {
    /// Under each name. Markers can give one name several.
    in_force: BTreeMap<String, Vec<Pin>>,
    /// The releases that cannot be had here. Another version may stand in for them.
    unusable: HashSet<PackageId>,
}

#[derive(Clone)]
pub struct Pin {
    pub package: PackageId,
    marker: Option<String>,
}

/// What some names were pinned to, before their pins were replaced or lifted.
#[must_use]
pub struct Replaced(Vec<(String, Option<Vec<Pin>>)>);

impl Pins {
    /// Takes the pins among these requirements, in the place of any for the same names.
    pub fn enforce(&mut self, list: &[String]) -> Replaced {
        let mut new: BTreeMap<String, Vec<Pin>> = BTreeMap::new();
        for line in list {
            if let Some(package) = requirements::pinned(line) {
                let marker = requirements::marker(line).map(String::from);
                new.entry(package.name.to_string()).or_default().push(Pin { package, marker });
            }
        }
        Replaced(new.into_iter().map(|(name, pins)| (name.clone(), self.in_force.insert(name, pins))).collect())
    }

    pub fn lift(&mut self, name: &str) -> Replaced {
        Replaced(vec![(name.to_owned(), self.in_force.remove(name))])
    }

    pub fn restore(&mut self, replaced: Replaced) {
        for (name, earlier) in replaced.0 {
            match earlier {
                Some(pins) => self.in_force.insert(name, pins),
                None => self.in_force.remove(&name),
            };
        }
    }

    pub fn give_up(&mut self, package: PackageId) {
        self.unusable.insert(package);
    }

    pub fn is_given_up(&self, requirement: &str) -> bool {
        requirements::pinned(requirement).is_some_and(|package| self.unusable.contains(&package))
    }

    pub fn all(&self) -> impl Iterator<Item = &Pin> {
        self.in_force.values().flatten().filter(|pin| !self.unusable.contains(&pin.package))
    }

    pub fn of(&self, name: &str) -> impl Iterator<Item = &Pin> {
        self.in_force.get(name).into_iter().flatten().filter(|pin| !self.unusable.contains(&pin.package))
    }

    /// As a constraints file.
    pub fn text(&self) -> String {
        self.all().map(|pin| pin.line() + "\n").collect()
    }
}

impl Pin {
    /// A constraint may have neither extras nor hashes.
    pub fn line(&self) -> String {
        let version = self.package.version.as_ref().map_or("", |version| version.as_str());
        let marker = self.marker.as_ref().map_or(String::new(), |marker| format!(" ; {marker}"));
        format!("{}=={version}{marker}", self.package.name)
    }
}
