//! The harness for Go. Reflection makes the arguments, so the generated code only has to name each function.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use super::{Go, IMPORTER};
use crate::common::domain::Outcome;
use crate::hands::drive::DriverContext;
use crate::hands::drive::loader::{Build, Call, Definition, Function, Harness, Interface, Subject};
use crate::hands::drive::probe::syntax::{SourceReader, Syntax, is_identifier};
use crate::hands::drive::probe::wallets;
use crate::hands::files;
use crate::hands::parsers::SupportLang;
use crate::hands::tracer::Finished;

/// The further fields of `go list` that [`Sources`] takes.
pub const FIELDS: &str = "Dir,GoFiles,CgoFiles";
const RUNTIME: [(&str, &str); 2] =
    [("supervisor.go", include_str!("harness/supervisor.go")), ("values.go", include_str!("harness/values.go"))];

/// The files of one package that this system builds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Sources {
    import_path: String,
    name: String,
    dir: PathBuf,
    go_files: Vec<String>,
    cgo_files: Vec<String>,
    /// Its name in the generated code.
    #[serde(skip)]
    alias: String,
}

/// The packages in an answer of `go list` that can be imported, by their path.
pub fn sources(answer: &[u8]) -> HashMap<String, Sources> {
    let listed = serde_json::Deserializer::from_slice(answer).into_iter::<Sources>().map_while(Result::ok);
    let mut all = HashMap::new();
    for (at, package) in listed.enumerate() {
        if package.name != "main" && !(package.go_files.is_empty() && package.cgo_files.is_empty()) {
            all.insert(package.import_path.clone(), Sources { alias: format!("p{at}"), ..package });
        }
    }
    all
}

impl Go {
    /// Those of a module that the build uses and that others may import.
    fn packages_of<'a>(&'a self, subject: &'a Subject) -> impl Iterator<Item = &'a Sources> {
        subject.entries.iter().filter_map(|path| self.sources.get(path))
    }
}

impl Harness for Go {
    fn interface(&self, subject: &Subject) -> Interface {
        let (mut interface, mut reader) = (Interface::default(), SourceReader::new(SupportLang::Go));
        for package in self.packages_of(subject) {
            for file in package.go_files.iter().chain(&package.cgo_files) {
                let Some(parsed) = reader.file(&package.dir.join(file)) else { continue };
                for declaration in parsed.root().children() {
                    package.declare(declaration, &mut interface);
                }
            }
        }
        Interface { is_partial: reader.is_partial, ..interface }
    }

    fn source(&self, subjects: &[&Subject], calls: &[Call]) -> String {
        let used: HashSet<&str> = calls.iter().filter_map(|call| alias_in(&call.function.code)).collect();
        let mut text = String::from("package main\n");
        for package in subjects.iter().flat_map(|subject| self.packages_of(subject)) {
            // Go refuses a named import that is not used.
            let alias = if used.contains(&*package.alias) { &package.alias } else { "_" };
            text += &format!("import {alias} {}\n", serde_json::Value::from(&*package.import_path));
        }
        let paths = subjects.iter().flat_map(|subject| &subject.entries);
        let own: String = paths.map(|path| format!("{}: true, ", serde_json::Value::from(&**path))).collect();
        text += &format!("var ownPackages = map[string]bool{{{own}}}\n");
        text += "var entries = map[int]func() entry{\n";
        for call in calls {
            text += &call.line(&format!("{}: func() entry {{ return {} }},", call.number, call.function.code));
        }
        text + "}\n"
    }

    fn compile(&self, context: &mut DriverContext, build: &Build) -> Result<Finished> {
        let texts = RUNTIME.into_iter().chain([("calls.go", build.source)]);
        let files: Vec<(String, &str)> = texts.map(|(name, text)| (format!("{IMPORTER}/{name}"), text)).collect();
        // These flags hold only for the harness itself, so the packages come from the build's cache.
        let mut arguments = vec!["-gcflags=-e -N -l", "-ldflags=-s -w", "-o", build.program];
        arguments.extend(files.iter().map(|(path, _)| &**path));
        let job = self.go(context, "build", &arguments).answering_with_errors();
        let built = context.with_replaced(&[(IMPORTER, None)], |context| {
            files.iter().try_for_each(|(path, text)| files::write(&context.workspace.path(path), text, 0o644))?;
            context.run_before(&job, 0)
        });
        // The project's code has run by now, and may have left its folder unwritable.
        match built {
            Err(error) if error.is::<std::io::Error>() => Ok(Finished::unstarted(Outcome::NotRun, error.to_string())),
            other => other,
        }
    }
}

