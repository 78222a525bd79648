//! What a file gives to those that use it. Only for such a gift are they followed too, which spares most files.

use std::collections::HashSet;

use crate::common::rules::Source;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::names::Names;
use crate::hands::scan::flow::package::{FileId, Gift};
use crate::hands::scan::flow::value::Value;

/// From `module` to its `exports`, to a class in those, and to a method of that.
const MAX_DEPTH: usize = 4;
/// A file with more gifts is taken to give with all of its names.
const MAX_NAMES: usize = 32;

impl Walker<'_> {
    pub fn note_gift(&mut self, file: FileId, names: &Names) {
        let mut gift = Gift { file, names: Vec::new(), is_whole_module: false };
        let mut seen = HashSet::new();
        let mut open: Vec<(String, Value)> = names.top.borrow().clone().into_iter().collect();
        open.sort_by(|one, other| one.0.cmp(&other.0));
        for _ in 0..MAX_DEPTH {
            for (name, value) in std::mem::take(&mut open) {
                let result = value.function.map(|function| self.result_of(function));
                if is_gift(result.as_ref().unwrap_or(&value)) {
                    gift.is_whole_module |= name == "exports" || gift.names.len() == MAX_NAMES;
                    if !gift.is_whole_module {
                        gift.names.push(name.trim_end_matches("()").to_owned());
                    }
                } else if let Some(number) = value.object
                    && seen.insert(number)
                    && let Some(members) = self.program.objects.get(number)
                {
                    open.extend(members.borrow().clone());
                }
            }
        }
        if gift.is_whole_module || !gift.names.is_empty() {
            self.analysis.trail.gifts.push(gift);
        }
    }
}

fn is_gift(value: &Value) -> bool {
    let taints = value.taints;
    taints.is_private()
        || taints.peer != 0
        || taints.only(&[Source::Hidden, Source::Credential, Source::Settings]).any()
}
