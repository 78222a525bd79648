//! The harmless texts that a proof hands to code. `rules/proved/payloads.toml` says what each entry means.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{Family, Pattern, Rule, Weakness};
use crate::common::domain::{Ecosystem, Level};

pub static PAYLOADS: LazyLock<Payloads> =
    LazyLock::new(|| super::embedded(include_str!("../../../rules/proved/payloads.toml")));

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Payloads {
    pub plain_job: PlainJob,
    pub parameters: Parameters,
    payload: Vec<Payload>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlainJob {
    pub function: Pattern,
    pub parameter: Pattern,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    pub callback: Pattern,
    pub options: Pattern,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Payload {
    pub weakness: Weakness,
    pub text: String,
    pub control: Option<String>,
    pub job: Option<String>,
    #[serde(default)]
    pub place: Place,
    #[serde(default, rename = "type")]
    pub media_type: String,
    only: Option<Reach>,
    runtime: Option<Ecosystem>,
    #[serde(default)]
    pub is_main: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    #[default]
    Value,
    File,
    Arguments,
    Body,
    Query,
    Tail,
}

/// How a payload gets to the code.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    Argument,
    Request,
}

impl Payloads {
    pub fn usable(&self, reach: Reach, ecosystem: Ecosystem) -> impl Iterator<Item = &Payload> + Clone {
        self.payload.iter().filter(move |payload| {
            let only = match payload.place {
                Place::Value => payload.only,
                Place::File | Place::Arguments => Some(Reach::Argument),
                Place::Body | Place::Query | Place::Tail => Some(Reach::Request),
            };
            only.is_none_or(|only| only == reach) && payload.runtime.is_none_or(|runtime| runtime == ecosystem)
        })
    }
}

impl Reach {
    /// The rule for a weakness that was proved in this way.
    pub fn rule(self, weakness: Weakness) -> Option<&'static Rule> {
        let level = if self == Self::Request { Level::Error } else { Level::Warning };
        let mut of_weakness = super::all().iter().filter(|rule| rule.weakness == Some(weakness));
        of_weakness.find(|rule| rule.level == level && Family::Proved.holds(&rule.id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_payload_names_a_marker_and_has_a_rule() {
        let Payloads { plain_job, parameters, .. } = &*PAYLOADS;
        let patterns = [&plain_job.function, &plain_job.parameter, &parameters.callback, &parameters.options];
        assert!(!patterns.iter().any(|pattern| pattern.is_match("parse")));
        for reach in [Reach::Argument, Reach::Request] {
            for payload in Ecosystem::all().flat_map(|ecosystem| PAYLOADS.usable(reach, ecosystem)) {
                let text = &payload.text;
                assert!(["{marker}", "{call}", "{file}"].iter().any(|hole| text.contains(hole)), "{text}");
                assert!(reach.rule(payload.weakness).is_some(), "{text}");
                for list in [text].into_iter().chain(&payload.control).filter(|_| payload.place == Place::Arguments) {
                    serde_json::from_str::<Vec<serde_json::Value>>(list).unwrap();
                }
            }
        }
    }
}
