//! What Composer has installed, by its own record. No code of a package has run when that is read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::Composer;
use crate::common::domain::{Dependency, Ecosystem, Inventory, Package, PackageId, Source};
use crate::common::ecosystem::Document;
use crate::common::wire::PROJECT;
use crate::hands::drive::DriverContext;
use crate::hands::files;
use crate::hands::formats::composer::installed_package;
use crate::hands::formats::npm::key_site;

pub struct InstalledPackage {
    pub id: PackageId,
    pub folder: PathBuf,
    /// Those that the autoloader includes.
    pub files: Vec<String>,
    pub is_plugin: bool,
}

pub fn autoloaded_files(manifest: &Value, folder: &Path) -> Vec<String> {
    let names = manifest["autoload"]["files"].as_array().into_iter().flatten().filter_map(Value::as_str);
    names.map(|name| folder.join(name.trim_start_matches('/')).display().to_string()).collect()
}

/// Gives the context the inventory, and returns its packages, each after those that it needs.
pub fn take_stock(composer: &Composer, context: &mut DriverContext) -> Result<Vec<InstalledPackage>> {
    let text = files::text(&composer.vendor.join("composer/installed.json")).unwrap_or_default();
    let tree = Document { path: String::new(), text }.json_tree()?;
    let records = tree["packages"].items().iter().map(|record| (installed_package(record, false), record));
    let records = Vec::from_iter(records.filter(|(entry, _)| !entry.is_unreadable));
    // A package's own name outranks one that another says it provides.
    let keys = records.iter().zip(0..).flat_map(|((entry, _), at)| entry.keys.iter().map(move |key| (&**key, at)));
    let places: HashMap<&str, u32> = keys.chain(records.iter().map(|(entry, _)| &*entry.name).zip(0..)).collect();

    let (mut inventory, mut installed) = (Inventory::default(), Vec::new());
    for ((entry, record), at) in records.iter().zip(0..) {
        let id = PackageId::lossy(Ecosystem::Composer, &entry.name, &entry.version);
        let place = composer.vendor.join(record["name"].text());
        // A package that only lists others has no files.
        std::fs::create_dir_all(&place).or_else(|error| if place.exists() { Ok(()) } else { Err(error) })?;
        let folder = place.canonicalize().ok().filter(|real| real.starts_with(PROJECT)).unwrap_or(place);
        let manifest = folder.strip_prefix(PROJECT).unwrap_or(&folder).join("composer.json").display().to_string();
        let came_with_target = entry.source == Source::Local || context.workspace.files.contains(&manifest);
        context.assign(folder.clone(), id.clone(), came_with_target);
        let needs = entry.needs.iter().flatten().filter_map(|name| places.get(&**name).copied()).collect();
        inventory.packages.push(Package { id: id.clone(), source: entry.source, needs });
        let is_plugin = matches!(record["type"].text(), "composer-plugin" | "composer-installer");
        let asks = |section: &&str| composer.manifest[section].get(&entry.name).is_some();
        if let Some(section) = ["require", "require-dev"].into_iter().find(asks) {
            let site = key_site(&composer.file, &[section], &entry.name);
            inventory.direct.push(Dependency {
                package: at,
                site,
                configured: is_plugin,
                development: section != "require",
            });
        }
        installed.push(InstalledPackage { id, files: autoloaded_files(&record.to_json(), &folder), folder, is_plugin });
    }
    let order = inventory.closure(inventory.packages.iter().map(|package| &package.id));
    installed.sort_by_key(|package| order.iter().position(|id| **id == package.id));
    let is_installed = |member: &str| installed.iter().any(|package| package.folder == files::in_project(member));
    context.take_stock(&composer.unit, inventory, &is_installed);
    Ok(installed)
}
