//! What a pod's status and a cluster's refusals mean for a cell.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use kube::core::Status;

use crate::host::cell::Unready;
use crate::host::cell::container::HANDS_IN_IMAGE;

/// How long the owner of a pod that has ended gets to learn why.
const SECONDS_TO_LOOK: i64 = 60;
const OTHER_IMAGE: &str = "fumehood image build --hands LINUX-BINARY";

pub enum Progress {
    Running {
        digest: String,
    },
    /// With what holds it up, if the status says.
    Waiting(Option<String>),
    Failed(Unready),
}

pub enum Refusal {
    QuotaIsFull(String),
    Final(String),
}

/// `None` is a pod that is gone.
pub fn progress(pod: Option<&Pod>) -> Progress {
    if let Some(why) = taken_away(pod) {
        return Progress::Failed(Unready::new(format!("{why} before it had started")).passing());
    }
    let Some((pod, status)) = pod.and_then(|pod| Some((pod, pod.status.as_ref()?))) else {
        return Progress::Waiting(None);
    };
    if let Some(unready) = containers(pod).find_map(failure_to_start) {
        return Progress::Failed(unready);
    }
    if has_ended(pod) {
        let why = status.message.as_deref().unwrap_or("its first process has ended");
        return Progress::Failed(Unready::new(format!("the node did not run the pod: {why}")));
    }
    let mut cells = status.container_statuses.iter().flatten();
    if let Some(cell) = cells.find(|it| it.state.as_ref().is_some_and(|state| state.running.is_some())) {
        let digest = cell.image_id.rsplit_once('@').map_or(&*cell.image_id, |(_, digest)| digest);
        return Progress::Running { digest: digest.into() };
    }
    let unscheduled = condition(pod, "PodScheduled").filter(|it| it.status == "False");
    Progress::Waiting(
        unscheduled.map(|it| format!("it cannot be scheduled: {}", it.message.as_deref().unwrap_or_default())),
    )
}

fn failure_to_start(container: &ContainerStatus) -> Option<Unready> {
    let (state, image) = (container.state.as_ref()?, &container.image);
    if let Some(ended) = state.terminated.as_ref().filter(|ended| ended.exit_code != 0) {
        let words = ended.message.as_deref().unwrap_or_default();
        return Some(match (ended.reason.as_deref(), ended.exit_code) {
            (Some("StartError"), _) if words.contains(HANDS_IN_IMAGE) => {
                Unready::new(format!("the image {image} holds no fumehood at {HANDS_IN_IMAGE}")).fix(OTHER_IMAGE)
            }
            (Some("StartError"), _) => Unready::new(format!("the node could not start the pod: {words}")),
            (Some("OOMKilled"), _) => Unready::new("the pod ran out of memory as it started"),
            (_, code) => Unready::new(format!(
                "the fumehood in the image {image} ended with code {code}; it must be of this release, and able to run there"
            ))
            .fix(OTHER_IMAGE),
        });
    }
    let waiting = state.waiting.as_ref()?;
    let words = waiting.message.as_deref().unwrap_or_default();
    match waiting.reason.as_deref()? {
        "ErrImageNeverPull" => Some(Unready::new(format!(
            "the node has no image {image}; load it there, or push it to a registry and name it with --image"
        ))),
        "ImagePullBackOff" | "InvalidImageName" => {
            Some(Unready::new(format!("the node cannot pull the image {image}: {words}")))
        }
        "CreateContainerConfigError" | "CreateContainerError" => {
            Some(Unready::new(format!("the node could not start the pod: {words}")))
        }
        _ => None,
    }
}

/// What the cluster did to a pod, if that and nothing in it was its end.
pub fn taken_away(pod: Option<&Pod>) -> Option<&'static str> {
    let Some(pod) = pod.filter(|pod| pod.metadata.deletion_timestamp.is_none()) else {
        return Some("the pod was deleted");
    };
    let is_disrupted = condition(pod, "DisruptionTarget").is_some_and(|it| it.status == "True");
    let is_evicted = pod.status.as_ref().is_some_and(|status| status.reason.as_deref() == Some("Evicted"));
    (is_disrupted || is_evicted).then_some("the pod was evicted")
}

pub fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

/// Whether a pod has ended and nobody will look at it, whichever machine its owner is on.
pub fn is_left_over(pod: &Pod) -> bool {
    let ends = containers(pod).filter_map(|it| it.state.as_ref()?.terminated.as_ref()?.finished_at.as_ref());
    let last_end = ends.map(|time| time.0.as_second()).max();
    let is_old = last_end.is_some_and(|end| end + SECONDS_TO_LOOK < jiff::Timestamp::now().as_second());
    has_ended(pod) && is_old
}

/// Why the cluster did not make a pod.
pub fn refusal(status: &Status) -> Refusal {
    // The start only names the pod.
    let words = status.message.split_once(" is forbidden: ").map_or(&*status.message, |(_, rest)| rest);
    let is_over_quota = words.starts_with("exceeded quota");
    if is_over_quota && uses_nothing(words) {
        Refusal::Final(format!(
            "one cell is larger than the namespace's whole quota; lower limits.memory-mib and limits.disk-mib, or raise the quota: {words}"
        ))
    } else if is_over_quota || words.starts_with("status unknown for quota") || status.is_conflict() {
        // The last two come while the quota is being counted.
        Refusal::QuotaIsFull(words.into())
    } else if words.contains("cannot create resource") {
        Refusal::Final(format!("this account may not make pods; see `fumehood doctor`: {words}"))
    } else if matches!(status.code, 400 | 403 | 422) {
        Refusal::Final(format!("the cluster's admission refused the pod: {words}"))
    } else {
        Refusal::Final(format!("the cluster could not make a pod: {words}"))
    }
}

/// Reads `exceeded quota: NAME, requested: a=1,b=2, used: a=0,b=0, limited: a=0,b=1`.
fn uses_nothing(words: &str) -> bool {
    let used = words.split_once("used: ").and_then(|(_, rest)| rest.split_once(", limited"));
    used.is_some_and(|(amounts, _)| amounts.split(',').all(|amount| amount.ends_with("=0")))
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists = pod.status.iter().flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    lists.flatten().flatten()
}

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|it| it.type_ == kind)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(status: Value) -> Pod {
        serde_json::from_value(json!({ "metadata": {}, "status": status })).unwrap()
    }

    fn ended(phase: &str, at: &str) -> Pod {
        let state = json!({ "terminated": { "exitCode": 137, "finishedAt": at } });
        pod(json!({ "phase": phase, "containerStatuses": [{ "state": state }] }))
    }

    #[test]
    fn a_pod_that_died_by_itself_was_not_taken_away() {
        assert_eq!(taken_away(Some(&ended("Failed", "2020-01-01T00:00:00Z"))), None);
        assert_eq!(taken_away(None), Some("the pod was deleted"));
        let preempted = pod(json!({ "conditions": [{ "type": "DisruptionTarget", "status": "True" }] }));
        assert_eq!(taken_away(Some(&preempted)), Some("the pod was evicted"));
    }

    #[test]
    fn a_failed_pod_is_left_to_its_owner_for_a_while() {
        let now = jiff::Timestamp::now().to_string();
        assert!(is_left_over(&ended("Failed", "2020-01-01T00:00:00Z")));
        assert!(!is_left_over(&ended("Failed", &now)) && !is_left_over(&ended("Running", "2020-01-01T00:00:00Z")));
    }
}
