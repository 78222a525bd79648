//! The one high-risk action of a review: running private code where it can ask for downloads.

use std::io;

use super::context::{Context, Lost, within};
use crate::common::domain::{Error, Proposal, Reviewed};
use crate::host::audit::Entry;

/// Returns when the code may run. Whoever serves a download prefix sees the addresses that the code makes up.
pub async fn to_downloads(context: &Context, targets: &[&Reviewed]) -> Result<(), Error> {
    let (policy, settings) = (&context.policy, &context.settings);
    let mut private: Vec<String> = targets.iter().filter(|it| it.private).map(|it| it.name.printable()).collect();
    private.dedup();
    if private.is_empty() || policy.sources.downloads.is_empty() || settings.static_only {
        return Ok(());
    }
    let mut places: Vec<&str> = policy.sources.downloads.iter().map(|download| download.source.url.as_str()).collect();
    places.sort_unstable();
    let (private, places) = (private.join(" and "), places.join("\n  "));
    let preview = format!(
        "Run the private code of {private} while it can ask for files under:\n  {places}\n\
         It can put its own text into those addresses."
    );
    let proposal = Proposal::new("downloads", &[&private, &places], preview);
    let mut approval = settings.approvals.of(&proposal.digest).cloned();
    if approval.is_none() {
        let (ask, asked) = (context.request.ask.clone(), proposal.clone());
        let answer = async { tokio::task::spawn_blocking(move || ask(&asked)).await.map_err(io::Error::other) };
        approval = match within(context, context.deadline(), answer).await {
            Err(Lost::Interrupted) => return Err(Error::Interrupted),
            other => other.ok().flatten(),
        };
    }
    let approval = approval.ok_or_else(|| settings.approvals.refusal(&proposal))?;
    context.audit.record(Entry::Approval { action: "downloads", approval: &approval });
    Ok(())
}
