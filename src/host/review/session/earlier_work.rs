//! Serves what a cell asks of earlier reviews, and keeps what it may leave for later ones.

use std::io;

use tokio::task::block_in_place;

use super::{Exchange, Session};
use crate::common::wire::{EarlierWork, Response, ToCell};

impl Session {
    pub(super) async fn serve_earlier_work(
        &mut self,
        asked: EarlierWork,
        exchange: &mut Exchange<'_>,
    ) -> io::Result<()> {
        let out_of_turn = || io::Error::other("a frame out of turn");
        // What is kept here serves other targets, so it must come from a cell that was still only ours.
        let may_keep = !self.has_run_foreign_code;
        match asked {
            EarlierWork::IsKnown { id, key } => {
                let is_known = exchange.kept.scans.as_mut().is_some_and(|kept| kept.promise(key));
                self.outbox.message(&ToCell::Known { id, is_known }).await?;
            }
            EarlierWork::Reuse(key) => {
                let found = exchange.kept.scans.as_mut().and_then(|kept| kept.take(&key)).ok_or_else(out_of_turn)?;
                found.into_iter().for_each(|scanned| self.enter_scanned(scanned, exchange));
                exchange.first_unkept = exchange.scanned.len();
            }
            EarlierWork::KeepScan { key, count } => {
                let unkept = &exchange.scanned[exchange.first_unkept..];
                let found = &unkept[unkept.len().checked_sub(count).ok_or_else(out_of_turn)?..];
                if let Some(kept) = exchange.kept.scans.as_mut().filter(|_| may_keep) {
                    block_in_place(|| kept.keep(&key, found));
                }
                exchange.first_unkept = exchange.scanned.len();
            }
            EarlierWork::WantBuild { id, key } => {
                let archive = match &exchange.kept.builds {
                    Some(kept) if may_keep => kept.recall(&key).await,
                    _ => None,
                };
                let Some(mut archive) = archive else {
                    return self.outbox.message(&ToCell::Response { id, response: Response::Refused }).await;
                };
                let (content_type, bytes) = ("application/x-tar".into(), archive.metadata()?.len());
                let response = Response::Served { status: 200, content_type, bytes };
                self.outbox.message(&ToCell::Response { id, response }).await?;
                self.outbox.stream(id, &mut archive).await?;
            }
            EarlierWork::KeepBuild(key) => {
                if let Some(kept) = exchange.kept.builds.as_mut().filter(|_| may_keep)
                    && let Err(error) = block_in_place(|| kept.keep(&key))
                {
                    tracing::info!("cannot write to the cache: {error}");
                }
            }
        }
        Ok(())
    }

    /// A piece of a compiled library. Up to a limit of its own, it does not count against what a cell may send.
    pub(super) fn receive_build(&mut self, chunk: &[u8], exchange: &mut Exchange<'_>) {
        let kept = exchange.kept.builds.as_mut().filter(|_| !self.has_run_foreign_code);
        if kept.is_some_and(|kept| block_in_place(|| kept.receive(chunk))) {
            self.reader.set_limit(self.reader.limit() + chunk.len() as u64);
        }
    }
}
