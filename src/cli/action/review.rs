//! The Action's second step.

use super::Folder;
use crate::cli::{print, review};
use crate::domain::{Error, Proposal, Remote, printable};
use crate::github::job::{Job, Own};
use crate::github::{event, runner, variable};
use crate::policy::Approvals;
use crate::report::Format;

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
    if arguments.policy.is_some() {
        return Err(Error::Usage("the Action reads its policy from the base; name it with the input `policy`".into()));
    }
    match &job.own {
        Some(_) if arguments.rev.is_some() || arguments.base.is_some() || arguments.against.is_some() => {
            return Err(Error::Usage(
                "`rev`, `base` and `against` go with `target`; otherwise the event decides".into(),
            ));
        }
        Some(Own { commit, base, is_from_fork, .. }) => {
            arguments.target = own_address()?;
            (arguments.rev, arguments.base) = (Some(commit.to_string()), base.as_ref().map(ToString::to_string));
            arguments.public_only |= is_from_fork;
            arguments.private |= job.repository_is_private;
        }
        None => {
            arguments.target = event::required("FUMEHOOD_TARGET")?.trim().to_owned();
            check_audience(&job, &arguments).map_err(advised)?;
        }
    }
    // An input holds one on each line.
    for globs in [&mut arguments.path, &mut arguments.exclude] {
        *globs = globs
            .iter()
            .flat_map(|it| it.lines())
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(String::from)
            .collect();
    }
    (arguments.policy, arguments.approvals.approvals) = (job.policy, Some(job.approvals));
    arguments.by = arguments.by.or(variable("GITHUB_TRIGGERING_ACTOR")).or(variable("GITHUB_ACTOR"));
    let report = review::perform(arguments, &job.out).map_err(advised)?;
    print(&runner::shielded(&report.render(Format::Text)));
    Ok(0)
}

/// The token is part of the address, and so can go to no other host.
fn own_address() -> Result<String, Error> {
    let text = format!(
        "{}/{}",
        event::required("GITHUB_SERVER_URL")?.trim_end_matches('/'),
        event::required("GITHUB_REPOSITORY")?
    );
    let mut url = url::Url::parse(&text).map_err(|error| Error::Usage(format!("GITHUB_SERVER_URL: {error}")))?;
    if let Some(token) = variable("FUMEHOOD_READ_TOKEN") {
        let _ = url.set_username("x-access-token").and_then(|()| url.set_password(Some(token.trim())));
    }
    Ok(url.into())
}

/// Anyone can read the log, the summary and the artifacts of a public repository's run.
fn check_audience(job: &Job, arguments: &review::Arguments) -> Result<(), Error> {
    let remote = Remote::parse(&arguments.target);
    let has_credential = match &remote {
        Some(Remote::Http(url)) => !url.username().is_empty() || variable("FUMEHOOD_GIT_TOKEN").is_some(),
        other => other.is_some(),
    };
    if job.repository_is_private || !(has_credential || arguments.private) {
        return Ok(());
    }
    let name = printable(&remote.map_or_else(|| arguments.target.clone(), |remote| remote.name()));
    let repository = printable(&event::required("GITHUB_REPOSITORY")?);
    let preview = format!("Quote the private code of {name} in the public runs of {repository}.");
    let (proposal, approvals) =
        (Proposal::new("public-run", &[&name, &repository], preview), Approvals::load(Some(&job.approvals))?);
    approvals.of(&proposal.digest).map(drop).ok_or_else(|| approvals.refusal(&proposal))
}

fn advised(error: Error) -> Error {
    match error {
        Error::Unapproved(text) => Error::Unapproved(format!("{text}\n\n{}", Job::approval_advice())),
        other => other,
    }
}
