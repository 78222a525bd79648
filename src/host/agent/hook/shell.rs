//! A shell line as the simple commands that it would run, in their order. Nothing is expanded or evaluated.
#![expect(
    clippy::disallowed_types,
    reason = "the line is the user's own agent's, which is about to run it on this machine, and a cell would take too long"
)]

use tree_sitter::{Node, Parser};

const MAX_DEPTH: usize = 500;

#[derive(Clone, Debug, Default)]
pub struct Word {
    /// Without its quotes. An expansion stays as it was written.
    pub text: String,
    /// The shell would put something else in its place.
    pub is_computed: bool,
}

#[derive(Debug, Default)]
pub struct Command {
    /// With the assignments that come before the program.
    pub words: Vec<Word>,
    /// Its standard input, where the line spells that out.
    pub input: Option<String>,
}

#[derive(Debug)]
pub enum Event {
    Run(Command),
    /// A redirection writes to this file.
    Write(Word),
    EnterSubshell,
    LeaveSubshell,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { text: text.into(), is_computed: false }
    }

    pub fn computed() -> Self {
        Self { text: "$_".into(), is_computed: true }
    }
}

/// `None` if the line is not valid shell, or is nested too deeply.
pub fn parse(line: &str) -> Option<Vec<Event>> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let tree = parser.parse(line, None).filter(|tree| !tree.root_node().has_error())?;
    let mut walk = Walk { line, events: Vec::new() };
    walk.visit(tree.root_node(), 0)?;
    Some(walk.events)
}

struct Walk<'a> {
    line: &'a str,
    events: Vec<Event>,
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

