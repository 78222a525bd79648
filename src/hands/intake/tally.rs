//! Counts what enters the project against the limits, and remembers what was left out.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::domain::{GapReason, Limits, MIB, Shortfall, Step, listed};
use crate::hands::files;
use crate::wire::{PROJECT, Rejection};

const PATHS_NAMED: usize = 20;

/// All paths are relative to the project. Nothing is ever written over, or through a link.
pub struct Tally<'a> {
    limits: &'a Limits,
    files: u32,
    folders: u32,
    bytes: u64,
    links: Vec<PathBuf>,
    left_out: Vec<String>,
    pub index_unreadable: bool,
}

impl<'a> Tally<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self {
            limits,
            files: 0,
            folders: 0,
            bytes: 0,
            links: Vec::new(),
            left_out: Vec::new(),
            index_unreadable: false,
        }
    }

    pub fn files(&self) -> u32 {
        self.files
    }

    pub fn folder(&mut self, path: &Path) -> Result<()> {
        self.folders += 1;
        ensure!(path.components().count() <= self.limits.tree_depth as usize, Rejection::TooDeep);
        ensure!(self.folders <= self.limits.tree_files, Rejection::TooManyFiles);
        Ok(fs::create_dir(Path::new(PROJECT).join(path))?)
    }

    /// Call it before the file's bytes are fetched.
    pub fn admit(&mut self, bytes: u64) -> Result<()> {
        (self.files, self.bytes) = (self.files + 1, self.bytes.saturating_add(bytes));
        ensure!(self.files <= self.limits.tree_files, Rejection::TooManyFiles);
        ensure!(self.bytes <= u64::from(self.limits.tree_mib) * MIB, Rejection::TooLarge);
        Ok(())
    }

    pub fn create(path: &Path, executable: bool) -> std::io::Result<File> {
        files::create(&Path::new(PROJECT).join(path), if executable { 0o755 } else { 0o644 })
    }

    pub fn link(&mut self, path: &Path, target: &[u8]) -> Result<()> {
        self.admit(target.len() as u64)?;
        self.links.push(path.to_owned());
        Ok(std::os::unix::fs::symlink(OsStr::from_bytes(target), Path::new(PROJECT).join(path))?)
    }

    pub fn leave_out(&mut self, path: &Path) {
        self.left_out.push(path.to_string_lossy().into_owned());
    }

    pub fn shortfalls(&self) -> Vec<Shortfall> {
        let strays = self
            .links
            .iter()
            .filter(|link| !Path::new(PROJECT).join(link).canonicalize().is_ok_and(|to| to.starts_with(PROJECT)));
        let strays: Vec<_> = strays.map(|link| link.to_string_lossy().into_owned()).collect();
        let lists = [(GapReason::Link, &strays), (GapReason::LeftOut, &self.left_out)];
        let named = lists
            .into_iter()
            .filter(|(_, paths)| !paths.is_empty())
            .map(|(reason, paths)| (reason, listed(paths, PATHS_NAMED)));
        let index = self.index_unreadable.then(|| (GapReason::UnreadableIndex, String::new()));
        named.chain(index).map(|(reason, detail)| Shortfall::new(Step::Files, reason, detail)).collect()
    }
}
