//! Tells one build of the hands from any other, which a version number does not.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::SignedDuration;

use crate::common::domain::Algorithm;
use crate::common::store;
use crate::host::gateway::Cache;
use crate::host::memory::Memory;

/// The binary's SHA-256. `None` if it cannot be read.
pub async fn of(hands: &Path) -> Option<String> {
    let hands = hands.to_owned();
    tokio::task::spawn_blocking(move || checksum(&hands)).await.ok()?
}

/// Hashing takes a tenth of a container's start, so the answer is kept for as long as the file stays as it is.
fn checksum(hands: &Path) -> Option<String> {
    let mut file = File::open(hands).ok()?;
    let about = file.metadata().ok()?;
    // Unlike the time of the last write, that of the last change cannot be set back.
    let state = format!("{:?}", (about.dev(), about.ino(), about.len(), about.ctime(), about.ctime_nsec()));
    let folder = Cache::usual().and_then(|cache| Cache::machine(&cache));
    let memory = Memory { folder, terms: "build".into(), max_age: SignedDuration::MAX };
    memory.recall(&state).or_else(|| {
        let checksum = store::checksum(&mut file, Algorithm::Sha256).ok()?.hex();
        memory.keep(&state, &checksum);
        Some(checksum)
    })
}
