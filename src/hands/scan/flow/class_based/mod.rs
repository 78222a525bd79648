//! Reads the grammars of Java, Ruby and PHP, for all three walks.
//!
//! These name their nodes unlike the other grammars, and use some of the same names for other things. So each node is
//! read here, and becomes one of the calls, assignments and operations that the walks share.

mod calls;
mod classes;
mod java;
mod php;
mod ruby;
mod strings;
mod variables;

pub use self::classes::method_key;
use super::Node;
use super::code::Walker;
use super::follow::{list_of, number};
use super::taints::Taints;
use super::value::Value;
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::language::Language;

/// What may be used above the place where it is defined.
const HOISTED: [&str; 6] = [
    "method",
    "singleton_method",
    "method_declaration",
    "constructor_declaration",
    "function_definition",
    "class_declaration",
];

impl Walker<'_> {
    pub fn class_based(&mut self, node: &Node) -> Value {
        let own = match self.language {
            Language::Java => self.java(node),
            Language::Ruby => self.ruby(node),
            _ => self.php(node),
        };
        let mut value = own.unwrap_or_else(|| self.shared_kind(node));
        // A header may be given as one line of text.
        let header = value.text.as_deref().filter(|_| value.taints.services.any()).and_then(|it| it.split_once(':'));
        if header.is_some_and(|(name, _)| FOLLOWING.members.authorises.is_match(name)) {
            value.taints = value.taints.presented();
        }
        value
    }

    fn shared_kind(&mut self, node: &Node) -> Value {
        let at = node.range().start;
        match &*node.kind() {
            "program" | "block" | "class_body" | "compound_statement" | "declaration_list" | "constructor_body" => {
                self.statements(node)
            }
            "expression_statement" | "parenthesized_expression" => self.each(node).pop().unwrap_or_default(),
            "string" | "string_literal" => self.interpolated(node),
            "integer" | "decimal_integer_literal" | "hex_integer_literal" => {
                Value { number: number(&node.text()), origin: at, ..Value::default() }
            }
            "null" | "null_literal" | "nil" | "false" => Value::named("null"),
            "binary" | "binary_expression" => self.binary(node),
            "assignment"
            | "operator_assignment"
            | "assignment_expression"
            | "augmented_assignment_expression"
            | "reference_assignment_expression" => {
                if self.analysis.is_following {
                    self.followed_assignment(node, false)
                } else {
                    self.assign(node, false)
                }
            }
            "array_access" | "element_reference" | "subscript_expression" => self.element(node),
            "return" | "return_statement" => {
                let value = self.each(node).pop().unwrap_or_else(|| Value::named("null"));
                self.give_back(value)
            }
            "lambda" | "lambda_expression" | "anonymous_function" | "arrow_function" => self.closure(node),
            "unary" | "unary_expression" | "unary_op_expression" | "instanceof_expression" => {
                self.each(node);
                Value::default()
            }
            "comment" | "line_comment" | "block_comment" => Value::default(),
            _ => Value::unknown(Taints::from_iter(&self.each(node)), at),
        }
    }

    /// Only in Ruby and in evaluated text is the last statement a value.
    fn statements(&mut self, node: &Node) -> Value {
        let is_hoisted = |statement: &Node| self.analysis.is_following && HOISTED.contains(&&*statement.kind());
        let (hoisted, others): (Vec<Node>, Vec<Node>) = parts_of(node).into_iter().partition(is_hoisted);
        let mut last = Value::named("null");
        for statement in hoisted.iter().chain(&others) {
            let value = self.evaluate(statement);
            if !matches!(&*statement.kind(), "rescue" | "ensure") {
                last = value;
            }
        }
        if self.language == Language::Ruby || node.kind() == "program" { last } else { Value::named("null") }
    }

    fn give_back(&mut self, value: Value) -> Value {
        if self.analysis.is_following {
            return self.add_returned(value);
        } else if let Some(open) = self.scopes.last_mut() {
            open.returned |= value.taints;
        }
        Value::named("null")
    }

    fn closure(&mut self, node: &Node) -> Value {
        if self.analysis.is_following { self.define(node) } else { self.function(node, Taints::default()) }
    }

    /// The value of any one branch. What is in the field `test` decides between them, and is evaluated first.
    fn branches(&mut self, node: &Node, test: &str) -> Value {
        let test = node.field(test);
        if let Some(test) = &test {
            let subject = self.evaluate(test);
            if self.analysis.inputs.is_followed {
                if matches!(&*node.kind(), "case" | "switch_statement" | "switch_expression" | "match_expression") {
                    self.note_switch(&subject);
                }
            } else if self.analysis.is_following {
                self.note_condition(node);
            }
        }
        let mut result = Value::named("null");
        for branch in parts_of(node) {
            if test.as_ref().is_none_or(|test| test.node_id() != branch.node_id()) {
                result = result.either(self.evaluate(&branch));
            }
        }
        result
    }

    fn binary(&mut self, node: &Node) -> Value {
        if self.analysis.inputs.is_followed
            && let Some(compared) = self.comparison(node)
        {
            return compared;
        }
        let operator = node.field("operator").map(|operator| operator.text()).unwrap_or_default();
        let (left, right) = (self.field(node, &["left"]), self.field(node, &["right"]));
        // PHP makes numbers of texts for these.
        if self.language == Language::Php && matches!(&*operator, "+" | "/" | "%" | "|") && left.number.is_none() {
            return Value::default();
        } else if self.analysis.is_following {
            self.note_comparison(node, &operator, left.taints | right.taints);
        }
        let value = self.combine(left, &operator, right, node.range().start);
        self.note_credential(&value, node.range().start);
        value
    }

    fn list(&self, items: Vec<Value>, at: usize) -> Value {
        if self.analysis.is_following { list_of(items, at) } else { Value::list(&items, at) }
    }

    /// Evaluates a loop's or a block's body with its variables bound to each value in turn, and gives its last value.
    fn repeat(&mut self, values: &[Value], variables: &[Node], body: Option<Node>) -> Value {
        let mut last = Value::default();
        for value in values {
            for variable in variables {
                self.bind(variable, value, true);
            }
            last = body.as_ref().map(|body| self.evaluate(body)).unwrap_or_default();
        }
        last
    }

    fn items_of(&mut self, list: &Value, at: usize) -> Vec<Value> {
        if self.analysis.is_following { self.turns(list, at) } else { vec![Value::unknown(list.taints, at)] }
    }
}

/// A node's named children, without comments and the like.
fn parts_of<'a>(node: &Node<'a>) -> Vec<Node<'a>> {
    node.named_children().filter(|child| !child.is_extra()).collect()
}

fn text_of(node: &Node, field: &str) -> String {
    node.field(field).map(|child| child.text().into_owned()).unwrap_or_default()
}
