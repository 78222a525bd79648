//! What the host and the hands share: the vocabulary, the wire, the rules, and each ecosystem's names and versions.

pub mod domain;
pub mod ecosystem;
pub mod rules;
#[cfg(target_os = "linux")]
pub mod seccomp;
pub mod store;
pub mod tls;
pub mod toolchain;
pub mod wire;
