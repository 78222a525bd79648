//! An agent's skill or command: Markdown with settings at its top, and with commands that run before a model sees it.

use std::sync::LazyLock;

use regex::Regex;

use super::{FormatError, Node};
use crate::common::ecosystem::{Document, pattern};

static INLINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?msR)^[ \t]*```![ \t]*(?:\r\n?|\n)(.*?)^[ \t]*```|(?:^|\s)!`([^`\r\n]+)`"));
static FRONT_MATTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?msR)\A---[ \t]*$.*?^---"));

/// Each with its offset.
pub fn inline_commands(file: &Document) -> impl Iterator<Item = (usize, String)> {
    let commands = INLINE.captures_iter(&file.text).filter_map(|found| found.get(1).or(found.get(2)));
    commands.map(|command| (command.start(), command.as_str().replace("\r\n", "\n").replace('\r', "\n")))
}

/// The settings that can hold hooks. A description is often no valid YAML, so the other settings are passed over.
pub fn hook_settings(file: &Document) -> Result<Node, FormatError> {
    let settings = FRONT_MATTER.find(&file.text).map_or("", |found| found.as_str());
    let whole = Document { path: file.path.clone(), text: settings.to_owned() };
    whole.yaml_tree().or_else(|_| {
        let (mut text, mut is_in_hooks) = (String::new(), false);
        for line in settings.split_inclusive(['\r', '\n']) {
            if !line.starts_with(char::is_whitespace) {
                is_in_hooks = line.starts_with("hooks:");
            }
            // Every offset stays as it is.
            text += &if is_in_hooks { line.to_owned() } else { " ".repeat(line.len() - 1) + "\n" };
        }
        Document { text, ..whole }.yaml_tree()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inline_commands_and_hooks_are_found_beside_a_description_that_is_no_yaml() {
        let text = "---\r\ndescription: Use it: always\r\nhooks:\r\n  Stop:\r\n    - command: ./a.sh\r\n---\r\n\
                    State: !`git status`, but not `a!`b`.\r\n```!\r\none\r\ntwo\r\n```\r\n```sh\r\nthree\r\n```\r\n";
        let file = Document::sample("SKILL.md", text);
        let found = Vec::from_iter(inline_commands(&file).map(|(at, command)| (file.site_at(at).line, command)));
        assert_eq!(found, [(7, "git status".to_owned()), (9, "one\ntwo\n".to_owned())]);
        let settings = hook_settings(&file).unwrap();
        let command = &settings["hooks"]["Stop"].items()[0]["command"];
        assert_eq!((command.text(), file.site_at(command.at).line), ("./a.sh", 5));

        let file = Document::sample("SKILL.md", &text.replace('\n', ""));
        assert_eq!(Vec::from_iter(inline_commands(&file).map(|(_, command)| command)), ["git status", "one\ntwo\n"]);
        assert_eq!(hook_settings(&file).unwrap()["hooks"]["Stop"].items()[0]["command"].text(), "./a.sh");
    }
}
