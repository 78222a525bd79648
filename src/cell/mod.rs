//! Disposable sandboxes. A backend does one thing: it starts the hands under given limits, and
//! returns one byte stream.

#[cfg(target_os = "linux")]
pub mod namespace;
pub mod toolchain;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::process::Child;

use crate::domain::{Backend, Boundary, Error, Limit, Untrusted};

/// How long a cell gets to go away by itself once its stream is closed.
const FAREWELL: Duration = Duration::from_secs(10);
const MAX_LAST_WORDS: u64 = 4096;
const USERS: [&str; 12] = ["alex", "sam", "chris", "jo", "kim", "lee", "max", "pat", "robin", "dana", "mika", "noor"];
const MACHINES: [&str; 6] = ["ws", "dev", "build", "node", "box", "lt"];

/// What a backend needs to know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub user: String,
    pub hostname: String,
    pub disk_mib: u32,
    /// Host files and folders to show read-only, each at its own path.
    pub read_only: Vec<PathBuf>,
}

impl Spec {
    /// A cell with ordinary, random names.
    pub fn new(disk_mib: u32, read_only: Vec<PathBuf>) -> Self {
        let pick = |names: &[&str]| names.choose(&mut rand::rng()).copied().unwrap_or_default().to_owned();
        let hostname = format!("{}-{:04x}", pick(&MACHINES), rand::random::<u16>());
        Self { user: pick(&USERS), hostname, disk_mib, read_only }
    }
}

pub struct Cell {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
    pub life: Life,
}

/// Ends the cell when it is dropped.
pub struct Life(Child);

impl Life {
    /// Waits until the cell is gone, and returns what it wrote to standard error. Close its stream first.
    pub async fn end(mut self) -> Untrusted {
        if tokio::time::timeout(FAREWELL, self.0.wait()).await.is_err() {
            let _ = self.0.kill().await;
        }
        let mut words = Vec::new();
        if let Some(stderr) = self.0.stderr.take() {
            let _ = tokio::time::timeout(FAREWELL, stderr.take(MAX_LAST_WORDS).read_to_end(&mut words)).await;
        }
        Untrusted::new(String::from_utf8_lossy(&words).trim())
    }
}

/// The boundary that a requested backend stands for.
pub fn boundary(requested: Backend) -> Boundary {
    match requested {
        // Without a cgroup, memory is polled, and a file that is never mapped escapes the count.
        Backend::Auto | Backend::Namespace => {
            Boundary { backend: Backend::Namespace, partly_enforced: vec![Limit::Memory] }
        }
    }
}

/// The absolute path of the binary that runs cells. A bare name is looked for on `PATH`, outside the target.
pub fn find_hands(named: &Path, target: Option<&Path>) -> Result<PathBuf, Error> {
    let found = match named.components().count() {
        1 => toolchain::Search::new(target).which(named),
        _ => named.canonicalize().ok(),
    };
    found.ok_or_else(|| {
        Error::Setup(format!("cannot find {}, the fumehood binary that runs the cells", named.display()))
    })
}

/// `hands` is a fumehood binary of this release.
pub async fn start(hands: &Path, spec: &Spec) -> Result<Cell, Error> {
    #[cfg(target_os = "linux")]
    return namespace::start(hands, spec).await;
    #[cfg(not(target_os = "linux"))]
    Err(Error::Setup("the namespace backend needs Linux; run fumehood in a Linux virtual machine".into()))
}

#[expect(clippy::disallowed_methods, reason = "every process of this module starts here")]
fn command(program: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    command
}
