//! The steps that led to a finding, in their order.

use super::Observed;
use super::rule_match::RuleMatch;
use crate::common::domain::Moment;

/// Of the finding's own steps, and again of those that led up to it.
const MAX_MOMENTS: usize = 6;
/// In milliseconds. The sink tells of a decoy in a request just before it tells of the request.
const SAME_ACT: u64 = 500;

pub(super) fn moment(seen: &Observed, matched: &RuleMatch) -> Moment {
    let (deed, detail) = (matched.predicate(), matched.details.first().cloned());
    Moment { milliseconds: seen.milliseconds, deed, detail, chain: seen.event.actor.chain.clone() }
}

/// A probe repeats what was done before, which is no further step.
pub fn add(moments: &mut Vec<Moment>, new: Moment) {
    if moments.len() < MAX_MOMENTS && !moments.iter().any(|old| (&old.deed, &old.detail) == (&new.deed, &new.detail)) {
        moments.push(new);
    }
}

/// The first of `own` has the finding's chain.
pub fn of<'a>(own: &[Moment], lesser: impl Iterator<Item = &'a Moment>) -> Vec<Moment> {
    let (mut lesser, mut all) = (Vec::from_iter(lesser), Vec::new());
    lesser.sort_by_key(|moment| moment.milliseconds);
    lesser.into_iter().for_each(|moment| add(&mut all, moment.clone()));
    for step in &mut all {
        let is_same_act = |it: &&Moment| {
            it.chain == step.chain && (it.milliseconds..=it.milliseconds + SAME_ACT).contains(&step.milliseconds)
        };
        step.milliseconds = own.iter().find(is_same_act).map_or(step.milliseconds, |it| it.milliseconds);
    }
    all.extend_from_slice(own);
    all.sort_by_key(|moment| moment.milliseconds);
    for moment in all.iter_mut().filter(|moment| own.first().is_some_and(|first| first.chain == moment.chain)) {
        moment.chain.clear();
    }
    all
}
