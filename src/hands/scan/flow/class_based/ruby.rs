//! The nodes that only Ruby has.

use super::calls::bare_call;
use super::classes::{is_this, parent_in};
use super::{parts_of, text_of};
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::code::{Walker, parameters_of};
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::Value;

/// Methods that give a block each item, and whose result is what it makes of them.
const MAPPING: [&str; 5] = ["map", "flat_map", "filter_map", "collect", "to_h"];
/// The others that give a block each item, beside those that start with `each`.
const ITERATING: [&str; 9] = ["select", "filter", "reject", "find", "detect", "any?", "all?", "none?", "sort_by"];
/// How many here-documents one line may start.
const MAX_DOCUMENTS_PER_LINE: usize = 8;

impl Walker<'_> {
    /// `None` means a node that the three languages share.
    pub(super) fn ruby(&mut self, node: &Node) -> Option<Value> {
        let at = node.range().start;
        Some(match &*node.kind() {
            "identifier" => self.ruby_word(node, &node.text()),
            "constant" | "global_variable" => self.variable(&node.text(), at),
            "instance_variable" | "class_variable" => {
                let unset = || Value { is_chosen: true, ..Value::unknown(Taints::default(), at) };
                self.own_field(node.text().trim_start_matches('@')).unwrap_or_else(unset)
            }
            "self" => self.this(),
            "scope_resolution" => match node.field("scope") {
                Some(scope) => self.member_of(node, &scope, &text_of(node, "name")),
                None => self.field(node, &["name"]),
            },
            "simple_symbol" | "hash_key_symbol" => Value::constant(node.text().trim_start_matches(':')),
            "delimited_symbol" | "bare_string" | "bare_symbol" => self.interpolated(node),
            "chained_string" => Value::joined(&self.each(node), ""),
            "heredoc_beginning" => self.interpolated(&here_document(node)?),
            "subshell" => self.backticks(node),
            "array" | "string_array" | "symbol_array" | "right_assignment_list" => {
                let items = self.each(node);
                self.list(items, at)
            }
            "hash" if self.analysis.is_following => self.object_literal(node),
            "pair" => {
                let key = self.field(node, &["key"]);
                let key = key.known().unwrap_or("[]");
                let value = match node.field("value") {
                    Some(value) => self.evaluate(&value),
                    None => self.ruby_word(node, key),
                };
                if self.analysis.is_following { self.keyed(node, key, value) } else { Value::unknown(value.taints, at) }
            }
            "call" => self.ruby_call(node),
            "binary" => self.ruby_operator(node)?,
            "block_argument" if node.text().starts_with("&:") => Value::named(&node.text().replace("&:", ".")),
            "argument_list" | "splat_argument" | "hash_splat_argument" | "in" => {
                self.each(node).pop().unwrap_or_default()
            }
            "block" | "do_block" if node.parent()?.kind() == "lambda" => self.field(node, &["body"]),
            "body_statement"
            | "block_body"
            | "then"
            | "else"
            | "do"
            | "begin"
            | "parenthesized_statements"
            | "interpolation" => self.statements(node),
            "if" | "unless" | "elsif" | "conditional" | "if_modifier" | "unless_modifier" | "rescue_modifier" => {
                self.branches(node, "condition")
            }
            "case" | "case_match" => self.branches(node, "value"),
            "when" => self.each(node).pop().unwrap_or_default(),
            "for" => {
                let list = self.field(node, &["value"]);
                let items = self.items_of(&list, at);
                self.repeat(&items, node.field("pattern").as_slice(), node.field("body"))
            }
            "class" | "module" => {
                let name = text_of(node, "name");
                self.define_class(name.rsplit(':').next()?, parent_in(node.field("superclass")), node.field("body"))
            }
            "method" | "singleton_method" => {
                let name = text_of(node, "name");
                self.define_method(node, if name == "initialize" { "constructor" } else { &name })
            }
            "regex" => {
                self.each(node);
                Value::default()
            }
            _ => return None,
        })
    }

    /// A word alone is a variable, a call without arguments, or the reader of a field.
    fn ruby_word(&mut self, node: &Node, name: &str) -> Value {
        let at = node.range().start;
        match self.own_method(name).filter(|_| self.innermost(name, false).is_none()) {
            Some(method) => self.finish_call(node, Call { object: self.this(), ..bare_call(method, name, at) }),
            None => self.variable(name, at),
        }
    }

    /// `None` means an operator that the languages share, of which nothing has been evaluated.
    fn ruby_operator(&mut self, node: &Node) -> Option<Value> {
        let method = match &*node.field("operator")?.text() {
            "<<" => "write",
            "=~" | "!~" => "match?",
            _ => return None,
        };
        let (left_node, right_node, at) = (node.field("left")?, node.field("right")?, node.range().start);
        let (left, right) = (self.evaluate(&left_node), self.evaluate(&right_node));
        if method == "write" && left.file.is_none() && !left.is_connection {
            return Some(self.append(Some(&left_node), &left, &[right]));
        }
        let call = Call {
            object: left.clone(),
            object_node: Some(left_node),
            arguments: vec![right],
            argument_nodes: vec![right_node],
            ..bare_call(Value::named(&format!(".{method}")), method, at)
        };
        self.finish_call(node, call);
        Some(if method == "write" { left } else { Value::default() })
    }

    fn ruby_call(&mut self, node: &Node) -> Value {
        let mut call = self.method_call(node, node.field("receiver"), &text_of(node, "method"));
        let Some(block) = node.field("block") else { return self.ruby_result(node, call) };
        // Each route's block is a handler of its own, for which no other's checks count.
        if self.analysis.inputs.is_followed && call.object_node.is_none() && self.is_outside_functions() {
            call.arguments.push(self.define(&block));
            call.argument_nodes.push(block);
            return self.finish_call(node, call);
        }
        let (object, method, at) = (call.object.clone(), call.method.clone(), call.at);
        let result = self.ruby_result(node, call);
        let maps = MAPPING.contains(&&*method);
        let iterates = maps || method.starts_with("each") || ITERATING.contains(&&*method);
        let handed = match &*method {
            _ if iterates => self.items_of(&object, at),
            "tap" | "then" => vec![object.clone()],
            _ => vec![result.clone()],
        };
        let last = self.repeat(&handed, &parameters_of(&block), block.field("body"));
        match &*method {
            "tap" => object,
            "then" => last,
            _ if maps && last.plain.is_some() => last,
            _ if maps => Value::unknown(last.taints, at),
            // Such as `open`, which gives what its block has made of the file.
            _ if !iterates && method != "new" && (last.taints.any() || last.taints.input.any()) => last,
            _ => result,
        }
    }

    /// The result of a call, apart from its block.
    fn ruby_result(&mut self, node: &Node, mut call: Call) -> Value {
        if call.callee.function.is_some() {
            return self.finish_call(node, call);
        } else if call.arguments.is_empty() {
            let field = match &call.object_node {
                Some(object) if is_this(object) => self.own_field(&call.method),
                _ => self.own_member(&call.object, &call.method).or_else(|| self.stored(node)),
            };
            if let Some(field) = field.or_else(|| call.callee.text.is_some().then(|| call.callee.clone())) {
                return field;
            }
        }
        let first = call.arguments.first().cloned().unwrap_or_default();
        match (&*call.method, first.known().unwrap_or(first.name())) {
            ("push" | "append" | "concat", _) if call.object.items.is_some() || call.object.text.is_some() => {
                return self.append(call.object_node.as_ref(), &call.object, &call.arguments);
            }
            // Rails runs these before each action, which then finds what they have put in fields.
            ("before_action", _) if self.analysis.inputs.is_followed => {
                for name in call.arguments.iter().filter(|it| it.key.is_none()).filter_map(Value::known) {
                    if let Some(filter) = self.own_method(name).and_then(|method| method.function) {
                        self.result_of(filter);
                    }
                }
            }
            // Active Record makes a method of the class from it.
            ("scope", name) if let [_, body @ Value { function: Some(_), .. }] = &call.arguments[..] => {
                self.set_member(&self.this(), &super::method_key(name), body.clone());
            }
            ("join", _) if call.arguments.is_empty() => call.arguments.push(Value::constant("")),
            ("gsub", _) => call.method = "replaceAll".into(),
            ("pack", "C*" | "c*" | "U*") | ("map", ".chr") if call.object.codes.is_some() => {
                call.method = "fromCharCode".into();
            }
            ("unpack" | "unpack1", "m" | "m0" | "m*") => {
                call.arguments = vec![call.object.clone(), first.clone(), Value::constant("base64")];
            }
            ("pack", "H*") if let Some([digits]) = call.object.items.as_deref() => {
                call.arguments = vec![digits.clone(), first.clone(), Value::constant("hex")];
            }
            _ => {}
        }
        self.finish_call(node, call)
    }
}

/// The text that `<<~NAME` stands for. It starts on the next line, in whichever node is open there.
fn here_document<'a>(beginning: &Node<'a>) -> Option<Node<'a>> {
    let (tree, after) = (beginning.root(), beginning.range().end);
    let root = tree.root();
    let next_line = after + root.get_doc().src.get(after..)?.find('\n')? + 1;
    let inner = root.get_inner_node().descendant_for_byte_range(next_line, next_line + 1)?;
    let first = std::iter::successors(Some(tree.adopt(inner)), Node::parent).find(|it| it.kind() == "heredoc_body")?;
    let name = beginning.text();
    let name = name.trim_matches(['<', '~', '-', '\'', '"', '`']);
    let is_named = |body: &Node| parts_of(body).last().is_some_and(|end| end.text().trim() == name);
    std::iter::successors(Some(first), Node::next).take(MAX_DOCUMENTS_PER_LINE).find(is_named)
}
