//! Tells the host which packages the tests have loaded.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Driver, DriverContext};
use crate::common::domain::{Outcome, PackageId, Scanned, TestLoads};

/// Runs the tests. A compiler reads every package whether or not it is used, so only interpreted ones are watched.
pub fn test_and_watch(context: &mut DriverContext, driver: &mut dyn Driver) -> Result<Outcome> {
    if !context.dependencies.inventory.packages.iter().any(|package| package.id.ecosystem.facts().is_loadable) {
        return driver.test(context);
    }
    context.runner.watch.loads.start();
    let outcome = driver.test(context);
    let loaded = context.runner.watch.loads.stop();
    let mut not_loaded: BTreeSet<&PackageId> = BTreeSet::new();
    if matches!(outcome, Ok(Outcome::Passed)) {
        not_loaded.extend(context.runner.watch.layout.owners().map(|(_, owner)| owner));
        not_loaded.retain(|package| !loaded.contains(package));
    }
    let not_loaded = not_loaded.into_iter().cloned().collect();
    context.report(Scanned::TestLoads(TestLoads { loaded: Vec::from_iter(loaded), not_loaded }));
    outcome
}
