//! Runs the units, several at once and each in a cell of its own. What came of them is entered in their
//! order, so the report does not depend on which ended first.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::StreamExt;
use tokio::sync::Mutex;

use super::intake::Taken;
use super::ledger::Ledger;
use super::runner::{self, Seen};
use super::supply::Supply;
use super::{Context, room};
use crate::domain::{Ecosystem, Finding, Host, PackageId, Step, UnitId};
use crate::gateway::Gateway;
use crate::judge::Dossier;

/// Why the units are run.
#[derive(Clone, Copy)]
pub enum Errand<'a> {
    /// With the releases that the base names, if there is one.
    Review(Option<&'a BTreeSet<PackageId>>),
    /// To learn what the base does, each unit up to its own step. No model takes part.
    Compare(&'a BTreeMap<UnitId, Step>),
}

/// What the units of one review share.
pub struct Crew<'a, 'b> {
    pub context: &'a Context,
    pub taken: &'b Taken,
    pub supply: Mutex<&'b mut Supply<'a>>,
    pub gateway: Arc<Gateway>,
    pub issuers: Vec<(Ecosystem, Host)>,
    pub errand: Errand<'b>,
    jobs: usize,
    unstarted: Cell<usize>,
}

impl Crew<'_, '_> {
    /// Whether a package is not the base's. Without a base, none is singled out.
    pub fn is_changed(&self, package: &PackageId) -> Option<bool> {
        if let Errand::Review(Some(known)) = self.errand { Some(!known.contains(package)) } else { None }
    }

    /// How many more units each job has before it.
    pub fn waiting(&self) -> usize {
        self.unstarted.get().div_ceil(self.jobs)
    }
}

pub async fn review_all<'a>(
    context: &'a Context,
    taken: &Taken,
    supply: &mut Supply<'a>,
    (gateway, issuers, errand): (Arc<Gateway>, Vec<(Ecosystem, Host)>, Errand<'_>),
    dossier: &mut Dossier,
    ledger: &mut Ledger<'_>,
) -> Vec<Finding> {
    let is_wanted = |(id, _): &(UnitId, _)| !matches!(errand, Errand::Compare(steps) if !steps.contains_key(id));
    let units: Vec<_> = (0..).map(UnitId).zip(&taken.units).filter(is_wanted).collect();
    let jobs = if units.len() > 1 { room::jobs(context.policy.jobs, &context.policy.limits) } else { 1 };
    let unstarted = Cell::new(units.len());
    let crew = &Crew { context, taken, supply: Mutex::new(supply), gateway, issuers, errand, jobs, unstarted };
    let start = |(id, unit)| {
        crew.unstarted.update(|left| left - 1);
        async move { (id, runner::review(crew, id, unit).await) }
    };
    let all: BTreeMap<UnitId, Seen> =
        futures_util::stream::iter(units).map(start).buffer_unordered(jobs).collect().await;

    let mut findings = Vec::new();
    for (id, mut seen) in all {
        if let Some(inventory) = seen.inventory.clone() {
            let stand_ins = dossier.add_resolved(id, inventory, &seen.gaps);
            seen.gaps.extend(stand_ins);
        }
        ledger.enter(id, &taken.units[usize::from(id.0)], &seen);
        dossier.add(Some(id), seen.scanned);
        ledger.witness(seen.witnessed);
        findings.extend(seen.findings);
    }
    findings
}
