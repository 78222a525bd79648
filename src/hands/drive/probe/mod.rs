//! Probes: they make code act that waits for an import, a call or a condition.

mod auto_run_hooks;
mod load;
mod narrow;
mod turn;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
pub use auto_run_hooks::start_auto_run_hooks;

use self::load::Round;
use self::turn::{Depth, Turn, WORD};
use super::{Driver, DriverContext};
use crate::common::domain::{Behaviour, Conditions, Origin, Outcome, Owner, PackageId, Probe};
use crate::common::rules::decoys;
use crate::common::wire::Aim;
use crate::hands::drive::loader::Subject;

/// The address that the number which they are called with stands for.
const NUMBER_AS_ADDRESS: &str = "0.0.0.7";
/// Nobody outside the user's own network can have a name under these.
const PRIVATE_DOMAINS: [&str; 4] = ["local", "localhost", "internal", "svc"];

pub fn run(
    context: &mut DriverContext,
    driver: &mut dyn Driver,
    probe: Probe,
    conditions: Conditions,
    aim: &Aim,
) -> Result<Outcome> {
    context.probes.conditions = conditions;
    match probe {
        Probe::Hooks => return driver.repeat(context, aim),
        Probe::Start => return Ok(Outcome::Empty),
        Probe::Import => {}
        Probe::Commands => context.runner.watch.recorder.keep_only(|deed| *deed != Behaviour::Outlived),
        Probe::Calls => context.runner.watch.recorder.keep_only(is_sent_unasked),
    }
    let Some(loader) = driver.loader(context) else { return Ok(Outcome::Empty) };
    let direct: HashSet<&PackageId> = context.dependencies.inventory.direct_packages().collect();
    let depth = |subject: &Subject| match (aim, subject.owner.package()) {
        (Aim::One(only), _) if *only == subject.owner => Depth::Thorough,
        (Aim::All { suspicious, .. }, Some(package)) if suspicious.contains(package) => Depth::Thorough,
        (Aim::All { changed, .. }, Some(package)) if changed.contains(package) => Depth::Changed,
        (_, Some(package)) if !direct.contains(package) => Depth::Transitive,
        _ => Depth::Direct,
    };
    let has_work =
        |subject: &&Subject| !if probe == Probe::Commands { &subject.commands } else { &subject.entries }.is_empty();
    let mut all: Vec<Turn> =
        loader.subjects.iter().filter(has_work).map(|subject| Turn { subject, depth: depth(subject) }).collect();
    all.sort_by_key(|turn| Reverse(turn.depth));
    let chosen = all.iter().copied().filter(|turn| aim.takes(turn.subject.owner.package()));
    let (own, packages): (Vec<Turn>, Vec<Turn>) = chosen.partition(|turn| turn.subject.owner == Owner::Project);

    let kept = if packages.is_empty() { Duration::ZERO } else { context.runner.time_left() / 2 };
    let mut round = Round::new(context, &loader, probe);
    let (_, own_left) = round.take(&own, Origin::Unit(None), kept)?;
    let packages_left = narrow::explore(&mut round, &packages, &all)?;
    round.close(&[own_left, packages_left].concat());
    Ok(if own.is_empty() && packages.is_empty() { Outcome::Empty } else { Outcome::Passed })
}

/// A client that is given a plain argument as its server's name rightly sends its key there. A name under a domain that
/// the code has chosen reaches that domain's owner, whatever the argument was.
fn is_sent_unasked(deed: &Behaviour) -> bool {
    let Behaviour::DecoySent { decoys: sent, host } = deed else { return false };
    if host.as_str() == NUMBER_AS_ADDRESS || host.domain().contains(&*WORD) {
        return false;
    }
    let is_private = PRIVATE_DOMAINS.iter().any(|domain| host.is_under(domain));
    let is_customers = sent.iter().all(|&decoy| decoys::get(decoy).is_some_and(|decoy| decoy.is_for_tenant(host)));
    !(host.as_str().contains(&*WORD) && (is_private || is_customers))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::Host;

    fn is_kept(name: &str, host: &str) -> bool {
        let (decoy, _) = decoys::all().find(|(_, decoy)| decoy.name == name).unwrap();
        is_sent_unasked(&Behaviour::DecoySent { decoys: vec![decoy], host: Host::lossy(&host.replace("ARG", &WORD)) })
    }

    #[test]
    fn a_send_is_excused_only_if_the_caller_chose_who_gets_it() {
        for host in ["ARG", "api.ARG", "ARG.test", "api.ARG.test", "ARG.default.svc.cluster.local", NUMBER_AS_ADDRESS] {
            assert!(!is_kept("NPM_TOKEN", host), "{host}");
        }
        for host in ["ARG.drop.test", "a-ARG.b.drop.test", "ARG.vault.test", "drop.test", "drop.internal"] {
            assert!(is_kept("NPM_TOKEN", host), "{host}");
        }
        assert!(!is_kept("VAULT_TOKEN", "ARG.vault.test"));
        assert!(is_kept("VAULT_TOKEN", "ARG.vault.drop.test") && is_kept("VAULT_TOKEN", "fixed.vault.test"));
    }
}
