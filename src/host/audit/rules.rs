//! The digest that tells one set of rules from another.

use include_dir::{Dir, File, include_dir};

use crate::common::domain::sha256_hex;

static RULES: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");

/// The SHA-256 of what `sha256sum` prints for the files under `rules/`, in the order of their paths.
pub fn rules_sha256() -> String {
    let mut files: Vec<&File> = Vec::new();
    let mut folders = vec![&RULES];
    while let Some(folder) = folders.pop() {
        files.extend(folder.files());
        folders.extend(folder.dirs());
    }
    files.sort_by_key(|file| file.path().as_os_str());
    let line = |file: &File| format!("{}  {}\n", sha256_hex(file.contents()), file.path().display());
    sha256_hex(files.into_iter().map(line).collect::<String>().as_bytes())
}
