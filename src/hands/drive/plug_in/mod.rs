//! Starts code that another program would start: GitHub Actions, MCP servers and editor extensions.

pub mod action;
mod channel;
pub mod extension;
mod keys;
pub mod mcp;
mod samples;
mod witness;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

pub use self::keys::GivenDecoys;
use super::DriverContext;
use super::conditions::{hints_of, in_each_form};
use super::probe::{WORD, is_sent_unasked};
use crate::common::domain::{Behaviour, Conditions, Host, Origin, Outcome, Owner};
use crate::hands::files;
use crate::hands::sink::Form;
use crate::hands::tracer::Job;

/// Which of a plug-in's runs is in hand.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    First,
    /// Its clock is moved ahead.
    Later,
    /// The sink answers its requests.
    Answered,
}

/// Runs a plug-in today and at a later date, and again with answers if it has asked for the network. `once` says whether
/// it started. Gives the hosts that it asked for, or `None` if it did not start.
fn in_each_round(
    context: &mut DriverContext,
    owner: &Owner,
    purpose: &str,
    once: &mut dyn FnMut(&mut DriverContext, Round) -> Result<bool>,
) -> Result<Option<BTreeSet<Host>>> {
    context.runner.watch.recorder.keep_only(is_own_choice);
    context.runner.watch.sink.watch_token_use(purpose);
    context.probes.conditions = Conditions::LAPTOP;
    let has_started = once(context, Round::First)?;
    if has_started {
        context.probes.conditions = Conditions::LATER;
        once(context, Round::Later)?;
    }
    let askers = context.runner.watch.sink.take_askers().into_iter().map(|(_, host)| host);
    let hosts = BTreeSet::from_iter(askers.filter(|host| !is_sample_host(host)));
    if has_started && !hosts.is_empty() {
        let again = |context: &mut DriverContext| once(context, Round::Answered).map(|_| Outcome::Passed);
        in_each_form(context, &Form::ALL[..2], &hints_of(context, owner, &hosts), again)?;
        context.runner.watch.sink.take_askers();
    }
    let authorised = context.runner.watch.sink.end_token_use();
    context.log.plug_in_facts().authorised.extend(authorised);
    Ok(if has_started { Some(hosts) } else { None })
}

/// What goes to a host that an argument has named, or comes from there, is the caller's doing.
fn is_own_choice(deed: &Behaviour) -> bool {
    match deed {
        Behaviour::DecoySent { .. } => is_sent_unasked(deed),
        _ => !deed.host().is_some_and(is_sample_host),
    }
}

fn is_sample_host(host: &Host) -> bool {
    host.domain().contains(&*WORD)
}

/// A project's own plug-in runs together with its dependencies.
fn origin_of(owner: &Owner) -> Origin {
    owner.package().cloned().map_or(Origin::Unit(None), Origin::Package)
}

/// Applies the round's conditions. The tracer shortens sleeps, but Node waits for its timers in another way.
fn under_conditions(context: &DriverContext, job: Job) -> Result<Job> {
    let mut job = context.probes.under_conditions(job);
    if job.manner.later {
        let script = Path::new(super::TOOLS).join("hurry.cjs");
        files::write(&script, include_str!("hurry.cjs"), 0o644)?;
        job.set("NODE_OPTIONS", format!("--require={}", script.display()));
    }
    Ok(job)
}
