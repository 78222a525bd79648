//! Supplies a review with cells, and keeps the account of the boundary that they gave.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::OnceCell;

use super::context::{Context, Lost, within};
use super::session::{Exchange, Retry, Session};
use crate::common::domain::{Backend, Boundary, Ecosystem, Error, Host, Limit, lock};
use crate::common::toolchain::Found;
use crate::common::wire::{Order, Provisions, Reply};
use crate::host::cell::{
    Cell, CellFactory, Chosen, Registration, Setup, Wait, {self},
};
use crate::host::policy::Shape;

/// How long a start that is no longer wanted may go on, so that its cell can be removed.
const GRACE: Duration = Duration::from_secs(5);

/// No lock is held while a cell starts, so several can start at once.
pub struct CellPool {
    context: Arc<Context>,
    factory: CellFactory,
    boundary: Mutex<Boundary>,
    /// The host's toolchains, if the cells are shown them.
    host: OnceCell<Option<Arc<Found>>>,
    /// The image that each shape has turned out to mean.
    images: Mutex<Vec<(Shape, String)>>,
    /// Run cells that nothing of the target has entered. Each saves a boot.
    spare: Mutex<Vec<(Shape, Session)>>,
}

/// A cell that is to be provisioned.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    shape: &'a Shape,
    /// What it is shown beside the host's toolchains.
    further: &'a [PathBuf],
    purpose: &'a str,
}

impl CellPool {
    /// Chooses the backend, and returns its first cell, which is shown nothing of the host.
    pub async fn open(context: &Arc<Context>) -> Result<(Arc<Self>, Session), Error> {
        let Context { hands, policy, search, out, .. } = &**context;
        let wait = &Wait { until: context.deadline(), cancel: context.request.cancel.0.clone() };
        let choice = cell::choose(
            context.shared.backends,
            context.request.backend,
            Setup { hands, policy, search, scratch: out, wait },
        );
        let Chosen { factory, first, passed_over } =
            patiently(context, choice, |chosen| chosen.first).await.map_err(no_cell)??;
        let Registration { backend, isolation, is_emulated: emulated, .. } = *factory.registration;
        let boundary = Boundary { backend, isolation: Some(isolation), emulated, passed_over, ..Boundary::default() };
        let boundary = Mutex::new(boundary);
        let (images, spare) = (Mutex::default(), Mutex::default());
        let pool = Self { context: context.clone(), factory, boundary, host: OnceCell::new(), images, spare };
        let session = pool.admit(first, &policy.cells.shape, "intake");
        Ok((Arc::new(pool), session))
    }

    pub fn boundary(&self) -> Boundary {
        lock(&self.boundary).clone()
    }

    /// A further cell that is shown nothing of the host.
    pub async fn for_intake(&self) -> Result<Session, Error> {
        let start = self.factory.start(&self.context.policy.cells.shape, &[]);
        match patiently(&self.context, start, |cell| cell).await.map_err(no_cell)? {
            Ok(cell) => Ok(self.admit(cell, &self.context.policy.cells.shape, "intake")),
            Err(unready) => Err(Error::setup(format!("cannot make a further cell: {unready}"))),
        }
    }

    /// A cell with fresh decoys and none of the target, and the ecosystems that it can build.
    pub async fn provisioned(
        &self,
        shape: &Shape,
        issuers: &[(Ecosystem, Host)],
    ) -> Result<(Session, Vec<Ecosystem>), Lost> {
        let spare = lock(&self.spare).extract_if(.., |(made_as, _)| made_as == shape).next();
        self.provision(spare.map(|(_, session)| session), Wanted { shape, further: &[], purpose: "run" }, issuers).await
    }

    /// A new cell with fresh decoys. If it is shown the host's toolchains, it is also shown `tool`.
    pub async fn for_scanner(&self, shape: &Shape, tool: &[PathBuf]) -> Result<Session, Lost> {
        let wanted = Wanted { shape, further: tool, purpose: "scanner" };
        self.provision(None, wanted, &[]).await.map(|(session, _)| session)
    }

    /// Whether cells have an image's programs, and not the host's.
    pub fn uses_images(&self) -> bool {
        self.factory.registration.uses_images
    }

    /// What tells the image of such cells from any other. `None` if no cell has shown that yet.
    pub fn image_of(&self, shape: &Shape) -> Option<String> {
        if !self.uses_images() {
            return Some(String::new());
        }
        lock(&self.images).iter().find(|(known, _)| known == shape).map(|(_, image)| image.clone())
    }

