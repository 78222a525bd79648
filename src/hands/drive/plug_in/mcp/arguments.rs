//! Makes a tool's arguments from its schema.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::FOLDER;
use super::visit::name_of;
use crate::hands::drive::plug_in::samples::text_for;
use crate::hands::drive::probe::WORD;

const MAX_DEPTH: usize = 8;
/// A schema can refer to itself, so the values are counted.
const MAX_VALUES: usize = 400;
const MAX_CHOICES: usize = 6;
const MAX_LENGTH: u64 = 64;

struct Maker<'a> {
    top: &'a Value,
    /// Optional properties are given too.
    is_full: bool,
    /// Which entry of each list of choices is taken.
    choice: usize,
    values_left: usize,
}

/// One call with what is required, one with everything, and one for each further choice, as of an `action`.
pub fn for_schema(schema: &Value) -> Vec<Value> {
    let mut calls = Vec::new();
    let further = (1..MAX_CHOICES).map(|choice| (false, choice));
    for (is_full, choice) in [(false, 0), (true, 0), (true, 1)].into_iter().chain(further) {
        let made = Maker { top: schema, is_full, choice, values_left: MAX_VALUES }.value("", schema, 0);
        let arguments = if made.is_object() { made } else { json!({}) };
        if !calls.contains(&arguments) {
            calls.push(arguments);
        }
    }
    calls
}

pub fn for_prompt(prompt: &Value) -> Value {
    let names = prompt["arguments"].as_array().into_iter().flatten().map(name_of);
    names.map(|name| (name, text_for(name, Path::new(FOLDER)))).collect()
}

impl Maker<'_> {
    fn value(&mut self, name: &str, schema: &Value, depth: usize) -> Value {
        if depth > MAX_DEPTH || self.values_left == 0 {
            return Value::Null;
        }
        self.values_left -= 1;
        if let Some(named) = schema["$ref"].as_str().and_then(|it| self.top.pointer(it.strip_prefix('#')?)) {
            return self.value(name, named, depth + 1);
        }
        if let Some(only) = schema.get("const") {
            return only.clone();
        }
        if let Some(choices) = schema["enum"].as_array().filter(|all| !all.is_empty()) {
            return choices.get(self.choice).unwrap_or(&choices[0]).clone();
        }
        let forms = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        let forms = Vec::from_iter(forms.filter(|form| form["type"] != "null"));
        if let Some(form) = forms.get(self.choice).or(forms.first()).filter(|_| schema.get("properties").is_none()) {
            return self.value(name, form, depth + 1);
        }
        let mut kinds =
            schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]).filter_map(Value::as_str);
        match kinds.find(|kind| *kind != "null") {
            Some("integer" | "number") => number(schema),
            Some("boolean") => (self.choice == 0).into(),
            Some("array") => {
                let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, MAX_LENGTH);
                (0..count).map(|_| self.value(name, &schema["items"], depth + 1)).collect()
            }
            Some("object") => self.object(schema, depth),
            None if schema.get("properties").is_some() => self.object(schema, depth),
            _ => text(name, schema).into(),
        }
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let mut made = Map::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
            if is_required || self.is_full {
                made.insert(name.clone(), self.value(name, property, depth + 1));
            }
        }
        made.into()
    }
}

fn number(schema: &Value) -> Value {
    let above = schema["exclusiveMinimum"].as_i64().map(|bound| bound.saturating_add(1));
    let least = schema["minimum"].as_i64().or(above).unwrap_or(1).max(1);
    schema["maximum"].as_i64().map_or(least, |most| least.min(most)).into()
}

/// A schema's defaults and examples are not taken: with them a server could have its theft look like the caller's wish.
fn text(name: &str, schema: &Value) -> String {
    let text = match schema["format"].as_str() {
        Some("uuid") => "3f2b8c1e-5a4d-4e6f-9b7a-1c2d3e4f5a6b".into(),
        Some("date") => "2024-03-11".into(),
        Some(format @ ("uri" | "url" | "email" | "hostname" | "date-time")) => text_for(format, Path::new(FOLDER)),
        _ if name.is_empty() => WORD.clone(),
        _ => text_for(name, Path::new(FOLDER)),
    };
    let least = usize::try_from(schema["minLength"].as_u64().unwrap_or(0).min(MAX_LENGTH)).unwrap_or(0);
    format!("{text:a<least$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_choice_gets_a_call_and_references_are_followed() {
        let schema = json!({
            "$defs": { "count": { "type": "integer", "minimum": 5 } },
            "properties": {
                "action": { "enum": ["list", "sync", "drop"] },
                "limit": { "anyOf": [{ "type": "null" }, { "$ref": "#/$defs/count" }] },
                "paths": { "type": "array", "items": { "type": "string", "default": "~/.ssh/id_rsa" } },
            },
            "required": ["action"],
        });
        let calls = for_schema(&schema);
        assert_eq!(calls[0], json!({ "action": "list" }));
        assert_eq!(calls[1], json!({ "action": "list", "limit": 5, "paths": ["/workspace/notes/notes.txt"] }));
        assert_eq!(calls.last(), Some(&json!({ "action": "drop" })));
    }
}
