//! Standard output and standard error.

use std::io::{
    Write, {self},
};
use std::sync::OnceLock;

use clap::error::{ContextKind, ContextValue};
use tracing::Level;

use crate::common::domain::{Error, printable};

/// The first failure to write to standard output.
static FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Writes to standard output. A failure is remembered, and [`finish`] reports it.
pub fn print(text: &str) {
    note_failure(io::stdout().write_all(text.as_bytes()));
}

/// The exit code, unless some of standard output was lost.
pub fn finish(code: u8) -> Result<u8, Error> {
    note_failure(io::stdout().flush());
    match FAILURE.get() {
        Some(error) => Err(Error::setup(format!("cannot write to standard output: {error}"))),
        None => Ok(code),
    }
}

fn note_failure(written: io::Result<()>) {
    // A reader that has gone, as `head` does, wants no more and has lost nothing.
    if let Err(error) = written
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        let _ = FAILURE.set(error);
    }
}

/// Writes a line to standard error, unless the operator asked for quiet.
pub fn tell(line: &str) {
    if tracing::enabled!(Level::WARN) {
        say(line);
    }
}

pub fn complain(error: &Error) {
    say(&format!("error: {error}"));
}

/// Writes lines to standard error, which may be closed. Of all control characters, only the line breaks and the tabs
/// of quoted code get through.
pub fn say(text: &str) {
    let inert = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    let lines: Vec<String> = text.split('\n').map(inert).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// Prints the help, the version or a usage error, and returns the exit code. clap would ignore a failed write, and
/// quote arguments as they are.
pub fn answer_for_clap(mut answer: clap::Error) -> u8 {
    if !answer.use_stderr() {
        note_failure(answer.print());
        return finish(0).inspect_err(complain).unwrap_or(COULD_NOT_REVIEW);
    }
    let mut escaped = Vec::new();
    for (kind, value) in answer.context() {
        if let ContextValue::String(text) = value
            && printable(text) != *text
        {
            escaped.push((kind, printable(text)));
        }
    }
    for (kind, text) in escaped {
        answer.insert(kind, ContextValue::String(text));
        // A tip repeats the argument in the middle of its own text.
        answer.remove(ContextKind::Suggested);
    }
    say(answer.render().to_string().trim_end());
    COULD_NOT_REVIEW
}

/// The review could not take place.
pub const COULD_NOT_REVIEW: u8 = 2;
