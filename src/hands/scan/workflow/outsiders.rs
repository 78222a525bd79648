//! Text that an outsider wrote, and the names under which a step can get at it.

use std::collections::BTreeMap;

use super::expression;
use super::guards::OpenTriggers;
use crate::common::rules::workflow::{Field, LISTS};
use crate::hands::formats::Node;

/// How many values and files of one job are followed.
const MAX_VALUES: usize = 512;
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone)]
pub struct OutsideText {
    /// The field, or the kind of file, that it was first read from.
    pub origin: String,
    /// Those under which an outsider writes it. Empty if it passes a maintainer first, or if that is not known.
    pub triggers: Vec<&'static str>,
    /// Nothing on its way can have cleaned or checked it.
    pub is_certain: bool,
    /// It can have more than one line.
    pub has_lines: bool,
    /// It came in through an input or a variable of the file's caller.
    pub is_from_caller: bool,
}

impl OutsideText {
    /// Text that a command or an action fetches, of which only its kind is known.
    pub fn fetched(origin: &str) -> Self {
        let origin = origin.to_owned();
        Self { origin, triggers: Vec::new(), is_certain: false, has_lines: true, is_from_caller: false }
    }

    pub fn uncertain(self) -> Self {
        Self { is_certain: false, ..self }
    }

    pub fn is_written_under(&self, open: &OpenTriggers) -> bool {
        open.surely_includes(&self.triggers)
    }

    /// The text that does most harm, among several that end up in one value.
    pub fn worst(texts: impl IntoIterator<Item = Self>) -> Option<Self> {
        texts.into_iter().reduce(|one, other| {
            let rank = |text: &Self| (text.is_certain, !text.triggers.is_empty(), text.has_lines);
            let (mut worse, lesser) = if rank(&other) > rank(&one) { (other, one) } else { (one, other) };
            if lesser.is_certain == worse.is_certain {
                worse.triggers.extend(lesser.triggers);
                worse.triggers.sort_unstable();
                worse.triggers.dedup();
            }
            worse
        })
    }
}

/// The field of the event that a part of an expression names, if outsiders write it.
pub fn field(part: &str) -> Option<&'static Field> {
    LISTS.field.iter().find(|field| field.pattern.find(part.as_bytes()).is_some_and(|found| found.len() == part.len()))
}

/// A fork's artifact or checkout on the runner.
#[derive(Clone)]
pub struct ForeignFiles {
    pub text: OutsideText,
    /// In lower case. Empty for the workspace.
    pub folder: String,
}

/// What holds an outsider's text at one place in a job.
#[derive(Clone, Default)]
pub struct Scope {
    /// The workflow's triggers. Empty if an unknown caller decides.
    triggers: Vec<String>,
    /// By their names in an expression, such as `env.title`. `None` means that a value is known to be harmless.
    values: BTreeMap<String, Option<OutsideText>>,
    /// Files that the steps have written such text to, by their names in lower case.
    files: BTreeMap<String, OutsideText>,
    pub foreign_files: Option<ForeignFiles>,
    /// The repository is checked out, so a file that is read may be its own.
    pub has_checkout: bool,
    /// Some value was past the limit, and is not followed.
    pub is_overfull: bool,
}

impl Scope {
    pub fn new(triggers: Vec<String>) -> Self {
        Self { triggers, ..Self::default() }
    }

    /// Whether an expression takes a text apart, so that what it gives may be a harmless piece.
    pub fn picks_a_part(written: &str) -> bool {
        written.to_ascii_lowercase().contains("fromjson")
    }

    pub fn set(&mut self, name: &str, text: Option<OutsideText>) {
        if self.values.len() >= MAX_VALUES || name.len() > MAX_NAME_BYTES {
            self.is_overfull |= text.is_some();
        } else {
            self.values.insert(name.to_ascii_lowercase(), text);
        }
    }

    /// Adds to what a name may hold, since the step that writes it may be skipped.
    pub fn add(&mut self, name: &str, text: OutsideText) {
        let earlier = self.values.get(&name.to_ascii_lowercase()).cloned().flatten();
        self.set(name, OutsideText::worst(earlier.into_iter().chain([text])));
    }

