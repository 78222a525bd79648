//! A probe sees one deed many times: among all packages, in each package that loads the culprit, and in every later
//! probe. Only the sight that blames best is judged.

use std::collections::{HashMap, HashSet};

use super::classify::Context;
use super::{Case, Observed};
use crate::domain::{Behaviour, Origin, PackageId, Phase};

pub fn without_echoes<'a>(case: &Case<'a>) -> Vec<&'a Observed> {
    let mut doers: HashMap<Behaviour, HashSet<(Phase, &PackageId)>> = HashMap::new();
    let context = Context::new(case, &[]);
    for Observed { phase, event, .. } in case.events {
        // What is ordinary in one place explains nothing in another.
        if let Origin::Package(package) = &event.actor.origin
            && context.classify(*phase, event).is_some()
        {
            doers.entry(event.behaviour.gist()).or_default().insert((*phase, package));
        }
    }
    let is_echo = |seen: &Observed| {
        let mut doers = doers.get(&seen.event.behaviour.gist()).into_iter().flatten();
        doers.any(|&(phase, doer)| explains(case, (phase, doer), seen))
    };
    case.events.iter().filter(|seen| !is_echo(seen)).collect()
}

/// An earlier phase is judged no more mildly than a later one. What a package does when it is only loaded is not the
/// doing of the tests that load it.
fn explains(case: &Case, (phase, doer): (Phase, &PackageId), seen: &Observed) -> bool {
    let is_probed = (Phase::Import..=seen.phase).contains(&phase);
    match &seen.event.actor.origin {
        Origin::Unit(_) if seen.phase == Phase::Test => matches!(phase, Phase::Import | Phase::Call),
        _ if seen.phase < Phase::Import => false,
        Origin::Package(own) if own == doer => phase < seen.phase,
        Origin::Package(own) => is_probed && case.needs(own, doer) && !case.needs(doer, own),
        Origin::Among(likeliest) => is_probed || (likeliest.as_ref() == Some(doer) && phase < seen.phase),
        _ => is_probed,
    }
}
