//! The command line, with one file for each subcommand.

mod action;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod approve;
mod audit;
mod cache;
mod doctor;
mod fleet;
mod hook;
mod image;
#[cfg(target_os = "linux")]
mod inside;
mod mcp;
mod options;
mod printing;
mod publish;
mod reference;
mod review;
mod rules;
mod sign;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use clap::builder::BoolishValueParser;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::Uptime;
use tracing_subscriber::prelude::*;

use self::printing::{COULD_NOT_REVIEW, complain, print, say, tell};
use crate::common::domain::Error;

const EXAMPLES: &str = "\
Examples:
  fumehood review . --base origin/main           what a branch adds
  fumehood review drop.tar.gz --out review       a vendor's drop; then open review/report.html
  fumehood review pkg:npm/esbuild@0.28.2         a dependency, before you add it
  fumehood fleet vendors.txt --out vendors       many targets; then open vendors/index.html
  fumehood audit review                          what happened, and whether the folder is whole
  fumehood hook 'npm install left-pad'           whether a coding agent may run that
  fumehood doctor                                which kinds of cell work here";

/// Runs code you did not write in a disposable cell with fake credentials, and reports what it did.
#[derive(Parser)]
#[command(name = "fumehood", version, after_help = EXAMPLES)]
struct Line {
    #[command(subcommand)]
    command: Command,

    /// Print only results and errors
    #[arg(short, long, global = true, help_heading = "Logging", env = "FUMEHOOD_QUIET", value_parser = BoolishValueParser::new())]
    quiet: bool,

    /// Log each step to standard error; twice, also each entry of the audit log
    #[arg(short, long, global = true, help_heading = "Logging", action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(clap::Subcommand)]
enum Command {
    Review(Box<review::Arguments>),
    Fleet(Box<fleet::Arguments>),
    Publish(publish::Arguments),
    Approve(approve::Arguments),
    Sign(sign::Arguments),
    Audit(audit::Arguments),
    Mcp(Box<mcp::Arguments>),
    Hook(Box<hook::Arguments>),
    Rules(rules::Arguments),
    #[command(subcommand)]
    Image(image::Action),
    Doctor(doctor::Arguments),
    Cache(cache::Arguments),
    Schema(reference::Schema),
    Completions(reference::Completions),
    #[command(subcommand, hide = true)]
    Action(action::Step),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    // A launcher must stay single-threaded, so this comes before anything else.
    #[cfg(target_os = "linux")]
    if let Some(code) = std::env::args_os().nth(1).and_then(|first| inside::run(first.to_str()?)) {
        return code;
    }
    let Line { command, quiet, verbose } = parse(std::env::args_os());
    // What the hook writes goes to a model, and a log line may name a foreign package.
    if !matches!(command, Command::Hook(_)) {
        start_logging(quiet, verbose);
    }
    let result = match command {
        Command::Review(arguments) => review::run(*arguments),
        Command::Fleet(arguments) => fleet::run(*arguments),
        Command::Sign(arguments) => sign::run(arguments),
        Command::Action(step) => action::run(step),
        Command::Publish(arguments) => publish::run(arguments),
        Command::Approve(arguments) => approve::run(arguments),
        Command::Audit(arguments) => audit::run(arguments, quiet),
        Command::Mcp(arguments) => mcp::run(*arguments),
        Command::Hook(arguments) => Ok(hook::run(*arguments)),
        Command::Cache(arguments) => cache::run(arguments),
        Command::Schema(arguments) => {
            reference::schema(arguments);
            Ok(0)
        }
        Command::Completions(arguments) => {
            reference::completions(arguments);
            Ok(0)
        }
        Command::Rules(arguments) => rules::run(arguments),
        Command::Image(action) => image::run(action),
        Command::Doctor(arguments) => doctor::run(arguments),
    };
    ExitCode::from(result.and_then(printing::finish).unwrap_or_else(|error| {
        complain(&error);
        COULD_NOT_REVIEW
    }))
}

/// Only fumehood's own lines are logged, since those of its libraries may hold a token.
fn start_logging(quiet: bool, verbose: u8) {
    let named = std::env::var("FUMEHOOD_LOG").ok().and_then(|level| level.parse().ok());
    let level = match verbose {
        0 if quiet => Level::ERROR,
        0 => named.unwrap_or(Level::WARN),
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let lines =
        if level > Level::WARN { lines.with_timer(Uptime::default()).boxed() } else { lines.without_time().boxed() };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("fumehood", level)).init();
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
    let parsed = without_empty(T::command()).try_get_matches_from(words).and_then(|it| T::from_arg_matches(&it));
    parsed.unwrap_or_else(|error| std::process::exit(printing::answer_for_clap(error).into()))
}

fn own_binary() -> Result<PathBuf, Error> {
    std::env::current_exe().map_err(|error| Error::setup(format!("cannot find fumehood's own binary: {error}")))
}

/// Acts on the first of these signals, none of which ends the process any longer.
fn on_signal(signals: &[i32], act: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let failed = |error| Error::setup(format!("cannot listen for signals: {error}"));
    let mut signals = signal_hook::iterator::Signals::new(signals).map_err(failed)?;
    let listen = move || {
        signals.forever().next();
        act();
    };
    std::thread::Builder::new().spawn(listen).map(drop).map_err(failed)
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T, Error> {
    Ok(crate::host::review::runtime()?.block_on(work))
}
