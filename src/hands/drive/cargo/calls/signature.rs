//! Writes an expression for each of a function's parameters. The compiler infers their types and the harness makes the
//! values as it runs, so only a type's outer shape and the choice for a generic one are decided here.
//!
//! In the expressions, `i` is the harness's `Input`.

use crate::hands::drive::probe::syntax::{Syntax, is_identifier};
use crate::hands::drive::probe::tokens::{Token, tokens};

const MAX_NESTING: usize = 4;
const MAX_PARAMETERS: usize = 32;
/// Paths, bounds and expressions are copied for each of their uses.
pub const MAX_COPIED_BYTES: usize = 512;
/// The first row that has a word of a parameter's bounds gives its type. `String` meets most other bounds.
const TYPES_BY_BOUND: [(&[&str], &str); 8] = [
    (&["Fn", "FnMut", "FnOnce"], "_"),
    (&["Future", "IntoFuture"], "std::future::Ready<()>"),
    (&["Iterator"], "std::vec::IntoIter<String>"),
    (&["IntoIterator"], "Vec<String>"),
    (&["Read", "BufRead", "Write", "Seek"], "std::io::Cursor<Vec<u8>>"),
    (&["BuildHasher"], "std::collections::hash_map::RandomState"),
    (&["Error"], "std::fmt::Error"),
    (&["Copy", "Add", "Sub", "Mul", "Num", "f64", "i64", "u64", "u32", "usize"], "u8"),
];
/// Foreign types for which crates implement their own traits.
const PLAIN_TYPES: [(&str, &str); 8] = [
    ("str", "str"),
    ("&str", "&str"),
    ("String", "String"),
    ("Path", "std::path::Path"),
    ("PathBuf", "std::path::PathBuf"),
    ("[u8]", "[u8]"),
    ("Vec<u8>", "Vec<u8>"),
    ("u64", "u64"),
];

#[derive(Clone)]
pub struct Signature {
    pub name: String,
    pub definition: usize,
    /// Such as `::<String>`, or empty.
    pub type_arguments: String,
    pub parameters: Vec<Parameter>,
    pub has_receiver: bool,
    pub is_future: bool,
    /// Empty if it returns nothing, or never returns.
    pub result: String,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub expression: String,
}

/// The type parameters in scope.
#[derive(Clone, Default)]
pub struct Generics {
    all: Vec<Generic>,
    /// How many of them belong to an outer item.
    inherited: usize,
}

#[derive(Clone)]
struct Generic {
    name: String,
    /// `None` for a constant.
    bounds: Option<String>,
}

impl Signature {
    /// `None` if it is unsafe to call, and so may expect anything of its caller.
    pub fn read(function: Syntax, outer: &Generics, definition: usize) -> Option<Self> {
        let (name, result) = (function.field_text("name"), function.field_text("return_type"));
        let modifiers = function.child("function_modifiers").map_or("", Syntax::text);
        let mut written = function.list("parameters");
        written.retain(|parameter| parameter.kind().ends_with("parameter"));
        if !is_identifier(name) || modifiers.contains("unsafe") || written.len() > MAX_PARAMETERS {
            return None;
        }
        let generics = outer.with(function);
        let describe = |parameter: &Syntax| match parameter.field("type") {
            Some(kind) => {
                Parameter { name: parameter.field_text("pattern").into(), expression: generics.value(kind, 0) }
            }
            None => Parameter { name: "self".into(), expression: format!("i.receiver().{}()?", taking(*parameter)) },
        };
        let parameters: Vec<Parameter> = written.iter().map(describe).collect();
        if parameters.iter().any(|it| it.name.len().max(it.expression.len()) > MAX_COPIED_BYTES) {
            return None;
        }
        Some(Self {
            name: name.to_owned(),
            definition,
            type_arguments: generics.own_arguments(),
            has_receiver: parameters.first().is_some_and(|first| first.name == "self"),
            parameters,
            is_future: modifiers.contains("async") || result.contains("Future<"),
            result: if result == "!" { String::new() } else { shortened(result).to_owned() },
        })
    }
}

/// The method of `Input` that gives a value as this type or receiver takes it.
fn taking(kind: Syntax) -> &'static str {
    if !kind.text().starts_with('&') {
        "own"
    } else if kind.child("mutable_specifier").is_some() {
        "lend_mut"
    } else {
        "lend"
    }
}

/// The names in a path, without type arguments.
pub fn path_of(path: Syntax) -> Vec<String> {
    let plain = shortened(path.text()).split('<').next().unwrap_or_default();
    plain.split("::").map(str::trim).filter(|part| !part.is_empty()).map(String::from).collect()
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_COPIED_BYTES)]
}

fn type_for(bounds: &str) -> &'static str {
    let has = |word: &&str| tokens(bounds).any(|token| token == Token::Name(word));
    TYPES_BY_BOUND.iter().find(|(words, _)| words.iter().any(has)).map_or("String", |(_, chosen)| chosen)
}

/// A closure that takes as many arguments as these bounds say, and does nothing.
fn closure(bounds: &str) -> String {
    let (mut depth, mut count) = (0_usize, 0);
    for token in tokens(bounds).skip_while(|token| *token != Token::Sign("(")).skip(1) {
        match token {
            Token::Sign(")") if depth == 0 => break,
            Token::Sign("(" | "<" | "[") => depth += 1,
            Token::Sign(")" | ">" | "]") => depth = depth.saturating_sub(1),
            Token::Sign(">>") => depth = depth.saturating_sub(2),
            Token::Sign(",") if depth == 0 => count += 1,
            _ => {}
        }
        count = count.max(1);
    }
    format!("|{}| Default::default()", "_,".repeat(count.min(MAX_PARAMETERS)))
}

