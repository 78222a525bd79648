//! The prefilter: which ends of a flow a text can hold, from its bytes alone. It errs towards yes.

use std::ops::BitOr;

use crate::common::rules::flow::following::{End, FOLLOWING};
use crate::common::rules::language::{Language, Role};
use crate::common::rules::text::{self, Searched};
use crate::common::rules::{self, Sink, Source};
use crate::hands::scan::flow::decode::{self, Codec};

/// How long an encoded address, command or path can be.
const ENCODED_LENGTHS: std::ops::Range<usize> = 8..800;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ends(u8);

/// The roles that a text's names can have.
pub struct Roles {
    decodes: bool,
    calls_out: bool,
    has_environment: bool,
    runs: bool,
    writes: bool,
    has_inline_code: bool,
}

impl Roles {
    pub fn of(language: Language, text: &str) -> Self {
        // PHP's functions may be spelled in any case.
        let both_cases = (language == Language::Php).then(|| format!("{text}\n{}", text.to_ascii_lowercase()));
        let own = language.vocabulary().prefilter(both_cases.as_deref().unwrap_or(text));
        let has_commands = language == Language::Shell || own(Role::Process);
        // A command in a string can do all that a script can.
        let commands = has_commands.then(|| Language::Shell.vocabulary().prefilter(text));
        let in_command = |role| commands.as_ref().is_some_and(|has| has(role));
        Self {
            decodes: in_command(Role::Decode) || own(Role::Decode),
            calls_out: in_command(Role::Network) || own(Role::Network) || own(Role::Save),
            has_environment: in_command(Role::Environment) || own(Role::Environment),
            runs: has_commands || own(Role::Code),
            writes: own(Role::Write),
            has_inline_code: in_command(Role::Interpreter),
        }
    }

    /// Whether they are both ends of some rule's flow.
    pub fn may_flow(&self, may_name_credentials: bool) -> bool {
        let is_possible = |&(from, to): &(Source, Sink)| {
            let starts = match from {
                Source::Decoded => self.decodes,
                Source::Downloaded => self.calls_out,
                Source::Environment => self.has_environment,
                Source::Credential | Source::Settings => may_name_credentials,
                _ => false,
            };
            // A file that it writes may be imported.
            starts && if matches!(to, Sink::Code | Sink::Program) { self.runs || self.writes } else { self.calls_out }
        };
        self.has_inline_code || rules::all().iter().flat_map(|rule| &rule.flows).any(is_possible)
    }
}

impl Ends {
    /// Each pair is the start and the end of a flow.
    pub const PAIRS: [(End, End); 6] = [
        (End::Secret, End::Network),
        (End::Network, End::Runs),
        (End::Decodes, End::Runs),
        (End::Hiding, End::Runs),
        (End::Hiding, End::Network),
        (End::Alone, End::Alone),
    ];

    pub fn of(roles: &Roles, text: &str, searched: &Searched) -> Self {
        let by_name = [
            (End::Secret, roles.has_environment || searched.has_credential_word()),
            (End::Network, roles.calls_out),
            (End::Runs, roles.runs),
            (End::Decodes, roles.decodes),
            (End::Hiding, false),
            (End::Alone, roles.has_inline_code || (roles.decodes && hides_capability(text))),
        ];
        let found = by_name.into_iter().filter(|&(end, is_named)| is_named || searched.has_end(end));
        Self(found.map(|(end, _)| 1 << end as u8).sum())
    }

    pub fn has(self, end: End) -> bool {
        self.0 & (1 << end as u8) != 0
    }

    pub fn any(self) -> bool {
        self.0 != 0
    }

    pub fn has_pair(self) -> bool {
        Self::PAIRS.iter().any(|&(start, end)| self.has(start) && self.has(end))
    }
}

impl BitOr for Ends {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Whether a decoded text is one that nobody has a reason to hide.
pub fn is_capability(plain: &str) -> bool {
    FOLLOWING.texts.capability.is_match(plain.trim()) || text::credential(plain).is_some()
}

fn hides_capability(text: &str) -> bool {
    let is_encoded = |quoted: &&str| {
        ENCODED_LENGTHS.contains(&quoted.len())
            && quoted.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
    };
    text.split(['"', '\'', '`']).filter(is_encoded).any(|quoted| {
        let decoded = [Codec::Hex, Codec::Base64].into_iter().filter_map(|codec| codec.decode(quoted.as_bytes()));
        decoded.filter(|bytes| bytes.is_ascii()).any(|bytes| is_capability(&decode::text_of(&bytes)))
    })
}
