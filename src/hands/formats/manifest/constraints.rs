//! pip's constraints files. They ask for nothing themselves, and fix the versions of what is asked for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::{join, split};
use crate::hands::formats::listing::MAX_ENTRIES;
use crate::hands::formats::manifest::{Asked, Manifest};
use crate::hands::formats::{FormatError, ReadFile, Unparsed};

/// The most files that one requirements file may lead to.
const MAX_FILES: usize = 200;
/// The most versions of one package that are taken from the constraints.
const MAX_VERSIONS: usize = 16;

/// The constraints that name one version, under the package's name. Markers can give a name several.
type Pins = HashMap<String, Vec<Asked>>;

/// Gives each requirement with a range the versions that the constraints pin.
pub fn apply(manifests: &mut [Manifest], read: ReadFile, unparsed: Unparsed) {
    let mut files: BTreeMap<String, Pins> = BTreeMap::new();
    let mut in_force = vec![BTreeSet::<String>::new(); manifests.len()];
    let places: HashMap<&str, usize> = manifests.iter().map(|manifest| &*manifest.document.path).zip(0..).collect();
    for first in (0..manifests.len()).filter(|&at| manifests[at].is_own_lockfile) {
        // A constraint holds for every file of one install, whichever of them names it.
        let install = with_included(first, manifests, &places);
        for manifest in install.iter().map(|&at| &manifests[at]) {
            for name in &manifest.constraints {
                let path = join(split(&manifest.document.path).0, name).unwrap_or_else(|| name.clone());
                if !files.contains_key(&path) {
                    let pins = read_pins(&path, read).unwrap_or_else(|why| {
                        unparsed(
                            &manifest.document.path,
                            FormatError::Invalid(format!("its constraints in {name} cannot be read: {why}")),
                        );
                        Pins::new()
                    });
                    files.insert(path.clone(), pins);
                }
                for &at in &install {
                    in_force[at].insert(path.clone());
                }
            }
        }
    }
    for (manifest, paths) in manifests.iter_mut().zip(in_force) {
        let pins: Vec<&Pins> = paths.iter().map(|path| &files[path]).collect();
        let asked = std::mem::take(&mut manifest.asked);
        manifest.asked = asked.into_iter().flat_map(|asked| constrained(asked, &pins)).collect();
    }
}

fn with_included(first: usize, manifests: &[Manifest], places: &HashMap<&str, usize>) -> BTreeSet<usize> {
    let (mut install, mut open) = (BTreeSet::new(), vec![first]);
    while let Some(at) = open.pop() {
        if install.len() < MAX_FILES && install.insert(at) {
            open.extend(beside(&manifests[at], &manifests[at].includes).filter_map(|path| places.get(&*path)));
        }
    }
    install
}

fn beside<'a>(manifest: &'a Manifest, names: &'a [String]) -> impl Iterator<Item = String> {
    names.iter().filter_map(|name| join(split(&manifest.document.path).0, name))
}

/// The pins of a constraints file and of the files that it leads to.
fn read_pins(path: &str, read: ReadFile) -> Result<Pins, FormatError> {
    let first = join("", path).ok_or_else(|| FormatError::invalid("it is not in the target"))?;
    let (mut pins, mut seen, mut open) = (Pins::new(), BTreeSet::new(), vec![first]);
    while let Some(path) = open.pop() {
        if !seen.insert(path.clone()) {
            continue;
        }
        let file = super::python::read(read(&path)?)?;
        if seen.len() > MAX_FILES || file.asked.len() > MAX_ENTRIES {
            return Err(FormatError::invalid("it lists too many packages"));
        }
        open.extend(beside(&file, &file.includes).chain(beside(&file, &file.constraints)));
        for pin in file.asked.into_iter().filter(|pin| pin.source == Source::Registry && !pin.exact.is_empty()) {
            pins.entry(pin.name.clone()).or_default().push(pin);
        }
    }
    Ok(pins)
}

fn constrained(asked: Asked, files: &[&Pins]) -> Vec<Asked> {
    if asked.source != Source::Registry || !asked.exact.is_empty() {
        return vec![asked];
    }
    let mut versions = Vec::new();
    for pin in files.iter().filter_map(|pins| pins.get(&asked.name)).flatten().take(MAX_VERSIONS) {
        if asked.admits(Ecosystem::Pypi, &pin.exact) {
            let mut version = asked.clone();
            version.exact.clone_from(&pin.exact);
            version.checksums.extend(pin.checksums.iter().cloned());
            versions.push(version);
        }
    }
    if versions.is_empty() { vec![asked] } else { versions }
}
