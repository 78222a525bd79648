//! Computes what code makes of constants, so that what it hides in them can be read.

use super::expressions::list_of;
use crate::common::rules::Source;
use crate::common::rules::language::{Language, Role};
use crate::hands::scan::flow::Analysis;
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::calls::formatted;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::decode::{self, Codec};
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::Value;

/// A text that is picked from a table of this many single characters is hidden.
const MIN_ALPHABET: usize = 8;
/// A longer list of addresses is a directory, and no list of one server's mirrors.
const MAX_MIRRORS: usize = 8;
/// How much of a computed text shows whether the rest is worth computing.
const SAMPLE: usize = 64;
/// Functions that give the characters of some numbers.
const SPELLING: [&str; 13] = [
    "fromCharCode",
    "fromCodePoint",
    "chr",
    "toString",
    "decode",
    "string",
    "from_utf8",
    "from_utf8_lossy",
    "from_utf8_unchecked",
    "from_u32",
    "collect",
    "bytes",
    "bytearray",
];

impl Analysis {
    /// What a decoder gives. `None` for the codec means one that cannot be undone here.
    pub(in crate::hands::scan::flow) fn decoded(&mut self, input: &Value, codec: Option<Codec>, at: usize) -> Value {
        self.trail.ends_met += 1;
        let taints = input.taints.without(Source::Verbatim) | Source::Decoded;
        let Some(data) = input.data() else { return Value::unknown(taints, at) };
        match codec.and_then(|codec| codec.decode(&decode::bytes_of(data))) {
            Some(bytes) => self.unhidden(&decode::text_of(&bytes), taints, at),
            None => Value::unknown(taints | Source::Hidden, at),
        }
    }

    pub(super) fn unhidden(&mut self, plain: &str, taints: Taints, at: usize) -> Value {
        self.note_decoded(plain, at);
        let value = Value::hidden(plain, at);
        Value { taints: value.taints | taints.without(Source::Verbatim), ..value }
    }
}

