//! The first cell, which turns the target into a snapshot, reads it and finds its units. It runs none of them.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use tokio::task::block_in_place;

use super::cell_pool::CellPool;
use super::context::{Context, Lost, milliseconds, within};
use super::folder::FolderServer;
use super::session::{Exchange, Retry, Session};
use super::{output, registries};
use crate::common::domain::{
    Algorithm, Error, GapReason, Limit, Limits, MAX_SURVEYED_UNITS, MIB, PackageId, ReportedGap, Reviewed, Scanned,
    Selection, Step, Survey, Target, Unit, Untrusted, is_made_of, printable,
};
use crate::common::ecosystem::python;
use crate::common::store;
use crate::common::wire::{Fingerprinting, IntakeSource, Order, Rejection, Reply, Revisions};
use crate::host::audit;
use crate::host::gateway::Access;
use crate::host::policy::{Advisories, Sources};

pub struct IntakeResult {
    /// A tar archive that only cells parse.
    pub snapshot: Arc<File>,
    /// The host works it out itself, so no target can pass for another.
    pub snapshot_checksum: String,
    /// The target's own files in the same form, if a later cell may have to read them and the intake could send them.
    pub files: Option<Arc<File>>,
    pub reviewed: Reviewed,
    pub units: Vec<Unit>,
    /// How many files the survey expected the scan to read.
    pub files_to_read: u32,
    pub reported_gaps: Vec<ReportedGap>,
    pub scanned: Vec<Scanned>,
    /// What the target is, if it is a package or a wheel.
    pub package: Option<PackageId>,
    pub compared_with: Option<Untrusted>,
    /// The Actions that are to be fetched and run, because the other side of the comparison has other versions.
    pub moved_actions: Vec<PackageId>,
}

/// Reads the operator's word for the target, and makes sure that a local one is there.
pub fn locate(text: &str) -> Result<Target, Error> {
    let folder = |path: PathBuf| {
        // A URL without its scheme lands here, password and all.
        let name = path.to_string_lossy();
        let name = name.rsplit_once('@').filter(|(login, _)| login.contains(':')).map_or(&*name, |(_, rest)| rest);
        let failed = |why: String| Error::target(format!("cannot review {}: {why}", printable(name)));
        match path.canonicalize() {
            Ok(found) if found.is_dir() => {
                found.read_dir().map(|_| found).map_err(|error| failed(error.to_string()).caused_by(error))
            }
            Ok(found) if found.is_file() => Ok(found),
            Ok(_) => Err(failed("it is neither a folder nor an archive".into())),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(failed(
                "there is no such folder or file; give a folder, an archive, or a git or package URL with its scheme"
                    .into(),
            )),
            Err(error) => Err(failed(error.to_string()).caused_by(error)),
        }
    };
    match Target::parse(text)? {
        Target::Folder(path) => {
            folder(path).map(|path| if path.is_dir() { Target::Folder(path) } else { Target::Archive(path) })
        }
        Target::LocalRepository(path) => folder(path).map(Target::LocalRepository),
        remote => Ok(remote),
    }
}

/// How the intake cell gets at the target.
pub struct Source {
    pub target: Target,
    folder_server: Option<FolderServer>,
    from: IntakeSource,
    archive: Option<File>,
    revisions: Revisions,
    is_base: bool,
    private: bool,
}

impl Source {
    /// Gets a package target's file from its registry, which is settled for that. Other targets need nothing.
    pub async fn download(&mut self, context: &Context, sources: &mut Sources, pool: &CellPool) -> Result<(), Error> {
        let target = &self.target;
        let Target::Package(package) = target else { return Ok(()) };
        if package.is_action() {
            return Ok(());
        }
        context.progress("Downloading the package");
        let kind = (package.ecosystem, context.policy.cells.shape.clone());
        registries::settle(context, sources, vec![kind], Some(pool)).await?;
        let gateway = context.gateway(sources);
        let (exact, file) =
            match within(context, context.deadline(), async { Ok(gateway.artifact(package).await) }).await {
                Ok(fetched) => fetched.map_err(|error| refusal(target, &printable(&error.to_string())))?,
                Err(Lost::Interrupted) => return Err(Error::Interrupted),
                Err(_) => return Err(refusal(target, "the download did not end in time; raise --timeout")),
            };
        self.private |= sources.needs_credential(package);
        (self.from, self.archive) = (IntakeSource::Archive { package: Some(exact), wheel: None }, Some(file));
        Ok(())
    }

