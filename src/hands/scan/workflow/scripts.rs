//! The expressions that are pasted into a workflow's scripts.

use std::collections::BTreeSet;

use super::{Workflow, action, expression};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::LISTS;
use crate::hands::formats::Node;

impl<'a> Workflow<'a> {
    pub(super) fn scripts(&mut self, name: &str, job: &'a Node) {
        let mut reported = BTreeSet::new();
        for step in job["steps"].items() {
            let inputs =
                LISTS.scripts.iter().filter(|(known, _)| *known == action(step)).map(|(_, input)| &step["with"][input]);
            for script in inputs.chain([&step["run"]]) {
                for written in expression::all_in(script.text()) {
                    let Some((rule, field)) = self.injection(job, step, written) else { continue };
                    let subject =
                        if rule == RuleId::WorkflowInputInScript { String::new() } else { format!("{name} {field}") };
                    if reported.insert((rule, subject.clone())) {
                        let at = self.file.text[script.at..].find(written).map_or(script.at, |at| script.at + at);
                        self.report(rule, at, &subject);
                    }
                }
            }
            self.sent_secrets(name, job, step);
        }
    }

    /// The variables of a step, the innermost last.
    pub(super) fn variables(
        &self,
        job: &'a Node,
        step: &'a Node,
    ) -> impl Iterator<Item = (&'a str, &'a Node)> + use<'a> {
        [self.top, job, step].into_iter().flat_map(|holder| holder["env"].entries())
    }

    /// A text in lower case, with the value of each variable that it names in that variable's place.
    pub(super) fn with_variables(&self, job: &'a Node, step: &'a Node, text: &str) -> String {
        let variables: Vec<_> = self.variables(job, step).collect();
        variables.into_iter().rev().take(64).fold(text.to_owned(), |text, (name, value)| {
            let (name, value) = (name.to_ascii_lowercase(), value.text().to_ascii_lowercase());
            let spellings = [format!("env.{name}"), format!("${{{name}}}"), format!("${name}")];
            spellings
                .iter()
                .fold(text, |text, spelling| if value.len() < 256 { text.replacen(spelling, &value, 2) } else { text })
        })
    }

    /// The rule that an expression in a script breaks, and the field that does it.
    fn injection(&self, job: &'a Node, step: &'a Node, written: &str) -> Option<(RuleId, String)> {
        let mut parts = expression::outcomes(written);
        // A variable is safe in the shell, and not when it is pasted in.
        let named = parts.iter().filter_map(|part| part.strip_prefix("env."));
        let values = named.filter_map(|wanted| {
            self.variables(job, step).filter(|(name, _)| name.eq_ignore_ascii_case(wanted)).last()
        });
        parts.extend(
            values
                .flat_map(|(_, value)| expression::all_in(value.text()))
                .flat_map(expression::outcomes)
                .collect::<Vec<_>>(),
        );

        let is_called = self.triggers.is_empty() || self.triggers.contains(&"workflow_call");
        let is_whole = |part: &String, pattern: &crate::common::rules::Pattern| {
            pattern.find(part.as_bytes()).is_some_and(|found| found.len() == part.len())
        };
        let fields = parts
            .iter()
            .flat_map(|part| LISTS.field.iter().filter(move |f| is_whole(part, &f.pattern)).map(move |f| (part, f)));
        let judged = fields.map(|(part, field)| {
            // A run that follows another's is an outsider's only if that one was.
            let is_filtered = part.contains("workflow_run") && self.is_guarded(job);
            let is_open =
                (self.has_trigger(&field.triggers) || (is_called && !field.triggers.is_empty())) && !is_filtered;
            (
                if is_open { RuleId::WorkflowExpressionInjection } else { RuleId::WorkflowPossibleInjection },
                part.clone(),
            )
        });
        let input = || {
            parts
                .iter()
                .find(|part| is_called && part.starts_with("inputs."))
                .map(|part| (RuleId::WorkflowInputInScript, part.clone()))
        };
        // An earlier step that was handed such a field may pass it on.
        let is_handed = |id: &str| {
            let earlier = job["steps"].items().iter().find(|other| other["id"].text().eq_ignore_ascii_case(id));
            let values = earlier.into_iter().flat_map(|other| other["env"].texts()).flat_map(expression::all_in);
            values
                .flat_map(expression::outcomes)
                .any(|part| LISTS.field.iter().any(|field| is_whole(&part, &field.pattern)))
        };
        let is_output = |part: &&String| {
            part.strip_prefix("steps.")
                .and_then(|rest| rest.split_once(".outputs."))
                .is_some_and(|(id, _)| is_handed(id))
        };
        let output = || parts.iter().find(is_output).map(|part| (RuleId::WorkflowPossibleInjection, part.clone()));
        judged.min().or_else(output).or_else(input)
    }
}
