//! Runs code again under a condition that it has asked for: a server that answers, another system, or a page.

mod answer;
mod hints;
mod originals;
mod platform;
pub mod sources;

use anyhow::Result;

pub use self::answer::{Askers, hints_of, in_each_form};
pub use self::originals::Originals;
pub use self::platform::{PlatformReaders, pretend};
use super::{Driver, DriverContext, probe};
use crate::common::domain::{Conditions, Outcome, Probe};
use crate::common::wire::Aim;

/// Carries a probe out. Under one of these conditions it takes only the code that has asked for it.
pub fn run(
    context: &mut DriverContext,
    driver: &mut dyn Driver,
    probe: Probe,
    conditions: Conditions,
    aim: &Aim,
) -> Result<Outcome> {
    if probe == Probe::Calls {
        std::mem::take(&mut context.probes.originals).restore();
    }
    match conditions.platform {
        // Whoever asked on a platform has already been given it.
        _ if conditions.answered => answer::run(context, driver, probe, conditions, aim),
        Some(platform) => {
            let askers = platform::askers(context, platform, probe, aim);
            if askers.is_empty() {
                return Ok(Outcome::Empty);
            }
            if probe == Probe::Hooks {
                originals::keep(context, askers.iter());
            }
            platform::prepare(context, platform);
            probe::run(context, driver, probe, conditions, &Aim::Only(askers))
        }
        None => probe::run(context, driver, probe, conditions, aim),
    }
}
