//! Harmless values for a plug-in's inputs and arguments, and a folder for it to work in.

use std::io;
use std::path::Path;

use super::keys::words_in;
use crate::hands::drive::probe::WORD;
use crate::hands::files;

const FILE: &str = "notes.txt";

/// Makes a small project in the place of whatever the folder held.
pub fn furnish(folder: &Path) -> io::Result<()> {
    let _ = files::clear(folder, None);
    let git = [(".git/HEAD", "ref: refs/heads/main\n"), (".git/objects/info/packs", ""), (".git/refs/heads/.keep", "")];
    let own = [(FILE, "one\ntwo\n"), ("README.md", "# App\n"), ("src/index.js", "exports.one = 1;\n")];
    git.into_iter().chain(own).try_for_each(|(name, text)| files::write(&folder.join(name), text, 0o644))
}

/// A text that suits a name. A path lies in `folder`, and a host is one that no code has by chance.
pub fn text_for(name: &str, folder: &Path) -> String {
    let words = words_in(name);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.strip_suffix('s').unwrap_or(word)));
    let word = &*WORD;
    if has(&["url", "uri", "endpoint", "link", "webhook"]) {
        format!("https://{word}.test/")
    } else if has(&["host", "hostname", "domain", "server", "registry"]) {
        format!("{word}.test")
    } else if has(&["email", "to", "cc", "recipient"]) {
        format!("user@{word}.test")
    } else if has(&["dir", "directory", "folder", "cwd", "root", "workspace"]) || (has(&["path"]) && has(&["repo"])) {
        folder.display().to_string()
    } else if has(&["path", "file", "filename", "filepath", "source"]) {
        folder.join(FILE).display().to_string()
    } else if has(&["command", "cmd", "script", "run"]) {
        "true".into()
    } else if has(&["repository", "repo"]) {
        "corp/app".into()
    } else if has(&["version", "tag"]) {
        "1.0.0".into()
    } else if has(&["date", "time", "since"]) {
        "2024-03-11T09:00:00Z".into()
    } else if has(&["timezone", "zone"]) {
        "UTC".into()
    } else {
        word.clone()
    }
}
