//! What the policy says about the pods of the `kubernetes` backend.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;

use super::SettingError;
use crate::common::domain::is_made_of;

/// The `[kubernetes]` table.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Kubernetes {
    /// Where the pods are made. By default, the namespace of the kubeconfig's context.
    pub namespace: Option<String>,
    /// `runtime/default`, `unconfined` or `localhost/FILE`. By default, the node decides.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub seccomp_profile: Option<Seccomp>,
    /// The most processor time that a cell gets, in thousandths of a core.
    pub cpu_limit_millis: NonZeroU32,
    /// The processor time that the scheduler sets aside for a cell.
    pub cpu_request_millis: NonZeroU32,
    /// The memory that the scheduler sets aside for a cell.
    pub memory_request_mib: NonZeroU32,
    /// How long a pod may take to be scheduled, to get its image and to start.
    start_seconds: NonZeroU32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Seccomp {
    RuntimeDefault,
    Unconfined,
    /// A file in each node's folder of profiles.
    Localhost(String),
}

impl Default for Kubernetes {
    fn default() -> Self {
        let number = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
        Self {
            namespace: None,
            seccomp_profile: None,
            cpu_limit_millis: number(2000),
            cpu_request_millis: number(250),
            memory_request_mib: number(1024),
            start_seconds: number(300),
        }
    }
}

impl Kubernetes {
    /// The namespace becomes part of a URL.
    pub(super) fn check(&self) -> Result<(), SettingError> {
        match &self.namespace {
            Some(name) if !is_made_of(name, "-") => {
                Err(SettingError::invalid("kubernetes.namespace takes a name of letters, digits and hyphens"))
            }
            _ => Ok(()),
        }
    }

    pub fn start_time(&self) -> Duration {
        Duration::from_secs(self.start_seconds.get().into())
    }
}

impl TryFrom<String> for Seccomp {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match (text.as_str(), text.strip_prefix("localhost/")) {
            ("runtime/default", _) => Ok(Self::RuntimeDefault),
            ("unconfined", _) => Ok(Self::Unconfined),
            (_, Some(file)) if !file.is_empty() => Ok(Self::Localhost(file.into())),
            _ => Err("seccomp-profile takes runtime/default, unconfined or localhost/FILE"),
        }
    }
}
