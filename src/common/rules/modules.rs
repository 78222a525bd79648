//! The names by which code imports a package.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::common::domain::{Ecosystem, PackageId};
use crate::common::ecosystem::ImportName;

/// The likeliest names, as far as the package's own name tells them.
pub fn usual_names(package: &PackageId) -> Vec<String> {
    static RENAMED: LazyLock<BTreeMap<Ecosystem, BTreeMap<String, Vec<String>>>> =
        LazyLock::new(|| super::embedded(include_str!("../../../rules/scan/modules.toml")));
    let name = package.ecosystem.spec().normal_name(package.name.as_str());
    if let Some(names) = RENAMED.get(&package.ecosystem).and_then(|all| all.get(&name)) {
        return names.clone();
    }
    match package.ecosystem.facts().import_name {
        ImportName::PackageName => vec![package.name.to_string()],
        ImportName::DeclaredLibrary => vec![package.name.as_str().replace('-', "_")],
        ImportName::InstalledFiles => vec![name.replace('-', "_")],
        ImportName::Unknown => Vec::new(),
    }
}
