//! The `if` of a job or a step, and whom it lets through.

use std::sync::LazyLock;

use regex::Regex;

use super::expression::{self, split_outside_brackets};
use crate::common::ecosystem::pattern;
use crate::common::rules::workflow::{LISTS, Spoofable};

/// Brackets below this depth are taken as one test, of which nothing is known.
const MAX_DEPTH: usize = 50;

/// A condition with every negation moved down to a single test.
pub enum Condition {
    Any(Vec<Condition>),
    All(Vec<Condition>),
    /// The text is as [`compact`] gives it, and a comparison in it is always `==`.
    Test {
        text: String,
        must_hold: bool,
    },
    AlwaysTrue,
}

impl Condition {
    pub fn parse(written: &str) -> Self {
        match expression::all_in(written).next() {
            // Anything beside the braces, even a line's end, makes the condition a string that is not empty.
            Some(first) if first.len() < written.len() => Self::AlwaysTrue,
            _ => Self::of(&compact(written), true, 0),
        }
    }

    fn of(text: &str, must_hold: bool, depth: usize) -> Self {
        let test = |text: &str| Self::Test { text: text.to_owned(), must_hold };
        if depth >= MAX_DEPTH {
            return test("");
        }
        for (sign, is_choice) in [("||", true), ("&&", false)] {
            let parts = split_outside_brackets(text, sign);
            if parts.len() > 1 {
                let parts = parts.into_iter().map(|part| Self::of(part, must_hold, depth + 1)).collect();
                return if is_choice == must_hold { Self::Any(parts) } else { Self::All(parts) };
            }
        }
        if let [left, right] = split_outside_brackets(text, "!=")[..] {
            return Self::of(&format!("{left}=={right}"), !must_hold, depth + 1);
        }
        match split_outside_brackets(text, "==")[..] {
            [left, "true" | "'true'"] => return Self::of(left, must_hold, depth + 1),
            [left, "false" | "'false'"] => return Self::of(left, !must_hold, depth + 1),
            [left, right] if left.starts_with('\'') => return test(&format!("{right}=={left}")),
            [_, _] => return test(text),
            _ => {}
        }
        if let Some(inner) = text.strip_prefix('!') {
            Self::of(inner, !must_hold, depth + 1)
        } else if let Some(inner) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            Self::of(inner, must_hold, depth + 1)
        } else {
            test(text)
        }
    }

    /// Whether it looks like a test, and holds whatever happens.
    pub fn is_always_true(&self) -> bool {
        match self {
            Self::AlwaysTrue => true,
            Self::All(parts) => parts.iter().all(Self::is_always_true),
            Self::Any(parts) => parts.iter().any(Self::is_always_true) || excludes_two_values(parts),
            // As in `name == 'a' || 'b'`.
            Self::Test { text, must_hold } => *must_hold && is_string(text) && text != "''",
        }
    }

    /// Whether it can hold in a run that an outsider starts with this trigger.
    pub fn admits_outsider(&self, trigger: &str) -> bool {
        match self {
            Self::AlwaysTrue => true,
            Self::All(parts) => parts.iter().all(|part| part.admits_outsider(trigger)),
            Self::Any(parts) => parts.iter().any(|part| part.admits_outsider(trigger)) || excludes_two_values(parts),
            Self::Test { text, must_hold } => match value_for_outsider(text, trigger) {
                Some(value) => value == *must_hold,
                None => true,
            },
        }
    }

    /// A test that an outsider can pass, unless a sound one must hold with it.
    pub fn spoofable_test(&self) -> Option<&'static Spoofable> {
        match self {
            Self::Test { text, must_hold: true } => spoofable(text),
            Self::All(_) if !self.admits_outsider_somehow() => None,
            Self::All(parts) | Self::Any(parts) => parts.iter().find_map(Self::spoofable_test),
            Self::Test { .. } | Self::AlwaysTrue => None,
        }
    }

    fn admits_outsider_somehow(&self) -> bool {
        LISTS.privileged.iter().chain(&LISTS.public).any(|trigger| self.admits_outsider(trigger))
    }
}

/// In lower case, without braces and spaces, with every index as a member, and with no operator inside a string.
pub fn compact(written: &str) -> String {
    static INDEX: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\s*'([a-z0-9_-]+)'\s*\]"));
    let inside = written.trim().trim_start_matches("${{").trim_end_matches("}}").to_ascii_lowercase();
    let (mut compact, mut is_in_string) = (String::new(), false);
    for c in INDEX.replace_all(&inside, ".$1").chars().filter(|c| !c.is_whitespace()) {
        is_in_string ^= c == '\'';
        compact.push(if is_in_string && "()|&=!".contains(c) { '_' } else { c });
    }
    compact
}

/// What a test gives when an outsider starts the run. `None` means that it can give either value.
fn value_for_outsider(test: &str, trigger: &str) -> Option<bool> {
    if let Some(name) = test.strip_prefix("github.event_name==").filter(|name| is_string(name)) {
        Some(name.trim_matches('\'') == trigger)
    } else if test.starts_with("contains(fromjson('") && test.ends_with(",github.event_name)") {
        Some(test.contains(&format!("\"{trigger}\"")))
    } else if LISTS.true_of_outsiders.is_match(test) {
        Some(true)
    } else if spoofable(test).is_none() && LISTS.false_of_outsiders.is_match(test) {
        Some(false)
    } else {
        None
    }
}

fn spoofable(test: &str) -> Option<&'static Spoofable> {
    LISTS.spoofable.iter().find(|spoofable| spoofable.pattern.is_match(test))
}

fn is_string(text: &str) -> bool {
    text.len() >= 2 && text.starts_with('\'') && text.ends_with('\'') && text.matches('\'').count() == 2
}

/// As in `name != 'a' || name != 'b'`, of which one half always holds.
fn excludes_two_values(choices: &[Condition]) -> bool {
    let mut excluded = std::collections::HashMap::new();
    for choice in choices {
        if let Condition::Test { text, must_hold: false } = choice
            && let Some((name, value)) = text.split_once("==")
            && is_string(value)
            && excluded.insert(name, value).is_some_and(|other| other != value)
        {
            return true;
        }
    }
    false
}
