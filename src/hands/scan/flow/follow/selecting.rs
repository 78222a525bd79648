//! Notes where code picks some items out of a list, so that they no longer stand for the whole.

use crate::common::rules::Source;
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::flow::services::Services;
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::taints::Taints;

const MAX_CONDITION: usize = 200;
const VARIABLES: [Source; 2] = [Source::Environment, Source::VariableNames];

impl Walker<'_> {
    /// A function that asks whether a host is a service's is taken to give that service's token to no other.
    pub fn note_condition(&mut self, node: &Node) {
        let Some(condition) = node.field("condition").filter(|it| it.range().len() < MAX_CONDITION) else { return };
        if !self.program.open.is_empty() && condition.text().contains(['\'', '"', '/', '(']) {
            self.program.narrowed |= Services::asked_about_in(&condition.text());
        }
    }

    /// `tested` has the taints of the call's object and of its arguments.
    pub fn note_test(&mut self, call: &Node, word: &str, tested: Taints) {
        if tested.any() && FOLLOWING.calls.selects.is_match(word) {
            self.program.narrowed |= tested.only(&[Source::Listing, Source::StorageKeys]);
            let is_by_prefix = matches!(word, "startsWith" | "startswith" | "starts_with" | "HasPrefix");
            if is_by_prefix && tested.only(&VARIABLES).any() && !is_left_out(call) {
                self.program.narrowed |= Taints::from_iter(VARIABLES);
            }
        }
    }

    /// A loop over all variables may only look for the one with some name.
    pub fn note_comparison(&mut self, comparison: &Node, operator: &str, compared: Taints) {
        let is_equality = operator.starts_with("==");
        if (is_equality || operator.starts_with("!="))
            && compared.has(Source::VariableNames)
            && is_equality != is_left_out(comparison)
        {
            self.program.narrowed |= Taints::from_iter(VARIABLES);
        }
    }
}

/// Whether the items that pass a test are those that the code does not want.
fn is_left_out(test: &Node) -> bool {
    let mut is_negated = false;
    for outer in test.ancestors().take(4) {
        match &*outer.kind() {
            "unary_expression" | "not_operator" => is_negated = !is_negated,
            "parenthesized_expression" | "binary_expression" | "boolean_operator" => {}
            "if_statement" | "if_expression" => {
                let then = outer.field("consequence").map(|then| then.text()).unwrap_or_default();
                return is_negated != then.trim_start_matches(['{', ' ', '\t', '\r', '\n']).starts_with("continue");
            }
            _ => break,
        }
    }
    is_negated
}
