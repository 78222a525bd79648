//! The end of a cell, and its last words.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::common::domain::{Untrusted, lock};

/// How long a cell gets to go away.
const FAREWELL: Duration = Duration::from_secs(20);
const MAX_LAST_WORDS: usize = 4096;
/// What a microVM's kernel says whenever the hands end. It explains nothing.
const KERNEL_EPITAPH: &str = "Kernel panic - not syncing: Attempted to kill init";

/// Dropping it kills a cell that is a child process. A container ends with its stream.
pub struct CellHandle {
    ending: BoxFuture<'static, ()>,
    words: StderrHead,
    inquest: Option<BoxFuture<'static, Option<&'static str>>>,
}

/// The start of what a cell wrote to standard error.
#[derive(Clone, Default)]
pub(super) struct StderrHead(Arc<Mutex<Vec<u8>>>);

impl CellHandle {
    /// `ending` is first polled when the cell is to go, and returns when it is gone.
    pub(super) fn new(words: StderrHead, ending: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { ending: Box::pin(ending), words, inquest: None }
    }

    /// For a cell that can be taken away from outside. `inquest` is first polled when its stream has failed.
    pub fn with_inquest(self, inquest: impl Future<Output = Option<&'static str>> + Send + 'static) -> Self {
        Self { inquest: Some(Box::pin(inquest)), ..self }
    }

    /// Call it when the stream has failed. It tells how the cell was taken away, unless the cause lay inside it.
    pub async fn taken_away(&mut self) -> Option<&'static str> {
        self.inquest.take()?.await
    }

    /// For a cell that is only a task, and so has no standard error.
    #[cfg(test)]
    pub fn of_task(ending: impl Future<Output = ()> + Send + 'static) -> Self {
        Self::new(StderrHead::default(), ending)
    }

    /// Waits until the cell is gone, and returns its last words. Close its stream first.
    pub async fn end(self) -> Untrusted {
        let _ = tokio::time::timeout(FAREWELL, self.ending).await;
        let words = lock(&self.words.0);
        Untrusted::new(String::from_utf8_lossy(&words).split(KERNEL_EPITAPH).next().unwrap_or_default().trim())
    }
}

impl StderrHead {
    pub fn add(&self, bytes: &[u8]) {
        let mut words = lock(&self.0);
        let room = MAX_LAST_WORDS - words.len();
        words.extend(bytes.iter().take(room));
    }

    /// Reads to the end, so that the writer never waits.
    pub async fn listen(self, mut from: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; MAX_LAST_WORDS];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            self.add(&buffer[..length]);
        }
    }
}
