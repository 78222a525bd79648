//! The operator's registries, for the questions that come before a review or in its place.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::StreamExt;
use tokio::sync::Mutex;

use super::Reviewer;
use super::problem::Problem;
use crate::common::domain::Ecosystem;
use crate::host::gateway::IndexState;
use crate::host::policy::Source;
use crate::host::review::{Cancel, Lookup};

const PARALLEL: usize = 32;

/// Held while an ecosystem's registry is settled, so that its package manager is asked for its default only once.
pub type Settling = BTreeMap<Ecosystem, Mutex<()>>;

/// It serves one subject. Each index is read once, so it must not be kept for a later one.
pub struct Registries<'a> {
    reviewer: &'a Reviewer,
    pub cancel: &'a Cancel,
    opened: Mutex<BTreeMap<Option<Ecosystem>, Arc<Lookup>>>,
}

impl<'a> Registries<'a> {
    pub fn new(reviewer: &'a Reviewer, cancel: &'a Cancel) -> Self {
        Self { reviewer, cancel, opened: Mutex::default() }
    }

    /// With the main registry of this ecosystem, if one is given.
    pub async fn of(&self, ecosystem: Option<Ecosystem>) -> Result<Arc<Lookup>, Problem> {
        let (reviewer, mut opened) = (self.reviewer, self.opened.lock().await);
        if let Some(lookup) = opened.get(&ecosystem) {
            return Ok(lookup.clone());
        }
        let _settling = match ecosystem.and_then(|ecosystem| reviewer.settling.get(&ecosystem)) {
            Some(lock) => Some(lock.lock().await),
            None => None,
        };
        let (memory, key) = (reviewer.memory()?, format!("the default registry of {ecosystem:?}"));
        let request = reviewer.request(String::new())?.cancelled_by(self.cancel.clone());
        let lookup = reviewer.engine.look_up(request, ecosystem, memory.recall(&key)).await;
        let lookup = lookup.map_err(|error| Problem::from(&error))?;
        if let Some(default) = &lookup.discovered {
            memory.keep(&key, default);
        }
        Ok(opened.entry(ecosystem).or_insert(Arc::new(lookup)).clone())
    }

    /// Waits for a registry's answer, unless the review is cancelled first.
    pub async fn wait_for<T>(&self, answer: impl Future<Output = T>) -> Result<T, Problem> {
        self.cancel.wait_for(answer).await.ok_or(Problem::Cancelled)
    }

    /// Whether each of these addresses is that of a registry which reviews use.
    pub async fn include(&self, ecosystem: Ecosystem, addresses: &[String]) -> Result<bool, Problem> {
        let lookup = self.of(Some(ecosystem)).await?;
        let is_used = |named: Source| {
            lookup.sources.registries.iter().any(|known| known.ecosystem == ecosystem && known.source.url == named.url)
        };
        Ok(addresses.iter().all(|address| Source::parse(address).is_ok_and(is_used)))
    }

    /// Whether every index still says what it said.
    pub async fn confirm(&self, indexes: &[IndexState]) -> bool {
        for ecosystem in BTreeSet::from_iter(indexes.iter().map(|index| index.ecosystem)) {
            let Ok(lookup) = self.of(Some(ecosystem)).await else { return false };
            let own = indexes.iter().filter(|index| index.ecosystem == ecosystem);
            let checks = Vec::from_iter(own.map(|index| lookup.gateway.still_holds(index)));
            let answers = futures_util::stream::iter(checks).buffer_unordered(PARALLEL);
            if self.wait_for(answers.all(std::future::ready)).await != Ok(true) {
                return false;
            }
        }
        true
    }
}
