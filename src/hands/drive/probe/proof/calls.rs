//! The calls that are tried on an export, from the names of its parameters and of the options that its code reads.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::attempt::{Attempt, Kit, PAYLOAD};
use crate::common::rules::Weakness;
use crate::common::rules::payloads::{PAYLOADS, Payload, Place, Reach};
use crate::hands::drive::probe::turn::WORD;

/// The loaders put a function in its place.
const CALLBACK: &str = "<callback>";
const MAX_PARAMETERS: usize = 5;
const MAX_KEYS: usize = 24;

/// A function, a constructor or a method, as a loader describes it.
#[derive(Deserialize)]
pub struct Export {
    /// How the loader finds it again.
    pub address: Value,
    /// As its users write it.
    pub name: String,
    pub parameters: Vec<String>,
    /// The members that its code reads of anything.
    pub keys: Vec<String>,
    /// Its code, or its file's, starts programs, evaluates, or assigns by a computed key.
    pub is_likely: bool,
    /// It makes an object, or may.
    pub is_constructor: bool,
    /// Where it is defined, as a file, a colon and a line.
    pub place: String,
}

impl Export {
    /// Whether a payload says nothing about it, since its callers ask for their argument to be run.
    pub fn has_as_job(&self, payload: &Payload) -> bool {
        let last = self.name.rsplit('.').next().unwrap_or_default().trim_start_matches("new ");
        payload.weakness != Weakness::PrototypePollution && PAYLOADS.plain_job.function.is_match(last)
    }
}

/// Each form is a list of arguments.
pub fn attempts(kit: &Kit, target: usize, export: &Export) -> Vec<Attempt<Value>> {
    let (forms, mut all) = (forms(export), Vec::new());
    for payload in kit.payloads(Reach::Argument).filter(|payload| !export.has_as_job(payload)) {
        let tried = match payload.place {
            Place::Arguments => &[Value::Null],
            _ if payload.is_main => &forms[..],
            _ => &forms[..forms.len().min(if export.is_likely { 3 } else { 1 })],
        };
        all.extend(tried.iter().map(|form| Attempt { target, form: form.clone(), payload }));
    }
    all
}

/// The payload as each argument, then in each of them as an option and as a list, and then as all of them.
fn forms(export: &Export) -> Vec<Value> {
    let (names, plain_job) = (&PAYLOADS.parameters, &PAYLOADS.plain_job);
    let parameters = &export.parameters[..export.parameters.len().min(MAX_PARAMETERS)];
    let filler = |name: &String| match name {
        _ if names.callback.is_match(name) => json!(CALLBACK),
        _ if names.options.is_match(name) => json!({}),
        _ => json!(*WORD),
    };
    let with = |places: &[usize], value: Value| {
        let argument = |(place, name)| if places.contains(&place) { value.clone() } else { filler(name) };
        Value::from_iter(parameters.iter().enumerate().map(argument))
    };
    let takes_data = |place: &usize| {
        !names.callback.is_match(&parameters[*place]) && !plain_job.parameter.is_match(&parameters[*place])
    };
    let places: Vec<usize> = (0..parameters.len()).filter(takes_data).collect();
    let texts: Vec<usize> =
        places.iter().copied().filter(|&place| !names.options.is_match(&parameters[place])).collect();
    let keys = export.keys.iter().filter(|key| !plain_job.parameter.is_match(key)).take(MAX_KEYS);
    let options: Map<String, Value> = keys.map(|key| (key.clone(), json!(PAYLOAD))).collect();

    let mut forms: Vec<Value> = texts.iter().map(|&place| with(&[place], json!(PAYLOAD))).collect();
    if !options.is_empty() {
        forms.extend(places.iter().map(|&place| with(&[place], options.clone().into())));
    }
    forms.extend(texts.iter().map(|&place| with(&[place], json!([PAYLOAD]))));
    if texts.len() > 1 {
        forms.push(with(&texts, json!(PAYLOAD)));
    }
    forms
}

/// Whether the methods of what the call makes are called too. A constructor often only keeps what goes into a command.
pub fn goes_on(attempt: &Attempt<Value>, export: &Export) -> bool {
    export.is_constructor && attempt.payload.weakness == Weakness::CommandInjection && attempt.payload.is_main
}

/// The arguments of an attempt, given the text of its payload.
pub fn arguments(attempt: &Attempt<Value>, text: &str) -> Value {
    if attempt.payload.place == Place::Arguments {
        return serde_json::from_str(text).unwrap_or_default();
    }
    let mut arguments = attempt.form.clone();
    each_text(&mut arguments, &mut |it| *it = it.replace(PAYLOAD, text));
    arguments
}

pub fn each_text(value: &mut Value, change: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, change)),
        Value::Object(members) => members.values_mut().for_each(|member| each_text(member, change)),
        _ => {}
    }
}

/// The call as a report gives it.
pub fn shown(attempt: &Attempt<Value>, export: &Export) -> String {
    let arguments = arguments(attempt, &super::attempt::shown(attempt.payload));
    let list: Vec<String> = arguments.as_array().into_iter().flatten().map(Value::to_string).collect();
    let list = list.join(", ").replace(&format!("\"{CALLBACK}\""), "callback").replace(&*WORD, "sample");
    format!("{}({list}){}", export.name, if goes_on(attempt, export) { ", and then its methods" } else { "" })
}
