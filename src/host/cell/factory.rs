//! Starts cells through a provider, and greets their hands.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;
use tokio::io::AsyncWriteExt;

use super::provider::{CellProvider, Registration, Setup, Started, Stream};
use super::toolchain::Search;
use super::unready::Unready;
use crate::common::domain::{Image, Limits, Untrusted};
use crate::common::toolchain::Found;
use crate::common::wire::{
    Frame, FromCell, Metering, Spec, {self},
};
use crate::host::policy::Shape;

/// How long a cell may outlive the review's time, if nothing else ends it.
const OVERTIME_SECONDS: u64 = 60;

const USERS: [&str; 12] = ["alex", "sam", "chris", "jo", "kim", "lee", "max", "pat", "robin", "dana", "mika", "noor"];

const MACHINES: [&str; 6] = ["ws", "dev", "build", "node", "box", "lt"];

/// Makes the cells of one review.
pub struct CellFactory {
    pub registration: &'static Registration,
    pub(super) provider: Box<dyn CellProvider>,
    hands: PathBuf,
    search: Search,
    limits: Limits,
}

/// A cell whose hands have answered.
pub struct Cell {
    pub stream: Stream,
    pub image: Option<Image>,
    /// The kernel caps and counts all of its memory.
    pub memory_is_capped: bool,
    pub took: Duration,
}

impl CellFactory {
    pub async fn prepare(registration: &'static Registration, setup: Setup<'_>) -> Result<Self, Unready> {
        Ok(Self::new(registration, (registration.prepare)(setup).await?, setup))
    }

    pub(super) fn new(registration: &'static Registration, provider: Box<dyn CellProvider>, setup: Setup) -> Self {
        Self {
            registration,
            provider,
            hands: setup.hands.to_owned(),
            search: setup.search.clone(),
            limits: setup.policy.limits.clone(),
        }
    }

    /// The host's toolchains, if the cells use them.
    pub async fn host_toolchains(&self) -> Option<Found> {
        if self.registration.uses_images { None } else { Some(self.search.clone().toolchains().await) }
    }

    /// A cell is either made as `shape` says, or shown the host paths in `read_only`.
    pub async fn start(&self, shape: &Shape, read_only: &[PathBuf]) -> Result<Cell, Unready> {
        match self.start_once(shape, read_only).await {
            Err(unready) if unready.is_passing => self.start_once(shape, read_only).await,
            started => started,
        }
    }

    async fn start_once(&self, shape: &Shape, read_only: &[PathBuf]) -> Result<Cell, Unready> {
        let began = Instant::now();
        let mut spec = self.spec(read_only);
        let Started { mut stream, image, patience } = self.provider.start(&mut spec, shape).await?;
        let greeting = tokio::time::timeout(patience, async {
            stream.writer.write_all(&wire::encode_message(&spec)?).await?;
            stream.writer.flush().await?;
            wire::read_async(&mut stream.reader).await
        });
        match greeting.await {
            Ok(Ok(Frame::Message(FromCell::Hello { version, memory_is_capped })))
                if version == Untrusted::new(wire::VERSION) =>
            {
                Ok(Cell { stream, image, memory_is_capped, took: began.elapsed() })
            }
            Ok(Ok(_)) => {
                stream.end().await;
                // Only pods never get their hands from this machine.
                let is_own = self.registration.backend.is_local();
                Err(Unready::other_release(if is_own { &self.hands } else { "the fumehood in the image".as_ref() }))
            }
            Ok(Err(_)) => {
                let (taken_away, stderr) = (stream.handle.taken_away().await, stream.end().await);
                Err(taken_away.map_or_else(|| self.provider.explain_exit(&stderr), |how| Unready::new(how).passing()))
            }
            Err(_) => {
                let stderr = stream.end().await.printable();
                Err(Unready::new(format!("no cell answered within {} s {stderr}", patience.as_secs()).trim_end()))
            }
        }
    }

    /// A cell with ordinary, random names.
    fn spec(&self, read_only: &[PathBuf]) -> Spec {
        let pick = |names: &[&str]| names.choose(&mut rand::rng()).copied().unwrap_or_default().to_owned();
        Spec {
            user: pick(&USERS),
            hostname: format!("{}-{:04x}", pick(&MACHINES), rand::random::<u16>()),
            lifetime: u64::from(self.limits.timeout_seconds) + OVERTIME_SECONDS,
            limits: self.limits.clone(),
            mounts: read_only.to_vec(),
            variables: Vec::new(),
            metering: Metering::Processes,
        }
    }
}
