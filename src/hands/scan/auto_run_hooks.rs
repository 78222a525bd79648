//! The auto-run hooks that a probe starts, each as a line for a shell.

use std::path::Path;

use super::auto;
use super::commands::{
    Command, {self},
};
use super::reading::Reading;
use super::tree::{Standing, Tree};
use crate::common::domain::{Site, TreePath};
use crate::common::ecosystem::{Document, split};
use crate::common::rules::auto::Kind;
use crate::common::rules::language::Language;
use crate::common::wire::PROJECT;

/// An agent's plug-in keeps its parts in folders of these names, and is opened in the folder above them.
const PLUG_IN_FOLDERS: [&str; 4] = ["skills", "hooks", "commands", "agents"];

pub struct AutoRunHook {
    pub site: Site,
    /// The folder that was opened, from the target's top.
    pub folder: String,
    pub line: String,
    /// It sets a development container up.
    pub is_contained: bool,
    kind: Kind,
}

/// Those in these files of the target, with the ones that need least to start first.
pub fn auto_run_hooks(files: &[TreePath]) -> Vec<AutoRunHook> {
    let tree = Tree::read(Path::new(PROJECT), Standing::Project, None, &|_| false);
    let mut all = Vec::new();
    for file in files.iter().filter_map(|path| tree.document(path.text()).ok()) {
        let commands = commands::find(&file, &mut Reading::default()).unwrap_or_default();
        all.extend(commands.iter().filter_map(|command| of(&tree, &file, command)));
    }
    all.sort_by_key(|auto_run_hook| (auto_run_hook.kind != Kind::Open, auto_run_hook.is_contained));
    all
}

pub(super) fn of(tree: &Tree, file: &Document, command: &Command) -> Option<AutoRunHook> {
    let own_code = || auto::own_code(tree, file, &command.text);
    let line = match command.kind {
        _ if command.line.is_empty() || tree.is_incidental(&file.path) => return None,
        _ if is_beside_hooks(&file.path) && command.kind == Kind::Routine => return None,
        Kind::Open | Kind::Use | Kind::Container => command.line.clone(),
        // Without a script of the project's, it is a formatter or a linter, and is not installed here.
        Kind::Routine | Kind::Check if command.text.is_empty() || own_code().is_some() => command.line.clone(),
        Kind::Program | Kind::Plugin => starting(&tree.document(auto::loaded_code(tree, file, command).first()?).ok()?),
        Kind::Routine | Kind::Check | Kind::Override | Kind::Unrestricted => return None,
    };
    let outside_settings = split(&file.path).0.split('/').take_while(|part| !part.starts_with('.'));
    let is_of_plug_in = file.path.ends_with(".md") || file.path.ends_with("hooks/hooks.json");
    let is_part = |part: &&str| is_of_plug_in && PLUG_IN_FOLDERS.contains(part);
    let outside_settings = outside_settings.take_while(|part| !is_part(part));
    let (folder, is_contained) = (outside_settings.collect::<Vec<_>>().join("/"), command.kind == Kind::Container);
    Some(AutoRunHook { site: file.site_at(command.at), folder, line, is_contained, kind: command.kind })
}

/// Whether a file lies in a folder of git's hooks, under a name that git does not run.
fn is_beside_hooks(path: &str) -> bool {
    let (folder, name) = split(path);
    let is_hook =
        (name.starts_with("pre-") || name.starts_with("post-") || name.ends_with("-msg")) && !name.contains('.');
    (folder.ends_with("hooks") || folder.ends_with(".husky")) && !is_hook
}

/// The line that runs a file of the project.
pub(super) fn starting(file: &Document) -> String {
    let interpreter = match Language::of(&file.path, file.text.as_bytes()) {
        Some(Language::Python) => "python3 ",
        Some(Language::Shell) => "\"$0\" ",
        Some(Language::Ruby | Language::Php | Language::Java) if file.text.starts_with("#!") => "",
        Some(Language::Ruby) => "ruby ",
        Some(Language::Php) => "php ",
        Some(Language::Java) => "java ",
        Some(_) => "node ",
        None if file.text.starts_with("#!") || file.text.starts_with("\x7fELF") => "",
        None => "\"$0\" ",
    };
    format!("{interpreter}{}", quoted(&format!("{PROJECT}/{}", file.path)))
}

/// One word for a shell. An editor's variables in it are still filled in.
pub(super) fn quoted(word: &str) -> String {
    match word.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?))) {
        Some((before, (name, after))) if !name.contains(['"', '`']) && !after.contains("${") => {
            format!("{}\"${{{name}}}\"{}", quoted(before), quoted(after))
        }
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
