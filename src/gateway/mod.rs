//! The only way out of a cell: reads of the operator's registries, and of allowed repositories and downloads.
//!
//! A request is never forwarded. It is parsed into a route, and the gateway makes its own request
//! from the route's checked names.

mod cache;
mod cargo;
mod download;
mod files;
mod git;
mod go;
mod npm;
mod pypi;
mod registry;
mod releases;
mod route;
mod ssh;

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};
use tokio::time::Instant;

pub use self::cache::{Cache, Kept};
use self::download::Downloader;
use self::route::Route;
use crate::domain::{Ecosystem, Remote};
use crate::net;
use crate::policy::{Policy, Prefix, Role};
use crate::wire::{Mirrors, Request};

const MAX_PARALLEL: usize = 16;
const MAX_REQUESTS: u32 = 100_000;
/// At most 1,000 requests a second, after a first burst.
const SPACING: Duration = Duration::from_millis(1);
const BURST: Duration = Duration::from_millis(100);

/// What a cell may ask for at the moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Shut,
    /// The target's remote and its submodules.
    Intake,
    /// One ecosystem's registries, git dependencies, and the policy's downloads.
    Fetch(Ecosystem),
    /// The policy's downloads alone.
    Downloads,
}

pub enum Body {
    Bytes(Vec<u8>),
    /// Positioned at its start, with its length.
    File(std::fs::File, u64),
}

pub struct Served {
    pub content_type: &'static str,
    pub body: Body,
}

pub struct Gateway {
    downloader: Downloader,
    registries: Vec<registry::Upstream>,
    git: git::Remotes,
    downloads: Vec<Prefix>,
    slots: Semaphore,
    requests: AtomicU32,
    next_turn: Mutex<Instant>,
}

impl Gateway {
    /// Downloads that are not cached pass through unnamed files in `spool`.
    pub fn new(policy: &Policy, target: Option<&Remote>, cache: Option<&Path>, spool: &Path) -> Self {
        let mut named = policy.named_addresses();
        if let Some(Remote::Http(url)) = target {
            named.push(url.clone());
        }
        let client = net::Client::new(&named, policy.ca_file.clone());
        Self {
            downloader: Downloader::new(client, cache, spool, &policy.limits),
            registries: policy
                .registries
                .iter()
                .enumerate()
                .map(|(at, r)| registry::Upstream::new(at, r.clone()))
                .collect(),
            git: git::Remotes::new(policy, target),
            downloads: policy.downloads.clone(),
            slots: Semaphore::new(MAX_PARALLEL),
            requests: AtomicU32::new(0),
            next_turn: Mutex::new(Instant::now()),
        }
    }

    /// How a cell addresses this ecosystem's registries. Nothing if it needs a main one, and has none.
    pub fn mirrors(&self, ecosystem: Ecosystem) -> Option<Mirrors> {
        let downloads = self.downloads.iter().map(|listed| listed.prefix.to_string()).collect();
        let mut mirrors = Mirrors { git_hosts: self.git.hosts(), downloads, ..Mirrors::default() };
        for upstream in self.registries.iter().filter(|upstream| upstream.registry.ecosystem == ecosystem) {
            match &upstream.registry.role {
                Role::Main => mirrors.main.clone_from(&upstream.mirror),
                Role::Extra => mirrors.extra.push(upstream.mirror.clone()),
                // Lockfiles name these registries by their real address.
                Role::Named(name) => mirrors.named.push((name.clone(), upstream.registry.source.url.to_string())),
                Role::Scope(_) => {}
            }
        }
        (!mirrors.main.is_empty() || ecosystem == Ecosystem::C).then_some(mirrors)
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
        let _slot = self.slots.acquire().await;
        self.wait_for_turn().await;
        let Served { content_type, body } = match route {
            Route::Registry(upstream, want) => upstream.serve(downloader, want, request.abbreviated).await?,
            Route::File(file) => files::serve(downloader, file).await?,
            Route::Git(repository, body) => self.git.serve(downloader, repository, body).await?,
        };
        Ok(Served { content_type, body: downloader.spool(body).await? })
    }

    async fn wait_for_turn(&self) {
        let now = Instant::now();
        let turn = {
            let mut next = self.next_turn.lock().await;
            *next = (*next).max(now) + SPACING;
            *next
        };
        if turn > now + BURST {
            tokio::time::sleep_until(turn - BURST).await;
        }
    }
}

impl Body {
    pub fn length(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(_, length) => *length,
        }
    }
}
