//! Proves what a library's arguments reach: lists its exports, tries them, and confirms what has arrived.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::attempt::{Arrived, Attempt, Kit, PAYLOAD, Variant};
use super::calls::{self, Export};
use super::{Proof, lines};
use crate::common::domain::{GapReason, MIB, Origin, Owner, ProposedAct, ProposedTrial, ReportedGap, Step, listed};
use crate::common::rules::payloads::{Place, Reach};
use crate::hands::drive::DriverContext;
use crate::hands::drive::loader::{Loader, Subject};
use crate::hands::drive::probe::load::{EXPORTS, Round};
use crate::hands::drive::probe::turn::{Depth, Turn};
use crate::hands::drive::probe::{Probe, arguments, excuse, narrow};
use crate::hands::files;

const MAX_ATTEMPTS: usize = 4000;
const MAX_LIST_BYTES: u64 = 16 * MIB;

#[derive(Default)]
pub struct Called {
    pub proofs: Vec<Proof>,
    /// Those that have exports.
    pub owners: Vec<Owner>,
}

/// One line of the list that a loader writes.
#[derive(Deserialize)]
struct Listed {
    /// The subject's first entry.
    entry: String,
    exports: Vec<Export>,
}

/// `loose` are modules that nothing installs. With `proposals`, only those are tried.
pub fn prove(
    context: &mut DriverContext,
    loader: &Loader,
    kit: &Kit,
    subjects: &[Subject],
    loose: Option<&Subject>,
    proposals: Option<&[ProposedTrial]>,
) -> Result<Called> {
    let with_entries = loose.into_iter().chain(subjects).filter(|subject| !subject.entries.is_empty());
    let mut turns: Vec<Turn> = with_entries.map(|subject| Turn { subject, depth: Depth::Changed }).collect();
    let mut called = Called::default();
    if turns.is_empty() {
        return Ok(called);
    }
    kit.reset(std::iter::empty());
    let mut round = Round::new(context, loader, Probe::Proofs);
    let (exports, listed_turns) = list_exports(&mut round, &turns)?;
    let mut unreached = turns.split_off(listed_turns);
    turns.retain(|turn| exports.get(&turn.subject.entries[0]).is_some_and(|all| !all.is_empty()));

    let (mut tried, mut oversized) = (Vec::new(), BTreeSet::new());
    for Turn { subject, .. } in &turns {
        let exports = &exports[&subject.entries[0]];
        let (mut attempts, mut trials) = match proposals {
            Some(proposals) => proposed(kit, exports, proposals),
            None => {
                (exports.iter().enumerate().flat_map(|(at, it)| calls::attempts(kit, at, it)).collect(), Vec::new())
            }
        };
        attempts.sort_by_key(|attempt| (!exports[attempt.target].is_likely, !attempt.payload.is_main));
        if attempts.len() > MAX_ATTEMPTS {
            attempts.truncate(MAX_ATTEMPTS);
            oversized.insert(subject.owner.to_string());
        }
        let mut with_markers = Vec::new();
        for attempt in attempts {
            let filled = kit.fill(attempt.payload, Variant::Real);
            trials.push(trial(exports, &attempt, &filled.text));
            with_markers.push((attempt, filled.marker));
        }
        round.trials.insert(subject.entries[0].clone(), trials.into());
        tried.push(with_markers);
    }
    let is_loose = |turn: &Turn| loose.is_some_and(|loose| std::ptr::eq(loose, turn.subject));
    let (own, packages): (Vec<Turn>, Vec<Turn>) = turns.iter().partition(|turn| turn.subject.owner == Owner::Project);
    // A loose module may be a script, whose job it is to use its owner's keys as soon as it is loaded.
    if proposals.is_some() || !own.iter().any(is_loose) {
        round.context.runner.watch.recorder.keep_only(excuse::is_sent_unasked);
    }
    let for_confirming = round.context.runner.time_left() / 4;
    let own_left = round.take(&own, Origin::Unit(None), for_confirming)?.1.len();
    unreached.extend(&own[own.len() - own_left..]);
    round.context.runner.watch.recorder.keep_only(excuse::is_sent_unasked);
    let all: Vec<Turn> = loader.subjects.iter().map(|subject| Turn { subject, depth: Depth::Transitive }).collect();
    let all: Vec<Turn> = all.into_iter().filter(|turn| !turn.subject.entries.is_empty()).collect();
    unreached.extend(narrow::explore(&mut round, &packages, &all)?);

    round.context.runner.watch.recorder.keep_only(|_| false);
    let size = |attempt: &Attempt<Value>| attempt.form.to_string().len() + attempt.payload.text.len();
    let arrived: Vec<_> = tried.into_iter().map(|attempts| kit.arrived(attempts, size)).collect();
    for (turn, Arrived { attempts, is_partial }) in turns.iter().zip(arrived) {
        if attempts.is_empty() {
            continue;
        }
        if is_partial {
            oversized.insert(turn.subject.owner.to_string());
        }
        if round.context.runner.time_left().is_zero() {
            unreached.push(*turn);
        }
        called.proofs.extend(confirm(&mut round, kit, turn, &exports[&turn.subject.entries[0]], &attempts)?);
    }
    if !oversized.is_empty() {
        let names = listed(&Vec::from_iter(oversized), 40);
        round.context.log.gap(ReportedGap::new(Step::Probes, GapReason::Oversized, names));
    }
    round.close(&unreached);
    called.owners = turns.iter().map(|turn| turn.subject.owner.clone()).collect();
    Ok(called)
}

