//! Sends a channel's writes. After an answer that leaves doubt it looks again, so nothing is posted twice.

use std::collections::BTreeSet;

use super::channel::Channel;
use super::content::Content;
use crate::common::domain::{Untrusted, sha256_hex};
use crate::host::audit::{Audit, Entry};
use crate::host::github::{Api, Place, Problem, Write, check, comment, pause, scanning};

const ATTEMPTS: u32 = 4;

pub struct Courier<'a> {
    pub api: &'a Api,
    pub place: &'a Place,
    pub content: &'a Content,
    /// The token's, and the review's.
    pub login: String,
    pub name: &'a str,
    /// Nothing is sent without it.
    pub audit: Option<&'a Audit>,
}

pub enum Delivery {
    /// In a dry run.
    Planned(Vec<Write>),
    Sent,
    UpToDate,
    /// GitHub took the upload, but has not processed it yet.
    Pending,
    LeftOut(&'static str),
    Failed(Problem),
}

impl Courier<'_> {
    pub async fn deliver(&self, channel: Channel) -> Delivery {
        let (mut earlier, mut attempt) = (None, 0);
        loop {
            match self.attempt(channel, &mut earlier).await {
                Err(Problem::Unsure(_)) if attempt + 1 < ATTEMPTS => pause(attempt + 1).await,
                Ok(Delivery::UpToDate) if attempt > 0 => return Delivery::Sent,
                settled => return settled.unwrap_or_else(Delivery::Failed),
            }
            attempt += 1;
        }
    }

    /// `earlier` keeps the analyses that were there before the first upload.
    async fn attempt(&self, channel: Channel, earlier: &mut Option<BTreeSet<u64>>) -> Result<Delivery, Problem> {
        let Self { api, place, content, login, name, .. } = self;
        let writes = match (channel, &place.pull, &content.sarif) {
            (Channel::Comment, None, _) => return Ok(Delivery::LeftOut("there is no pull request")),
            (Channel::Sarif, _, Err(why)) => return Ok(Delivery::LeftOut(why)),
            (Channel::Comment, Some(pull), _) => {
                comment::writes(api, pull.number, login, name, &content.check.summary).await
            }
            (Channel::Check, ..) => check::writes(api, login, &content.check).await,
            (Channel::Sarif, _, Ok((category, sarif))) => match earlier {
                Some(earlier) if scanning::await_analysis(api, place, category, earlier).await.map_err(settled)? => {
                    Ok(Vec::new())
                }
                _ => scanning::analyses(api, place, category).await.and_then(|now| {
                    *earlier = Some(now);
                    Ok(vec![scanning::write(api, place, sarif)?])
                }),
            },
        };
        let writes = writes.map_err(settled)?;
        if writes.is_empty() {
            return Ok(Delivery::UpToDate);
        }
        let Some(audit) = self.audit else { return Ok(Delivery::Planned(writes)) };
        let mut id = String::new();
        for mut write in writes {
            write.url = write.url.replace("{id}", &id);
            let answer = api.send(&write).await;
            let (body_sha256, problem) =
                (sha256_hex(write.body.to_string().as_bytes()), answer.as_ref().err().map(Problem::to_string));
            audit.record(Entry::Publication {
                by: &Untrusted::new(login),
                method: write.method,
                url: &write.url,
                body_sha256: &body_sha256,
                problem: problem.as_deref(),
            });
            id = answer?;
        }
        let is_pending = channel == Channel::Sarif && !scanning::await_processing(api, &id).await.map_err(settled)?;
        Ok(if is_pending { Delivery::Pending } else { Delivery::Sent })
    }
}

impl Delivery {
    pub fn has_arrived(&self) -> bool {
        !matches!(self, Self::LeftOut(_) | Self::Failed(_))
    }

    /// Safe to print.
    pub fn describe(&self, channel: Channel) -> String {
        let permission = match channel {
            Channel::Comment => "The token needs `pull-requests: write`.",
            Channel::Check => "The token needs `checks: write`, which only an App's or a workflow's can have.",
            Channel::Sarif => "Code scanning must be on, and the token needs `security-events: write`.",
        };
        let state = match self {
            Self::Planned(_) => "would be sent".into(),
            Self::Sent => "sent".into(),
            Self::UpToDate => "is up to date".into(),
            Self::Pending => "sent, but not yet processed".into(),
            Self::LeftOut(why) => format!("left out, since {why}"),
            Self::Failed(problem) if problem.is_denial() => {
                format!("not sent. {}. {permission}", problem.to_string().trim_end_matches('.'))
            }
            Self::Failed(problem) => format!("failed: {problem}"),
        };
        format!("{channel}: {state}")
    }
}

/// A read has been repeated already, and is no reason to write again.
fn settled(problem: Problem) -> Problem {
    if let Problem::Unsure(why) = problem { Problem::Other(why) } else { problem }
}
