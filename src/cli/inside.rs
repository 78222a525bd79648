//! The binary's other role: the first process of a cell.

use std::process::ExitCode;

use crate::hands;
use crate::host::cell::{BACKENDS, kubernetes, parts};

/// Does nothing unless `first` is one of the hidden subcommands.
#[expect(clippy::disallowed_methods, reason = "this process is a cell's, and no longer the host")]
pub fn run(first: &str) -> Option<ExitCode> {
    let result = if first == parts::LIST {
        parts::list().map_err(Into::into)
    } else if first == kubernetes::COPY_ETC {
        hands::require_first_process().and_then(|()| kubernetes::enter::copy_etc())
    } else if first == kubernetes::CONNECT {
        kubernetes::enter::connect()
    } else {
        let entrance = BACKENDS.iter().map(|it| &it.entrance).find(|entrance| entrance.argument == first)?;
        let allowed = if entrance.starts_inside { hands::require_first_process() } else { Ok(()) };
        allowed.and_then(|()| (entrance.enter)()).and_then(hands::serve)
    };
    let Err(error) = result else { return Some(ExitCode::SUCCESS) };
    super::say(&format!("{error:#}"));
    // A microVM stops with its first process, before its console has sent everything.
    let _ = nix::sys::termios::tcdrain(std::io::stderr());
    Some(ExitCode::FAILURE)
}
