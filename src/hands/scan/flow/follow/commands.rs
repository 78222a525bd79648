//! What a program does where calls are followed: which files it reads, what it prints and where it sends it.

use std::sync::LazyLock;

use regex::Regex;

use crate::common::domain::{CodeSign, CommandClass};
use crate::common::ecosystem::pattern;
use crate::common::rules::commands::{classify, is_interpreter};
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::flow::services::Services;
use crate::common::rules::language::{Language, Role};
use crate::common::rules::{Sink, Source};
use crate::hands::scan::flow::Analysis;
use crate::hands::scan::flow::address::{host_of, host_of_url};
use crate::hands::scan::flow::decode::Codec;
use crate::hands::scan::flow::programs::Started;
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::trail::is_everything;
use crate::hands::scan::flow::value::Value;

impl Analysis {
    /// A program's output. `None` means that it does what it does in the walk of one file.
    pub(in crate::hands::scan::flow) fn follow_program(&mut self, started: &Started) -> Option<Value> {
        let Started { name, role, arguments, input, at } = *started;
        let words: Vec<String> = arguments.iter().map(|word| word.word().chars().take(200).collect()).collect();
        let operands: Vec<&Value> = arguments.iter().filter(|word| !word.word().starts_with('-')).collect();
        let has = |option: &str| words.iter().any(|word| word == option);
        if classify(Some(name), &words) == Some(CommandClass::Schedule) {
            self.note_sign(CodeSign::Persistence, name, at);
        }
        let printed = Services::of_command(&format!("{name} {}", words.join(" ")));
        Some(match (role, name) {
            _ if printed.any() => Value::unknown(printed, at),
            (Some(Role::Network | Role::Contact), _) => self.send_with(started),
            (Some(Role::Machine), "uname") if !has("-a") && !has("-n") => Value::default(),
            (Some(Role::Machine), _) => Value::unknown(Source::Machine, at),
            (Some(Role::Environment), _) => match operands.first() {
                Some(variable) => self.variable(&variable.word(), at),
                None => Value::unknown(self.environment(), at),
            },
            (_, "set" | "export") if operands.is_empty() => Value::unknown(self.environment(), at),
            (Some(Role::Remove), _) => {
                let is_recursive = |word: &String| word.starts_with(['-', '/']) && word.contains(['r', 'R', 's']);
                for path in operands {
                    if words.iter().any(is_recursive) || path.taints.has(Source::Listing) || name == "shred" {
                        self.note_wiped(path, at);
                    }
                }
                Value::default()
            }
            (_, "find") if operands.first().is_some_and(|folder| is_everything(folder)) => {
                let mut tests = words.iter().take_while(|word| !word.starts_with("-exec"));
                let selects =
                    has("l") || tests.any(|word| word.starts_with('-') && !FOLLOWING.texts.finds_all.is_match(word));
                if !selects && (has("-delete") || has("rm") || has("shred")) {
                    self.note_wiped(operands[0], at);
                }
                Value::unknown(if selects { Taints::default() } else { Source::Listing.into() }, at)
            }
            (Some(Role::Decode), _) => {
                let file = operands.last().map(|file| self.read_file(file, at)).filter(|file| file.taints.any());
                let codec = Codec::named(name).or_else(|| Codec::named(&words.join(" ")).filter(|_| !has("-k")));
                self.decoded(file.as_ref().unwrap_or(input), codec, at)
            }
            (_, "tr") if let (Some(data), [from, to]) = (input.data(), &operands[..]) => {
                match translated(data, &from.word(), &to.word()) {
                    Some(plain) => self.unhidden(&plain, input.taints, at),
                    None => Value::unknown(input.taints, at),
                }
            }
            (_, "echo" | "printf") if operands.len() > 1 => {
                let operands: Vec<Value> = operands.into_iter().cloned().collect();
                Value::joined(&operands[usize::from(name == "printf")..], " ")
            }
            (Some(Role::Code), _) | (_, "." | "echo" | "printf" | "mv" | "install") => return None,
            _ if is_interpreter(name) || Language::of_interpreter(name).is_some() => return None,
            _ if FOLLOWING.texts.passing_programs.is_match(name) && !has("dgst") => self.pass_on(started, &operands),
            _ => Value::unknown(input.taints.concealed(), at),
        })
    }

