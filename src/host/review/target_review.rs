//! One target on its way through a review: the head, or the base that it is compared with.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::task::block_in_place;

use super::cell_pool::CellPool;
use super::context::Context;
use super::coverage::{Census, CoverageTracker};
use super::intake::IntakeResult;
use super::package_intel::{
    Wanted, {self},
};
use super::proposals::Proposed;
use super::registries::RegistryAccess;
use super::runner::{RunPurpose, UnitScheduler};
use super::units::{self};
use super::{reading, registries, scanners};
use crate::common::domain::{
    Error, Excerpt, Finding, Fingerprint, GapReason, MAX_UNITS, Phase, ReportedGap, ScanCoverage, Scanned, ScannerName,
    Site, Step, UnitId, Untrusted,
};
use crate::common::ecosystem::cap_units;
use crate::host::advisories::Answer;
use crate::host::judge::{self, PackageIntel, ScanEvidence};
use crate::host::policy::{Scanner, Shape, Sources};

pub struct TargetReview<'a> {
    context: &'a Arc<Context>,
    pub intake: IntakeResult,
    pub evidence: ScanEvidence,
    pub tracker: CoverageTracker<'a>,
    pub excerpts: Vec<Excerpt>,
    pub auto_run_hooks: Vec<Site>,
    pub observed: Vec<Finding>,
    /// What the reader would try, and after that has been tried, only what has found something.
    pub proposed: BTreeMap<UnitId, Proposed>,
    /// The scanners that have findings among those.
    pub reporting_scanners: Vec<ScannerName>,
    /// The manifests of the units that were not fetched, since an earlier review had recorded that.
    pub recalled_units: Vec<Untrusted>,
}

impl IntakeResult {
    pub fn census(&self) -> Census {
        Census::new(&self.units, self.files_to_read, &self.scanned)
    }

    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        let pages =
            self.scanned.iter().filter_map(|one| if let Scanned::Fingerprints(page) = one { Some(page) } else { None });
        pages.flatten().cloned().collect()
    }
}

impl<'a> TargetReview<'a> {
    /// `census` is that of the whole target, from before a base took units out.
    pub fn new(context: &'a Arc<Context>, mut intake: IntakeResult, census: Census) -> Self {
        intake.reported_gaps.extend(cap_units(&mut intake.units, MAX_UNITS));
        let mut evidence = ScanEvidence::new(&intake.units, intake.package.clone(), intake.reviewed.digest.clone());
        let mut tracker = CoverageTracker::new(&context.policy.required, context.policy.probes, &intake.units, census);
        let (excerpts, auto_run_hooks) = (reading::excerpts(&mut intake.scanned), auto_run_hook_sites(&intake.scanned));
        let unread = evidence.add(None, std::mem::take(&mut intake.scanned));
        if intake.reviewed.working_files {
            intake.reviewed.digest = evidence.digest_of_target();
        }
        intake.reported_gaps.drain(..).chain(unread).for_each(|reported_gap| tracker.gap(None, reported_gap));
        Self {
            context,
            intake,
            evidence,
            tracker,
            excerpts,
            auto_run_hooks,
            observed: Vec::new(),
            proposed: BTreeMap::new(),
            reporting_scanners: Vec::new(),
            recalled_units: Vec::new(),
        }
    }

    /// Finds a registry for each ecosystem that it has a unit or a package of.
    pub async fn settle(&self, mut sources: Sources, pool: &CellPool) -> Result<RegistryAccess, Error> {
        let context = self.context;
        if !context.settings.static_only {
            let units =
                self.intake.units.iter().map(|unit| (unit.ecosystem, context.policy.cells.shape_for(unit))).collect();
            registries::settle(context, &mut sources, units, Some(pool)).await?;
        }
        let named = self
            .evidence
            .registry_packages()
            .0
            .into_iter()
            .map(|package| (package.ecosystem, Shape::default()))
            .collect();
        registries::settle(context, &mut sources, named, None).await?;
        Ok(RegistryAccess::new(context, sources))
    }

