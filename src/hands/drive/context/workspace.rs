//! The folder of the unit in hand.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::common::ecosystem::{
    Document, {self},
};
use crate::hands::drive::output::CommittedOutput;
use crate::hands::files;

#[derive(Default)]
pub struct UnitWorkspace {
    /// Relative to the project.
    pub folder: String,
    /// The target's files as they were taken in, relative to its top.
    pub files: HashSet<String>,
    /// Those of its ecosystem.
    pub code_endings: &'static [&'static str],
    /// It is kept only in a review with a base, until the build has run.
    pub committed_output: Vec<CommittedOutput>,
}

impl UnitWorkspace {
    /// The full path of something in the unit's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        files::in_project(&format!("./{}/{name}", self.folder))
    }

    /// Whether the unit is a GitHub Action.
    pub fn is_action(&self) -> bool {
        ["action.yml", "action.yaml"].iter().any(|name| self.path(name).exists())
    }

    pub fn is_executable(&self, name: &str) -> bool {
        self.path(name).metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o100 != 0)
    }

    /// A text file in the unit's folder.
    pub fn document(&self, name: &str) -> Option<Document> {
        files::document(&ecosystem::join(&self.folder, name)?).ok()
    }

    /// The first of these files in the unit's folder or in one above it.
    pub fn nearest(&self, names: &[&str]) -> Option<Document> {
        let depth = self.folder.split('/').count();
        (0..=depth).find_map(|up| names.iter().find_map(|name| self.document(&("../".repeat(up) + name))))
    }
}
