//! Reads the capabilities of compiled Java from the names that its classes spell out.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use serde::Deserialize;

use super::tree::Tree;
use crate::common::domain::{Capability, MIB};
use crate::hands::files;

/// The names are at the start of a class.
const MAX_BYTES: u64 = MIB;
/// By these files a build finds the code in a jar, and runs it.
const HOOK_FILES: [&str; 4] = [
    "META-INF/services/javax.annotation.processing.Processor",
    "META-INF/services/com.sun.source.util.Plugin",
    "META-INF/maven/plugin.xml",
    "META-INF/gradle-plugins/",
];

#[derive(Deserialize)]
struct Signs {
    sign: Vec<Sign>,
}

#[derive(Deserialize)]
struct Sign {
    capability: Capability,
    names: Vec<Vec<String>>,
}

static SIGNS: LazyLock<Vec<Sign>> = LazyLock::new(|| {
    toml::from_str::<Signs>(include_str!("../../../rules/scan/classes.toml")).expect("the tests read the file").sign
});
static NAMES: LazyLock<Vec<&str>> =
    LazyLock::new(|| SIGNS.iter().flat_map(|sign| &sign.names).flatten().map(String::as_str).collect());
static SEARCH: LazyLock<AhoCorasick> = LazyLock::new(|| AhoCorasick::new(&*NAMES).expect("the tests build it"));

/// Those of one file, which starts with these bytes.
pub fn capabilities(tree: &Tree, path: &str, start: &[u8]) -> Vec<Capability> {
    if HOOK_FILES.iter().any(|file| path.starts_with(file)) {
        return vec![Capability::Hooks];
    }
    if !path.ends_with(".class") || !start.starts_with(&[0xca, 0xfe, 0xba, 0xbe]) {
        return Vec::new();
    }
    of_class(&tree.place(path).and_then(|place| files::head(place, MAX_BYTES).ok()).unwrap_or_default())
}

fn of_class(class: &[u8]) -> Vec<Capability> {
    let found = Vec::from_iter(SEARCH.find_overlapping_iter(class).map(|found| NAMES[found.pattern().as_usize()]));
    let is_shown = |sign: &&Sign| sign.names.iter().any(|all| all.iter().all(|name| found.contains(&&**name)));
    SIGNS.iter().filter(is_shown).map(|sign| sign.capability).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_needs_all_of_its_names() {
        assert_eq!(of_class(b"\x01java/lang/Runtime\x01availableProcessors\x01java/lang/System"), []);
        let class = b"\x01java/lang/Runtime\x01(Ljava/lang/String;)Ljava/lang/Process;\x01java/net/Socket";
        assert_eq!(of_class(class), [Capability::Network, Capability::Processes]);
    }
}
