//! What is known of an expression without running it.

use std::rc::Rc;

use super::address::host_of_url;
use super::decode::{self, Codec};
use super::taints::Taints;
use crate::common::rules::flow::services::{self, Services};
use crate::common::rules::{
    Source, {self},
};

pub const MAX_TEXT: usize = 256 << 10;
/// Joining can double a text with each statement.
pub const MAX_JOINED: usize = 2 << 10;
/// A text without blanks may be a payload in pieces, and may grow further.
const MAX_JOINED_PAYLOAD: usize = 64 << 10;
const MAX_NAME: usize = 160;
const MAX_ITEMS: usize = 64;
/// Starts the shell variable that stands for an unknown part of a text.
const UNKNOWN: &str = "v__";

#[derive(Clone, Debug, Default)]
pub struct Value {
    /// Its dotted name, from its module on. A member of something unknown starts with the dot.
    pub name: Option<Rc<str>>,
    /// Its text, with a shell variable in the place of each unknown part.
    pub text: Option<Rc<str>>,
    /// What it decodes to, if it comes from a constant.
    pub plain: Option<Rc<str>>,
    pub taints: Taints,
    /// The items of a list, or the words of a command.
    pub items: Option<Rc<[Value]>>,
    /// The file that it is a handle on.
    pub file: Option<Rc<str>>,
    /// The offset of the function that it is.
    pub function: Option<usize>,
    /// The offset at which it arose, which tells two unknown values apart.
    pub origin: usize,
    pub number: Option<i64>,
    /// The characters that a list of numbers or a file spells. An item at an unknown place in them stands for them all.
    pub codes: Option<Rc<str>>,
    /// The number of the object that it is, whose members are known.
    pub object: Option<usize>,
    /// The name that it was given as a member or an argument.
    pub key: Option<Rc<str>>,
    /// It is a client, a request or a socket.
    pub is_connection: bool,
    /// It comes from a caller or from a setting.
    pub is_chosen: bool,
}

impl From<&Value> for Taints {
    fn from(value: &Value) -> Self {
        value.taints
    }
}

impl Value {
    pub fn unknown(taints: impl Into<Taints>, origin: usize) -> Self {
        Self { taints: taints.into(), origin, ..Self::default() }
    }

    pub fn named(name: &str) -> Self {
        Self { name: (name.len() < MAX_NAME).then(|| name.into()), ..Self::default() }
    }

    pub fn constant(text: &str) -> Self {
        let mut taints: Taints = rules::text::credential(text).into_iter().collect();
        if text.len() > MAX_TEXT {
            taints.is_truncated = true;
        }
        Self { text: Some(text[..text.floor_char_boundary(MAX_TEXT)].into()), taints, ..Self::default() }
    }

    pub fn list(items: &[Self], origin: usize) -> Self {
        Self { items: Some(words(items).into()), ..Self::unknown(Taints::from_iter(items), origin) }
    }

    pub fn joined(parts: &[Self], glue: &str) -> Self {
        if let [only] = parts {
            return only.clone();
        }
        let mut joined = join(parts.iter().map(Self::word), glue);
        joined.taints |= Taints::from_iter(parts).beyond_host();
        if joined.taints.input.any() {
            joined.taints |= host_part(parts).map(|part| part.taints.input).unwrap_or_default();
        }
        // An address whose host can be read is not hidden, whatever follows it.
        let shows_host = |first: &Self| {
            first.plain.is_none()
                && first.known().is_some_and(|text| text.starts_with("http") && text.matches('/').count() > 2)
        };
        if joined.taints.has(Source::Hidden) && parts.first().is_some_and(shows_host) {
            joined.taints = joined.taints.without(Source::Hidden);
        } else if parts.iter().any(|part| part.taints.has(Source::Hidden) && part.plain.is_some()) {
            joined.plain.clone_from(&joined.text);
        }
        joined
    }

    /// A text in which [`Self::word`] has been put in the place of each unknown part.
    pub fn with_unknown_parts(text: &str) -> Self {
        let mut value = Self::constant(text);
        for (at, _) in text.match_indices(UNKNOWN) {
            let variable =
                text[at..text.floor_char_boundary(at + MAX_NAME)].split(['}', ' ', '$']).next().unwrap_or_default();
            value.taints |= Self::behind(variable).map(|part| part.taints).unwrap_or_default();
        }
        value
    }

    /// What a constant has been decoded to.
    pub fn hidden(plain: &str, origin: usize) -> Self {
        let Self { text, taints, .. } = Self::constant(plain);
        Self { plain: text.clone(), text, ..Self::unknown(taints | Source::Decoded | Source::Hidden, origin) }
    }

    /// What it decodes to, or else its text.
    pub fn revealed(&self) -> Option<&str> {
        self.plain.as_deref().or(self.text.as_deref())
    }

    /// Its characters, if all of them are known.
    pub fn data(&self) -> Option<&str> {
        let is_handle = self.file.is_some();
        self.codes.as_deref().or(self.revealed().filter(|text| !is_handle && !text.contains(UNKNOWN)))
    }

