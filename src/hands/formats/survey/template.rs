//! Tells a project generator's template from a manifest that is simply broken.

use std::sync::LazyLock;

use regex::Regex;

use crate::common::ecosystem::{Document, pattern};

/// A manifest that cannot be parsed is a template only if its placeholders are the cause: either one stands outside all
/// strings and comments, where no package manager would accept it, or the manifest parses once they are filled in.
pub fn is_template(manifest: &Document, parses: impl Fn(&Document) -> bool) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{.*?\}\}|<%.*?%>|\{%.*?%\}"));
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s:""".*?"""|'{3}.*?'{3}|/\*.*?\*/)|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*|//.*"#));

    if !PLACEHOLDER.is_match(&manifest.text) {
        return false;
    }
    let bare = QUOTED.replace_all(&manifest.text, "\"\"");
    if ["{{", "<%", "{%"].iter().any(|mark| bare.contains(mark)) {
        return true;
    }
    parses(&Document { path: manifest.path.clone(), text: PLACEHOLDER.replace_all(&manifest.text, "a").into_owned() })
}
