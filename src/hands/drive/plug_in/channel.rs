//! A conversation with a running plug-in, in lines of JSON on its standard input and output.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use super::witness::Witness;
use crate::common::domain::MIB;
use crate::hands::drive::DriverContext;
use crate::hands::drive::probe::{IdleClock, run_beside};
use crate::hands::tracer::{Finished, Job};

const POLL: Duration = Duration::from_millis(25);
const MAX_LINE: u64 = 8 * MIB;
/// A plug-in that takes no input for this long has stopped reading.
const WRITE_TIME: Duration = Duration::from_secs(2);

pub struct Channel<'a> {
    stream: BufReader<UnixStream>,
    line: Vec<u8>,
    ended: &'a Receiver<()>,
}

/// Runs a job for at most `time`, and ends it when `talk` returns.
pub fn converse<T: Send>(
    context: &mut DriverContext,
    mut job: Job,
    time: Duration,
    witness: &mut Witness,
    talk: impl FnOnce(Channel, &mut Witness) -> T + Send,
) -> Result<(Finished, T)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(POLL))?;
    ours.set_write_timeout(Some(WRITE_TIME))?;
    (job.manner.channel, job.manner.journal) = (Some(Arc::new(theirs)), Some(witness.journal.clone()));
    let stream = BufReader::new(ours);
    let talk = |ended: &Receiver<()>| talk(Channel { stream, line: Vec::new(), ended }, witness);
    let (finished, result) = run_beside(context, &job, time, talk)?;
    Ok((finished, result.context("the conversation with a plug-in failed")?))
}

impl Channel<'_> {
    pub fn send(&mut self, message: &Value) {
        // Whoever waits for the answer finds that none comes.
        let _ = self.stream.get_mut().write_all(format!("{message}\n").as_bytes());
    }

    pub fn has_ended(&self) -> bool {
        self.ended.try_recv() != Err(TryRecvError::Empty)
    }

    /// The next line. `None` means that the plug-in has ended, or that the clock has run out.
    pub fn receive(&mut self, clock: &mut IdleClock) -> Option<Vec<u8>> {
        while !clock.is_overdue() {
            let has_ended = self.has_ended();
            let room = MAX_LINE - self.line.len() as u64;
            match self.stream.by_ref().take(room).read_until(b'\n', &mut self.line) {
                Ok(_) if !self.line.is_empty() => return Some(std::mem::take(&mut self.line)),
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock && !has_ended && !clock.is_idle() => {}
                _ => break,
            }
        }
        None
    }
}
