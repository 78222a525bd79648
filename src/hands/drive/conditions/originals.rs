//! Puts back the files that a package's hook has changed under a pretence. Otherwise the calls would meet another system's
//! code, or a stand-in, where the package's own was.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::sources;
use crate::common::domain::{MIB, Owner};
use crate::hands::drive::DriverContext;
use crate::hands::files;

const MAX_FILES_OF_ONE: usize = 400;
/// What does not fit is not put back. If its package then fails to load, that is a gap.
const MAX_BYTES: u64 = 32 * MIB;

#[derive(Default)]
pub struct Originals {
    owners: BTreeSet<Owner>,
    /// Each file's content and mode.
    files: BTreeMap<PathBuf, (Vec<u8>, u32)>,
    bytes: u64,
}

/// Notes the code and the JSON of those among these that have a hook, unless that has been done.
pub(super) fn keep<'a>(context: &mut DriverContext, owners: impl Iterator<Item = &'a Owner>) {
    let mut roots = sources::roots(context);
    let with_hooks = context.probes.owners_with_hooks();
    let originals = &mut context.probes.originals;
    for owner in owners.filter(|owner| with_hooks.contains(owner)) {
        if originals.owners.insert(owner.clone()) {
            let paths = sources::loadable_files(&roots.remove(owner).unwrap_or_default(), MAX_FILES_OF_ONE);
            paths.into_iter().for_each(|path| originals.add(path));
        }
    }
}

impl Originals {
    fn add(&mut self, path: PathBuf) {
        let Ok(file) = path.symlink_metadata() else { return };
        if file.is_file()
            && self.bytes + file.len() <= MAX_BYTES
            && let Ok(content) = files::head(&path, file.len())
        {
            self.bytes += file.len();
            self.files.insert(path, (content, file.permissions().mode()));
        }
    }

    pub(super) fn restore(self) {
        for (path, (content, mode)) in self.files {
            if !files::head(&path, content.len() as u64 + 1).is_ok_and(|now| now == content) {
                // Whatever is in the way spoils only its own package, which is then named.
                let _ = files::write(&path, content, mode);
            }
        }
    }
}
