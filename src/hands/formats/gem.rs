//! Bundler's files, and the layout of a gem.

use std::collections::HashMap;

use super::lock::Entry;
use super::manifest::{Asked, Manifest};
use super::{Beside, Claims, FileNames, FormatError, Packing, ProjectFormats, ReadFile, Unparsed, lock, manifest};
use crate::common::domain::PackageId;
use crate::common::ecosystem::gem::GEMFILES;
use crate::common::ecosystem::{Document, join, split};

/// What a `Gemfile` of our own names as its source. The mirror stands in for every source.
pub const ANY_SOURCE: &str = "https://gems.invalid/";

pub struct GemFormats;

impl ProjectFormats for GemFormats {
    fn names(&self) -> &'static FileNames {
        &FileNames {
            unread_lockfiles: &[],
            used_from_package: &[],
            registry_settings: &[],
            packing: Packing::Inner("data.tar.gz"),
        }
    }

    fn claims(&self, _: &Document, _: Beside) -> Result<Option<Claims>, FormatError> {
        Ok(Some(Claims::default()))
    }

    fn is_manifest(&self, path: &str) -> bool {
        GEMFILES.iter().any(|(name, _)| *name == split(path).1)
    }

    fn read_manifest(&self, document: Document) -> Result<Manifest, FormatError> {
        Ok(manifest::gem::read(document))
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
        lock::gem::read(file)
    }

    fn read_joint_lockfiles(&self, _: &[&str], _: ReadFile, _: Unparsed) -> HashMap<String, Vec<Entry>> {
        HashMap::new()
    }

    fn left_out(&self, lockfile: &Document) -> Option<&'static str> {
        lock::gem::is_cut_short(lockfile).then_some("it has no DEPENDENCIES, so it may be cut short")
    }

    fn unread_dependencies(&self, path: &str, read: ReadFile, _: &[Manifest]) -> Option<String> {
        let (folder, name) = split(path);
        let (_, lockfile) = GEMFILES.iter().find(|(gemfile, _)| *gemfile == name)?;
        let is_locked = read(&join(folder, lockfile)?).is_ok();
        (!is_locked)
            .then(|| "it is a program and has no lockfile, so only the gems that it spells out are listed".into())
    }

    fn has_install_hooks(&self, _: &Document, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn has_hooks_as_dependency(&self, _: &Document, _: bool, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn runs_inside_tool(&self, file: &Document) -> bool {
        ["extconf.rb", "mkrf_conf.rb", "rubygems_plugin.rb"].contains(&split(&file.path).1)
    }

    fn is_published_manifest(&self, _: &str) -> bool {
        false
    }

    fn source_address(&self, _: &Document) -> Option<String> {
        None
    }

    fn consumer_files(&self, package: &PackageId, _: Option<&str>) -> Vec<(&'static str, String)> {
        let PackageId { name, version, .. } = package;
        let version = version.as_ref().map_or("", |version| version.as_str());
        // Bundler sends every source to the mirror.
        vec![("Gemfile", format!("source '{ANY_SOURCE}'\ngem '{name}', '= {version}'\n"))]
    }
}
