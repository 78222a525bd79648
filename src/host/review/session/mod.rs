//! The brain's end of one cell's stream: it gives an order, and serves the cell until it answers.

mod earlier_work;
mod fetch;
mod outbox;

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{
    Read, Write, {self},
};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter, Take};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{JoinHandle, JoinSet, block_in_place};

use self::fetch::{Fetch, Tried};
pub use self::outbox::Outbox;
use super::context::{Context, Lost, milliseconds, within};
use super::earlier::SharedWork;
use super::folder::FolderServer;
use crate::common::domain::{Backend, Event, GapReason, Host, Limit, MIB, Owner, Scanned, Untrusted};
use crate::common::wire::{
    FILES, Frame, FromCell, Order, Pace, Ran, Reply, ToCell, {self},
};
use crate::host::audit::Entry;
use crate::host::cell::{Cell, CellHandle, Stream};
use crate::host::gateway::{Access, Gateway};
use crate::host::net;

/// All that a cell may send, apart from a snapshot.
const MAX_MESSAGE_BYTES: u64 = 256 * MIB;
/// With this many, the brain reads nothing more until one has ended. It is more than the hands wait for at once, so
/// the others end without a word from the cell.
const MAX_OPEN_REQUESTS: usize = 2 * wire::MAX_RELAYED;
const MAX_PROBLEMS: usize = 100;
/// The hands end a step on time themselves. This is how much longer the brain waits for their answer.
pub const GRACE: Duration = Duration::from_secs(5);

pub struct Session {
    context: Arc<Context>,
    number: u32,
    reader: Take<BufReader<Box<dyn AsyncRead + Send + Unpin>>>,
    outbox: Outbox,
    writer: JoinHandle<()>,
    handle: CellHandle,
    was_taken_away: bool,
    /// Once it is set, no message can take it back.
    has_run_foreign_code: bool,
}

/// Work whose cell the cluster took away is done once more. A cell that ended by itself is not replaced.
#[derive(Default)]
pub struct Retry {
    is_spent: bool,
}

impl Retry {
    /// Whether to do the session's work again in a new cell.
    pub fn is_due(&mut self, session: &Session) -> bool {
        session.was_taken_away && !std::mem::replace(&mut self.is_spent, true)
    }
}

/// What one order may use, and what it leaves behind even if the cell is lost.
#[derive(Default)]
pub struct Exchange<'a> {
    pub gateway: Option<(Arc<Gateway>, Access)>,
    pub folder_server: Option<&'a mut FolderServer>,
    /// A snapshot or an archive to send after the order.
    pub send: Option<&'a File>,
    /// Where a snapshot from the cell goes.
    pub receive: Option<&'a mut File>,
    /// Each with the milliseconds since the review began.
    pub events: Vec<(u64, Event)>,
    /// The hosts of the addresses that the gateway tried.
    pub served: BTreeSet<Host>,
    pub scanned: Vec<Scanned>,
    /// No result is kept twice, so a cell cannot write more to the cache than it has sent.
    pub first_unkept: usize,
    pub kept: SharedWork,
    /// Whose hooks have started.
    pub hooks: Vec<Owner>,
    /// Requests that the gateway could not serve, and why.
    pub problems: Vec<(Untrusted, net::Error)>,
}

/// Why a step got no answer, as a gap tells it.
pub struct Stopped {
    pub reason: GapReason,
    pub detail: String,
}

impl Stopped {
    pub fn new(reason: GapReason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }
}

pub fn answered(answer: Result<Reply, Lost>) -> Result<Reply, Stopped> {
    match answer.map_err(stopped)? {
        Reply::Broke(why) => Err(Stopped::new(GapReason::CellLost, why.printable())),
        reply => Ok(reply),
    }
}

pub fn ran(reply: Reply) -> Result<Ran, Stopped> {
    if let Reply::Ran(ran) = reply { Ok(*ran) } else { Err(Stopped::new(GapReason::CellLost, "an answer out of turn")) }
}

