//! `fumehood publish`

use std::path::PathBuf;

use clap::builder::BoolishValueParser;

use super::{approve, block_on, print, say, tell};
use crate::common::domain::{Error, Target, inert_json, is_made_of};
use crate::host::github::{
    Aim, Api, Repository, Slug, event, {self},
};
use crate::host::policy::{Approvals, Source};
use crate::host::publish::{Channel, Delivery, Order, Outcome, Publication, Subject};
use crate::host::review::stored::StoredReview;

const TOKENS: [&str; 3] = ["FUMEHOOD_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
const AFTER_HELP: &str = "\
The token is read from FUMEHOOD_GITHUB_TOKEN, GH_TOKEN or GITHUB_TOKEN. In a workflow, the event says where to publish.
Exits with 0 if the review was published, whatever its verdict, and otherwise with 2.

Examples:
  fumehood publish review --pull-request https://github.com/OWNER/NAME/pull/7 --dry-run
  fumehood publish review --repository OWNER/NAME --ref refs/heads/main --to sarif";

/// Publish a review on GitHub, as a comment, a check run and code scanning alerts
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The output folder of a review
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The pull request whose head was reviewed
    #[arg(long, env = "FUMEHOOD_PULL_REQUEST", value_name = "NUMBER|URL", conflicts_with = "reference")]
    pull_request: Option<String>,

    /// The branch or tag whose commit was reviewed, such as refs/heads/main
    #[arg(long = "ref", env = "FUMEHOOD_REF", value_name = "REF")]
    reference: Option<String>,

    /// Print each request that would change something, as JSON, and send none
    #[arg(long, env = "FUMEHOOD_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,

    #[command(flatten)]
    server: Server,

    #[command(flatten)]
    channels: Channels,

    #[command(flatten)]
    approvals: approve::File,
}

#[derive(clap::Args)]
pub struct Server {
    /// The repository [default: the pull request's, or $GITHUB_REPOSITORY]
    #[arg(long, env = "FUMEHOOD_REPOSITORY", value_name = "OWNER/NAME")]
    repository: Option<Slug>,

    /// For Enterprise Server, https://HOST/api/v3 [default: $GITHUB_API_URL, or GitHub's own]
    #[arg(long, env = "FUMEHOOD_API_URL", hide_env_values = true, value_name = "URL")]
    api_url: Option<String>,

    /// Contact GitHub only at an address that you named
    #[arg(long, env = "FUMEHOOD_REGISTRIES_ONLY", value_parser = BoolishValueParser::new())]
    registries_only: bool,
}

#[derive(clap::Args)]
pub struct Channels {
    /// Some of comment, check and sarif, each of which must then work [default: all that the token can write]
    #[arg(long, env = "FUMEHOOD_TO", value_name = "CHANNEL,...", value_delimiter = ',', value_parser = channel)]
    to: Vec<Channel>,

    /// The name of the check and of the alerts' category, which keeps several reviews of a commit apart
    #[arg(long, env = "FUMEHOOD_NAME", default_value = "fumehood", value_parser = name)]
    name: String,
}

pub fn run(mut arguments: Arguments) -> Result<u8, Error> {
    let (review, audit) = if arguments.dry_run {
        (StoredReview::load(&arguments.folder)?, None)
    } else {
        let (review, audit) = StoredReview::resume(&arguments.folder)?;
        (review, Some(audit))
    };
    let approvals = Approvals::load(arguments.approvals.path().as_deref())?;
    let (aim, subject) = (arguments.aim()?, Subject::Report(Box::new(review.report)));
    subject.commit()?;
    let outcome = block_on(async {
        let api = arguments.server.connect().await?;
        let aim = match aim {
            Some(aim) => aim,
            None => {
                let occasion = event::occasion(&api, &Repository::find(&api).await?).await?;
                occasion.map_err(|why| Error::usage(format!("the event has no place to publish to: {why}")))?.aim
            }
        };
        Publication::open(&api, &aim, subject, approvals, audit.as_ref()).await?.send(arguments.channels.order()).await
    })??;

    describe(&outcome);
    if arguments.dry_run {
        let planned = outcome
            .deliveries
            .iter()
            .flat_map(|(_, it)| if let Delivery::Planned(writes) = it { &**writes } else { &[] });
        print(&(inert_json(&format!("{:#}", serde_json::json!(Vec::from_iter(planned)))) + "\n"));
    }
    if outcome.has_failed || !outcome.deliveries.iter().any(|(_, delivery)| delivery.has_arrived()) {
        Err(Error::setup("the review was not published, or not in full".into()))
    } else {
        Ok(0)
    }
}

