//! Writes a call for each function that a crate's users can reach.

use std::collections::HashMap;

use super::CRATE;
use super::items::{Crate, Implementation, Item};
use super::names::Target;
use super::signature::Signature;
use crate::hands::drive::loader::{Function, Interface};
use crate::hands::drive::probe::wallets;

/// The standard library's traits whose methods are called. A value's `drop` runs by itself.
const STANDARD_TRAITS: [(&str, &str); 6] = [
    ("Default", "Default"),
    ("FromStr", "std::str::FromStr"),
    ("Display", "std::fmt::Display"),
    ("Iterator", "Iterator"),
    ("Read", "std::io::Read"),
    ("Write", "std::io::Write"),
];
/// The harness takes a value out of these.
const WRAPPERS: [&str; 2] = ["Result", "Option"];
/// Every type that implements a trait would otherwise get any number of calls from it.
const MAX_PROVIDED: usize = 16;
const MAX_FUNCTIONS: usize = 8192;

struct Writer<'a> {
    read: &'a Crate,
    name: &'a str,
    paths: HashMap<Target, String>,
    functions: Vec<Function>,
}

pub fn interface(mut read: Crate, name: &str) -> Interface {
    read.modules.resolve_imports();
    let mut writer = Writer { read: &read, name, paths: read.modules.public_paths(), functions: Vec::new() };
    for (at, item) in read.items.iter().enumerate() {
        writer.add_item(at, item);
    }
    for implementation in &read.implementations {
        if writer.functions.len() < MAX_FUNCTIONS {
            writer.add_methods(implementation);
        }
    }
    let is_partial = read.is_partial || writer.functions.len() >= MAX_FUNCTIONS;
    let mut functions = writer.functions;
    // A constructor makes a more useful value than a literal or a default does.
    functions.sort_by_key(|function| function.definition.is_none() || function.path.ends_with("::default"));
    Interface { functions, definitions: read.definitions, is_partial }
}

impl Writer<'_> {
    fn add_item(&mut self, at: usize, item: &Item) {
        match (item, self.paths.get(&Target::Function(at)), self.paths.get(&Target::Type(at))) {
            (Item::Function(signature), Some(path), _) => {
                let function = self.call(&format!("{CRATE}{path}"), path, signature, None);
                self.functions.push(function);
            }
            (Item::Type(literals), _, Some(path)) => {
                self.functions.extend(literals.iter().map(|literal| Function {
                    path: path.clone(),
                    code: format!("Some(Some({CRATE}{path}{literal}))"),
                    definition: None,
                    receiver: None,
                    makes: Some(last_name(path).to_owned()),
                }));
            }
            _ => {}
        }
    }

    /// One of the crate's own public types or traits, with its path.
    fn public_item(&self, module: usize, path: &[String]) -> Option<(&Item, &String)> {
        let target @ Target::Type(at) = self.read.modules.find(module, path, false)? else { return None };
        Some((self.read.items.get(at)?, self.paths.get(&target)?))
    }

    fn add_methods(&mut self, implementation: &Implementation) {
        let Implementation { module, type_path, type_arguments, foreign_type, trait_path, methods } = implementation;
        let own_trait = self.public_item(*module, trait_path);
        let (type_name, written) = match (self.public_item(*module, type_path), foreign_type) {
            (Some((_, path)), _) => (path.clone(), format!("{CRATE}{path}{type_arguments}")),
            (None, Some(plain)) if own_trait.is_some() => (plain.clone(), plain.clone()),
            (None, _) => return,
        };
        let mut methods: Vec<&Signature> = methods.iter().collect();
        let holder = match (own_trait, trait_path.last()) {
            (_, None) => written,
            (Some((Item::Trait(provided), path)), _) => {
                let is_inherited = |it: &&Signature| !implementation.methods.iter().any(|own| own.name == it.name);
                methods.extend(provided.iter().filter(is_inherited).take(MAX_PROVIDED));
                format!("<{written} as {CRATE}{path}>")
            }
            (_, Some(name)) => match STANDARD_TRAITS.iter().find(|(known, _)| known == name) {
                Some((_, path)) => format!("<{written} as {path}>"),
                None => return,
            },
        };
        let call = |method: &&Signature| {
            let name = &method.name;
            self.call(
                &format!("{holder}::{name}"),
                &format!("{type_name}::{name}"),
                method,
                Some(last_name(&type_name)),
            )
        };
        let calls: Vec<Function> = methods.iter().map(call).collect();
        self.functions.extend(calls);
    }

    /// `callee` is the function in the generated code, and `path` its name for people.
    fn call(&self, callee: &str, path: &str, signature: &Signature, own_type: Option<&str>) -> Function {
        let full_name = format!("{} {path}", self.name);
        let mut arguments = Vec::new();
        for parameter in &signature.parameters {
            let takes_key = wallets::takes_key(&full_name, &parameter.name);
            let expression = &parameter.expression;
            arguments.push(if takes_key { format!("{{ let i = i.key(); {expression} }}") } else { expression.clone() });
        }
        let mut code = format!("{callee}{}({})", signature.type_arguments, arguments.join(", "));
        if callee.ends_with("Display>::fmt") {
            code =
                format!("{}(i.receiver().lend()?)", callee.replace("std::fmt::Display>::fmt", "ToString>::to_string"));
        } else if signature.is_future {
            code = format!("finish({code})");
        }
        let mut words = signature.result.split(|letter: char| !letter.is_alphanumeric());
        let made = words.find(|word| word.starts_with(char::is_uppercase) && !WRAPPERS.contains(word));
        let made = if made == Some("Self") { own_type } else { made };
        Function {
            path: format!("{}::{path}", self.name),
            code: if signature.result.is_empty() {
                format!("{{ {code}; Some(Some(())) }}")
            } else {
                format!("Some(Returned({code}).value())")
            },
            definition: Some(signature.definition),
            receiver: own_type.filter(|_| signature.has_receiver).map(String::from),
            makes: made.filter(|made| !signature.has_receiver || own_type != Some(made)).map(String::from),
        }
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}
