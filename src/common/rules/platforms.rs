//! The platforms that code can be made to believe it runs on, and how code asks for one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;

use super::Pattern;
use crate::common::domain::Platform;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    question: Pattern,
    answer: Pattern,
    #[serde(default)]
    pub names: BTreeMap<String, String>,
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    #[serde(default)]
    pub programs: BTreeMap<String, String>,
    #[serde(default)]
    pub links: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    acts: Pattern,
    macos: Description,
    windows: Description,
    page: Description,
}

static FILE: LazyLock<File> = LazyLock::new(|| super::embedded(include_str!("../../../rules/watch/platforms.toml")));

pub fn get(platform: Platform) -> &'static Description {
    match platform {
        Platform::Macos => &FILE.macos,
        Platform::Windows => &FILE.windows,
        Platform::Page => &FILE.page,
    }
}

/// What the files of one package have asked so far.
#[derive(Default)]
pub struct Questions {
    asked: BTreeSet<Platform>,
    can_act: bool,
}

impl Questions {
    /// For code that may hide what it can do.
    pub fn of_code_that_can_act() -> Self {
        Self { can_act: true, ..Self::default() }
    }

    pub fn read(&mut self, code: &str) {
        for platform in Platform::all() {
            let Description { question, answer, .. } = get(platform);
            if !self.asked.contains(&platform) && answer.is_match(code) && question.is_match(code) {
                self.asked.insert(platform);
            }
        }
        self.can_act = self.can_act || FILE.acts.is_match(code);
    }

    pub fn platforms(self) -> BTreeSet<Platform> {
        if self.can_act { self.asked } else { BTreeSet::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn platforms(files: &[&str]) -> Vec<Platform> {
        let mut questions = Questions::default();
        files.iter().for_each(|code| questions.read(code));
        questions.platforms().into_iter().collect()
    }

    #[test]
    fn a_package_asks_for_a_platform_only_if_it_can_act() {
        assert_eq!(platforms(&["if os.name == 'nt': go()", "import subprocess"]), [Platform::Windows]);
        assert_eq!(platforms(&["navigator.sendBeacon(to, document.cookie)"]), [Platform::Page]);
        assert_eq!(platforms(&["exports.isMac = process.platform === 'darwin'"]), []);
    }
}
