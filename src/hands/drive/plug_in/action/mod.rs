//! Runs GitHub Actions: the target's own, and those that a change adds to its workflows or moves.

mod account;
mod expression;
mod fetch;
mod inputs;
mod runner;
mod steps;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use self::account::EarlyFailures;
use self::fetch::{Action, Store};
use self::runner::Runner;
use super::witness::Witness;
use super::{in_each_round, samples};
use crate::common::domain::{
    GapReason, Host, Outcome, Owner, PackageId, PlugIn, PlugInKind, Toolchains, Unit, Untrusted,
};
use crate::common::wire::{Mirrors, PROJECT, Spec};
use crate::hands::drive::context::UnitWorkspace;
use crate::hands::drive::manager::PackageManager;
use crate::hands::drive::toolchain::Wanted;
use crate::hands::drive::{Driver, DriverContext};
use crate::hands::files;
use crate::hands::machine::Installation;
use crate::hands::tracer::Job;

/// Where the target lies while the workspace is that of a project which uses it.
const PUBLISHED: &str = "/workspace/_actions/target";
const MAX_SEARCHED_BYTES: u64 = 32 << 20;

pub struct ActionsManager;

struct Actions {
    unit: Unit,
    files: Vec<String>,
    store: Store,
}

impl PackageManager for ActionsManager {
    fn install(&self, _: &Toolchains, _: &Spec) -> Result<Option<Installation>> {
        // A composite Action needs only a shell, and a step that lacks its program is a gap of its own.
        Ok(Some(Installation::default()))
    }

    fn wanted_toolchain(&self, _: &UnitWorkspace) -> Wanted {
        Wanted::default()
    }

    fn registry_query(&self, _: &mut DriverContext) -> Result<Option<Job>> {
        Ok(None)
    }

    fn offline_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn driver(&self, _: &mut DriverContext, unit: Unit, _: Mirrors, files: Vec<String>) -> Result<Box<dyn Driver>> {
        Ok(Box::new(Actions { unit, files, store: Store::default() }))
    }
}

impl Driver for Actions {
    fn fetch(&mut self, context: &mut DriverContext) -> Result<Outcome> {
        self.store.fill(context, &self.unit, &self.files)
    }

    fn hooks(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    fn build(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    fn test(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    fn run_actions(&self, context: &mut DriverContext) -> Result<Outcome> {
        let (local, others): (Vec<&Action>, Vec<&Action>) = self.store.to_run.iter().partition(|it| it.is_local());
        let mut left = self.store.to_run.len();
        let mut examine = |context: &mut DriverContext, action, own: &str| {
            let time = context.runner.time_left() / u32::try_from(left)?;
            left -= 1;
            context.within(time, |context| self.examine(context, action, Path::new(own)))
        };
        for action in local {
            examine(context, action, PROJECT)?;
        }
        if !others.is_empty() {
            // An Action may well empty its workspace, as a checkout does.
            files::write(&Path::new(PUBLISHED).with_file_name(".keep"), "", 0o644)?;
            std::fs::rename(PROJECT, PUBLISHED)?;
        }
        for action in others {
            examine(context, action, PUBLISHED)?;
        }
        Ok(if self.store.to_run.is_empty() { Outcome::Empty } else { Outcome::Passed })
    }
}

impl Actions {
    /// `own` is where the target's files lie.
    fn examine(&self, context: &mut DriverContext, action: &Action, own: &Path) -> Result<()> {
        let (mut witness, description) = (Witness::new(context), action.description(own));
        let (owner, downloads) = (Owner::of(action.package.as_ref()), context.runner.watch.recorder.downloads_run());
        let mut failures = EarlyFailures::new();
        let asked = in_each_round(context, &owner, &description.purpose, &mut |context, round| {
            if !action.is_local() {
                samples::furnish(Path::new(PROJECT))?;
            }
            let time = context.runner.time_left() / 2;
            context.within(time, |context| {
                Runner::new(context, &self.store, own, &description, round, &mut witness, &mut failures)?
                    .run_job(action)
            })?;
            Ok(witness.operations.iter().any(|step| step.ran))
        })?;
        let Some(asked) = asked else { return Ok(()) };
        context.log.leave_out_named(GapReason::EndedEarly, failures.into_values().flatten().collect());
        if context.runner.watch.recorder.downloads_run() > downloads {
            context.log.plug_in_facts().hidden_hosts.extend(self.unnamed_among(asked, own));
        }
        context.log.note_plug_in(PlugIn {
            kind: PlugInKind::Action,
            name: Untrusted::new(action.name()),
            package: action.package.clone(),
            protocols: Vec::new(),
            operations: witness.operations,
        });
        Ok(())
    }

    /// The hosts whose domain stands in no file of any Action as plain text.
    fn unnamed_among(&self, mut hosts: BTreeSet<Host>, own: &Path) -> BTreeSet<Host> {
        let folders = self.store.folders().chain([own]);
        let walk = |folder| walkdir::WalkDir::new(folder).into_iter().filter_entry(|it| it.file_name() != ".git");
        for entry in folders.flat_map(walk).flatten() {
            let bytes = files::head(entry.path(), MAX_SEARCHED_BYTES).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            hosts.retain(|host| !text.contains(host.last_two_labels()));
            if hosts.is_empty() {
                break;
            }
        }
        hosts
    }
}

/// The folder of a fetched repository.
fn folder_of(package: &PackageId) -> String {
    let version = package.version.as_ref().map_or("", |version| version.as_str());
    format!("/workspace/_actions/{}/{version}", package.name)
}
