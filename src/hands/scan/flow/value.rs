//! What is known of an expression without running it.

use std::ops::{BitOr, BitOrAssign};
use std::rc::Rc;

use data_encoding::{BASE64_NOPAD, HEXLOWER_PERMISSIVE};

use crate::common::rules::{
    Source, {self},
};

const MAX_TEXT: usize = 16 << 10;
/// Joining can double a text with each statement.
const MAX_JOINED: usize = 2 << 10;
const MAX_NAME: usize = 160;
const MAX_ITEMS: usize = 64;
const SOURCES: [Source; 6] =
    [Source::Decoded, Source::Downloaded, Source::Environment, Source::Credential, Source::Settings, Source::Secret];
/// Starts the shell variable that stands for an unknown part of a text.
const UNKNOWN: &str = "v__";

/// The sources that data has come from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Taints(u8);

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
}

impl Taints {
    pub fn has(self, source: Source) -> bool {
        self.0 & Self::from(source).0 != 0
    }

    pub fn any(self) -> bool {
        self.0 != 0
    }

    pub fn only(self, sources: &[Source]) -> Self {
        sources.iter().copied().filter(|&source| self.has(source)).collect()
    }

    pub fn without(self, source: Source) -> Self {
        Self(self.0 & !Self::from(source).0)
    }

    /// Those that make it suspect as code.
    pub fn foreign(self) -> Self {
        self.only(&[Source::Decoded, Source::Downloaded])
    }

    pub fn sources(self) -> impl Iterator<Item = Source> {
        SOURCES.into_iter().filter(move |&source| self.has(source))
    }
}

impl From<Source> for Taints {
    fn from(source: Source) -> Self {
        Self(1 << source as u8)
    }
}

impl<T: Into<Self>> BitOr<T> for Taints {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Self>> BitOrAssign<T> for Taints {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<Self>> FromIterator<T> for Taints {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        all.into_iter().fold(Self::default(), |sum, one| sum | one)
    }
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
        let text = &text[..text.floor_char_boundary(MAX_TEXT)];
        Self { text: Some(text.into()), taints: rules::text::credential(text).into_iter().collect(), ..Self::default() }
    }

    pub fn list(items: &[Self], origin: usize) -> Self {
        Self { items: Some(words(items).into()), ..Self::unknown(Taints::from_iter(items), origin) }
    }

    pub fn joined(parts: &[Self], glue: &str) -> Self {
        if let [only] = parts {
            return only.clone();
        }
        let mut text = String::new();
        for (at, part) in parts.iter().enumerate() {
            if text.len() < MAX_JOINED {
                text.extend([if at == 0 { "" } else { glue }, &part.word()]);
            }
        }
        let joined = Self::constant(&text[..text.floor_char_boundary(MAX_JOINED)]);
        Self { taints: joined.taints | Taints::from_iter(parts), ..joined }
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
        self.text.clone().unwrap_or_else(|| format!("${{{UNKNOWN}{}_{}}}", self.origin, self.taints.0).into())
    }

    /// The value behind a variable from [`Self::word`].
    pub fn behind(variable: &str) -> Option<Self> {
        let (origin, taints) = variable.strip_prefix(UNKNOWN)?.split_once('_')?;
        Some(Self::unknown(Taints(taints.parse().ok()?), origin.parse().ok()?))
    }

    /// The result of decoding this.
    pub fn decoded(&self, origin: usize) -> Self {
        let decode = |text: &str| {
            let text: String = text.chars().filter(|c| !c.is_whitespace() && *c != '=').collect();
            let as_text = |bytes: Result<Vec<u8>, _>| String::from_utf8(bytes.ok()?).ok();
            as_text(HEXLOWER_PERMISSIVE.decode(text.as_bytes()))
                .or_else(|| as_text(BASE64_NOPAD.decode(text.as_bytes())))
        };
        let plain = self.known().and_then(decode);
        let hidden = plain.as_deref().and_then(rules::text::credential).into_iter().collect::<Taints>();
        Self { plain: plain.map(Into::into), ..Self::unknown(self.taints | hidden | Source::Decoded, origin) }
    }
}

/// Values with their lists spread out.
pub fn words(values: &[Value]) -> Vec<Value> {
    let spread = values.iter().flat_map(|value| value.items.as_deref().unwrap_or(std::slice::from_ref(value)));
    spread.take(MAX_ITEMS).cloned().collect()
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
