//! How the hands get into a container that has a read-only root and no mount from the host.

use std::path::Path;

use bollard::query_parameters::UploadToContainerOptions;
use bytes::Bytes;

use super::{Engine, Inspected};
use crate::common::wire;
use crate::host::cell::Unready;

/// Where an image that has hands keeps them.
pub const IN_IMAGE: &str = "/usr/local/libexec/init";
/// Such an image has this label, with their version.
pub const LABEL: &str = "dev.fumehood.hands";
/// An engine takes uploads only into a volume.
const VOLUME: &str = "/.init";

pub struct Hands {
    pub command: Vec<String>,
    /// A tar archive, unless the image has them.
    upload: Option<Bytes>,
}

impl Hands {
    pub async fn for_image(name: &str, image: &Inspected, binary: &Path) -> Result<Self, Unready> {
        let own_architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let mut hands = if image.labels.get(LABEL).is_some_and(|version| version == wire::VERSION) {
            Self { command: vec![IN_IMAGE.into()], upload: None }
        } else if image.architecture == own_architecture {
            Self::packed(binary).await?
        } else {
            return Err(Unready::new(format!(
                "the image {name} is for {}, not {own_architecture}",
                image.architecture
            )));
        };
        hands.command.push(LAUNCH.into());
        Ok(hands)
    }

    #[cfg(target_os = "linux")]
    async fn packed(binary: &Path) -> Result<Self, Unready> {
        const FOLDER: &str = "bin";
        let parts = crate::host::cell::parts::Parts::of(binary).await?;
        let pack = || {
            let mut archive = tar::Builder::new(Vec::new());
            // Only root enters the folder, so the workload cannot read them.
            crate::host::cell::image::append(&mut archive, &format!("{FOLDER}/"), 0o700, &[])?;
            for (name, bytes) in &parts.0 {
                crate::host::cell::image::append(&mut archive, &format!("{FOLDER}/{name}"), 0o700, bytes)?;
            }
            archive.into_inner()
        };
        let archive = pack().map_err(|error| Unready::new(format!("cannot pack the hands: {error}")))?;
        Ok(Self { command: parts.command(&format!("{VOLUME}/{FOLDER}")), upload: Some(archive.into()) })
    }

    #[cfg(not(target_os = "linux"))]
    async fn packed(_: &Path) -> Result<Self, Unready> {
        let version = env!("CARGO_PKG_VERSION");
        Err(Unready::new(format!("on this system, the image must hold a Linux build of fumehood {version}"))
            .fix("fumehood image build --hands LINUX-BINARY"))
    }

    pub fn volume(&self) -> Option<&'static str> {
        self.upload.as_ref().map(|_| VOLUME)
    }

    pub async fn deliver(&self, engine: &Engine, container: &str) -> Result<(), Unready> {
        let Some(archive) = self.upload.clone() else { return Ok(()) };
        let options = UploadToContainerOptions { path: VOLUME.into(), ..Default::default() };
        let upload = engine.api.upload_to_container(container, Some(options), bollard::body_full(archive));
        upload.await.map_err(engine.failed("copy the hands into a container"))
    }
}

/// The hidden subcommand that makes the binary a container's first process.
pub const LAUNCH: &str = "--container-cell";
