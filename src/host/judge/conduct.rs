//! What each package was seen to use, and the hosts that were asked for.

use std::collections::BTreeSet;

use super::classify::Context;
use super::{Case, Observed, dedup, helpers};
use crate::common::domain::{Asker, Behaviour, Capability, Conduct, Contact, Event, Host, Origin, Owner, Phase};
use crate::common::wire::MIRROR_HOST;

#[derive(Default)]
pub struct Witnessed {
    pub conduct: BTreeSet<Conduct>,
    pub contacts: BTreeSet<Contact>,
}

/// `hooks` are those that started, and `fetched_from` the hosts that the gateway served to the package manager.
pub fn witness(case: &Case, hooks: &[Owner], fetched_from: &BTreeSet<Host>) -> Witnessed {
    let case = &Case { events: &helpers::with_downloads_credited(case), ..*case };
    let (mut seen, context) = (Witnessed::default(), Context::new(case, &[]));
    let registry = case.issuers.iter().find(|(ecosystem, _)| Some(*ecosystem) == case.ecosystem).map(|(_, host)| host);
    let real = |host: &Host| match registry {
        Some(registry) if host.as_str() == MIRROR_HOST => registry.clone(),
        _ => host.clone(),
    };
    let fetched = |host| Contact { host: real(host), served: true, asker: Asker::Manager, phase: Phase::Fetch };
    seen.contacts.extend(fetched_from.iter().map(fetched));
    seen.conduct
        .extend(hooks.iter().map(|owner| Conduct { package: owner.package().cloned(), capability: Capability::Hooks }));

    let blamed = dedup::without_duplicates(case);
    // A duplicate can be for another name under the same domain.
    let named: BTreeSet<&Host> = blamed.iter().filter_map(|it| it.event.behaviour.host()).collect();
    let others = case.events.iter().filter(|it| it.event.behaviour.host().is_some_and(|host| !named.contains(host)));
    for Observed { phase, event: event @ Event { actor, behaviour }, .. } in blamed.iter().copied().chain(others) {
        if let Some(host) = behaviour.host() {
            let served = matches!(behaviour, Behaviour::Downloaded { .. });
            seen.contacts.insert(Contact { host: real(host), served, asker: asker(&actor.origin), phase: *phase });
        }
        let capabilities: &[Capability] = match behaviour {
            _ if !event.is_foreign() => &[],
            Behaviour::DecoyRead(decoy) if context.unexplained(*decoy, actor).is_none() => &[],
            Behaviour::DecoyRead(_) | Behaviour::DecoyPrinted(_) | Behaviour::DecoyShown { .. } => {
                &[Capability::Credentials]
            }
            Behaviour::Tool { .. } => &[],
            Behaviour::DecoySent { .. } | Behaviour::TokenAbused { .. } => {
                &[Capability::Credentials, Capability::Network]
            }
            Behaviour::RanDownload { .. } => &[Capability::Network, Capability::Eval],
            Behaviour::Network { .. } | Behaviour::Downloaded { .. } | Behaviour::Upload { .. } => {
                &[Capability::Network]
            }
            Behaviour::Command(_) | Behaviour::Outlived => &[Capability::Processes],
            Behaviour::File { .. } | Behaviour::Memory { .. } | Behaviour::Page(_) | Behaviour::Flooded => &[],
        };
        let package = actor.origin.package();
        seen.conduct.extend(capabilities.iter().map(|&capability| Conduct { package: package.cloned(), capability }));
    }
    // The look-up of a host that was then served is no attempt of its own.
    let served: BTreeSet<Contact> = seen.contacts.iter().filter(|it| it.served).cloned().collect();
    seen.contacts.retain(|it| it.served || !served.contains(&Contact { served: true, ..it.clone() }));
    seen
}

fn asker(origin: &Origin) -> Asker {
    match (origin, origin.package()) {
        (_, Some(package)) => Asker::Package(package.clone()),
        (Origin::Manager, _) => Asker::Manager,
        (Origin::Project(_), _) => Asker::Project,
        _ => Asker::Unit,
    }
}
