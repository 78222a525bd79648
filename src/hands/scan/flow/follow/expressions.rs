//! The nodes that mean more where calls are followed than in the walk of one file.

use super::folding;
use crate::common::rules::Source;
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::flow::services::Services;
use crate::common::rules::language::Language;
use crate::hands::scan::flow::code::{Walker, field, is_function};
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::{MAX_TEXT, Value};
use crate::hands::scan::flow::{Node, calls};

const MAX_LISTED: usize = 2048;
/// A loop's body is evaluated for each of this many items that are an address, a path or a variable's name.
const MAX_TURNS: usize = 8;

impl Walker<'_> {
    pub fn followed(&mut self, node: &Node) -> Value {
        self.program.steps += usize::from(self.program.open_with_arguments > 0);
        let mut value = self.followed_kind(node).unwrap_or_else(|| self.by_kind(node));
        for source in [Source::Environment, Source::VariableNames, Source::StorageKeys, Source::Listing] {
            if self.program.narrowed.has(source) {
                value.taints = value.taints.without(source);
            }
        }
        value
    }

    /// `None` means that the node has its usual meaning.
    fn followed_kind(&mut self, node: &Node) -> Option<Value> {
        let at = node.range().start;
        Some(match &*node.kind() {
            "identifier" => self.identifier(&node.text(), at),
            "string" | "template_string" => {
                // Code on a command line may have had an unknown value pasted into it.
                let text = self.string(node);
                let is_pasted = self.analysis.nesting > 0 || self.analysis.trail.package.files.is_empty();
                let pasted = if is_pasted { Value::with_unknown_parts(&node.text()).taints } else { Taints::default() };
                Value { taints: text.taints | pasted, ..text }
            }
            "shorthand_property_identifier" | "shorthand_field_initializer" => {
                Value { key: Some(node.text().into()), ..self.identifier(&node.text(), at) }
            }
            "number" | "integer" | "integer_literal" | "int_literal" => {
                Value { number: folding::number(&node.text()), origin: at, ..Value::default() }
            }
            "char_literal" | "rune_literal" => Value::constant(node.text().trim_start_matches('b').trim_matches('\'')),
            "null" | "none" | "nil" | "undefined" | "false" => Value::named("null"),
            "subscript_expression" | "subscript" | "index_expression" => self.item(node),
            "call_expression" | "call" | "new_expression" | "macro_invocation" => self.followed_call(node),
            "binary_expression" | "binary_operator" | "boolean_operator" => {
                let (left, right) = (self.field(node, &["left"]), self.field(node, &["right"]));
                self.combine(left, &node.field("operator")?.text(), right, at)
            }
            "array" | "list" | "tuple" | "set" | "array_expression" | "tuple_expression" => {
                list_of(self.each(node), at)
            }
            "expression_list" if node.named_children().count() == 1 => self.each(node).pop()?,
            "expression_list" => list_of(self.each(node), at),
            "literal_element" | "else_clause" | "dictionary_splat" | "async_block" | "unsafe_block" => {
                self.each(node).pop()?
            }
            "type_cast_expression" => self.field(node, &["value"]),
            "unary_expression" if node.text().starts_with(['!', '-', '~', 't', 'v']) => {
                self.each(node);
                Value::default()
            }
            "object" | "dictionary" | "literal_value" => self.object_literal(node),
            "composite_literal" | "struct_expression" => self.composite(node),
            "pair" | "keyword_argument" | "keyed_element" | "field_initializer" => self.pair(node),
            "list_comprehension" | "generator_expression" | "set_comprehension" | "dictionary_comprehension" => {
                for clause in node.named_children().filter(|child| child.kind().ends_with("_clause")) {
                    self.evaluate(&clause);
                }
                Value { key: None, ..self.field(node, &["body"]) }
            }
            "variable_declarator"
            | "let_declaration"
            | "let_condition"
            | "var_spec"
            | "const_spec"
            | "const_item"
            | "static_item"
            | "short_var_declaration"
            | "named_expression" => self.followed_assignment(node, true),
            "assignment" => self.followed_assignment(node, self.language == Language::Python),
            "assignment_expression"
            | "assignment_statement"
            | "augmented_assignment_expression"
            | "augmented_assignment"
            | "compound_assignment_expr" => self.followed_assignment(node, false),
            "for_in_statement" | "for_in_clause" | "range_clause" | "for_expression" | "for_statement" => {
                self.each_turn(node, &field(node, &["left", "pattern"])?)
            }
            "ternary_expression" | "if_expression" => {
                self.field(node, &["condition"]);
                self.field(node, &["consequence"]).either(self.field(node, &["alternative"]))
            }
            "conditional_expression" => {
                let mut parts = self.each(node);
                parts.pop()?.either(parts.into_iter().next()?)
            }
            "try_statement" if self.is_javascript() => self.attempt(node),
            "match_expression" => self.arms(node),
            "return_statement" | "return_expression" => self.note_return(node),
            "program" | "module" | "source_file" | "block" | "statement_block" | "statement_list"
            | "declaration_list" => self.block(node),
            "class_definition" | "class_declaration" | "abstract_class_declaration" | "class" => self.class(node),
            "impl_item" | "method_declaration" => self.methods(node)?,
            "mod_item" => self.inline_module(node)?,
            "export_statement" => {
                self.export(node);
                Value::default()
            }
            "method_definition" => Value { key: Some(node.field("name")?.text().into()), ..self.define(node) },
            kind if is_declaration(kind) => {
                let function = self.define(node);
                self.set(&node.field("name")?.text(), function, true);
                Value::default()
            }
            kind if is_function(kind) => self.define(node),
            _ => return None,
        })
    }

    fn identifier(&mut self, name: &str, at: usize) -> Value {
        let mut value = self.look_up(name);
        if value.name() == name {
            if let Some(imported) = self.from_wildcards(&self.names.clone(), name) {
                value = imported;
            }
            value.origin = at;
        }
        if value.name.is_some() {
            value.taints |= self.source_named(value.name());
        }
        self.resolved(value, false)
    }

    /// Functions can be called above their definition. Only in Rust and in evaluated text is the last expression a value.
    fn block(&mut self, node: &Node) -> Value {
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

    fn note_return(&mut self, node: &Node) -> Value {
        let mut value = self.each(node).pop().unwrap_or_else(|| Value::named("null"));
        // Go returns its error last.
        if self.language == Language::Go && node.named_children().any(|list| list.named_children().count() > 1) {
            value = value.items.and_then(|items| items.first().cloned()).unwrap_or_default();
        }
        self.program.returned = Some(match self.program.returned.take() {
            Some(earlier) => earlier.either(value),
            None => value,
        });
        Value::named("null")
    }

    /// The error of a request holds the body of its reply.
    fn attempt(&mut self, node: &Node) -> Value {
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

    fn arms(&mut self, node: &Node) -> Value {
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

    /// Rust's `impl`, or one method in Go.
    fn methods(&mut self, node: &Node) -> Option<Value> {
        let class = self.class_of_type(&field(node, &["type", "receiver"])?);
        if let Some(name) = node.field("name") {
            let method = self.define(node);
            self.set_member(&class, &name.text(), method);
        } else {
            self.add_members(&class, node);
        }
        Some(Value::default())
    }

    /// What Rust's `mod` holds is taken for names of the file.
    fn inline_module(&mut self, node: &Node) -> Option<Value> {
        self.evaluate(&node.field("body")?);
        let module = Value { object: Some(self.program.objects.len()), ..Value::default() };
        self.program.objects.push(self.names.top.clone());
        self.set(&node.field("name")?.text(), module, true);
        Some(Value::default())
    }

    fn object_literal(&mut self, node: &Node) -> Value {
        let mut members = Vec::new();
        for part in self.each(node) {
            if part.key.is_none() {
                members.extend(self.members(&part));
            }
            members.push(part);
        }
        self.object_of(members, node.range().start)
    }

    fn pair(&mut self, node: &Node) -> Value {
        let key = node.named_children().next().map(|key| key.text()).unwrap_or_default();
        let key = key.trim_matches(['"', '\'']);
        let mut value = self.field(node, &["value"]);
        if value.taints.services.any() && FOLLOWING.members.authorises.is_match(key) {
            value.taints.services = value.taints.services.without_portable();
        } else if value.taints.any() && FOLLOWING.members.unsent.is_match(key) {
            value.taints = Taints::default();
        }
        Value { key: Some(key.into()), ..value }
    }

    fn item(&mut self, node: &Node) -> Value {
        let (at, parts) = (node.range().start, self.each(node));
        let [object, index, ..] = &parts[..] else { return Value::default() };
        let is_each_variable = object.taints.has(Source::Environment) && index.taints.has(Source::VariableNames);
        if is_each_variable || (object.taints.has(Source::Page) && index.taints.has(Source::StorageKeys)) {
            return Value::unknown(object.taints, at);
        }
        let is_slice =
            node.named_children().nth(1).is_some_and(|it| matches!(&*it.kind(), "slice" | "range_expression"));
        if is_slice {
            let is_reversed = node.named_children().nth(1).is_some_and(|slice| slice.text().ends_with("::-1"));
            let reversed = if is_reversed { self.reversed(object, at) } else { None };
            let is_whole = node.text().ends_with("[..]") || node.text().ends_with("[:]");
            return reversed
                .unwrap_or_else(|| if is_whole { object.clone() } else { Value::unknown(object.taints, at) });
        }
        match (index.number, index.data().filter(|_| index.codes.is_none())) {
            (Some(place), _) => folding::picked(object, place).unwrap_or_else(|| self.member(object, "0", at)),
            (None, Some(name)) => self.member(object, name, at),
            // One variable that the caller names is not the whole environment.
            (None, None) if object.taints.has(Source::Environment) && object.name.is_some() => {
                Value::unknown(Taints::default(), at)
            }
            (None, None) => Value { taints: object.taints.without(Source::Page), ..folding::any_item(object, at) },
        }
    }

    fn combine(&mut self, left: Value, operator: &str, right: Value, at: usize) -> Value {
        if let Some(folded) = self.computed(&left, operator, &right, at) {
            return folded;
        }
        let (is_text, taints) = (left.text.is_some() || right.text.is_some(), left.taints | right.taints);
        match operator {
            "+" if is_text => Value::joined(&[left, right], ""),
            "+" if left.items.is_some() => Value::list(&[left, right], at),
            "/" if is_text => Value::joined(&[left, right], "/"),
            "%" => calls::formatted(&left, &[right], at),
            "||" | "??" | "or" if left.text.as_deref().is_some_and(|text| !text.is_empty()) => Value { taints, ..left },
            "||" | "??" | "or" => left.either(right),
            "&&" | "and" => right,
            "+" | "/" | "^" | "|" => Value::unknown(taints, at),
            _ => Value::default(),
        }
    }

    fn followed_assignment(&mut self, node: &Node, declares: bool) -> Value {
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
        } else if target.kind() == "identifier" && (!declares || self.language == Language::Python) {
            value = reassigned(self.innermost(&target.text(), declares), value);
        }
        // A loop's counter starts at one of these.
        if field(node, &["value", "right"]).is_some_and(|right| matches!(&*right.text(), "0" | "1")) {
            value.number = None;
        }
        if value.origin == 0 {
            value.origin = at;
        }
        self.bind(&target, &value, declares);
        value
    }

    fn each_turn(&mut self, node: &Node, target: &Node) -> Value {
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
        }
        let items = over.items.iter().flat_map(|items| items.iter());
        let mut turns: Vec<Value> = items.filter(is_telling).take(MAX_TURNS).cloned().collect();
        // Loops inside each other must not multiply without end.
        self.program.steps += turns.len() * super::functions::STEPS_PER_TURN;
        if !turns.is_empty() && self.program.steps > super::functions::MAX_STEPS {
            self.analysis.is_partial = true;
            turns.clear();
        }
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

fn is_declaration(kind: &str) -> bool {
    matches!(kind, "function_declaration" | "function_definition" | "function_item" | "generator_function_declaration")
}

pub fn list_of(mut items: Vec<Value>, at: usize) -> Value {
    let code = |item: &Value| char::from_u32(u32::try_from(item.number?).ok()?);
    let codes: Option<String> = items.iter().take(MAX_TEXT).map(code).collect();
    let list = Value::unknown(Taints::from_iter(&items), at);
    match codes.filter(|codes| !codes.is_empty()) {
        Some(codes) => Value { codes: Some(codes.into()), ..list },
        None => {
            items.truncate(MAX_LISTED);
            Value { items: Some(items.into()), ..list }
        }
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
