//! Notes every file that a plug-in changes and every program that it starts, also outside the watched places.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use crate::common::domain::lock;
use crate::common::rules::plug_ins::is_incidental_file;

const MAX_ENTRIES: usize = 64;

#[derive(Default)]
pub struct Journal(Mutex<Entries>);

#[derive(Default)]
pub struct Entries {
    pub files: BTreeSet<String>,
    pub programs: BTreeSet<String>,
}

impl Journal {
    pub(super) fn changed(&self, file: &Path) {
        let file = file.to_string_lossy();
        if !is_incidental_file(&file) {
            add(&mut lock(&self.0).files, &file);
        }
    }

    pub(super) fn started(&self, program: &str) {
        add(&mut lock(&self.0).programs, program);
    }

    /// What has been noted since this was last called.
    pub fn take(&self) -> Entries {
        std::mem::take(&mut lock(&self.0))
    }
}

fn add(entries: &mut BTreeSet<String>, entry: &str) {
    if entries.len() < MAX_ENTRIES {
        entries.insert(entry.to_owned());
    }
}
