//! The reviews that a server has started. Each goes on between calls, and is asked for by its number.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::SetOnce;

use crate::common::domain::lock;
use crate::host::agent::Reviewer;
use crate::host::agent::answer::Answer;
use crate::host::agent::outcome::{Outcome, Status};
use crate::host::agent::problem::Problem;
use crate::host::agent::subject::Subject;
use crate::host::review::Cancel;

/// How many may run or wait for their turn.
pub const MAX_OPEN: usize = 32;
/// How many are kept in all, so that their answers can be asked for again.
const MAX_KEPT: usize = 1000;
/// How long cancelled reviews get to end their cells and write their reports.
const GRACE: Duration = Duration::from_secs(10);

pub struct Jobs {
    reviewer: Arc<Reviewer>,
    closing: Cancel,
    all: Mutex<BTreeMap<u32, Arc<Job>>>,
}

pub struct Job {
    number: u32,
    /// The caller's own words for its subject.
    asked: String,
    cancel: Cancel,
    outcome: SetOnce<Outcome>,
}

impl Jobs {
    /// `closing` cancels every review.
    pub fn new(reviewer: Reviewer, closing: Cancel) -> Self {
        Self { reviewer: Arc::new(reviewer), closing, all: Mutex::default() }
    }

    /// `None` if too many are open.
    pub fn start(&self, asked: String, subject: Subject) -> Option<Arc<Job>> {
        let mut all = lock(&self.all);
        if all.values().filter(|job| !job.outcome.initialized()).count() >= MAX_OPEN {
            return None;
        }
        let number = all.last_key_value().map_or(1, |(last, _)| last + 1);
        if all.len() >= MAX_KEPT {
            all.extract_if(.., |_, job| job.outcome.initialized()).next();
        }
        let cancel = Cancel(self.closing.0.child_token());
        let job = Arc::new(Job { number, asked, cancel: cancel.clone(), outcome: SetOnce::new() });
        all.insert(number, job.clone());

        let (reviewer, ending) = (self.reviewer.clone(), job.clone());
        let review = tokio::spawn(async move { reviewer.review(&subject, &cancel).await });
        tokio::spawn(async move { ending.outcome.set(review.await.unwrap_or_else(|_| Problem::Crashed.into())) });
        Some(job)
    }

    pub fn find(&self, number: u32) -> Option<Arc<Job>> {
        lock(&self.all).get(&number).cloned()
    }

    pub async fn end_all(&self) {
        self.closing.cancel();
        let all = Vec::from_iter(lock(&self.all).values().cloned());
        let _ = tokio::time::timeout(GRACE, join_all(all.iter().map(|job| job.ended()))).await;
    }
}

impl Job {
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    pub async fn ended(&self) {
        self.outcome.wait().await;
    }

    pub fn answer(&self) -> Answer {
        Answer::new(&self.asked, self.outcome.get().unwrap_or(&Outcome::bare(Status::Running))).numbered(self.number)
    }
}
