//! Makes a folder read-only for good, in the same way on every backend.
//!
//! A container's hands may not mount, and gVisor has no Landlock. But no process of the workload has a capability, so
//! the files' modes bind it once it cannot change them.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::common::seccomp::Filter;

const WRITE_BITS: u32 = 0o222;

/// It binds this thread and every process that it starts. `top` must be a mount point, which cannot be moved aside.
pub fn freeze(top: &Path) -> Result<()> {
    for entry in WalkDir::new(top) {
        let entry = entry?;
        if !entry.path_is_symlink() {
            let mode = entry.metadata()?.permissions().mode();
            std::fs::set_permissions(entry.path(), Permissions::from_mode(mode & !WRITE_BITS))?;
        }
    }
    Filter::fixed_modes().install().context("making the target read-only")
}
