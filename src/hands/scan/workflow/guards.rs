//! What keeps outsiders from a job or a step.
//!
//! [`Workflow::is_guarded`] takes any sign of a check anywhere in a job, and serves the audits of whole jobs. The
//! audits that follow an outsider's text ask which triggers are still open at one step.

use super::condition::{self, Condition};
use super::scripts::scripts_of;
use super::{Workflow, action, lower, steps, triggers_of};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::LISTS;
use crate::hands::formats::Node;

/// The triggers with which an outsider can get to some place in a workflow.
#[derive(Clone, Default)]
pub struct OpenTriggers {
    names: Vec<&'static str>,
    /// An earlier job or step has looked at who started the run, so its outputs may tell.
    knows_starter: bool,
    /// A condition on the way here depends on such an output.
    is_doubtful: bool,
}

impl OpenTriggers {
    pub fn may_include(&self, among: &[impl AsRef<str>]) -> bool {
        among.iter().any(|name| self.names.contains(&name.as_ref()))
    }

    pub fn surely_includes(&self, among: &[impl AsRef<str>]) -> bool {
        !self.is_doubtful && self.may_include(among)
    }

    /// Those that get past the `if` and the `environment` of a job or a step.
    pub fn past(&self, holder: &Node) -> Self {
        if holder.has("environment") {
            return Self::default();
        }
        let (condition, sound) = (Condition::parse(holder["if"].text()), sound_part(&holder["if"]));
        Self {
            names: self.names.iter().copied().filter(|trigger| condition.admits_outsider(trigger)).collect(),
            knows_starter: self.knows_starter || LISTS.access_check.is_match(&sound),
            is_doubtful: self.is_doubtful || (self.knows_starter && sound.contains(".outputs.")),
        }
    }

    /// Takes in what a step finds out about the person who started the run.
    pub fn note_step(&mut self, step: &Node) {
        if checks_access(step) {
            self.names.clear();
        }
        self.knows_starter |= step.has("id") && LISTS.names_starter.is_match(&lower(step));
    }

    pub fn keep_privileged(&mut self) {
        self.names.retain(|trigger| LISTS.privileged.iter().any(|name| name == trigger));
    }

    pub fn keep_shared_with(&mut self, other: &Self) {
        self.names.retain(|trigger| other.names.contains(trigger));
        self.knows_starter |= other.knows_starter;
        self.is_doubtful |= other.is_doubtful;
    }
}

/// Whether a job runs even if those that it needs were skipped or have failed.
pub fn ignores_needs(job: &Node) -> bool {
    let condition = condition::compact(job["if"].text());
    (condition.contains("always()") || condition.contains("!cancelled()")) && !condition.contains("needs.")
}

/// Whether a step looks up who started the run, so that it can end the job or tell the later steps.
fn checks_access(step: &Node) -> bool {
    let mut texts: Vec<String> = scripts_of(step).into_iter().map(lower).collect();
    let can_decide = step.has("id") || texts.iter().any(|script| LISTS.ends_job.is_match(script));
    if can_decide {
        texts.push(lower(&step["env"]));
        texts.push(sound_part(&step["if"]));
    }
    LISTS.access_action.is_match(&action(step)) || (can_decide && LISTS.access_check.is_match(&texts.join("\n")))
}

/// A condition without the tests that keep nobody out.
fn sound_part(written: &Node) -> String {
    if Condition::parse(written.text()).is_always_true() {
        return String::new();
    }
    let mut text = condition::compact(written.text()).into_bytes();
    for spoofable in &LISTS.spoofable {
        text = spoofable.pattern.replace_all(&text, &b""[..]).into_owned();
    }
    String::from_utf8_lossy(&text).into_owned()
}

fn is_guard(text: &str) -> bool {
    (*LISTS.guard).is_match(&LISTS.no_guard.replace_all(text.as_bytes(), &b""[..]))
}

impl<'a> Workflow<'a> {
    /// Whether a condition, an approval or an earlier job's check may keep outsiders from a job.
    pub(super) fn is_guarded(&self, job: &'a Node) -> bool {
        let needed = job["needs"].texts().into_iter().map(|name| &self.top["jobs"][name]);
        let step_checks = |step: &Node| {
            [sound_part(&step["if"]), lower(&step["uses"]), lower(&step["with"]["script"])]
                .iter()
                .any(|it| is_guard(it))
        };
        let checks = |job: &Node| {
            job.has("environment") || is_guard(&sound_part(&job["if"])) || steps(job).into_iter().any(step_checks)
        };
        let on = &self.top["on"];
        let is_by_label =
            on["pull_request_target"]["types"].texts() == ["labeled"] || on["workflow_run"].has("branches");
        is_by_label || self.caller.is_some_and(|caller| caller.is_guarded) || needed.chain([job]).any(checks)
    }

    /// Those that are open before any job's condition.
    pub(super) fn open_triggers(&self) -> OpenTriggers {
        if let Some(caller) = self.caller {
            return caller.open.clone();
        }
        let mut open = Vec::new();
        for trigger in LISTS.privileged.iter().chain(&LISTS.public) {
            let types = self.top["on"][trigger]["types"].texts();
            let needs_maintainer =
                !types.is_empty() && types.iter().all(|name| LISTS.maintainer_types.iter().any(|it| it == name));
            if self.triggers.contains(&trigger.as_str())
                && !needs_maintainer
                && (trigger != "workflow_run" || self.may_follow_outsiders_run())
            {
                open.push(trigger.as_str());
            }
        }
        OpenTriggers { names: open, ..OpenTriggers::default() }
    }

    /// A workflow that is not in the tree may have any trigger.
    fn may_follow_outsiders_run(&self) -> bool {
        let filter = &self.top["on"]["workflow_run"];
        if filter.has("branches") {
            return false;
        }
        let mut unseen = filter["workflows"].texts();
        if unseen.is_empty() {
            return true;
        }
        let is_public = |trigger: &&str| LISTS.privileged.iter().chain(&LISTS.public).any(|name| name == trigger);
        for other in self.others.workflows() {
            let name = other["name"].text();
            if filter["workflows"].texts().contains(&name) && triggers_of(&other).iter().any(is_public) {
                return true;
            }
            unseen.retain(|followed| *followed != name);
        }
        !unseen.is_empty()
    }

    pub(super) fn conditions(&mut self, name: &str, job: &'a Node) {
        let meets_outsiders =
            self.has_trigger(&LISTS.privileged) || self.has_trigger(&LISTS.public) || self.is_callable();
        for holder in [job].into_iter().chain(steps(job)) {
            let written = &holder["if"];
            let condition = Condition::parse(written.text());
            if condition.is_always_true() {
                self.report(RuleId::WorkflowAlwaysTrueCondition, written.at, name);
            } else if meets_outsiders && let Some(spoofable) = condition.spoofable_test() {
                self.report_showing(RuleId::WorkflowSpoofableCondition, written.at, name, spoofable.reason.clone());
            }
        }
    }
}
