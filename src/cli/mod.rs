//! The command line, with one file for each subcommand.

#[cfg(target_os = "linux")]
mod inside;
mod review;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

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
    let command = Command::parse();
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

/// Writes a line to standard error, which may be closed.
fn tell(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
