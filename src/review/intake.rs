//! The first two cells: one turns the target into a snapshot, and one finds the units in it.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use super::folder::Lender;
use super::session::{Exchange, Lost, Session};
use super::{Context, output};
use crate::domain::{Error, MAX_UNITS, Reviewed, Shortfall, Target, Unit, Untrusted, printable};
use crate::gateway::{Access, Gateway};
use crate::store;
use crate::wire::{IntakeSource, Order, Rejection, Reply};

pub struct Taken {
    /// A tar archive that only cells parse.
    pub snapshot: File,
    pub reviewed: Reviewed,
    pub units: Vec<Unit>,
    pub shortfalls: Vec<Shortfall>,
}

/// Reads the operator's word for the target, and makes sure that a local one is there.
pub fn locate(text: &str) -> Result<Target, Error> {
    let folder = |path: PathBuf| {
        // A URL without its scheme lands here, password and all.
        let name = path.to_string_lossy();
        let name = name.rsplit_once('@').filter(|(login, _)| login.contains(':')).map_or(&*name, |(_, rest)| rest);
        let failed = |why: String| Error::Target(format!("cannot review {}: {why}", printable(name)));
        match path.canonicalize() {
            Ok(found) if found.is_dir() => found.read_dir().map(|_| found).map_err(|error| failed(error.to_string())),
            Ok(_) => Err(failed("it is a file; give a folder or a git URL".into())),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                Err(failed("there is no such folder; give a folder, or a git URL with its scheme".into()))
            }
            Err(error) => Err(failed(error.to_string())),
        }
    };
    match Target::parse(text)? {
        Target::Folder(path) => folder(path).map(Target::Folder),
        Target::LocalRepository(path) => folder(path).map(Target::LocalRepository),
        remote => Ok(remote),
    }
}

pub async fn take(context: &Context, target: &Target) -> Result<Taken, Error> {
    let failed = |why: &str| Error::Target(format!("cannot review {}: {why}", printable(&target.name())));
    let revision = context.request.revision.clone();
    let (mut lender, from) = match target {
        Target::Remote(remote) => (None, IntakeSource::Remote { public_url: remote.anonymous().map(String::from) }),
        Target::Folder(folder) | Target::LocalRepository(folder) => {
            let committed_only = revision.is_some() || matches!(target, Target::LocalRepository(_));
            let opened = Lender::open(folder, committed_only, &context.out.join(output::AUDIT), &context.policy.limits);
            opened.map(|(lender, from)| (Some(lender), from)).map_err(|error| failed(&error.to_string()))?
        }
    };
    let working_files = match &from {
        IntakeSource::Folder { git, committed_only: true } if git.as_ref().is_none_or(|git| !git.prefix.is_empty()) => {
            return Err(failed("it is not the top of a git repository, which --rev and file:// need"));
        }
        from => matches!(from, IntakeSource::Folder { committed_only: false, .. }),
    };

    context.progress("Taking the target in");
    let mut snapshot = store::draft(&context.out).map_err(|error| output::unwritable(&context.out, &error))?;
    let remote = if let Target::Remote(remote) = target { Some(remote) } else { None };
    let mut exchange = Exchange {
        gateway: Some((Arc::new(Gateway::new(&context.policy, remote, None, &context.out)), Access::Intake)),
        lender: lender.as_mut(),
        receive: Some(&mut snapshot),
        ..Exchange::default()
    };
    let order = Order::Intake { from, revision, limits: context.policy.limits.clone() };
    let taken = match ask(context, "intake", order, &mut exchange).await?.map_err(|why| failed(&why))? {
        Reply::Taken(taken) => taken,
        Reply::Rejected(rejection, detail) => {
            let cause = exchange.problems.first().filter(|_| rejection == Rejection::Unreachable);
            let detail = cause.map_or_else(|| detail.printable(), |(_, problem)| printable(&problem.to_string()));
            return Err(failed(&if detail.is_empty() {
                rejection.to_string()
            } else {
                format!("{rejection} ({detail})")
            }));
        }
        _ => return Err(failed("the intake cell answered out of turn")),
    };

    context.progress("Looking for things to build");
    let mut exchange = Exchange { send: Some(&mut snapshot), ..Exchange::default() };
    let survey = match ask(context, "scan", Order::Survey, &mut exchange).await?.map_err(|why| failed(&why))? {
        Reply::Surveyed(survey) if survey.units.len() <= MAX_UNITS => survey,
        _ => return Err(failed("the scan cell answered out of turn")),
    };
    let reviewed =
        Reviewed { name: Untrusted::new(target.name()), commit: taken.commit, working_files, files: taken.files };
    Ok(Taken { snapshot, reviewed, units: survey.units, shortfalls: [taken.shortfalls, survey.shortfalls].concat() })
}

/// Gives one order to a new cell that is shown nothing of the host. The inner error is the target's fault.
async fn ask(
    context: &Context,
    purpose: &str,
    order: Order,
    exchange: &mut Exchange<'_>,
) -> Result<Result<Reply, String>, Error> {
    let mut session = Session::start(context, purpose, Vec::new()).await?;
    let answer = session.call(order, context.deadline(), exchange).await;
    let words = session.end().await;
    Ok(match answer {
        Ok(Reply::Broke(why)) => Err(format!("the {purpose} failed: {}", why.printable())),
        Ok(reply) => Ok(reply),
        Err(Lost::Interrupted) => return Err(Error::Interrupted),
        Err(Lost::Time) => Err(format!("the {purpose} did not end in time; raise --timeout")),
        Err(Lost::Broken(error)) => {
            Err(format!("the {purpose} failed: {error} {}", words.printable()).trim_end().to_owned())
        }
    })
}
