//! The Action's last step.

use clap::builder::BoolishValueParser;

use super::Folder;
use crate::cli::printing::COULD_NOT_REVIEW;
use crate::cli::publish::{Channels, Server, describe};
use crate::cli::{block_on, complain, print};
use crate::common::domain::{Error, Level, Verdict};
use crate::host::audit::Audit;
use crate::host::github::event::Occasion;
use crate::host::github::job::Job;
use crate::host::github::runner;
use crate::host::policy::Approvals;
use crate::host::publish::{Channel, Order, Publication, Subject};
use crate::host::review::stored::{
    StoredReview, {self},
};

#[derive(clap::Args)]
#[group(id = "conclude")]
pub struct Arguments {
    #[command(flatten)]
    folder: Folder,

    /// Whether to send anything. The comments that accept findings are read either way
    #[arg(long, env = "FUMEHOOD_PUBLISH", default_value = "true", action = clap::ArgAction::Set, value_parser = BoolishValueParser::new())]
    publish: bool,

    #[command(flatten)]
    server: Server,

    #[command(flatten)]
    channels: Channels,
}

/// What is to be published, and the log that records it.
struct Loaded {
    subject: Subject,
    /// The branch that the review's log names.
    branch: Option<String>,
    audit: Result<Audit, Error>,
}

pub fn run(arguments: &Arguments) -> Result<u8, Error> {
    let job = arguments.folder.load()?;
    // First, so that it stands if anything below goes wrong.
    runner::set_outputs(&[("verdict", "error".into())])?;
    let Some(own) = &job.own else {
        require_report(&job)?;
        let subject = Subject::Report(Box::new(StoredReview::load(&job.out)?.report));
        runner::add_summary(&subject.markdown(None))?;
        print(&runner::annotations(&subject.annotations(), false));
        return verdict(&subject);
    };
    let loaded = load(&job, own).unwrap_or_else(|error| {
        complain(&error);
        // A report that was refused stays as it came, with its log.
        let log_folder = if stored::has_report(&job.out) { &arguments.folder.job } else { &job.out };
        let audit = stored::resume_unreported(log_folder);
        Loaded { subject: Subject::Unreviewed(own.commit.clone()), branch: None, audit }
    });
    block_on(conclude(arguments, &job, own, loaded))?
}

fn require_report(job: &Job) -> Result<(), Error> {
    if stored::has_report(&job.out) {
        Ok(())
    } else {
        Err(Error::target("there is no report, since the review did not finish".into()))
    }
}

fn load(job: &Job, own: &Occasion) -> Result<Loaded, Error> {
    require_report(job)?;
    let (review, audit) = StoredReview::resume(&job.out)?;
    let subject = Subject::Report(Box::new(review.report));
    let reviewed = subject.commit()?;
    if *reviewed != own.commit {
        return Err(Error::usage(format!("the report is for commit {reviewed}, and this run for {}", own.commit)));
    }
    Ok(Loaded { subject, branch: review.branch, audit: Ok(audit) })
}

async fn conclude(arguments: &Arguments, job: &Job, own: &Occasion, loaded: Loaded) -> Result<u8, Error> {
    let Loaded { subject, branch, audit } = loaded;
    let unaccepted = subject.markdown(None);
    let connected = arguments.server.connect().await;
    let opened = async {
        let again = |error: &Error| Error::usage(error.to_string());
        let (api, audit) = (connected.as_ref().map_err(again)?, audit.as_ref().map_err(again)?);
        let approvals = Approvals::load(if subject.report().is_some() { job.approvals.as_deref() } else { None })?;
        let publication = Publication::open(api, &own.aim, subject, approvals, Some(audit)).await?;
        job.check_branch(branch, publication.branch()).map(|()| publication)
    };
    let publication = opened.await.or_else(|error| runner::add_summary(&unaccepted).and(Err(error)))?;
    runner::add_summary(&publication.markdown())?;

    let outcome = match publication.check_commit() {
        _ if !arguments.publish => None,
        Ok(()) => Some(publication.send(Order { is_own_code: true, ..arguments.channels.order() }).await?),
        Err(_) => {
            print(&runner::notice("Nothing was published, since there is a newer commit."));
            None
        }
    };
    outcome.iter().for_each(describe);
    if !outcome.as_ref().is_some_and(|it| it.has_reached(Channel::Check)) {
        print(&runner::annotations(&publication.subject.annotations(), true));
    }
    let code = verdict(&publication.subject)?;
    if outcome.is_some_and(|it| it.has_failed) {
        Err(Error::setup("the review was not published in full".into()))
    } else {
        Ok(code)
    }
}

fn verdict(subject: &Subject) -> Result<u8, Error> {
    let Some(report) = subject.report() else { return Ok(COULD_NOT_REVIEW) };
    let count = |level| report.count(level).to_string();
    runner::set_outputs(&[
        ("verdict", report.verdict.to_string()),
        ("errors", count(Level::Error)),
        ("warnings", count(Level::Warning)),
        ("notes", count(Level::Note)),
    ])?;
    if report.verdict == Verdict::Pass && !report.is_clean() {
        // The job's own status can only be green or red.
        print(&runner::warning(&report.headline()));
    } else {
        print(&format!("{}\n", report.headline()));
    }
    Ok(report.verdict.exit_code())
}
