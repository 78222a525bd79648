//! The command line, with one file for each subcommand.

#[cfg(target_os = "linux")]
mod inside;
mod review;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

/// The review could not take place.
const COULD_NOT_REVIEW: u8 = 2;

/// Runs code you did not write in a disposable cell with fake credentials, and reports what it did.
#[derive(Parser)]
#[command(version)]
enum Command {
    Review(review::Arguments),
}

pub fn main() -> ExitCode {
    // A launcher must stay single-threaded, so this comes before anything else.
    #[cfg(target_os = "linux")]
    if std::env::args_os().nth(1).is_some_and(|first| first == crate::cell::namespace::LAUNCH) {
        return inside::run();
    }
    let command = parse();
    let level = std::env::var("FUMEHOOD_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::WARN);
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(std::io::stderr)
        .without_time()
        .with_target(false)
        .init();
    let result = match command {
        Command::Review(arguments) => review::run(arguments),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        tell(&format!("error: {error}"));
        COULD_NOT_REVIEW
    }))
}

/// An empty variable counts as unset, because that is how CI passes an input that was not given.
fn parse() -> Command {
    let unless_empty = |argument: clap::Arg| match argument.get_env().and_then(std::env::var_os) {
        Some(value) if value.is_empty() => argument.env(None),
        _ => argument,
    };
    let matches = Command::command().mut_subcommands(|command| command.mut_args(unless_empty)).get_matches();
    Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// Writes a line to standard error, which may be closed.
fn tell(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
