//! What has been found where calls are followed, and which sign each thing is.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::package::{FileId, Gift, Package, is_capability};
use super::taints::Taints;
use super::value::{Value, file_name};
use super::{Analysis, Flow, decode};
use crate::common::domain::{CodeSign, Host, Zone};
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::flow::services::{self, Services};
use crate::common::rules::{Sink, Source, paths, text};

/// A flood of one sign must not crowd out another.
pub const MAX_PER_SIGN: usize = 16;
const MAX_PEERS: usize = 4096;
const MAX_SUBJECT: usize = 120;

#[derive(Clone, Debug, PartialEq)]
pub struct FoundSign {
    pub sign: CodeSign,
    pub subject: String,
    pub file: FileId,
    pub at: usize,
}

pub struct FollowedFlow {
    pub flow: Flow,
    /// The file in which its two ends meet.
    pub file: FileId,
    pub sink_file: FileId,
}

/// Private data that goes to a fixed host outside the machine's own network.
#[derive(PartialEq)]
pub struct Disclosure {
    pub sent: Taints,
    pub host: Host,
}

struct Peer {
    host: Host,
    /// Its address was decoded from a constant.
    is_hidden: bool,
}

#[derive(Default)]
pub struct Trail {
    pub package: Arc<Package>,
    pub signs: Vec<FoundSign>,
    pub flows: Vec<FollowedFlow>,
    pub disclosures: Vec<Disclosure>,
    pub gifts: Vec<Gift>,
    /// The starts from which a limit kept something from being followed.
    pub cut_short: BTreeSet<FileId>,
    /// The environment variables whose values are known.
    pub variables: HashMap<String, Value>,
    /// Those that a workflow's step has set for the later steps.
    pub exported: HashMap<String, Value>,
    /// The file at which things are reported, and the one whose code is in hand.
    pub(super) file: FileId,
    pub(super) code_file: FileId,
    /// The code in hand was decoded from a constant, or is called by such code.
    pub(super) is_hidden: bool,
    /// Counts the calls that start or end a flow.
    pub(super) ends_met: usize,
    peers: Vec<Peer>,
    /// The constants that have been written to files, by each file's name.
    pub(super) contents: HashMap<String, Value>,
}

impl Trail {
    pub(super) fn is_in_own_code(&self) -> bool {
        self.package.files.get(self.code_file).is_some_and(|file| file.is_own)
    }
}

impl Analysis {
    pub(super) fn note_sign(&mut self, sign: CodeSign, subject: &str, at: usize) {
        let subject = subject[..subject.floor_char_boundary(MAX_SUBJECT)].trim().to_owned();
        let (file, signs) = (self.trail.file, &self.trail.signs);
        let earlier = || signs.iter().filter(|other| other.sign == sign && other.file == file);
        if earlier().count() < MAX_PER_SIGN && !earlier().any(|other| other.subject == subject) {
            let at = self.place(at);
            self.trail.signs.push(FoundSign { sign, subject, file, at });
        }
    }

    fn note_flow(&mut self, from: Source, to: Sink, at: usize) {
        let (file, sink_file) = (self.trail.file, self.trail.code_file);
        let is_same = |other: &FollowedFlow| (other.flow.from, other.flow.to, other.sink_file) == (from, to, sink_file);
        if !self.trail.flows.iter().any(is_same) {
            let flow = Flow { from, to, at: self.place(at) };
            self.trail.flows.push(FollowedFlow { flow, file, sink_file });
        }
    }

    /// The taints of what comes from a host. `address` is the value that named it.
    pub(super) fn reply_from(&mut self, host: Option<Host>, address: Taints) -> Taints {
        let mut reply = Taints::from(Source::Downloaded);
        let Some(host) = host else { return reply };
        let (peers, is_hidden) = (&mut self.trail.peers, address.has(Source::Hidden));
        let place = peers.iter().position(|peer| peer.host == host && peer.is_hidden == is_hidden);
        if place.is_none() && peers.len() >= MAX_PEERS {
            self.is_partial = true;
            return reply;
        } else if place.is_none() {
            peers.push(Peer { host, is_hidden });
        }
        reply.peer = u16::try_from(place.map_or(peers.len(), |place| place + 1)).unwrap_or(0);
        reply
    }