impl Walker<'_> {
    /// The result of a call whose data is known.
    pub fn folded(&mut self, role: Option<Role>, call: &Call) -> Option<Value> {
        let (word, at, arguments) = (call.word(), call.at, &call.arguments[..]);
        let has_data = |value: &&Value| value.data().is_some() || value.items.is_some();
        if matches!(role, Some(Role::Decode | Role::Unpack)) {
            return self.decoding(role, call);
        }
        // The data is a method's object, or else a function's first argument.
        let (subject, rest) = match arguments.split_first() {
            _ if has_data(&&call.object) => (&call.object, arguments),
            Some((first, rest)) => (first, rest),
            None => return None,
        };
        let is_verbatim = subject.taints.has(Source::Verbatim);
        match (word, rest) {
            ("fromCharCode" | "fromCodePoint" | "chr", _) if subject.number.is_some() => {
                let codes = list_of(arguments.to_vec(), at).codes?;
                Some(self.analysis.unhidden(&codes, Taints::default(), at))
            }
            ("fromCharCode" | "fromCodePoint", [codes]) if subject.name() == "null" || subject.data().is_none() => {
                Some(self.analysis.unhidden(codes.codes.as_deref()?, codes.taints, at))
            }
            ("toString", [radix]) if radix.number.is_some() || matches!(radix.data(), Some("hex" | "base64")) => {
                Some(Value::unknown(subject.taints, at))
            }
            _ if SPELLING.contains(&word) && !is_verbatim && subject.text.is_none() && subject.codes.is_some() => {
                let codes = subject.codes.as_deref().filter(|codes| decode::is_readable(codes))?;
                Some(self.analysis.unhidden(codes, subject.taints, at))
            }
            ("fromCharCode" | "fromCodePoint" | "chr" | "charCodeAt" | "codePointAt" | "ord" | "charAt", _) => {
                self.analysis.trail.ends_met += 1;
                subject.data()?;
                Some(if subject.plain.is_some() && rest.is_empty() { subject.clone() } else { any_item(subject, at) })
            }
            ("map", [codes]) if subject.name() == "chr" => {
                Some(self.analysis.unhidden(codes.codes.as_deref()?, codes.taints, at))
            }
            ("map", [function]) if function.name() == "String.fromCharCode" => {
                Some(self.analysis.unhidden(subject.codes.as_deref()?, subject.taints, at))
            }
            ("reverse" | "reversed" | "rev" | "toReversed", []) => self.reversed(subject, at),
            ("zip", [key]) => {
                Some(Value { name: Some("zip".into()), ..list_of(vec![any_item(subject, at), any_item(key, at)], at) })
            }
            ("split" | "Split", [separator]) => split(subject, separator.data()?, at),
            ("join" | "Join", [other]) if !matches!(role, Some(Role::Join)) || subject.items.is_some() => {
                joined(subject, other).or_else(|| joined(other, subject))
            }
            ("concat", _) if subject.items.is_some() && rest.is_empty() => joined(subject, &Value::constant("")),
            ("concat", _) if subject.text.is_some() => {
                Some(Value::joined(&[std::slice::from_ref(subject), rest].concat(), ""))
            }
            ("format" | "Sprintf", _) if subject.text.is_some() => Some(formatted(subject, rest, at)),
            ("replace" | "replaceAll" | "ReplaceAll", [old, new]) => {
                let (old, new) = (old.data().filter(|old| !old.is_empty())?, new.data()?);
                let data = subject.data().filter(|data| new.len() <= old.len() || data.len() < SAMPLE * 4)?;
                (new.len() <= SAMPLE).then(|| with_text(subject, &data.replace(old, new)))
            }
            ("slice" | "substring" | "subarray", [start, end @ ..]) => {
                let place = |value: &Value| usize::try_from(value.number?).ok();
                let end = match end.first() {
                    Some(end) => place(end)?,
                    None => usize::MAX,
                };
                Some(with_text(subject, &subject.data()?.chars().take(end).skip(place(start)?).collect::<String>()))
            }
            ("parse" | "loads" | "load", []) if call.callee.name().to_ascii_lowercase().starts_with("json") => {
                let json = serde_json::from_str(subject.data()?).ok()?;
                self.analysis.spent.bytes += subject.data()?.len();
                let parsed = self.json_value(&json, 0);
                Some(Value { taints: parsed.taints | subject.taints.foreign(), ..parsed })
            }
            _ => None,
        }
    }

    fn decoding(&mut self, role: Option<Role>, call: &Call) -> Option<Value> {
        let (first, options) = call.arguments.split_first()?;
        let opens = call.word() == "open";
        let input = if opens { self.analysis.read_file(first, call.at) } else { first.clone() };
        let options: Vec<&str> = options.iter().filter_map(Value::data).filter(|it| it.len() < SAMPLE).collect();
        // A chain of calls keeps the names of its earlier links.
        // Java asks a class for its decoder first.
        let links = if self.language == Language::Java { 3 } else { 2 };
        let name: Vec<&str> = call.callee.name().rsplit('.').take(links).collect();
        let codec = Codec::named(&options.join(" ")).or_else(|| name.iter().find_map(|word| Codec::named(word)));
        if role == Some(Role::Unpack) && input.data().is_none() {
            return Some(Value::unknown(input.taints, call.at));
        } else if codec == Some(Codec::Percent) && !input.data().is_some_and(|data| data.contains('%')) {
            return Some(input);
        }
        Some(Value { name: call.callee.name.clone(), ..self.analysis.decoded(&input, codec, call.at) })
    }

    pub fn reversed(&mut self, subject: &Value, at: usize) -> Option<Value> {
        self.analysis.trail.ends_met += 1;
        if let Some(items) = &subject.items {
            return Some(list_of(items.iter().rev().cloned().collect(), at));
        }
        Some(self.analysis.unhidden(&subject.data()?.chars().rev().collect::<String>(), subject.taints, at))
    }

    /// An operator that is applied to each character of a constant, if the result can be read.
    pub fn computed(&mut self, left: &Value, operator: &str, right: &Value, at: usize) -> Option<Value> {
        self.analysis.trail.ends_met += usize::from(operator == "^");
        if let (Some(left), "+" | "-", Some(right)) = (left.number, operator, right.number) {
            let number = if operator == "+" { left.checked_add(right) } else { left.checked_sub(right) };
            return Some(Value { number, origin: at, ..Value::default() });
        } else if !matches!(operator, "^" | "+" | "-") || (operator != "^" && right.number.is_none()) {
            return None;
        }
        let characters = |value: &Value| match value.number {
            Some(number) => Some(char::from_u32(u32::try_from(number).ok()?)?.to_string().into()),
            None => value.codes.clone(),
        };
        let (mut data, mut key) = (characters(left)?, characters(right)?);
        if operator == "^" && key.chars().count() > data.chars().count() {
            std::mem::swap(&mut data, &mut key);
        }
        let sample = decode::combined(&data[..data.floor_char_boundary(SAMPLE)], operator, &key)?;
        let is_packed = sample.starts_with(['\x1f', 'x']);
        if sample.len() < 3 || !(decode::is_readable(&sample) || is_packed) {
            return None;
        }
        let plain = self.analysis.unhidden(&decode::combined(&data, operator, &key)?, left.taints | right.taints, at);
        Some(Value { codes: plain.text.clone(), ..plain })
    }
}

