//! Publishes a stored review on GitHub. It runs no foreign code, and is the only stage that holds a write token.

mod channel;
mod content;
mod delivery;

pub use content::Subject;
pub use delivery::Delivery;

pub use self::channel::Channel;
use self::content::Content;
use self::delivery::Courier;
use crate::common::domain::{Approval, CommitId, Error, Proposal, printable, spelled};
use crate::host::audit::{Audit, Entry};
use crate::host::github::{
    Aim, Api, Place, accept, {self},
};
use crate::host::policy::Approvals;

spelled!(Channel, "channel", { Comment => "comment", Check => "check", Sarif => "sarif" });

/// A review, with the findings accepted that people have accepted.
pub struct Publication<'a> {
    api: &'a Api,
    place: Place,
    pub subject: Subject,
    approvals: Approvals,
    declined: Vec<String>,
    /// `None` in a dry run.
    audit: Option<&'a Audit>,
}

pub struct Order<'a> {
    /// All that the token can write to, if there are none.
    pub channels: &'a [Channel],
    /// Tells this review from others of the same commit.
    pub name: &'a str,
    pub ask: &'a dyn Fn(&Proposal) -> Option<Approval>,
    /// Whether both sides of the review are known to have come from this repository.
    pub is_own_code: bool,
}

pub struct Outcome {
    pub deliveries: Vec<(Channel, Delivery)>,
    /// Whether something went wrong, or a channel that was asked for by name was denied.
    pub has_failed: bool,
}

impl<'a> Publication<'a> {
    pub async fn open(
        api: &'a Api,
        aim: &Aim,
        mut subject: Subject,
        mut approvals: Approvals,
        audit: Option<&'a Audit>,
    ) -> Result<Self, Error> {
        let (place, mut declined) = (Place::find(api, aim, subject.commit()?).await?, Vec::new());
        if let Subject::Report(report) = &mut subject {
            report.reopen();
            let own = place.pull.as_ref().map(|pull| (pull, report.target.commit.as_ref()));
            let commented = own.or(place.queued.as_ref().map(|pull| (pull, Some(&pull.head.sha))));
            if let Some((pull, commit)) = commented
                && report.findings.iter().any(|it| it.counts())
            {
                match accept::read(api, pull, commit, report).await {
                    Ok(accepted) => {
                        approvals.extend(accepted.approvals);
                        declined.extend(accepted.declined.into_iter().map(|(_, sentence)| sentence));
                    }
                    Err(problem) if problem.is_denial() => {
                        declined.push("The token may not read the comments, or their authors' permissions.".into());
                    }
                    Err(problem) => return Err(problem.into_error("read the comments")),
                }
            }
            for approval in approvals.apply(report) {
                audit.iter().for_each(|audit| audit.record(Entry::Approval { action: "accept", approval }));
            }
        }
        Ok(Self { api, place, subject, approvals, declined, audit })
    }

    pub fn markdown(&self) -> String {
        self.subject.markdown(self.place.pull.as_ref().map(|_| &*self.declined))
    }

    /// The branch that the commit is proposed for now.
    pub fn branch(&self) -> Option<&str> {
        self.place.into.as_deref()
    }

    /// Refuses a review of anything but the commit that is there now.
    pub fn check_commit(&self) -> Result<(), Error> {
        let Place { reference, commit: current, .. } = &self.place;
        let reviewed = self.subject.commit()?;
        if reviewed == current {
            Ok(())
        } else {
            Err(Error::usage(format!(
                "the report is for commit {reviewed}, but {} is at {current}; review that",
                printable(reference)
            )))
        }
    }

