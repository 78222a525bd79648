//! A shell script as a flat list of its commands, as they are written. Nothing is evaluated.

use super::{Analysis, Node};
use crate::common::rules::language::Language;

/// The tracer asks on an ordinary stack.
const MAX_DEPTH: usize = 200;

pub struct SimpleCommand {
    pub joint: Joint,
    /// Without their quotes. A word that starts with another command is left out, and that command comes next.
    pub words: Vec<String>,
    /// The file that its output is sent to.
    pub output: Option<String>,
}

/// What joins a command to the one before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Joint {
    Pipe,
    /// It stands in `$(...)`, `<(...)` or backticks.
    Substitution,
    Sequence,
}

struct Outline {
    commands: Vec<SimpleCommand>,
    next_joint: Joint,
}

pub fn simple_commands(script: &str) -> Vec<SimpleCommand> {
    let mut outline = Outline { commands: Vec::new(), next_joint: Joint::Sequence };
    Analysis::default().parse(Language::Shell, script, |_, root| outline.visit(root, 0));
    outline.commands
}

impl Outline {
    fn visit(&mut self, node: &Node, depth: usize) {
        if depth > MAX_DEPTH {
            return;
        }
        match &*node.kind() {
            "|" | "|&" => self.next_joint = Joint::Pipe,
            "command_substitution" | "process_substitution" => self.next_joint = Joint::Substitution,
            "command" => {
                let is_word = |child: &Node| !child.kind().ends_with("_redirect") && !starts_with_command(child);
                let words = node.named_children().filter(is_word).map(|word| unquoted(&word)).collect();
                let joint = std::mem::replace(&mut self.next_joint, Joint::Sequence);
                self.commands.push(SimpleCommand { joint, words, output: None });
            }
            // A shell may be given it as its script, and has then started the download from there.
            "heredoc_body" => {
                return Analysis::default()
                    .parse(Language::Shell, &node.text(), |_, root| self.visit(root, depth + MAX_DEPTH / 4));
            }
            "file_redirect" if node.text().trim_start_matches(['1', '&']).starts_with('>') => {
                if let Some(command) = self.commands.last_mut() {
                    command.output = node.field("destination").map(|file| unquoted(&file));
                }
            }
            _ => {}
        }
        for child in node.children() {
            self.visit(&child, depth + 1);
        }
    }
}

/// A download's address may be computed, as in `https://host/$(uname)`, and is then still one of its words.
fn starts_with_command(word: &Node) -> bool {
    ["`", "$(", "<("].iter().any(|start| word.text().trim_start_matches('"').starts_with(start))
}

fn unquoted(word: &Node) -> String {
    word.text().replace(['"', '\''], "")
}
