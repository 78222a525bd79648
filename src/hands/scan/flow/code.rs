//! Evaluates the syntax tree of any language but shell. Most grammars name their nodes alike, and
//! [`super::class_based`] reads those that do not.

use std::collections::HashMap;

use super::follow::Program;
use super::names::{Names, Scope, SharedScope};
use super::taints::Taints;
use super::value::Value;
use super::{Analysis, Node, calls, imports};
use crate::common::rules::Source;
use crate::common::rules::language::{Language, Vocabulary};

const MAX_PASSES: usize = 8;

pub struct Walker<'a> {
    pub analysis: &'a mut Analysis,
    pub language: Language,
    pub vocabulary: &'static Vocabulary,
    pub names: Names,
    pub scopes: Vec<OpenFunction>,
    /// Empty unless calls are followed.
    pub program: Program,
    /// What the first pass learned of each function: the functions inside it, what it returns and what it is given.
    inner: HashMap<usize, Scope>,
    pub returns: HashMap<usize, Taints>,
    pub given: HashMap<usize, Vec<Value>>,
    is_first_pass: bool,
    /// It has met something that a flow can start at, or a command line.
    has_source: bool,
}

pub struct OpenFunction {
    pub scope: SharedScope,
    pub returned: Taints,
}

impl OpenFunction {
    pub fn new(scope: SharedScope) -> Self {
        Self { scope, returned: Taints::default() }
    }
}

/// Two passes, so that a function may be used above its definition, and knows its callers' arguments.
/// Further ones follow the environment through helpers.
pub fn walk(analysis: &mut Analysis, language: Language, root: &Node, names: &Names) {
    let mut walker = Walker::new(analysis, language, names.clone());
    let earlier = walker.analysis.flows.len();
    walker.evaluate(root);
    if walker.has_source && !walker.inner.is_empty() {
        walker.is_first_pass = false;
        // The first pass took a function that is defined further down to return all that it is given.
        walker.analysis.flows.extract_if(earlier.., |flow| flow.from == Source::Environment).for_each(drop);
        for _ in 0..MAX_PASSES {
            let before = walker.environment_handlers();
            walker.evaluate(root);
            if walker.environment_handlers() == before {
                break;
            }
        }
    }
    walker.names.top.borrow_mut().values_mut().for_each(|value| value.function = None);
}

impl<'a> Walker<'a> {
    pub fn new(analysis: &'a mut Analysis, language: Language, names: Names) -> Self {
        Self {
            analysis,
            language,
            vocabulary: language.vocabulary(),
            names,
            scopes: Vec::new(),
            program: Program::default(),
            inner: HashMap::new(),
            returns: HashMap::new(),
            given: HashMap::new(),
            is_first_pass: true,
            has_source: false,
        }
    }

    /// How many functions are known to take the environment, and to return it.
    fn environment_handlers(&self) -> usize {
        let given = self.given.values().map(Taints::from_iter);
        given.chain(self.returns.values().copied()).filter(|taints| taints.has(Source::Environment)).count()
    }

    pub fn evaluate(&mut self, node: &Node) -> Value {
        if !self.analysis.descend() {
            return Value::default();
        }
        let mut value = if self.analysis.is_following { self.followed(node) } else { self.by_kind(node) };
        if !self.analysis.is_following {
            if self.matches_decoding_pattern(node) {
                value = Value::unknown(value.taints | Source::Decoded, node.range().start);
            }
            self.has_source |= value.taints.any() || value.text.as_ref().is_some_and(|text| text.contains("://"));
        }
        self.analysis.charge(&mut value);
        self.analysis.depth -= 1;
        value
    }

    pub fn field(&mut self, node: &Node, names: &[&str]) -> Value {
        field(node, names).map(|child| self.evaluate(&child)).unwrap_or_default()
    }

    pub fn each(&mut self, node: &Node) -> Vec<Value> {
        node.named_children().filter(|child| !child.is_extra()).map(|child| self.evaluate(&child)).collect()
    }