    pub fn open(context: &Context, named: Target, mut revisions: Revisions, is_base: bool) -> Result<Self, Error> {
        let target = &named;
        let names_commit = revisions.head.is_some() || revisions.base.is_some();
        let private = context.request.private;
        let is_package =
            matches!(target, Target::Archive(path) if path.extension().is_some_and(|ending| ending == "whl"));
        if (is_package || matches!(target, Target::Package(_))) && !context.settings.selection.is_everything() {
            return Err(refusal(target, "--path and --exclude are for projects; a package is installed whole"));
        }
        let (folder_server, from) = match target {
            Target::Archive(_) | Target::Package(_) if names_commit => {
                let why = if revisions.head.is_some() {
                    "--rev is for git targets"
                } else {
                    "--base is for git targets; use --against"
                };
                return Err(refusal(target, why));
            }
            Target::Package(action) if action.is_action() => {
                revisions.head = action.spelled_version();
                (None, IntakeSource::Action(action.clone()))
            }
            Target::Package(_) => (None, IntakeSource::Archive { package: None, wheel: None }),
            Target::Archive(path) => {
                let archive = File::open(path).map_err(|error| refusal(target, &error.to_string()).caused_by(error))?;
                let name = path.file_name().and_then(|name| name.to_str());
                let wheel = name.filter(|name| name.ends_with(".whl") && is_made_of(name, "-_.+!"));
                let package = wheel.and_then(python::distribution);
                let wheel = if package.is_some() { wheel.map(String::from) } else { None };
                let from = IntakeSource::Archive { package, wheel };
                return Ok(Self {
                    target: named,
                    folder_server: None,
                    from,
                    archive: Some(archive),
                    revisions,
                    is_base,
                    private,
                });
            }
            Target::Remote(remote) => (None, IntakeSource::Remote { public_url: remote.anonymous().map(String::from) }),
            Target::Folder(folder) | Target::LocalRepository(folder) => {
                let committed_only = names_commit || matches!(target, Target::LocalRepository(_));
                let own = context.request.fleet.as_ref().map_or(context.out.join(audit::FILE), |it| it.folder.clone());
                let opened = FolderServer::open(folder, committed_only, &own, &context.policy.limits);
                opened
                    .map(|(folder_server, from)| (Some(folder_server), from))
                    .map_err(|error| refusal(target, &error.to_string()).caused_by(error))?
            }
        };
        match &from {
            IntakeSource::Folder { git, committed_only: true }
                if git.as_ref().is_none_or(|git| !git.prefix.is_empty()) =>
            {
                Err(refusal(target, "it is not the top of a git repository, which --rev, --base and file:// need"))
            }
            _ => Ok(Self { target: named, folder_server, from, archive: None, revisions, is_base, private }),
        }
    }
}

pub async fn take(
    context: Arc<Context>,
    pool: Arc<CellPool>,
    source: Source,
    mut cell: Session,
) -> Result<IntakeResult, Error> {
    let mut intake = converse(&context, &source, &mut cell).await;
    if Retry::default().is_due(&cell) {
        cell.end().await;
        cell = pool.for_intake().await?;
        intake = converse(&context, &source, &mut cell).await;
    }
    let words = cell.end().await;
    intake.map_err(|error| match error {
        Error::Target(why, _) if !words.is_empty() => Error::target(format!("{why} {}", words.printable())),
        other => other,
    })
}

