//! A hook may call a helper by name, such as `node-pre-gyp`, and get the program of a package that it does not depend
//! on. The cell then names that package first, since it may have planted the program. If all that the program does is
//! to download, it is doing its job, and the download is the hook's.

use std::collections::HashSet;

use super::classify::Context;
use super::{Case, Observed};
use crate::common::domain::{Behaviour, Origin};
use crate::common::rules::RuleId;

/// The case's events, with the hook's package first wherever a helper only downloaded for it.
pub fn with_downloads_credited(case: &Case) -> Vec<Observed> {
    let mut events = case.events.to_vec();
    // Elsewhere, the packages that share a process are macros or start-up files, and none works for another.
    if !case.ecosystem.is_some_and(|it| it.facts().hooks_call_helpers) {
        return events;
    }
    let context = Context::new(case, &[]);
    let is_part_of_download = |seen: &Observed| match &seen.event.behaviour {
        Behaviour::Network { request: Some(request), .. } if !request.expose().starts_with("GET ") => false,
        _ => context.classify(seen).is_none_or(|matched| {
            matches!(
                matched.rule,
                RuleId::RunNetworkAttempt
                    | RuleId::RunAllowedDownload
                    | RuleId::RunDownloadStarted
                    | RuleId::RunPackageSettingsRead
            )
        }),
    };
    let did_more: HashSet<&Origin> =
        case.events.iter().filter(|seen| !is_part_of_download(seen)).map(|seen| &seen.event.actor.origin).collect();
    for seen in &mut events {
        let origin = &mut seen.event.actor.origin;
        if !did_more.contains(&*origin)
            && let Origin::Shared(candidates) = origin
        {
            candidates.reverse();
        }
    }
    events
}
