//! A container's first steps. The engine has made the walls.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::cell::inside;
use crate::wire::Spec;

pub fn enter() -> Result<Spec> {
    // /etc is a volume on the engine's disk, which has no cap, so the workload must not write there.
    for entry in WalkDir::new("/etc").same_file_system(true).into_iter().flatten() {
        let found = entry.metadata().ok().filter(|found| found.is_file() || found.is_dir());
        let mode = found.map_or(0, |found| found.permissions().mode());
        if mode & 0o002 != 0 {
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode & !0o002))
                .with_context(|| format!("the image lets everyone write {}", entry.path().display()))?;
        }
    }
    inside::read_spec()
}