/// What went wrong is told in quiet mode too.
pub fn describe(outcome: &Outcome) {
    for (channel, delivery) in &outcome.deliveries {
        (if delivery.has_arrived() { tell } else { say })(&delivery.describe(*channel));
    }
}

impl Arguments {
    /// `None` if the workflow's event is to say. A pull request's address names the repository too.
    fn aim(&mut self) -> Result<Option<Aim>, Error> {
        let usage = |why: &str| Error::usage(why.into());
        match (&self.pull_request, &self.reference) {
            (Some(pull), _) if let Ok(number) = pull.parse() => Ok(Some(Aim::Pull(number))),
            (Some(pull), _) => {
                let found = Target::parse(pull).ok().and_then(|target| target.pull_request());
                let found =
                    found.and_then(|(repository, number)| Some((url::Url::parse(&repository.name()).ok()?, number)));
                let (url, number) =
                    found.ok_or_else(|| usage("--pull-request takes a number, or https://HOST/OWNER/NAME/pull/N"))?;
                self.server.adopt(&url).map(|()| Some(Aim::Pull(number)))
            }
            (_, Some(name)) if name.starts_with("refs/heads/") || name.starts_with("refs/tags/") => {
                Ok(Some(Aim::Reference(name.clone())))
            }
            (_, Some(_)) => Err(usage("--ref takes a full name: refs/heads/BRANCH or refs/tags/TAG")),
            _ if github::variable("GITHUB_EVENT_NAME").is_some() => Ok(None),
            _ => Err(usage("say where to publish, with --pull-request or --ref")),
        }
    }
}

impl Server {
    pub async fn connect(&self) -> Result<Api, Error> {
        let usage = |why: &str| Error::usage(why.into());
        let repository = match (&self.repository, github::variable("GITHUB_REPOSITORY")) {
            (Some(named), _) => named.clone(),
            (None, Some(own)) => own.parse().map_err(usage)?,
            (None, None) => return Err(usage("name the repository, with --repository OWNER/NAME")),
        };
        let address = self.named_address().or((!self.registries_only).then(|| github::USUAL_API.into()));
        let address =
            address.ok_or_else(|| usage("--registries-only contacts only addresses that you name; give --api-url"))?;
        let address = Source::parse(&address).map_err(|why| usage(&format!("--api-url: {why}")))?.url;
        let token = TOKENS.into_iter().find_map(github::variable);
        let token = token.ok_or_else(|| usage("there is no token for GitHub; set FUMEHOOD_GITHUB_TOKEN"))?;
        Api::connect(&address, token.trim(), repository).await
    }

    fn named_address(&self) -> Option<String> {
        self.api_url.clone().or_else(|| github::variable("GITHUB_API_URL"))
    }

    /// The token is never sent to a host that only a pasted address names.
    fn adopt(&mut self, repository: &url::Url) -> Result<(), Error> {
        let (usage, path) = (|why: &str| Error::usage(why.into()), repository.path().trim_matches('/'));
        if self.repository.as_ref().is_some_and(|named| !named.is(path)) {
            return Err(usage("--repository and --pull-request name different repositories"));
        } else if self.named_address().is_none() && repository.host_str() != Some(github::USUAL_HOST) {
            return Err(usage("the pull request is not on github.com; give its server's API with --api-url"));
        }
        self.repository = Some(path.parse().map_err(usage)?);
        Ok(())
    }
}

impl Channels {
    pub fn order(&self) -> Order<'_> {
        Order { channels: &self.to, name: &self.name, ask: &approve::ask, is_own_code: false }
    }
}

fn channel(word: &str) -> Result<Channel, Error> {
    word.trim().parse()
}

/// It stands in an HTML comment and in a category.
fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.len() <= 60 && is_made_of(text, "-_. ") && !text.contains("--");
    is_plain
        .then(|| text.to_owned())
        .ok_or("give up to 60 letters, digits, spaces, dots, underscores and single dashes")
}
