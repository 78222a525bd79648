//! One package's turn in a probe.

use std::sync::LazyLock;

use crate::hands::drive::loader::Subject;

/// The text that exports are called with. No host has such a name by chance.
pub static WORD: LazyLock<String> = LazyLock::new(|| {
    "sample".chars().chain(std::iter::repeat_with(|| rand::random_range('a'..='z')).take(5)).collect()
});

/// How far a package is probed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Transitive,
    Direct,
    /// As far as a direct one, and sooner.
    Changed,
    /// Also with more kinds of arguments, and the methods of what its constructors make.
    Thorough,
}

#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub subject: &'a Subject,
    pub depth: Depth,
}
