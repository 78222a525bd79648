//! Disposable sandboxes. A backend does one thing: it starts the hands under given limits, and
//! returns one byte stream.

pub mod checkup;
mod choice;
pub mod container;
#[cfg(target_os = "linux")]
pub mod host;
pub mod image;
#[cfg(target_os = "linux")]
mod inside;
mod life;
#[cfg(target_os = "linux")]
pub mod microvm;
#[cfg(target_os = "linux")]
pub mod namespace;
#[cfg(target_os = "linux")]
pub mod parts;
pub mod toolchain;
mod unready;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

pub use choice::{Chosen, choose};
pub use life::Life;
use rand::seq::IndexedRandom;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
pub use unready::Unready;

use crate::domain::{Backend, Error, Image, Untrusted};
use crate::policy::{Policy, Shape};
use crate::toolchain::Found;
use crate::wire::{self, Frame, FromCell, Spec};

/// How long a cell may take to greet the brain.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a cell may outlive the review's time, if nothing else ends it.
const OVERTIME_SECONDS: u64 = 60;
const USERS: [&str; 12] = ["alex", "sam", "chris", "jo", "kim", "lee", "max", "pat", "robin", "dana", "mika", "noor"];
const MACHINES: [&str; 6] = ["ws", "dev", "build", "node", "box", "lt"];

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
}

/// A backend, with the ways of running a microVM told apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Kvm,
    Emulated,
    Container,
    Namespace,
}

/// A backend that has found all that it needs.
pub struct Maker<'a> {
    pub kind: Kind,
    setup: Setup<'a>,
    means: Means,
}

enum Means {
    Container(container::Containers),
    #[cfg(target_os = "linux")]
    Microvm(microvm::Machines),
    #[cfg(target_os = "linux")]
    Namespace,
}

/// A cell whose hands have answered.
pub struct Cell {
    pub stream: Stream,
    pub image: Option<Image>,
    /// The kernel caps and counts all of its memory.
    pub memory_is_capped: bool,
    pub took: Duration,
}

/// What a backend returns.
pub struct Stream {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    pub life: Life,
}

impl Kind {
    pub fn backend(self) -> Backend {
        match self {
            Self::Kvm | Self::Emulated => Backend::Microvm,
            Self::Container => Backend::Container,
            Self::Namespace => Backend::Namespace,
        }
    }
}

impl<'a> Maker<'a> {
    pub async fn prepare(kind: Kind, setup: Setup<'a>) -> Result<Self, Unready> {
        let means = match kind {
            Kind::Container => Means::Container(container::Containers::find(setup).await?),
            #[cfg(target_os = "linux")]
            Kind::Kvm | Kind::Emulated => Means::Microvm(microvm::Machines::find(kind, setup).await?),
            #[cfg(target_os = "linux")]
            Kind::Namespace => Means::Namespace,
            #[cfg(not(target_os = "linux"))]
            _ => return Err(Unready::new("it needs a Linux host")),
        };
        Ok(Self { kind, setup, means })
    }

    /// The host's toolchains, if cells of this kind use them.
    pub async fn host_toolchains(&self) -> Option<Found> {
        if self.kind == Kind::Namespace { Some(self.setup.search.clone().toolchains().await) } else { None }
    }

    /// A namespace cell shows the host paths in `read_only`. The others are made as `shape` says.
    pub async fn start(&self, shape: &Shape, read_only: &[PathBuf]) -> Result<Cell, Unready> {
        let began = Instant::now();
        let mut spec = self.spec(read_only);
        let (mut stream, image, patience) = match &self.means {
            Means::Container(containers) => {
                containers.start(&mut spec, shape).await.map(|(stream, image)| (stream, Some(image), PATIENCE))?
            }
            #[cfg(target_os = "linux")]
            Means::Microvm(machines) => {
                let (stream, image) = machines.start(&mut spec, shape, self.setup.scratch)?;
                (stream, Some(image), machines.patience())
            }
            #[cfg(target_os = "linux")]
            Means::Namespace => (namespace::start(self.setup.hands)?, None, PATIENCE),
        };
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
                Err(Unready::other_release(self.setup.hands))
            }
            Ok(Err(_)) => Err(self.died(&stream.end().await)),
            Err(_) => {
                let words = stream.end().await.printable();
                Err(Unready::new(format!("no cell answered within {} s {words}", patience.as_secs()).trim_end()))
            }
        }
    }

    /// A cell with ordinary, random names.
    fn spec(&self, read_only: &[PathBuf]) -> Spec {
        let pick = |names: &[&str]| names.choose(&mut rand::rng()).copied().unwrap_or_default().to_owned();
        let limits = match self.kind {
            #[cfg(target_os = "linux")]
            Kind::Kvm | Kind::Emulated => microvm::limits(self.setup.policy),
            _ => self.setup.policy.limits.clone(),
        };
        Spec {
            user: pick(&USERS),
            hostname: format!("{}-{:04x}", pick(&MACHINES), rand::random::<u16>()),
            lifetime: u64::from(limits.timeout_seconds) + OVERTIME_SECONDS,
            limits,
            mounts: read_only.to_vec(),
            variables: Vec::new(),
        }
    }

    fn died(&self, words: &Untrusted) -> Unready {
        match self.kind {
            Kind::Namespace if words.is_empty() => Unready::other_release(self.setup.hands),
            #[cfg(target_os = "linux")]
            Kind::Namespace => namespace::explain(&words.printable()),
            _ if words.is_empty() => Unready::new("the cell ended before it was ready"),
            _ => Unready::new(words.printable()),
        }
    }
}

impl Stream {
    #[cfg(target_os = "linux")]
    fn over(socket: std::os::unix::net::UnixStream, life: Life) -> std::io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (reader, writer) = tokio::net::UnixStream::from_std(socket)?.into_split();
        Ok(Self { reader: Box::new(reader), writer: Box::new(writer), life })
    }

    /// Destroys the cell, and returns what it wrote to standard error.
    pub async fn end(self) -> Untrusted {
        drop((self.reader, self.writer));
        self.life.end().await
    }
}

/// The absolute path of the binary that runs cells. A bare name is searched for.
pub fn find_hands(named: &Path, search: &toolchain::Search) -> Result<PathBuf, Error> {
    let found = match named.components().count() {
        1 => search.which(named),
        _ => named.canonicalize().ok(),
    };
    found.ok_or_else(|| {
        Error::Setup(format!("cannot find {}, the fumehood binary that runs the cells", named.display()))
    })
}

#[expect(clippy::disallowed_methods, reason = "every process of this module starts here")]
fn command(program: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    command
}