    pub async fn send(&self, Order { channels, name, ask, is_own_code }: Order<'_>) -> Result<Outcome, Error> {
        self.check_commit()?;
        if let Some(base) = self.subject.report().and_then(|it| Some(&it.comparison.as_ref()?.base)) {
            let commit = if base.working_files { None } else { base.commit.as_ref() };
            self.place.check_base(self.api, commit).await?;
        }
        let summary = self.markdown() + &github::runner::link().map(|link| format!("\n{link}\n")).unwrap_or_default();
        let content = self.subject.content(name, &self.place, summary);
        let is_wanted = |channel: &Channel| channels.is_empty() || channels.contains(channel);
        let applies =
            |channel: &Channel| *channel != Channel::Comment || self.place.pull.is_some() || !channels.is_empty();
        let mut wanted: Vec<_> =
            [Channel::Comment, Channel::Check, Channel::Sarif].into_iter().filter(is_wanted).filter(applies).collect();
        if let Some((audit, proposal)) = self.audit.zip(self.proposal(&wanted, &content, is_own_code)) {
            let approval = self.approvals.of(&proposal.digest).cloned().or_else(|| ask(&proposal));
            let approval = approval.ok_or_else(|| self.approvals.refusal(&proposal))?;
            audit.record(Entry::Approval { action: "publish", approval: &approval });
        }

        let login = self.api.identity().await.map_err(|problem| problem.into_error("tell whose token this is"))?;
        let courier = Courier { api: self.api, place: &self.place, content: &content, login, name, audit: self.audit };
        let mut deliveries = Vec::new();
        wanted.reverse();
        while let Some(channel) = wanted.pop() {
            let delivery = courier.deliver(channel).await;
            // Annotations stand in for alerts.
            if channel == Channel::Sarif && !delivery.has_arrived() && !is_wanted(&Channel::Check) {
                wanted.push(Channel::Check);
            }
            deliveries.push((channel, delivery));
        }
        let logged = self.audit.map(Audit::head).transpose();
        logged.map_err(|error| Error::setup(format!("cannot add to the audit log: {error}")))?;
        // A workflow that names `sarif` runs for its merge queue too, where there is nothing to upload.
        let is_demanded = |channel| match channel {
            Channel::Sarif if self.place.queued.is_some() => false,
            _ => channels.contains(&channel),
        };
        Ok(Outcome::new(deliveries, is_demanded))
    }

    /// What a person must approve first, if anything.
    fn proposal(&self, channels: &[Channel], content: &Content, is_own_code: bool) -> Option<Proposal> {
        let (repository, slug) = (&self.place.repository, &self.api.repository);
        let is_own = github::variable("GITHUB_REPOSITORY").is_some_and(|own| slug.is(&own))
            || repository.permissions.as_ref().is_some_and(|may| may.push);
        let risks = [
            (!is_own, "It is someone else's repository."),
            (
                !repository.private && !is_own_code && self.subject.report().is_some_and(|it| it.is_private()),
                "It is public, and the reviewed code is private.",
            ),
        ];
        let risks: Vec<&str> = risks.into_iter().filter_map(|(applies, risk)| applies.then_some(risk)).collect();
        let channels = channels.iter().map(|channel| channel.as_str()).collect::<Vec<_>>().join(", ");
        let text: String = content.check.summary.lines().map(|line| format!("  | {}\n", printable(line))).collect();
        let (address, reference) = (&self.api.address, printable(&self.place.reference));
        let preview = format!(
            "Publish to {reference} of {slug} ({channels}). {}\n\n{text}\n--dry-run shows each request.",
            risks.join(" ")
        );
        let payload = serde_json::json!([content.check, content.sarif]).to_string();
        (!risks.is_empty())
            .then(|| Proposal::new("publish", &[address, &slug.to_string(), &reference, &channels, &payload], preview))
    }
}

impl Subject {
    pub fn commit(&self) -> Result<&CommitId, Error> {
        let usage = |why: &str| Error::usage(why.into());
        match self {
            Self::Unreviewed(commit) => Ok(commit),
            Self::Report(report) if report.target.working_files => {
                Err(usage("the report is of working files, which may differ from any commit; review with --rev HEAD"))
            }
            Self::Report(report) => report.target.commit.as_ref().ok_or_else(|| usage("the report is not of a commit")),
        }
    }
}

impl Outcome {
    fn new(deliveries: Vec<(Channel, Delivery)>, is_demanded: impl Fn(Channel) -> bool) -> Self {
        let mut outcome = Self { deliveries, has_failed: false };
        let is_failure = |(channel, delivery): &(Channel, Delivery)| match delivery {
            Delivery::Failed(problem) if !problem.is_denial() => true,
            _ if delivery.has_arrived() || !is_demanded(*channel) => false,
            _ => *channel != Channel::Sarif || !outcome.has_reached(Channel::Check),
        };
        outcome.has_failed = outcome.deliveries.iter().any(is_failure);
        outcome
    }

    pub fn has_reached(&self, wanted: Channel) -> bool {
        self.deliveries.iter().any(|(channel, delivery)| *channel == wanted && delivery.has_arrived())
    }
}
