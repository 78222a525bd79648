//! Caches in releases. Any run on the default branch can write a cache that a release then trusts.

use std::collections::BTreeSet;

use super::walk::spelled_out;
use super::{Workflow, action, lower, steps};
use crate::common::domain::Untrusted;
use crate::common::ecosystem::github::{Reference, release};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::{CACHES, Cache};
use crate::hands::formats::Node;

impl<'a> Workflow<'a> {
    pub(super) fn caches(&mut self) {
        let jobs = self.jobs_in_order();
        // If no step is known to publish, any job of a release may be the one that does.
        let is_any_job = self.is_only_for_releases() && !jobs.iter().any(|(_, job)| publishes(job));
        let mut before_publishing = BTreeSet::new();
        for (name, job) in jobs.into_iter().rev() {
            let is_needed = before_publishing.contains(name);
            let publishes = publishes(job);
            if publishes || (is_needed && !self.has_trigger(&CACHES.everyday)) {
                before_publishing.extend(job["needs"].texts());
            }
            let hands_files_on = steps(job).into_iter().any(|step| action(step) == "actions/upload-artifact");
            if (publishes || is_any_job || (is_needed && hands_files_on))
                && let Some(step) = steps(job).into_iter().find(|step| self.restores_cache(step))
            {
                self.report(RuleId::WorkflowCachePoisoning, step.at, name);
            }
        }
    }

    fn is_only_for_releases(&self) -> bool {
        let push = &self.top["on"]["push"];
        let branches = push["branches"].texts();
        let pushes_releases =
            (push.has("tags") || !branches.is_empty()) && branches.iter().all(|branch| branch.starts_with("release"));
        let is_release = |trigger: &&str| *trigger == "release" || (*trigger == "push" && pushes_releases);
        let is_by_hand = |trigger: &&str| matches!(*trigger, "workflow_dispatch" | "workflow_call");
        self.triggers.iter().any(is_release) && self.triggers.iter().all(|it| is_release(it) || is_by_hand(it))
    }

    fn restores_cache(&self, step: &Node) -> bool {
        let action = action(step);
        let input = |name: &String| step["with"][name].text().to_ascii_lowercase();
        // An expression there is nearly always what switches the cache off for a release.
        let is_off = |value: &str| matches!(value, "false" | "no" | "none") || value.contains("${{");
        let is_on = |name: &String| !matches!(&*input(name), "" | "auto") && !is_off(&input(name));
        if action.contains("/setup-") && CACHES.setup_inputs.iter().any(is_on) {
            return true;
        }
        let Some(cache) = CACHES.cache.iter().find(|cache| cache.actions.contains(&action)) else { return false };
        if cache.off_with.iter().any(|name| matches!(&*input(name), "true" | "yes" | "1")) {
            return false;
        }
        match &cache.switch {
            Some(switch) if let Some(kind) = &cache.only_with => input(switch).contains(kind),
            Some(switch) if is_on(switch) && cache.manifest_key.is_none() => true,
            Some(switch) if is_off(&input(switch)) => false,
            _ => self.is_on_by_default(cache, &step["uses"]),
        }
    }

    fn is_on_by_default(&self, cache: &Cache, uses: &Node) -> bool {
        let Some(since) = cache.default_since else { return false };
        let is_in_range = |version| since <= version && cache.default_until.is_none_or(|last| version <= last);
        if !self.major_version(uses).is_none_or(is_in_range) {
            return false;
        }
        let Some(key) = &cache.manifest_key else { return true };
        let manifest = self.others.find("package.json").and_then(|path| self.others.document(&path));
        manifest.is_none_or(|manifest| manifest.text.contains(key))
    }

    /// From the tag, or from the comment that goes with a pinned commit.
    fn major_version(&self, uses: &Node) -> Option<u32> {
        let line = self.file.text[uses.at..].lines().next().unwrap_or_default();
        let package = Reference::parse(uses.text())?.package;
        // A tag such as `v2-beta` is no release, but still has a major version.
        let version = release(&package, &Untrusted::new(line)).version.or(package.version)?;
        version.as_str().trim_start_matches('v').split(['.', '-']).next()?.parse().ok()
    }
}

fn publishes(job: &Node) -> bool {
    steps(job).into_iter().any(|step| {
        let text = [action(step), lower(&step["run"])].join("\n");
        let is_publishing = CACHES.publishes.is_match(&text) || CACHES.publishes_with.is_match(&spelled_out(step));
        is_publishing && !text.contains("--dry-run")
    })
}