    fn peer(&self, taints: Taints) -> Option<&Peer> {
        self.trail.peers.get(usize::from(taints.peer).checked_sub(1)?)
    }

    /// Data goes out over a connection, which has the taints of its replies.
    pub(super) fn note_sent(&mut self, sent: Taints, connection: Taints, at: usize) {
        self.trail.ends_met += 1;
        let peer = self.peer(connection).map(|peer| (peer.host.clone(), peer.is_hidden));
        if !sent.is_private() || peer.as_ref().is_some_and(|(host, _)| services::is_local(host)) {
            return;
        }
        let is_foreign = peer.as_ref().is_some_and(|(host, _)| sent.is_foreign_to(host));
        let is_own_service = peer.is_some() && !is_foreign;
        for from in sent.only(&[Source::Environment, Source::Credential, Source::Settings]).sources() {
            if from == Source::Environment || (sent.services.any() && !is_own_service) {
                self.note_flow(from, Sink::Network, at);
            }
        }
        let Some((host, is_address_hidden)) = peer else { return };
        let signs = [
            (CodeSign::CredentialSentAway, is_foreign || sent.has(Source::Environment)),
            (CodeSign::PageDataSentAway, sent.has(Source::Page)),
            (CodeSign::MachineDetailsSent, sent.has(Source::Machine)),
        ];
        for (sign, _) in signs.into_iter().filter(|(_, is_shown)| *is_shown) {
            self.note_sign(sign, host.as_str(), at);
            if self.trail.is_hidden || is_address_hidden {
                self.note_sign(CodeSign::HiddenAttack, host.as_str(), at);
            }
        }
        let disclosure = Disclosure { sent, host };
        if sent.services.any() && self.trail.disclosures.len() < MAX_PEERS {
            self.trail.disclosures.push(disclosure);
        }
    }

    /// Data is run as code, or started as a program.
    pub(super) fn note_run(&mut self, taints: Taints, sink: Sink, at: usize) {
        self.trail.ends_met += 1;
        let peer = self.peer(taints).map(|peer| (peer.host.clone(), peer.is_hidden));
        if peer.as_ref().is_some_and(|(host, _)| services::is_local(host)) {
            return;
        }
        for from in taints.sources() {
            self.note_flow(from, sink, at);
        }
        if taints.has(Source::TestData) && taints.has(Source::Decoded) && sink == Sink::Code {
            self.note_sign(CodeSign::TestDataRun, "", at);
        }
        match peer {
            Some((host, is_address_hidden)) => {
                if sink == Sink::Code && !self.verified {
                    self.note_sign(CodeSign::ReplyEvaluated, host.as_str(), at);
                }
                if self.trail.is_hidden || is_address_hidden {
                    self.note_sign(CodeSign::HiddenAttack, host.as_str(), at);
                }
            }
            None if taints.has(Source::Hidden) && sink == Sink::Code => self.note_sign(CodeSign::HiddenCodeRun, "", at),
            None => {}
        }
    }

    /// A constant has been decoded to this text.
    pub(super) fn note_decoded(&mut self, plain: &str, at: usize) {
        self.trail.ends_met += 1;
        if is_capability(plain) && !plain.contains("${") {
            self.note_sign(CodeSign::HiddenCapability, plain, at);
        }
    }

    /// Code that was decoded from a constant is about to be followed. Says whether the code around it was hidden too.
    pub(super) fn enter_hidden(&mut self, code: &Value, at: usize) -> bool {
        self.note_run(code.taints.only(&[Source::Decoded, Source::Hidden, Source::TestData]), Sink::Code, at);
        self.is_partial |= code.taints.is_truncated;
        let plain = code.plain.as_deref().unwrap_or_default();
        self.note_decoded(plain, at);
        for spelled in text::search(plain).spelled_signs() {
            self.note_sign(spelled.sign, &spelled.spelling, at);
        }
        std::mem::replace(&mut self.trail.is_hidden, true)
    }

