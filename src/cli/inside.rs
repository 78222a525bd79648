//! The binary's other role: the first process of a cell.

use std::process::ExitCode;

use crate::cell::{container, microvm, namespace, parts};
use crate::domain::Backend;
use crate::hands;

/// Does nothing unless `first` is one of the hidden subcommands.
pub fn run(first: &str) -> Option<ExitCode> {
    // These two ways in change /etc and the mounts of wherever they run.
    let as_first_process = |enter: fn() -> _| hands::require_first_process().and_then(|()| enter());
    let result = match first {
        namespace::LAUNCH => namespace::enter().and_then(|spec| hands::serve(spec, Backend::Namespace)),
        container::LAUNCH => as_first_process(container::enter).and_then(|spec| hands::serve(spec, Backend::Container)),
        microvm::LAUNCH => as_first_process(microvm::enter).and_then(|spec| hands::serve(spec, Backend::Microvm)),
        parts::LIST => parts::list().map_err(Into::into),
        _ => return None,
    };
    let Err(error) = result else { return Some(ExitCode::SUCCESS) };
    super::say(&format!("{error:#}"));
    // A microVM stops with its first process, before its console has sent everything.
    let _ = nix::sys::termios::tcdrain(std::io::stderr());
    Some(ExitCode::FAILURE)
}