    pub fn by_kind(&mut self, node: &Node) -> Value {
        if self.language.is_class_based() {
            return self.class_based(node);
        }
        let at = node.range().start;
        match &*node.kind() {
            "identifier" | "shorthand_property_identifier" | "import" | "this" | "self" => self.look_up(&node.text()),
            "string" | "template_string" | "string_literal" | "raw_string_literal" | "interpreted_string_literal" => {
                let text = self.string(node);
                self.note_credential(&text, at);
                text
            }
            "member_expression" | "attribute" | "field_expression" | "selector_expression" | "scoped_identifier" => {
                let object = self.field(node, &["object", "value", "operand", "path"]);
                let member = field(node, &["property", "attribute", "field", "name"]);
                self.stored(node)
                    .unwrap_or_else(|| self.member(&object, &member.map(|m| m.text()).unwrap_or_default(), at))
            }
            "subscript_expression" | "subscript" | "index_expression" => {
                let parts = self.each(node);
                let key = parts.get(1).and_then(Value::known).unwrap_or("[]");
                parts.first().map(|object| self.member(object, key, at)).unwrap_or_default()
            }
            "call_expression" | "call" | "new_expression" | "macro_invocation" => self.call(node),
            "binary_expression" | "binary_operator" | "concatenated_string" => self.operation(node),
            "array" | "list" | "tuple" | "array_expression" | "expression_list" | "tuple_expression" => {
                Value::list(&self.each(node), at)
            }
            "parenthesized_expression"
            | "await_expression"
            | "await"
            | "sequence_expression"
            | "reference_expression"
            | "try_expression"
            | "non_null_expression"
            | "unary_expression"
            | "spread_element"
            | "list_splat"
            | "variadic_argument"
            | "type_conversion_expression"
            | "expression_statement" => self.each(node).pop().unwrap_or_default(),
            "as_expression" | "generic_function" => self.each(node).into_iter().next().unwrap_or_default(),
            "pair" | "keyword_argument" => {
                let value = self.field(node, &["value"]);
                Value::unknown(value.taints, at)
            }
            kind if let Some(declares) = self.declares(kind) => self.assign(node, declares),
            "as_pattern" => {
                let value = node.named_children().next().map(|first| self.evaluate(&first)).unwrap_or_default();
                node.field("alias").inspect(|alias| self.bind(alias, &value, true));
                value
            }
            "for_in_statement" | "for_in_clause" | "range_clause" | "for_expression" | "for_statement"
                if let Some(target) = field(node, &["left", "pattern"]) =>
            {
                let over = self.field(node, &["right", "value"]);
                self.bind(&target, &Value::unknown(over.taints, at), true);
                self.field(node, &["body"]);
                Value::unknown(over.taints, at)
            }
            "match_expression" => {
                let subject = self.field(node, &["value"]);
                let arms = node.field("body").into_iter().flat_map(|body| body.named_children().collect::<Vec<_>>());
                let arm = |arm: Node| {
                    arm.field("pattern").inspect(|pattern| self.bind(pattern, &subject, true));
                    self.field(&arm, &["value"]).taints
                };
                Value::unknown(arms.map(arm).collect::<Taints>(), at)
            }
            "function_declaration" | "function_definition" | "function_item" | "generator_function_declaration" => {
                let function = self.function(node, Taints::default());
                node.field("name").inspect(|name| self.bind(name, &function, true));
                Value::default()
            }
            kind if is_function(kind) => self.function(node, Taints::default()),
            "return_statement" | "return_expression" => {
                let returned = Taints::from_iter(&self.each(node));
                self.scopes.last_mut().into_iter().for_each(|open| open.returned |= returned);
                Value::default()
            }
            "import_statement" | "import_from_statement" | "use_declaration" | "import_spec" => {
                imports::bind(self, node);
                Value::default()
            }
            // Only the last expression of a block can be its value.
            "block" | "statement_block" | "statement_list" | "class_body" => {
                let mut values = self.each(node);
                let last = if self.language == Language::Rust { values.pop() } else { None };
                Value::unknown(last.map(|last| last.taints).unwrap_or_default(), at)
            }
            "ternary_expression" | "if_expression" => {
                self.field(node, &["condition"]);
                let branches = [self.field(node, &["consequence"]), self.field(node, &["alternative"])];
                Value { taints: Taints::from_iter(&branches), ..branches[0].clone() }
            }
            "comparison_operator" | "not_operator" | "class_definition" | "class_declaration" => {
                self.each(node);
                Value::default()
            }
            "comment" | "line_comment" | "block_comment" | "type_annotation" | "regex" => Value::default(),
            _ => {
                Value::unknown(node.named_children().map(|child| self.evaluate(&child).taints).collect::<Taints>(), at)
            }
        }
    }

