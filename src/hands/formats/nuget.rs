//! The files of .NET projects.

use std::collections::HashMap;

use super::lock::Entry;
use super::manifest::{Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Packing, ProjectFormats, ReadFile, Unparsed, lock};
use crate::common::domain::PackageId;
use crate::common::ecosystem::{Document, join, split};
use crate::hands::formats::manifest::msbuild;

pub struct NugetFormats;

impl ProjectFormats for NugetFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames { unread_lockfiles: &[], used_from_package: &[], registry_settings: &[], packing: Packing::Plain }
    }

    fn claims(&self, _: &Document, _: Beside) -> Result<Option<Claims>, FormatError> {
        // No driver builds them.
        Ok(None)
    }

    fn is_manifest(&self, path: &str) -> bool {
        let name = split(path).1;
        msbuild::is_project(name) || name == msbuild::OLD_LIST || msbuild::SHARED.contains(&name)
    }

    fn read_manifest(&self, document: Document) -> Result<Manifest, FormatError> {
        msbuild::read(document)
    }

    fn is_superseded(&self, _: &str, _: ReadFile) -> bool {
        false
    }

    fn link_manifests(&self, manifests: &mut [Manifest], read: ReadFile, _: Unparsed) {
        msbuild::link(manifests, read);
    }

    fn admits(&self, _: &Asked, _: &str) -> bool {
        // Its package manager judges the range, and a lockfile has what that chose.
        true
    }

    fn read_lockfile(&self, file: &Document) -> Result<Vec<Entry>, FormatError> {
        lock::nuget::read(file)
    }

    fn read_joint_lockfiles(&self, _: &[&str], _: ReadFile, _: Unparsed) -> HashMap<String, Vec<Entry>> {
        HashMap::new()
    }

    fn left_out(&self, _: &Document) -> Option<&'static str> {
        None
    }

    fn unread_dependencies(&self, path: &str, read: ReadFile, manifests: &[Manifest]) -> Option<String> {
        let has_needs =
            msbuild::is_project(path) && manifests.iter().any(|it| it.document.path == path && !it.asked.is_empty());
        (has_needs && read(&join(split(path).0, "packages.lock.json")?).is_err())
            .then(|| "it has no lockfile, so only its direct dependencies are listed".into())
    }

    fn has_install_hooks(&self, _: &Document, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn has_hooks_as_dependency(&self, _: &Document, _: bool, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn runs_inside_tool(&self, _: &Document) -> bool {
        false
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
