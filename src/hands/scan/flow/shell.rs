//! Evaluates shell scripts, and any command that other code starts.

use std::collections::HashMap;

use super::value::{Taints, Value, file_name};
use super::{Analysis, Node};
use crate::common::rules::commands::is_interpreter;
use crate::common::rules::language::{Language, Role};
use crate::common::rules::{Sink, Source};

/// Programs after which a download is no longer whatever its server chose.
const VERIFIERS: [&str; 7] = ["sha256sum", "sha512sum", "shasum", "gpg", "gpgv", "cosign", "minisign"];
/// Options after which an interpreter takes its program from the command line.
const INLINE: [&str; 11] = ["-c", "-e", "-p", "--eval", "--print", "-lc", "-ec", "-ic", "-xc", "/c", "-command"];
/// Options of curl and wget whose argument is sent as data.
const SENDING: [&str; 8] = ["-d", "--data", "-F", "--form", "-T", "--upload-file", "--post-", "--json"];
const MAX_COMMANDS: usize = 512;
const MAX_STARTED: usize = 64;

struct Shell<'a> {
    analysis: &'a mut Analysis,
    variables: &'a mut HashMap<String, Value>,
}

pub fn walk(analysis: &mut Analysis, root: &Node, variables: &mut HashMap<String, Value>) {
    Shell { analysis, variables }.evaluate(root, &Value::default());
}

impl Shell<'_> {
    /// A word's value, or a command's output given its input.
    fn evaluate(&mut self, node: &Node, input: &Value) -> Value {
        if !self.analysis.descend() {
            return Value::default();
        }
        let (at, none) = (node.range().start, Value::default());
        let value = match &*node.kind() {
            "word" | "number" | "string_content" | "heredoc_content" => Value::constant(&node.text().replace('\\', "")),
            "raw_string" | "ansi_c_string" => Value::constant(node.text().trim_start_matches('$').trim_matches('\'')),
            "string" | "concatenation" | "command_name" | "heredoc_body" => Value::joined(&self.each(node, &none), ""),
            "simple_expansion" | "expansion" => {
                let name = node.named_children().next().map(|name| name.text()).unwrap_or_default();
                let known = self.variables.get(&*name).cloned().or_else(|| Value::behind(&name));
                known.unwrap_or_else(|| Value::constant(&format!("${{{name}}}")))
            }
            "variable_assignment" => {
                let value = node.field("value").map(|value| self.evaluate(&value, &none)).unwrap_or_default();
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
            None => self.analysis.start(&words, &input, at),
        };
        for file in targets {
            if file.word().starts_with("/dev/tcp/") {
                self.analysis.call_out(output.taints, at)
            } else {
                self.analysis.save(&file.word(), output.taints)
            }
        }
        output
    }
}

impl Analysis {
    /// Starts a program with its arguments, and gives its output.
    pub(super) fn start(&mut self, words: &[Value], input: &Value, at: usize) -> Value {
        let vocabulary = Language::Shell.vocabulary();
        let program = |word: &Value| file_name(word.known().unwrap_or_default()).trim_end_matches(".exe").to_owned();
        let is_prefix = |word: &Value| {
            let text = word.text.as_deref().unwrap_or("?");
            vocabulary.means(file_name(text), Role::Same)
                || text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || (text.contains('=') && !text.contains('/'))
        };
        let Some((first, arguments)) = words[words.iter().take_while(|word| is_prefix(word)).count()..].split_first()
        else {
            let is_bare = words.last().is_some_and(|word| vocabulary.means(&program(word), Role::Environment));
            return Value::unknown(is_bare.then_some(Source::Environment).into_iter().collect::<Taints>(), at);
        };
        self.run_file(first, Sink::Program, at);
        let name = program(first);
        if self.commands.len() < MAX_COMMANDS {
            self.commands.push(
                [first].into_iter().chain(arguments).map(|word| word.word().chars().take(200).collect()).collect(),
            );
        }
        let role = vocabulary.role(&name, arguments.iter().filter_map(Value::known));
        let files: Taints = arguments.iter().map(|file| self.saved_in(file.word().trim_start_matches('@'))).collect();
        let given = Taints::from_iter(arguments) | input.taints | files;
        let plain: Vec<&Value> = arguments.iter().filter(|word| !word.word().starts_with('-')).collect();
        self.verified |= VERIFIERS.contains(&&*name);
        match (role, &*name) {
            (Some(Role::Network), _) => return self.download(&name, arguments, input.taints, at),
            (Some(Role::Decode), _) => return Value { taints: given | Source::Decoded, ..input.decoded(at) },
            (Some(Role::Environment), _) if plain.is_empty() => return Value::unknown(Source::Environment, at),
            (_, "source" | ".") => plain.first().into_iter().for_each(|file| self.run_file(file, Sink::Code, at)),
            (Some(Role::Code), _) if arguments.is_empty() => self.run_text(Some(Language::Shell), input, at),
            (Some(Role::Code), _) => self.run_text(Some(Language::Shell), &Value::joined(arguments, " "), at),
            (_, "echo" | "printf") if let [only] = plain[..] => return only.clone(),
            (_, "tee") => plain.iter().for_each(|file| self.save(&file.word(), input.taints)),
            (_, "mv" | "cp" | "install") if let [.., from, to] = plain[..] => {
                self.save(&to.word(), self.saved_in(&from.word()))
            }
            (_, "grep" | "ssh" | "scp" | "ssh-add" | "ssh-keygen" | "wc" | "test") => {
                return Value::unknown(given.foreign(), at);
            }
            _ if is_interpreter(&name) || Language::of_interpreter(&name).is_some() => {
                self.interpret(Language::of_interpreter(&name), arguments, input, at);
            }
            _ => {}
        }
        Value::unknown(given, at)
    }