    /// Runs its units, and then its auto-run hooks.
    pub async fn run(&mut self, access: &RegistryAccess, pool: &Arc<CellPool>, purpose: RunPurpose) {
        let scheduler = UnitScheduler::new(self.context, pool, access, &self.intake, purpose);
        for (id, mut seen) in units::run_projects(&scheduler, &self.intake.units).await {
            block_in_place(|| {
                if let Some(inventory) = seen.inventory.clone() {
                    let stand_ins = self.evidence.add_resolved(id, inventory, &seen.gaps);
                    seen.gaps.extend(stand_ins);
                }
                let unit = &self.intake.units[usize::from(id.0)];
                if seen.is_recalled {
                    self.recalled_units.push(unit.site.path.clone());
                } else {
                    self.tracker.enter(id, unit, &seen);
                }
                self.evidence.add(Some(id), seen.scanned);
                self.tracker.witness(seen.witnessed);
                self.observed.extend(seen.findings);
                self.proposed.insert(id, seen.proposed);
            });
        }
        if self.auto_run_hooks.is_empty() {
            return;
        }
        // They get a cell of their own, as in a fresh clone: they may well delete what a unit has installed.
        let seen = units::start_auto_run_hooks(&scheduler, self.auto_run_hooks.clone()).await;
        self.tracker.enter_auto_run(&seen);
        self.tracker.witness(seen.witnessed);
        self.observed.extend(seen.findings);
    }

    /// Has the reader read the target's slices.
    pub async fn read(&mut self) {
        for (excerpt, answer) in reading::read_target(self.context, std::mem::take(&mut self.excerpts)).await {
            let concerns = answer.concerns.into_iter().map(|concern| judge::of_concern(&excerpt, concern));
            self.evidence.add(None, concerns.map(Scanned::StaticMatch).collect());
            if let Some(unit) = self.evidence.unit_running(&excerpt.path) {
                self.proposed.entry(unit).or_default().add(None, answer.proposals);
            }
        }
    }

    /// Tries what the reader has proposed. That can only add findings, and its gaps are all the model's.
    pub async fn try_proposals(&mut self, access: &RegistryAccess, pool: &Arc<CellPool>) {
        self.proposed.retain(|_, of_unit| !of_unit.proposals.is_empty());
        let purpose = RunPurpose::Propose(self.proposed.clone());
        let scheduler = UnitScheduler::new(self.context, pool, access, &self.intake, purpose);
        for (id, mut seen) in units::run_projects(&scheduler, &self.intake.units).await {
            self.tracker.enter_proposals(id, &seen);
            seen.scanned.retain(|one| matches!(one, Scanned::StaticMatch(it) if judge::is_proof(it)));
            let is_new =
                |new: &Finding| !self.observed.iter().any(|old| (&old.id, &old.package) == (&new.id, &new.package));
            seen.findings.retain(|finding| finding.phase == Phase::Call && is_new(finding));
            if seen.scanned.is_empty() && seen.findings.is_empty() {
                self.proposed.remove(&id);
            }
            self.evidence.add(Some(id), seen.scanned);
            self.observed.extend(seen.findings);
        }
    }

    /// Runs the policy's scanners, or `only` these.
    pub async fn run_scanners(&mut self, pool: &CellPool, only: Option<&[ScannerName]>) {
        let policy = &self.context.policy;
        if policy.scanners.is_empty() && policy.required.contains(&Step::Scanners) {
            self.tracker.gap(None, ReportedGap::new(Step::Scanners, GapReason::SwitchedOff, ""));
        }
        let is_wanted = |scanner: &Scanner| only.is_none_or(|names| names.contains(&scanner.name));
        for record in scanners::run(self.context, pool, self.intake.files.as_deref(), is_wanted).await {
            if !record.findings.is_empty() {
                self.reporting_scanners.push(record.run.name.clone());
            }
            self.observed.extend(record.findings);
            self.tracker.enter_scanner(record.run, record.gaps);
        }
    }

    /// `early` is what was learned while the units ran.
    pub async fn look_up(
        &mut self,
        access: &RegistryAccess,
        wanted: Wanted<'_>,
        early: Answer,
    ) -> (PackageIntel, ScanCoverage) {
        let (static_only, source) = (self.context.settings.static_only, self.intake.compared_with.clone());
        let mut scan = ScanCoverage { static_only, source, ..self.evidence.coverage() };

        let known =
            package_intel::gather(self.context, access, &self.evidence, wanted, early, &mut scan, &mut self.tracker)
                .await;
        (known, scan)
    }

    pub fn judge(&mut self, known: &PackageIntel) -> Vec<Finding> {
        block_in_place(|| self.evidence.judge(known, std::mem::take(&mut self.observed)))
    }
}

/// The first hook of each file that has any.
fn auto_run_hook_sites(scanned: &[Scanned]) -> Vec<Site> {
    let site = |one: &Scanned| match one {
        Scanned::AutoRunHook(file, site) => Some(Site { file: file.clone(), ..site.clone() }),
        _ => None,
    };
    scanned.iter().filter_map(site).collect()
}
