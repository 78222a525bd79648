//! What a script leaves for later steps: variables, folders on the path, outputs and files.

use std::sync::LazyLock;

use regex::Regex;

use super::outsiders::{OutsideText, Scope};
use super::statements::{self, Variables};
use crate::common::ecosystem::pattern;

#[derive(Clone, PartialEq)]
pub enum Channel {
    Variable,
    Path,
    Output,
    /// By its name without a folder, in lower case.
    File(String),
}

pub struct Write {
    pub channel: Channel,
    /// Of the variable or the output. `None` means that the text itself has the names.
    pub name: Option<String>,
    pub text: Option<OutsideText>,
    pub is_constant: bool,
    /// The value stands between delimiters that an outsider cannot guess.
    pub is_fenced: bool,
    /// The start of the script's line, as it is written.
    pub line: String,
}

/// A value of several lines, which `NAME<<DELIMITER` opens.
struct LongValue {
    name: String,
    delimiter: String,
}

struct HereDocument {
    delimiter: String,
    /// `None` means that it is printed.
    channel: Option<Channel>,
    expands_variables: bool,
}

struct Reader<'a> {
    variables: Variables<'a>,
    line: String,
    /// What has been printed since the last opening bracket, whose closing one may send it somewhere.
    printed: Vec<String>,
    here_document: Option<HereDocument>,
    long_value: Option<LongValue>,
    /// The script's own name for one of the runner's files.
    alias: Option<(String, Channel)>,
    writes: Vec<Write>,
}

/// Enough of a line to find it in the file.
const LINE_START_CHARS: usize = 120;

pub fn in_script(script: &str, scope: &Scope) -> Vec<Write> {
    let mut reader = Reader {
        variables: Variables::new(scope),
        line: String::new(),
        printed: Vec::new(),
        here_document: None,
        long_value: None,
        alias: None,
        writes: Vec::new(),
    };
    for line in script.replace("\\\n", " ").replace("(\n", "(").lines().map(str::trim) {
        reader.line = line.chars().take(LINE_START_CHARS).collect();
        reader.read_line(&line.to_ascii_lowercase());
    }
    reader.writes
}

