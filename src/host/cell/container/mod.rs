//! The `container` backend, on Docker or Podman. The stream is the container's standard input and output.

mod cleanup;
mod engine;
#[cfg(target_os = "linux")]
mod enter;
mod hands;
mod settings;

use std::collections::HashMap;

use bollard::container::{AttachContainerResults, LogOutput};
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions};
pub(super) use engine::{Engine, Inspected, is_kept_variable, status};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
#[cfg(target_os = "linux")]
pub(super) use hands::{COPY_IN_IMAGE, COPY_LABEL};
pub(super) use hands::{IN_IMAGE as HANDS_IN_IMAGE, LABEL as HANDS_LABEL};
pub(super) use settings::attached;
use tokio::io::AsyncWriteExt;

use self::hands::Hands;
pub use self::hands::LAUNCH;
use super::handle::StderrHead;
use super::provider::{CellProvider, PATIENCE, Registration, Started, plain_exit};
use super::{CellHandle, Setup, Stream, Unready, image};
use crate::common::domain::{Backend, Image, Isolation, Untrusted};
use crate::common::wire::{
    Metering, Spec, {self},
};
use crate::host::policy::Shape;

pub(super) static CONTAINER: Registration = Registration {
    backend: Backend::Container,
    title: "container",
    isolation: Isolation::Container,
    uses_images: true,
    is_emulated: false,
    needs_removal: true,
    prepare: |setup| Box::pin(async move { Ok(Box::new(Containers::find(setup).await?) as Box<dyn CellProvider>) }),
    trial: None,
    #[cfg(target_os = "linux")]
    entrance: super::provider::Entrance { argument: LAUNCH, starts_inside: true, enter: enter::enter },
};

struct Containers {
    engine: Engine,
    /// By the operator's names. Each is looked up once, so that one review never mixes two builds.
    images: HashMap<String, (Inspected, Hands)>,
}

impl CellProvider for Containers {
    fn start<'a>(&'a self, spec: &'a mut Spec, shape: &'a Shape) -> BoxFuture<'a, Result<Started, Unready>> {
        Box::pin(async move {
            spec.metering = Metering::Cgroup;
            let (stream, image) = self.launch(spec, shape).await?;
            Ok(Started { stream, image: Some(image), patience: PATIENCE })
        })
    }

    fn explain_exit(&self, stderr: &Untrusted) -> Unready {
        plain_exit(stderr)
    }

    fn engine_title(&self) -> Option<String> {
        Some(self.engine.title.clone())
    }
}

impl Containers {
    async fn find(setup: Setup<'_>) -> Result<Self, Unready> {
        let engine = Engine::find(setup.search).await?;
        for runtime in setup.policy.cells.shapes().filter_map(|shape| shape.runtime) {
            engine.require_runtime(&runtime).await?;
        }
        let mut images = HashMap::new();
        for name in image::names_in(&setup.policy.cells) {
            let found = engine.image(&name).await?;
            let hands = Hands::for_image(&name, &found, setup.hands).await?;
            images.insert(name, (found, hands));
        }
        cleanup::reap(&engine).await;
        Ok(Self { engine, images })
    }

    async fn launch(&self, spec: &mut Spec, shape: &Shape) -> Result<(Stream, Image), Unready> {
        let name = image::name_in(shape);
        let (found, hands) = self.images.get(name).ok_or_else(|| Unready::new("the policy names no such image"))?;
        spec.variables.clone_from(&found.variables);
        let settings = settings::of_cell(&self.engine, spec, found, hands, shape.runtime.as_deref());
        let memory_disks = settings.host_config.iter().flat_map(|host| host.tmpfs.iter().flat_map(HashMap::keys));
        spec.mounts = memory_disks.chain(settings.volumes.iter().flatten()).map(Into::into).collect();
        let stream = run(&self.engine, settings, async |id| hands.deliver(&self.engine, id).await).await?;
        let runtime = shape.runtime.clone().map(Untrusted::new);
        Ok((stream, Image { name: Untrusted::new(name), digest: Untrusted::new(&found.digest), runtime }))
    }
}

/// Makes a container, has `fill` put files in it, and starts it.
pub(super) async fn run(
    engine: &Engine,
    settings: ContainerCreateBody,
    fill: impl AsyncFnOnce(&str) -> Result<(), Unready>,
) -> Result<Stream, Unready> {
    let name = format!("fumehood-{:016x}", rand::random::<u64>());
    let start = async {
        let options = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        engine.api.create_container(Some(options), settings).await.map_err(engine.failed("make a container"))?;
        fill(&name).await?;
        // Podman would take two bytes of the stream for the keys that detach a terminal.
        let options = AttachContainerOptions {
            detach_keys: Some(String::new()),
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            logs: false,
        };
        let attached = engine.api.attach_container(&name, Some(options)).await;
        let attached = attached.map_err(engine.failed("attach to a container"))?;
        engine.api.start_container(&name, None).await.map_err(engine.failed("start a container"))?;
        Ok(attached)
    };
    let AttachContainerResults { mut output, input } = match start.await {
        Ok(attached) => attached,
        Err(unready) => {
            cleanup::remove(engine, &name).await;
            return Err(unready);
        }
    };

    let (words, (reader, mut forward)) = (StderrHead::default(), tokio::io::duplex(wire::CHUNK));
    let heard = words.clone();
    // Dropping the set closes the connection, and with it the container's input.
    let mut sorting = tokio::task::JoinSet::new();
    sorting.spawn(async move {
        while let Some(Ok(piece)) = output.next().await {
            match piece {
                LogOutput::StdOut { message } => drop(forward.write_all(&message).await),
                other => heard.add(other.as_ref()),
            }
        }
    });
    let engine = engine.clone();
    let handle = CellHandle::new(words, async move {
        cleanup::remove(&engine, &name).await;
        drop(sorting);
    });
    Ok(Stream { reader: Box::new(reader), writer: Box::new(input), handle })
}
