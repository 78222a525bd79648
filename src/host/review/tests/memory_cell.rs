//! A backend whose cells are tasks in this process. They speak the real protocol, and run nothing.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::sync::Barrier;

use crate::common::domain::{Backend, Ecosystem, Image, Isolation, Scanned, Survey, Unit, Untrusted, lock};
use crate::common::wire::{
    Frame, FromCell, IntakeResult, Order, Ran, Reply, Spec, Task, ToCell, {self},
};
use crate::host::cell::{CellHandle, CellProvider, Entrance, Registration, Started, Stream, Unready};
use crate::host::policy::Shape;

pub static BACKENDS: &[&Registration] = &[&Registration {
    backend: Backend::Container,
    title: "memory",
    isolation: Isolation::Container,
    uses_images: true,
    is_emulated: false,
    needs_removal: false,
    prepare: |setup| {
        Box::pin(
            async move { Ok(Box::new(MemoryCells(lock(&SCRIPTS)[setup.scratch].clone())) as Box<dyn CellProvider>) },
        )
    },
    trial: None,
    entrance: Entrance { argument: "", starts_inside: false, enter: || anyhow::bail!("it has no process") },
}];

/// Each review's script, under its output folder.
pub static SCRIPTS: Mutex<BTreeMap<PathBuf, Arc<Script>>> = Mutex::new(BTreeMap::new());

/// What the cells of one review say.
pub struct Script {
    pub units: Vec<Unit>,
    pub scanned: Vec<Scanned>,
    /// Those that the cell has a toolchain for.
    pub ecosystems: Vec<Ecosystem>,
    pub on_task: Box<dyn Fn(&Task) -> Turn + Send + Sync>,
    /// Each cell after the first waits here before it counts as started.
    pub starting_line: Option<Barrier>,
    pub started: AtomicUsize,
    pub alive: Arc<CellCount>,
}

/// What a cell sends for one task, and how it then ends the task.
pub struct Turn {
    pub messages: Vec<FromCell>,
    pub ending: Ending,
}

pub enum Ending {
    Answers(Box<Ran>),
    Dies,
    IsTakenAway,
    Hangs,
}

/// How many cells there are, and the most that there have been at once.
#[derive(Default)]
pub struct CellCount {
    pub now: AtomicUsize,
    pub most: AtomicUsize,
}

struct MemoryCells(Arc<Script>);

impl CellProvider for MemoryCells {
    fn start<'a>(&'a self, _: &'a mut Spec, _: &'a Shape) -> BoxFuture<'a, Result<Started, Unready>> {
        Box::pin(async move {
            let script = self.0.clone();
            if script.started.fetch_add(1, Ordering::SeqCst) > 0
                && let Some(line) = &script.starting_line
            {
                line.wait().await;
            }
            let alive = script.alive.clone();
            alive.most.fetch_max(alive.now.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            let (ours, theirs) = tokio::io::duplex(wire::CHUNK);
            let taken_away = Arc::new(AtomicBool::new(false));
            let fate = taken_away.clone();
            let hands = tokio::spawn(async move { serve(&script, theirs, &taken_away).await });
            let handle = CellHandle::of_task(async move {
                hands.abort();
                alive.now.fetch_sub(1, Ordering::SeqCst);
            });
            let handle = handle.with_inquest(async move { fate.load(Ordering::SeqCst).then_some("it was taken away") });
            let (reader, writer) = tokio::io::split(ours);
            let stream = Stream { reader: Box::new(reader), writer: Box::new(writer), handle };
            let image = Image { name: Untrusted::new("memory"), digest: Untrusted::default(), runtime: None };
            Ok(Started { stream, image: Some(image), patience: Duration::from_secs(60) })
        })
    }

    fn explain_exit(&self, _: &Untrusted) -> Unready {
        Unready::new("the task has ended")
    }

    fn engine_title(&self) -> Option<String> {
        None
    }
}

async fn serve(script: &Script, mut stream: DuplexStream, taken_away: &AtomicBool) -> io::Result<()> {
    wire::read_async::<Spec>(&mut stream).await?;
    send(&mut stream, FromCell::Hello { version: Untrusted::new(wire::VERSION), memory_is_capped: true }).await?;
    loop {
        let Frame::Message(ToCell::Order(order)) = wire::read_async(&mut stream).await? else { continue };
        let reply = match *order {
            Order::Intake { .. } => Reply::IntakeResult(IntakeResult { files: 1, ..IntakeResult::default() }),
            Order::Scan { .. } => {
                for one in &script.scanned {
                    send(&mut stream, FromCell::Scanned(Box::new(one.clone()))).await?;
                }
                Reply::Surveyed(Survey { units: script.units.clone(), ..Survey::default() })
            }
            Order::Compare(_) => Reply::Compared(None),
            Order::SendFiles => Reply::Ready,
            Order::FindUses { .. } => Reply::Uses(Vec::new()),
            Order::RunScanner { .. } => Reply::Broke(Untrusted::new("this cell runs nothing")),
            Order::Provision(_) => Reply::Provisioned(script.ecosystems.clone()),
            Order::ListToolchains => Reply::Toolchains(Vec::new()),
            Order::AskDefaultRegistry(_) => Reply::Registry(None),
            Order::Load(_) => Reply::Ready,
            Order::Run { task, .. } => {
                let Turn { messages, ending } = (script.on_task)(&task);
                for message in messages {
                    send(&mut stream, message).await?;
                }
                match ending {
                    Ending::Answers(ran) => Reply::Ran(ran),
                    Ending::Dies => return Ok(()),
                    Ending::IsTakenAway => {
                        taken_away.store(true, Ordering::SeqCst);
                        return Ok(());
                    }
                    Ending::Hangs => std::future::pending().await,
                }
            }
        };
        send(&mut stream, FromCell::Done(Box::new(reply))).await?;
    }
}

async fn send(stream: &mut DuplexStream, message: FromCell) -> io::Result<()> {
    stream.write_all(&wire::encode_message(&message)?).await
}
