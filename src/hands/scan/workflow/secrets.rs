//! The secrets that a workflow's steps send away.

mod sent_away;

use super::{Workflow, expression, steps};
use crate::common::rules::language::{Language, Role};
use crate::common::rules::{RuleId, Sink, Source};
use crate::hands::formats::Node;
use crate::hands::scan::flow::{Analysis, Value};

impl<'a> Workflow<'a> {
    /// `name` is the job's.
    pub(super) fn sent_secrets(&mut self, name: &str, job: &'a Node) {
        for step in steps(job) {
            if self.sends_secret(job, step) {
                self.report(RuleId::WorkflowSecretSent, step["run"].at, name);
            }
        }
        self.secrets_sent_away(name, job);
    }

    fn sends_secret(&self, job: &'a Node, step: &'a Node) -> bool {
        let script = step["run"].text();
        if !Language::Shell.vocabulary().prefilter(script)(Role::Network) {
            return false;
        }
        let is_secret = |text: &str| {
            expression::all_in(text)
                .flat_map(expression::outcomes)
                .any(|part| part.starts_with("secrets") || part == "github.token")
        };
        let secret = Value::unknown(Source::Secret, 0);
        let secrets = self.variables(job, step).filter(|(_, value)| is_secret(value.text()));
        let variables: Vec<_> = secrets.map(|(name, _)| (name.to_owned(), secret.clone())).collect();
        let pasted = expression::all_in(script).take(256).fold(script.to_owned(), |script, written| {
            script.replacen(written, &if is_secret(written) { secret.word() } else { "${expression}".into() }, 1)
        });
        let analysis = Analysis::of_command(&pasted, &variables);
        [Source::Secret, Source::Environment, Source::Credential].iter().any(|&from| analysis.has(from, Sink::Network))
    }
}

#[cfg(test)]
mod tests;
