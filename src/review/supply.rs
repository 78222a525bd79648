//! Supplies a review with cells, and keeps the account of the boundary that they gave.

use std::pin::pin;
use std::time::Duration;

use super::Context;
use super::session::{Exchange, Lost, Session, within};
use crate::cell::{self, Cell, Chosen, Kind, Maker, Setup};
use crate::domain::{Backend, Boundary, Ecosystem, Error, Host, Limit};
use crate::policy::Shape;
use crate::toolchain::Found;
use crate::wire::{Furnishing, Order, Reply};

/// How long a start that is no longer wanted may go on, so that its cell can be removed.
const GRACE: Duration = Duration::from_secs(5);

pub struct Supply<'a> {
    context: &'a Context,
    pub maker: Maker<'a>,
    pub boundary: Boundary,
    /// The host's toolchains, if the cells are shown them.
    pub host: Option<Found>,
    /// Run cells that nothing of the target has entered. Each saves a boot.
    spare: Vec<(Shape, Session<'a>)>,
}

impl<'a> Supply<'a> {
    /// Chooses the backend, and returns its first cell, which is shown nothing of the host.
    pub async fn open(context: &'a Context) -> Result<(Self, Session<'a>), Error> {
        let Context { hands, policy, search, out, .. } = context;
        let choice = cell::choose(context.request.backend, Setup { hands, policy, search, scratch: out });
        let Chosen { maker, first, passed_over } = match patiently(context, choice, |chosen| chosen.first).await {
            Ok(chosen) => chosen?,
            Err(Lost::Interrupted) => return Err(Error::Interrupted),
            Err(_) => return Err(Error::Setup("no cell was ready in time; raise --timeout".into())),
        };
        let (backend, emulated) = (maker.kind.backend(), maker.kind == Kind::Emulated);
        let boundary = Boundary { backend, emulated, passed_over, ..Boundary::default() };
        let mut supply = Self { context, maker, boundary, host: None, spare: Vec::new() };
        let session = supply.admit(first, "intake");
        Ok((supply, session))
    }

    /// A further cell that is shown nothing of the host.
    pub async fn for_intake(&mut self) -> Result<Session<'a>, Error> {
        match patiently(self.context, self.maker.start(&self.context.policy.cells.shape, &[]), |cell| cell).await {
            Ok(Ok(cell)) => Ok(self.admit(cell, "intake")),
            Ok(Err(unready)) => Err(Error::Setup(format!("cannot make a cell for the base: {unready}"))),
            Err(Lost::Interrupted) => Err(Error::Interrupted),
            Err(_) => Err(Error::Setup("no cell was ready in time; raise --timeout".into())),
        }
    }

    /// A cell with fresh decoys and none of the target, and the ecosystems that it can build.
    pub async fn furnished(
        &mut self,
        shape: &Shape,
        issuers: &[(Ecosystem, Host)],
    ) -> Result<(Session<'a>, Vec<Ecosystem>), Lost> {
        let mut session = match self.spare.iter().position(|(made_as, _)| made_as == shape) {
            Some(at) => self.spare.remove(at).1,
            None => self.start(shape).await?,
        };
        let toolchains = self.host.as_ref().map(|found| found.toolchains.clone());
        let order = Order::Furnish(Furnishing { toolchains, issuers: issuers.to_vec() });
        let lost = match session.call(order, self.context.deadline(), &mut Exchange::default()).await {
            Ok(Reply::Furnished(ecosystems)) => return Ok((session, ecosystems)),
            Ok(Reply::Broke(why)) => Lost::broken(why.printable()),
            Ok(_) => Lost::broken("an answer out of turn"),
            Err(lost) => lost,
        };
        Err(match (lost, session.end().await) {
            (Lost::Broken(error), words) => Lost::broken(format!("{error} {}", words.printable())),
            (lost, _) => lost,
        })
    }

    /// Takes back a cell from [`Self::furnished`] that no unit was loaded into.
    pub fn keep(&mut self, shape: Shape, session: Session<'a>) {
        self.spare.push((shape, session));
    }

    pub async fn end_spare(&mut self) {
        while let Some((_, session)) = self.spare.pop() {
            session.end().await;
        }
    }

    /// Looks for the host's toolchains, unless that has been done.
    async fn find_toolchains(&mut self) {
        if self.host.is_none() {
            self.host = self.maker.host_toolchains().await;
        }
    }

    async fn start(&mut self, shape: &Shape) -> Result<Session<'a>, Lost> {
        self.end_spare().await;
        self.find_toolchains().await;
        let read_only = self.host.as_ref().map_or(&[][..], |found| &found.parts);
        let cell = patiently(self.context, self.maker.start(shape, read_only), |cell| cell).await?;
        Ok(self.admit(cell.map_err(|unready| Lost::broken(format!("cannot make a cell: {unready}")))?, "run"))
    }

    fn admit(&mut self, cell: Cell, purpose: &str) -> Session<'a> {
        if !cell.memory_is_capped {
            self.boundary.partly_enforced = vec![Limit::Memory];
        }
        let images = &mut self.boundary.images;
        images.extend(cell.image.clone().filter(|image| !images.contains(image)));
        // Units start in any order.
        if let [_intake, others @ ..] = &mut images[..] {
            others.sort_by_key(|image| (image.name.clone(), image.runtime.clone()));
        }
        Session::new(self.context, cell, self.boundary.backend, purpose)
    }
}

/// Waits for a cell until the review is cancelled or out of time.
async fn patiently<T, E>(
    context: &Context,
    start: impl Future<Output = Result<T, E>>,
    cell_of: impl FnOnce(T) -> Cell,
) -> Result<Result<T, E>, Lost> {
    let mut start = pin!(start);
    // Nothing is started for a review that is already over.
    within(context, context.deadline(), async { Ok(()) }).await?;
    let result = within(context, context.deadline(), async { Ok(start.as_mut().await) }).await;
    // A microVM ends when it is dropped.
    if result.is_err()
        && context.request.backend != Backend::Microvm
        && let Ok(Ok(late)) = tokio::time::timeout(GRACE, start).await
    {
        cell_of(late).stream.end().await;
    }
    result
}
