//! What earlier reviews have left in the cache, so that no work is done twice.
//!
//! Each kind of entry is used only where whatever could have shaped it is present again. `docs/threat-model.md` has the
//! argument.

mod builds;
mod fetches;
mod scans;
mod turns;

use std::path::{Path, PathBuf};

use jiff::SignedDuration;

use self::builds::KeptBuilds;
pub use self::fetches::KeptFetch;
use self::scans::KeptScans;
pub use self::turns::KeptTurns;
use super::cell_pool::CellPool;
use super::context::Context;
use crate::common::domain::Unit;
use crate::common::wire;
use crate::host::cell::build_id;
use crate::host::gateway::Cache;
use crate::host::memory::Memory;
use crate::host::policy::{Shape, Sources};

/// How long what a target's own cell has reported stands for it.
const RECORD_LASTS: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The machine's settings may name another registry at any time.
const DEFAULT_REGISTRY_LASTS: SignedDuration = SignedDuration::from_hours(1);
/// A token may be revoked, and a file withdrawn.
const LISTING_LASTS: SignedDuration = SignedDuration::from_hours(24);

/// What serves any target. It is taken only from a cell in which no foreign code has run.
#[derive(Default)]
pub struct SharedWork {
    pub scans: Option<KeptScans>,
    pub builds: Option<KeptBuilds>,
}

/// Which build the hands are. That covers the rules too. `None` if there is no cache to keep anything in.
pub async fn build(context: &Context) -> Option<&str> {
    context.shared.cache.as_ref()?;
    context.build.get_or_init(|| build_id::of(&context.hands)).await.as_deref()
}

/// A cell of that shape must have been started, as for the functions below.
pub async fn shared_work(context: &Context, pool: &CellPool, shape: &Shape) -> Option<SharedWork> {
    // An image may bring hands of its own.
    let of_scans = format!("scan {} {}", build(context).await?, pool.image_of(shape)?);
    let of_builds = format!("build {}", environment(context, pool, shape).await?);
    let lasting = |terms| memory(context, Cache::results, terms, SignedDuration::MAX);
    let downloads = context.shared.cache.as_deref().and_then(Cache::open);
    Some(SharedWork {
        scans: Some(KeptScans::new(lasting(of_scans))),
        builds: downloads.map(|downloads| KeptBuilds::new(lasting(of_builds), downloads)),
    })
}

/// Which checksum each registry has given for a file.
pub fn listings(context: &Context) -> Memory {
    memory(context, Cache::results, "listing".into(), LISTING_LASTS)
}

/// What runs of this unit have reported. Its keys start with the checksum of a snapshot.
pub async fn records(context: &Context, pool: &CellPool, unit: &Unit, sources: &Sources) -> Option<Memory> {
    let environment = environment(context, pool, &context.policy.cells.shape_for(unit)).await?;
    let registries = Vec::from_iter(sources.named_addresses().iter().map(ToString::to_string));
    let policy = (&context.policy.sha256, sources.registries_only, sources.public_only, registries);
    let terms =
        serde_json::to_string(&("record", environment, policy, unit.ecosystem, &unit.folder, &unit.covers)).ok()?;
    Some(memory(context, Cache::results, terms, RECORD_LASTS))
}

/// Where the package managers in such a cell go by themselves. That is of no use to another machine.
pub async fn default_registries(context: &Context, pool: &CellPool, shape: &Shape) -> Option<Memory> {
    let terms = format!("default registry {}", environment(context, pool, shape).await?);
    Some(memory(context, Cache::machine, terms, DEFAULT_REGISTRY_LASTS))
}

async fn environment(context: &Context, pool: &CellPool, shape: &Shape) -> Option<String> {
    let toolchains = pool.host_toolchains().await.map(|found| &found.toolchains);
    let cell = (pool.boundary().backend, pool.image_of(shape)?, toolchains);
    serde_json::to_string(&(wire::VERSION, build(context).await?, cell)).ok()
}

fn memory(context: &Context, part: fn(&Path) -> Option<PathBuf>, terms: String, max_age: SignedDuration) -> Memory {
    let max_age = if context.request.fresh { SignedDuration::ZERO } else { max_age };
    Memory { folder: context.shared.cache.as_deref().and_then(part), terms, max_age }
}
