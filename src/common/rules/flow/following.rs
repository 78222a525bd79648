//! What the scan needs to know when it follows calls. `rules/scan/following.toml` describes the fields.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::common::domain::CodeSign;
use crate::common::rules::{Pattern, embedded};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Following {
    pub calls: Calls,
    pub members: Members,
    pub texts: Texts,
    pub end: Vec<MarkedEnd>,
    pub sign: Vec<SpelledSign>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Calls {
    pub same: Pattern,
    pub whole: Pattern,
    pub part: Pattern,
    pub one_way: Pattern,
    pub checks: Pattern,
    pub selects: Pattern,
    pub adds: Pattern,
    pub addresses: Pattern,
    pub sends: Pattern,
    pub bare_host: Pattern,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Members {
    pub address: Pattern,
    pub unsent: Pattern,
    pub authorises: Pattern,
    pub secret: Pattern,
    pub credential: Pattern,
    pub no_owner: Pattern,
    pub body: Pattern,
    pub typed: Pattern,
    pub wallet_key: Pattern,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Texts {
    pub wallet_code: Pattern,
    pub any_field: Pattern,
    pub typing_events: Pattern,
    pub environment_file: Pattern,
    pub one_variable: Pattern,
    pub finds_all: Pattern,
    pub shared_host: Pattern,
    pub capability: Pattern,
    pub everything: Pattern,
    pub passing_programs: Pattern,
    pub option_with_value: Pattern,
    pub unsent_option: Pattern,
}

/// What a file's bytes say that it may hold.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    Secret,
    Network,
    Runs,
    /// A decoder, which is mostly given data that is no constant.
    Decodes,
    /// A constant that is computed.
    Hiding,
    /// Something that is a sign without a second end.
    Alone,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkedEnd {
    pub end: End,
    #[serde(rename = "reason")]
    _reason: String,
    pub markers: Vec<String>,
    pub pattern: Pattern,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpelledSign {
    pub sign: CodeSign,
    #[serde(rename = "reason")]
    _reason: String,
    pub markers: Vec<String>,
    pub pattern: Pattern,
}

pub static FOLLOWING: LazyLock<Following> =
    LazyLock::new(|| embedded(include_str!("../../../../rules/scan/following.toml")));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        let file: toml::Table = embedded(include_str!("../../../../rules/scan/following.toml"));
        for (name, source) in ["calls", "members", "texts"].iter().flat_map(|table| file[*table].as_table().unwrap()) {
            assert!(!Pattern::from(source.as_str().unwrap().to_owned()).is_match(""), "{name}");
        }
        assert!(!FOLLOWING.end.iter().any(|end| end.pattern.is_match("")));
        assert!(!FOLLOWING.sign.iter().any(|sign| sign.pattern.is_match("")));
    }
}
