//! The command line, with one file for each subcommand.

mod action;
mod approve;
mod doctor;
mod image;
#[cfg(target_os = "linux")]
mod inside;
mod publish;
mod review;
mod rules;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::domain::Error;

/// The review could not take place.
const COULD_NOT_REVIEW: u8 = 2;

/// Runs code you did not write in a disposable cell with fake credentials, and reports what it did.
#[derive(Parser)]
#[command(version)]
enum Command {
    Review(Box<review::Arguments>),
    Publish(publish::Arguments),
    Approve(approve::Arguments),
    Rules(rules::Arguments),
    #[command(subcommand)]
    Image(image::Action),
    Doctor(doctor::Arguments),
    #[command(subcommand, hide = true)]
    Action(action::Step),
}

pub fn main() -> ExitCode {
    // A launcher must stay single-threaded, so this comes before anything else.
    #[cfg(target_os = "linux")]
    if let Some(code) = std::env::args_os().nth(1).and_then(|first| inside::run(first.to_str()?)) {
        return code;
    }
    let command = parse(std::env::args_os());
    let level = std::env::var("FUMEHOOD_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::WARN);
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(std::io::stderr)
        .without_time()
        .with_target(false)
        .init();
    let result = match command {
        Command::Review(arguments) => review::run(*arguments),
        Command::Action(step) => action::run(step),
        Command::Publish(arguments) => publish::run(arguments),
        Command::Approve(arguments) => approve::run(arguments),
        Command::Rules(arguments) => rules::run(arguments),
        Command::Image(action) => image::run(action),
        Command::Doctor(arguments) => doctor::run(arguments),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        tell(&format!("error: {error}"));
        COULD_NOT_REVIEW
    }))
}

/// An empty variable counts as unset, because that is how CI passes an input that was not given.
fn parse<T: Parser>(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> T {
    fn without_empty(command: clap::Command) -> clap::Command {
        let unless_empty = |argument: clap::Arg| match argument.get_env().and_then(std::env::var_os) {
            Some(value) if value.is_empty() => argument.env(None),
            _ => argument,
        };
        command.mut_args(unless_empty).mut_subcommands(without_empty)
    }
    let matches = without_empty(T::command()).get_matches_from(words);
    T::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn own_binary() -> Result<PathBuf, Error> {
    std::env::current_exe().map_err(|error| Error::Setup(format!("cannot find fumehood's own binary: {error}")))
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T, Error> {
    Ok(crate::review::runtime()?.block_on(work))
}

/// Writes to standard output, whose reader may have gone.
fn print(text: &str) {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => tell(&format!("cannot print: {error}")),
        _ => {}
    }
}

/// Writes a line to standard error, which may be closed.
fn tell(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
