//! How many requests go out at once, and how fast. All the gateways of an engine share one budget.

use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::time::Instant;

const MAX_PARALLEL: usize = 16;

/// At most 1,000 requests a second, after a first burst.
const SPACING: Duration = Duration::from_millis(1);

const BURST: Duration = Duration::from_millis(100);

pub struct RequestBudget {
    slots: Semaphore,
    next_turn: Mutex<Instant>,
}

impl Default for RequestBudget {
    fn default() -> Self {
        Self { slots: Semaphore::new(MAX_PARALLEL), next_turn: Mutex::new(Instant::now()) }
    }
}

impl RequestBudget {
    pub(super) async fn slot(&self) -> Option<SemaphorePermit<'_>> {
        self.slots.acquire().await.ok()
    }

    pub(super) async fn wait_for_turn(&self) {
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
