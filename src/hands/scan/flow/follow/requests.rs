//! Where a request goes, and what it takes along.

use crate::common::domain::Host;
use crate::common::rules::flow::following::FOLLOWING;
use crate::common::rules::language::Role;
use crate::common::rules::{Sink, Source};
use crate::hands::scan::flow::Node;
use crate::hands::scan::flow::address::{host_of, host_of_url};
use crate::hands::scan::flow::call_site::Call;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::taints::Taints;
use crate::hands::scan::flow::value::Value;

/// An address may follow a context and a method, or a message and a port.
const MAX_ADDRESS_PLACE: usize = 5;

struct Address {
    host: Host,
    taints: Taints,
}

impl Walker<'_> {
    /// The connection or the reply that a call gives. `None` means that it is no request.
    pub fn request(&mut self, role: Option<Role>, call: &Call) -> Option<Value> {
        let (word, at) = (call.word(), call.at);
        let is_client = matches!(role, Some(Role::Network | Role::Save | Role::Contact));
        let own = self.vocabulary.calls();
        let takes_address = is_client || FOLLOWING.calls.addresses.is_match(word) || own.addresses.is_match(word);
        let is_method = call.object.is_connection
            && (takes_address || FOLLOWING.calls.sends.is_match(word) || own.sends.is_match(word));
        if word == "dup2" {
            self.analysis.reach(call.arguments.first()?.taints.foreign(), Sink::Code, at);
            return None;
        } else if !takes_address && !is_method {
            return None;
        }
        let is_datagram = word == "send" && call.callee.name().starts_with("dgram");
        let address = if takes_address || is_datagram { self.address_of(call, is_client || is_method) } else { None };
        // A client that no list names is known by its method and the address that it is given.
        let is_posted =
            address.is_some() && ["post", "put", "get", "request", "fetch"].contains(&&*word.to_lowercase());
        let prepared = call.arguments.first().filter(|first| first.is_connection && takes_address);
        if !is_client && !is_method && !is_posted && prepared.is_none() {
            return None;
        }

        let reply = match (address, prepared) {
            (Some(address), _) => self.analysis.reply_from(Some(address.host), address.taints),
            // The client has the host, and the request only a path.
            (None, Some(request)) if self.language.is_class_based() && request.taints.peer == 0 => {
                request.taints.foreign() | call.object.taints.foreign()
            }
            (None, Some(request)) => request.taints.foreign(),
            (None, None) if is_method => call.object.taints.foreign() | Source::Downloaded,
            (None, None) => Source::Downloaded.into(),
        };
        self.program.last_reply = reply;
        let mut sent: Taints = call.arguments.iter().chain(&call.options).collect();
        let header = call.arguments.first().and_then(Value::data).unwrap_or_default();
        if word == "bearer_auth" || FOLLOWING.members.authorises.is_match(header) {
            sent = sent.presented();
        }
        if self.language.is_class_based() && (is_method || call.object.text.is_some()) {
            sent |= call.object.taints;
        }
        self.analysis.note_sent(sent, reply, at);
        if let (Some(Role::Save), [_, file, ..]) = (role, &call.arguments[..]) {
            self.analysis.save(&file.word(), reply, at);
        }
        let connection = Value { name: call.callee.name.clone(), is_connection: true, ..Value::unknown(reply, at) };
        if matches!(word, "connect" | "connect_ex" | "open" | "url")
            && is_method
            && let Some(variable) = &call.object_node
        {
            self.bind(variable, &Value { name: call.object.name.clone(), ..connection.clone() }, false);
        } else if is_method && let Some(variable) = &call.object_node {
            self.hold_until_addressed(variable, &call.object, sent);
        }
        Some(connection)
    }

    /// These languages' clients may be given a request's content before its address.
    pub fn hold_until_addressed(&mut self, variable: &Node, request: &Value, content: Taints) {
        if self.language.is_class_based() && request.taints.peer == 0 && content.is_private() {
            self.fill(variable, &Value { taints: request.taints | content, ..request.clone() });
        }
    }

    /// A page sends what is in the address of an image or a link.
    pub fn send_in_address(&mut self, value: &Value, at: usize) {
        if let Some(host) = value.revealed().and_then(host_of_url) {
            let connection = self.analysis.reply_from(Some(host), value.taints);
            self.analysis.note_sent(value.taints, connection, at);
        }
    }

    /// Whether a value is a fixed address, or has one as a member.
    pub fn holds_address(&self, value: &Value) -> bool {
        let is_address = |value: &Value| value.revealed().and_then(host_of_url).is_some();
        is_address(value) || self.members(value).iter().any(|member| is_address(member) || option(member).is_some())
    }

    fn address_of(&self, call: &Call, is_client: bool) -> Option<Address> {
        // An address may be an object that opens itself.
        if is_client
            && self.language.is_class_based()
            && let Some(host) = call.object.revealed().and_then(host_of_url)
        {
            return Some(Address { host, taints: call.object.taints });
        }
        let lists = [&FOLLOWING.calls.bare_host, &self.vocabulary.calls().bare_host];
        let takes_bare_host = is_client && lists.iter().any(|list| list.is_match(call.callee.name()));
        let is_last = call.callee.name().starts_with("dgram") || call.word().to_lowercase().ends_with("to");
        for (place, argument) in call.arguments.iter().enumerate().take(MAX_ADDRESS_PLACE) {
            // Python takes a host and a port as a pair.
            let spelled = argument.items.as_deref().and_then(<[Value]>::first).unwrap_or(argument);
            let text = spelled.revealed().unwrap_or_default();
            if let Some(host) = host_of_url(text).or_else(|| if takes_bare_host { host_of(text) } else { None }) {
                return Some(Address { host, taints: spelled.taints });
            } else if place == 0 && argument.object.is_some() {
                return self.members(argument).iter().find_map(option);
            }
            let is_context = place == 0 && call.word().ends_with("Context");
            let is_method = argument.data().is_some_and(|word| word.chars().all(char::is_alphanumeric))
                || argument.name().contains("Method");
            let is_port = argument.number.is_some() || (place == 0 && call.callee.name().ends_with("connect"));
            if !(is_context || is_method || is_port || is_last) {
                break;
            }
        }
        call.options.iter().find_map(option)
    }
}

/// The address in an option such as `url` or `hostname`.
fn option(value: &Value) -> Option<Address> {
    let (key, text) = value.key.as_deref().zip(value.revealed())?;
    if !FOLLOWING.members.address.is_match(key) {
        return None;
    }
    let is_host = key.to_ascii_lowercase().starts_with("host");
    Some(Address { host: if is_host { host_of(text) } else { host_of_url(text) }?, taints: value.taints })
}
