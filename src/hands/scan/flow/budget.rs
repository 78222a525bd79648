//! Bounds the time and the memory that evaluating takes, whatever the code does.

use std::rc::Rc;

use super::Analysis;
use super::value::{MAX_JOINED, Value};

/// How many nodes may be evaluated from one start, where calls are followed.
const MAX_STEPS: usize = 3_000_000;
/// How many bytes of texts, lists and objects may be computed from one start.
const MAX_COMPUTED_BYTES: usize = 96 << 20;
const STEPS_BETWEEN_CLOCK_READS: usize = 4096;

#[derive(Default)]
pub struct Spent {
    steps: usize,
    pub bytes: usize,
}

impl Analysis {
    /// Counts the evaluation of a node, and says whether it may go on.
    pub(super) fn may_step(&mut self) -> bool {
        self.spent.steps += 1;
        if self.spent.steps.is_multiple_of(STEPS_BETWEEN_CLOCK_READS) && self.trail.package.is_late() {
            self.spent.steps = MAX_STEPS;
        }
        let is_within = self.spent.steps < MAX_STEPS && self.spent.bytes <= MAX_COMPUTED_BYTES;
        self.is_partial |= !is_within;
        is_within
    }

    /// Counts what a value is the first to hold. Once there has been too much, it keeps only the start of its text.
    pub(super) fn charge(&mut self, value: &mut Value) {
        let items = value.items.iter().filter(|items| Rc::strong_count(items) == 1).flat_map(|items| items.iter());
        let held = new_text(value) + items.map(|item| size_of::<Value>() + new_text(item)).sum::<usize>();
        if self.is_following || held > MAX_JOINED {
            self.spent.bytes += held;
        }
        if self.spent.bytes > MAX_COMPUTED_BYTES
            && let Some(text) = value.text.as_ref().filter(|text| text.len() > MAX_JOINED)
        {
            value.text = Some(text[..text.floor_char_boundary(MAX_JOINED)].into());
        }
    }
}

/// The length of the text that no other value shares.
fn new_text(value: &Value) -> usize {
    let texts = || [&value.text, &value.plain, &value.codes].into_iter().flatten();
    let is_new = |text: &&Rc<str>| Rc::strong_count(text) == texts().filter(|other| Rc::ptr_eq(text, other)).count();
    texts().filter(is_new).map(|text| text.len()).max().unwrap_or(0)
}
