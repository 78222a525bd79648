//! Removes containers, among them those that a killed review left.
//!
//! A running container ends by itself when its stream closes. One that was never started, or whose
//! engine was restarted, stays until it is reaped.

use std::time::Duration;

use bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};

use super::{Engine, status};
use crate::host::cell::ownership;

const PAUSE: Duration = Duration::from_millis(25);
const ATTEMPTS: usize = 400;

pub async fn reap(engine: &Engine) {
    let filters = Some([("label".into(), vec![ownership::EXPIRES.into()])].into());
    let listed = engine.api.list_containers(Some(ListContainersOptions { all: true, filters, ..Default::default() }));
    for container in listed.await.into_iter().flatten() {
        if let Some((id, labels)) = container.id.zip(container.labels)
            && ownership::is_abandoned(|name| labels.get(name))
        {
            remove(engine, &id).await;
        }
    }
}

/// Returns when the container and its volumes are gone.
pub async fn remove(engine: &Engine, container: &str) {
    let options = RemoveContainerOptions { force: true, v: true, link: false };
    for _ in 0..ATTEMPTS {
        match engine.api.remove_container(container, Some(options.clone())).await {
            // The engine is removing it by itself.
            Err(error) if status(&error) == Some(409) => tokio::time::sleep(PAUSE).await,
            Err(error) if status(&error) != Some(404) => {
                return tracing::info!("{}", engine.failed("remove a container")(error));
            }
            _ => return,
        }
    }
}