    /// The output of a program that prints or saves what it reads.
    fn pass_on(&mut self, started: &Started, operands: &[&Value]) -> Value {
        let Started { name, arguments, input, at, .. } = *started;
        if name == "tee" {
            for file in operands {
                self.write_output(file, input, at);
            }
            return input.clone();
        }
        let target = match name {
            "cp" => operands.last().copied(),
            "zip" | "tar" => operands.iter().copied().find(|word| word.word().contains('.') || word.text.is_none()),
            _ => arguments.windows(2).find(|pair| matches!(&*pair[0].word(), "-o" | "-out")).map(|pair| &pair[1]),
        };
        let is_archive_printed = name == "tar" && target.is_some_and(|file| file.taints.has(Source::Credential));
        let target = target.filter(|_| !is_archive_printed);
        let sources = operands.iter().filter(|word| target.is_none_or(|target| !std::ptr::eq(**word, target)));
        let files: Vec<Value> = sources.map(|file| self.read_file(file, at)).collect();
        let mut taints = Taints::from_iter(&files) | Taints::from_iter(arguments) | input.taints;
        if taints.has(Source::Environment)
            && let Some(wanted) = operands.first()
            && prints_only_matches(started, &wanted.word())
        {
            if let Some(variable) = self.variable_found_by(&wanted.word(), at) {
                taints = variable.taints;
            } else if wanted.word().starts_with('^') {
                // A pattern that is tied to a name's start picks one program's own variables.
                taints = taints.without(Source::Environment);
            }
        }
        if let Some(target) = target {
            self.save(&target.word(), taints, at);
        }
        match (name, &files[..]) {
            ("cat", []) => input.clone(),
            ("cat", [only]) => only.clone(),
            _ => Value::unknown(taints, at),
        }
    }

    /// A command's output is sent to a file, which may be a socket or a workflow's list of variables.
    pub(in crate::hands::scan::flow) fn write_output(&mut self, file: &Value, output: &Value, at: usize) {
        let path = file.word();
        if let Some(address) = path.strip_prefix("/dev/tcp/").or(path.strip_prefix("/dev/udp/")) {
            let connection = self.reply_from(host_of(address), file.taints);
            self.note_sent(output.taints, connection, at);
            if self.commands.last().is_some_and(|words| words.len() == 2 && words[1] == "-i") {
                self.reach(connection, Sink::Code, at);
            }
        } else if &*path == "${GITHUB_ENV}"
            && let Some((name, value)) = output.text.as_deref().and_then(|line| line.split_once('='))
        {
            self.trail.exported.insert(name.to_owned(), Value { taints: output.taints, ..Value::constant(value) });
        } else {
            self.keep_content(&path, output);
            self.save(&path, output.taints, at);
        }
    }

