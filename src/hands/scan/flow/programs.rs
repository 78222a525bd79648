//! What each program does with its arguments and its input.

use super::Analysis;
use super::decode::Codec;
use super::taints::Taints;
use super::value::{Value, file_name};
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

/// A program, without those that only start it.
#[derive(Clone, Copy)]
pub struct Started<'a> {
    pub name: &'a str,
    pub role: Option<Role>,
    pub arguments: &'a [Value],
    pub input: &'a Value,
    pub at: usize,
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
            return Value::unknown(if is_bare { self.environment() } else { Taints::default() }, at);
        };
        self.run_file(first, Sink::Program, at);
        self.read_written(first, None, at);
        let name = program(first);
        if self.is_following {
            self.commands.clear();
        }
        if self.commands.len() < MAX_COMMANDS {
            self.commands.push(
                [first].into_iter().chain(arguments).map(|word| word.word().chars().take(200).collect()).collect(),
            );
        }
        let role = vocabulary.role(&name, arguments.iter().filter_map(Value::known));
        let files: Taints = arguments.iter().map(|file| self.saved_in(file.word().trim_start_matches('@'))).collect();
        let given = Taints::from_iter(arguments) | input.taints | files;
        let plain: Vec<&Value> = arguments.iter().filter(|word| !word.word().starts_with('-')).collect();
        if VERIFIERS.contains(&&*name) {
            let has_download = || self.saved.values().chain([&given]).any(|taints| taints.has(Source::Downloaded));
            self.verified |= !self.is_following || has_download();
        }
        if self.is_following
            && let Some(output) = self.follow_program(&Started { name: &name, role, arguments, input, at })
        {
            return output;
        }
        match (role, &*name) {
            (Some(Role::Network), _) => return self.download(&name, arguments, input.taints, at),
            (Some(Role::Decode), _) => return Value { taints: given | Source::Decoded, ..input.decoded(at) },
            (Some(Role::Environment), _) if plain.is_empty() => return Value::unknown(Source::Environment, at),
            (_, "source" | ".") => plain.first().into_iter().for_each(|file| self.run_file(file, Sink::Code, at)),
            (Some(Role::Code), _) if arguments.is_empty() => drop(self.run_text(Some(Language::Shell), input, at)),
            (Some(Role::Code), _) => drop(self.run_text(Some(Language::Shell), &Value::joined(arguments, " "), at)),
            (_, "echo" | "printf") if let [only] = plain[..] => return only.clone(),
            (_, "tee") => plain.iter().for_each(|file| self.save(&file.word(), input.taints, at)),
            (_, "mv" | "cp" | "install") if let [.., from, to] = plain[..] => {
                self.save(&to.word(), self.saved_in(&from.word()), at)
            }
            (_, "grep" | "ssh" | "scp" | "ssh-add" | "ssh-keygen" | "wc" | "test") => {
                return Value::unknown(given.foreign(), at);
            }
            _ if is_interpreter(&name) || Language::of_interpreter(&name).is_some() => {
                let printed = self.interpret(Language::of_interpreter(&name), arguments, input, at);
                if self.is_following {
                    return printed;
                }
            }
            _ => {}
        }
        Value::unknown(given, at)
    }

    fn interpret(&mut self, language: Option<Language>, arguments: &[Value], input: &Value, at: usize) -> Value {
        let mut rest = arguments.iter();
        while let Some(word) = rest.next() {
            match &*word.word().to_ascii_lowercase() {
                "-e" if language == Some(Language::Shell) => {}
                "-enc" | "-encodedcommand" => return self.run_encoded(rest.next(), at),
                option if INLINE.contains(&option) || (option == "-r" && language == Some(Language::Php)) => {
                    let code = if matches!(option, "/c" | "-command") {
                        rest.as_slice()
                    } else {
                        &rest.as_slice()[..rest.len().min(1)]
                    };
                    return self.run_text(language, &Value::joined(code, " "), at);
                }
                "-" | "-s" | "/dev/stdin" => break,
                "-m" | "-n" | "--check" | "--version" => return Value::default(),
                option if option.starts_with("-m") && language == Some(Language::Python) => return Value::default(),
                "-o" | "-euo" | "-eo" | "-executionpolicy" => drop(rest.next()),
                option if option.starts_with('-') || option == "run" => {}
                _ => {
                    self.run_file(word, Sink::Code, at);
                    return self.read_written(word, language, at);
                }
            }
        }
        self.reach(input.taints.foreign(), Sink::Code, at);
        self.read_code(language, input, at)
    }

    /// Follows a script that the code has written. Without a language, the script must tell its own.
    fn read_written(&mut self, file: &Value, language: Option<Language>, at: usize) -> Value {
        let path = file.word();
        let Some(script) = self.trail.contents.remove(file_name(&path)) else { return Value::default() };
        self.read_code(language.or_else(|| Language::of(&path, script.word().as_bytes())), &script, at)
    }

    /// PowerShell takes a command as base64 of UTF-16.
    fn run_encoded(&mut self, encoded: Option<&Value>, at: usize) -> Value {
        self.reach(Source::Decoded.into(), Sink::Code, at);
        let Some(encoded) = encoded.filter(|_| self.is_following) else { return Value::default() };
        let plain = self.decoded(encoded, Some(Codec::Base64), at).plain.unwrap_or_default().replace('\0', "");
        self.read_code(Some(Language::Shell), &Value::hidden(&plain, at), at)
    }

    /// Follows as much of some code as is known, and gives what it prints.
    fn read_code(&mut self, language: Option<Language>, code: &Value, at: usize) -> Value {
        let Some((text, language)) = code.known().zip(language) else { return Value::default() };
        self.is_partial |= self.is_following && code.taints.is_truncated;
        if !self.is_following || code.plain.is_none() {
            return self.nested(language, text, at);
        }
        let was_hidden = self.enter_hidden(code, at);
        let printed = self.nested(language, text, at);
        self.trail.is_hidden = was_hidden;
        printed
    }

    /// Runs a value as code. Foreign data counts only where it is the code, and not an argument in it.
    pub(super) fn run_text(&mut self, language: Option<Language>, code: &Value, at: usize) -> Value {
        if code.text.is_none() {
            self.reach(code.taints.foreign(), Sink::Code, at);
            self.run_file(code, Sink::Program, at);
        }
        self.read_code(language, code, at)
    }

    fn run_file(&mut self, file: &Value, sink: Sink, at: usize) {
        let word = file.word();
        let mut own = if file.text.is_none() { file.taints } else { Taints::default() };
        // A reply may only have named the program, as a version does.
        if self.is_following && sink == Sink::Program {
            own = Taints::default();
        }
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
        self.save_download(program, arguments, Source::Downloaded.into(), at);
        Value::unknown(Source::Downloaded, at)
    }

    /// Saves a reply in the file that a downloader's arguments name, if they name one.
    pub(super) fn save_download(&mut self, program: &str, arguments: &[Value], reply: Taints, at: usize) {
        let texts: Vec<_> = arguments.iter().map(Value::word).collect();
        let address = texts.iter().find(|text| text.contains("://"));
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
            self.save(file, reply, at);
        }
    }
}
