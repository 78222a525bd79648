//! Tries every backend with a real cell.

use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::provider::PATIENCE;
use super::{CellFactory, Setup, Stream, Unready};
use crate::common::domain::{Ecosystem, Image, Toolchains, Untrusted};
use crate::common::wire::{
    Frame, FromCell, Order, Provisions, Reply, ToCell, {self},
};
use crate::host::cell::Registration;
use crate::host::policy::Shape;

/// What a cell that worked has shown.
pub struct Health {
    pub took: Duration,
    pub engine: Option<String>,
    pub image: Option<Image>,
    pub memory_is_capped: bool,
    pub ecosystems: Vec<Ecosystem>,
    /// The versions of each toolchain, the one on `PATH` first.
    pub versions: Vec<(Ecosystem, Vec<Untrusted>)>,
}

/// Whether a backend can make a cell that is ready for a project.
pub async fn check(registration: &'static Registration, setup: Setup<'_>) -> Result<Health, Unready> {
    if let Some(trial) = registration.trial {
        trial(setup).await?;
    }
    examine(&CellFactory::prepare(registration, setup).await?, &setup.policy.cells.shape).await
}

pub(super) async fn examine(factory: &CellFactory, shape: &Shape) -> Result<Health, Unready> {
    let host = factory.host_toolchains().await;
    let (toolchains, parts) = host.map(|found| (found.toolchains, found.parts)).unzip();
    let mut cell = factory.start(shape, &parts.unwrap_or_default()).await?;
    let answers = tokio::time::timeout(PATIENCE, provision(&mut cell.stream, toolchains)).await;
    let words = cell.stream.end().await.printable();
    let failed = |why: String| Unready::new(format!("a cell started, but could not be furnished: {why} {words}"));
    let answers = answers.map_err(|late| failed(late.to_string()))?.map_err(|error| failed(error.to_string()))?;
    let [Reply::Provisioned(ecosystems), Reply::Toolchains(versions)] = answers else {
        return Err(failed("an answer out of turn".into()));
    };
    let (engine, memory_is_capped) = (factory.provider.engine_title(), cell.memory_is_capped);
    Ok(Health { took: cell.took, engine, image: cell.image, memory_is_capped, ecosystems, versions })
}

async fn provision(stream: &mut Stream, toolchains: Option<Toolchains>) -> std::io::Result<[Reply; 2]> {
    let provisioned = call(stream, Order::Provision(Provisions { toolchains, issuers: Vec::new() })).await?;
    Ok([provisioned, call(stream, Order::ListToolchains).await?])
}

async fn call(stream: &mut Stream, order: Order) -> std::io::Result<Reply> {
    stream.writer.write_all(&wire::encode_message(&ToCell::Order(Box::new(order)))?).await?;
    stream.writer.flush().await?;
    let Frame::Message(FromCell::Done(reply)) = wire::read_async(&mut stream.reader).await? else {
        return Err(std::io::Error::other("a frame out of turn"));
    };
    match *reply {
        Reply::Broke(why) => Err(std::io::Error::other(why.printable())),
        reply => Ok(reply),
    }
}