impl Sources {
    fn declare(&self, declaration: Syntax, interface: &mut Interface) {
        match declaration.kind() {
            "function_declaration" | "method_declaration" => {
                self.add_function(declaration.field_text("name"), declaration, interface);
            }
            "const_declaration" | "var_declaration" | "var_spec_list" => {
                declaration.children().into_iter().for_each(|inner| self.declare(inner, interface));
            }
            "const_spec" | "var_spec" => {
                let (name, value) = (declaration.field_text("name"), declaration.list("value").into_iter().next());
                match value {
                    Some(value) if value.kind() == "func_literal" => self.add_function(name, value, interface),
                    Some(value) => interface.definitions.push(Definition {
                        name: name.to_owned(),
                        body: value.text().to_owned(),
                        is_constant: true,
                    }),
                    None => {}
                }
            }
            _ => {}
        }
    }

    fn add_function(&self, name: &str, declaration: Syntax, interface: &mut Interface) {
        let definition = Some(interface.definitions.len());
        let body = declaration.field_text("body").to_owned();
        interface.definitions.push(Definition { name: name.to_owned(), body, is_constant: false });
        if !is_exported(name) {
            return;
        }
        let receiver = declaration.list("receiver").first().map(|receiver| receiver.field_text("type"));
        let type_name = receiver.map(bare_type);
        let path = [Some(&*self.name), type_name, Some(name)].into_iter().flatten().collect::<Vec<_>>().join(".");
        let key = key_position(&format!("{} {path}", self.import_path), declaration);
        let alias = &self.alias;
        let code = match (receiver, type_name) {
            (Some(written), Some(type_name)) if is_exported(type_name) => {
                let count = if written.contains('[') { written.matches(',').count() + 1 } else { 0 };
                let arguments = type_arguments(&vec!["string"; count]);
                format!("method((*{alias}.{type_name}{arguments}).{name}, {key})")
            }
            (Some(_), _) => format!("hiddenMethod(\"{name}\", {key})"),
            (None, _) => format!("function({alias}.{name}{}, {key})", instantiation(declaration)),
        };
        let result = declaration.field_text("result").trim_start_matches('(').split([',', ')']).next();
        let made = result.and_then(|first| first.split_whitespace().last()).map(bare_type);
        let makes = if receiver.is_none() { made.map(String::from) } else { None };
        interface.functions.push(Function { path, code, definition, receiver: type_name.map(String::from), makes });
    }
}

/// The package that a function's code names, which stands before its first dot.
fn alias_in(code: &str) -> Option<&str> {
    code.split_once('.')?.0.rsplit(['(', '*']).next()
}

fn is_exported(name: &str) -> bool {
    is_identifier(name) && name.starts_with(char::is_uppercase)
}

fn bare_type(written: &str) -> &str {
    written.trim_start_matches(['*', ' ']).split('[').next().unwrap_or_default()
}

/// The place of the parameter that takes a wallet's key, or -1.
fn key_position(function: &str, declaration: Syntax) -> String {
    let names = declaration.list("parameters").into_iter().flat_map(Syntax::children);
    let place = names.filter(|name| name.kind() == "identifier").position(|it| wallets::takes_key(function, it.text()));
    place.map_or("-1".to_owned(), |place| place.to_string())
}

/// Type arguments that fit the usual constraints of a generic function.
fn instantiation(declaration: Syntax) -> String {
    let mut chosen = Vec::new();
    for parameter in declaration.list("type_parameters") {
        let constraint = parameter.field_text("type").trim_start_matches('~');
        let is_number = ["int", "Integer", "Number", "Numeric", "igned"].iter().any(|word| constraint.contains(word));
        let argument = match constraint {
            _ if constraint.starts_with("[]") => "[]string",
            _ if constraint.starts_with("map[") => "map[string]string",
            _ if constraint.contains("string") || constraint.contains("Ordered") || constraint == "interface{}" => {
                "string"
            }
            _ if is_number => "int",
            _ if constraint.to_lowercase().contains("float") => "float64",
            _ => "string",
        };
        let names = parameter.children().into_iter().filter(|name| name.kind() == "identifier");
        chosen.extend(names.map(|_| argument));
    }
    type_arguments(&chosen)
}

fn type_arguments(types: &[&str]) -> String {
    if types.is_empty() { String::new() } else { format!("[{}]", types.join(", ")) }
}
