//! Downloads, kept under their checksums. Only the gateway writes here, and it checks each file
//! again when it reads it, so a damaged entry costs one download and nothing else.

use std::io;
use std::path::{Path, PathBuf};

use crate::domain::{Algorithm, Checksum};
use crate::store;

pub struct Cache(PathBuf);

impl Cache {
    /// Nothing if the folder cannot be made; a review works without a cache.
    pub fn open(folder: &Path) -> Option<Self> {
        let folder = folder.join("artifacts");
        let mut builder = std::fs::DirBuilder::new();
        // Private registries' packages end up here.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).ok().map(|()| Self(folder))
    }

    /// SHA-1 is too weak to tell one registry's file from another's.
    fn path(&self, checksum: &Checksum) -> Option<PathBuf> {
        (checksum.algorithm > Algorithm::Sha1)
            .then(|| self.0.join(format!("{}-{}", checksum.algorithm.name(), checksum.hex())))
    }

    pub async fn get(&self, checksum: &Checksum) -> Option<std::fs::File> {
        let (path, wanted) = (self.path(checksum)?, checksum.clone());
        let verified = move || {
            let mut file = std::fs::File::open(path)?;
            io::Result::Ok((store::checksum(&mut file, wanted.algorithm)? == wanted).then_some(file))
        };
        tokio::task::spawn_blocking(verified).await.ok()?.ok()?
    }

    pub fn draft(&self) -> io::Result<std::fs::File> {
        store::draft(&self.0)
    }

    /// Keeps a verified draft. If that fails, the next review downloads the file again.
    pub fn keep(&self, draft: &mut std::fs::File, checksum: &Checksum) {
        if let Some(Err(error)) = self.path(checksum).map(|path| store::keep(draft, &path)) {
            tracing::warn!("cannot write to the cache: {error}");
        }
    }
}
