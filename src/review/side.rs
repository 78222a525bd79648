//! One target on its way through a review: the head, or the base that it is compared with.

use std::sync::Arc;

use super::intake::Taken;
use super::intelligence::{self, Wanted};
use super::ledger::{Census, Ledger};
use super::supply::Supply;
use super::units::{self, Errand};
use super::{Context, reading, registries, triggers};
use crate::advisories::Answer;
use crate::domain::{Ecosystem, Error, Excerpt, Finding, Fingerprint, Host, MAX_UNITS, ScanCoverage, Scanned, Site};
use crate::ecosystem::cap_units;
use crate::gateway::Gateway;
use crate::judge::{Dossier, Intelligence};
use crate::policy::{Policy, Shape};

pub struct Side<'a> {
    context: &'a Context,
    pub taken: Taken,
    pub dossier: Dossier,
    pub ledger: Ledger<'a>,
    pub excerpts: Vec<Excerpt>,
    pub triggers: Vec<Site>,
    pub observed: Vec<Finding>,
}

/// The way out to the registries, once they are settled.
pub struct Outside {
    pub policy: Policy,
    gateway: Arc<Gateway>,
    issuers: Vec<(Ecosystem, Host)>,
}

impl Taken {
    pub fn census(&self) -> Census {
        Census::new(&self.units, self.files_to_read, &self.scanned)
    }

    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        let pages =
            self.scanned.iter().filter_map(|one| if let Scanned::Fingerprints(page) = one { Some(page) } else { None });
        pages.flatten().cloned().collect()
    }
}

impl<'a> Side<'a> {
    /// `census` is that of the whole target, from before a base took units out.
    pub fn new(context: &'a Context, mut taken: Taken, census: Census) -> Self {
        taken.shortfalls.extend(cap_units(&mut taken.units, MAX_UNITS));
        let mut dossier = Dossier::new(&taken.units, taken.package.clone(), taken.reviewed.digest.clone());
        let mut ledger = Ledger::new(&context.policy.required, context.policy.probes, &taken.units, census);
        let (excerpts, triggers) = (reading::excerpts(&mut taken.scanned), triggers::sites(&taken.scanned));
        let unread = dossier.add(None, std::mem::take(&mut taken.scanned));
        if taken.reviewed.working_files {
            taken.reviewed.digest = dossier.digest_of_target();
        }
        taken.shortfalls.drain(..).chain(unread).for_each(|shortfall| ledger.gap(None, shortfall));
        Self { context, taken, dossier, ledger, excerpts, triggers, observed: Vec::new() }
    }

    pub async fn settle(&self, mut policy: Policy, supply: &mut Supply<'a>) -> Result<Outside, Error> {
        let (context, to_run) =
            (self.context, self.taken.units.iter().filter(|_| !policy.static_only).collect::<Vec<_>>());
        let units = to_run.into_iter().map(|unit| (unit.ecosystem, context.policy.cells.shape_for(unit)));
        registries::settle(context, &mut policy, units, Some(supply)).await?;
        let named = self.dossier.registry_packages().0.into_iter().map(|package| (package.ecosystem, Shape::default()));
        registries::settle(context, &mut policy, named, None).await?;
        let issuers =
            policy.registries.iter().filter_map(|it| Some((it.ecosystem, Host::lossy(it.source.url.host_str()?))));
        Ok(Outside { gateway: Arc::new(context.gateway(&policy)), issuers: issuers.collect(), policy })
    }

    /// Runs its units, and then its auto-run hooks.
    pub async fn run(&mut self, outside: &Outside, supply: &mut Supply<'a>, errand: Errand<'_>) {
        let Self { context, taken, dossier, ledger, triggers, .. } = self;
        let shared = (outside.gateway.clone(), outside.issuers.clone(), errand);
        self.observed = units::review_all(context, taken, supply, shared, dossier, ledger).await;
        self.observed.extend(triggers::run(context, (taken, triggers), (supply, &outside.issuers), ledger).await);
    }

    /// `early` is what was learned while the units ran.
    pub async fn look_up(
        &mut self,
        outside: &Outside,
        wanted: Wanted<'_>,
        early: Answer,
    ) -> (Intelligence, ScanCoverage) {
        let (static_only, source) = (outside.policy.static_only, self.taken.compared_with.clone());
        let mut scan = ScanCoverage { static_only, source, ..self.dossier.coverage() };
        let asked = (&outside.policy, &*outside.gateway);
        let known =
            intelligence::gather(self.context, asked, &self.dossier, wanted, early, &mut scan, &mut self.ledger).await;
        (known, scan)
    }

    pub fn judge(&mut self, known: &Intelligence) -> Vec<Finding> {
        self.dossier.judge(known, std::mem::take(&mut self.observed))
    }
}