    /// Notes that a step writes a constant under a name, which then no longer holds what its whole may hold.
    pub fn clear_unless_set(&mut self, name: &str) {
        let name = name.to_ascii_lowercase();
        if !self.values.contains_key(&name) && self.value(&name).is_some() {
            self.set(&name, None);
        }
    }

    /// What a called file starts with. An action shares its caller's runner, and a workflow does not.
    pub fn for_callee(&self, shares_runner: bool) -> Self {
        let mut inner = if shares_runner { self.clone() } else { Self::new(self.triggers.clone()) };
        inner.values.retain(|name, _| name.starts_with("env."));
        for text in inner.values.values_mut().flatten() {
            text.is_from_caller = true;
        }
        inner
    }

    /// Takes in the `env` of a workflow, a job or a step.
    pub fn set_variables(&mut self, holder: &Node) {
        let texts: Vec<_> = holder["env"].entries().map(|(name, value)| (name, self.text_in(value))).collect();
        for (name, text) in texts {
            let name = format!("env.{}", name.to_ascii_lowercase());
            if text.is_some() || self.value(&name).is_some() {
                self.set(&name, text);
            }
        }
    }

    pub fn add_file(&mut self, name: &str, text: OutsideText) {
        if self.files.len() >= MAX_VALUES || name.len() > MAX_NAME_BYTES {
            self.is_overfull = true;
        } else {
            self.files.insert(name.to_ascii_lowercase(), text);
        }
    }

    /// The text in the written files that a text in lower case names.
    pub fn file_named_in(&self, text: &str) -> Option<OutsideText> {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        OutsideText::worst(words.filter_map(|word| self.files.get(word)).cloned())
    }

    /// Whether an outsider's text lies anywhere that a program of the job can look.
    pub fn has_text_at_hand(&self) -> bool {
        !self.files.is_empty() || self.foreign_files.is_some() || !self.below("env").is_empty()
    }

    /// The texts whose names start with `prefix` and a dot, each with the rest of its name.
    pub fn below(&self, prefix: &str) -> Vec<(String, OutsideText)> {
        let prefix = format!("{prefix}.");
        let named = |(name, text): (&String, &Option<OutsideText>)| {
            Some((name.strip_prefix(&prefix)?.to_owned(), text.clone()?))
        };
        self.values.iter().filter_map(named).collect()
    }

    /// What the expressions in a value, or in any value below it, can give.
    pub fn text_in(&self, node: &Node) -> Option<OutsideText> {
        let all = node.texts().into_iter().flat_map(expression::all_in);
        OutsideText::worst(all.filter_map(|written| self.text_of(written)))
    }

    pub fn text_of(&self, written: &str) -> Option<OutsideText> {
        let parts = expression::outcomes(written);
        let mut text = OutsideText::worst(parts.iter().filter_map(|part| self.event_field(part).or(self.value(part))))?;
        text.is_certain &= !Self::picks_a_part(written);
        // JSON spells a line's end as an escape.
        text.has_lines &= !parts.iter().any(|part| part.starts_with("tojson("));
        Some(text)
    }

    /// A field is empty under a trigger whose event does not have it.
    pub fn event_field(&self, part: &str) -> Option<OutsideText> {
        let field = field(part)?;
        let is_there = field.triggers.is_empty()
            || self.triggers.is_empty()
            || field.triggers.iter().any(|trigger| self.triggers.contains(trigger));
        if !is_there {
            return None;
        }
        Some(OutsideText {
            origin: part.chars().take(MAX_NAME_BYTES).collect(),
            triggers: field.triggers.iter().map(String::as_str).collect(),
            is_certain: true,
            has_lines: LISTS.has_lines.is_match(part),
            is_from_caller: false,
        })
    }

    /// What has been passed on under a name.
    pub fn value(&self, name: &str) -> Option<OutsideText> {
        if let Some(whole) = name.strip_prefix("tojson(").and_then(|rest| rest.strip_suffix(')')) {
            return OutsideText::worst(self.below(whole).into_iter().map(|(_, text)| text));
        }
        if let Some(known) = self.values.get(name) {
            return known.clone();
        }
        // Of a whole that holds such text, one member may or may not.
        let mut wholes = name.rmatch_indices('.').filter_map(|(at, _)| self.values.get(&name[..at]));
        wholes.next()?.clone().map(OutsideText::uncertain)
    }
}
