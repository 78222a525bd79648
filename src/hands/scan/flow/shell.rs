//! Evaluates shell scripts, and any command that other code starts.

use std::collections::HashMap;

use super::taints::Taints;
use super::value::Value;
use super::{Analysis, Node};
use crate::common::rules::language::Language;

/// Starts the name under which a function's body is kept among the variables. No script can spell it.
const FUNCTION: &str = "function ";
/// A function of this many bytes is followed whatever it is given, since it may print a secret.
const SMALL_FUNCTION: usize = 300;
/// How many words of `xargs` take its input, and how often each does.
const MAX_FILLED: usize = 2;

pub type Variables = HashMap<String, Value>;

struct Shell<'a> {
    analysis: &'a mut Analysis,
    variables: &'a mut Variables,
}

/// Gives what the script prints.
pub fn walk(analysis: &mut Analysis, root: &Node, variables: &mut Variables) -> Value {
    Shell { analysis, variables }.evaluate(root, &Value::default())
}

impl Shell<'_> {
    /// A word's value, or a command's output given its input.
    fn evaluate(&mut self, node: &Node, input: &Value) -> Value {
        if (self.analysis.is_following && !self.analysis.may_step()) || !self.analysis.descend() {
            return Value::default();
        }
        let (at, none) = (node.range().start, Value::default());
        let mut value = match &*node.kind() {
            "word" | "number" | "string_content" | "heredoc_content" => Value::constant(&node.text().replace('\\', "")),
            "raw_string" if self.analysis.is_following => Value::with_unknown_parts(node.text().trim_matches('\'')),
            "heredoc_redirect" if self.analysis.is_following => self.here_document(node),
            "raw_string" | "ansi_c_string" => Value::constant(node.text().trim_start_matches('$').trim_matches('\'')),
            "string" | "concatenation" | "command_name" | "heredoc_body" => Value::joined(&self.each(node, &none), ""),
            "simple_expansion" | "expansion" => {
                let name = node.named_children().next().map(|name| name.text()).unwrap_or_default();
                let known = self.variables.get(&*name).cloned().or_else(|| Value::behind(&name));
                let known = if self.analysis.is_following { self.followed_variable(&name, known, at) } else { known };
                // An operator such as `:+` or `%` gives another text than the variable's.
                let is_changed = node.field("operator").is_some_and(|it| !it.text().contains(['-', '=', '?']));
                let changed = |known: Value| Value::unknown(known.taints, at);
                let known = if self.analysis.is_following && is_changed { known.map(changed) } else { known };
                known.unwrap_or_else(|| Value::constant(&format!("${{{name}}}")))
            }
            "function_definition"
                if self.analysis.is_following
                    && let Some(name) = node.field("name") =>
            {
                let body = node.field("body");
                // What its callers give it is not known here.
                self.variables.retain(|name, _| !is_positional(name));
                body.iter().for_each(|body| drop(self.evaluate(body, &none)));
                let body = Value::constant(&body.map(|body| body.text()).unwrap_or_default());
                self.variables.insert(format!("{FUNCTION}{}", name.text()), body);
                none
            }
            "for_statement"
                if self.analysis.is_following
                    && let Some(name) = node.field("variable") =>
            {
                let items: Vec<Value> = node.field_children("value").map(|item| self.evaluate(&item, &none)).collect();
                self.variables.insert(name.text().into(), Value::unknown(Taints::from_iter(&items), at));
                node.field("body").map(|body| self.evaluate(&body, input)).unwrap_or_default()
            }
            "variable_assignment" => {
                let value = node.field("value").map(|value| self.evaluate(&value, &none)).unwrap_or_default();
                if let Some(name) =
                    node.field("name").filter(|_| self.analysis.is_following && value.taints.is_private())
                {
                    // It may be exported to code in another language.
                    self.analysis.trail.variables.insert(name.text().into(), value.clone());
                }
                self.variables.extend(node.field("name").map(|name| (name.text().into(), value)));
                none
            }
            "pipeline" => node.named_children().fold(input.clone(), |input, stage| self.evaluate(&stage, &input)),
            "command" | "redirected_statement" => self.command(node, input),
            "comment" => none,
            _ => match &self.each(node, input)[..] {
                [only] => Value { origin: at, ..only.clone() },
                all => Value::unknown(Taints::from_iter(all), at),
            },
        };
        self.analysis.charge(&mut value);
        self.analysis.depth -= 1;
        value
    }

    fn each(&mut self, node: &Node, input: &Value) -> Vec<Value> {
        node.named_children().map(|child| self.evaluate(&child, input)).collect()
    }

    fn command(&mut self, node: &Node, input: &Value) -> Value {
        let (at, none) = (node.range().start, Value::default());
        let (mut input, mut words, mut targets, mut body) = (input.clone(), Vec::new(), Vec::new(), None);
        for child in node.named_children() {
            match &*child.kind() {
                "file_redirect" => {
                    let file = child.field("destination").map(|file| self.evaluate(&file, &none)).unwrap_or_default();
                    match child.text().trim_start_matches('1').chars().next() {
                        Some('<') if self.analysis.is_following => input = self.analysis.read_file(&file, at),
                        Some('<') => input = Value::unknown(file.taints | self.analysis.saved_in(&file.word()), at),
                        Some('>' | '&') => targets.push(file),
                        _ => {}
                    }
                }
                "herestring_redirect" | "heredoc_redirect" => input = self.evaluate(&child, &none),
                _ if node.kind() == "redirected_statement" => body = body.or(Some(child)),
                "variable_assignment" | "comment" => drop(self.evaluate(&child, &none)),
                // A variable may hold a program with its options.
                "command_name" if child.text().starts_with('$') => {
                    let name = self.evaluate(&child, &none);
                    match name.text.as_deref().filter(|text| text.contains(' ')) {
                        Some(text) => words.extend(text.split_whitespace().map(Value::constant)),
                        None => words.push(name),
                    }
                }
                _ => words.push(self.evaluate(&child, &none)),
            }
        }
        let output = match body {
            Some(body) => self.evaluate(&body, &input),
            None if self.analysis.is_following => self.followed_command(words, &input, at),
            None => self.analysis.start(&words, &input, at),
        };
        for file in targets {
            if self.analysis.is_following {
                self.analysis.write_output(&file, &output, at)
            } else if file.word().starts_with("/dev/tcp/") {
                self.analysis.call_out(output.taints, at)
            } else {
                self.analysis.save(&file.word(), output.taints, at)
            }
        }
        output
    }

    /// The rest of the command's line is part of this node.
    fn here_document(&mut self, node: &Node) -> Value {
        let Some(body) = node.children().find(|child| child.kind() == "heredoc_body") else { return Value::default() };
        let mut text = Value::with_unknown_parts(&body.text());
        text.taints |= Taints::from_iter(&self.each(&body, &Value::default()));
        for rest in node.named_children().filter(|child| !child.kind().starts_with("heredoc_")) {
            match rest.field("destination") {
                Some(file) => {
                    let file = self.evaluate(&file, &Value::default());
                    self.analysis.write_output(&file, &text, rest.range().start);
                }
                None => drop(self.evaluate(&rest, &text)),
            }
        }
        text
    }

    /// `None` means that nothing is known of it.
    fn followed_variable(&mut self, name: &str, known: Option<Value>, at: usize) -> Option<Value> {
        match known {
            // A branch that was not followed may have set it.
            Some(value) if value.is_empty() => None,
            Some(value) => Some(value),
            None => Some(self.analysis.variable(name, at)).filter(|value| value.taints.any() || value.text.is_some()),
        }
    }

    /// A command may be one of the script's functions, or change its variables.
    fn followed_command(&mut self, mut words: Vec<Value>, input: &Value, at: usize) -> Value {
        let name = words.first().map(Value::word).unwrap_or_default();
        let package = self.analysis.trail.package.clone();
        let sourced = || package.find(self.analysis.trail.code_file, &words.get(1)?.word());
        match &*name {
            "read" => self.variables.extend(words.iter().skip(1).map(|name| (name.word().to_string(), input.clone()))),
            "source" | "." if let Some(file) = sourced() => {
                // A script that has been read defines nothing new, and may name itself.
                let earlier = self.variables.insert(format!("{FUNCTION}{}", words[1].word()), Value::default());
                if earlier.is_none()
                    && let Some(script) = package.text(file)
                {
                    self.analysis.nested_with(Language::Shell, &script, at, self.variables);
                }
            }
            "xargs" => {
                let options = words.iter().skip(1).take_while(|word| word.word().starts_with(['-', '{'])).count();
                words.drain(..=options);
                let filled = |word: &Value| Value::constant(&word.word().replacen("{}", &input.word(), MAX_FILLED));
                for word in words.iter_mut().filter(|word| word.word().contains("{}")).take(MAX_FILLED) {
                    *word = Value { taints: word.taints | input.taints, ..filled(word) };
                }
                words.push(Value::unknown(input.taints, at));
            }
            _ if let Some(output) = self.call_function(&name, &words, input, at) => return output,
            _ => {}
        }
        self.analysis.start(&words, input, at)
    }

    fn call_function(&mut self, name: &str, words: &[Value], input: &Value, at: usize) -> Option<Value> {
        let (key, arguments) = (format!("{FUNCTION}{name}"), words.get(1..)?);
        // While it is out of the table, it cannot call itself.
        let body = self.variables.remove(&key)?;
        let all = Value::joined(arguments, " ");
        let matters =
            (all.taints | input.taints).any() || all.word().contains("://") || body.word().len() < SMALL_FUNCTION;
        let mut output = Value::default();
        if matters {
            let outer: Vec<_> = self.variables.extract_if(|name, _| is_positional(name)).collect();
            self.variables.extend((1..).zip(arguments).map(|(place, word)| (place.to_string(), word.clone())));
            self.variables.extend(["@", "*"].map(|name| (name.to_owned(), all.clone())));
            let script = if input.taints.any() {
                format!("echo {} | {}", input.word(), body.word()).into()
            } else {
                body.word()
            };
            output = self.analysis.nested_with(Language::Shell, &script, at, self.variables);
            self.variables.retain(|name, _| !is_positional(name));
            self.variables.extend(outer);
        }
        self.variables.insert(key, body);
        Some(output)
    }
}

fn is_positional(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_digit() || first == '@' || first == '*')
}
