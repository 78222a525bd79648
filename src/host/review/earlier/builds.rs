//! What a toolchain has compiled of its own library. The host keeps each archive as bytes, and never opens it.

use std::fs::File;
use std::io::{self, Write};

use crate::common::domain::{Algorithm, Checksum, MIB, WorkKey};
use crate::common::store;
use crate::host::gateway::Cache;
use crate::host::memory::Memory;

const MAX_BYTES: u64 = 512 * MIB;

pub struct KeptBuilds {
    /// Gives each key the checksum under which its archive lies among the downloads.
    memory: Memory,
    cache: Cache,
    /// The archive that is coming in. `None` after it could not be written.
    draft: Option<File>,
    received: u64,
}

impl KeptBuilds {
    pub(super) fn new(memory: Memory, cache: Cache) -> Self {
        Self { memory, cache, draft: None, received: 0 }
    }

    pub async fn recall(&self, key: &WorkKey) -> Option<File> {
        let checksum = Checksum::from_labelled(&self.memory.recall::<String>(key.as_str())?)?;
        self.cache.get(&checksum, None).await
    }

    /// Takes a piece of the one archive that a cell may send, and says whether that is still within its limit.
    pub fn receive(&mut self, chunk: &[u8]) -> bool {
        if self.received == 0 {
            self.draft = self.cache.draft().ok();
        }
        self.received += chunk.len() as u64;
        if self.received > MAX_BYTES || self.draft.as_mut().is_some_and(|draft| draft.write_all(chunk).is_err()) {
            self.draft = None;
        }
        self.received <= MAX_BYTES
    }

    pub fn keep(&mut self, key: &WorkKey) -> io::Result<()> {
        let Some(mut draft) = self.draft.take() else { return Ok(()) };
        let checksum = store::checksum(&mut draft, Algorithm::Sha256)?;
        self.cache.keep(&mut draft, &checksum, None);
        self.memory.keep(key.as_str(), checksum.labelled());
        Ok(())
    }
}
