//! Settles each ecosystem's main registry: the operator's word, then the ecosystem's standard
//! variable, then the package manager's own default.

use std::sync::Arc;

use tokio::sync::Notify;

use super::cell_pool::CellPool;
use super::context::Context;
use super::earlier;
use super::session::{Exchange, Retry};
use crate::common::domain::{Ecosystem, Error, Host};
use crate::common::wire::{Order, Reply};
use crate::host::gateway::Gateway;
use crate::host::policy::{Role, Shape, Source, Sources};

/// The way out to the registries, once they are settled.
pub struct RegistryAccess {
    pub sources: Sources,
    pub gateway: Arc<Gateway>,
    /// The hosts that the registry decoys claim to belong to.
    pub issuers: Vec<(Ecosystem, Host)>,
    /// It is told when a fetch has ended, and so has left the gateway free for look-ups.
    pub fetch_ended: Arc<Notify>,
}

impl RegistryAccess {
    pub fn new(context: &Context, sources: Sources) -> Self {
        let issuers =
            sources.registries.iter().filter_map(|it| Some((it.ecosystem, Host::lossy(it.source.url.host_str()?))));
        let gateway = Arc::new(context.gateway(&sources));
        Self { gateway, issuers: issuers.collect(), sources, fetch_ended: Arc::default() }
    }
}

/// Gives `sources` a main registry for each of these that one can be had for. Without a pool of cells,
/// no package manager is asked.
pub async fn settle(
    context: &Context,
    sources: &mut Sources,
    wanted: Vec<(Ecosystem, Shape)>,
    pool: Option<&CellPool>,
) -> Result<(), Error> {
    let mut kinds = Vec::new();
    for kind in wanted {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    // Backwards, so that the cell that is asked last can serve the first unit.
    for (ecosystem, shape) in kinds.into_iter().rev() {
        let is_settled = sources.registries.iter().any(|r| r.ecosystem == ecosystem && r.role == Role::Main);
        let Some(facts) = &ecosystem.facts().registry else { continue };
        if is_settled {
            continue;
        }
        let set = |name: &&'static str| Some((*name, (facts.address_in)(&std::env::var(name).ok()?)?.to_owned()));
        let parse =
            |(name, url): (&str, String)| Source::parse(&url).map_err(|why| why.within(format!("the variable {name}")));
        let named = facts.variables.iter().find_map(set).map(parse).transpose()?;
        let source = match (named.filter(|source| sources.admits(source)), pool) {
            (None, Some(pool)) => {
                let question = (pool.boundary().backend, ecosystem, shape.clone());
                context.shared.default_registries.get(question, default_registry(context, ecosystem, shape, pool)).await
            }
            (named, _) => named,
        };
        if let Some(source) = source {
            sources.set_main_registry(ecosystem, source);
        }
    }
    Ok(())
}

/// Asking takes as long as the package manager's start, so the answer is kept for a while.
async fn default_registry(context: &Context, ecosystem: Ecosystem, shape: Shape, pool: &CellPool) -> Option<Source> {
    let memory = earlier::default_registries(context, pool, &shape).await;
    if let Some(address) = memory.as_ref().and_then(|memory| memory.recall::<String>(ecosystem.as_str())) {
        return Source::parse(&address).ok();
    }
    let source = ask_package_manager(context, ecosystem, shape, pool).await?;
    if let Some(memory) = memory.filter(|_| source.credential.is_none()) {
        memory.keep(ecosystem.as_str(), source.url.as_str());
    }
    Some(source)
}

/// Has the package manager ask for a package in a cell with no foreign code, and sees where it goes.
async fn ask_package_manager(context: &Context, ecosystem: Ecosystem, shape: Shape, pool: &CellPool) -> Option<Source> {
    let mut retry = Retry::default();
    let asked = loop {
        let (mut session, ecosystems) = pool.provisioned(&shape, &[]).await.ok()?;
        let answer = if ecosystems.contains(&ecosystem) {
            session.call(Order::AskDefaultRegistry(ecosystem), context.deadline(), &mut Exchange::default()).await
        } else {
            Ok(Reply::Registry(None))
        };
        if let Ok(Reply::Registry(asked)) = answer {
            pool.keep(shape, session);
            break asked;
        }
        let goes_on = retry.is_due(&session);
        session.end().await;
        if !goes_on {
            return None;
        }
    };
    Source::parse(ecosystem.facts().registry.as_ref()?.address_in_query(&asked?)?).ok()
}
