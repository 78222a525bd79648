//! The cell's end of the stream.

use std::collections::HashMap;
use std::fs::File;
use std::io::{
    BufReader, Cursor, Read, Write, {self},
};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::common::domain::{Untrusted, WorkKey, lock};
use crate::common::wire::{
    EarlierWork, FILES, Frame, FromCell, Order, Pace, Request, Response, ToCell, {self},
};

pub struct Link {
    writer: Mutex<File>,
    next_request: AtomicU32,
    waiting: Mutex<HashMap<u32, UnboundedSender<Part>>>,
    /// Those who have asked whether the host knows a package.
    asking: Mutex<HashMap<u32, mpsc::Sender<bool>>>,
}

/// A piece of the gateway's answer. The body ends when the channel closes.
pub enum Part {
    Head(Response),
    Body(Vec<u8>),
}

/// The gateway's answer to one request. Dropping it tells the brain that the rest is not wanted.
pub struct Answer<'a> {
    link: &'a Link,
    id: u32,
    /// The brain puts no more than [`wire::WINDOW`] full chunks here.
    parts: UnboundedReceiver<Part>,
}

/// Orders, and the files that follow them.
pub struct Inbox(mpsc::Receiver<Frame<ToCell>>);

impl Link {
    /// The cell ends when the stream does, or after `lifetime` if the stream only falls silent.
    pub fn open(lifetime: Duration) -> io::Result<(Arc<Self>, Inbox)> {
        let link = Self::to_file(File::from(io::stdout().as_fd().try_clone_to_owned()?));
        let reader = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
        let (inbox, frames) = mpsc::sync_channel(16);
        let shared = link.clone();
        std::thread::Builder::new().spawn(move || {
            shared.sort(reader, &inbox);
            // The brain is gone. The kernel ends every other process of the cell with this one.
            std::process::exit(0);
        })?;
        std::thread::Builder::new().spawn(move || {
            std::thread::sleep(lifetime);
            std::process::exit(1);
        })?;
        Ok((link, Inbox(frames)))
    }

    /// A link that only sends.
    pub fn to_file(file: File) -> Arc<Self> {
        let next_request = AtomicU32::new(FILES + 1);
        Arc::new(Self { writer: Mutex::new(file), next_request, waiting: Mutex::default(), asking: Mutex::default() })
    }

    fn sort(&self, mut reader: impl Read, inbox: &mpsc::SyncSender<Frame<ToCell>>) {
        let deliver = |id, part| drop(lock(&self.waiting).get(&id).map(|waiter| waiter.send(part)));
        while let Ok(frame) = wire::read(&mut reader) {
            match frame {
                Frame::Message(ToCell::Response { id, response }) => deliver(id, Part::Head(response)),
                Frame::Message(ToCell::Known { id, is_known }) => {
                    if let Some(asker) = lock(&self.asking).remove(&id) {
                        let _ = asker.send(is_known);
                    }
                }
                Frame::Data(id, chunk) if id != FILES && chunk.is_empty() => drop(lock(&self.waiting).remove(&id)),
                Frame::Data(id, chunk) if id != FILES => deliver(id, Part::Body(chunk)),
                frame => drop(inbox.send(frame)),
            }
        }
    }

    pub fn send(&self, message: &FromCell) {
        self.send_frame(wire::encode_message(message));
    }

    /// A frame that cannot be delivered ends the cell, so that nothing is silently lost.
    fn send_frame(&self, frame: io::Result<Vec<u8>>) {
        if frame.and_then(|frame| lock(&self.writer).write_all(&frame)).is_err() {
            std::process::exit(1);
        }
    }