impl Reader<'_> {
    fn read_line(&mut self, line: &str) {
        match &self.here_document {
            Some(document) if line == document.delimiter => self.here_document = None,
            Some(document) => {
                let (channel, is_literal) = (document.channel.clone(), !document.expands_variables);
                let line = if is_literal && !line.contains("${{") { line.replace('$', "") } else { line.to_owned() };
                // As a shell's string, so that its first word is not taken for a command.
                let printed = format!("echo \"{line}\"");
                match channel {
                    Some(channel) => self.write(channel, &printed),
                    None => self.printed.push(printed),
                }
            }
            None if line.starts_with('#') || line.starts_with("//") => {}
            None => statements::split(line).into_iter().for_each(|statement| self.read_statement(statement)),
        }
    }

    fn read_statement(&mut self, statement: &str) {
        static KEYWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:(?:then|else|do) +|[\w*|/-]+\) +)"));
        static HERE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:cat|tee)\b[^<]*<<-? *(['"]?)(\w+)"#));
        let statement = KEYWORD.replace(statement.trim(), "");
        let mut statement = &*statement;
        if let Some(inside) = statement.strip_prefix(['{', '(']) {
            self.printed.clear();
            statement = inside.trim_start();
        }
        if self.read_call(statement) {
            return;
        }
        let target = self.target(statement);
        if let Some(found) = HERE.captures(statement) {
            let (_, [quote, delimiter]) = found.extract();
            let channel = target.map(|(channel, _)| channel);
            let (delimiter, expands_variables) = (delimiter.to_owned(), quote.is_empty());
            self.here_document = Some(HereDocument { delimiter, channel, expands_variables });
            return;
        }
        match target {
            Some((channel, _)) if statement.starts_with(['}', ')']) || statement.starts_with("done") => {
                for printed in std::mem::take(&mut self.printed) {
                    self.write(channel.clone(), &printed);
                }
            }
            Some((channel, value)) => self.write(channel, value),
            None => self.read_other(statement),
        }
    }

    fn read_other(&mut self, statement: &str) {
        let assigned = self.variables.run(statement);
        let opened = statement.rsplit_once(" as ").map(|(_, name)| name.trim_end_matches(':'));
        match (assigned.or(opened), runners_file(statement)) {
            (Some(name), Some(channel)) => self.alias = Some((name.to_owned(), channel)),
            (None, _) if ["echo ", "printf ", "cat ", "jq "].iter().any(|start| statement.starts_with(start)) => {
                self.printed.push(statement.to_owned());
            }
            _ => {}
        }
    }

    /// The toolkit's functions, the old commands in the log, and the result of a github-script.
    fn read_call(&mut self, statement: &str) -> bool {
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r#"\.(setoutput|exportvariable)\( *['"`]([\w-]+)['"`] *,(.*)|::(set-output|set-env) name=([\w-]+)::(.*)"#,
                r"|(\.addpath\(|::add-path::)()(.*)|^(return) ()(.*)",
            ))
        });
        let Some(found) = CALL.captures(statement) else { return false };
        let (_, [function, name, value]) = found.extract();
        let (channel, name) = match function {
            "setoutput" | "set-output" => (Channel::Output, Some(name.to_owned())),
            "exportvariable" | "set-env" => (Channel::Variable, Some(name.to_owned())),
            "return" => (Channel::Output, Some("result".to_owned())),
            _ => (Channel::Path, None),
        };
        let mut text = self.variables.text_in(value.trim());
        // It may be the result of an inner function.
        if function == "return" && !self.line.starts_with("return") {
            text = text.map(OutsideText::uncertain);
        }
        let is_constant = !value.contains('$') && (function.starts_with("set-") || is_literal(value));
        let is_fenced = function == "exportvariable";
        self.writes.push(Write { channel, name, text, is_constant, is_fenced, line: self.line.clone() });
        true
    }

    /// Where a statement writes to, and the part of it that gives what is written.
    fn target<'s>(&self, statement: &'s str) -> Option<(Channel, &'s str)> {
        static REDIRECT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?:(?:^|[^=2>-])(>>?)|(\|) *(?:tee|out-file|add-content|set-content)\b)((?:\$\{\{[^}]*\}\}|[^>|()])*)$"#,
            )
        });
        static WRITER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:add-content|tee) |\.write\(|\bprint\(|(?:append|write)file(?:sync)?\("));
        let known = |place: &str| {
            let alias = self
                .alias
                .as_ref()
                .filter(|(name, _)| place.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name));
            runners_file(place).or(alias.map(|(_, channel)| channel.clone()))
        };
        if WRITER.is_match(statement)
            && let Some(channel) = known(statement)
        {
            return Some((channel, statement));
        }
        let found = REDIRECT.captures(statement)?;
        let (sign, place) = (found.get(1).or(found.get(2))?, found.get(3)?.as_str());
        let value = &statement[..sign.start()];
        if let Some(channel) = known(place) {
            return Some((channel, value));
        }
        let path = place.split("<<").next()?.split_whitespace().next_back()?;
        let name = path.trim_matches(['"', '\'']).rsplit('/').next()?.trim_matches(['$', '{', '}']);
        // What is left of a string that has a `>` in it is no file.
        let is_file =
            place.matches('"').count() % 2 == 0 && !matches!(name, "" | "null" | "&2" | "github_step_summary");
        is_file.then(|| (Channel::File(name.to_owned()), value))
    }

    fn write(&mut self, channel: Channel, value: &str) {
        static NAMED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?:^|["'`]|^echo +(?:-\w+ +)?)([a-z_][\w-]*)(=|<<)([^\s"'\\]*)"#));
        let mut text = self.variables.text_in(value);
        if channel == Channel::Path && text.is_none() {
            text = self.variables.foreign_folder_in(value);
        }
        let is_constant = value.starts_with("echo ") && !value.contains(['$', '`', '%']);
        let mut write = Write { channel, name: None, text, is_constant, is_fenced: false, line: self.line.clone() };
        if let Channel::File(name) = &write.channel {
            if let Some(text) = &write.text {
                self.variables.save(name, text.clone());
            }
        } else if let Some(LongValue { name, delimiter }) = &self.long_value {
            (write.name, write.is_fenced) = (Some(name.clone()), is_random(delimiter));
            write.is_constant = false;
            if write.text.is_none() && value.contains(delimiter) {
                self.long_value = None;
            }
        } else if let Some(found) = NAMED.captures(value) {
            let (_, [name, sign, delimiter]) = found.extract();
            write.name = Some(name.to_owned());
            if sign == "<<" {
                (write.is_fenced, write.is_constant) = (is_random(delimiter), false);
                if value.matches(delimiter).count() == 1 {
                    self.long_value = Some(LongValue { name: name.to_owned(), delimiter: delimiter.to_owned() });
                }
            }
        } else if !value.starts_with("cat ") {
            // A name that is computed, or a format that is not known.
            write.text = write.text.map(|text| if value.contains('=') { text.uncertain() } else { text });
        }
        self.writes.push(write);
    }
}

/// The file of the runner's that some code names.
fn runners_file(code: &str) -> Option<Channel> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bgithub[_.](env|path|output)\b"));
    Some(match &NAME.captures(code)?[1] {
        "env" => Channel::Variable,
        "path" => Channel::Path,
        _ => Channel::Output,
    })
}

/// A delimiter that the script computes.
fn is_random(delimiter: &str) -> bool {
    delimiter.is_empty() || delimiter.contains(['$', '{', '%'])
}

/// Whether the rest of a call is one plain string or truth value.
fn is_literal(argument: &str) -> bool {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^ *('[^']*'|"[^"]*"|true|false|\d+) *\)?$"#));
    LITERAL.is_match(argument)
}
