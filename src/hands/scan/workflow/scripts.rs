//! The expressions that are pasted into a workflow's scripts.

use super::outsiders::{self, Scope};
use super::walk::Step;
use super::{Workflow, action, expression};
use crate::common::rules::RuleId;
use crate::common::rules::workflow::LISTS;
use crate::hands::formats::Node;

/// A step's `run`, or those of its inputs that its action runs as code.
pub fn scripts_of(step: &Node) -> Vec<&Node> {
    let action = action(step);
    let inputs = LISTS.scripts.iter().filter(|(known, _)| *known == action).map(|(_, input)| &step["with"][input]);
    inputs.chain([&step["run"]]).filter(|script| !script.is_null()).collect()
}

/// An expression that should not be in a script.
struct Injection {
    rule: RuleId,
    /// The part of the expression that brings the text in.
    part: String,
    /// Where the text came from, if the part does not tell.
    origin: Option<String>,
}

impl<'a> Workflow<'a> {
    /// Returns whether the step certainly pastes an outsider's text.
    pub(super) fn pasted_expressions(&mut self, step: &Step<'a>) -> bool {
        let mut is_injected = false;
        for script in scripts_of(step.node) {
            for written in expression::all_in(script.text()) {
                let injection = match self.pasted_field(step, written) {
                    Some(direct) => Some(direct),
                    None => self.relayed_text(step, written).or_else(|| self.pasted_input(written)),
                };
                let Some(Injection { rule, part, origin }) = injection else { continue };
                is_injected |= matches!(rule, RuleId::WorkflowExpressionInjection | RuleId::WorkflowRelayedInjection);
                // A called file's own fields and inputs are reported when that file is read.
                if self.caller.is_some() && origin.is_none() {
                    continue;
                }
                let subject = match rule {
                    RuleId::WorkflowInputInScript => String::new(),
                    _ => format!("{} {part}", step.job_name),
                };
                if self.pasted.insert((rule, subject.clone())) && self.has_room_for(rule) {
                    let at = self.locate(script, written);
                    match origin {
                        Some(origin) => self.report_showing(rule, at, &subject, format!("from {origin}")),
                        None => self.report(rule, at, &subject),
                    }
                }
            }
        }
        is_injected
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

    /// A field of the event that an expression names, itself or through one variable.
    fn pasted_field(&self, step: &Step<'a>, written: &str) -> Option<Injection> {
        let mut parts = expression::outcomes(written);
        // A variable is safe in the shell, and not when it is pasted in.
        let named = parts.iter().filter_map(|part| part.strip_prefix("env."));
        let values = named.filter_map(|wanted| {
            self.variables(step.job, step.node).filter(|(name, _)| name.eq_ignore_ascii_case(wanted)).last()
        });
        parts.extend(
            values
                .flat_map(|(_, value)| expression::all_in(value.text()))
                .flat_map(expression::outcomes)
                .collect::<Vec<_>>(),
        );

        let judged = parts.into_iter().filter_map(|part| {
            let field = outsiders::field(&part)?;
            // A run that follows another's is an outsider's only if that one was.
            let is_filtered = part.contains("workflow_run") && self.is_guarded(step.job);
            let can_happen = self.has_trigger(&field.triggers) || (self.is_callable() && !field.triggers.is_empty());
            let is_open = can_happen && !is_filtered;
            Some((if is_open { RuleId::WorkflowExpressionInjection } else { RuleId::WorkflowPossibleInjection }, part))
        });
        judged.min().map(|(rule, part)| Injection { rule, part, origin: None })
    }

    /// An outsider's text that an earlier step, another job, the matrix or a caller has passed on.
    fn relayed_text(&self, step: &Step<'a>, written: &str) -> Option<Injection> {
        let parts = expression::outcomes(written).into_iter();
        let texts = parts.filter_map(|part| Some((step.scope.value(&part)?, part)));
        let (mut text, part) = texts.max_by_key(|(text, _)| text.is_certain)?;
        text.is_certain &= !Scope::picks_a_part(written);
        let rule = if text.is_certain && text.is_written_under(&step.open) {
            RuleId::WorkflowRelayedInjection
        } else if self.caller.is_none() || text.is_from_caller {
            RuleId::WorkflowPossibleInjection
        } else {
            return None;
        };
        Some(Injection { rule, part, origin: Some(text.origin) })
    }

    fn pasted_input(&self, written: &str) -> Option<Injection> {
        if !self.is_callable() {
            return None;
        }
        let part = expression::outcomes(written).into_iter().find(|part| part.starts_with("inputs."))?;
        Some(Injection { rule: RuleId::WorkflowInputInScript, part, origin: None })
    }
}
