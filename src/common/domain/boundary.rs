//! What stands between the code and the host.

use serde::{Deserialize, Serialize};

use super::{Limit, Untrusted, spelled};

/// The kind of cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Backend {
    /// The strongest that is ready.
    #[default]
    Auto,
    /// Linux namespaces and seccomp.
    Namespace,
    /// A container on Docker or Podman.
    Container,
    /// A QEMU virtual machine with its own kernel.
    Microvm,
    /// A pod on a Kubernetes cluster.
    Kubernetes,
}
spelled!(Backend, "backend", {
    Auto => "auto", Namespace => "namespace", Container => "container", Microvm => "microvm", Kubernetes => "kubernetes",
});

/// How strongly a cell is kept from the host, the weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Isolation {
    /// It shares the host's kernel, and is shown the host's programs.
    Namespaces,
    /// It shares the host's kernel, and has a root of its own.
    Container,
    /// It has its own kernel.
    VirtualMachine,
}

impl Backend {
    /// What the name stands for in a policy's `min-boundary` and in a report. `auto` promises only the least.
    pub(crate) fn isolation(self) -> Isolation {
        match self {
            Self::Auto | Self::Namespace => Isolation::Namespaces,
            Self::Container | Self::Kubernetes => Isolation::Container,
            Self::Microvm => Isolation::VirtualMachine,
        }
    }

    /// Whether its cells take this machine's memory.
    pub(crate) fn is_local(self) -> bool {
        self != Self::Kubernetes
    }
}

/// What stood between the code and the host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Boundary {
    /// The backend that was used.
    pub backend: Backend,
    /// What its cells count as for `min-boundary`. A report of an earlier release does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// Limits that it could enforce only in part.
    pub partly_enforced: Vec<Limit>,
    /// The virtual machines ran under emulation, which QEMU does not hold to be a security boundary.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emulated: bool,
    /// The images that cells were made from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// What was tried first and was not ready, strongest first. Under emulation, it is the microVM on KVM.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<PassedOver>,
}

/// An image that cells were made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Image {
    /// As the operator named it.
    pub name: Untrusted,
    /// The id that its engine gave it: `sha256:` and a hash that covers its settings and layers.
    pub digest: Untrusted,
    /// The container runtime or the runtime class, if the policy named one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<Untrusted>,
}

/// A backend that was not ready.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PassedOver {
    /// Which one.
    pub backend: Backend,
    /// What it lacked. It may quote the engine.
    pub reason: Untrusted,
}
