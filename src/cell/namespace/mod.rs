//! The `namespace` backend: user, mount, pid, net, ipc and uts namespaces, with nothing to install.
//!
//! The brain starts the fumehood binary again as a launcher, because only a single-threaded process
//! can enter a user namespace. The launcher's child becomes the cell's first process and the hands.

mod launch;
mod mounts;

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;

pub use launch::enter;
use tokio::io::AsyncWriteExt;

use super::{Cell, Life, Spec};
use crate::domain::Error;
use crate::wire;

/// The hidden subcommand that makes the binary a launcher.
pub const LAUNCH: &str = "--namespace-cell";

pub(super) async fn start(hands: &Path, spec: &Spec) -> Result<Cell, Error> {
    let spawn = async {
        // Unlike a pipe, a socket cannot be opened again through /proc.
        let (ours, theirs) = UnixStream::pair()?;
        let theirs = OwnedFd::from(theirs);
        let mut command = super::command(hands);
        command.arg0("init").arg(LAUNCH).env_clear().stdin(theirs.try_clone()?).stdout(theirs).stderr(Stdio::piped());
        // In a group of its own, Ctrl-C reaches only the brain, which ends the cell in good order.
        let child = command.process_group(0).spawn()?;
        ours.set_nonblocking(true)?;
        let (reader, mut writer) = tokio::net::UnixStream::from_std(ours)?.into_split();
        writer.write_all(&wire::encode_message(spec)?).await?;
        std::io::Result::Ok(Cell { reader: Box::new(reader), writer: Box::new(writer), life: Life(child) })
    };
    spawn.await.map_err(|error| Error::Setup(format!("cannot start {} for a cell: {error}", hands.display())))
}
