//! The way into one cell. Frames from several tasks go through it whole.

use std::io::{
    Read, {self},
};

use tokio::sync::{Semaphore, mpsc};

use crate::common::wire::{
    ToCell, {self},
};

#[derive(Clone)]
pub struct Outbox(pub(super) mpsc::Sender<Vec<u8>>);

impl Outbox {
    pub async fn message(&self, message: &ToCell) -> io::Result<()> {
        self.send(wire::encode_message(message)?).await
    }

    /// Sends all of a local file, then the empty chunk that ends the stream.
    pub async fn stream(&self, stream: u32, from: &mut impl Read) -> io::Result<()> {
        self.stream_paced(stream, from, &Semaphore::new(Semaphore::MAX_PERMITS)).await
    }

    /// As [`Self::stream`], but each full chunk uses up a permit of `window`. It stops if that is closed.
    pub async fn stream_paced(&self, stream: u32, from: &mut impl Read, window: &Semaphore) -> io::Result<()> {
        let mut chunk = Vec::new();
        loop {
            chunk.clear();

            from.take(wire::CHUNK as u64).read_to_end(&mut chunk)?;
            if chunk.len() == wire::CHUNK {
                let Ok(permit) = window.acquire().await else { return Ok(()) };
                permit.forget();
            }
            self.send(wire::encode_data(stream, &chunk)?).await?;
            if chunk.is_empty() {
                return Ok(());
            }
        }
    }

    async fn send(&self, frame: Vec<u8>) -> io::Result<()> {
        self.0.send(frame).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}
