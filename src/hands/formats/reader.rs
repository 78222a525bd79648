//! What the scan needs to know of an ecosystem's files. Nothing has a default.

use std::collections::HashMap;

use super::FormatError;
use super::lock::Entry;
use super::manifest::{Asked, Manifest};
use crate::common::domain::PackageId;
use crate::common::ecosystem::Document;

/// Reads a file by its path from the tree's top.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Result<Document, FormatError>;
/// Reads a file by its path from a manifest's folder.
pub type Beside<'a> = &'a dyn Fn(&str) -> Option<Document>;
/// Is told the path of each file that was not read in full, and why.
pub type Unparsed<'a> = &'a mut dyn FnMut(&str, FormatError);

pub trait ProjectFormats: Sync {
    fn names(&self) -> &'static FileNames;

    /// What a project's manifest claims. `None` means that there is nothing to build.
    fn claims(&self, manifest: &Document, beside: Beside) -> Result<Option<Claims>, FormatError>;

    /// Whether [`Self::read_manifest`] takes this file.
    fn is_manifest(&self, path: &str) -> bool;

    /// What a manifest asks for.
    fn read_manifest(&self, document: Document) -> Result<Manifest, FormatError>;

    /// Whether another file is installed in the place of this manifest.
    fn is_superseded(&self, path: &str, read: ReadFile) -> bool;

    /// Gives this ecosystem's manifests, which are among `manifests`, what they take from other files.
    fn link_manifests(&self, manifests: &mut [Manifest], read: ReadFile, unparsed: Unparsed);

    /// Whether a registry's version lies in a dependency's range. A range that is not understood admits any.
    fn admits(&self, asked: &Asked, version: &str) -> bool;

    /// Reads one of the `lockfiles` in the ecosystem's facts.
    fn read_lockfile(&self, file: &Document) -> Result<Vec<Entry>, FormatError>;

    /// The entries of the lockfiles that mean something else together than each does alone, by their paths.
    fn read_joint_lockfiles(&self, files: &[&str], read: ReadFile, unparsed: Unparsed) -> HashMap<String, Vec<Entry>>;

    /// What a lockfile that can be read does not list.
    fn left_out(&self, lockfile: &Document) -> Option<&'static str>;

    /// What only its package manager can tell of a file's dependencies.
    fn unread_dependencies(&self, path: &str, read: ReadFile, manifests: &[Manifest]) -> Option<String>;

    /// Whether a file declares code that an install or a build starts as a process.
    fn has_install_hooks(&self, file: &Document, lies_beside: &dyn Fn(&str) -> bool) -> bool;

    /// The same for a file at the top of a fetched package, which may have been built already.
    fn has_hooks_as_dependency(&self, file: &Document, is_prebuilt: bool, lies_beside: &dyn Fn(&str) -> bool) -> bool;

    /// Whether a file declares code that the compiler or the interpreter loads by itself.
    fn runs_inside_tool(&self, file: &Document) -> bool;

    /// Whether this file of an unpacked package describes it.
    fn is_published_manifest(&self, path: &str) -> bool;

    /// Where such a file says that the source is.
    fn source_address(&self, manifest: &Document) -> Option<String>;

    /// The paths and texts of the smallest project that depends on one package. `local_file` is the package's
    /// file, if that lies in the project and in no registry.
    fn consumer_files(&self, package: &PackageId, local_file: Option<&str>) -> Vec<(&'static str, String)>;
}

pub struct FileNames {
    /// Lockfiles that are not read, and so leave a gap.
    pub unread_lockfiles: &'static [&'static str],
    /// The files at the top of a published package that count for its users, beside the one that describes it.
    pub used_from_package: &'static [&'static str],
    /// Where a project names registries of its own.
    pub registry_settings: &'static [&'static str],
    pub packing: Packing,
}

/// How a published package's files lie in its archive.
#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    /// At the top, or all in one folder.
    Plain,
    /// The package manager drops the first part of every name, whatever it is.
    BelowAnyFolder,
    /// In the archive of this name, which lies at the top of the outer one.
    Inner(&'static str),
}

/// The folders below a manifest that are built along with it, as globs relative to it.
#[derive(Debug, Default)]
pub struct Claims {
    pub members: Vec<String>,
    pub excluded: Vec<String>,
    /// Folders that it depends on.
    pub locals: Vec<String>,
    /// It cannot be a member of an outer workspace.
    pub standalone: bool,
}
