//! Composer's files.

use std::collections::HashMap;

use super::lock::Entry;
use super::manifest::{Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Packing, ProjectFormats, ReadFile, Unparsed, lock, manifest};
use crate::common::domain::PackageId;
use crate::common::ecosystem::{Document, join, split};

pub use self::lock::composer::entry as installed_package;

pub const MANIFEST: &str = "composer.json";
pub const LOCKFILE: &str = "composer.lock";
/// The events of an install or an update, in their order. Only the project's own scripts hear of them.
pub const EVENTS: [&str; 8] = [
    "pre-install-cmd",
    "pre-update-cmd",
    "pre-autoload-dump",
    "post-autoload-dump",
    "post-install-cmd",
    "post-update-cmd",
    "post-root-package-install",
    "post-create-project-cmd",
];

pub struct ComposerFormats;

impl ProjectFormats for ComposerFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames { unread_lockfiles: &[], used_from_package: &[], registry_settings: &[], packing: Packing::Plain }
    }

    fn claims(&self, manifest: &Document, _: Beside) -> Result<Option<Claims>, FormatError> {
        let tree = manifest.json_tree()?;
        // Libraries in other languages have one only to be listed for PHP's users.
        if !["require", "require-dev", "autoload", "scripts"].iter().any(|key| tree.has(key)) {
            return Ok(None);
        }
        let folders = tree["repositories"].children().filter(|repository| repository["type"].text() == "path");
        Ok(Some(Claims { members: folders.map(|it| it["url"].text().to_owned()).collect(), ..Claims::default() }))
    }

    fn is_manifest(&self, path: &str) -> bool {
        split(path).1 == MANIFEST
    }

    fn read_manifest(&self, document: Document) -> Result<Manifest, FormatError> {
        manifest::composer::read(document)
    }

    fn is_superseded(&self, _: &str, _: ReadFile) -> bool {
        false
    }

    fn link_manifests(&self, _: &mut [Manifest], _: ReadFile, _: Unparsed) {}

    fn admits(&self, _: &Asked, _: &str) -> bool {
        // Its package manager judges the range, and a lockfile has what that chose.
        true
    }

    fn read_lockfile(&self, file: &Document) -> Result<Vec<Entry>, FormatError> {
        lock::composer::read(file)
    }

    fn read_joint_lockfiles(&self, _: &[&str], _: ReadFile, _: Unparsed) -> HashMap<String, Vec<Entry>> {
        HashMap::new()
    }

    fn left_out(&self, _: &Document) -> Option<&'static str> {
        None
    }

    fn unread_dependencies(&self, path: &str, read: ReadFile, manifests: &[Manifest]) -> Option<String> {
        let (folder, name) = split(path);
        let has_needs = name == MANIFEST && manifests.iter().any(|it| it.document.path == path && !it.asked.is_empty());
        (has_needs && read(&join(folder, LOCKFILE)?).is_err())
            .then(|| "it has no lockfile, so only its direct dependencies are listed".into())
    }

    fn has_install_hooks(&self, _: &Document, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn has_hooks_as_dependency(&self, file: &Document, _: bool, _: &dyn Fn(&str) -> bool) -> bool {
        file.path == MANIFEST && self.runs_inside_tool(file)
    }

    fn runs_inside_tool(&self, file: &Document) -> bool {
        let has_hooks = |tree: super::Node| {
            tree["type"].text() == "composer-plugin" || !tree["autoload"]["files"].items().is_empty()
        };
        split(&file.path).1 == MANIFEST && file.json_tree().is_ok_and(has_hooks)
    }

    fn is_published_manifest(&self, _: &str) -> bool {
        false
    }

    fn source_address(&self, _: &Document) -> Option<String> {
        None
    }

    fn consumer_files(&self, _: &PackageId, _: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}