    fn interpret(&mut self, language: Option<Language>, arguments: &[Value], input: &Value, at: usize) {
        let mut rest = arguments.iter();
        while let Some(word) = rest.next() {
            match &*word.word().to_ascii_lowercase() {
                "-e" if language == Some(Language::Shell) => {}
                "-enc" | "-encodedcommand" => return self.reach(Source::Decoded.into(), Sink::Code, at),
                option if INLINE.contains(&option) => {
                    let code = if matches!(option, "/c" | "-command") {
                        rest.as_slice()
                    } else {
                        &rest.as_slice()[..rest.len().min(1)]
                    };
                    return self.run_text(language, &Value::joined(code, " "), at);
                }
                "-" | "-s" | "/dev/stdin" => break,
                "-m" | "-n" | "--check" | "--version" => return,
                "-o" | "-euo" | "-eo" | "-executionpolicy" => drop(rest.next()),
                option if option.starts_with('-') || option == "run" => {}
                _ => return self.run_file(word, Sink::Code, at),
            }
        }
        self.reach(input.taints.foreign(), Sink::Code, at);
        input.known().zip(language).into_iter().for_each(|(code, language)| self.nested(language, code, at));
    }

    /// Runs a value as code. Foreign data counts only where it is the code, and not an argument in it.
    pub(super) fn run_text(&mut self, language: Option<Language>, code: &Value, at: usize) {
        if code.text.is_none() {
            self.reach(code.taints.foreign(), Sink::Code, at);
            self.run_file(code, Sink::Program, at);
        }
        code.known().zip(language).into_iter().for_each(|(code, language)| self.nested(language, code, at));
    }

    fn run_file(&mut self, file: &Value, sink: Sink, at: usize) {
        let word = file.word();
        let own = if file.text.is_none() { file.taints } else { Taints::default() };
        let is_script = word.ends_with(".sh") || own.any();
        let sink = match (self.verified && !own.any(), is_script) {
            (true, _) => Sink::Program,
            (false, true) => Sink::Code,
            (false, false) => sink,
        };
        self.reach((own | self.saved_in(&word)).foreign(), sink, at);
        if self.started.len() < MAX_STARTED && word.contains(['.', '/']) {
            self.started.push(word.to_string());
        }
    }

    fn download(&mut self, program: &str, arguments: &[Value], input: Taints, at: usize) -> Value {
        let texts: Vec<_> = arguments.iter().map(Value::word).collect();
        let address = texts.iter().find(|text| text.contains("://"));
        let host =
            address.and_then(|url| url.split('/').nth(2)).map_or("", |host| host.split(':').next().unwrap_or(host));
        if matches!(host, "localhost" | "127.0.0.1" | "0.0.0.0") {
            return Value::default();
        }
        let mut sent = input;
        for (place, word) in arguments.iter().enumerate() {
            let option = if texts[place].starts_with('-') { &texts[place] } else { &texts[place.saturating_sub(1)] };
            let is_data = SENDING.iter().any(|sending| option.starts_with(sending));
            let taints = word.taints | self.saved_in(texts[place].rsplit('@').next().unwrap_or_default());
            // A token in a header is how a service is called, and a secret address is where it is.
            let is_in_address = address == Some(&texts[place]) && !host.contains('$');
            let is_own_service = host.is_empty() || host == "github.com" || host.ends_with(".github.com");
            sent |= if (is_data || is_in_address) && !is_own_service { taints } else { taints.without(Source::Secret) };
        }
        self.call_out(sent, at);

        let letter = if program == "curl" { 'o' } else { 'O' };
        let is_short = |text: &str| text.starts_with('-') && !text.starts_with("--");
        let names_file = |text: &str| {
            matches!(text, "--output" | "--output-document" | "-OutFile") || (is_short(text) && text.ends_with(letter))
        };
        let named = texts.windows(2).find(|pair| names_file(&pair[0])).map(|pair| &pair[1]);
        let keeps_name = match program {
            "curl" => texts.iter().any(|text| is_short(text) && text.contains('O')),
            _ => program.starts_with("wget") && !texts.iter().any(|text| text.ends_with("O-")),
        };
        let file = if keeps_name { named.or(address) } else { named };
        if let Some(file) = file {
            self.save(file, Source::Downloaded.into());
        }
        Value::unknown(Source::Downloaded, at)
    }
}
