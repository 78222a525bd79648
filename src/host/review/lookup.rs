//! The registries and the backend as a review would settle them, for a caller who has questions for them before any review.

use std::sync::Arc;
use std::time::Instant;

use tempfile::TempDir;
use tokio::task::block_in_place;
use url::Url;

use super::capacity::CellBudget;
use super::cell_pool::CellPool;
use super::context::Context;
use super::engine::{SharedState, joined};
use super::{Engine, Request, Resolved, output, registries, resolve};
use crate::common::domain::{Ecosystem, Error};
use crate::host::gateway::Gateway;
use crate::host::policy::{Policy, Role, Source, Sources};

pub struct Lookup {
    pub gateway: Gateway,
    pub sources: Sources,
    /// The package manager's default registry, if it had to be asked for that.
    pub discovered: Option<Url>,
    /// The gateway's downloads pass through here.
    _spool: TempDir,
}

impl Request {
    /// The operator's policy under this request.
    pub(in crate::host) fn settled_policy(&self) -> Result<Policy, Error> {
        self.settle().map(|(policy, _)| policy)
    }
}

impl Engine {
    /// The request's target is ignored. A cell is started only if nobody has named the ecosystem's main registry and
    /// its `default` is not known.
    pub(in crate::host) async fn look_up(
        &self,
        request: Request,
        ecosystem: Option<Ecosystem>,
        default: Option<Url>,
    ) -> Result<Lookup, Error> {
        joined(self.handle.spawn(settle(self.shared.clone(), request, ecosystem, default)).await)
    }

    /// Whether the request's settings give a cell. Its target is ignored.
    pub(in crate::host) async fn try_a_cell(&self, request: Request) -> Result<(), Error> {
        let shared = self.shared.clone();
        let trial = async move {
            let (context, _spool) = empty_context(shared, request).await?;
            CellPool::open(&context).await?.1.end().await;
            Ok(())
        };
        joined(self.handle.spawn(trial).await)
    }
}

/// A context without a target, and the folder that it writes to.
async fn empty_context(shared: Arc<SharedState>, mut request: Request) -> Result<(Arc<Context>, TempDir), Error> {
    let spool = tempfile::tempdir().map_err(|error| output::unwritable(&std::env::temp_dir(), error))?;
    let out = spool.path().to_owned();
    request.target = out.to_string_lossy().into_owned();
    let Resolved { policy, settings, search, hands, .. } = block_in_place(|| resolve(&mut request))?;
    // Its cell is empty, and need not wait until a review has made room.
    let share = CellBudget::new(1).admit(&policy.limits).await;
    let audit = Arc::new(output::open(&out)?.1);
    let (started, build) = (Instant::now(), tokio::sync::OnceCell::new());
    let context =
        Context { shared, share, request, policy, settings, search, hands, build, out, audit, model: None, started };
    Ok((Arc::new(context), spool))
}

async fn settle(
    shared: Arc<SharedState>,
    request: Request,
    ecosystem: Option<Ecosystem>,
    default: Option<Url>,
) -> Result<Lookup, Error> {
    let (context, spool) = empty_context(shared, request).await?;
    let (mut sources, mut discovered) = (context.policy.sources.clone(), None);
    if let Some(ecosystem) = ecosystem {
        let wanted = vec![(ecosystem, context.policy.cells.shape.clone())];
        registries::settle(&context, &mut sources, wanted.clone(), None).await?;
        match (main_registry(&sources, ecosystem), default) {
            (Some(_), _) => {}
            (None, Some(url)) => sources.set_main_registry(ecosystem, Source { url, credential: None }),
            (None, None) => {
                let (pool, first) = CellPool::open(&context).await?;
                first.end().await;
                let settled = registries::settle(&context, &mut sources, wanted, Some(&pool)).await;
                pool.end_spare().await;
                settled?;
                discovered = main_registry(&sources, ecosystem);
            }
        }
    }
    Ok(Lookup { gateway: context.gateway(&sources), sources, discovered, _spool: spool })
}

fn main_registry(sources: &Sources, ecosystem: Ecosystem) -> Option<Url> {
    let main = sources.registries.iter().find(|it| it.ecosystem == ecosystem && it.role == Role::Main)?;
    Some(main.source.url.clone())
}
