//! Applies every rule to one file.

use super::flow::{Analysis, Code, Ends, Roles};
use super::reading::{Reading, static_match};
use super::signs::PlacedSign;
use super::tree::{Standing, Tree};
use super::{across, auto, capabilities, classes, content, hooks, recipes, unicode, workflow};
use crate::common::domain::{Capability, StaticMatch, TreePath, UnreadFile, find_secret};
use crate::common::ecosystem::github::is_action_file;
use crate::common::ecosystem::places::upwards;
use crate::common::ecosystem::{Document, join, split};
use crate::common::rules::inputs::InputRules;
use crate::common::rules::language::Language;
use crate::common::rules::text::SpelledAt;
use crate::common::rules::{RuleId, sources, text};
use crate::hands::files;
use crate::hands::formats::FormatError;

/// Enough to tell what a file is.
const START: u64 = 4096;

impl Reading {
    pub fn read(&mut self, tree: &Tree, path: &str) {
        self.files += 1;
        if let Err(why) = self.apply_rules(tree, path) {
            self.unparsed.push(format!("{path} ({why})"));
        }
    }

    fn apply_rules(&mut self, tree: &Tree, path: &str) -> Result<(), FormatError> {
        let start = files::head(tree.place(path).ok_or_else(|| FormatError::invalid("it is gone"))?, START)?;
        let language = Language::of(path, &start);
        let is_shipped = !tree.is_incidental(path);
        if tree.standing != Standing::Dependency {
            self.unread.extend(unread(tree, path, &start));
        }
        for capability in classes::capabilities(tree, path, &start) {
            self.capabilities.add(tree, path, capability, None);
        }
        if is_shipped && (start.starts_with(b"\0asm") || split(path).1 == "binding.gyp") {
            self.capabilities.add(tree, path, Capability::NativeCode, None);
        }
        if let Some(format) =
            content::executable_format(&start).or(is_bytecode(tree, path).then_some("Python bytecode"))
        {
            self.executables.push((path.to_owned(), format));
            return Ok(());
        }
        let is_settings = tree.is_own(path);
        let is_used_action = tree.is_action() && is_shipped && is_action_file(path) && !path.starts_with(".github/");
        let is_workflow = (is_settings && workflow::is_one(path)) || is_used_action;
        let runs_itself = is_settings && auto::is_one(path);
        // One odd byte in a comment does not keep code from running. A `.pth` may also be a model's weights.
        let must_be_text =
            is_workflow || runs_itself || (language.is_some() && !["pth", "ts"].contains(&&*content::ending(path)));
        if !content::is_text(&start) && !must_be_text && !start.starts_with(b"//") && !start.starts_with(b"/*") {
            return Ok(());
        }
        let file = if start.len() < usize::try_from(START).unwrap_or(0) {
            Document { path: path.to_owned(), text: crate::common::domain::decode_text(&start) }
        } else {
            tree.document(path)?
        };
        if !tree.is_echo(path) {
            self.read_text(tree, &file, language);
        }
        self.hooks.extend(hooks::declared(tree, &file));
        if is_shipped && hooks::has_hooks(tree, &file) {
            self.capabilities.add(tree, path, Capability::Hooks, None);
        }
        if split(path).1 == "package.json" || split(path).1 == "binding.gyp" {
            auto::install_hooks(tree, &file, self);
        }
        if !across::hook_commands(tree, &file).is_empty() || recipes::may_hide_code(tree, &file) {
            self.manifests.push(path.to_owned());
        }
        match (is_workflow, runs_itself) {
            (true, _) => workflow::read(tree, &file, self),
            (_, true) => auto::read(tree, &file, self),
            _ => Ok(()),
        }
    }

    fn read_text(&mut self, tree: &Tree, file: &Document, mut language: Option<Language>) {
        let Document { path, text } = file;
        if content::is_media(path) {
            language = content::guess_language(text);
            let at = text.len() - text.trim_start().len();
            self.static_matches.extend(language.map(|_| static_match(RuleId::CodeDisguisedFile, file, at)));
        }
        let (searched, is_code) = (text::search(text), language.is_some() || content::is_other_code(path));
        self.static_matches.extend(searched.signs(language.is_some()).map(|(rule, at)| static_match(rule, file, at)));
        if !text.is_ascii() {
            let hidden = unicode::hidden_text(text);
            self.static_matches.extend(
                hidden.map(|(at, message)| StaticMatch::new(RuleId::CodeHiddenText, file.site_at(at)).showing(message)),
            );
            let deceptive = is_code.then(|| unicode::deceptive_code(text)).flatten();
            self.static_matches.extend(deceptive.map(|at| static_match(RuleId::CodeDeceptiveUnicode, file, at)));
        }
        // A dependency's secrets are not its user's to revoke.
        if let Some((kind, at)) = (!tree.is_carried(path)).then(|| find_secret(text)).flatten() {
            // The line of a key's body would show the body.
            let at = if kind == "private key" { text[..at].rfind("-----BEGIN").unwrap_or(0) } else { at };
            let in_test_module = text[..at].contains("#[cfg(test)]");
            let found = StaticMatch::new(RuleId::CodeCommittedSecret, file.site_at(at)).showing(kind);
            self.static_matches.push(StaticMatch { incidental: in_test_module, ..found });
        }
        let Some(language) = language else { return };
        if !tree.is_incidental(path) && !path.ends_with(".d.ts") {
            let lacking = |capability| self.capabilities.lacks(tree, path, capability);
            for (capability, at) in capabilities::in_code(language, text, &searched, &lacking) {
                self.capabilities.add(tree, path, capability, Some(file.site_at(at).line));
            }
        }
        let roles = Roles::of(language, text);
        if !path.ends_with(".d.ts") {
            let ends = Ends::of(&roles, text, &searched);
            let takes_input = !tree.is_carried(path) && InputRules::may_start_in(language, text);
            self.code.insert(path.clone(), Code { language, ends, size: text.len(), takes_input });
            for SpelledAt { sign, spelling, at } in searched.spelled_signs() {
                self.signs.push(PlacedSign { sign, path: path.clone(), at, subject: spelling });
            }
        }
        if let Some(analysis) = Analysis::of_file_with(&roles, language, text, searched.may_name_credentials()) {
            self.parsed += 1;
            self.note_flows(&analysis, |rule, at| static_match(rule, file, at));
            if analysis.is_partial {
                self.unparsed.push(format!("{path} (it is nested too deeply)"));
            }
        }
    }
}

/// Bytecode beside no source is all that Python will load.
fn is_bytecode(tree: &Tree, path: &str) -> bool {
    path.strip_suffix(".pyc").is_some_and(|stem| !path.contains("__pycache__/") && !tree.has(&format!("{stem}.py")))
}

/// Describes a file whose code no syntax rule reads.
fn unread(tree: &Tree, path: &str, start: &[u8]) -> Option<UnreadFile> {
    let (folder, name) = split(path);
    let kind = sources::kind_of(name, start)?;
    let lies_above = |name: &String| upwards(folder).any(|outer| join(outer, name).is_some_and(|it| tree.has(&it)));
    let builders = kind.built_by.iter().filter(|builder| builder.with.as_ref().is_none_or(lies_above));
    Some(UnreadFile {
        path: TreePath::new(path),
        is_archive: kind.archive,
        is_aside: tree.is_incidental(path) || tree.is_carried(path),
        built_by: builders.map(|builder| builder.ecosystem).collect(),
    })
}
