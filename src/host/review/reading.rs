//! Gives slices of code to the reader, the most urgent first, for as long as the budget lasts.

use std::time::Instant;

use super::context::Context;
use crate::common::domain::{Action, Excerpt, Scanned};
use crate::host::brain::{
    Answer, Purpose, {self},
};

/// Takes the slices out of what a cell has read.
pub fn excerpts(scanned: &mut Vec<Scanned>) -> Vec<Excerpt> {
    let taken = scanned.extract_if(.., |one| matches!(one, Scanned::Excerpt(_)));
    taken.filter_map(|one| if let Scanned::Excerpt(excerpt) = one { Some(excerpt) } else { None }).collect()
}

/// Each slice that was read, with its answer.
pub async fn read_target(context: &Context, excerpts: Vec<Excerpt>) -> Vec<(Excerpt, Answer)> {
    let mut gate = context.gate(None);
    // Without a permit there is no time, and each file is named as unread.
    let time = context.decide(&mut gate, Action::ReadTarget, 0).map(|permit| permit.time()).unwrap_or_default();
    read(context, excerpts, Purpose::Target, Instant::now() + time).await
}

pub async fn read(
    context: &Context,
    mut excerpts: Vec<Excerpt>,
    purpose: Purpose,
    deadline: Instant,
) -> Vec<(Excerpt, Answer)> {
    let Some(model) = &context.model else { return Vec::new() };
    excerpts.sort_by_key(|excerpt| excerpt.urgency);
    let (count, mut found) = (excerpts.len(), Vec::new());
    for (number, excerpt) in (1..).zip(excerpts) {
        context.progress(&format!("The model reads slice {number} of {count}"));
        match brain::read(model, &excerpt, purpose, deadline).await {
            Ok(answer) => found.push((excerpt, answer)),
            Err(_) => {
                let owner = excerpt.package.as_ref().map(|package| format!(" of {package}")).unwrap_or_default();
                model.leave_unread(excerpt.path.printable() + &owner);
            }
        }
    }
    found
}
