//! What the scan has found in each package, under a digest of the package's files.
//!
//! A cell learns only whether there is an entry. The results themselves stay on the host.

use std::collections::{HashMap, HashSet};

use crate::common::domain::{Scanned, WorkKey};
use crate::host::memory::Memory;

/// How many entries one cell may ask for, and how many it may add.
const MAX_ENTRIES: usize = 20_000;

pub struct KeptScans {
    memory: Memory,
    /// Those that the cell has been promised, and has not yet taken.
    promised: HashMap<WorkKey, Vec<Scanned>>,
    /// Each is given once, so that a cell cannot fill the memory with one entry.
    asked: HashSet<WorkKey>,
    added: usize,
    /// How many the cell has taken.
    pub taken: u32,
}

impl KeptScans {
    pub(super) fn new(memory: Memory) -> Self {
        Self { memory, promised: HashMap::new(), asked: HashSet::new(), added: 0, taken: 0 }
    }

    /// Whether there is an entry. It is read now, so that it is still there when it is taken.
    pub fn promise(&mut self, key: WorkKey) -> bool {
        if self.asked.len() >= MAX_ENTRIES || !self.asked.insert(key.clone()) {
            return false;
        }
        let Some(found) = self.memory.recall(key.as_str()) else { return false };
        self.promised.insert(key, found);
        true
    }

    pub fn take(&mut self, key: &WorkKey) -> Option<Vec<Scanned>> {
        self.promised.remove(key).inspect(|_| self.taken += 1)
    }

    pub fn keep(&mut self, key: &WorkKey, found: &[Scanned]) {
        if self.added < MAX_ENTRIES {
            self.added += 1;
            self.memory.keep(key.as_str(), found);
        }
    }
}
