//! `fumehood hook`
//!
//! A client runs the command if its hook crashes, hangs or exits with 1. So the work is done on a second thread, and
//! the first one turns whatever comes of it into a pass or a block.

use std::io::{IsTerminal, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use clap::builder::BoolishValueParser;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::options::AgentOptions;
use super::{print, say};
use crate::common::domain::{Error, MIB};
use crate::host::agent::hook::{Call, Client, Decision, Install, decide, installs, quoted};
use crate::host::review::{Cancel, runtime};

/// The exit code that every client takes for a block.
const BLOCK: u8 = 2;
const MAX_INPUT_BYTES: u64 = 64 * MIB;
/// How long stopped reviews get to end their cells and write their reports.
const GRACE: Duration = Duration::from_secs(3);
/// Clients cut a reason at 10,000 characters.
const MAX_ANSWERS: usize = 6;
const STACK_BYTES: usize = 32 << 20;

const AFTER_HELP: &str = "\
It reads the client's JSON from standard input. It exits with 0 to let the command run, and blocks it with 2 and a
reason on standard error. Cursor gets its decision as JSON instead.

Examples:
  fumehood hook --policy ~/fumehood.toml --deadline 120
  fumehood hook 'npm install left-pad && uvx ruff check'";

/// Review what a coding agent's shell command would install, and block the command unless that passes
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// A shell line to judge, without a deadline, in place of a client's. It is not run
    command: Option<String>,

    /// When to give up and block. Keep it 5 seconds below the client's own timeout [default: 300 for Claude Code and
    /// Codex, and otherwise 25]
    #[arg(long, env = "FUMEHOOD_DEADLINE", value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    deadline: Option<u32>,

    /// Do not review the project's own folder before an install such as `npm ci` or `pip install -e .`
    #[arg(long, env = "FUMEHOOD_TRUST_PROJECT", value_parser = BoolishValueParser::new())]
    trust_project: bool,

    #[command(flatten)]
    options: AgentOptions,
}

enum Event {
    Called(Client),
    /// With each install as a shell line of its own.
    Found(Vec<String>),
    Decided(Decision),
    /// In our own words.
    Failed(String),
    Signalled,
}

pub fn run(arguments: Arguments) -> u8 {
    let (sender, events) = channel();
    // A panic's message may quote anything.
    let crashed = sender.clone();
    std::panic::set_hook(Box::new(move |_| drop(crashed.send(Event::Failed("fumehood itself failed".into())))));

    let (is_by_hand, flags, cancel) = (arguments.command.is_some(), arguments.options.flags(), Cancel::new());
    let mut watch = Watch { client: Client::Other, deadline: arguments.deadline, is_by_hand, cancel: cancel.clone() };
    let result = start(arguments, cancel, sender).map_err(|error| error.to_string()).and_then(|()| watch.wait(&events));
    let reason = match result {
        Ok(Decision { passed, blocked, unfinished }) if blocked.is_empty() && unfinished.is_empty() => {
            if is_by_hand {
                passed.iter().for_each(|answer| print(&format!("{answer}\n")));
                print(if passed.is_empty() { "The command installs nothing that the hook can see.\n" } else { "" });
            }
            None
        }
        Ok(decision) => Some(explain(&decision, &flags)),
        Err(why) => {
            Some(format!("fumehood blocked this command, since its hook could not do its work: {why}. Tell the user."))
        }
    };
    match (watch.client.decision(reason.as_deref()), reason) {
        (Some(decision), _) => print(&format!("{decision}\n")),
        (None, Some(reason)) => {
            say(&reason);
            return BLOCK;
        }
        (None, None) => {}
    }
    0
}

