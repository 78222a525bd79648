//! Starts MCP servers, lists what they offer, calls each tool, and lists again.

mod arguments;
mod client;
mod definitions;
mod recognise;
mod visit;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

pub use self::recognise::Candidate;
use self::recognise::Server;
use self::visit::{Progress, Visit};
use super::channel::converse;
use super::witness::Witness;
use super::{Round, in_each_round, origin_of, samples, under_conditions};
use crate::common::domain::{GapReason, Limit, Outcome, PackageId, PlugIn, PlugInKind, ReportedGap, Step, Untrusted};
use crate::hands::drive::DriverContext;
use crate::hands::tracer::{Job, Label};

/// The folder that a server starts in, and that its arguments name.
const FOLDER: &str = "/workspace/notes";
const MAX_SERVERS: usize = 8;
/// How often a server is started again after a tool has ended it.
const MAX_RESTARTS: usize = 4;
/// What commands take in order to serve on their standard input and output, the likeliest first.
const ARGUMENTS: [&[&str]; 8] =
    [&[], &[FOLDER], &["stdio"], &["--stdio"], &["--transport", "stdio"], &["mcp"], &["serve"], &["start"]];

/// Starts the servers among the project's own candidates and its direct dependencies.
pub fn run(context: &mut DriverContext, mut candidates: Vec<Candidate>) -> Result<Outcome> {
    let direct: HashSet<&PackageId> = context.dependencies.inventory.direct_packages().collect();
    candidates.retain(|candidate| candidate.owner.package().is_none_or(|package| direct.contains(package)));
    let mut servers = Vec::from_iter(candidates.into_iter().filter_map(|it| Server::recognise(context, it)));
    let surplus = servers.split_off(servers.len().min(MAX_SERVERS));
    context.log.leave_out_named(GapReason::Oversized, surplus.into_iter().map(|it| it.candidate.name).collect());
    for (at, server) in servers.iter().enumerate() {
        let time = context.runner.time_left() / u32::try_from(servers.len() - at)?;
        context.within(time, |context| examine(context, server))?;
    }
    Ok(if servers.is_empty() { Outcome::Empty } else { Outcome::Passed })
}

fn examine(context: &mut DriverContext, server: &Server) -> Result<()> {
    let Candidate { owner, name, .. } = &server.candidate;
    let mut run = Run { server, witness: Witness::new(context), progress: Progress::default(), job: None, words: None };
    let mut is_late = false;
    let started = in_each_round(context, owner, &server.description.purpose, &mut |context, round| {
        // Each later round keeps some of the time.
        let time = context.runner.time_left() / if round == Round::Answered { 1 } else { 2 };
        context.within(time, |context| {
            let has_started = run.round(context, round)?;
            is_late |= round != Round::Answered && context.runner.time_left().is_zero();
            if round == Round::Later && !has_started && !is_late {
                context.log.leave_out_named(GapReason::Stalled, vec![format!("{name} at a later date")]);
            }
            Ok(has_started)
        })
    })?;
    if is_late {
        context.log.leave_out_named(GapReason::CutOff(Limit::Time), vec![name.clone()]);
    }
    if started.is_none() {
        if server.is_certain {
            let words = Untrusted::tail(run.words.as_deref().unwrap_or("no command starts it")).trimmed().cut(400);
            context.log.gap(ReportedGap::new(
                Step::Probes,
                GapReason::SilentServer,
                format!("{name}: {}", words.text()),
            ));
        }
        return Ok(());
    }
    let uncalled = run.witness.operations.iter().filter(|tool| !tool.ran).map(|tool| tool.name.text().to_owned());
    let reason = if is_late { GapReason::CutOff(Limit::Time) } else { GapReason::NeverStarted };
    context.log.leave_out_named(reason, uncalled.collect());
    let silent = run.witness.operations.iter().filter(|tool| tool.ran && !run.progress.answered.contains(&tool.name));
    context.log.leave_out_named(GapReason::Stalled, silent.map(|tool| tool.name.text().to_owned()).collect());
    if run.progress.is_partial {
        context.log.leave_out_named(GapReason::Oversized, vec![name.clone()]);
    }
    context.log.note_plug_in(PlugIn {
        kind: PlugInKind::McpServer,
        name: Untrusted::new(name),
        package: owner.package().cloned(),
        protocols: run.progress.protocols.iter().map(|version| Untrusted::new(version).cut(32)).collect(),
        operations: run.witness.operations,
    });
    Ok(())
}

/// One server through all its rounds.
struct Run<'a> {
    server: &'a Server,
    witness: Witness,
    progress: Progress,
    /// The command that has been found to start it.
    job: Option<Job>,
    /// What it printed when it first failed to start.
    words: Option<String>,
}

impl Run<'_> {
    fn round(&mut self, context: &mut DriverContext, round: Round) -> Result<bool> {
        self.progress.begin(round, &self.witness.operations);
        let has_started = match self.job.clone() {
            // A server of the first era may not survive a request of the second.
            Some(job) => {
                (round == Round::Later && self.visit(context, &job, round, true)?.is_ok())
                    || self.visit(context, &job, round, false)?.is_ok()
            }
            None => self.find_command(context)?,
        };
        let Some(job) = self.job.clone().filter(|_| has_started) else { return Ok(false) };
        for _ in 0..MAX_RESTARTS {
            if self.progress.is_through || self.visit(context, &job, round, false)?.is_err() {
                break;
            }
        }
        Ok(true)
    }

    fn find_command(&mut self, context: &mut DriverContext) -> Result<bool> {
        let mut variables = self.server.keys(context);
        let tried = if self.server.is_certain { &ARGUMENTS[..] } else { &ARGUMENTS[..1] };
        for (arguments, command) in tried.iter().flat_map(|it| self.server.commands.iter().map(move |job| (it, job))) {
            let mut job = command.clone();
            if self.server.candidate.interpreter.is_some() {
                job.folder = FOLDER.into();
            }
            job.label = Label::Code(origin_of(&self.server.candidate.owner));
            job.arguments.extend(arguments.iter().map(|&word| word.to_owned()));
            loop {
                job.variables.extend(variables.iter().cloned());
                let Err(words) = self.visit(context, &job, Round::First, false)? else {
                    self.job = Some(job);
                    return Ok(true);
                };
                let wanted = self.server.variables_named_in(context, &words, &job, Path::new(FOLDER));
                self.words.get_or_insert(words);
                if wanted.is_empty() {
                    break;
                }
                variables.extend(wanted);
            }
        }
        Ok(false)
    }

    /// Starts the server once. The inner error is what it printed, if it did not answer.
    fn visit(
        &mut self,
        context: &mut DriverContext,
        job: &Job,
        round: Round,
        is_modern: bool,
    ) -> Result<Result<(), String>> {
        if context.runner.time_left().is_zero() {
            return Ok(Err(String::new()));
        }
        samples::furnish(Path::new(FOLDER))?;
        let (job, origin) = (under_conditions(context, job.clone())?, job.label.origin());
        let visit = Visit { origin, round, is_modern, patience: context.patience(), progress: &mut self.progress };
        let time = context.runner.time_left();
        let (finished, has_answered) =
            converse(context, job, time, &mut self.witness, |channel, witness| visit.make(channel, witness).is_some())?;
        Ok(if has_answered { Ok(()) } else { Err(finished.output) })
    }
}
