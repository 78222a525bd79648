//! Downloads, kept under their checksums. Only the gateway writes here, and it checks each file
//! again when it reads it, so a damaged entry costs one download and nothing else. The results of
//! earlier reviews and the verdicts for coding agents lie beside them, and are pruned with them.

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use url::Url;

use crate::common::domain::{Algorithm, Checksum, sha256_hex};
use crate::common::store;

const ARTIFACTS: &str = "artifacts";
const MACHINE: &str = "machine";
const RESULTS: &str = "results";
const VERDICTS: &str = "verdicts";

pub struct Cache(PathBuf);

/// A file of the cache.
pub struct Kept {
    pub last_used: SystemTime,
    pub bytes: u64,
    path: PathBuf,
}

impl Cache {
    pub fn usual() -> Option<PathBuf> {
        store::xdg_folder("XDG_CACHE_HOME", ".cache")
    }

    /// The most recently used first.
    pub fn list(folder: &Path) -> io::Result<Vec<Kept>> {
        let kept = |entry: std::fs::DirEntry| {
            let about = entry.metadata().ok().filter(|about| about.is_file())?;
            Some(Kept { last_used: about.modified().ok()?, bytes: about.len(), path: entry.path() })
        };
        let mut all = Vec::new();
        for part in [ARTIFACTS, MACHINE, RESULTS, VERDICTS] {
            match folder.join(part).read_dir() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                entries => all.extend(entries?.flatten().filter_map(kept)),
            }
        }
        all.sort_by_key(|it| Reverse(it.last_used));
        Ok(all)
    }

    /// Removes the files that were used longest ago, and returns them. A review that has one open can still read it.
    pub fn prune(folder: &Path, most_bytes: u64) -> io::Result<Vec<Kept>> {
        let (mut all, mut total) = (Self::list(folder)?, 0);
        all.retain(|it| {
            total += it.bytes;
            total > most_bytes || most_bytes == 0
        });
        for Kept { path, .. } in &all {
            std::fs::remove_file(path)
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        Ok(all)
    }

    /// A review goes on whatever comes of this.
    pub fn keep_within(folder: &Path, most_bytes: u64) {
        if let Err(error) = Self::prune(folder, most_bytes) {
            tracing::info!("cannot prune the cache: {error}");
        }
    }

    /// `None` if the folder cannot be made; a review works without a cache.
    pub fn open(folder: &Path) -> Option<Self> {
        Self::private_folder(folder.join(ARTIFACTS)).map(Self)
    }

    /// Where scans and the records of targets are kept. `None` if the folder cannot be made.
    pub fn results(folder: &Path) -> Option<PathBuf> {
        Self::private_folder(folder.join(RESULTS))
    }

    /// Where facts about this machine are kept. `None` if the folder cannot be made.
    pub fn machine(folder: &Path) -> Option<PathBuf> {
        Self::private_folder(folder.join(MACHINE))
    }

    /// Where verdicts are remembered. `None` if the folder cannot be made.
    pub fn verdicts(folder: &Path) -> Option<PathBuf> {
        Self::private_folder(folder.join(VERDICTS))
    }

    fn private_folder(folder: PathBuf) -> Option<PathBuf> {
        let mut builder = std::fs::DirBuilder::new();
        // Private registries' packages end up here.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).ok().map(|()| folder)
    }

    /// SHA-1 is too weak to tell one registry's file from another's, so such a file serves only its own address.
    fn path(&self, checksum: &Checksum, url: Option<&Url>) -> PathBuf {
        let name = format!("{}-{}", checksum.algorithm.name(), checksum.hex());
        if checksum.algorithm > Algorithm::Sha1 {
            self.0.join(name)
        } else {
            self.0.join(format!("{name}-{}", sha256_hex(url.map_or("", Url::as_str).as_bytes())))
        }
    }

    pub async fn get(&self, checksum: &Checksum, url: Option<&Url>) -> Option<std::fs::File> {
        let (path, wanted) = (self.path(checksum, url), checksum.clone());
        let verified = move || {
            let mut file = std::fs::File::open(path)?;
            // Few file systems keep the time of the last read.
            let _ = file.set_modified(SystemTime::now());
            io::Result::Ok((store::checksum(&mut file, wanted.algorithm)? == wanted).then_some(file))
        };
        tokio::task::spawn_blocking(verified).await.ok()?.ok()?
    }

    pub fn draft(&self) -> io::Result<std::fs::File> {
        store::draft(&self.0)
    }

    /// Keeps a verified draft. If that fails, the next review downloads the file again.
    pub fn keep(&self, draft: &mut std::fs::File, checksum: &Checksum, url: Option<&Url>) {
        if let Err(error) = store::keep(draft, &self.path(checksum, url)) {
            tracing::warn!("cannot write to the cache: {error}");
        }
    }
}
