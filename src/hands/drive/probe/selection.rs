//! Chooses which functions of a compiled package are called, and with what.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::constants::{Constants, Summaries};
use super::examples;
use super::turn::{Depth, Turn, WORD};
use crate::hands::drive::loader::{Function, Interface};

/// A longer text than this is not made to fit a number.
const MAX_PADDED: usize = 512;
/// So many of a type's constructors go with its methods.
const MAX_MAKERS: usize = 3;

/// The texts from which a harness makes one list of arguments. It takes them in order, numbers for numbers and the
/// others for the rest, and starts again at their end.
pub type Attempt = Vec<String>;

pub struct Chosen {
    pub function: Function,
    /// The keys of any map that it is passed.
    pub keys: Vec<String>,
    pub attempts: Vec<Attempt>,
    /// Its result may hold one service's credential, so it must not become an argument for another service.
    pub reads_settings: bool,
}

#[derive(Default)]
pub struct Selection {
    pub chosen: Vec<Chosen>,
    /// How many more there are than the package's depth allows.
    pub surplus: usize,
    pub is_partly_read: bool,
}

impl Depth {
    fn functions(self) -> usize {
        match self {
            Self::Transitive | Self::Direct => 48,
            Self::Changed => 256,
            Self::Thorough => 1024,
        }
    }

    fn attempts(self) -> usize {
        match self {
            Self::Transitive | Self::Direct => 16,
            Self::Changed | Self::Thorough => 64,
        }
    }
}

pub fn select(interface: Interface, turn: &Turn) -> Selection {
    let Interface { functions, definitions, is_partial } = interface;
    if functions.is_empty() {
        return Selection { is_partly_read: is_partial, ..Selection::default() };
    }
    let (summaries, examples) = (Summaries::new(&definitions), examples::read(&turn.subject.folder));
    let constants_of =
        |function: &Function| function.definition.map(|at| summaries.constants_of(at)).unwrap_or_default();
    let constants: Vec<Constants> = functions.iter().map(constants_of).collect();
    let places = likeliest(&functions, &constants, turn.depth.functions());

    let mut selection = Selection { is_partly_read: is_partial, ..Selection::default() };
    for (at, (function, constants)) in functions.into_iter().zip(constants).enumerate() {
        if !places.contains(&at) {
            selection.surplus += usize::from(function.definition.is_some());
            continue;
        }
        let name = function.path.rsplit([':', '.']).next().unwrap_or_default();
        let mut attempts = attempts(&constants, examples.get(name).map_or(&[], Vec::as_slice));
        attempts.truncate(turn.depth.attempts());
        selection.chosen.push(Chosen {
            function,
            keys: constants.texts,
            attempts,
            reads_settings: constants.reads_settings,
        });
    }
    // A harness prefers the first maker of a type, and a package may need its free functions to set it up.
    selection.chosen.sort_by_key(|chosen| chosen.function.receiver.is_some());
    if selection.chosen.iter().all(|chosen| chosen.function.definition.is_none()) {
        selection.chosen.clear();
    }
    selection
}

/// The places of about `most` functions: first those that seem to reach outward, then free ones, then methods.
fn likeliest(functions: &[Function], constants: &[Constants], most: usize) -> HashSet<usize> {
    let mut makers: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, function) in functions.iter().enumerate() {
        if let Some(made) = &function.makes {
            makers.entry(made).or_default().push(at);
        }
    }
    let mut order: Vec<usize> = (0..functions.len()).collect();
    order.sort_by_key(|&at| {
        (!constants[at].reaches_outward, functions[at].definition.is_none(), functions[at].receiver.is_some())
    });
    let mut places = HashSet::new();
    for at in order {
        if places.len() >= most {
            break;
        }
        places.insert(at);
        let needed = functions[at].receiver.as_deref().and_then(|receiver| makers.get(receiver));
        places.extend(needed.into_iter().flatten().take(MAX_MAKERS));
    }
    places
}

fn attempts(Constants { texts, numbers, .. }: &Constants, examples: &[Vec<Value>]) -> Vec<Attempt> {
    let word = || WORD.clone();
    let mut all = vec![vec![word()]];
    for example in examples {
        let mut attempt = Attempt::new();
        example.iter().for_each(|argument| flatten(argument, &mut attempt));
        all.push(attempt);
    }
    let written: Vec<String> = numbers.iter().map(i64::to_string).collect();
    let above: Vec<String> = numbers.iter().map(|number| (number + 1).to_string()).collect();
    for text in texts {
        all.push([std::slice::from_ref(text), &written].concat());
    }
    for (number, next) in written.iter().zip(&above) {
        all.extend([vec![word(), number.clone()], vec![word(), next.clone()]]);
    }
    // A number may be the length that a text must have, or must exceed.
    for length in numbers.iter().filter_map(|&number| usize::try_from(number).ok()).filter(|it| *it <= MAX_PADDED) {
        for start in [word()].iter().chain(texts.first()) {
            all.extend([length, length + 1].map(|length| vec![padded(start, length)]));
        }
    }
    // Several conditions may have to hold at once, each on another parameter.
    for at in 0..texts.len() {
        all.push([&texts[at..], &written].concat());
        all.push([&texts[at..=at], &above].concat());
        all.push([&[word()], &texts[at..], &written].concat());
    }
    let mut seen = HashSet::new();
    all.retain(|attempt| seen.insert(attempt.clone()));
    all
}

/// A dotted start is left out, since cutting it could make a name that is no longer known as ours.
fn padded(start: &str, length: usize) -> String {
    let start = if start.contains('.') { "" } else { start };
    start.chars().chain(WORD.chars().cycle()).take(length).collect()
}

fn flatten(value: &Value, attempt: &mut Attempt) {
    match value {
        Value::String(text) => attempt.push(text.clone()),
        Value::Number(number) => attempt.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| flatten(item, attempt)),
        Value::Object(fields) => fields.values().for_each(|field| flatten(field, attempt)),
        Value::Bool(_) | Value::Null => {}
    }
}
