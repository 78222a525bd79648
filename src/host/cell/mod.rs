//! Disposable sandboxes. A backend does one thing: it starts the hands under given limits, and
//! returns one byte stream.

pub mod build_id;
pub mod checkup;
mod choice;
pub mod container;
mod factory;
mod handle;
#[cfg(target_os = "linux")]
pub mod host;
pub mod image;
#[cfg(target_os = "linux")]
mod inside;
pub mod kubernetes;
#[cfg(target_os = "linux")]
pub mod microvm;
#[cfg(target_os = "linux")]
pub mod namespace;
mod ownership;
#[cfg(target_os = "linux")]
pub mod parts;
pub mod program;
mod provider;
pub mod toolchain;
mod unready;

use std::path::{Path, PathBuf};
use std::process::Stdio;

pub use choice::{Chosen, choose};
pub use factory::{Cell, CellFactory};
pub use handle::CellHandle;
#[cfg(test)]
pub use provider::CellProvider;
#[cfg(test)]
pub use provider::Entrance;
#[cfg(test)]
pub use provider::Started;
pub use provider::{Registration, Setup, Stream, Wait};
pub use unready::Unready;

use crate::common::domain::Error;

/// Every way of making cells, in the order in which they are tried.
pub static BACKENDS: &[&Registration] = &[
    #[cfg(target_os = "linux")]
    &microvm::UNDER_KVM,
    #[cfg(target_os = "linux")]
    &microvm::UNDER_EMULATION,
    &container::CONTAINER,
    #[cfg(target_os = "linux")]
    &namespace::NAMESPACE,
    &kubernetes::PODS,
];

/// The absolute path of the binary that runs cells. A bare name is searched for.
pub fn find_hands(named: &Path, search: &toolchain::Search) -> Result<PathBuf, Error> {
    let found = match named.components().count() {
        1 => search.which(named),
        _ => named.canonicalize().ok(),
    };
    found.ok_or_else(|| {
        Error::setup(format!("cannot find {}, the fumehood binary that runs the cells", named.display()))
    })
}

#[expect(clippy::disallowed_types, reason = "every process of this module starts here")]
fn command(program: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    command
}