    /// A value that may be either of two.
    pub fn either(self, other: Self) -> Self {
        let taints = self.taints | other.taints;
        let (kept, other) = if self.is_empty() { (other, self) } else { (self, other) };
        if other.is_empty() || kept.revealed() == other.revealed() {
            return Self { taints, ..kept };
        }
        // Of two fixed addresses, or of two commands, one stands for both.
        let is_command = |value: &Self| value.known().is_some_and(|text| text.contains(' '));
        if kept.is_address() && other.is_address() {
            return Self { taints, ..kept };
        } else if is_command(&kept) && is_command(&other) && !kept.is_chosen && !other.is_chosen {
            return Self { taints, ..if kept.word().contains("://") { kept } else { other } };
        }
        Self { is_chosen: true, ..Self::unknown(taints, kept.origin) }
    }

    /// Whether it is a fixed address outside the machine's network, and none of a service that takes credentials.
    pub fn is_address(&self) -> bool {
        let host = self.revealed().filter(|_| !self.is_chosen).and_then(host_of_url);
        host.is_some_and(|host| !services::is_local(&host) && !Services(u64::MAX).has_owner_of(&host))
    }

    /// Whether it stands for no value, as `null` and an empty text do.
    pub fn is_empty(&self) -> bool {
        self.text.as_deref() == Some("") || matches!(self.name(), "null" | "undefined" | "None" | "nil" | "Err")
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// Its text as far as that is known, or else what it decodes to.
    pub fn known(&self) -> Option<&str> {
        self.text.as_deref().or(self.plain.as_deref())
    }

    pub fn is_constant(&self) -> bool {
        self.known().is_some_and(|text| !text.contains(UNKNOWN))
    }

    /// Its text, for a shell to read. An unknown value becomes a variable that carries its taints.
    pub fn word(&self) -> Rc<str> {
        self.text.clone().unwrap_or_else(|| format!("${{{UNKNOWN}{}_{}}}", self.origin, self.taints.spelled()).into())
    }

    /// The value behind a variable from [`Self::word`].
    pub fn behind(variable: &str) -> Option<Self> {
        let (origin, taints) = variable.strip_prefix(UNKNOWN)?.split_once('_')?;
        Some(Self::unknown(Taints::from_spelling(taints)?, origin.parse().ok()?))
    }

    /// The result of decoding this, in a way that is not known.
    pub fn decoded(&self, origin: usize) -> Self {
        let decode = |text: &str| {
            let as_text = |codec: Codec| String::from_utf8(codec.decode(&decode::bytes_of(text))?).ok();
            as_text(Codec::Hex).or_else(|| as_text(Codec::Base64))
        };
        let plain = self.known().and_then(decode);
        let hidden = plain.as_deref().and_then(rules::text::credential).into_iter().collect::<Taints>();
        Self { plain: plain.map(Into::into), ..Self::unknown(self.taints | hidden | Source::Decoded, origin) }
    }
}

fn join(pieces: impl Iterator<Item = Rc<str>>, glue: &str) -> Value {
    let (mut text, mut limit) = (String::new(), MAX_JOINED_PAYLOAD);
    for (at, piece) in pieces.enumerate() {
        if piece[..piece.floor_char_boundary(MAX_JOINED)].contains(' ') {
            limit = MAX_JOINED.max(text.len());
        }
        if text.len() <= limit {
            text.extend([if at == 0 { "" } else { glue }, &piece]);
        }
    }
    let mut joined = Value::constant(&text[..text.floor_char_boundary(limit)]);
    joined.taints.is_truncated |= text.len() > limit;
    joined
}

/// The part that would name the host, if the parts were joined into an address.
fn host_part(parts: &[Value]) -> Option<&Value> {
    let first_slash = parts.iter().position(|part| part.known().is_some_and(|text| text.contains('/')));
    let ends_scheme = |&at: &usize| {
        let text = parts[at].known().unwrap_or_default();
        text.ends_with("//") && text.matches('/').count() == 2
    };
    let after_scheme = first_slash.filter(ends_scheme).map_or(0, |at| at + 1);
    // An address may follow the name of a header, or the prefix of a Spring view.
    let is_lead = |text: &str| {
        text.is_empty() || ["location:", "redirect:"].iter().any(|lead| text.trim_end().eq_ignore_ascii_case(lead))
    };
    parts[after_scheme..].iter().find(|part| !part.known().is_some_and(is_lead))
}

/// Values with their lists spread out.
pub fn words(values: &[Value]) -> Vec<Value> {
    let mut spread = values.iter().flat_map(|value| value.items.as_deref().unwrap_or(std::slice::from_ref(value)));
    let mut words: Vec<Value> = spread.by_ref().take(MAX_ITEMS).cloned().collect();
    if let (Some(_), Some(last)) = (spread.next(), words.last_mut()) {
        last.taints.is_truncated = true;
    }
    words
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