pub fn stopped(lost: Lost) -> Stopped {
    match lost {
        Lost::Time => Stopped::new(GapReason::CutOff(Limit::Time), ""),
        Lost::Interrupted => Stopped::new(GapReason::Interrupted, ""),
        Lost::Broken(error) => Stopped::new(GapReason::CellLost, error.to_string()),
    }
}

impl Session {
    pub fn new(context: Arc<Context>, cell: Cell, backend: Backend, purpose: &str) -> Self {
        let (number, image, start_microseconds) =
            (context.audit.next_cell(), cell.image.as_ref(), cell.took.as_micros());
        context.audit.record(Entry::Cell { cell: number, backend, image, purpose, start_microseconds });
        let Stream { reader, writer, handle } = cell.stream;
        let (outbox, mut frames) = mpsc::channel::<Vec<u8>>(16);
        let writer = tokio::spawn(async move {
            let mut writer = BufWriter::with_capacity(wire::CHUNK, writer);
            while let Some(frame) = frames.recv().await {
                if writer.write_all(&frame).await.is_err() || (frames.is_empty() && writer.flush().await.is_err()) {
                    break;
                }
            }
        });
        let reader = BufReader::new(reader).take(MAX_MESSAGE_BYTES);
        let outbox = Outbox(outbox);
        Self { context, number, reader, outbox, writer, handle, was_taken_away: false, has_run_foreign_code: false }
    }

    /// Destroys the cell, and returns what it wrote to standard error.
    pub async fn end(self) -> Untrusted {
        self.writer.abort();
        let _ = self.writer.await;
        drop(self.reader);
        self.handle.end().await
    }

    pub async fn call(&mut self, order: Order, deadline: Instant, exchange: &mut Exchange<'_>) -> Result<Reply, Lost> {
        let context = &self.context.clone();
        if exchange.receive.is_some() {
            // The files, their history, and a tar header and padding for each.
            let limits = &context.policy.limits;
            self.reader.set_limit(
                MAX_MESSAGE_BYTES + 2 * u64::from(limits.tree_mib) * MIB + 2048 * u64::from(limits.tree_files),
            );
        }
        let answer = within(context, deadline, self.converse(order, deadline, exchange)).await;
        if matches!(answer, Err(Lost::Broken(_)))
            && let Some(how) = self.handle.taken_away().await
        {
            self.was_taken_away = true;
            context.audit.record(Entry::CellLost { cell: self.number, how });
            return Err(Lost::broken(how));
        }
        answer
    }

    fn enter_scanned(&self, scanned: Scanned, exchange: &mut Exchange<'_>) {
        if let Scanned::StaticMatch(static_match) = &scanned {
            self.context.audit.record(Entry::StaticMatch { cell: self.number, static_match });
        }
        exchange.scanned.push(scanned);
    }

