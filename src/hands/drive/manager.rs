//! What the hands need in order to work with one ecosystem's package manager.

use std::path::PathBuf;

use anyhow::Result;

use super::context::{DriverContext, UnitWorkspace};
use super::plug_in::extension::Extension;
use super::plug_in::mcp::Candidate;
use super::toolchain::Wanted;
use crate::common::domain::{Outcome, Toolchains, Unit};
use crate::common::wire::{Aim, Mirrors, Spec};
use crate::hands::drive::loader::{Loader, StartScript, Subject};
use crate::hands::machine::Installation;
use crate::hands::tracer::Job;

/// An ecosystem's registration with the hands. Nothing has a default.
pub trait PackageManager: Sync {
    /// Makes its toolchain usable in the cell. `None` means that the cell has none.
    fn install(&self, toolchains: &Toolchains, spec: &Spec) -> Result<Option<Installation>>;

    /// What the unit in this folder says about the version of its toolchain.
    fn wanted_toolchain(&self, workspace: &UnitWorkspace) -> Wanted;

    /// A command that asks its default registry for a package. `None` means that it has no registry.
    fn registry_query(&self, context: &mut DriverContext) -> Result<Option<Job>>;

    /// Variables that keep it from waiting for a registry where there is none.
    fn offline_variables(&self) -> &'static [(&'static str, &'static str)];

    /// `files` are the project's.
    fn driver(
        &self,
        context: &mut DriverContext,
        unit: Unit,
        mirrors: Mirrors,
        files: Vec<String>,
    ) -> Result<Box<dyn Driver>>;
}

/// Carries out the steps of one unit.
pub trait Driver {
    /// Gets the dependencies, and gives the context their inventory. The gateway is open.
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome>;
    /// Runs every install and build hook.
    fn hooks(&mut self, context: &mut DriverContext) -> Result<Outcome>;
    fn build(&mut self, context: &mut DriverContext) -> Result<Outcome>;
    fn test(&mut self, context: &mut DriverContext) -> Result<Outcome>;

    /// Runs hooks again under the probe's conditions.
    fn repeat(&mut self, context: &mut DriverContext, aim: &Aim) -> Result<Outcome> {
        context.repeat(&context.probes.hooks_of(aim))
    }

    /// `None` where packages can be neither loaded nor called.
    fn loader(&self, _: &DriverContext) -> Option<Loader<'_>> {
        None
    }

    /// The commands by which the project says that its application is started.
    fn start_scripts(&self, _: &DriverContext) -> Vec<StartScript> {
        Vec::new()
    }

    /// The commands that may start a server in one of these files, the likeliest first.
    fn servers(&self, _: &DriverContext, _files: &[PathBuf]) -> Vec<StartScript> {
        Vec::new()
    }

    /// The project's own packages and its direct dependencies, any of which may be an MCP server.
    fn server_candidates(&self, _: &DriverContext) -> Vec<Candidate> {
        Vec::new()
    }

    /// The editor extensions among the project's own packages.
    fn extensions(&self, _: &DriverContext) -> Vec<Extension> {
        Vec::new()
    }

    fn run_actions(&self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    /// The project's own code that can be loaded although nothing installs it.
    fn loose_modules(&self, _: &DriverContext) -> Option<Subject> {
        None
    }
}