async fn converse(context: &Context, source: &Source, cell: &mut Session) -> Result<IntakeResult, Error> {
    let Source { ref target, ref archive, is_base, private, .. } = *source;
    let (mut folder_server, from, revisions) =
        (source.folder_server.clone(), source.from.clone(), source.revisions.clone());
    let static_only = context.settings.static_only;
    let package = match &from {
        IntakeSource::Archive { package, .. } => package.clone(),
        IntakeSource::Action(action) => Some(action.clone()),
        IntakeSource::Folder { .. } | IntakeSource::Remote { .. } => None,
    };
    let working_files = matches!(from, IntakeSource::Folder { committed_only: false, .. });
    let failed = |why: &str| refusal(target, why);

    context.progress("Taking the target in");
    let mut snapshot = store::draft(&context.out).map_err(|error| output::unwritable(&context.out, error))?;
    let remote = if let Target::Remote(remote) = target { Some(remote) } else { None };
    let gateway = Some((Arc::new(context.intake_gateway(remote)), Access::Intake));
    let digest = archive
        .as_ref()
        .map(|file| tokio::task::block_in_place(|| digest(file, &context.policy.limits)))
        .transpose()
        .map_err(|why| failed(&why.to_string()))?;
    let mut exchange = Exchange {
        gateway: gateway.clone(),
        send: archive.as_ref(),
        folder_server: folder_server.as_mut(),
        receive: Some(&mut snapshot),
        ..Exchange::default()
    };
    let order = Order::Intake { from, revisions, will_run: !static_only };
    let intake = match cell.call(order, context.deadline(), &mut exchange).await {
        Ok(Reply::IntakeResult(intake)) => intake,
        Ok(Reply::Rejected(Rejection::Empty, _)) if is_base => return Ok(nothing(target, snapshot)),
        Ok(Reply::Rejected(rejection, detail)) => {
            let cause = if rejection == Rejection::Unreachable { exchange.problems.first() } else { None };
            let detail = cause.map_or_else(|| detail.printable(), |(_, problem)| printable(&problem.to_string()));
            return Err(failed(&if detail.is_empty() {
                rejection.to_string()
            } else {
                format!("{rejection} ({detail})")
            }));
        }
        Ok(Reply::Broke(why)) => return Err(failed(&format!("the intake failed: {}", why.printable()))),
        Ok(_) => return Err(failed("the intake cell answered out of turn")),
        Err(Lost::Interrupted) => return Err(Error::Interrupted),
        Err(Lost::Time) => return Err(failed("the intake did not end in time; raise --timeout")),
        Err(Lost::Broken(error)) => return Err(failed(&format!("the intake failed: {error}"))),
    };

    let private = private || gateway.as_ref().is_some_and(|(gateway, _)| gateway.target_needed_credential());

    context.progress("Reading the code");
    let mut exchange = Exchange { scanned: exchange.scanned, ..Exchange::default() };
    // The hands stop early enough to say what they have not read.
    let left = context.deadline().saturating_duration_since(Instant::now()).mul_f32(0.9);
    let selection = context.settings.selection.clone();
    let fingerprints = match (&context.request.base, &context.request.against) {
        (None, None) => None,
        (Some(_), _) if working_files => Some(Fingerprinting::AgainstCommit),
        _ => Some(Fingerprinting::Exact),
    };
    let order = Order::Scan {
        package: package.clone(),
        selection: selection.clone(),
        static_only,
        excerpts: context.model.is_some() && !is_base,
        fingerprints,
        is_base,
        milliseconds: milliseconds(left),
    };
    // What has been found is kept, even if the cell is then lost.
    let survey = match cell.call(order, context.deadline(), &mut exchange).await {
        Ok(Reply::Surveyed(survey)) if survey.units.len() <= MAX_SURVEYED_UNITS => Ok(survey),
        Ok(Reply::Rejected(Rejection::NothingSelected, _)) if is_base => Ok(Survey::default()),
        Ok(Reply::Rejected(rejection @ Rejection::UnmatchedPath, path)) => {
            return Err(failed(&format!("{rejection} of {}", path.printable())));
        }
        Ok(Reply::Rejected(rejection, _)) => return Err(failed(&rejection.to_string())),
        Err(Lost::Interrupted) => return Err(Error::Interrupted),
        other => Err(unanswered(Step::Scan, other)),
    };
    let is_alive = survey.is_ok();
    let survey = survey.unwrap_or_else(|gap| Survey { reported_gaps: vec![gap], ..Survey::default() });
    let mut reported_gaps = [intake.reported_gaps, survey.reported_gaps].concat();
    let snapshot_checksum = block_in_place(|| store::checksum(&mut snapshot, Algorithm::Sha256))
        .map_err(|error| output::unwritable(&context.out, error))?
        .hex();
    let snapshot = Arc::new(snapshot);
    let has_packages = package.is_some() || exchange.scanned.iter().any(|one| matches!(one, Scanned::Listing(_)));
    let may_have_advisories = has_packages && !is_base && !matches!(context.policy.advisories(), Advisories::Off);
    let files = if !static_only && package.is_none() {
        Some(snapshot.clone())
    } else if is_alive && (may_have_advisories || !context.policy.scanners.is_empty()) {
        copy_files(context, cell).await
    } else {
        None
    };
    let mut compared_with = None;
    // An Action is its own source.
    if let Some(package) = package.clone().filter(|package| !package.is_action())
        && is_alive
    {
        context.progress("Comparing the package with its source");
        exchange.gateway = gateway;
        // Neither a slow repository nor a hostile one may cost the rest of the review.
        let deadline = Instant::now() + context.deadline().saturating_duration_since(Instant::now()) / 3;
        match cell.call(Order::Compare(package), deadline, &mut exchange).await {
            Ok(Reply::Compared(source)) => compared_with = source,
            Err(Lost::Interrupted) => {}
            other => reported_gaps.push(unanswered(Step::Source, other)),
        }
    } else if context.policy.required.contains(&Step::Source) {
        reported_gaps.push(ReportedGap::new(Step::Source, GapReason::SwitchedOff, ""));
    }
    let name = match (target, &package) {
        (Target::Package(_), Some(exact)) => exact.purl(),
        _ => target.name(),
    };
    let reviewed = Reviewed {
        name: Untrusted::new(name),
        commit: intake.commit,
        working_files,
        files: intake.files,
        digest,
        selection,
        private,
    };
    let scanned = exchange.scanned;
    Ok(IntakeResult {
        snapshot,
        snapshot_checksum,
        files,
        reviewed,
        units: survey.units,
        files_to_read: survey.files,
        reported_gaps,
        scanned,
        package,
        compared_with,
        moved_actions: Vec::new(),
    })
}

