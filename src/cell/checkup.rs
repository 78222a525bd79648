//! Tries every backend with a real cell.

use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::{Kind, Maker, Means, PATIENCE, Setup, Stream, Unready, choice, image};
use crate::domain::{Backend, Ecosystem, Image, Toolchains};
use crate::policy::Policy;
use crate::wire::{self, Frame, FromCell, Furnishing, Order, Reply, ToCell};

pub const KINDS: [Kind; 4] = [Kind::Kvm, Kind::Emulated, Kind::Container, Kind::Namespace];

/// What a cell that worked has shown.
pub struct Health {
    pub took: Duration,
    pub engine: Option<String>,
    pub image: Option<Image>,
    pub memory_is_capped: bool,
    pub ecosystems: Vec<Ecosystem>,
}

/// Whether `auto` may take this kind under the policy.
pub fn is_automatic(kind: Kind, setup: Setup) -> bool {
    choice::candidates(Backend::Auto, &setup.policy.cells).is_ok_and(|kinds| kinds.contains(&kind))
}

/// KVM gets a new trial with each image first.
pub async fn check(kind: Kind, setup: Setup<'_>) -> Result<Health, Unready> {
    if kind == Kind::Kvm {
        for name in image::names_in(&setup.policy.cells) {
            try_kvm(&name, setup).await?;
        }
    }
    examine(&Maker::prepare(kind, setup).await?).await
}

/// Boots an image under the default limits. The outcome goes into its record, where reviews look for it.
#[cfg(target_os = "linux")]
pub async fn try_kvm(name: &str, setup: Setup<'_>) -> Result<(), Unready> {
    let mut policy = Policy::default();
    policy.cells.shape.image = Some(name.into());
    let setup = Setup { policy: &policy, ..setup };
    let means = Means::Microvm(super::microvm::Machines::find_untried(Kind::Kvm, setup).await?);
    let health = examine(&Maker { kind: Kind::Kvm, setup, means }).await;
    image::Stored::named(name)?.note_trial(health.is_ok())?;
    health.map(drop)
}

#[cfg(not(target_os = "linux"))]
pub async fn try_kvm(_: &str, _: Setup<'_>) -> Result<(), Unready> {
    Err(Unready::new("it needs a Linux host"))
}

async fn examine(maker: &Maker<'_>) -> Result<Health, Unready> {
    let host = maker.host_toolchains().await;
    let (toolchains, parts) = host.map(|found| (found.toolchains, found.parts)).unzip();
    let mut cell = maker.start(&maker.setup.policy.cells.shape, &parts.unwrap_or_default()).await?;
    let ecosystems = tokio::time::timeout(PATIENCE, furnish(&mut cell.stream, toolchains)).await;
    let words = cell.stream.end().await.printable();
    let failed = |why: String| Unready::new(format!("a cell started, but could not be furnished: {why} {words}"));
    let ecosystems = ecosystems.map_err(|late| failed(late.to_string()))?.map_err(|error| failed(error.to_string()))?;
    let engine = match &maker.means {
        Means::Container(containers) => Some(containers.engine.title.clone()),
        #[cfg(target_os = "linux")]
        _ => None,
    };
    Ok(Health { took: cell.took, engine, image: cell.image, memory_is_capped: cell.memory_is_capped, ecosystems })
}

async fn furnish(stream: &mut Stream, toolchains: Option<Toolchains>) -> std::io::Result<Vec<Ecosystem>> {
    let order = Order::Furnish(Furnishing { toolchains, issuers: Vec::new() });
    stream.writer.write_all(&wire::encode_message(&ToCell::Order(Box::new(order)))?).await?;
    stream.writer.flush().await?;
    let Frame::Message(FromCell::Done(reply)) = wire::read_async(&mut stream.reader).await? else {
        return Err(std::io::Error::other("a frame out of turn"));
    };
    match *reply {
        Reply::Furnished(ecosystems) => Ok(ecosystems),
        Reply::Broke(why) => Err(std::io::Error::other(why.printable())),
        _ => Err(std::io::Error::other("an answer out of turn")),
    }
}
