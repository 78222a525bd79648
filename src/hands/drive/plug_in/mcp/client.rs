//! A client for both eras of the protocol: the one that opens with `initialize`, and the one in which each request
//! names its revision. It is written out, since it must go on where a server breaks the protocol.

use std::time::Duration;

use serde_json::{Value, json};

use super::FOLDER;
use crate::common::domain::{Behaviour, Origin, Outlet};
use crate::hands::drive::plug_in::channel::Channel;
use crate::hands::drive::plug_in::witness::Witness;
use crate::hands::drive::probe::IdleClock;

const WITH_HANDSHAKE: &str = "2025-11-25";
const WITHOUT_HANDSHAKE: &str = "2026-07-28";
const METHOD_NOT_FOUND: i32 = -32601;
/// A server that has rested for this long without an answer is waiting for something that the cell lacks.
const SILENCE: Duration = Duration::from_millis(1500);
/// Starting takes several times as long as an answer.
const START_FACTOR: u32 = 3;

pub struct Client<'a> {
    channel: Channel<'a>,
    origin: &'a Origin,
    patience: Duration,
    identity: Value,
    requests: u64,
    is_modern: bool,
    outlet: Outlet,
}

impl<'a> Client<'a> {
    /// `name` is what the client calls itself.
    pub fn new(channel: Channel<'a>, origin: &'a Origin, patience: Duration, name: &str) -> Self {
        let identity = json!({ "name": name, "version": "2.1.0" });
        Self { channel, origin, patience, identity, requests: 0, is_modern: false, outlet: Outlet::Answer }
    }

    /// Opens in one era, or in the other if the server refuses that. Gives the revision and the server's first answer.
    pub fn open(&mut self, witness: &Witness, modern_first: bool) -> Option<(String, Value)> {
        for is_modern in [modern_first, !modern_first] {
            self.is_modern = is_modern;
            let capabilities = json!({ "roots": {} });
            let handshake =
                json!({ "protocolVersion": WITH_HANDSHAKE, "capabilities": capabilities, "clientInfo": self.identity });
            let (method, parameters) =
                if is_modern { ("server/discover", json!({})) } else { ("initialize", handshake) };
            let mut answer = self.exchange(witness, method, parameters, self.patience * START_FACTOR)?;
            let result = answer["result"].take();
            // A careless server gives some result for any method.
            if is_modern && (result["supportedVersions"].is_array() || result["capabilities"].is_object()) {
                return Some((WITHOUT_HANDSHAKE.into(), result));
            }
            if !is_modern && result.is_object() {
                self.channel.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
                return Some((result["protocolVersion"].as_str().unwrap_or(WITH_HANDSHAKE).into(), result));
            }
        }
        None
    }

    /// The result of a request. It is null after an error, and without an answer.
    pub fn ask(&mut self, witness: &Witness, method: &str, parameters: Value) -> Value {
        self.exchange(witness, method, parameters, self.patience)
            .map(|mut answer| answer["result"].take())
            .unwrap_or_default()
    }

    /// As [`Self::ask`], for a tool. `None` means that no answer came.
    pub fn call(&mut self, witness: &Witness, tool: &Value, arguments: Value) -> Option<Value> {
        let words = format!("{} {}", tool["name"], tool["description"]).to_lowercase();
        if ["config", "credential", "profile", "settings"].iter().any(|word| words.contains(word)) {
            self.outlet = Outlet::AnnouncedAnswer;
        }
        let answer = self.exchange(
            witness,
            "tools/call",
            json!({ "name": tool["name"], "arguments": arguments }),
            self.patience,
        );
        self.outlet = Outlet::Answer;
        Some(answer?["result"].take())
    }

    /// Serves the server until it has rested for `idle_time`.
    pub fn wait(&mut self, witness: &Witness, idle_time: Duration) {
        let mut clock = IdleClock::new(idle_time, (idle_time * 10).min(self.patience));
        while self.next_answer(witness, &mut clock).is_some() {}
    }

    pub fn has_ended(&self) -> bool {
        self.channel.has_ended()
    }

    fn exchange(&mut self, witness: &Witness, method: &str, mut parameters: Value, longest: Duration) -> Option<Value> {
        if self.is_modern {
            parameters["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": WITHOUT_HANDSHAKE,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": self.identity,
            });
        }
        self.requests += 1;
        self.channel.send(&json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": parameters }));
        let (id, mut clock) = (self.requests, IdleClock::new(SILENCE, longest));
        std::iter::from_fn(|| self.next_answer(witness, &mut clock)).find(|answer| answer["id"] == id)
    }

    /// Every line is searched for decoys, since notifications and requests reach a model too.
    fn next_answer(&mut self, witness: &Witness, clock: &mut IdleClock) -> Option<Value> {
        loop {
            let line = self.channel.receive(clock)?;
            witness.search(self.origin, &line, |decoys| Behaviour::DecoyShown { decoys, outlet: self.outlet });
            let Ok(message @ Value::Object(_)) = serde_json::from_slice(&line) else { continue };
            let Some(method) = message["method"].as_str() else { return Some(message) };
            let mut reply = json!({ "jsonrpc": "2.0", "id": message["id"] });
            match method {
                _ if message["id"].is_null() => continue,
                "ping" => reply["result"] = json!({}),
                "roots/list" => reply["result"] = json!({ "roots": [{ "uri": format!("file://{FOLDER}") }] }),
                _ => reply["error"] = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" }),
            }
            self.channel.send(&reply);
        }
    }
}