/// A static review has no snapshot, and a package's holds only a project that depends on it.
async fn copy_files(context: &Context, cell: &mut Session) -> Option<Arc<File>> {
    let mut copy = store::draft(&context.out).ok()?;
    let mut exchange = Exchange { receive: Some(&mut copy), ..Exchange::default() };
    let answer = cell.call(Order::SendFiles, context.deadline(), &mut exchange).await;
    matches!(answer, Ok(Reply::Ready)).then(|| Arc::new(copy))
}

/// A base without files, against which everything is new.
fn nothing(target: &Target, snapshot: File) -> IntakeResult {
    let reviewed = Reviewed {
        name: Untrusted::new(target.name()),
        commit: None,
        working_files: false,
        files: 0,
        digest: None,
        selection: Selection::default(),
        private: false,
    };
    IntakeResult {
        snapshot: Arc::new(snapshot),
        snapshot_checksum: String::new(),
        files: None,
        reviewed,
        units: Vec::new(),
        files_to_read: 0,
        reported_gaps: Vec::new(),
        scanned: Vec::new(),
        package: None,
        compared_with: None,
        moved_actions: Vec::new(),
    }
}

fn unanswered(step: Step, answer: Result<Reply, Lost>) -> ReportedGap {
    match answer {
        Ok(Reply::Broke(detail)) => ReportedGap { detail, ..ReportedGap::new(step, GapReason::Unavailable, "") },
        Err(Lost::Time) => ReportedGap::new(step, GapReason::CutOff(Limit::Time), ""),
        Err(Lost::Broken(error)) => ReportedGap::new(step, GapReason::CellLost, error.to_string()),
        Ok(_) | Err(Lost::Interrupted) => ReportedGap::new(step, GapReason::CellLost, ""),
    }
}

fn digest(archive: &File, limits: &Limits) -> io::Result<String> {
    if archive.metadata()?.len() > u64::from(limits.tree_mib) * MIB {
        return Err(io::Error::other(Rejection::TooLarge));
    }
    Ok(store::checksum(&mut archive.try_clone()?, Algorithm::Sha256)?.labelled())
}

fn refusal(target: &Target, why: &str) -> Error {
    Error::target(format!("cannot review {}: {why}", printable(&target.name())))
}