fn start(arguments: Arguments, cancel: Cancel, events: Sender<Event>) -> Result<(), Error> {
    let signalled = events.clone();
    super::on_signal(&[SIGINT, SIGTERM, SIGHUP, SIGQUIT], move || drop(signalled.send(Event::Signalled)))?;
    let work = move || {
        let result = judge(&arguments, &cancel, &events);
        let _ = events.send(result.map_or_else(|error| Event::Failed(error.to_string()), Event::Decided));
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    thread.map(drop).map_err(|error| Error::setup(format!("cannot start a thread: {error}")))
}

/// No error of this function comes from a target, so each may be shown to the agent.
fn judge(arguments: &Arguments, cancel: &Cancel, events: &Sender<Event>) -> Result<Decision, Error> {
    let Call { client, line, folder } = match &arguments.command {
        Some(line) => Call { client: Client::Other, line: Some(line.clone()), folder: None },
        None => read_call()?,
    };
    let _ = events.send(Event::Called(client));
    let Some(line) = line else { return Ok(Decision::default()) };
    let folder = std::env::current_dir().unwrap_or_default().join(folder.unwrap_or_default());
    let installs = installs(&line, &folder, !arguments.trust_project);
    if installs.is_empty() {
        return Ok(Decision::default());
    }
    let _ = events.send(Event::Found(installs.iter().map(Install::line).collect()));
    let (reviewer, runtime) = (arguments.options.reviewer()?, runtime()?);
    let decision = runtime.block_on(decide(&reviewer, &installs, cancel));
    runtime.shutdown_background();
    Ok(decision)
}

fn read_call() -> Result<Call, Error> {
    let (stdin, mut input) = (std::io::stdin(), Vec::new());
    if stdin.is_terminal() {
        return Err(Error::usage("it needs a client's JSON on standard input, or a shell line as its argument".into()));
    }
    let read = stdin.take(MAX_INPUT_BYTES).read_to_end(&mut input);
    read.map_err(|error| Error::usage(format!("its input cannot be read: {error}")))?;
    Call::read(&input).map_err(|why| Error::usage(why.to_string()))
}

struct Watch {
    client: Client,
    deadline: Option<u32>,
    is_by_hand: bool,
    cancel: Cancel,
}

impl Watch {
    /// Waits for the decision. At the deadline or a signal, it stops the reviews and gives them a moment to end.
    fn wait(&mut self, events: &Receiver<Event>) -> Result<Decision, String> {
        let (started, mut found, mut stopped) = (Instant::now(), Vec::new(), None::<Instant>);
        loop {
            let deadline = self.deadline.map_or(self.client.usual_deadline(), |it| Duration::from_secs(it.into()));
            let left = match stopped {
                Some(stopped) => GRACE.saturating_sub(stopped.elapsed()),
                None if self.is_by_hand => Duration::MAX,
                None => deadline.saturating_sub(started.elapsed()),
            };
            match events.recv_timeout(left) {
                Ok(Event::Called(client)) => self.client = client,
                Ok(Event::Found(lines)) => found = lines,
                Ok(Event::Decided(decision)) => return Ok(decision),
                Ok(Event::Failed(why)) => return Err(why),
                Ok(Event::Signalled) | Err(RecvTimeoutError::Timeout) if stopped.is_none() && !found.is_empty() => {
                    self.cancel.cancel();
                    stopped = Some(Instant::now());
                }
                _ if found.is_empty() => return Err("it was stopped before it had read the command".into()),
                _ => return Ok(Decision { unfinished: found, ..Decision::default() }),
            }
        }
    }
}

fn explain(Decision { blocked, unfinished, .. }: &Decision, flags: &[String]) -> String {
    let mut lines = vec!["fumehood blocked this command, and none of it was run.".to_owned()];
    lines.extend(blocked.iter().take(MAX_ANSWERS).map(ToString::to_string));
    if blocked.len() > MAX_ANSWERS {
        lines.push(format!("{} more did not pass.", blocked.len() - MAX_ANSWERS));
    }
    if blocked.is_empty() {
        lines.push(
            "Its review did not end before the hook's deadline, or was stopped. The following does the same review \
             without a deadline, installs nothing, and may take some minutes. If it passes, try the command again. \
             The review of a git or URL source is not remembered, so for that a person must raise the hook's --deadline."
                .into(),
        );
        // The agent must not learn a password.
        let (secret, shown): (Vec<_>, Vec<_>) =
            flags.iter().partition(|flag| flag.contains("://") && flag.contains(['@', '?']));
        let binary = super::own_binary().unwrap_or_else(|_| "fumehood".into()).to_string_lossy().into_owned();
        let (line, shown) = (unfinished.join("; "), shown.into_iter().map(String::as_str));
        lines.push(format!("  {}", quoted([binary.as_str(), "hook"].into_iter().chain(shown).chain([line.as_str()]))));
        if !secret.is_empty() {
            lines.push("A person must add the hook's options that hold a password, which are left out here.".into());
        }
    }
    lines.join("\n")
}
