//! The first cell, which turns the target into a snapshot and finds the units in it. It runs none of them.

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

/// How the intake cell gets at the target.
pub struct Source {
    lender: Option<Lender>,
    from: IntakeSource,
}

pub fn open(context: &Context, target: &Target) -> Result<Source, Error> {
    let (lender, from) = match target {
        Target::Remote(remote) => (None, IntakeSource::Remote { public_url: remote.anonymous().map(String::from) }),
        Target::Folder(folder) | Target::LocalRepository(folder) => {
            let committed_only = context.request.revision.is_some() || matches!(target, Target::LocalRepository(_));
            let opened = Lender::open(folder, committed_only, &context.out.join(output::AUDIT), &context.policy.limits);
            opened.map(|(lender, from)| (Some(lender), from)).map_err(|error| refusal(target, &error.to_string()))?
        }
    };
    match &from {
        IntakeSource::Folder { git, committed_only: true } if git.as_ref().is_none_or(|git| !git.prefix.is_empty()) => {
            Err(refusal(target, "it is not the top of a git repository, which --rev and file:// need"))
        }
        _ => Ok(Source { lender, from }),
    }
}

pub async fn take(context: &Context, target: &Target, source: Source, mut cell: Session<'_>) -> Result<Taken, Error> {
    let taken = converse(context, target, source, &mut cell).await;
    let words = cell.end().await;
    taken.map_err(|error| match error {
        Error::Target(why) if !words.is_empty() => Error::Target(format!("{why} {}", words.printable())),
        other => other,
    })
}

async fn converse(context: &Context, target: &Target, source: Source, cell: &mut Session<'_>) -> Result<Taken, Error> {
    let Source { mut lender, from } = source;
    let working_files = matches!(from, IntakeSource::Folder { committed_only: false, .. });
    let failed = |why: &str| refusal(target, why);
    let mut ask = async |task: &str, order, exchange: &mut Exchange<'_>| match cell
        .call(order, context.deadline(), exchange)
        .await
    {
        Ok(Reply::Broke(why)) => Err(failed(&format!("the {task} failed: {}", why.printable()))),
        Ok(reply) => Ok(reply),
        Err(Lost::Interrupted) => Err(Error::Interrupted),
        Err(Lost::Time) => Err(failed(&format!("the {task} did not end in time; raise --timeout"))),
        Err(Lost::Broken(error)) => Err(failed(&format!("the {task} failed: {error}"))),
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
    let order = Order::Intake { from, revision: context.request.revision.clone() };
    let taken = match ask("intake", order, &mut exchange).await? {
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
    let survey = match ask("scan", Order::Survey, &mut Exchange::default()).await? {
        Reply::Surveyed(survey) if survey.units.len() <= MAX_UNITS => survey,
        _ => return Err(failed("the intake cell answered out of turn")),
    };
    let reviewed =
        Reviewed { name: Untrusted::new(target.name()), commit: taken.commit, working_files, files: taken.files };
    Ok(Taken { snapshot, reviewed, units: survey.units, shortfalls: [taken.shortfalls, survey.shortfalls].concat() })
}

fn refusal(target: &Target, why: &str) -> Error {
    Error::Target(format!("cannot review {}: {why}", printable(&target.name())))
}
