//! The `kubernetes` backend: a cell is a pod. The stream is that of an exec, which no node keeps a log of.

mod cluster;
#[cfg(target_os = "linux")]
pub mod enter;
mod exec;
mod manifest;
mod status;

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use self::cluster::{Cluster, Creation};
use self::status::Progress;
use super::provider::{CellProvider, PATIENCE, Registration, Started, Wait, plain_exit};
use super::{Setup, Unready, image};
use crate::common::domain::{Backend, Image, Isolation, Untrusted, printable};
use crate::common::wire::{Metering, Spec};
use crate::host::policy::{Kubernetes, Shape};

/// The hidden subcommands: the pod's first process, its init container, and the exec that brings the stream.
const LAUNCH: &str = "--pod-cell";
pub const COPY_ETC: &str = "--pod-etc";
pub const CONNECT: &str = "--pod-stream";

/// The pause between two looks at a pod or a quota grows from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(2));

pub(super) static PODS: Registration = Registration {
    backend: Backend::Kubernetes,
    title: "kubernetes",
    // A runtime class may give a pod its own kernel, but its name proves nothing.
    isolation: Isolation::Container,
    uses_images: true,
    is_emulated: false,
    needs_removal: true,
    prepare: |setup| Box::pin(async move { Ok(Box::new(Pods::find(setup).await?) as Box<dyn CellProvider>) }),
    trial: Some(|setup| Box::pin(async move { Cluster::find(&setup.policy.kubernetes).await?.check_rights().await })),
    #[cfg(target_os = "linux")]
    entrance: super::provider::Entrance { argument: LAUNCH, starts_inside: true, enter: enter::enter },
};

struct Pods {
    cluster: Cluster,
    settings: Kubernetes,
    wait: Wait,
}

impl CellProvider for Pods {
    fn start<'a>(&'a self, spec: &'a mut Spec, shape: &'a Shape) -> BoxFuture<'a, Result<Started, Unready>> {
        Box::pin(async move {
            spec.metering = Metering::Cgroup;
            spec.mounts = manifest::mount_points(spec);
            let name = format!("fumehood-{:016x}", rand::random::<u64>());
            let started = self.launch(&name, spec, shape).await;
            if started.is_err() {
                self.cluster.remove(&name).await;
            }
            started
        })
    }

    fn explain_exit(&self, stderr: &Untrusted) -> Unready {
        plain_exit(stderr)
    }

    fn engine_title(&self) -> Option<String> {
        Some(self.cluster.title.clone())
    }
}

impl Pods {
    async fn find(setup: Setup<'_>) -> Result<Self, Unready> {
        let settings = setup.policy.kubernetes.clone();
        let cluster = Cluster::find(&settings).await?;
        cluster.reap().await;
        Ok(Self { cluster, settings, wait: setup.wait.clone() })
    }

    async fn launch(&self, name: &str, spec: &Spec, shape: &Shape) -> Result<Started, Unready> {
        self.create(name, spec, shape).await?;
        let digest = self.until_running(name).await?;
        let image = Image {
            name: Untrusted::new(image::name_in(shape)),
            digest: Untrusted::new(digest),
            runtime: shape.runtime.clone().map(Untrusted::new),
        };
        Ok(Started { stream: exec::connect(&self.cluster, name).await?, image: Some(image), patience: PATIENCE })
    }

    /// Kubernetes refuses a pod over its quota at once, so the waiting is done here.
    async fn create(&self, name: &str, spec: &Spec, shape: &Shape) -> Result<(), Unready> {
        let began = Instant::now();
        let mut has_told = false;
        loop {
            let full = match self.cluster.create(&manifest::of_cell(name, spec, shape, &self.settings)).await? {
                Creation::Done => return Ok(()),
                Creation::QuotaIsFull(words) => words,
            };
            if !has_told && began.elapsed() > PAUSES.1 {
                tracing::warn!("waiting for room in the namespace's quota: {}", printable(&full));
                has_told = true;
            }
            self.cluster.reap().await;
            if !self.wait.pause(pause_after(began)).await {
                return Err(Unready::new(format!("the namespace's quota stayed full until the time was up: {full}")));
            }
        }
    }

    /// Returns the digest of the pod's image.
    async fn until_running(&self, name: &str) -> Result<String, Unready> {
        let began = Instant::now();
        loop {
            let obstacle = match self.cluster.pod(name).await.map(|pod| status::progress(pod.as_ref())) {
                // An API server that fails once may well answer the next time.
                Err(unready) => Some(unready.why),
                Ok(Progress::Running { digest }) => return Ok(digest),
                Ok(Progress::Failed(unready)) => return Err(unready),
                Ok(Progress::Waiting(obstacle)) => obstacle,
            };
            if began.elapsed() > self.settings.start_time() || !self.wait.pause(pause_after(began)).await {
                let seconds = began.elapsed().as_secs();
                let why = match obstacle {
                    Some(obstacle) => obstacle,
                    None => self.cluster.last_warning(name).await.unwrap_or("the cluster gives no reason".into()),
                };
                return Err(Unready::new(format!(
                    "the pod did not start within {seconds} s (kubernetes.start-seconds): {why}"
                )));
            }
        }
    }
}

/// It varies, so that those who wait for one quota do not all ask at once.
fn pause_after(began: Instant) -> Duration {
    (began.elapsed() / 10).clamp(PAUSES.0, PAUSES.1).mul_f32(rand::random_range(0.75..1.25))
}
