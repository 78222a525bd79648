//! Proves ordinary vulnerabilities. Exports are called, and the application's server is sent requests, with harmless
//! markers. What the tracer sees arrive is tried again in a new process, beside a control without the special
//! characters.

mod attempt;
mod calls;
mod exports;
mod http;
mod launch;
mod lines;
mod requests;
mod server;

use std::collections::BTreeSet;

use anyhow::Result;

use self::attempt::Kit;
pub(super) use self::attempt::give_markers;
use crate::common::domain::{Conditions, Outcome, Owner, Scanned, Site, StaticMatch};
use crate::common::rules::Weakness;
use crate::common::rules::payloads::Reach;
use crate::common::wire::ProofOrder;
use crate::hands::drive::loader::{Program, Subject};
use crate::hands::drive::{Driver, DriverContext};

struct Proof {
    weakness: Weakness,
    reach: Reach,
    /// Whose file the line is in.
    owner: Owner,
    site: Site,
    /// The line is in an example, a test or tooling.
    is_incidental: bool,
    /// The call or the request that shows it.
    shown: String,
}

pub fn run(context: &mut DriverContext, driver: &dyn Driver, order: &ProofOrder) -> Result<Outcome> {
    context.probes.conditions = Conditions::LAPTOP;
    let kit = Kit::new(context, order.ecosystem);
    let loader = driver.loader(context).filter(|loader| matches!(loader.program, Program::Script(_)));
    let is_chosen = |subject: &&Subject| {
        subject.owner == order.target
            || subject.owner.package().is_some_and(|package| order.dependencies.contains(package))
            || (order.target == Owner::Project && lines::is_in_project(&subject.folder))
    };
    let mut subjects: Vec<Subject> = loader.iter().flat_map(|it| &it.subjects).filter(is_chosen).cloned().collect();
    subjects.sort_by_key(|subject| subject.owner != order.target);
    let own = subjects.iter().find(|subject| subject.owner == order.target).cloned();

    let half = context.runner.time_left() / 2;
    let code = server::Installed { own: own.as_ref(), all: loader.as_ref().map_or(&[], |loader| &loader.subjects) };
    let served = context.within(half, |context| server::prove(context, driver, &kit, order, code))?;
    let (has_server, mut proofs) = (served.is_some(), served.unwrap_or_default());
    let mut probed = BTreeSet::from_iter(has_server.then(|| order.target.clone()));
    if let Some(loader) = &loader {
        let loose = if own.is_none() && order.target == Owner::Project { driver.loose_modules(context) } else { None };
        let called = exports::prove(context, loader, &kit, &subjects, loose.as_ref(), order.proposals.as_deref())?;
        proofs.extend(called.proofs);
        probed.extend(called.owners);
    }
    context.log.set_probed(u32::try_from(probed.len()).unwrap_or(u32::MAX));

    // One line is one finding. A request comes first, and then the gravest weakness.
    proofs.sort_by_key(|proof| (proof.is_incidental, proof.reach != Reach::Request, proof.weakness, proof.shown.len()));
    let mut told = BTreeSet::new();
    for Proof { weakness, reach, owner, site, is_incidental, shown } in proofs {
        let is_new = told.insert((owner.clone(), site.file.clone(), site.line));
        let Some(rule) = reach.rule(weakness).filter(|_| is_new) else { continue };
        let line = site.snippet.text().trim().to_owned();
        let found = StaticMatch {
            package: owner.package().cloned(),
            incidental: is_incidental,
            ..StaticMatch::new(rule, site)
        };
        context.report(Scanned::StaticMatch(found.about(&line).showing(shown)));
    }
    Ok(if probed.is_empty() { Outcome::Empty } else { Outcome::Passed })
}
