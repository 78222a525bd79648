//! A probe sees one deed many times: among all packages, in each package that loads the culprit, and in every later
//! probe. Only the sight that blames best is judged.

use std::collections::{HashMap, HashSet};

use super::classify::Context;
use super::{Case, Observed};
use crate::common::domain::{Behaviour, Origin, PackageId, Phase};

pub fn without_duplicates<'a>(case: &Case<'a>) -> Vec<&'a Observed> {
    let mut doers: HashMap<Behaviour, HashSet<(Phase, &PackageId)>> = HashMap::new();
    let mut requested = HashSet::new();
    let context = Context::new(case, &[]);
    for seen @ Observed { phase, event, .. } in case.events {
        // What is ordinary in one place explains nothing in another.
        if let Origin::Package(package) = &event.actor.origin
            && context.classify(seen).is_some()
        {
            doers.entry(event.behaviour.dedup_key()).or_default().insert((*phase, package));
        }
        if let (Origin::Among(Some(_)), Behaviour::Network { host, request: Some(_) }) =
            (&event.actor.origin, &event.behaviour)
        {
            requested.insert((*phase, host));
        }
    }
    let is_duplicate = |seen: &Observed| {
        let mut doers = doers.get(&seen.event.behaviour.dedup_key()).into_iter().flatten();
        // A name is looked up on another thread, in whichever turn has come by then. The request is made in its own.
        let is_lookup = matches!(
            (&seen.event.actor.origin, &seen.event.behaviour),
            (Origin::Among(_), Behaviour::Network { host, request: None }) if requested.contains(&(seen.phase, host))
        );
        is_lookup || doers.any(|&(phase, doer)| explains(case, phase, doer, seen))
    };
    case.events.iter().filter(|seen| !is_duplicate(seen)).collect()
}

/// Whether what `doer` did in `phase` makes `seen` a duplicate. Dropping the later one is safe, since the earlier
/// phase's level is at least as high.
///
/// What a package does when it is only loaded is not the
/// doing of the tests that load it.
fn explains(case: &Case, phase: Phase, doer: &PackageId, seen: &Observed) -> bool {
    let is_probed = phase.is_probe() && !seen.phase.precedes(phase);
    match &seen.event.actor.origin {
        Origin::Unit(_) if seen.phase == Phase::Test => matches!(phase, Phase::Import | Phase::Call),
        _ if !seen.phase.is_probe() => false,
        Origin::Package(own) if own == doer => phase.precedes(seen.phase),
        Origin::Package(own) => is_probed && case.needs(own, doer) && !case.needs(doer, own),
        Origin::Among(likeliest) => is_probed || (likeliest.as_ref() == Some(doer) && phase.precedes(seen.phase)),
        _ => is_probed,
    }
}