    async fn converse(&mut self, order: Order, deadline: Instant, exchange: &mut Exchange<'_>) -> io::Result<Reply> {
        let (cell, audit) = (self.number, &self.context.audit.clone());
        self.outbox.message(&ToCell::Order(Box::new(order))).await?;
        if let Some(file) = exchange.send {
            self.outbox.stream(FILES, &mut Shared { file, offset: 0 }).await?;
        }
        // Dropping this set stops every request in flight, so the gateway shuts with the step.
        let mut requests = JoinSet::new();
        let mut windows: HashMap<u32, Weak<Semaphore>> = HashMap::new();
        let mut events_left = self.context.policy.limits.events;
        loop {
            let frame = wire::read_async(&mut self.reader).await.map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof if self.reader.limit() == 0 => io::Error::other("the cell sent too much"),
                io::ErrorKind::UnexpectedEof => io::Error::other("the cell ended without an answer"),
                _ => error,
            })?;
            if requests.len() >= MAX_OPEN_REQUESTS {
                exchange.note(requests.join_next().await);
            }
            while let Some(finished) = requests.try_join_next() {
                exchange.note(Some(finished));
            }
            match (frame, &mut exchange.receive, &mut exchange.folder_server) {
                (Frame::Data(FILES, chunk), Some(snapshot), _) => block_in_place(|| snapshot.write_all(&chunk))?,
                (Frame::Message(FromCell::Want(numbers)), _, Some(folder_server)) => {
                    folder_server.lend(&numbers, &self.outbox).await?
                }
                (Frame::Message(FromCell::Fetch { id, request }), ..) => {
                    let window = Arc::new(Semaphore::new(wire::WINDOW));
                    windows.retain(|_, open| open.strong_count() > 0);
                    windows.insert(id, Arc::downgrade(&window));
                    let (gateway, outbox, audit) = (exchange.gateway.clone(), self.outbox.clone(), audit.clone());
                    // The hands end the step before the brain does, and must have the answer by then.
                    let deadline = deadline.checked_sub(2 * GRACE).unwrap_or(deadline);
                    requests.spawn(Fetch { gateway, outbox, audit, cell, id, window, deadline }.answer(request));
                }
                (Frame::Pace(id, pace), ..) => match (windows.get(&id).and_then(Weak::upgrade), pace) {
                    (Some(window), Pace::Consumed) => window.add_permits(1),
                    (Some(window), Pace::Abandoned) => window.close(),
                    // The answer, or even its step, has ended meanwhile.
                    (None, _) => {}
                },
                (Frame::Message(FromCell::Started(arguments)), ..) => {
                    audit.record(Entry::Command { cell, arguments: &arguments })
                }
                (Frame::Message(FromCell::Ended(outcome)), ..) => audit.record(Entry::Exit { cell, outcome }),
                (Frame::Message(FromCell::Hook(owner)), ..) => {
                    self.context.progress(&format!("Running a hook of {owner}"));
                    exchange.hooks.push(owner);
                }
                (Frame::Message(FromCell::Event(event)), ..) if events_left > 0 => {
                    events_left -= 1;
                    audit.record(Entry::Event { cell, event: &event });
                    exchange.events.push((milliseconds(self.context.started.elapsed()), *event));
                }
                (Frame::Message(FromCell::Scanned(scanned)), ..) => self.enter_scanned(*scanned, exchange),
                (Frame::Message(FromCell::ForeignCode), ..) => self.has_run_foreign_code = true,
                (Frame::Message(FromCell::EarlierWork(asked)), ..) => self.serve_earlier_work(asked, exchange).await?,
                (Frame::Data(FILES, chunk), None, None) if exchange.gateway.is_some() => {
                    self.receive_build(&chunk, exchange)
                }
                (Frame::Message(FromCell::Done(reply)), ..) => {
                    requests.abort_all();
                    while let Some(finished) = requests.join_next().await {
                        exchange.note(Some(finished));
                    }
                    return Ok(*reply);
                }
                _ => return Err(io::Error::other("a frame out of turn")),
            }
        }
    }
}

/// Reads a file that other cells are being sent at the same time.
struct Shared<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for Shared<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        block_in_place(|| self.file.read_at(buffer, self.offset)).inspect(|&read| self.offset += read as u64)
    }
}

impl Exchange<'_> {
    fn note(&mut self, finished: Option<Result<Tried, tokio::task::JoinError>>) {
        let Some((url, problem)) = finished.and_then(Result::ok).flatten() else { return };
        self.served.extend(Host::of_address(&url));
        self.problems.retain(|(earlier, _)| *earlier != url);
        // A resolver may try any number of names that do not exist. They must not crowd out a real failure.
        let has_room = |problem: &net::Error| {
            self.problems.iter().filter(|(_, known)| known.is_absence() == problem.is_absence()).count() < MAX_PROBLEMS
        };
        if let Some(problem) = problem.filter(has_room) {
            self.problems.push((url, problem));
        }
    }
}
