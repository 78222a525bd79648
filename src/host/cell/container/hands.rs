//! How the hands get into a container that has a read-only root and no mount from the host.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use bollard::query_parameters::UploadToContainerOptions;
use bytes::Bytes;
use tokio::sync::Mutex;

use super::{Engine, Inspected};
use crate::common::wire;
use crate::host::cell::{Unready, build_id};

/// Where an image that has hands keeps them.
pub const IN_IMAGE: &str = "/usr/local/libexec/init";
/// Such an image has this label, with their version.
pub const LABEL: &str = "dev.fumehood.hands";
/// Any other image that fumehood has built holds a copy of the binary that built it, with its libraries, in this folder.
pub const COPY_IN_IMAGE: &str = "/usr/local/libexec/boot";
/// Its value is the checksum of that binary, and then the words of the command that starts the copy.
pub const COPY_LABEL: &str = "dev.fumehood.copy";
/// An engine takes uploads only into a volume.
const VOLUME: &str = "/.init";

pub struct Hands {
    pub command: Vec<String>,
    /// `None` if the image has them.
    upload: Option<Arc<Packed>>,
}

struct Packed {
    binary: PathBuf,
    command: Vec<String>,
    tar: Bytes,
}

impl Hands {
    pub async fn for_image(name: &str, image: &Inspected, binary: &Path) -> Result<Self, Unready> {
        let own_architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let mut hands = if image.labels.get(LABEL).is_some_and(|version| version == wire::VERSION) {
            Self { command: vec![IN_IMAGE.into()], upload: None }
        } else if let Some(command) = command_of_copy(image, binary).await {
            Self { command, upload: None }
        } else if image.architecture == own_architecture {
            let packed = Packed::shared(binary).await?;
            Self { command: packed.command.clone(), upload: Some(packed) }
        } else {
            return Err(Unready::new(format!(
                "the image {name} is for {}, not {own_architecture}",
                image.architecture
            )));
        };
        hands.command.push(LAUNCH.into());
        Ok(hands)
    }

    pub fn volume(&self) -> Option<&'static str> {
        self.upload.as_ref().map(|_| VOLUME)
    }

    pub async fn deliver(&self, engine: &Engine, container: &str) -> Result<(), Unready> {
        let Some(packed) = &self.upload else { return Ok(()) };
        let options = UploadToContainerOptions { path: VOLUME.into(), ..Default::default() };
        let upload = engine.api.upload_to_container(container, Some(options), bollard::body_full(packed.tar.clone()));
        upload.await.map_err(engine.failed("copy the hands into a container"))
    }
}

/// `None` unless the image holds a copy of this very build.
async fn command_of_copy(image: &Inspected, binary: &Path) -> Option<Vec<String>> {
    let (checksum, command) = image.labels.get(COPY_LABEL)?.split_once(' ')?;
    (build_id::of(binary).await? == checksum).then(|| command.split(' ').map(String::from).collect())
}

impl Packed {
    /// The archive is as large as the binary, so reviews that run at once use one, which goes with the last of them.
    async fn shared(binary: &Path) -> Result<Arc<Self>, Unready> {
        static IN_USE: Mutex<Weak<Packed>> = Mutex::const_new(Weak::new());
        let mut in_use = IN_USE.lock().await;
        if let Some(packed) = in_use.upgrade().filter(|packed| packed.binary == binary) {
            return Ok(packed);
        }
        let packed = Arc::new(Self::of(binary).await?);
        *in_use = Arc::downgrade(&packed);
        Ok(packed)
    }

    #[cfg(target_os = "linux")]
    async fn of(binary: &Path) -> Result<Self, Unready> {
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
        Ok(Self { binary: binary.into(), command: parts.command(&format!("{VOLUME}/{FOLDER}")), tar: archive.into() })
    }

    #[cfg(not(target_os = "linux"))]
    async fn of(_: &Path) -> Result<Self, Unready> {
        let version = env!("CARGO_PKG_VERSION");
        Err(Unready::new(format!("on this system, the image must hold a Linux build of fumehood {version}"))
            .fix("fumehood image build --hands LINUX-BINARY"))
    }
}

/// The hidden subcommand that makes the binary a container's first process.
pub const LAUNCH: &str = "--container-cell";