    pub fn fetch(&self, request: Request) -> Answer<'_> {
        self.ask(|id| FromCell::Fetch { id, request })
    }

    fn ask(&self, question: impl FnOnce(u32) -> FromCell) -> Answer<'_> {
        let (id, (waiter, parts)) = (self.next_request.fetch_add(1, Ordering::Relaxed), unbounded_channel());
        lock(&self.waiting).insert(id, waiter);
        self.send(&question(id));
        Answer { link: self, id, parts }
    }

    /// Copies the archive of what a toolchain has compiled in an earlier review, and fails if there is none.
    pub fn kept_build(&self, key: &WorkKey, to: &mut dyn Write) -> io::Result<()> {
        self.ask(|id| FromCell::EarlierWork(EarlierWork::WantBuild { id, key: key.clone() })).copy_to(to)
    }

    /// Has the host keep the archive that has just been written to the link.
    pub fn keep_build(&self, key: WorkKey) {
        self.send(&FromCell::EarlierWork(EarlierWork::KeepBuild(key)));
    }

    /// Whether the host has the scan's results for a package with these files.
    pub fn is_known(&self, key: &WorkKey) -> bool {
        let (id, (asker, answer)) = (self.next_request.fetch_add(1, Ordering::Relaxed), mpsc::channel());
        lock(&self.asking).insert(id, asker);
        self.send(&FromCell::EarlierWork(EarlierWork::IsKnown { id, key: key.clone() }));
        answer.recv().unwrap_or(false)
    }

    /// Copies what the gateway serves at an address, while it is open.
    pub fn get(&self, url: &str, to: &mut dyn Write) -> io::Result<()> {
        self.copy(url, to, false)
    }

    /// As [`Self::get`], for a file that the package manager will ask for itself if this fails.
    pub fn get_ahead(&self, url: &str, to: &mut dyn Write) -> io::Result<()> {
        self.copy(url, to, true)
    }

    fn copy(&self, url: &str, to: &mut dyn Write, is_ahead: bool) -> io::Result<()> {
        let url = Untrusted::new(url);
        self.fetch(Request { url, upload_pack: None, abbreviated: false, pinned: true, is_ahead }).copy_to(to)
    }

    pub fn download(&self, url: &str) -> io::Result<File> {
        let mut file = tempfile::tempfile_in("/workspace")?;
        self.get(url, &mut file).map(|()| file)
    }

    /// The brain drops open requests when a step ends.
    pub fn abandon_requests(&self) {
        lock(&self.waiting).clear();
    }
}

impl Answer<'_> {
    pub async fn next(&mut self) -> Option<Part> {
        self.parts.recv().await.inspect(|part| self.make_room(part))
    }

    /// `bytes` is the length that the head has announced.
    pub async fn whole_body(&mut self, bytes: u64) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(Part::Body(chunk)) = self.next().await {
            body.extend(chunk);
        }
        if body.len() as u64 == bytes { Ok(body) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn copy_to(mut self, to: &mut dyn Write) -> io::Result<()> {
        let Some(Part::Head(Response::Served { status: 200, bytes, .. })) = self.blocking_next() else {
            return Err(io::Error::other("the gateway did not serve it"));
        };
        let mut received = 0;
        while let Some(Part::Body(chunk)) = self.blocking_next() {
            received += chunk.len() as u64;
            to.write_all(&chunk)?;
        }
        if received == bytes { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn blocking_next(&mut self) -> Option<Part> {
        self.parts.blocking_recv().inspect(|part| self.make_room(part))
    }

    fn make_room(&self, taken: &Part) {
        if matches!(taken, Part::Body(chunk) if chunk.len() == wire::CHUNK) {
            self.link.send_frame(wire::encode_pace(self.id, Pace::Consumed));
        }
    }
}

impl Drop for Answer<'_> {
    fn drop(&mut self) {
        let was_open = lock(&self.link.waiting).remove(&self.id).is_some();
        if was_open {
            self.link.send_frame(wire::encode_pace(self.id, Pace::Abandoned));
        }
    }
}

/// Writing to the link sends snapshot bytes.
impl Write for &Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(wire::CHUNK)];
        lock(&self.writer).write_all(&wire::encode_data(FILES, chunk)?).map(|()| chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Inbox {
    pub fn message(&mut self) -> Result<ToCell> {
        match self.0.recv()? {
            Frame::Message(message) => Ok(message),
            Frame::Data(..) | Frame::Pace(..) => bail!("a frame out of turn"),
        }
    }

    pub fn order(&mut self) -> Result<Order> {
        match self.message()? {
            ToCell::Order(order) => Ok(*order),
            _ => bail!("a message out of turn"),
        }
    }

    /// Hands the next file to `consume`, and skips whatever that leaves unread.
    pub fn file<T>(&mut self, consume: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        let mut file = IncomingFile { inbox: self, chunk: Cursor::default(), ended: false };
        let result = consume(&mut file);
        io::copy(&mut file, &mut io::sink())?;
        result
    }
}

struct IncomingFile<'a> {
    inbox: &'a mut Inbox,
    chunk: Cursor<Vec<u8>>,
    ended: bool,
}

impl Read for IncomingFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.ended && self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let Ok(Frame::Data(_, chunk)) = self.inbox.0.recv() else {
                return Err(io::ErrorKind::UnexpectedEof.into());
            };
            (self.ended, self.chunk) = (chunk.is_empty(), Cursor::new(chunk));
        }
        self.chunk.read(buffer)
    }
}
