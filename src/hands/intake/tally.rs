//! Counts what enters the project against the limits, and remembers what was left out.

use std::ffi::OsStr;
use std::fs::{
    File, {self},
};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use crate::common::domain::{GapReason, Limits, MIB, ReportedGap, Step, listed};
use crate::common::wire::{PROJECT, Rejection};
use crate::hands::files;

const PATHS_NAMED: usize = 20;

/// All paths are relative to its top. Nothing is ever written over, or through a link.
pub struct Tally<'a> {
    top: PathBuf,
    limits: &'a Limits,
    files: u32,
    folders: u32,
    bytes: u64,
    links: Vec<PathBuf>,
    noted: Vec<(GapReason, PathBuf)>,
}

impl<'a> Tally<'a> {
    pub fn new(top: &Path, limits: &'a Limits) -> Self {
        Self { top: top.to_owned(), limits, files: 0, folders: 0, bytes: 0, links: Vec::new(), noted: Vec::new() }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    pub fn files(&self) -> u32 {
        self.files
    }

    pub fn folder(&mut self, path: &Path) -> Result<()> {
        self.folders += 1;
        ensure!(path.components().count() <= self.limits.tree_depth as usize, Rejection::TooDeep);
        ensure!(self.folders <= self.limits.tree_files, Rejection::TooManyFiles);
        Ok(fs::create_dir(self.top.join(path))?)
    }

    /// Call it before the file's bytes are fetched.
    pub fn admit(&mut self, bytes: u64) -> Result<()> {
        (self.files, self.bytes) = (self.files + 1, self.bytes.saturating_add(bytes));
        ensure!(self.files <= self.limits.tree_files, Rejection::TooManyFiles);
        ensure!(self.bytes <= u64::from(self.limits.tree_mib) * MIB, Rejection::TooLarge);
        Ok(())
    }

    pub fn create(&self, path: &Path, executable: bool) -> std::io::Result<File> {
        files::create(&self.top.join(path), if executable { 0o755 } else { 0o644 })
    }

    pub fn link(&mut self, path: &Path, target: &[u8]) -> Result<()> {
        self.admit(target.len() as u64)?;
        self.links.push(path.to_owned());
        Ok(std::os::unix::fs::symlink(OsStr::from_bytes(target), self.top.join(path))?)
    }

    /// Names a path whose content the review lacks.
    pub fn note(&mut self, reason: GapReason, path: &Path) {
        let noted = (reason, path.to_owned());
        if self.noted.last() != Some(&noted) {
            self.noted.push(noted);
        }
    }

    /// Names a file that could not be copied, and leaves a link to nowhere in its place. If it is a manifest, the survey
    /// then reports it as one that cannot be read.
    pub fn miss_file(&mut self, reason: GapReason, path: &Path) -> Result<()> {
        self.note(reason, path);
        let place = self.top.join(path);
        let _ = fs::remove_file(&place);
        Ok(std::os::unix::fs::symlink("/nonexistent", place)?)
    }

    /// One gap for each reason. Call it when the project is complete.
    pub fn reported_gaps(mut self) -> Vec<ReportedGap> {
        let is_stray =
            |link: &PathBuf| !Path::new(PROJECT).join(link).canonicalize().is_ok_and(|to| to.starts_with(PROJECT));
        self.noted.extend(self.links.into_iter().filter(is_stray).map(|link| (GapReason::Link, link)));
        let pointers = WalkDir::new(PROJECT).sort_by_file_name().into_iter().flatten().filter(is_lfs_pointer);
        self.noted.extend(
            pointers.filter_map(|file| {
                Some((GapReason::NotCheckedOut, file.path().strip_prefix(PROJECT).ok()?.to_owned()))
            }),
        );
        let gap = |reason| {
            let paths: Vec<_> =
                self.noted.iter().filter(|(of, _)| *of == reason).map(|(_, path)| path.to_string_lossy()).collect();
            (!paths.is_empty()).then(|| ReportedGap::new(Step::Files, reason, listed(&paths, PATHS_NAMED)))
        };
        [GapReason::Unavailable, GapReason::Link, GapReason::LeftOut, GapReason::Ignored, GapReason::NotCheckedOut]
            .into_iter()
            .filter_map(gap)
            .collect()
    }
}

fn is_lfs_pointer(entry: &walkdir::DirEntry) -> bool {
    const START: &[u8] = b"version https://git-lfs.";
    let is_small = entry.metadata().is_ok_and(|file| file.is_file() && (100..200).contains(&file.len()));
    is_small && files::head(entry.path(), START.len() as u64).is_ok_and(|head| head == START)
}
