//! How many run cells the machine holds at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::common::domain::{Backend, Limits};
use crate::host::policy::Memory;

/// More builds than this mostly wait for each other.
const USUAL_JOBS: usize = 4;

pub fn jobs(asked: Option<usize>, limits: &Limits, backend: Backend) -> usize {
    if !backend.is_local() {
        return asked.unwrap_or(USUAL_JOBS);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    match (asked, Memory::of_this_machine().map(|memory| fitting(memory.free_mib, limits))) {
        (Some(asked), Some(fit)) if asked > fit => {
            tracing::warn!("the free memory holds {fit} of the {asked} jobs; lower limits.memory-mib for more");
            fit
        }
        (Some(asked), _) => asked,
        (None, fit) => cores.min(USUAL_JOBS).min(fit.unwrap_or(1)),
    }
}

/// A cell's files lie in memory too, but few cells fill both allowances.
fn fitting(free_mib: u32, limits: &Limits) -> usize {
    (free_mib / cell_mib(limits)).max(1) as usize
}

/// A cell's files lie in memory too, but few cells fill both allowances.
fn cell_mib(limits: &Limits) -> u32 {
    limits.memory_mib.saturating_add(limits.disk_mib / 4).max(1)
}

/// The memory that all the cells of an engine share, with one permit for each MiB.
pub struct CellBudget {
    total_mib: u32,
    free: Arc<Semaphore>,
}

/// One review's share of the budget. It holds room for one cell from its start to its end, so that it can always go on.
pub struct CellShare {
    cell_mib: u32,
    own_cell: Arc<Semaphore>,
    others: Arc<Semaphore>,
    _held: Option<OwnedSemaphorePermit>,
}

impl CellBudget {
    pub fn new(total_mib: u32) -> Self {
        let total_mib = total_mib.max(1);
        Self { total_mib, free: Arc::new(Semaphore::new(total_mib as usize)) }
    }

    /// Where the machine does not tell, only each review's number of jobs limits its cells.
    pub fn of_this_machine() -> Self {
        Memory::of_this_machine().map_or_else(Self::unlimited, |memory| Self::new(memory.free_mib))
    }

    /// Also for cells on a cluster, whose scheduler and quota decide what fits.
    pub fn unlimited() -> Self {
        Self::new(u32::MAX >> 3)
    }

    /// Waits until there is room for one more review. A cell that is larger than the whole budget gets all of it.
    pub async fn admit(&self, limits: &Limits) -> CellShare {
        let cell_mib = cell_mib(limits).min(self.total_mib);
        let held = self.free.clone().acquire_many_owned(cell_mib).await.ok();
        CellShare { cell_mib, own_cell: Arc::new(Semaphore::new(1)), others: self.free.clone(), _held: held }
    }
}

impl CellShare {
    /// Waits until there is room for a run cell, and keeps it for as long as the result lives.
    pub async fn room_for_cell(&self) -> Option<OwnedSemaphorePermit> {
        tokio::select! {
            biased;
            own = self.own_cell.clone().acquire_owned() => own.ok(),
            further = self.others.clone().acquire_many_owned(self.cell_mib) => further.ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_cell_always_runs_and_further_ones_need_room() {
        assert_eq!([1, 15, 17, 64].map(|gib| fitting(gib << 10, &Limits::default())), [1, 1, 2, 8]);
    }
}
