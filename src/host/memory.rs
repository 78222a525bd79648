//! Values that are kept in the cache for later reviews.
//!
//! An entry is named by a digest of its key and of the terms under which it was made. Its first line is a checksum of
//! that name and of the rest. An entry that is missing, damaged, too old or of another format is a miss.

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::SystemTime;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::common::domain::{Algorithm, Hasher, sha256_hex};
use crate::common::store;

const FORMAT: u32 = 1;

pub struct Memory {
    /// `None` if there is no cache.
    pub folder: Option<PathBuf>,
    /// Everything but the key that can change a value.
    pub terms: String,
    /// An older entry is a miss. With zero, entries are only written.
    pub max_age: SignedDuration,
}

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    version: u32,
    written: Timestamp,
    value: T,
}

impl Memory {
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let (name, mut bytes) = (self.name(key), Vec::new());
        let mut file = std::fs::File::open(self.folder.as_ref()?.join(&name)).ok()?;
        file.read_to_end(&mut bytes).ok()?;
        let (stated, body) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')?);
        if stated != checksum(&name, body).as_bytes() {
            return None;
        }
        let entry: Entry<T> = serde_json::from_slice(body).ok()?;
        let age = Timestamp::now().duration_since(entry.written);
        if entry.version != FORMAT || !(SignedDuration::ZERO..self.max_age).contains(&age) {
            return None;
        }
        // The cache is pruned by this time.
        let _ = file.set_modified(SystemTime::now());
        Some(entry.value)
    }

    /// If that fails, the next review is only slower.
    pub fn keep<T: Serialize>(&self, key: &str, value: T) {
        if let Err(error) = self.write(key, &Entry { version: FORMAT, written: Timestamp::now(), value }) {
            tracing::info!("cannot write to the cache: {error}");
        }
    }

    fn write<T: Serialize>(&self, key: &str, entry: &Entry<T>) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let (name, mut body) = (self.name(key), vec![b'\n']);
        serde_json::to_writer(&mut body, entry)?;
        store::write(&folder.join(&name), &[checksum(&name, &body).as_bytes(), &body].concat())
    }

    fn name(&self, key: &str) -> String {
        sha256_hex(format!("{}\n{key}", self.terms).as_bytes())
    }
}

fn checksum(name: &str, body: &[u8]) -> String {
    let mut hasher = Hasher::new(Algorithm::Sha256);
    hasher.update(name.as_bytes());
    hasher.update(body);
    hasher.finish().hex()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: SignedDuration = SignedDuration::from_hours(24);

    fn memory(folder: &tempfile::TempDir, terms: &str) -> Memory {
        Memory { folder: Some(folder.path().into()), terms: terms.into(), max_age: DAY }
    }

    #[test]
    fn an_entry_is_a_miss_under_other_terms_in_another_format_and_past_its_age() {
        let folder = tempfile::tempdir().unwrap();
        let (strict, lax) = (memory(&folder, "strict"), memory(&folder, "lax"));
        strict.keep("key", 7);
        assert_eq!([strict.recall("key"), lax.recall("key")], [Some(7), None]);

        let now = Timestamp::now();
        for (version, written) in [(FORMAT + 1, now), (FORMAT, now - DAY), (FORMAT, now + DAY)] {
            strict.write("key", &Entry { version, written, value: 7 }).unwrap();
            assert_eq!(strict.recall::<u8>("key"), None, "{version} {written}");
        }
    }

    #[test]
    fn an_entry_that_is_damaged_or_lies_under_another_name_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let memory = memory(&folder, "");
        memory.keep("key", 7);
        let place = |key| folder.path().join(memory.name(key));
        let whole = std::fs::read_to_string(place("key")).unwrap();

        std::fs::write(place("other"), &whole).unwrap();
        assert_eq!(memory.recall::<u8>("other"), None);
        for damaged in [&whole.replace(":7}", ":8}"), &whole[..whole.len() - 1], ""] {
            std::fs::write(place("key"), damaged).unwrap();
            assert_eq!(memory.recall::<u8>("key"), None, "{damaged}");
        }
    }
}
