//! Whose a container is and for how long, so that one that a killed review left is removed by the next.
//!
//! A running container ends by itself when its stream closes. One that was never started, or whose
//! engine was restarted, stays until it is reaped.

use std::collections::HashMap;
use std::time::Duration;

use bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};
use nix::errno::Errno;
use nix::unistd::Pid;

use super::{Engine, status};

/// A process id, and the place where it has meaning.
const OWNER: &str = "dev.fumehood.owner";
/// Seconds since 1970.
const EXPIRES: &str = "dev.fumehood.expires";
const PAUSE: Duration = Duration::from_millis(25);
const ATTEMPTS: usize = 400;

pub fn labels(seconds: u64) -> HashMap<String, String> {
    let expires = jiff::Timestamp::now().as_second().saturating_add_unsigned(seconds);
    let owner = format!("{}@{}", std::process::id(), here().unwrap_or_default());
    [(OWNER.into(), owner), (EXPIRES.into(), expires.to_string())].into()
}

pub async fn reap(engine: &Engine) {
    let filters = Some([("label".into(), vec![EXPIRES.into()])].into());
    let listed = engine.api.list_containers(Some(ListContainersOptions { all: true, filters, ..Default::default() }));
    let (here, now) = (here(), jiff::Timestamp::now().as_second());
    for container in listed.await.into_iter().flatten() {
        if let Some((id, labels)) = container.id.zip(container.labels)
            && is_abandoned(&labels, here.as_deref(), now)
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

/// An engine may serve other machines, whose processes cannot be seen from here.
fn is_abandoned(labels: &HashMap<String, String>, here: Option<&str>, now: i64) -> bool {
    let has_expired = labels.get(EXPIRES).and_then(|time| time.parse::<i64>().ok()).is_some_and(|time| time < now);
    let local_owner = labels.get(OWNER).and_then(|owner| owner.split_once('@')).filter(|(_, at)| Some(*at) == here);
    has_expired || local_owner.and_then(|(id, _)| id.parse().ok()).is_some_and(is_gone)
}

fn is_gone(process: i32) -> bool {
    let is_zombie = |status: String| status.contains("\nState:\tZ");
    nix::sys::signal::kill(Pid::from_raw(process), None) == Err(Errno::ESRCH)
        || std::fs::read_to_string(format!("/proc/{process}/status")).is_ok_and(is_zombie)
}

/// This boot and this pid namespace.
fn here() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{}/{}", boot.trim(), std::fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_is_abandoned_when_its_time_or_its_local_owner_is_gone() {
        let abandoned = |owner: &str, expires: &str| {
            is_abandoned(&[(OWNER.into(), owner.into()), (EXPIRES.into(), expires.into())].into(), Some("here"), 100)
        };
        let (alive, dead) = (std::process::id(), i32::MAX);
        assert!(abandoned(&format!("{dead}@here"), "200") && abandoned(&format!("{alive}@here"), "99"));
        assert!(!abandoned(&format!("{alive}@here"), "200") && !abandoned(&format!("{dead}@elsewhere"), "200"));
        assert!(!abandoned("garbled", "garbled"));
    }
}
