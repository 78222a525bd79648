//! The supervisor inside a cell. It carries out the brain's orders, and reports what it saw.
//!
//! Every module here is private, so the host can name none of them.

mod confined;
mod contents;
mod decoys;
mod drive;
mod files;
mod formats;
mod harden;
mod intake;
mod link;
mod machine;
mod parsers;
mod recorder;
mod resources;
mod scan;
mod scanner;
mod sink;
mod snapshot;
mod tracer;
mod zones;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
pub use harden::require_first_process;

use self::drive::{Driver, DriverContext};
use self::link::{Inbox, Link};
use self::machine::Machine;
use self::resources::ResourceMonitor;
use crate::common::domain::{Ecosystem, Host, Scope, Step, Unit, Untrusted};
use crate::common::ecosystem;
use crate::common::wire::{
    Fingerprinting, FromCell, Order, PROJECT, Provisions, Rejection, Reply, Spec, {self},
};

struct Hands {
    link: Arc<Link>,
    inbox: Inbox,
    machine: Machine,
    /// Those of the last order to provision the cell.
    issuers: Vec<(Ecosystem, Host)>,
    context: Option<DriverContext>,
    driver: Option<Box<dyn Driver>>,
}

/// Serves orders on standard input and output until the brain hangs up.
pub fn serve(spec: Spec) -> Result<()> {
    require_first_process()?;
    sink::require_only_loopback()?;
    sink::route_everything_here().context("setting up the cell's network")?;
    let (user, authority) = (harden::choose_user(), Arc::new(sink::Authority::new()?));
    machine::install(&spec, user, &authority).context("setting up the cell's files")?;
    harden::the_hands(user).context("confining the hands")?;

    let (link, inbox) = Link::open(Duration::from_secs(spec.lifetime))?;
    let monitor = Arc::new(ResourceMonitor::new(&spec));
    link.send(&FromCell::Hello {
        version: Untrusted::new(wire::VERSION),
        memory_is_capped: monitor.counts_all_memory(),
    });
    let mut hands = Hands {
        link,
        inbox,
        machine: Machine { spec, authority, monitor },
        issuers: Vec::new(),
        context: None,
        driver: None,
    };
    loop {
        let order = hands.inbox.order()?;
        let reply = hands.obey(order).unwrap_or_else(|error| Reply::Broke(Untrusted::new(format!("{error:#}"))));
        hands.link.send(&FromCell::Done(Box::new(reply)));
    }
}

