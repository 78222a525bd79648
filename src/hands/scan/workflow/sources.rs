//! Where a workflow's actions and images come from.

use crate::hands::formats::github::uses;
use std::collections::BTreeSet;

use super::Workflow;
use crate::common::domain::{CommitId, StaticMatch, Untrusted, listed};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::LISTS;
use crate::hands::formats::Node;
use crate::hands::scan::reading::static_match;

impl<'a> Workflow<'a> {
    pub(super) fn pins(&mut self) {
        let loose: Vec<&Node> = uses(self.top)
            .into_iter()
            .filter(|uses| !uses.text().starts_with(['.', '$']) && !is_pinned(uses.text()))
            .collect();
        if let Some(first) = loose.first() {
            let names = Vec::from_iter(loose.iter().map(|uses| uses.text()).collect::<BTreeSet<_>>());
            self.found
                .push(static_match(RuleId::WorkflowUnpinnedAction, self.file, first.at).showing(listed(&names, 12)));
        }
    }

    /// Anyone can register an owner's name with one slip in it, and publish the same action there.
    pub(super) fn look_alikes(&mut self) {
        for uses in uses(self.top) {
            let name = uses.text().split('@').next().unwrap_or_default().to_ascii_lowercase();
            let mut parts = name.split('/');
            let (Some(owner), Some(repository)) = (parts.next(), parts.next()) else { continue };
            let is_imitated = |known: &&String| {
                known.split_once('/').is_some_and(|(known_owner, known_repository)| {
                    repository == known_repository
                        && owner.len().abs_diff(known_owner.len()) <= 1
                        && strsim::osa_distance(owner, known_owner) == 1
                })
            };
            if let Some(known) = LISTS.well_known.iter().find(is_imitated) {
                let detail = format!("it resembles {known}");
                self.report_showing(RuleId::WorkflowLookAlikeAction, uses.at, &name, detail);
            }
        }
    }

    pub(super) fn containers(&mut self, name: &str, job: &Node) {
        for container in job["services"].children().chain([&job["container"]]) {
            let image = if container.has("image") { &container["image"] } else { container };
            if is_floating(image.text()) {
                self.report(RuleId::WorkflowUnpinnedImage, image.at, "");
            }
            let password = &container["credentials"]["password"];
            if !password.text().is_empty() && !password.text().contains("${{") {
                // The password's own line would put it in the report.
                let mut found = StaticMatch::new(RuleId::WorkflowWrittenPassword, self.file.site_at(password.at));
                found.site.snippet = Untrusted::new("password:");
                self.found.push(found.about(name));
            }
        }
    }
}

pub fn is_pinned(uses: &str) -> bool {
    uses.rsplit_once('@').is_some_and(|(_, version)| CommitId::parse(version.trim_start_matches("sha256:")).is_some())
}

/// Whether an image is named without a version.
fn is_floating(image: &str) -> bool {
    let name = image.rsplit('/').next().unwrap_or(image);
    !image.is_empty() && !image.contains("${{") && (!name.contains(':') || name.ends_with(":latest"))
}
