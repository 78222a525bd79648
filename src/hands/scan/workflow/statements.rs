//! Follows an outsider's text through a script's variables, one statement at a time.
//!
//! A step may be written in a shell, PowerShell, JavaScript or Python, and often in two of them. So this goes by the
//! spellings that they share, and whatever it does not understand makes a text uncertain.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::expression;
use super::outsiders::{OutsideText, Scope};
use crate::common::ecosystem::pattern;
use crate::common::rules::workflow::LISTS;

/// Splits a line at each `;`, `&&` and `||` that stands outside quotes, round brackets and expressions.
pub fn split(line: &str) -> Vec<&str> {
    let (mut statements, mut start, mut depth, mut quote) = (Vec::new(), 0, 0usize, None);
    for (at, c) in line.char_indices() {
        let rest = &line[at..];
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(c),
            (None, _) if rest.starts_with("${{") || (c == '(' && at > 0) => depth += 1,
            (None, _) if rest.starts_with("}}") || c == ')' => depth = depth.saturating_sub(1),
            (None, _)
                if depth == 0 && at >= start && (c == ';' || rest.starts_with("&&") || rest.starts_with("||")) =>
            {
                statements.push(&line[start..at]);
                start = at + if c == ';' { 1 } else { 2 };
            }
            (None, _) => {}
        }
    }
    statements.push(&line[start..]);
    statements
}

/// What a script's own variables and files hold. All names and statements are in lower case.
pub struct Variables<'a> {
    scope: &'a Scope,
    /// Those that are named with a `$`. `None` hides a variable of the step's.
    shell: HashMap<String, Option<OutsideText>>,
    /// Those of JavaScript and Python, which are bare words.
    bare: HashMap<String, OutsideText>,
    files: HashMap<String, OutsideText>,
}