    pub fn note_credential(&mut self, value: &Value, at: usize) {
        if !self.analysis.is_following
            && value.known().and_then(crate::common::rules::text::credential) == Some(Source::Credential)
        {
            self.analysis.held.push((Source::Credential, self.analysis.place(at)));
        }
    }

    fn operation(&mut self, node: &Node) -> Value {
        let (parts, at) = (self.each(node), node.range().start);
        let is_text = parts.iter().any(|part| part.text.is_some());
        let value = match node.field("operator").map(|operator| operator.text()).as_deref() {
            Some("+") | None if is_text => Value::joined(&parts, ""),
            Some("/") if is_text => Value::joined(&parts, "/"),
            Some("%") if let [form, rest @ ..] = &parts[..] => calls::formatted(form, rest, at),
            Some("||" | "??") if let [first, ..] = &parts[..] => {
                Value { taints: Taints::from_iter(&parts), ..first.clone() }
            }
            Some("&&") => parts.last().cloned().unwrap_or_default(),
            Some("+" | "/" | "^" | "|") => Value::unknown(Taints::from_iter(&parts), at),
            _ => Value::default(),
        };
        self.note_credential(&value, at);
        value
    }

    /// `handed` are the taints of what a caller such as `then` gives it.
    pub fn function(&mut self, node: &Node, handed: Taints) -> Value {
        let at = node.range().start;
        let scope = SharedScope::new(self.inner.remove(&at).unwrap_or_default().into());
        self.scopes.push(OpenFunction::new(scope));
        let given =
            if self.is_first_pass { Default::default() } else { self.given.get(&at).cloned().unwrap_or_default() };
        for (place, parameter) in parameters_of(node).iter().enumerate() {
            let value = given.get(place).cloned().unwrap_or(Value::unknown(handed, parameter.range().start));
            // A bundler hands each module its `require`.
            if !matches!(&*parameter.text(), "require" | "global") {
                self.bind(parameter, &value, true);
            }
        }
        let body = self.field(node, &["body"]);
        let (mut scope, returned) =
            self.scopes.pop().map(|open| (open.scope.take(), open.returned)).unwrap_or_default();
        scope.retain(|_, value| value.function.is_some());
        self.inner.insert(at, scope);
        let learned = returned | body.taints;
        *self.returns.entry(at).or_default() |=
            if self.is_first_pass { learned } else { learned.only(&[Source::Environment]) };
        Value { function: Some(at), origin: at, ..Value::default() }
    }
}

pub fn parameters_of<'a>(function: &Node<'a>) -> Vec<Node<'a>> {
    match function.field("parameters") {
        Some(only) if only.kind() == "identifier" => vec![only],
        Some(list) => list.named_children().filter(|child| !child.is_extra()).collect(),
        None => function.field("parameter").into_iter().collect(),
    }
}

pub fn is_function(kind: &str) -> bool {
    matches!(
        kind,
        "arrow_function"
            | "function_expression"
            | "generator_function"
            | "method_definition"
            | "method_declaration"
            | "lambda"
            | "closure_expression"
            | "func_literal"
            | "lambda_expression"
            | "anonymous_function"
    )
}

pub fn field<'a>(node: &Node<'a>, names: &[&str]) -> Option<Node<'a>> {
    names.iter().find_map(|name| node.field(name))
}
