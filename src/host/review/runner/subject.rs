//! What one cell runs, and what comes of it.

use crate::common::domain::{
    CarriedOver, Ecosystem, Finding, Inventory, Notice, Owner, PackageId, PlugIn, ProbeRun, ReportedGap, Scanned, Site,
    StepRun, TreePath, Unit, UnitId,
};
use crate::host::judge::Witnessed;
use crate::host::policy::{Cells, Shape};
use crate::host::review::proposals::Proposed;

pub enum Subject {
    /// A unit, which its package manager fetches, builds and tests.
    Project { id: UnitId, unit: Unit },
    /// What runs when the target's folder is opened or a tool is used, as the first hook of each file.
    AutoRun { sites: Vec<Site> },
}

/// All that came of one [`Subject`].
#[derive(Default)]
pub struct RunRecord {
    pub steps: Vec<StepRun>,
    pub probes: Vec<ProbeRun>,
    pub notices: Vec<Notice>,
    pub gaps: Vec<ReportedGap>,
    pub scanned: Vec<Scanned>,
    pub inventory: Option<Inventory>,
    /// Whose hooks have started, once for each start.
    pub hooks: Vec<Owner>,
    /// The members that the package manager knows.
    pub members: Vec<TreePath>,
    /// The packages whose hooks the build has no use for.
    pub unused: Vec<PackageId>,
    /// The project's own packages and the tools that built them, which the inventory leaves out.
    pub own_and_tools: Vec<PackageId>,
    /// How many auto-run hooks were started.
    pub started_auto_run_hooks: u32,
    pub plug_ins: Vec<PlugIn>,
    pub findings: Vec<Finding>,
    /// What the reader would try on the dependencies that it has read.
    pub proposed: Proposed,
    pub witnessed: Witnessed,
    pub carried_over: CarriedOver,
    /// No cell was started. This is what an earlier review has recorded of the fetch.
    pub is_recalled: bool,
}

impl Subject {
    pub fn id(&self) -> Option<UnitId> {
        match self {
            Self::Project { id, .. } => Some(*id),
            Self::AutoRun { .. } => None,
        }
    }

    pub fn ecosystem(&self) -> Option<Ecosystem> {
        match self {
            Self::Project { unit, .. } => Some(unit.ecosystem),
            Self::AutoRun { .. } => None,
        }
    }

    /// The line that stands for all of it.
    pub fn site(&self) -> &Site {
        match self {
            Self::Project { unit, .. } => &unit.site,
            Self::AutoRun { sites } => &sites[0],
        }
    }

    pub fn shape(&self, cells: &Cells) -> Shape {
        match self {
            Self::Project { unit, .. } => cells.shape_for(unit),
            Self::AutoRun { .. } => cells.shape.clone(),
        }
    }
}
