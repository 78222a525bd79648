//! XML as a tree. An element is a map of its attributes and its children, by their local names, or else its text.

use quick_xml::events::{BytesStart, Event};

use super::{MAX_DEPTH, Node, Value};
use crate::common::ecosystem::Document;
use crate::hands::formats::FormatError;
use crate::hands::parsers::XmlReader;

/// The key of the text of an element that also has attributes.
const TEXT: &str = "#text";

#[derive(Default)]
struct Element {
    name: String,
    at: usize,
    entries: Vec<(String, Node)>,
    text: String,
}

impl Node {
    /// An element's text, whether or not it has attributes.
    pub fn content(&self) -> &str {
        if self.has(TEXT) { self[TEXT].text() } else { self.text() }
    }

    /// Every child of this name. Indexing gives only the last.
    pub fn each<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.entries().filter(move |(key, _)| *key == name).map(|(_, node)| node)
    }
}

impl Document {
    /// The top element, which must have this name in some case.
    pub(in crate::hands) fn xml_tree(&self, top: &str) -> Result<Node, FormatError> {
        if self.text.contains('\0') {
            return Err(FormatError::invalid("it is neither UTF-8, nor UTF-16 with a byte-order mark"));
        }
        let mut reader = XmlReader::from_str(&self.text);
        reader.config_mut().expand_empty_elements = true;
        let mut open = vec![Element::default()];
        loop {
            let at = usize::try_from(reader.buffer_position()).unwrap_or(0);
            let fault = |reason: String| FormatError::Syntax { line: self.site_at(at).line as usize, reason };
            let depth = open.len();
            let Some(innermost) = open.last_mut() else { return Err(fault("an end tag has no start".into())) };
            match reader.read_event().map_err(|error| fault(error.to_string()))? {
                Event::Start(_) if depth > MAX_DEPTH => return Err(FormatError::invalid("it is nested too deeply")),
                Event::Start(tag) => open.push(Element::new(&tag, at).map_err(fault)?),
                Event::End(_) => {
                    if let (Some(closed), Some(outer)) = (open.pop(), open.last_mut()) {
                        outer.entries.push(closed.close());
                    }
                }
                Event::Text(text) => innermost.text.push_str(&text),
                Event::CData(text) => innermost.text.push_str(&text),
                // Maven knows the entities of HTML too.
                Event::GeneralRef(name) => {
                    innermost.text += &html_escape::decode_html_entities(&format!("&{};", &*name))
                }
                Event::DocType(text) if text.contains("ENTITY") => {
                    return Err(fault("it declares entities, which are not expanded".into()));
                }
                Event::Eof if depth > 1 => return Err(FormatError::invalid("it is cut short")),
                Event::Eof => {
                    let found = innermost.entries.pop().filter(|(name, _)| name.eq_ignore_ascii_case(top));
                    return found
                        .map(|(_, node)| node)
                        .ok_or_else(|| FormatError::Invalid(format!("it has no <{top}>")));
                }
                _ => {}
            }
        }
    }
}

impl Element {
    fn new(tag: &BytesStart, at: usize) -> Result<Self, String> {
        let mut entries = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| error.to_string())?;
            let value = Value::Text(html_escape::decode_html_entities(attribute.value.trim()).into_owned());
            entries.push((attribute.key.local_name().into_inner().to_owned(), Node { at, value }));
        }
        Ok(Self { name: tag.local_name().into_inner().to_owned(), at, entries, text: String::new() })
    }

    fn close(self) -> (String, Node) {
        let Self { name, at, mut entries, text } = self;
        let text = Node { at, value: Value::Text(text.trim().to_owned()) };
        if entries.is_empty() {
            return (name, text);
        }
        if !text.text().is_empty() {
            entries.push((TEXT.to_owned(), text));
        }
        (name, Node { at, value: Value::Map(entries) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_attributes_and_entities_are_read_and_faults_are_named() {
        let read = |text: &str| Document::sample("pom.xml", text).xml_tree("a");
        let tree =
            read("<?xml version='1.0'?>\n<a><b x='1'>S&oslash;<![CDATA[<]]>&#65;</b><!-- <b/> --><n:b/></a>").unwrap();
        let children = Vec::from_iter(tree.each("b").map(|child| (child["x"].text(), child.content())));
        assert_eq!(children, [("1", "Sø<A"), ("", "")]);
        let fault = |text: &str| read(text).unwrap_err().to_string();
        assert!(fault("<!DOCTYPE a [<!ENTITY e SYSTEM 'file:///x'>]><a>&e;</a>").contains("declares entities"));
        assert!(fault("<a>\n<b></c></a>").starts_with("line 2"));
        assert_eq!([fault("<a><b>"), fault(&"<a>".repeat(10_000))], ["it is cut short", "it is nested too deeply"]);
    }
}