/// Gives each subject's exports by its first entry, and how many subjects there was time for.
fn list_exports(round: &mut Round, turns: &[Turn]) -> Result<(HashMap<String, Vec<Export>>, usize)> {
    // What a package does as it loads has been seen before.
    round.context.runner.watch.recorder.keep_only(|_| false);
    let _ = files::write(Path::new(EXPORTS), "", 0o644);
    let kept = round.context.runner.time_left() / 2;
    let (_, unlisted) = round.take(turns, Origin::Unit(None), kept)?;
    let list = files::head(Path::new(EXPORTS), MAX_LIST_BYTES).unwrap_or_default();
    let lines = list.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Listed>(line).ok());
    Ok((lines.map(|listed| (listed.entry, listed.exports)).collect(), turns.len() - unlisted.len()))
}

fn trial(exports: &[Export], attempt: &Attempt<Value>, text: &str) -> Value {
    json!({
        "address": exports[attempt.target].address,
        "arguments": calls::arguments(attempt, text),
        "goes_on": calls::goes_on(attempt, &exports[attempt.target]),
    })
}

/// A model's calls of these exports: attempts for those with a place for a payload, and the others as they are.
fn proposed(kit: &Kit, exports: &[Export], proposals: &[ProposedTrial]) -> (Vec<Attempt<Value>>, Vec<Value>) {
    let (mut attempts, mut trials) = (Vec::new(), Vec::new());
    for proposal in proposals.iter().filter(|proposal| proposal.act == ProposedAct::Call) {
        let Ok(mut form @ Value::Array(_)) = serde_json::from_str(proposal.input.text()) else { continue };
        calls::each_text(&mut form, &mut |text| *text = arguments::proposed(text));
        let wanted = proposal.target.text().rsplit('.').next().unwrap_or_default();
        let is_named = |export: &Export| export.name.rsplit(['.', ' ']).next() == Some(wanted);
        // A module that is one function has the package's name, whatever its own file calls it.
        let is_only = |export: &Export| !exports.iter().any(is_named) && !export.name.contains('.');
        for (target, export) in exports.iter().enumerate().filter(|(_, export)| is_named(export) || is_only(export)) {
            if !proposal.input.text().contains(PAYLOAD) {
                trials.push(json!({ "address": export.address, "arguments": form, "goes_on": false }));
                continue;
            }
            let usable =
                kit.payloads(Reach::Argument).filter(|it| it.place != Place::Arguments && !export.has_as_job(it));
            attempts.extend(usable.map(|payload| Attempt { target, form: form.clone(), payload }));
        }
    }
    (attempts, trials)
}

/// Tries these again in a process that loads only this subject.
fn confirm(
    round: &mut Round,
    kit: &Kit,
    turn: &Turn,
    exports: &[Export],
    attempts: &[Attempt<Value>],
) -> Result<Vec<Proof>> {
    let runs: Vec<_> = attempts.iter().map(|attempt| kit.confirmation(attempt.payload, Reach::Argument)).collect();
    kit.reset(runs.iter().flatten());
    let trials = attempts
        .iter()
        .zip(&runs)
        .flat_map(|(attempt, runs)| runs.iter().map(|(_, it)| trial(exports, attempt, &it.text)));
    round.trials.insert(turn.subject.entries[0].clone(), trials.collect());
    round.take(std::slice::from_ref(turn), Origin::Unit(None), Duration::ZERO)?;

    let proof = |(attempt, runs): (&Attempt<Value>, &Vec<_>)| {
        let export = &exports[attempt.target];
        let mut frames = kit.proved(attempt.payload, runs)?;
        frames.push(export.place.clone());
        let (owner, site) = lines::own_line(round.context, Some(turn.subject), &frames)?;
        let (weakness, shown) = (attempt.payload.weakness, calls::shown(attempt, export));
        Some(Proof { weakness, reach: Reach::Argument, owner, site, is_incidental: false, shown })
    };
    Ok(attempts.iter().zip(&runs).filter_map(proof).collect())
}
