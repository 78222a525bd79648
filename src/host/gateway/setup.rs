//! What a gateway is made from, and what a cell may ask of it.

use std::path::Path;
use std::sync::Arc;

use super::budget::RequestBudget;
use crate::common::domain::{Ecosystem, Limits, Remote};
use crate::host::net;
use crate::host::policy::Sources;

/// What a cell may ask for at the moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Shut,
    /// The target's remote and its submodules.
    Intake,
    /// One ecosystem's registries, git dependencies, and the policy's downloads.
    Fetch(Ecosystem),
    /// The policy's downloads alone.
    Downloads,
}

/// What a gateway is made from.
pub struct GatewaySetup<'a> {
    pub sources: &'a Sources,
    pub limits: &'a Limits,
    /// The repository under review, for an intake cell.
    pub target: Option<&'a Remote>,
    pub cache: Option<&'a Path>,
    /// Downloads that are not cached pass through unnamed files here.
    pub spool: &'a Path,
    pub clients: &'a net::Clients,
    pub budget: &'a Arc<RequestBudget>,
}
