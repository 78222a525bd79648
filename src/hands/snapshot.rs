//! The target as a tar stream, from the intake cell by way of the host to each run cell.

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

use super::link::{Inbox, Link};
use crate::common::domain::path_to_text;
use crate::common::ecosystem::places::is_macos_sidecar;
use crate::common::wire::{CHUNK, PROJECT};
use crate::hands::parsers::TarArchive;

pub fn send(link: &Link, top: &Path) -> Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(CHUNK, link));
    archive.follow_symlinks(false);
    archive.sparse(false);
    // One time for every file, so that no build thinks a generated file is out of date.
    archive.mode(tar::HeaderMode::Deterministic);
    // In one order, so that the host knows the same files by the same checksum.
    for entry in WalkDir::new(top).min_depth(1).sort_by_file_name() {
        let path = entry?.into_path();
        archive.append_path_with_name(&path, path.strip_prefix(top)?)?;
    }
    Ok(archive.into_inner()?.flush()?)
}

pub fn unpack(inbox: &mut Inbox) -> Result<()> {
    Ok(inbox.file(|stream| TarArchive::new(stream).unpack(PROJECT))?)
}

/// Removes each file and link of the project whose path is unwanted.
pub fn remove(is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
    for entry in WalkDir::new(PROJECT) {
        let entry = entry?;
        if !entry.file_type().is_dir() && is_unwanted(&path_to_text(entry.path().strip_prefix(PROJECT)?)) {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// The project's files, and its links to anything but folders, sorted and without `.git` and macOS's sidecars.
pub fn list() -> Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(PROJECT).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        if !entry.path().is_dir() {
            files.push(path_to_text(entry.path().strip_prefix(PROJECT)?));
        }
    }
    files.retain(|path| !is_macos_sidecar(path));
    files.sort();
    Ok(files)
}