fn turbofish(types: &[&str]) -> String {
    if types.is_empty() { String::new() } else { format!("::<{}>", types.join(", ")) }
}

impl Generics {
    /// These, and an item's own.
    pub fn with(&self, item: Syntax) -> Self {
        let mut all = self.all.clone();
        for parameter in item.list("type_parameters").into_iter().take(MAX_PARAMETERS) {
            let name = shortened(parameter.field_text("name")).to_owned();
            match parameter.kind() {
                "type_parameter" => {
                    all.push(Generic { name, bounds: Some(shortened(parameter.field_text("bounds")).into()) })
                }
                "const_parameter" => all.push(Generic { name, bounds: None }),
                _ => {}
            }
        }
        for predicate in item.child("where_clause").map(Syntax::children).unwrap_or_default() {
            let generic = all.iter_mut().find(|generic| generic.name == predicate.field_text("left"));
            if let Some(bounds) = generic.and_then(|generic| generic.bounds.as_mut()) {
                *bounds = shortened(&format!("{bounds}{}", predicate.field_text("bounds"))).to_owned();
            }
        }
        Self { all, inherited: self.all.len() }
    }

    /// The choices for the innermost item's own parameters.
    pub fn own_arguments(&self) -> String {
        turbofish(&self.all[self.inherited..].iter().map(Generic::choice).collect::<Vec<_>>())
    }

    /// The choices for the arguments of a type that is being implemented.
    pub fn arguments_of(&self, kind: Syntax) -> String {
        let arguments = kind.list("type_arguments").into_iter().filter(|argument| argument.kind() != "lifetime");
        let arguments = arguments.take(MAX_PARAMETERS);
        turbofish(&arguments.map(|it| self.named(it.text()).map_or("_", Generic::choice)).collect::<Vec<_>>())
    }

    /// A type that the harness can name and make, if this is one or could be one.
    pub fn plain_type(&self, kind: Syntax) -> Option<String> {
        let known = PLAIN_TYPES.iter().find(|(written, _)| *written == kind.text()).map(|(_, path)| *path);
        known.or(self.named(kind.text()).map(Generic::choice)).map(String::from)
    }

    /// What follows the path of a struct or a variant in a literal of it.
    pub fn fields_of(&self, item: Syntax) -> Option<String> {
        let mut fields = item.list("body");
        fields.retain(|field| field.kind() != "visibility_modifier");
        let mut written = String::new();
        for (at, field) in fields.iter().enumerate() {
            let name = field.field("name").filter(|_| field.kind() == "field_declaration");
            if field.kind() == "attribute_item" && field.text().starts_with("#[cfg(") || at > MAX_PARAMETERS {
                return None;
            } else if let Some(name) = name.map(Syntax::text).filter(|name| is_identifier(name)) {
                written += &format!("{name}: {}, ", self.value(field.field("type")?, 0));
            } else if field.kind() != "attribute_item" {
                written += &format!("{at}: {}, ", self.value(*field, 0));
            }
        }
        Some(format!(" {{ {written}}}"))
    }

    fn named(&self, name: &str) -> Option<&Generic> {
        self.all.iter().rfind(|generic| generic.name == name)
    }

    /// The bounds of a type that the caller chooses.
    fn bounds_of<'a>(&'a self, kind: Syntax<'a>) -> Option<&'a str> {
        if kind.text().starts_with("impl ") { Some(kind.text()) } else { self.named(kind.text())?.bounds.as_deref() }
    }

    fn value(&self, kind: Syntax, nesting: usize) -> String {
        let inner = |kind: Syntax| self.value(kind, nesting + 1);
        if let Some(bounds) = self.bounds_of(kind) {
            return match type_for(bounds) {
                "_" => closure(bounds),
                chosen => format!("i.own::<{chosen}>()?"),
            };
        }
        let arguments = Vec::from_iter(kind.list("type_arguments").into_iter().filter(|it| it.kind() != "lifetime"));
        match (kind.kind(), &arguments[..]) {
            _ if nesting >= MAX_NESTING => {}
            ("function_type", _) => return closure(kind.text()),
            ("dynamic_type", _) if type_for(kind.text()) == "_" => return closure(kind.text()),
            ("reference_type", _) => {
                let Some(target) = kind.field("type") else { return "i.own()?".into() };
                let is_plain =
                    !matches!(target.kind(), "array_type" | "generic_type" | "tuple_type" | "reference_type")
                        && self.bounds_of(target).is_none()
                        && !target.text().starts_with("dyn Fn");
                return if is_plain { format!("i.{}()?", taking(kind)) } else { format!("leak({})", inner(target)) };
            }
            ("tuple_type", _) => {
                return format!("({})", kind.children().into_iter().map(|part| inner(part) + ",").collect::<String>());
            }
            ("array_type", _) if kind.field("length").is_some() => return "i.array()?".into(),
            ("array_type", _) => return self.list(kind.field("element").unwrap_or(kind), nesting),
            ("generic_type", &[only]) => match path_of(kind).last().map_or("", |name| name) {
                "Option" => return format!("i.maybe(|| Some({}))", inner(only)),
                "Vec" => return self.list(only, nesting),
                "Box" if !only.text().starts_with("dyn Fn") => return "i.boxed()?".into(),
                "Box" => return format!("Box::new({})", inner(only)),
                "Arc" => return "i.shared()?".into(),
                _ => {}
            },
            _ => {}
        }
        "i.own()?".into()
    }

    fn list(&self, element: Syntax, nesting: usize) -> String {
        if element.text() == "u8" {
            "i.own::<Vec<u8>>()?".into()
        } else {
            format!("vec![{}]", self.value(element, nesting + 1))
        }
    }
}

impl Generic {
    fn choice(&self) -> &'static str {
        self.bounds.as_deref().map_or("7", type_for)
    }
}
