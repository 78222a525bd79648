//! Tries every backend with a real cell.

use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::provider::PATIENCE;
use super::{CellFactory, Setup, Stream, Unready};
use crate::common::domain::{Ecosystem, Image, Toolchains};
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
    let ecosystems = tokio::time::timeout(PATIENCE, provision(&mut cell.stream, toolchains)).await;
    let words = cell.stream.end().await.printable();
    let failed = |why: String| Unready::new(format!("a cell started, but could not be furnished: {why} {words}"));
    let ecosystems = ecosystems.map_err(|late| failed(late.to_string()))?.map_err(|error| failed(error.to_string()))?;
    let engine = factory.provider.engine_title();
    Ok(Health { took: cell.took, engine, image: cell.image, memory_is_capped: cell.memory_is_capped, ecosystems })
}

async fn provision(stream: &mut Stream, toolchains: Option<Toolchains>) -> std::io::Result<Vec<Ecosystem>> {
    let order = Order::Provision(Provisions { toolchains, issuers: Vec::new() });
    stream.writer.write_all(&wire::encode_message(&ToCell::Order(Box::new(order)))?).await?;
    stream.writer.flush().await?;
    let Frame::Message(FromCell::Done(reply)) = wire::read_async(&mut stream.reader).await? else {
        return Err(std::io::Error::other("a frame out of turn"));
    };
    match *reply {
        Reply::Provisioned(ecosystems) => Ok(ecosystems),
        Reply::Broke(why) => Err(std::io::Error::other(why.printable())),
        _ => Err(std::io::Error::other("an answer out of turn")),
    }
}