    async fn provision(
        &self,
        mut spare: Option<Session>,
        wanted: Wanted<'_>,
        issuers: &[(Ecosystem, Host)],
    ) -> Result<(Session, Vec<Ecosystem>), Lost> {
        let mut retry = Retry::default();
        loop {
            let mut session = match spare.take() {
                Some(session) => session,
                None => self.start(wanted).await?,
            };
            let toolchains = self.host_toolchains().await.map(|found| found.toolchains.clone());
            let order = Order::Provision(Provisions { toolchains, issuers: issuers.to_vec() });
            let lost = match session.call(order, self.context.deadline(), &mut Exchange::default()).await {
                Ok(Reply::Provisioned(ecosystems)) => return Ok((session, ecosystems)),
                Ok(Reply::Broke(why)) => Lost::broken(why.printable()),
                Ok(_) => Lost::broken("an answer out of turn"),
                Err(lost) => lost,
            };
            match (retry.is_due(&session), lost, session.end().await) {
                (true, ..) => {}
                (_, Lost::Broken(error), stderr) => {
                    return Err(Lost::broken(format!("{error} {}", stderr.printable())));
                }
                (_, lost, _) => return Err(lost),
            }
        }
    }

    /// Takes back a cell from [`Self::provisioned`] that no unit was loaded into.
    pub fn keep(&self, shape: Shape, session: Session) {
        lock(&self.spare).push((shape, session));
    }

    pub async fn end_spare(&self) {
        let spare = std::mem::take(&mut *lock(&self.spare));
        for (_, session) in spare {
            session.end().await;
        }
    }

    /// They stay the same for the whole review.
    pub async fn host_toolchains(&self) -> Option<&Found> {
        let Context { shared, search, .. } = &*self.context;
        let find = async { self.factory.host_toolchains().await.map(Arc::new) };
        let shared =
            async { if self.uses_images() { None } else { shared.toolchains.get(search.clone(), find).await } };
        self.host.get_or_init(|| shared).await.as_deref()
    }

    async fn start(&self, Wanted { shape, further, purpose }: Wanted<'_>) -> Result<Session, Lost> {
        self.end_spare().await;
        let mut read_only = self.host_toolchains().await.map_or(Vec::new(), |found| [&found.parts, further].concat());
        cell::toolchain::keep_outermost(&mut read_only);
        let cell = patiently(&self.context, self.factory.start(shape, &read_only), |cell| cell).await?;
        Ok(self.admit(cell.map_err(|unready| Lost::broken(format!("cannot make a cell: {unready}")))?, shape, purpose))
    }

    fn admit(&self, cell: Cell, shape: &Shape, purpose: &str) -> Session {
        if let Some(Ok(image)) = cell.image.as_ref().map(serde_json::to_string) {
            let mut images = lock(&self.images);
            images.retain(|(known, _)| known != shape);
            images.push((shape.clone(), image));
        }
        let mut boundary = lock(&self.boundary);
        if !cell.memory_is_capped {
            boundary.partly_enforced = vec![Limit::Memory];
        }
        if let Some(image) = &cell.image
            && !boundary.images.contains(image)
        {
            boundary.images.push(image.clone());
        }
        // Units start in any order.
        if let [_intake, others @ ..] = &mut boundary.images[..] {
            others.sort_by_key(|image| (image.name.clone(), image.runtime.clone()));
        }
        Session::new(self.context.clone(), cell, boundary.backend, purpose)
    }
}

fn no_cell(lost: Lost) -> Error {
    match lost {
        Lost::Interrupted => Error::Interrupted,
        Lost::Time | Lost::Broken(_) => Error::setup("no cell was ready in time; raise --timeout".into()),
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
    let requested = context.request.backend;
    let may_stay_behind =
        context.shared.backends.iter().any(|it| it.needs_removal && [Backend::Auto, it.backend].contains(&requested));
    if result.is_err() && may_stay_behind {
        match tokio::time::timeout(GRACE, start).await {
            Ok(Ok(late)) => drop(cell_of(late).stream.end().await),
            // A backend that has waited until the deadline knows what for.
            Ok(Err(why)) if !context.is_cancelled() => return Ok(Err(why)),
            _ => {}
        }
    }
    result
}