impl Walk<'_> {
    fn text(&self, node: Node) -> &str {
        self.line.get(node.byte_range()).unwrap_or_default()
    }

    fn visit(&mut self, node: Node, depth: usize) -> Option<()> {
        let depth = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
        let is_subshell = matches!(node.kind(), "subshell" | "command_substitution" | "process_substitution");
        if is_subshell {
            self.events.push(Event::EnterSubshell);
        }
        // What is substituted runs before the command that it is a part of.
        let mut last_command = None;
        for child in children(node) {
            let is_redirection = child.kind().ends_with("_redirect");
            if is_redirection && node.kind() == "redirected_statement" {
                last_command = last_command.or_else(|| self.last_command());
                self.redirect(child, last_command);
            }
            let piped = if node.kind() == "pipeline" { self.printed_by_last_command(node, child) } else { None };
            self.visit(child, depth)?;
            if let (Some(text), Some(Event::Run(command))) = (piped, self.events.last_mut()) {
                command.input.get_or_insert(text);
            }
        }
        match node.kind() {
            "command" | "declaration_command" => self.command(node),
            "variable_assignment" if node.parent().is_some_and(|it| !it.kind().ends_with("command")) => {
                self.events.push(Event::Run(Command { words: vec![self.word(node)], input: None }));
            }
            _ if is_subshell => self.events.push(Event::LeaveSubshell),
            _ => {}
        }
        Some(())
    }

    fn command(&mut self, node: Node) {
        let (redirections, parts): (Vec<_>, Vec<_>) =
            children(node).into_iter().partition(|part| part.kind().ends_with("_redirect"));
        let (mut words, mut end) = (Vec::<Word>::new(), 0);
        for part in parts.into_iter().filter(|part| part.kind() != "comment") {
            let word = self.word(part);
            // The grammar takes an escaped line break for a space.
            match words.last_mut() {
                Some(last) if self.line.get(end..part.start_byte()) == Some("\\\n") => {
                    last.text += &word.text;
                    last.is_computed |= word.is_computed;
                }
                _ => words.push(word),
            }
            end = part.end_byte();
        }
        if node.kind() == "declaration_command" {
            words.retain(|word| word.text.contains('='));
        }
        self.events.push(Event::Run(Command { words, input: None }));
        let at = self.last_command();
        redirections.into_iter().for_each(|redirection| self.redirect(redirection, at));
    }

    fn last_command(&self) -> Option<usize> {
        self.events.iter().rposition(|event| matches!(event, Event::Run(_)))
    }

    /// Applies a redirection to the command at that place among the events.
    fn redirect(&mut self, node: Node, command: Option<usize>) {
        let field = |name| Vec::from_iter(node.children_by_field_name(name, &mut node.walk()).map(|it| self.word(it)));
        let (mut destinations, mut further) = (field("destination").into_iter(), field("argument"));
        let file = destinations.next();
        // The grammar counts the words after a redirection as its own.
        further.extend(destinations);
        let input = match node.kind() {
            "herestring_redirect" => children(node).last().map(|text| self.word(*text).text),
            _ => children(node).into_iter().find(|it| it.kind() == "heredoc_body").map(|it| self.text(it).to_owned()),
        };
        if let Some(Event::Run(command)) = command.and_then(|at| self.events.get_mut(at)) {
            command.words.extend(further);
            command.input = input.or(command.input.take());
        }
        let writes = node.children(&mut node.walk()).any(|it| matches!(it.kind(), ">" | ">>" | "&>" | "&>>" | ">|"));
        if let Some(file) = file.filter(|_| writes) {
            self.events.push(Event::Write(file));
        }
        for inner in children(node).into_iter().filter(|it| it.kind() == "file_redirect") {
            self.redirect(inner, command);
        }
    }

    /// What the pipeline's earlier stage sends to this one, if the line spells that out.
    fn printed_by_last_command(&self, pipeline: Node, stage: Node) -> Option<String> {
        let is_first = pipeline.start_byte() == stage.start_byte();
        let Event::Run(Command { words, input }) = &self.events[self.last_command().filter(|_| !is_first)?] else {
            return None;
        };
        match words.first()?.text.as_str() {
            "echo" | "printf" => {
                let texts =
                    words[1..].iter().map(|word| word.text.as_str()).skip_while(|text| text.starts_with(['-', '%']));
                Some(Vec::from_iter(texts).join(" ").replace("\\n", "\n"))
            }
            _ => input.clone(),
        }
    }

    fn word(&self, node: Node) -> Word {
        let mut word = Word::default();
        self.append(node, &mut word);
        if self.text(node).split('/').next() == Some("~")
            && let Some(home) = std::env::home_dir()
        {
            word.text.replace_range(..1, &home.to_string_lossy());
        }
        word
    }

    fn append(&self, node: Node, word: &mut Word) {
        let text = self.text(node);
        match node.kind() {
            "word" | "number" | "variable_name" | "=" | "==" => {
                // In a version, such as `1.*`, a star finds no file and so stays.
                let before_version = text.split(['@', '=']).next().unwrap_or_default();
                let is_in_version = word.text.contains(['@', '=']) || text.starts_with('@') && text.contains("@*");
                word.is_computed |= text.contains('{') || (before_version.contains(['*', '?']) && !is_in_version);
                word.text += &unescaped(text, |_| true);
            }
            "raw_string" => word.text += text.get(1..text.len().saturating_sub(1)).unwrap_or_default(),
            "ansi_c_string" if !text.contains('\\') => word.text += text.trim_start_matches('$').trim_matches('\''),
            "string" => {
                word.is_computed |= children(node).iter().any(|part| part.kind() != "string_content");
                let inner = text.get(1..text.len().saturating_sub(1)).unwrap_or_default();
                word.text += &unescaped(inner, |c| "\"\\$`\n".contains(c));
            }
            "concatenation" | "command_name" | "variable_assignment" => {
                node.children(&mut node.walk()).for_each(|part| self.append(part, word));
            }
            _ => {
                word.is_computed = true;
                word.text += text;
            }
        }
    }
}

fn unescaped(text: &str, is_special: fn(char) -> bool) -> String {
    let (mut plain, mut letters) = (String::new(), text.chars().peekable());
    while let Some(letter) = letters.next() {
        match letters.next_if(|next| letter == '\\' && is_special(*next)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(letter)),
        }
    }
    plain
}