impl<'a> Variables<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        Self { scope, shell: HashMap::new(), bare: HashMap::new(), files: HashMap::new() }
    }

    /// Takes in an assignment or a check. Returns the name that is assigned to.
    pub fn run<'s>(&mut self, statement: &'s str) -> Option<&'s str> {
        static SHELL: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?s)^(?:(?:export|local|readonly|declare) +(?:-\w+ +)?)?(\w+)(\+?)=(.*)|^\$(?:env:)?(\w+) *(\+?)=(.*)",
            )
        });
        static BARE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?s)^(?:(?:const|let|var) +(\w+) *|(\w+) +)=([^=].*)"));
        if let Some(found) = SHELL.captures(statement) {
            let (_, [name, plus, value]) = found.extract();
            let earlier = if plus.is_empty() { None } else { self.variable(name) };
            let text = OutsideText::worst(earlier.into_iter().chain(self.text_in(value)));
            self.shell.insert(name.to_owned(), text);
            return Some(name);
        }
        if let Some(found) = BARE.captures(statement) {
            let (_, [name, value]) = found.extract();
            match self.text_in(value) {
                Some(text) => self.bare.insert(name.to_owned(), text),
                None => self.bare.remove(name),
            };
            return Some(name);
        }
        self.take_apart(statement);
        self.read_lines(statement);
        if LISTS.checks_text.is_match(statement) {
            self.note_check(statement);
        }
        None
    }

    /// As in `const { title, body } = context.payload.issue`.
    fn take_apart(&mut self, statement: &str) {
        static MEMBERS: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:const|let|var) *\{([a-z0-9_, ]{1,200})\} *= *([a-z0-9_.?]{1,200})$"));
        let Some(found) = MEMBERS.captures(statement) else { return };
        let (_, [names, whole]) = found.extract();
        for name in names.split(',').map(str::trim) {
            if let Some(text) = self.text_in(&format!("{whole}.{name}")) {
                self.bare.insert(name.to_owned(), text);
            }
        }
    }

    /// A loop's `read` may get its input only at the loop's end, so any foreign file may be what it reads.
    fn read_lines(&mut self, statement: &str) {
        static READ: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:^|while +(?:ifs=\S* +)?)read +(?:-\w+ +)*([\w ]+)"));
        let Some(found) = READ.captures(statement) else { return };
        let foreign = self.scope.foreign_files.as_ref().map(|files| files.text.clone());
        let text = self.text_in(statement).or(foreign).map(OutsideText::uncertain);
        for name in found[1].split_whitespace() {
            self.shell.insert(name.to_owned(), text.clone());
        }
    }

    /// The fork's files, if some code names their folder.
    pub fn foreign_folder_in(&self, code: &str) -> Option<OutsideText> {
        let foreign = self.scope.foreign_files.as_ref()?;
        let is_named = match foreign.folder.as_str() {
            "" => ["$pwd", "$(pwd)", "workspace", "./"].iter().any(|here| code.contains(here)),
            folder => code.contains(folder),
        };
        is_named.then(|| foreign.text.clone().uncertain())
    }

    pub fn save(&mut self, file: &str, text: OutsideText) {
        self.files.insert(file.to_owned(), text);
    }

    /// What a statement, or the value of an assignment, can give.
    pub fn text_in(&self, code: &str) -> Option<OutsideText> {
        // A shell's test and a negation give a truth value, whatever they look at.
        static TRUTH_VALUE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"\[\[ .*? \]\]|\[ (?:-[a-z] |"\$).*? \]|(?:^|[(,]) *!+[a-zA-Z][\w.?]*"#));
        if LISTS.cleans_text.is_match(code) {
            return None;
        }
        let code = &*TRUTH_VALUE.replace_all(code, " ");
        let mut texts: Vec<OutsideText> =
            expression::all_in(code).filter_map(|written| self.scope.text_of(written)).collect();
        texts.extend(variables_in(code).filter_map(|name| self.variable(name)));
        texts.extend(bare_words(code).iter().filter_map(|word| self.bare.get(word)).cloned());
        texts.extend(self.event_fields(code));
        texts.extend(self.read_files(code));
        if LISTS.fetches_text.is_match(code) {
            texts.push(OutsideText::fetched("an issue or a pull request that the script looks up"));
        }
        let mut text = OutsideText::worst(texts)?;
        text.is_certain &= only_passes_on(code);
        text.has_lines &= !LISTS.keeps_one_line.is_match(code);
        Some(text)
    }

    fn variable(&self, name: &str) -> Option<OutsideText> {
        match self.shell.get(name) {
            Some(own) => own.clone(),
            None => self.scope.value(&format!("env.{name}")),
        }
    }

    /// The script may end, or take another branch, if the check fails.
    fn note_check(&mut self, statement: &str) {
        let is_narrow = LISTS.narrow_check.is_match(statement);
        for name in variables_in(statement) {
            let text = if is_narrow { None } else { self.variable(name).map(OutsideText::uncertain) };
            self.shell.insert(name.to_owned(), text);
        }
        for word in bare_words(statement) {
            if let Some(text) = self.bare.remove(&word)
                && !is_narrow
            {
                self.bare.insert(word, text.uncertain());
            }
        }
    }

    /// The fields that it reads from github-script's payload, or from the event's file.
    fn event_fields(&self, code: &str) -> Vec<OutsideText> {
        static PAYLOAD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bpayload((?:\??\.\w+\b)+)(\(?)"));
        static FILTER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[\s'"]((?:\.\w+)+)(\(?)"#));
        let paths = if code.contains("github_event_path") { &FILTER } else { &PAYLOAD };
        let field = |found: regex::Captures| {
            let (_, [path, bracket]) = found.extract();
            let without_method = if bracket.is_empty() { path } else { path.rsplit_once('.')?.0 };
            self.scope.event_field(&format!("github.event{}", without_method.replace('?', "")))
        };
        paths.captures_iter(code).filter_map(field).collect()
    }

    fn read_files(&self, code: &str) -> Option<OutsideText> {
        if !LISTS.reads_file.is_match(code) || LISTS.runners_file.is_match(code) {
            return None;
        }
        let mut words = code.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        let written = words.find_map(|word| self.files.get(word)).cloned().or(self.scope.file_named_in(code));
        if written.is_some() {
            return written;
        }
        let foreign = self.scope.foreign_files.as_ref()?;
        let is_among_them = match foreign.folder.as_str() {
            "" => !self.scope.has_checkout,
            folder => code.contains(folder),
        };
        Some(if is_among_them { foreign.text.clone() } else { foreign.text.clone().uncertain() })
    }
}

/// The variables of the environment or of a shell that some code names.
pub fn variables_in(code: &str) -> impl Iterator<Item = &str> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"\$\{?(?:env:)?(\w+)|%(\w\w+)%|(?:\benv[.\[]|environ\[|environ\.get\(|getenv\(|printenv )['"]?(\w+)"#)
    });
    VARIABLE.captures_iter(code).map(|found| found.extract::<1>().1[0])
}

/// The words that can be variables of JavaScript or Python: outside plain strings, and neither members nor keys.
fn bare_words(code: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"'[^'{]*'|"[^"{]*"|\.?\w+[=:]?"#));
    let is_variable = |word: &&str| !word.starts_with(['\'', '"', '.']) && !word.ends_with(['=', ':']);
    WORD.find_iter(code).map(|found| found.as_str()).filter(is_variable).map(String::from).collect()
}

/// Whether every command and function in some code hands its input on as it is.
fn only_passes_on(code: &str) -> bool {
    static CALLED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:\$\(|=`|\|) *([a-z./][\w./-]*(?: -r\b)?)|^ *([a-z./][\w./-]*(?: -r)?) +[^ +]|(\w+)\(|\$\{\w+(/)")
    });
    CALLED.captures_iter(&expression::blanked(code).replace("||", "+")).all(|found| {
        let (_, [name]) = found.extract();
        LISTS.passes_text_on.iter().any(|known| known == name)
    })
}
