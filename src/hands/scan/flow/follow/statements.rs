//! Blocks, assignments, loops and returns, where calls are followed.

use super::expressions::is_declaration;
use super::folding;
use super::inputs::REQUEST;
use crate::common::rules::Source;
use crate::common::rules::flow::services::Services;
use crate::common::rules::language::Language;
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::code::{Walker, field};
use crate::hands::scan::flow::value::Value;

/// A loop's body is evaluated for each of this many items that are an address, a path or a variable's name.
const MAX_TURNS: usize = 8;

impl Walker<'_> {
    /// Functions can be called above their definition. Only in Rust and in evaluated text is the last expression a value.
    pub fn block(&mut self, node: &Node) -> Value {
        let statements: Vec<Node> = node.named_children().filter(|child| !child.is_extra()).collect();
        for statement in &statements {
            let inner = statement.field("declaration").unwrap_or_else(|| statement.clone());
            if is_declaration(&inner.kind()) {
                self.evaluate(&inner);
            }
        }
        let mut last = Value::default();
        let mut is_for_tests = false;
        for statement in &statements {
            if !is_for_tests {
                last = self.evaluate(statement);
            }
            is_for_tests = statement.kind() == "attribute_item" && (is_for_tests || statement.text() == "#[cfg(test)]");
        }
        let is_value = match self.language {
            Language::Rust => statements.last().is_some_and(|last| !last.text().ends_with(';')),
            _ => matches!(&*node.kind(), "program" | "module"),
        };
        if is_value { last } else { Value::named("null") }
    }

    pub fn note_return(&mut self, node: &Node) -> Value {
        let mut value = self.each(node).pop().unwrap_or_else(|| Value::named("null"));
        // Go returns its error last.
        if self.language == Language::Go && node.named_children().any(|list| list.named_children().count() > 1) {
            value = value.items.and_then(|items| items.first().cloned()).unwrap_or_default();
        }
        self.add_returned(value)
    }

    pub fn add_returned(&mut self, value: Value) -> Value {
        self.program.returned = Some(match self.program.returned.take() {
            Some(earlier) => earlier.either(value),
            None => value,
        });
        Value::named("null")
    }

    /// The error of a request holds the body of its reply.
    pub fn attempt(&mut self, node: &Node) -> Value {
        let outer = std::mem::take(&mut self.program.last_reply);
        self.field(node, &["body"]);
        let reply = self.program.last_reply;
        self.program.last_reply = outer;
        if let Some(handler) = node.field("handler") {
            handler.field("parameter").inspect(|error| self.bind(error, &Value::unknown(reply, 0), true));
            self.field(&handler, &["body"]);
        }
        self.field(node, &["finalizer"]);
        Value::default()
    }

    pub fn arms(&mut self, node: &Node) -> Value {
        let (subject, mut result) = (self.field(node, &["value"]), Value::named("null"));
        for arm in node.field("body").iter().flat_map(|body| body.named_children().collect::<Vec<_>>()) {
            if let Some(pattern) = arm.field("pattern") {
                let is_failure = pattern.text().starts_with("Err");
                self.bind(&pattern, &if is_failure { Value::default() } else { subject.clone() }, true);
            }
            result = result.either(self.field(&arm, &["value"]));
        }
        result
    }

    pub fn followed_assignment(&mut self, node: &Node, declares: bool) -> Value {
        let at = node.range().start;
        let mut value = Value { key: None, ..self.field(node, &["value", "right"]) };
        let Some(mut target) = field(node, &["name", "pattern", "left"]) else { return value };
        let is_single = field(node, &["right"]).is_some_and(|right| right.named_children().count() == 1);
        if target.kind() == "expression_list" && is_single {
            target = target.child(0).unwrap_or(target);
        }
        let operator = node.field("operator").map(|operator| operator.text()).unwrap_or_default();
        if let Some(operator) = operator.strip_suffix('=').filter(|operator| !operator.is_empty()) {
            let old = self.evaluate(&target);
            value = self.combine(old, operator, value, at);
        } else if matches!(&*target.kind(), "identifier" | "variable_name")
            && (!declares || self.language == Language::Python)
        {
            value = reassigned(self.innermost(&target.text(), declares), value);
        }
        // A loop's counter starts at one of these.
        if field(node, &["value", "right"]).is_some_and(|right| matches!(&*right.text(), "0" | "1")) {
            value.number = None;
        }
        if value.origin == 0 {
            value.origin = at;
        }
        if self.analysis.inputs.is_followed {
            value.taints.input = self.assigned_input(node, &target, value.taints.input);
        }
        self.bind(&target, &value, declares);
        value
    }

    pub fn each_turn(&mut self, node: &Node, target: &Node) -> Value {
        let over = self.field(node, &["right", "value"]);
        for item in self.turns(&over, node.range().start) {
            self.bind(target, &item, true);
            self.field(node, &["body"]);
        }
        Value::default()
    }

    /// The values that a loop's variable is given, one for each time that its body is evaluated.
    pub fn turns(&mut self, over: &Value, at: usize) -> Vec<Value> {
        let is_telling = |item: &&Value| {
            self.holds_address(item)
                || item.taints.only(&[Source::Credential, Source::Settings, Source::Hidden]).any()
                || item.text.as_deref().is_some_and(|text| text == "~" || Services::of_variable(text).any())
        };
        if over.name() == "zip" {
            return vec![over.clone()];
        } else if over.name() == REQUEST {
            // The pieces that a request is read in are its body.
            return vec![self.member(over, "body", at)];
        }
        let items = over.items.iter().flat_map(|items| items.iter());
        let mut turns: Vec<Value> = items.filter(is_telling).take(MAX_TURNS).cloned().collect();
        if turns.is_empty() {
            let mut item = folding::any_item(over, at);
            if item.taints.has(Source::Environment) {
                item.taints |= Source::VariableNames;
            } else if over.name().ends_with("Storage") {
                item.taints = Source::StorageKeys.into();
            }
            turns.push(item);
        }
        turns
    }
}

/// An assignment may lie in a branch that is not taken. So an empty value hides nothing, and a constant that replaces
/// a caller's choice is only a default.
pub fn reassigned(old: Option<Value>, new: Value) -> Value {
    match old {
        Some(old) if (new.is_empty() && old.taints.any()) || (old.is_chosen && new.is_constant()) => old.either(new),
        _ => new,
    }
}
