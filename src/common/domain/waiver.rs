//! The operator's acceptance of a finding, for a time.

use serde::{Deserialize, Serialize};

use super::Untrusted;

/// A waiver of the policy or a person's approval, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Waiver {
    /// The [`Finding::id`](super::Finding::id) that it is for.
    pub finding: String,
    /// The [`Finding::digest`](super::Finding::digest) that it is bound to. It is empty if there is a `scope`.
    pub digest: String,
    /// The rule, and the package or the host, for which it holds in any artifact.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Untrusted>,
    /// The operator's reason.
    pub reason: Untrusted,
    /// The last day on which it holds, in UTC, as `2030-01-31`.
    pub expires: String,
    /// Who gave it. An approval always says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Untrusted>,
    /// It is a waiver of the policy. One that is not and has `by` is an approval, which is bound to the commit too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_policy: bool,
    /// What came of it.
    pub state: WaiverState,
}

/// What came of a waiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WaiverState {
    /// It waived a finding.
    Applied,
    /// Its last day has passed.
    Expired,
    /// The finding is there, but in another artifact.
    ArtifactChanged,
    /// The review has no such finding.
    Unused,
}

impl Waiver {
    pub(crate) fn is_approval(&self) -> bool {
        self.by.is_some() && !self.from_policy
    }

    /// What to tell the operator, unless all is well.
    pub(crate) fn complaint(&self) -> Option<&'static str> {
        match (self.state, self.is_approval()) {
            (WaiverState::Applied, _) => None,
            (WaiverState::Expired, true) => Some("An approval has expired. Look at its finding again."),
            (_, true) => Some("An approval is for another artifact or commit. Look at its finding again."),
            (WaiverState::Expired, _) => {
                Some("A waiver has expired. Look at its finding again, then renew or remove it.")
            }
            (WaiverState::ArtifactChanged, _) => {
                Some("A waiver is for another artifact than the one that has its finding now. Look at the new one.")
            }
            (WaiverState::Unused, _) => Some("A waiver matches no finding. Remove it, unless another review needs it."),
        }
    }
}