    /// The reply that a network program gets.
    fn send_with(&mut self, started: &Started) -> Value {
        let Started { name, role, arguments, input, at } = *started;
        let (texts, mut sent) = (&FOLLOWING.texts, input.taints);
        self.is_partial |= arguments.iter().any(|word| word.taints.is_truncated);
        let mut operands = Vec::new();
        for (place, word) in arguments.iter().enumerate() {
            let (text, option) = (word.word(), place.checked_sub(1).map(|before| arguments[before].word()));
            let option = option.unwrap_or_default();
            if !texts.option_with_value.is_match(&option) && (!text.starts_with('-') || text.starts_with("--url=")) {
                operands.push(word);
            }
            if texts.unsent_option.is_match(&option) {
                continue;
            }
            let mut taints = word.taints;
            let header = text.split_once(':').map_or("", |(header, _)| header);
            if FOLLOWING.members.authorises.is_match(header) || matches!(&*option, "-u" | "--user") {
                taints = taints.presented();
            }
            let is_file = matches!(&*option, "-T" | "--upload-file" | "--post-file" | "-InFile");
            let file = text.split_once(['@', '<']).or(text.split_once("-file=")).map(|(_, file)| file);
            if let Some(file) = file.or(is_file.then_some(&*text)) {
                taints |= self.read_file(&Value::with_unknown_parts(file), at).taints;
            }
            // A deployment copies an application's settings to its server, but none of the developer's own keys.
            sent |= if name == "scp" { Services::of_file(&text).into() } else { taints };
        }
        let with_scheme = operands
            .iter()
            .find_map(|word| Some((host_of_url(word.word().trim_start_matches("--url="))?, word.taints)));
        // A word with a dot may be a file, so it is the host only if no other word can be the address.
        let may_be_address = |word: &&&Value| word.word().contains(['.', '$']);
        let bare = if name == "scp" { operands.last() } else { operands.iter().find(may_be_address) };
        let bare = bare.and_then(|word| {
            let text = word.word();
            let is_socat = text.to_ascii_uppercase().starts_with("TCP") && text.contains(':');
            Some((host_of(if is_socat { text.split_once(':')?.1 } else { &text })?, word.taints))
        });
        let (host, address) = with_scheme.or(bare).unzip();
        let reply = self.reply_from(host, address.unwrap_or_default());
        self.note_sent(sent, reply, at);
        if role == Some(Role::Contact) {
            return Value::default();
        } else if name.starts_with('n') && arguments.iter().any(|word| matches!(&*word.word(), "-e" | "-c")) {
            self.reach(reply, Sink::Code, at);
        }
        self.save_download(name, arguments, reply, at);
        Value::unknown(reply, at)
    }
}

/// Whether a program prints only the lines that one pattern finds. `script` is its first operand.
fn prints_only_matches(started: &Started, script: &str) -> bool {
    let options = started.arguments.iter().map(Value::word).filter(|word| word.starts_with('-'));
    let (long, short): (Vec<_>, Vec<_>) = options.partition(|option| option.starts_with("--"));
    let count = |letter: char, name: &str| {
        short.iter().filter(|it| it.contains(letter)).count() + long.iter().filter(|it| it.starts_with(name)).count()
    };
    let is_inverted = script.contains('!');
    match started.name {
        "grep" | "egrep" => count('v', "--invert-match") == 0 && count('e', "--regexp") <= 1,
        "sed" => script.ends_with("!d") || (count('n', "--quiet") > 0 && !is_inverted),
        "awk" => script.starts_with(['/', '$']) && !is_inverted,
        _ => false,
    }
}

/// What `tr` makes of a text, if both of its sets are plain characters and ranges.
fn translated(data: &str, from: &str, to: &str) -> Option<String> {
    let expanded = |set: &str| {
        let (set, mut all) = (set.as_bytes(), Vec::new());
        for (place, &byte) in set.iter().enumerate().take(256) {
            match (place.checked_sub(1).map(|before| set[before]), byte, set.get(place + 1)) {
                (Some(first), b'-', Some(&last)) => all.extend(first.saturating_add(1)..last),
                _ => all.push(byte),
            }
        }
        all
    };
    let (from, to) = (expanded(from), expanded(to));
    if from.len() != to.len() || from.contains(&b'[') {
        return None;
    }
    let mut table: Vec<u8> = (0..=u8::MAX).collect();
    for (old, new) in from.into_iter().zip(to) {
        table[usize::from(old)] = new;
    }
    Some(data.chars().map(|old| table.get(old as usize).map_or(old, |&new| char::from(new))).collect())
}

/// Spells PowerShell's variables and assignments as a POSIX shell does.
pub fn in_posix_spelling(script: &str) -> String {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*\$(\w+) += +(.*)$"));
    static TABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"@\{([^{}]*)\}"));
    if !script.contains("$env:") && !script.contains("Invoke-") {
        return script.to_owned();
    }
    let script = script.replace("$env:", "$").replace("`\n", "\\\n");
    let script =
        TABLE.replace_all(&script, |table: &regex::Captures| format!("\"{}\"", table[1].replace(['"', '\''], "")));
    ASSIGNMENT.replace_all(&script, "$1=$$(echo $2)").into_owned()
}