    /// The content of the file at a path.
    pub(super) fn read_file(&mut self, path: &Value, at: usize) -> Value {
        self.trail.ends_met += 1;
        let mut content = Value::unknown(self.saved_in(&path.word()), at);
        let name = path.revealed().filter(|name| name.len() < text::MAX_PATH).map(tidied).unwrap_or_default();
        let mut services = Services::of_file(&name);
        let named = path.taints.only(&[Source::Credential, Source::Settings]);
        if !services.any() && named.any() && !name.ends_with(".pub") {
            services = Services::UNCERTAIN;
        }
        if services.any() {
            content.taints |= named | services;
            if self.trail.is_hidden || path.taints.has(Source::Hidden) {
                self.note_sign(CodeSign::HiddenAttack, without_unknown_start(&name), at);
            }
        } else if FOLLOWING.texts.environment_file.is_match(&name) {
            content.taints |= Source::Environment;
        } else if let Some(file) = self.trail.package.find(self.trail.code_file, &name) {
            content.codes = self.trail.package.content(file).map(Into::into);
            content.taints |= Source::Verbatim;
            if self.trail.package.files[file].is_incidental {
                content.taints |= Source::TestData;
            }
        }
        content
    }

    /// Remembers a constant that is written to a file, in case that is run.
    pub(super) fn keep_content(&mut self, path: &str, content: &Value) {
        if let Some(data) = content.data().filter(|data| decode::is_readable(data)) {
            let is_hidden = self.trail.is_hidden || content.plain.is_some();
            let kept = if is_hidden { Value::hidden(data, 0) } else { Value::constant(data) };
            self.spent.bytes += data.len();
            self.trail.contents.insert(file_name(path).to_owned(), kept);
        }
    }

    pub(super) fn note_written(&mut self, path: &str, at: usize) {
        self.trail.ends_met += 1;
        if path.len() >= text::MAX_PATH {
            return;
        }
        let path = tidied(path);
        let known = without_unknown_start(&path);
        let from_home = if known.starts_with(['~', '/']) { known.to_owned() } else { format!("~/{known}") };
        if paths::zone(&from_home) == Some(Zone::Startup) {
            self.note_sign(CodeSign::Persistence, from_home.split("${").next().unwrap_or_default(), at);
        }
    }

    /// A file or a folder is removed or overwritten.
    pub(super) fn note_wiped(&mut self, path: &Value, at: usize) {
        self.trail.ends_met += 1;
        if is_everything(path) {
            self.note_sign(CodeSign::Destruction, &path.word(), at);
        } else if is_listed(path) {
            self.note_sign(CodeSign::Destruction, "each file", at);
        }
    }

    /// The value of an environment variable.
    pub(super) fn variable(&mut self, name: &str, at: usize) -> Value {
        self.trail.ends_met += 1;
        if let Some(known) = self.trail.variables.get(name) {
            return known.clone();
        }
        match name {
            "HOME" | "USERPROFILE" => Value::constant("~"),
            "USER" | "USERNAME" | "LOGNAME" | "HOSTNAME" | "COMPUTERNAME" => Value::unknown(Source::Machine, at),
            _ => Value { is_chosen: true, ..Value::unknown(Services::of_variable(name), at) },
        }
    }

    /// The variable that a pattern finds in a list of all of them, if it finds only one.
    pub(super) fn variable_found_by(&mut self, pattern: &str, at: usize) -> Option<Value> {
        let found = FOLLOWING.texts.one_variable.captures_iter(pattern.as_bytes()).next()?;
        Some(self.variable(pattern.get(found.get(1)?.range())?, at))
    }

    /// All variables at once.
    pub(super) fn environment(&self) -> Taints {
        self.trail.variables.values().collect::<Taints>() | Source::Environment
    }
}

/// Whether a path is the home folder or the root, or all that is in one.
pub fn is_everything(path: &Value) -> bool {
    path.revealed().is_some_and(|path| path.len() < 16 && FOLLOWING.texts.everything.is_match(&tidied(path)))
}

/// Whether a path is an entry of the home folder or the root, and not only named after one.
fn is_listed(path: &Value) -> bool {
    let text = path.word();
    let first = text.trim_start_matches(['~', '/']).split('/').next().unwrap_or_default();
    path.taints.has(Source::Listing) && Value::with_unknown_parts(first).taints.has(Source::Listing)
}

fn tidied(path: &str) -> String {
    path.replace('\\', "/").replace("//", "/")
}

fn without_unknown_start(path: &str) -> &str {
    path.strip_prefix("${").and_then(|rest| rest.split_once("}/")).map_or(path, |(_, known)| known)
}
