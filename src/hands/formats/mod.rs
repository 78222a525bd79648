//! What each ecosystem's manifests and lockfiles mean. These parsers read foreign bytes, so only the hands have them.
//!
//! Nothing here does I/O: the caller passes a function that reads a file.

pub mod c;
pub mod cargo;
pub mod composer;
pub mod consumer;
pub mod entries;
mod error;
pub mod gem;
pub mod github;
pub mod go;
mod listing;
pub mod lock;
pub mod managers;
mod manifest;
pub mod maven;
pub mod npm;
mod nuget;
pub mod poetry;
pub mod python;
mod reader;
pub mod requirements;
pub mod skill;
mod source_repository;
mod survey;
mod tree;

pub use self::error::FormatError;
pub use self::listing::{Purpose, common_folder, list_packages};
pub use self::manifest::declared;
pub use self::reader::{Beside, Claims, FileNames, Packing, ProjectFormats, ReadFile, Unparsed};
pub use self::source_repository::SourceRepository;
pub use self::survey::survey;
pub use self::tree::Node;
use crate::common::domain::Ecosystem;

/// The reader of an ecosystem's files.
pub fn of(ecosystem: Ecosystem) -> &'static dyn ProjectFormats {
    match ecosystem {
        Ecosystem::Cargo => &cargo::CargoFormats,
        Ecosystem::Npm => &npm::NpmFormats,
        Ecosystem::Pypi => &python::PythonFormats,
        Ecosystem::Go => &go::GoFormats,
        Ecosystem::C => &c::CFormats,
        Ecosystem::Maven => &maven::MavenFormats,
        Ecosystem::Gem => &gem::GemFormats,
        Ecosystem::Composer => &composer::ComposerFormats,
        Ecosystem::Nuget => &nuget::NugetFormats,
        Ecosystem::Github => &github::GithubFormats,
    }
}

pub fn all() -> impl Iterator<Item = &'static dyn ProjectFormats> {
    Ecosystem::all().map(of)
}
