//! What makes input safe: a function that changes it, or a check after which the code can refuse it.
//!
//! The walk does not know which way a branch goes. So a check counts from where it stands, whatever is done with its
//! answer. That misses a check that is wrong, which a proof can still show.

use super::calls::Use;
use crate::common::rules::Weakness;
use crate::common::rules::inputs::{Guard, Subject};
use crate::common::rules::language::Language;
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::input::Dangers;
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::Value;

/// The members of a parsed address that say where it leads.
const HOST_MEMBERS: [&str; 7] = ["host", "gethost", "hostname", "origin", "netloc", "host_str", "domain"];

impl Walker<'_> {
    pub(super) fn note_check(&mut self, used: &Use) {
        if let (Language::Java, "equals" | "equalsIgnoreCase", [other]) =
            (self.language, used.call.word(), &used.call.arguments[..])
        {
            self.note_equality(&used.call.object, other);
            self.note_equality(other, &used.call.object);
        }
        for guard in self.rules().check.iter().filter(|guard| applies(guard, used)) {
            let mut involved = used
                .involved()
                .filter(|value| value.taints.input.dangers.any() || value.items.is_some() || value.text.is_some());
            let checked: Vec<&Value> = match guard.only {
                Subject::Any => involved.collect(),
                Subject::First => used.call.arguments.first().into_iter().collect(),
                Subject::Joined => involved.next().filter(|subject| subject.text.is_some()).into_iter().collect(),
                Subject::Sought if used.call.object.taints.input.any() => Vec::new(),
                Subject::Sought => used.call.arguments.last().into_iter().collect(),
            };
            checked.into_iter().for_each(|value| self.mark_checked(value, dangers_of(guard)));
        }
    }

    /// A foreign sanitiser lets input through for the uses that it is not meant for.
    pub(super) fn sanitised(&self, used: &Use, mut result: Value, is_defined: bool) -> Value {
        let guards = self.rules().sanitiser.iter().filter(|guard| applies(guard, used));
        let removed = guards.fold(Dangers::default(), |all, guard| all | dangers_of(guard));
        if removed.any() {
            let given = used.involved().filter(|value| !value.taints.input.is_request).collect::<Taints>().input;
            let input = if is_defined || result.taints.input.any() { result.taints.input } else { given };
            result.taints.input = input.without(removed);
            result.items = None;
        }
        result
    }

    /// `None` means that the node is no comparison, and nothing of it has been evaluated.
    pub fn comparison(&mut self, node: &Node) -> Option<Value> {
        let operator = node.field("operator").or_else(|| node.child(1))?.text();
        let is_membership = matches!(&*operator, "in" | "not in" | "not");
        let is_arithmetic = self.is_javascript() && matches!(&*operator, "|" | "^");
        if !is_membership && !is_arithmetic && !matches!(&*operator, "==" | "===" | "!=" | "!==") {
            return None;
        }
        let sides = self.each(node);
        let ([left, right], false) = (&sides[..], is_arithmetic) else { return Some(Value::default()) };
        if !is_membership {
            self.note_equality(left, right);
            self.note_equality(right, left);
        } else if !right.taints.input.any() {
            self.mark_checked(left, Dangers::ALL);
        } else if matches!(left.data(), Some(".." | "../" | "/")) {
            self.mark_checked(right, Dangers::of(Weakness::PathTraversal));
        }
        Some(Value::default())
    }

    fn note_equality(&mut self, value: &Value, other: &Value) {
        let member = value.name().rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        if HOST_MEMBERS.contains(&&*member) && !value.name().starts_with('<') {
            self.mark_checked(value, Dangers::OF_HOST);
        } else if other.data().is_some_and(is_word) && !matches!(&*member, "protocol" | "scheme") {
            self.mark_checked(value, Dangers::ALL);
        }
    }

    /// The cases of a switch are a list of allowed values.
    pub fn note_switch(&mut self, subject: &Value) {
        self.mark_checked(subject, Dangers::ALL);
    }

    fn mark_checked(&mut self, value: &Value, dangers: Dangers) {
        let input = value.taints.input;
        if input.dangers.any() {
            let checked = self.analysis.inputs.checked.entry(input.field).or_default();
            *checked = *checked | dangers;
        }
    }
}

fn applies(guard: &Guard, used: &Use) -> bool {
    guard.name.is_match(used.name) && used.meets(guard.when.as_ref(), guard.unless.as_ref())
}

fn dangers_of(guard: &Guard) -> Dangers {
    if guard.against.is_empty() { Dangers::ALL } else { Dangers::among(&guard.against) }
}
