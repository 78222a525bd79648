//! The binary's other role: the first process of a cell.

use std::process::ExitCode;

use crate::{cell, hands};

pub fn run() -> ExitCode {
    match cell::namespace::enter().and_then(|()| hands::serve()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            super::tell(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
