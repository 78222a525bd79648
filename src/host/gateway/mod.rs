//! The only way out of a cell: reads of the operator's registries, and of allowed repositories and downloads.
//!
//! A request is never forwarded. It is parsed into a route, and the gateway makes its own request
//! from the route's checked names.

mod answer;
mod budget;
mod cache;
mod download;
mod files;
mod git;
mod indexes;
mod listed;
mod protocol;
mod registry;
mod releases;
mod route;
mod setup;
mod ssh;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

pub use self::answer::{Body, Served};
pub use self::budget::RequestBudget;
pub use self::cache::{Cache, Kept};
use self::download::Downloader;
pub use self::indexes::{IndexLog, IndexState};
use self::protocol::Want;
use self::registry::Upstream;
pub use self::releases::{Published, Releases};
use self::route::Route;
pub use self::setup::{Access, GatewaySetup};
use crate::common::domain::{Ecosystem, Remote};
use crate::common::ecosystem::FurtherRegistries;
use crate::common::wire::{Mirrors, Request};
use crate::host::memory::Memory;
use crate::host::net;
use crate::host::policy::{Prefix, Role};

const MAX_REQUESTS: u32 = 100_000;

pub struct Gateway {
    downloader: Downloader,
    registries: Vec<Upstream>,
    git: git::Remotes,
    downloads: Vec<Prefix>,
    budget: Arc<RequestBudget>,
    requests: AtomicU32,
    index_log: Option<IndexLog>,
    listings: Option<Memory>,
}

impl Gateway {
    pub fn new(setup: &GatewaySetup) -> Self {
        let GatewaySetup { sources, target, .. } = *setup;
        let mut named = sources.named_addresses();
        if let Some(Remote::Http(url)) = target {
            named.push(url.clone());
        }

        Self {
            downloader: Downloader::new(setup, &named),
            registries: sources
                .registries
                .iter()
                .enumerate()
                .filter_map(|(at, r)| Upstream::new(at, r.clone()))
                .collect(),
            git: git::Remotes::new(sources, target),
            downloads: sources.downloads.clone(),
            budget: setup.budget.clone(),
            requests: AtomicU32::new(0),
            index_log: None,
            listings: None,
        }
    }

    /// How a cell addresses this ecosystem's registries. `None` if it needs a main one, and has none.
    pub fn mirrors(&self, ecosystem: Ecosystem) -> Option<Mirrors> {
        let downloads = self.downloads.iter().map(|listed| listed.prefix.to_string()).collect();
        let mut mirrors = Mirrors { git_hosts: self.git.hosts(), downloads, ..Mirrors::default() };
        for upstream in self.registries.iter().filter(|upstream| upstream.endpoint.registry.ecosystem == ecosystem) {
            match &upstream.endpoint.registry.role {
                Role::Main => mirrors.main.clone_from(&upstream.endpoint.mirror),
                Role::Extra => mirrors.extra.push(upstream.endpoint.mirror.clone()),
                // Lockfiles name these registries by their real address.
                Role::Named(name) => {
                    mirrors.named.push((name.clone(), upstream.endpoint.registry.source.url.to_string()))
                }
                Role::Scope(_) => {}
            }
        }
        (!mirrors.main.is_empty() || ecosystem.facts().registry.is_none()).then_some(mirrors)
    }

    /// Serves the target as it serves a git dependency: only where the policy allows, and with no token but the policy's.
    pub fn with_unnamed_target(mut self, target: Option<&Remote>) -> Self {
        self.git.unnamed_target = target.and_then(Remote::anonymous).map(String::from);
        self
    }

    /// Whether the policy lets a git dependency come from this address.
    pub fn allows_repository(&self, address: &str) -> bool {
        self.git.find(address, false).is_some()
    }

    pub fn target_needed_credential(&self) -> bool {
        self.git.needed_credential()
    }

    /// `None` if the request is none of the gateway's routes. Retries end before `deadline`.
    pub async fn serve(
        &self,
        access: Access,
        request: &Request,
        deadline: std::time::Instant,
    ) -> Option<Result<Served, net::Error>> {
        let route = route::find(self, access, request)?;
        Some(self.follow(route, request, &self.downloader.until(deadline)).await)
    }

    async fn follow(&self, route: Route<'_>, request: &Request, downloader: &Downloader) -> Result<Served, net::Error> {
        if self.requests.fetch_add(1, Ordering::Relaxed) >= MAX_REQUESTS {
            return Err(net::refused("the review has made too many requests"));
        }
        // A page is in memory only while its request holds a slot.
        let _slot = self.budget.slot().await;
        self.budget.wait_for_turn().await;
        let Served { content_type, body } = match route {
            Route::Registry(upstream, Want::File(name, file)) if request.is_ahead => {
                self.serve_ahead(upstream, downloader, &name, &file).await?
            }
            Route::Registry(upstream, want) => self.ask_registry(upstream, want, request, downloader).await?,
            Route::File(file) => files::serve(downloader, file).await?,
            Route::Git(repository, body) => self.git.serve(downloader, repository, body).await?,
        };
        Ok(Served { content_type, body: downloader.spool(body).await? })
    }

    /// Merged repositories come first, so the main registry is asked only for a file that none of them has.
    async fn ask_registry(
        &self,
        upstream: &Upstream,
        want: Want,
        request: &Request,
        downloader: &Downloader,
    ) -> Result<Served, net::Error> {
        let ecosystem = upstream.endpoint.registry.ecosystem;
        if ecosystem.facts().registry.as_ref().is_some_and(|facts| facts.further == FurtherRegistries::Merged) {
            let is_merged = |it: &&Upstream| {
                it.endpoint.registry.ecosystem == ecosystem && it.endpoint.registry.role == Role::Extra
            };
            for merged in self.registries.iter().filter(is_merged) {
                match merged.serve(downloader, want.clone(), request.abbreviated).await {
                    Err(error) if error.is_absence() => {}
                    answer => return answer,
                }
            }
        }
        let served = upstream.serve(downloader, want.clone(), request.abbreviated).await;
        self.log_index(upstream, &want, &served).await;
        served
    }
}
