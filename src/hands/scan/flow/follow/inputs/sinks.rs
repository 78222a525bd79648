//! The dangerous uses that input reaches.

use super::FoundFlaw;
use super::calls::{Use, result_of};
use crate::common::rules::Weakness;
use crate::common::rules::inputs::{DangerousUse, Takes};
use crate::common::rules::language::Language;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::input::Input;
use crate::hands::scan::flow::value::{Value, file_name, words};

impl Walker<'_> {
    /// Notes what input endangers in a call. For a command, it gives the value to which more words can be added.
    pub(super) fn note_dangerous_use(&mut self, used: &Use) -> Option<Value> {
        for sink in self.rules().sink.iter().filter(|sink| sink.takes != Takes::Words) {
            if !sink.name.is_match(used.name) {
                continue;
            }
            let has_text =
                |value: &Value| sink.text.as_ref().is_none_or(|it| it.is_match(value.known().unwrap_or_default()));
            let taken = self.taken_by(sink, used);
            let endangered =
                taken.iter().find(|value| value.taints.input.dangers.has(sink.weakness) && has_text(value));
            if let Some(value) = endangered
                && used.meets(sink.when.as_ref(), sink.unless.as_ref())
                && self.file_matches(sink.in_file.as_ref())
                && sink.unless_in_file.as_ref().is_none_or(|unless| !self.file_matches(Some(unless)))
            {
                self.note_flaw(sink.weakness, value.taints.input, used);
            }
        }
        self.command_words(used)
    }

    /// The values that a use is dangerous in. Of an object, only the members that the rule names count.
    fn taken_by(&self, sink: &DangerousUse, used: &Use) -> Vec<Value> {
        let arguments = used.call.arguments.get(sink.after..).unwrap_or_default();
        let placed = match sink.takes {
            // Active Record takes a query and its parameters as one list.
            Takes::First
                if self.language == Language::Ruby
                    && sink.weakness == Weakness::SqlInjection
                    && let Some(items) = arguments.first().and_then(|first| first.items.as_deref()) =>
            {
                items.get(..1).unwrap_or_default()
            }
            Takes::Line => {
                let line = arguments.iter().find(|value| value.object.is_none());
                line.filter(|line| line.items.is_none()).map(std::slice::from_ref).unwrap_or_default()
            }
            Takes::First => arguments.get(..1).unwrap_or_default(),
            Takes::Last => arguments.last().map(std::slice::from_ref).unwrap_or_default(),
            Takes::Keys => &[],
            Takes::All | Takes::Words => arguments,
            Takes::Object => std::slice::from_ref(&used.call.object),
        };
        let members = placed.iter().flat_map(|value| self.members(value));
        let is_named = |value: &Value| sink.keys.iter().any(|key| value.key.as_deref() == Some(key));
        let named = members.chain(used.call.options.iter().cloned()).filter(is_named);
        placed.iter().filter(|value| value.object.is_none()).cloned().chain(named).collect()
    }

    /// Input is dangerous among a command's words only as the program, or as the code that an interpreter is given.
    pub(super) fn command_words(&mut self, used: &Use) -> Option<Value> {
        let call = used.call;
        let sink = self.rules().sink.iter().find(|sink| sink.takes == Takes::Words && sink.name.is_match(used.name))?;
        let earlier = call.object.items.as_deref().unwrap_or_default();
        let command = words(&[earlier, &self.taken_by(sink, used)].concat());
        let program = command.first()?;
        let interpreter =
            program.known().and_then(|path| Language::of_interpreter(file_name(path).trim_end_matches(".exe")));
        let is_code_flag = |word: &Value| match interpreter {
            Some(Language::Php) => word.known() == Some("-r"),
            _ => matches!(word.known(), Some("-c" | "-lc" | "-ec" | "/c" | "/C" | "-e" | "-Command")),
        };
        let code = command
            .iter()
            .position(is_code_flag)
            .and_then(|flag| command.get(flag + 1).filter(|_| flag + 1 >= earlier.len()));
        let (weakness, word) = match interpreter {
            Some(Language::Shell) => (Weakness::CommandInjection, code),
            Some(_) => (Weakness::CodeInjection, code),
            // A list that is not known may have its input anywhere.
            None if earlier.is_empty() && (command.len() > 1 || program.name().starts_with('<')) => {
                (Weakness::CommandInjection, Some(program))
            }
            None => (Weakness::CommandInjection, None),
        };
        if let Some(word) = word.filter(|word| word.taints.input.dangers.has(weakness)) {
            self.note_flaw(weakness, word.taints.input, used);
        }
        let result = Value { items: Some(command.into()), ..result_of(call, Input::default()) };
        if let Some(variable) = call.object_node.as_ref().filter(|_| !earlier.is_empty()) {
            self.fill(variable, &result);
        }
        Some(result)
    }

    /// Of the paths to one use, the gravest is kept, and of those the one that starts first.
    fn note_flaw(&mut self, weakness: Weakness, input: Input, used: &Use) {
        // In a chain of calls, the line is that of the method.
        let parent = used.call.argument_nodes.first().and_then(|argument| argument.parent());
        let method = parent.and_then(|it| if it.kind() == "argument" { it.parent() } else { Some(it) });
        let place = self.here(method.map_or(used.call.at, |list| list.range().start));
        let inputs = &mut self.analysis.inputs;
        let mut path = inputs.path_to(input.step);
        path.push(place);
        inputs.route().flaws.insert(place);
        if inputs.flaws.get(&place).is_none_or(|known| (weakness, &path) < (known.weakness, &known.path)) {
            inputs.flaws.insert(place, FoundFlaw { weakness, path });
        }
    }
}
