//! The supervisor inside a cell. It carries out the brain's orders, and reports what it saw.

mod decoys;
mod drive;
mod files;
mod harden;
mod intake;
mod link;
mod machine;
mod recorder;
mod seccomp;
mod sink;
mod snapshot;
mod tracer;
mod zones;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};

use self::drive::{Bench, Driver};
use self::link::{Inbox, Link};
use crate::domain::Untrusted;
use crate::ecosystem;
use crate::wire::{self, FromCell, Order, Reply};

struct Hands {
    link: Arc<Link>,
    inbox: Inbox,
    bench: Option<Bench>,
    driver: Option<Box<dyn Driver>>,
}

/// Serves orders on standard input and output until the brain hangs up.
pub fn serve() -> Result<()> {
    harden::require_first_process()?;
    sink::route_everything_here().context("setting up the cell's network")?;
    harden::the_hands().context("confining the hands")?;
    let (link, inbox) = Link::open()?;
    link.send(&FromCell::Hello { version: Untrusted::new(wire::VERSION) });
    let mut hands = Hands { link, inbox, bench: None, driver: None };
    loop {
        let order = hands.inbox.order()?;
        let reply = hands.obey(order).unwrap_or_else(|error| Reply::Broke(Untrusted::new(format!("{error:#}"))));
        hands.link.send(&FromCell::Done(Box::new(reply)));
    }
}

impl Hands {
    fn obey(&mut self, order: Order) -> Result<Reply> {
        const UNFURNISHED: &str = "the cell is not furnished";
        match order {
            Order::Intake { from, revision, limits } => {
                intake::take(&self.link, &mut self.inbox, from, revision.as_deref(), &limits)
            }
            Order::Survey => {
                let files = snapshot::unpack(&mut self.inbox)?;
                Ok(Reply::Surveyed(ecosystem::survey(&files, &files::document)))
            }
            Order::Furnish(furnishing) => {
                self.bench = Some(Bench::new(self.link.clone(), furnishing)?);
                Ok(Reply::Ready)
            }
            Order::AskDefaultRegistry(ecosystem) => {
                drive::default_registry(self.bench.as_mut().context(UNFURNISHED)?, ecosystem).map(Reply::Registry)
            }
            Order::Load { unit, mirrors } => {
                let files =
                    snapshot::unpack(&mut self.inbox).context("unpacking the target; is limits.disk-mib too small?")?;
                self.driver = Some(drive::load(self.bench.as_mut().context(UNFURNISHED)?, unit, mirrors, files)?);
                Ok(Reply::Ready)
            }
            Order::Run { step, milliseconds } => {
                let (bench, driver) =
                    self.bench.as_mut().zip(self.driver.as_deref_mut()).context("no unit is loaded")?;
                drive::run(bench, driver, step, Duration::from_millis(milliseconds)).map(Reply::Ran)
            }
        }
    }
}

/// A panic ends the hands, so no lock is ever seen poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