impl Hands {
    fn obey(&mut self, order: Order) -> Result<Reply> {
        const UNPROVISIONED: &str = "the cell is not furnished";
        match order {
            Order::Intake { from, revisions, will_run } => {
                let limits = &self.machine.spec.limits;
                // The scan comes next, and otherwise does this itself.
                let _ = std::thread::Builder::new().spawn(scan::compile_rules);
                intake::take(&self.link, &mut self.inbox, from, &revisions, will_run, limits)
            }
            Order::Scan { package, selection, static_only, excerpts, fingerprints, is_base, milliseconds } => {
                let deadline = Instant::now() + Duration::from_millis(milliseconds);
                if let Some(how) = fingerprints {
                    let committed = if how == Fingerprinting::AgainstCommit { intake::committed_files() } else { None };
                    scan::send_fingerprints(&self.link, committed.as_ref())?;
                }
                // A manifest could be a link to the repository's settings, with the operator's token in them.
                files::clear(Path::new("/workspace"), Some(Path::new(PROJECT)))?;
                let (files, scope) = (snapshot::list()?, selection.scope().map_err(anyhow::Error::msg)?);
                if !selection.is_everything() && !files.iter().any(|path| scope.admits(path)) {
                    return Ok(Reply::Rejected(Rejection::NothingSelected, Untrusted::default()));
                }
                let is_unmatched = |(_, part): &(&String, Scope)| !files.iter().any(|path| part.admits(path));
                if !is_base && let Some((path, _)) = selection.paths.iter().zip(scope.parts()).find(is_unmatched) {
                    return Ok(Reply::Rejected(Rejection::UnmatchedPath, Untrusted::new(path)));
                }
                let mut survey = match &package {
                    Some(package) => formats::consumer::survey(package, &files, &files::document),
                    None => formats::survey(&files, &files::document, &scope),
                };
                // A unit's manifests and lockfiles are read with it, wherever the scope lies.
                let is_units =
                    |path: &str| survey.units.iter().any(|unit| unit.folder.text() == ecosystem::split(path).0);
                let is_chosen = |path: &str| scope.admits(path) || (!scope.excludes(path) && is_units(path));
                let is_regular = |path: &str| files::in_project(path).symlink_metadata().is_ok_and(|it| it.is_file());
                survey.files = files.iter().filter(|path| is_chosen(path) && is_regular(path)).count().try_into()?;
                scan::read_target(
                    scan::Pass { link: &self.link, deadline, excerpts },
                    package,
                    &is_chosen,
                    static_only,
                    fingerprints.is_some(),
                )?;
                Ok(Reply::Surveyed(survey))
            }
            Order::Compare(package) => {
                scan::compare(&self.link, package, &self.machine.spec.limits).map(Reply::Compared)
            }
            Order::SendFiles => snapshot::send(&self.link, Path::new(PROJECT)).map(|()| Reply::Ready),
            Order::FindUses { questions, selection, milliseconds } => {
                self.unpack()?;
                let scope = selection.scope().map_err(anyhow::Error::msg)?;
                scan::find_uses(&questions, &scope, Instant::now() + Duration::from_millis(milliseconds))
                    .map(Reply::Uses)
            }
            Order::RunScanner { job, selection, milliseconds } => {
                self.unpack()?;
                let context = self.context.as_mut().context(UNPROVISIONED)?;
                context.begin(Step::Scanners, Duration::from_millis(milliseconds));
                Ok(Reply::Ran(Box::new(scanner::run(context, &job, &selection)?)))
            }
            Order::Provision(provisions) => self.provision(provisions),
            Order::ListToolchains => {
                let toolchains = &self.context.as_ref().context(UNPROVISIONED)?.toolchains;
                let versions = |ecosystem| Some((ecosystem, drive::toolchain::versions(toolchains, ecosystem)?));
                Ok(Reply::Toolchains(Ecosystem::all().filter_map(versions).collect()))
            }
            Order::AskDefaultRegistry(ecosystem) => {
                drive::default_registry(self.context.as_mut().context(UNPROVISIONED)?, ecosystem).map(Reply::Registry)
            }
            Order::Load(project) => {
                let files = self.unpack()?;
                if let Some(project) = &project {
                    self.choose_toolchain(&project.unit)?;
                }
                let context = self.context.as_mut().context(UNPROVISIONED)?;
                context.runner.watch.layout.ship(&files);
                if let Some(project) = project {
                    self.driver = Some(drive::load(context, project, files)?);
                }
                Ok(Reply::Ready)
            }
            Order::Run { task, allows_downloads, quiet_turns, milliseconds } => {
                let context = self.context.as_mut().context(UNPROVISIONED)?;
                context.begin(task.step(), Duration::from_millis(milliseconds));
                context.probes.earlier.offer(quiet_turns);
                context.runner.watch.sink.allow_downloads(if allows_downloads {
                    &context.dependencies.downloads
                } else {
                    &[]
                });
                Ok(Reply::Ran(Box::new(drive::run(context, self.driver.as_deref_mut(), &task)?)))
            }
        }
    }

    /// Gives the target's files.
    fn unpack(&mut self) -> Result<Vec<String>> {
        snapshot::unpack(&mut self.inbox).context("unpacking the target; is limits.disk-mib too small?")?;
        snapshot::list()
    }

    /// Provisions the cell again if another toolchain suits the unit better. None of the target's code has run yet.
    fn choose_toolchain(&mut self, unit: &Unit) -> Result<()> {
        let Some(toolchains) = self.context.as_ref().map(|context| &context.toolchains) else { return Ok(()) };
        let switch = |other| machine::switch_toolchain(&self.machine.spec, toolchains, unit.ecosystem, other);
        if let Some(switched) = drive::toolchain::better_ones(toolchains, unit).into_iter().find_map(switch) {
            self.provision(Provisions { toolchains: Some(switched), issuers: self.issuers.clone() })?;
        }
        Ok(())
    }

    fn provision(&mut self, Provisions { toolchains, issuers }: Provisions) -> Result<Reply> {
        ensure!(self.driver.is_none(), "a unit is already loaded");
        self.issuers.clone_from(&issuers);
        let spec = &self.machine.spec;
        let earlier = self.context.take().map(|earlier| earlier.toolchains);
        // What the package managers left when they were asked about themselves. Read-only toolchains
        // may be mounted in both folders, and stay.
        if earlier.is_some() {
            let _ = files::clear(&spec.home(), None);
            let _ = files::clear(Path::new("/tmp"), None);
        }
        let toolchains = toolchains.or(earlier).unwrap_or_else(|| machine::find_toolchains(spec));
        let installations = drive::installations(&toolchains, spec)?;
        let ecosystems = installations.keys().copied().collect();
        self.context = Some(DriverContext::new(
            self.link.clone(),
            &self.machine,
            toolchains,
            &Vec::from_iter(installations.into_values()),
            issuers,
        )?);
        Ok(Reply::Provisioned(ecosystems))
    }
}
