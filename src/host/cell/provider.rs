//! What a backend has to provide.

use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use super::handle::CellHandle;
use super::toolchain;
use super::unready::Unready;
use crate::common::domain::{Backend, Image, Isolation, Untrusted};
use crate::common::wire::Spec;
use crate::host::policy::{Policy, Shape};

/// How long a cell may take to greet the brain.
pub const PATIENCE: Duration = Duration::from_secs(60);

type Attempt<'a, T> = BoxFuture<'a, Result<T, Unready>>;

/// A backend that has found all that it needs. Several of its cells may start at once.
pub trait CellProvider: Send + Sync {
    /// Starts the hands, and adds to `spec` what they need to know of this kind of cell. The caller sends it.
    fn start<'a>(&'a self, spec: &'a mut Spec, shape: &'a Shape) -> BoxFuture<'a, Result<Started, Unready>>;

    /// Why a cell ended before it had answered, given what it wrote to standard error.
    fn explain_exit(&self, stderr: &Untrusted) -> Unready;

    /// The service that runs its cells, if there is one.
    fn engine_title(&self) -> Option<String>;
}

/// One way of making cells. A backend has several if they differ in their isolation or in what they need.
pub struct Registration {
    pub backend: Backend,
    /// What `fumehood doctor` calls it.
    pub title: &'static str,
    pub isolation: Isolation,
    /// Its cells are made from images. Otherwise they are shown the host's toolchains.
    pub uses_images: bool,
    /// Its cells run under emulation, so `auto` never takes it.
    pub is_emulated: bool,
    /// A cell that is dropped as it starts stays behind, so it has to be waited for and removed.
    pub needs_removal: bool,
    pub prepare: for<'a> fn(Setup<'a>) -> Attempt<'a, Box<dyn CellProvider>>,
    /// A trial that `fumehood doctor` makes first, and whose outcome reviews rely on.
    pub trial: Option<for<'a> fn(Setup<'a>) -> Attempt<'a, ()>>,
    #[cfg(target_os = "linux")]
    pub entrance: Entrance,
}

/// How the binary becomes the first process of a cell.
#[cfg(target_os = "linux")]
pub struct Entrance {
    /// The hidden subcommand.
    pub argument: &'static str,
    /// It changes `/etc` and the mounts of wherever it runs, so it must already be a cell's first process.
    pub starts_inside: bool,
    pub enter: fn() -> anyhow::Result<Spec>,
}

/// A cell whose hands have not answered yet.
pub struct Started {
    pub stream: Stream,
    pub image: Option<Image>,
    /// How long they may take.
    pub patience: Duration,
}

/// What every cell of one review shares.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    /// A fumehood binary of this release.
    pub hands: &'a Path,
    pub policy: &'a Policy,
    /// Where the host's programs are looked for.
    pub search: &'a toolchain::Search,
    /// Where unnamed files, such as a microVM's scratch disk, take their space.
    pub scratch: &'a Path,
    pub wait: &'a Wait,
}

/// How long a backend may wait for room for a cell.
#[derive(Clone)]
pub struct Wait {
    pub until: Instant,
    pub cancel: CancellationToken,
}

impl Wait {
    /// For a cell that only shows whether a backend works.
    pub fn for_trial() -> Self {
        Self { until: Instant::now() + 5 * PATIENCE, cancel: CancellationToken::new() }
    }

    /// Sleeps for at most this long, and says whether the waiting may go on.
    pub async fn pause(&self, time: Duration) -> bool {
        let sleep = tokio::time::sleep_until(self.until.min(Instant::now() + time).into());
        self.cancel.run_until_cancelled(sleep).await.is_some() && Instant::now() < self.until
    }
}

/// The way to the hands.
pub struct Stream {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    pub handle: CellHandle,
}

impl Stream {
    #[cfg(target_os = "linux")]
    pub(super) fn over(socket: std::os::unix::net::UnixStream, handle: CellHandle) -> std::io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (reader, writer) = tokio::net::UnixStream::from_std(socket)?.into_split();
        Ok(Self { reader: Box::new(reader), writer: Box::new(writer), handle })
    }

    /// Destroys the cell, and returns what it wrote to standard error.
    pub async fn end(self) -> Untrusted {
        drop((self.reader, self.writer));
        self.handle.end().await
    }
}

/// For [`CellProvider::explain_exit`], where there is nothing to add to the cell's own words.
pub fn plain_exit(stderr: &Untrusted) -> Unready {
    if stderr.is_empty() {
        Unready::new("the cell ended before it was ready")
    } else {
        Unready::new(stderr.printable())
    }
}
