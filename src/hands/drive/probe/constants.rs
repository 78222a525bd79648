//! Finds what a compiled function compares its input with, in its own body and in the helpers that it names.

use std::collections::{HashMap, HashSet};

use super::arguments::{MAX_NUMBER, passable};
use super::tokens::{Token, tokens};
use crate::hands::drive::loader::Definition;

const COMPARISONS: [&str; 10] = ["==", "!=", "<", ">", "<=", ">=", "=>", "|", "[", "]"];
/// A literal that follows one of these words closely is compared or looked up.
const TESTS: [&str; 17] = [
    "case",
    "contains",
    "Contains",
    "contains_key",
    "ends_with",
    "eq",
    "eq_ignore_ascii_case",
    "Equal",
    "EqualFold",
    "get",
    "Get",
    "HasPrefix",
    "HasSuffix",
    "matches",
    "Some",
    "starts_with",
    "strip_prefix",
];
const TEST_REACH: usize = 7;
/// Names by which code mostly reaches files, variables, programs or the network. They only decide what is called first.
const OUTWARD: [&str; 16] = [
    "Command",
    "Dial",
    "env",
    "exec",
    "File",
    "fs",
    "http",
    "libc",
    "net",
    "os",
    "reqwest",
    "spawn",
    "syscall",
    "TcpStream",
    "UdpSocket",
    "ureq",
];
/// Names by which code mostly finds a credential.
const SETTINGS: [&str; 6] = ["env", "Environ", "Getenv", "home_dir", "LookupEnv", "UserHomeDir"];
/// A name with more definitions, such as `new`, says nothing about which one is meant.
const MAX_NAMESAKES: usize = 3;
const MAX_HELPERS: usize = 32;
const MAX_TEXTS: usize = 16;
const MAX_NUMBERS: usize = 4;

/// The nearest ones come first.
#[derive(Default)]
pub struct Constants {
    pub texts: Vec<String>,
    pub numbers: Vec<i64>,
    pub reaches_outward: bool,
    pub reads_settings: bool,
}

struct Summary {
    own: Constants,
    helpers: Vec<usize>,
}

/// A summary of each of a package's definitions.
pub struct Summaries(Vec<Summary>);

impl Summaries {
    pub fn new(definitions: &[Definition]) -> Self {
        let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, definition) in definitions.iter().enumerate() {
            places.entry(&definition.name).or_default().push(at);
        }
        places.retain(|_, namesakes| namesakes.len() <= MAX_NAMESAKES);
        Self(definitions.iter().map(|definition| summarise(definition, &places)).collect())
    }

    pub fn constants_of(&self, definition: usize) -> Constants {
        let (mut all, mut queue, mut seen) = (Constants::default(), vec![definition], HashSet::from([definition]));
        for next in 0..MAX_HELPERS {
            let Some(Summary { own, helpers }) = queue.get(next).and_then(|&at| self.0.get(at)) else { break };
            own.texts.iter().for_each(|text| all.add_text(text));
            own.numbers.iter().for_each(|&number| all.add_number(number));
            all.reaches_outward |= own.reaches_outward;
            all.reads_settings |= own.reads_settings;
            queue.extend(helpers.iter().filter(|&&helper| seen.insert(helper)));
        }
        all
    }
}

fn summarise(definition: &Definition, places: &HashMap<&str, Vec<usize>>) -> Summary {
    let all: Vec<Token> = tokens(&definition.body).collect();
    let mut summary = Summary { own: Constants::default(), helpers: Vec::new() };
    for (at, token) in all.iter().enumerate() {
        match *token {
            Token::Name(name) => {
                summary.own.reaches_outward |= OUTWARD.contains(&name);
                summary.own.reads_settings |= SETTINGS.contains(&name);
                for helper in places.get(name).into_iter().flatten() {
                    if summary.helpers.len() < MAX_HELPERS && !summary.helpers.contains(helper) {
                        summary.helpers.push(*helper);
                    }
                }
            }
            _ if !definition.is_constant && !is_compared(&all, at) => {}
            Token::Text(text) => passable(text).iter().for_each(|text| summary.own.add_text(text)),
            Token::Number(number) => summary.own.add_number(number),
            Token::Sign(_) => {}
        }
    }
    summary
}

fn is_compared(all: &[Token], at: usize) -> bool {
    let mut beside = all.iter().skip(at.saturating_sub(1)).take(3);
    let mut before = all[at.saturating_sub(TEST_REACH)..at].iter();
    beside.any(|token| matches!(token, Token::Sign(sign) if COMPARISONS.contains(sign)))
        || before.any(|token| matches!(token, Token::Name(name) if TESTS.contains(name)))
}

impl Constants {
    fn add_text(&mut self, text: &str) {
        if self.texts.len() < MAX_TEXTS && !self.texts.iter().any(|known| known == text) {
            self.texts.push(text.to_owned());
        }
    }

    fn add_number(&mut self, number: i64) {
        if self.numbers.len() < MAX_NUMBERS && (1..=MAX_NUMBER).contains(&number) && !self.numbers.contains(&number) {
            self.numbers.push(number);
        }
    }
}
