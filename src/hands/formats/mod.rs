//! What each ecosystem's manifests and lockfiles mean. These parsers read foreign bytes, so only the hands have them.
//!
//! Nothing here does I/O: the caller passes a function that reads a file.

pub mod c;
pub mod cargo;
pub mod consumer;
pub mod entries;
mod error;
pub mod go;
mod listing;
pub mod lock;
pub mod managers;
mod manifest;
pub mod npm;
pub mod poetry;
pub mod python;
mod reader;
pub mod requirements;
mod source_repository;
mod survey;
mod tree;

pub use self::error::FormatError;
pub use self::listing::{Purpose, common_folder, list_packages};
pub use self::manifest::declared;
pub use self::reader::{Beside, Claims, FileNames, ProjectFormats, ReadFile, Unparsed};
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
    }
}

pub fn all() -> impl Iterator<Item = &'static dyn ProjectFormats> {
    Ecosystem::all().map(of)
}

/// Whether a version file such as `.nvmrc` asks for something else than the `installed` version.
pub fn pin_differs(pin: &str, installed: &str) -> bool {
    let pin = pin.trim().trim_start_matches('v');
    !matches!(pin, "" | "stable" | "system") && !format!("{installed}.").starts_with(&format!("{pin}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_matches_by_whole_components() {
        assert!(!pin_differs("v20\n", "20.20.2") && !pin_differs("stable", "1.95.0"));
        assert!(pin_differs("3.1", "3.11.7") && pin_differs("nightly", "1.95.0"));
    }
}