/// An integer in any of the languages' spellings.
pub fn number(literal: &str) -> Option<i64> {
    let digits = literal.trim_end_matches("u8").replace('_', "");
    match digits.get(..2) {
        Some("0x" | "0X") => i64::from_str_radix(&digits[2..], 16).ok(),
        _ => digits.parse().ok(),
    }
}

/// The item of a list at a known place.
pub fn picked(list: &Value, place: i64) -> Option<Value> {
    let items = list.items.as_ref()?;
    let item = items.get(usize::try_from(place).ok()?)?;
    let is_letter = |item: &Value| item.text.as_ref().is_some_and(|text| text.len() == 1);
    if is_letter(item) && items.iter().filter(|item| is_letter(item)).nth(MIN_ALPHABET).is_some() {
        return Some(Value::hidden(&item.word(), item.origin));
    }
    Some(item.clone())
}

/// An item at a place that is not known.
pub fn any_item(list: &Value, at: usize) -> Value {
    let texts = list.items.as_deref().filter(|items| items.len() <= MAX_MIRRORS && items.iter().all(Value::is_address));
    if let Some(address) = texts.and_then(|items| items.iter().cloned().reduce(Value::either)) {
        return address;
    }
    let codes = list.codes.clone().or_else(|| list.data().and(list.text.clone()));
    let mut taints = list.taints.without(Source::Page);
    if codes.is_some() && list.codes.is_none() && list.plain.is_none() {
        taints |= Source::Verbatim;
    }
    Value { codes, is_chosen: list.is_chosen, ..Value::unknown(taints, at) }
}

fn with_text(old: &Value, text: &str) -> Value {
    if old.text.is_none() {
        return Value { codes: Some(text.into()), ..old.clone() };
    }
    let new = if old.plain.is_some() { Value::hidden(text, old.origin) } else { Value::constant(text) };
    Value { taints: new.taints | old.taints, ..new }
}

fn split(text: &Value, separator: &str, at: usize) -> Option<Value> {
    let data = text.data().filter(|_| text.text.is_some())?;
    if separator.is_empty() {
        return Some(text.clone());
    }
    let parts: Vec<Value> = data.splitn(SAMPLE, separator).map(|part| with_text(text, part)).collect();
    Some(list_of(parts, at))
}

fn joined(list: &Value, glue: &Value) -> Option<Value> {
    let glue = glue.text.as_deref()?;
    match &list.items {
        Some(items) if items.is_empty() => Some(Value::unknown(list.taints, list.origin)),
        Some(items) => {
            let joined = Value::joined(items, glue);
            Some(Value { taints: joined.taints | list.taints, ..joined })
        }
        None if glue.is_empty() && list.text.as_deref().is_some_and(|text| !text.is_empty()) => Some(list.clone()),
        None => None,
    }
}
