//! The requests that are tried on a route, from the names that its handler reads.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::{Map, Value, json};

use super::attempt::{Attempt, Kit, PAYLOAD};
use super::http::Request;
use crate::common::domain::{ProposedAct, ProposedTrial};
use crate::common::ecosystem::pattern;
use crate::common::rules::Weakness;
use crate::common::rules::payloads::{Place, Reach};
use crate::hands::drive::probe::arguments;
use crate::hands::scan::Route;

const TYPE: &str = "Content-Type";
const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
/// What the other fields hold. It passes for a number, a name and a switch.
const FILLER: &str = "1";
/// A route with more fields is tried only with the payload in all of them.
const MAX_SINGLE_FIELDS: usize = 8;
const IN_VALUE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const IN_TARGET: &AsciiSet = &CONTROLS.add(b' ');

/// A parameter of a path, as any framework spells it.
static HOLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\(\?P<[^)]*\)|<[^>]*>|\{[^}]*\}|:\w+\??|\(\.\*\)|\*\w*"));

#[derive(Clone, Copy, PartialEq)]
enum Field<'a> {
    Hole(usize),
    Name(&'a str),
    Header(&'a str),
}

/// The paths at which a route may be served under a prefix, with their parameters still in them.
pub fn paths(route: &Route, prefix: &str) -> Vec<String> {
    let own = route.path.trim_start_matches(['^', '/']).trim_end_matches('$');
    let prefix = if prefix.is_empty() { String::new() } else { format!("/{prefix}") };
    let mut paths = vec![format!("{prefix}/{own}")];
    if route.path.is_empty() {
        paths.extend(route.inner_paths.iter().map(|inner| format!("{prefix}{inner}")));
    }
    paths
}

/// A request without a payload, to learn whether anything serves the path.
pub fn plain(route: &Route, method: &str, path: &str) -> Request {
    filled(&request(route, method, path, &[], FORM), Place::Value, "")
}

/// Those for the weaknesses that reading has found come first. Only they and the main payloads get each field alone.
pub fn attempts(kit: &Kit, target: usize, route: &Route, path: &str, read: &[Weakness]) -> Vec<Attempt<Request>> {
    let holes = (0..HOLE.find_iter(path).count()).map(Field::Hole);
    let names = route.names.iter().map(|name| Field::Name(name));
    let fields: Vec<Field> = holes.chain(names).chain(route.headers.iter().map(|name| Field::Header(name))).collect();
    let mut all = Vec::new();
    for payload in kit.payloads(Reach::Request) {
        let mut groups: Vec<&[Field]> = Vec::from_iter((!fields.is_empty()).then_some(&fields[..]));
        if (2..=MAX_SINGLE_FIELDS).contains(&fields.len()) && (payload.is_main || read.contains(&payload.weakness)) {
            groups.splice(..0, fields.chunks(1));
        }
        for method in route.method.map_or(vec!["GET", "POST"], |method| vec![method]) {
            let (empty, has_body) = (request(route, method, path, &[], FORM), method != "GET");
            let forms = match payload.place {
                Place::Value => {
                    let types = &[FORM, JSON][..if has_body && !route.names.is_empty() { 2 } else { 1 }];
                    let of_group = |group: &&[Field]| {
                        Vec::from_iter(types.iter().map(|it| request(route, method, path, group, it)))
                    };
                    groups.iter().flat_map(of_group).collect()
                }
                Place::Body if has_body => {
                    let headers = vec![(TYPE.into(), payload.media_type.clone())];
                    vec![Request { headers, body: PAYLOAD.into(), ..empty }]
                }
                Place::Query => vec![Request { target: format!("{}?{PAYLOAD}", filled_path(path, &[])), ..empty }],
                // Only a handler of many paths can take a longer one.
                Place::Tail if !has_body && (route.method.is_none() || HOLE.is_match(path)) => {
                    let start = HOLE.find_iter(path).last().map_or(path, |hole| &path[..hole.start()]);
                    let target = format!("{}/{PAYLOAD}", filled_path(start, &[]).trim_end_matches('/'));
                    vec![Request { target, ..empty }]
                }
                _ => Vec::new(),
            };
            all.extend(forms.into_iter().map(|form| Attempt { target, form, payload }));
        }
    }
    all.sort_by_key(|attempt| (!read.contains(&attempt.payload.weakness), !attempt.payload.is_main));
    all
}

/// A request with the payload in some fields. A name is sent in the query and in the body, since either may be read.
fn request(route: &Route, method: &str, path: &str, with_payload: &[Field], media_type: &str) -> Request {
    let value = |field: Field| if with_payload.contains(&field) { PAYLOAD } else { FILLER };
    let pair = |name: &String| format!("{}={}", utf8_percent_encode(name, IN_VALUE), value(Field::Name(name)));
    let query = Vec::from_iter(route.names.iter().map(pair)).join("&");
    let mut request = Request { method: method.into(), target: filled_path(path, with_payload), ..Request::default() };
    let is_token = |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let chosen = route.headers.iter().filter(is_token).filter(|name| with_payload.contains(&Field::Header(name)));
    request.headers = chosen.map(|name| (name.clone(), PAYLOAD.into())).collect();
    if !query.is_empty() {
        request.target = format!("{}?{query}", request.target);
    }
    if method != "GET" {
        let members = route.names.iter().map(|name| (name.clone(), json!(value(Field::Name(name)))));
        request.body = if media_type == JSON { Value::from(Map::from_iter(members)).to_string() } else { query };
        request.headers.push((TYPE.into(), media_type.into()));
    }
    request
}

fn filled_path(path: &str, with_payload: &[Field]) -> String {
    let mut holes = (0..).map(|at| if with_payload.contains(&Field::Hole(at)) { PAYLOAD } else { FILLER });
    HOLE.replace_all(path, |_: &regex::Captures| holes.next().unwrap_or(FILLER)).into_owned()
}

/// The request that a model has proposed, if it is one.
pub fn proposed(proposal: &ProposedTrial) -> Option<Request> {
    let method = match proposal.act {
        ProposedAct::Call => return None,
        ProposedAct::Get => "GET",
        ProposedAct::Post => "POST",
        ProposedAct::Put => "PUT",
        ProposedAct::Delete => "DELETE",
    };
    // With its first slash, a route such as `/run` would be withheld as a folder of the system.
    let target = format!("/{}", arguments::proposed(proposal.target.text().strip_prefix('/')?));
    let (body, media_type) = match serde_json::from_str(proposal.input.text()) {
        Ok(mut json) => {
            super::calls::each_text(&mut json, &mut |text| *text = arguments::proposed(text));
            (Value::to_string(&json), JSON)
        }
        Err(_) => (arguments::proposed(proposal.input.text()), FORM),
    };
    Some(Request { method: method.into(), target, headers: vec![(TYPE.into(), media_type.into())], body })
}

/// A form with a payload's text in it, encoded as each part needs it. A whole part is taken as it is.
pub fn filled(form: &Request, place: Place, text: &str) -> Request {
    let encoded = if place == Place::Value { utf8_percent_encode(text, IN_VALUE).to_string() } else { text.to_owned() };
    let in_body = match place {
        Place::Value if form.headers.iter().any(|(_, value)| value == JSON) => {
            let quoted = json!(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
        _ => encoded.clone(),
    };
    let in_header = |(name, value): &(String, String)| (name.clone(), value.replace(PAYLOAD, &text.replace('\n', " ")));
    Request {
        method: form.method.clone(),
        target: utf8_percent_encode(&form.target.replace(PAYLOAD, &encoded), IN_TARGET).to_string(),
        headers: form.headers.iter().map(in_header).collect(),
        body: form.body.replace(PAYLOAD, &in_body),
    }
}

/// The request as a report gives it.
pub fn shown(attempt: &Attempt<Request>) -> String {
    let Request { method, target, headers, body } =
        filled(&attempt.form, attempt.payload.place, &super::attempt::shown(attempt.payload));
    let mut parts = vec![format!("{method} {target}")];
    parts.extend(headers.iter().map(|(name, value)| format!("{name}: {value}")));
    parts.extend((!body.is_empty()).then(|| format!("body: {body}")));
    parts.join("  ")
}
