//! Keeps the download cache within its limit. That lists all of it, which many short reviews must not each do.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::common::domain::lock;
use crate::host::gateway::Cache;

const INTERVAL: Duration = Duration::from_secs(30);

pub struct Trimming {
    cache: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last: Option<Instant>,
    /// The limit in bytes of a review that has ended since.
    owed: Option<u64>,
}

impl Trimming {
    pub fn new(cache: Option<PathBuf>) -> Self {
        Self { cache, state: Mutex::default() }
    }

    pub fn after_review(&self, limit: u64) {
        let mut state = lock(&self.state);
        state.owed = Some(limit);
        let is_due = state.last.is_none_or(|last| last.elapsed() >= INTERVAL);
        drop(state);
        if is_due {
            self.catch_up();
        }
    }

    pub fn catch_up(&self) {
        let owed = std::mem::replace(&mut *lock(&self.state), State { last: Some(Instant::now()), owed: None }).owed;
        if let Some((cache, limit)) = self.cache.as_ref().zip(owed) {
            Cache::keep_within(cache, limit);
        }
    }
}
