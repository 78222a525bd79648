//! What one review of an engine has found out about this machine, for the others.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use crate::common::domain::lock;

pub struct Memo<K, V> {
    lifetime: Duration,
    known: Mutex<Vec<Remembered<K, V>>>,
}

struct Remembered<K, V> {
    key: K,
    since: Instant,
    value: Arc<OnceCell<V>>,
}

impl<K: PartialEq, V: Clone> Memo<K, V> {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, known: Mutex::default() }
    }

    /// Reviews that ask at once wait for one search. One that finds nothing is not remembered.
    pub async fn get(&self, key: K, search: impl Future<Output = Option<V>>) -> Option<V> {
        let value = {
            let mut known = lock(&self.known);
            known.retain(|it| it.since.elapsed() < self.lifetime);
            let at = known.iter().position(|it| it.key == key).unwrap_or_else(|| {
                known.push(Remembered { key, since: Instant::now(), value: Arc::default() });
                known.len() - 1
            });
            known[at].value.clone()
        };
        value.get_or_try_init(|| async { search.await.ok_or(()) }).await.ok().cloned()
    }
}
