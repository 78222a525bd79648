//! What the runners of one target share.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Notify;

use crate::common::domain::{Ecosystem, Host, PackageId, Step, UnitId};
use crate::host::gateway::Gateway;
use crate::host::policy::Sources;
use crate::host::review::capacity;
use crate::host::review::cell_pool::CellPool;
use crate::host::review::context::Context;
use crate::host::review::intake::IntakeResult;
use crate::host::review::proposals::Proposed;
use crate::host::review::registries::RegistryAccess;

/// Why the units are run.
pub enum RunPurpose {
    Review {
        base: Option<BaseOutline>,
    },
    /// To learn what the base does, each unit up to its own step. No model takes part.
    Compare(BTreeMap<UnitId, Repetition>),
    /// To try what the reader has proposed, in cells where nothing else has run. No planner takes part.
    Propose(BTreeMap<UnitId, Proposed>),
}

/// What a run of the head needs to know of the base.
pub struct BaseOutline {
    /// The releases that it names.
    pub packages: BTreeSet<PackageId>,
    /// The checksum of its snapshot.
    pub snapshot: String,
}

/// How much of a unit of the base is run.
pub struct Repetition {
    pub last: Step,
    /// The head's packages that have a proof. `None` means that neither they nor the target have one.
    pub proved: Option<Vec<PackageId>>,
    /// Nothing was seen of the head, so only the base's packages and their code are wanted.
    pub is_only_read: bool,
}

pub struct UnitScheduler {
    pub context: Arc<Context>,
    pub pool: Arc<CellPool>,
    pub gateway: Arc<Gateway>,
    pub issuers: Vec<(Ecosystem, Host)>,
    pub sources: Sources,
    pub fetch_ended: Arc<Notify>,
    pub snapshot: Arc<File>,
    pub snapshot_checksum: String,
    /// What the target is, if it is a package.
    pub target_package: Option<PackageId>,
    pub moved_actions: Vec<PackageId>,
    pub unit_count: usize,
    pub purpose: RunPurpose,
    /// How many units run at once.
    pub jobs: usize,
    unstarted: AtomicUsize,
}

impl RunPurpose {
    pub fn takes(&self, unit: UnitId) -> bool {
        match self {
            Self::Review { .. } => true,
            Self::Compare(units) => units.contains_key(&unit),
            Self::Propose(units) => units.contains_key(&unit),
        }
    }
}

impl UnitScheduler {
    pub fn new(
        context: &Arc<Context>,
        pool: &Arc<CellPool>,
        access: &RegistryAccess,
        intake: &IntakeResult,
        purpose: RunPurpose,
    ) -> Arc<Self> {
        let to_run = (0..).map(UnitId).take(intake.units.len()).filter(|&id| purpose.takes(id)).count();
        let Context { policy, request, .. } = &**context;
        Arc::new(Self {
            context: context.clone(),
            pool: pool.clone(),
            gateway: access.gateway.clone(),
            issuers: access.issuers.clone(),
            sources: access.sources.clone(),
            fetch_ended: access.fetch_ended.clone(),
            snapshot: intake.snapshot.clone(),
            snapshot_checksum: intake.snapshot_checksum.clone(),
            target_package: intake.package.clone(),
            moved_actions: intake.moved_actions.clone(),
            unit_count: intake.units.len(),
            purpose,
            jobs: if to_run > 1 { capacity::jobs(policy.jobs, &policy.limits, request.backend) } else { 1 },
            unstarted: AtomicUsize::new(to_run),
        })
    }

    /// Whether a package is not the base's. `None` means that there is no base.
    pub fn is_changed(&self, package: &PackageId) -> Option<bool> {
        Some(!self.base()?.packages.contains(package))
    }

    /// `None` if the review has no base, and in a run of the base itself.
    pub fn base(&self) -> Option<&BaseOutline> {
        match &self.purpose {
            RunPurpose::Review { base } => base.as_ref(),
            RunPurpose::Compare(_) | RunPurpose::Propose(_) => None,
        }
    }

    pub fn count_start(&self) {
        self.unstarted.fetch_sub(1, Ordering::Relaxed);
    }

    /// How many more units each job has before it.
    pub fn waiting(&self) -> usize {
        self.unstarted.load(Ordering::Relaxed).div_ceil(self.jobs)
    }
}
