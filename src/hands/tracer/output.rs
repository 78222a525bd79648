//! Reads all that a command prints, looks for decoys in it, and keeps the end.

use std::collections::BTreeSet;
use std::io::Read;

use super::watchdog::Watchdog;
use crate::common::domain::DecoyRef;
use crate::hands::decoys::Detector;

pub const KEPT_BYTES: usize = 16 << 10;
const BATCH_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub struct Drained {
    pub kept: Vec<u8>,
    pub decoys: BTreeSet<DecoyRef>,
}

/// A package manager's answer to the hands is kept whole, and is not searched.
pub fn drain(mut pipe: impl Read, is_answer: bool, detector: &Detector, watchdog: &Watchdog) -> Drained {
    let mut drained = Drained::default();
    while let Ok(read @ 1..) = pipe.by_ref().take(BATCH_BYTES).read_to_end(&mut drained.kept) {
        let within_limit = watchdog.printed(read);
        if !is_answer || !within_limit {
            // What is kept overlaps the next batch, so a value on the boundary is still found.
            drained.decoys.extend(detector.find(&drained.kept));
            drained.kept.drain(..drained.kept.len().saturating_sub(KEPT_BYTES));
        }
    }
    drained
}

pub fn without_colours(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let mut pieces = text.split("\x1b[");
    let plain = |piece| {
        str::trim_start_matches(piece, |c: char| c.is_ascii_digit() || c == ';').strip_prefix('m').unwrap_or(piece)
    };
    pieces.next().into_iter().chain(pieces.map(plain)).collect()
}
