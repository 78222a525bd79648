//! What reviews share, and the threads that they run on.

use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinError;

use super::capacity::CellBudget;
use super::memo::Memo;
use super::request::{Cancel, Request};
use super::trimming::Trimming;
use crate::common::domain::{Backend, Ecosystem, Error, Report};
use crate::common::toolchain::Found;
use crate::host::advisories::AdvisoryMemo;
use crate::host::cell::toolchain::Search;
use crate::host::cell::{BACKENDS, Registration};
use crate::host::gateway::{Cache, RequestBudget};
use crate::host::net::Clients;
use crate::host::policy::{Shape, Source};

/// A toolchain may be installed or removed while an engine lives.
const TOOLCHAINS_LAST: Duration = Duration::from_secs(120);

/// Runs any number of reviews side by side. They share connections, the download cache, recent advisories and
/// what is known of the toolchains, and together stay within one budget for cells and one for requests.
///
/// ```no_run
/// # async fn example() -> Result<(), fumehood::Error> {
/// use fumehood::{Engine, Request};
///
/// let engine = Engine::new()?;
/// let (old, new) = tokio::join!(engine.review(Request::new("old.tar.gz")), engine.review(Request::new("new.tar.gz")));
/// println!("{} and {}", old?.verdict, new?.verdict);
/// # Ok(())
/// # }
/// ```
pub struct Engine {
    pub(super) shared: Arc<SharedState>,
    pub(super) handle: Handle,
    /// `None` only while the engine is dropped.
    runtime: Option<Runtime>,
}

pub(super) struct SharedState {
    pub backends: &'static [&'static Registration],
    pub clients: Clients,
    pub cache: Option<PathBuf>,
    pub trimming: Trimming,
    pub advisories: AdvisoryMemo,
    /// The host's, as a search finds them.
    pub toolchains: Memo<Search, Arc<Found>>,
    /// What the package manager in such a cell asks by itself.
    pub default_registries: Memo<(Backend, Ecosystem, Shape), Source>,
    pub cells: CellBudget,
    pub requests: Arc<RequestBudget>,
}

impl Engine {
    /// An engine whose cells may together use the memory that is free now.
    ///
    /// # Errors
    ///
    /// When its threads cannot be started.
    pub fn new() -> Result<Self, Error> {
        Self::with(BACKENDS, Cache::usual(), CellBudget::of_this_machine())
    }

    pub(super) fn with(
        backends: &'static [&'static Registration],
        cache: Option<PathBuf>,
        cells: CellBudget,
    ) -> Result<Self, Error> {
        let shared = SharedState {
            backends,
            trimming: Trimming::new(cache.clone()),
            cache,
            cells,
            toolchains: Memo::new(TOOLCHAINS_LAST),
            default_registries: Memo::new(Duration::MAX),
            clients: Clients::default(),
            advisories: AdvisoryMemo::default(),
            requests: Arc::default(),
        };
        let runtime = runtime()?;
        Ok(Self { shared: Arc::new(shared), handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// As [`review`], from any executor. A review waits until there is room for its cell, and its time counts from then.
    /// Dropping the future cancels it.
    ///
    /// # Errors
    ///
    /// As for [`review`].
    pub async fn review(&self, mut request: Request) -> Result<Report, Error> {
        request.cancel = Cancel(request.cancel.0.child_token());
        let _cancel_on_drop = request.cancel.0.clone().drop_guard();
        joined(self.handle.spawn(super::conduct(self.shared.clone(), request)).await)
    }

    pub(in crate::host) fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.handle.block_on(work)
    }
}

impl Drop for Engine {
    /// A name look-up that hangs must not hold up the caller.
    fn drop(&mut self) {
        self.shared.trimming.catch_up();
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}

/// Reviews a target, writes its output folder, and returns the report.
///
/// It blocks until the review ends. From async code, use [`Engine::review`].
/// An earlier review in the output folder is replaced, with a warning through `tracing`.
///
/// # Errors
///
/// Only when no review could take place, or its output could not be written, as when another review is using the
/// folder. Whatever else goes wrong is a gap in the report.
pub fn review(request: Request) -> Result<Report, Error> {
    let engine = Engine::new()?;
    engine.block_on(engine.review(request))
}

pub fn runtime() -> Result<Runtime, Error> {
    // A microVM is killed when the thread that started it ends, so no thread may end for being idle.
    let runtime = Builder::new_multi_thread()
        .worker_threads(2)
        .thread_keep_alive(Duration::from_secs(u32::MAX.into()))
        .enable_all()
        .build();
    runtime.map_err(|error| Error::setup(format!("cannot start threads: {error}")).caused_by(error))
}

/// A task's result. Its panic goes on in the caller.
pub(super) fn joined<T>(result: Result<T, JoinError>) -> T {
    result.unwrap_or_else(|error| resume_unwind(error.try_into_panic().unwrap_or_else(|error| Box::new(error))))
}
