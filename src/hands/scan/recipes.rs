//! Follows the shell commands in a makefile, as far as they can be known without running make.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

use super::flow::{Analysis, FoundSign, Package};
use super::reading::{Reading, static_match};
use super::signs::PlacedSign;
use super::tree::Tree;
use crate::common::domain::CodeSign;
use crate::common::ecosystem::{Document, pattern, split};
use crate::common::rules::RuleId;
use crate::common::rules::language::{Language, Role};
use crate::hands::formats::c::MAKEFILES;

/// A longer variable is a list of files, and stays unknown. With the next limit, this bounds a command's length.
const MAX_VALUE: usize = 256;
const MAX_EXPANDED_LINE: usize = 16 << 10;

struct Command {
    /// The offset of its first line.
    at: usize,
    script: String,
}

/// The variables so far, with `@`, `<` and `^` for the rule in hand.
#[derive(Default)]
struct Variables(HashMap<String, String>);

pub fn is_makefile(path: &str) -> bool {
    let name = split(path).1;
    let stem = name.strip_suffix(".am").or(name.strip_suffix(".in")).unwrap_or(name);
    MAKEFILES.contains(&stem) || name.ends_with(".mk")
}

/// Whether a file is one of the project's makefiles, and decodes something.
pub fn may_hide_code(tree: &Tree, file: &Document) -> bool {
    let is_own = tree.is_own(&file.path) && !tree.is_incidental(&file.path);
    let decodes = |command: Command| Language::Shell.vocabulary().prefilter(&command.script)(Role::Decode);
    is_own && is_makefile(&file.path) && commands(&file.text).any(decodes)
}

/// Only what a makefile hides counts. In plain words, its chores install tools, upload releases and delete folders.
pub fn follow(package: &Arc<Package>, makefile: &Document, reading: &mut Reading) {
    let Some(file) = package.at(&makefile.path) else { return };
    let (mut analysis, mut first_run) = (Analysis::following(package.clone()), None);
    for Command { at, script } in commands(&makefile.text).take_while(|_| !package.is_late()) {
        analysis.follow_script(file, Language::Shell, &script);
        for FoundSign { sign, subject, .. } in analysis.trail.signs.drain(..) {
            if matches!(sign, CodeSign::HiddenCodeRun | CodeSign::TestDataRun | CodeSign::HiddenAttack) {
                reading.signs.push(PlacedSign { sign, path: makefile.path.clone(), at, subject });
            }
            if matches!(sign, CodeSign::HiddenCodeRun | CodeSign::TestDataRun) {
                first_run.get_or_insert(at);
            }
        }
    }
    if !analysis.trail.cut_short.is_empty() {
        reading.unparsed.push(format!("{} (not all of its recipes were followed)", makefile.path));
    }
    reading.static_matches.extend(first_run.map(|at| static_match(RuleId::CodeDecodeAndExecute, makefile, at)));
}

/// Each line of a recipe, and each use of the `shell` function. Both branches of a condition count.
fn commands(makefile: &str) -> impl Iterator<Item = Command> {
    let mut variables = Variables::default();
    logical_lines(makefile).filter_map(move |(at, line)| Some(Command { at, script: variables.read(&line)? }))
}

/// Each with its offset, and with its continuations joined to it.
fn logical_lines(text: &str) -> impl Iterator<Item = (usize, String)> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\\\r?\n|[^\n])+"));
    LINE.find_iter(text).map(|line| (line.start(), line.as_str().replace('\r', "").replace("\\\n", " ")))
}

impl Variables {
    /// Notes what a line defines, and gives what it runs.
    fn read(&mut self, line: &str) -> Option<String> {
        static ASSIGNMENT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^ *(?:(?:export|override) +)?(\w+)\s*(:{0,2}|[?+!])=\s*(.*)$"));
        if let Some(recipe) = line.strip_prefix('\t') {
            return Some(self.script_of(recipe));
        } else if line.trim_start().starts_with('#') {
            return None;
        }
        if let Some(assignment) = ASSIGNMENT.captures(line) {
            let value = self.expanded(&assignment[3]);
            match &assignment[2] {
                "!" => return Some(value),
                "+" => {}
                _ => self.define(&assignment[1], value.trim()),
            }
        } else if let Some((targets, rest)) = line.split_once(':') {
            let (prerequisites, recipe) = rest.split_once(';').unwrap_or((rest, ""));
            let (targets, prerequisites) = (self.expanded(targets), self.expanded(prerequisites));
            self.define("@", targets.split_whitespace().next().unwrap_or_default());
            self.define("<", prerequisites.split_whitespace().next().unwrap_or_default());
            self.define("^", prerequisites.trim());
            if !recipe.is_empty() {
                return Some(self.script_of(recipe));
            }
        }
        line.find("$(shell ").map(|start| format!("echo {}", self.expanded(&line[start..])))
    }

    /// A line of a recipe, without the marks that are meant for make.
    fn script_of(&self, recipe: &str) -> String {
        self.expanded(recipe).trim_start_matches(['@', '-', '+', ' ', '\t']).to_owned()
    }

    fn define(&mut self, name: &str, value: &str) {
        if value.len() <= MAX_VALUE {
            self.0.insert(name.to_owned(), value.to_owned());
        } else {
            self.0.remove(name);
        }
    }

    /// In the shell's spelling. A variable that is not known becomes one of the shell's.
    fn expanded(&self, text: &str) -> String {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(?:(\$)|(\(shell )|([@<^])|[({](\w+)[)}])"));
        let replacement = |reference: &Captures| match reference.get(3).or(reference.get(4)).map(|name| name.as_str()) {
            Some(name) => match self.0.get(name) {
                Some(value) if text.len() <= MAX_EXPANDED_LINE => value.clone(),
                _ => format!("${{{name}}}"),
            },
            None if reference.get(1).is_some() => "$".to_owned(),
            None => "$(".to_owned(),
        };
        REFERENCE.replace_all(text, replacement).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scripts(makefile: &str) -> Vec<String> {
        commands(makefile).map(|command| command.script).collect()
    }

    #[test]
    fn a_recipe_is_given_with_the_variables_that_are_known() {
        let makefile =
            "XZ ?= xz\nOPEN := $(XZ) -dc\n# a: b; c\nout.sh: in.xz more\n\t@$(OPEN) $< \\\n> $@ $$HOME $(CC)\n";
        assert_eq!(scripts(makefile), ["xz -dc in.xz  > out.sh $HOME ${CC}"]);
        assert_eq!(scripts(&makefile.replace('\n', "\r\n")), scripts(makefile));
        assert_eq!(commands(makefile).next().map(|command| command.at), makefile.find('\t'));
    }

    #[test]
    fn commands_outside_recipes_are_given_too() {
        let makefile = "A := $(shell one | sh)\nB != two\n$(shell three)\nall: a; -four $^\n";
        assert_eq!(scripts(makefile), ["echo $(one | sh)", "two", "echo $(three)", "four a"]);
    }

    #[test]
    fn a_variable_that_doubles_stays_small() {
        let makefile = format!("A = ab\n{}a:\n\t$(A)\n", "A := $(A)$(A)\n".repeat(100));
        assert!(scripts(&makefile)[0].len() <= MAX_VALUE);
    }
}
