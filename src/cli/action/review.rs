//! The Action's second step.

use std::collections::BTreeSet;

use super::Folder;
use crate::cli::{complain, print, review};
use crate::common::domain::{Error, Proposal, Report, printable};
use crate::host::audit::Entry;
use crate::host::github::cache::{NotSaved, Plan};
use crate::host::github::event::{
    Occasion, {self},
};
use crate::host::github::job::{
    Job, {self},
};
use crate::host::github::{runner, variable};
use crate::host::policy::Approvals;
use crate::host::report::Format;
use crate::host::review::remove_review;
use crate::host::review::stored::StoredReview;

#[derive(clap::Args)]
#[group(id = "step")]
pub struct Arguments {
    #[command(flatten)]
    folder: Folder,

    #[command(flatten)]
    review: review::Arguments,
}

/// The verdict is the last step's to give, since a comment may yet accept a finding.
pub fn run(Arguments { folder, review: mut arguments }: Arguments) -> Result<u8, Error> {
    let job = folder.load()?;
    if arguments.options.policy.is_some() {
        return Err(Error::usage("the Action reads its policy from the base; name it with the input `policy`".into()));
    }
    match &job.own {
        Some(_) if arguments.rev.is_some() || arguments.base.is_some() || arguments.against.is_some() => {
            return Err(Error::usage(
                "`rev`, `base` and `against` go with `target`; otherwise the event decides".into(),
            ));
        }
        Some(Occasion { commit, into, is_from_fork, .. }) => {
            arguments.target = own_address()?;
            arguments.rev = Some(commit.to_string());
            arguments.base = into.as_ref().and(job.trusted.as_ref()).map(ToString::to_string);
            arguments.options.public_only |= is_from_fork;
            arguments.options.private |= job.repository_is_private;
        }
        None => arguments.target = event::required("FUMEHOOD_TARGET")?.trim().to_owned(),
    }
    // An input holds one on each line.
    for globs in [&mut arguments.part.path, &mut arguments.part.exclude] {
        *globs = globs
            .iter()
            .flat_map(|it| it.lines())
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(String::from)
            .collect();
    }
    (arguments.options.policy, arguments.options.approvals.approvals) =
        (job.policy.clone(), Some(job.approvals.clone().unwrap_or_else(|| folder.job.join("no-approvals"))));
    arguments.options.by = arguments.options.by.or(variable("GITHUB_TRIGGERING_ACTOR")).or(variable("GITHUB_ACTOR"));
    // Its branches are no forks, yet its runs get only the secrets that were stored for Dependabot.
    arguments.may_lack_secrets = variable("GITHUB_ACTOR").as_deref() == Some("dependabot[bot]");
    arguments.branch = Some(job.branch.clone());
    if let Some(Err(error)) = job.cache.as_ref().map(Plan::unpack) {
        print(&runner::notice(&format!("The cache was not restored: {error}.")));
    }
    let is_secret = arguments.options.private;
    let mut reviewed = review::perform(arguments, &job.out);
    if job.own.is_none() && !job.repository_is_private {
        reviewed = reviewed.and_then(|report| check_audience(&job, &report).map(|()| report));
        // The log of a review that failed may quote its code too.
        reviewed = reviewed.or_else(|error| remove_review(&job.out).and(Err(error)));
    }
    let report = reviewed.map_err(advised)?;
    print(&runner::shielded(&report.render(Format::Text)));
    if let Some(plan) = &job.cache {
        offer_cache(plan, &job, is_secret);
    }
    Ok(0)
}

/// The step that saves runs only if this gives it a key. The review stands whatever comes of it.
fn offer_cache(plan: &Plan, job: &Job, is_secret: bool) {
    match plan.pack(job, is_secret) {
        Ok(Some(key)) => runner::set_outputs(&[("cache-key", key)]).unwrap_or_else(|error| complain(&error)),
        Ok(None) => {}
        // It is the same in every run, so it is no annotation.
        Err(why @ NotSaved::Private(_)) => print(&format!("The cache is not saved: {why}.\n")),
        Err(why) => print(&runner::notice(&format!("The cache is not saved: {why}."))),
    }
}

/// The token is part of the address, and so can go to no other host.
fn own_address() -> Result<String, Error> {
    let mut url = job::clone_address()?;
    if let Some(token) = variable("FUMEHOOD_READ_TOKEN") {
        let _ = url.set_username("x-access-token").and_then(|()| url.set_password(Some(token.trim())));
    }
    Ok(url.into())
}

/// Anyone can read the log, the summary and the artifacts of a public repository's run.
fn check_audience(job: &Job, report: &Report) -> Result<(), Error> {
    let sides = [&report.target].into_iter().chain(report.comparison.as_ref().map(|it| &it.base));
    let names = BTreeSet::from_iter(sides.filter(|it| it.private).map(|it| it.name.printable()));
    if names.is_empty() {
        return Ok(());
    }
    let (names, repository) = (Vec::from_iter(names).join(" and "), printable(&event::required("GITHUB_REPOSITORY")?));
    let preview = format!("Quote the private code of {names} in the public runs of {repository}.");
    let proposal = Proposal::new("public-run", &[&names, &repository], preview);
    let approvals = Approvals::load(job.approvals.as_deref())?;
    let approval = approvals.of(&proposal.digest).ok_or_else(|| approvals.refusal(&proposal))?;
    let (_, audit) = StoredReview::resume(&job.out)?;
    audit.record(Entry::Approval { action: "public-run", approval });
    audit.head().map(drop).map_err(|error| Error::setup(format!("cannot add to the audit log: {error}")))
}

fn advised(error: Error) -> Error {
    match error {
        Error::Unapproved(text, _) => Error::unapproved(format!("{text}\n\n{}", Job::approval_advice())),
        other => other,
    }
}
