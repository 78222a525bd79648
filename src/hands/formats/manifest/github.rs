//! The Actions and the reusable workflows that a file uses.

use super::{Asked, Manifest};
use crate::common::domain::Ecosystem;
use crate::common::ecosystem::Document;
use crate::common::ecosystem::github::Reference;
use crate::hands::formats::github::uses;

pub fn read(document: Document) -> Manifest {
    // The workflow rules name a file that cannot be parsed.
    let top = document.yaml_tree().unwrap_or_default();
    let mut asked: Vec<Asked> = Vec::new();
    for node in uses(&top) {
        let Some(Reference { package, .. }) = Reference::parse(node.text()) else { continue };
        let exact = package.version.map(|version| version.to_string()).unwrap_or_default();
        if !asked.iter().any(|known| known.name == package.name.as_str() && known.exact == exact) {
            asked.push(Asked { exact, ..Asked::new(package.name.as_str(), node.text(), node.at, false) });
        }
    }
    Manifest { asked, is_own_lockfile: true, ..Manifest::empty(Ecosystem::Github, document) }
}
