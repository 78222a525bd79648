//! A container's first steps. The engine has made the walls, and its own settings may have opened them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use crate::common::wire::Spec;
use crate::host::cell::inside;

/// The kernel's file systems, under which engines mount masks and devices.
const KERNEL_TREES: [&str; 3] = ["/proc", "/sys", "/dev"];
const ENGINES_OWN: [&str; 6] =
    ["/", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/localtime", "/run/.containerenv"];

pub fn enter() -> Result<Spec> {
    let spec = inside::read_spec()?;
    let expected = ENGINES_OWN.iter().map(PathBuf::from).chain(spec.mounts.iter().cloned());
    let expected = Vec::from_iter(expected.map(|path| path.canonicalize().unwrap_or(path)));
    if let Some(place) = unexpected(&fs::read_to_string("/proc/self/mounts").context("listing the mounts")?, &expected)
    {
        bail!("the engine mounted {} by itself; take it out of containers.conf or mounts.conf", place.display());
    }
    close_etc().map(|()| spec)
}

fn unexpected(table: &str, expected: &[PathBuf]) -> Option<PathBuf> {
    let mut places = table.lines().filter_map(|line| line.split(' ').nth(1)).map(|at| at.replace("\\040", " ").into());
    places.find(|place: &PathBuf| !expected.contains(place) && !KERNEL_TREES.iter().any(|tree| place.starts_with(tree)))
}

/// /etc is a volume on the engine's disk, which has no cap, so the workload must not write there.
fn close_etc() -> Result<()> {
    for entry in WalkDir::new("/etc").same_file_system(true).into_iter().flatten() {
        let found = entry.metadata().ok().filter(|found| found.is_file() || found.is_dir());
        if let Some(mode) = found.map(|found| found.permissions().mode()).filter(|mode| mode & 0o002 != 0) {
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode & !0o002))
                .with_context(|| format!("the image lets everyone write {}", entry.path().display()))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_asked_for_may_be_mounted() {
        let expected = ["/", "/etc", "/my data"].map(PathBuf::from);
        let table = "overlay / overlay ro 0 0\ntmpfs /proc/keys tmpfs rw 0 0\ntmpfs /my\\040data tmpfs rw 0 0\n";
        assert_eq!(unexpected(table, &expected), None);
        for place in ["/etc/pki/entitlement", "/devices"] {
            assert_eq!(unexpected(&format!("{table}/dev/vda {place} ext4 ro 0 0"), &expected), Some(place.into()));
        }
    }
}
