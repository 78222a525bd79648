//! The hands that an image is to hold, so that they need not be sent into each container.

use std::path::{Path, PathBuf};

use crate::common::wire;
use crate::host::cell::Unready;
use crate::host::cell::container::{HANDS_IN_IMAGE, HANDS_LABEL};

pub enum Hands {
    /// A Linux build that runs with the image's own libraries. It serves every build of this release.
    Given(PathBuf),
    /// The running binary, with its libraries. It serves only this build.
    Own(PathBuf),
}

pub struct Held {
    /// Each with its path below `/usr/local/libexec`. A folder's ends with a slash.
    pub files: Vec<(String, Vec<u8>)>,
    /// The label that tells a review of them, and its value.
    pub label: (String, String),
}

impl Hands {
    pub async fn read(&self) -> Result<Held, Unready> {
        match self {
            Self::Given(binary) => given(binary),
            Self::Own(binary) => own(binary).await,
        }
    }
}

fn given(binary: &Path) -> Result<Held, Unready> {
    let failed = |why: String| Unready::new(format!("cannot gather the build's files: {}: {why}", binary.display()));
    let bytes = std::fs::read(binary).map_err(|error| failed(error.to_string()))?;
    if !bytes.starts_with(b"\x7fELF") {
        return Err(failed("it is not a Linux program".into()));
    }
    let files = vec![(last_name(HANDS_IN_IMAGE).into(), bytes)];
    Ok(Held { files, label: (HANDS_LABEL.into(), wire::VERSION.into()) })
}

#[cfg(target_os = "linux")]
async fn own(binary: &Path) -> Result<Held, Unready> {
    use crate::host::cell::build_id;
    use crate::host::cell::container::{COPY_IN_IMAGE, COPY_LABEL};
    use crate::host::cell::parts::Parts;

    let parts = Parts::of(binary).await?;
    let checksum =
        build_id::of(binary).await.ok_or_else(|| Unready::new(format!("cannot read {}", binary.display())))?;
    let label = (COPY_LABEL.into(), format!("{checksum} {}", parts.command(COPY_IN_IMAGE).join(" ")));
    let folder = last_name(COPY_IN_IMAGE);
    let mut files = vec![(format!("{folder}/"), Vec::new())];
    files.extend(parts.0.into_iter().map(|(name, bytes)| (format!("{folder}/{name}"), bytes)));
    Ok(Held { files, label })
}

#[cfg(not(target_os = "linux"))]
async fn own(_: &Path) -> Result<Held, Unready> {
    Err(Unready::new("on this system, give --hands a Linux build of fumehood"))
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
