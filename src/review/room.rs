//! How many run cells the machine holds at once.

use crate::domain::{Limits, MIB};
use crate::policy::Memory;

/// More builds than this mostly wait for each other.
const USUAL_JOBS: usize = 4;

pub fn jobs(asked: Option<usize>, limits: &Limits) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    match (asked, Memory::of_this_machine().map(|memory| fitting(u64::from(memory.free_mib) * MIB, limits))) {
        (Some(asked), Some(fit)) if asked > fit => {
            tracing::warn!("the free memory holds {fit} of the {asked} jobs; lower limits.memory-mib for more");
            fit
        }
        (Some(asked), _) => asked,
        (None, fit) => cores.min(USUAL_JOBS).min(fit.unwrap_or(1)),
    }
}

/// A cell's files lie in memory too, but few cells fill both allowances.
fn fitting(free: u64, limits: &Limits) -> usize {
    let each = (u64::from(limits.memory_mib) + u64::from(limits.disk_mib) / 4) * MIB;
    usize::try_from(free / each).unwrap_or(usize::MAX).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_cell_always_runs_and_further_ones_need_room() {
        assert_eq!([1, 15, 17, 64].map(|gib| fitting(gib << 30, &Limits::default())), [1, 1, 2, 8]);
    }
}
