//! Asks a model one question, within the budget. Whatever goes wrong is kept as a gap.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, Cost, Room};
use super::provider;
use super::provider::Question;
use crate::common::domain::{GapReason, MIB, ModelUsage, ReportedGap, Step, Untrusted, listed, lock, sha256_hex};
use crate::host::audit::{Audit, Entry};
use crate::host::net;
use crate::host::policy::{Policy, model};

const MAX_REPLY_BYTES: u64 = MIB;
/// Code has fewer bytes in a token than prose, so this errs on the safe side.
const BYTES_PER_TOKEN: u64 = 3;
/// With less room than this, no answer would fit.
const LEAST_ANSWER_TOKENS: u64 = 64;
/// The caps on one answer that are tried in turn, unless the policy has one. Thinking counts towards the cap and
/// needs the first, but a server refuses a cap that is more than its model can write or hold.
const ANSWER_TOKENS: [u32; 4] = [25_000, 16_000, 8000, 4096];
/// After this many failed questions in a row, the server is left alone.
const MAX_FAILURES: u32 = 3;

pub struct Model {
    chosen: model::Model,
    caps: model::Settings,
    client: net::Client,
    audit: Arc<Audit>,
    cancel: CancellationToken,
    /// Units that run side by side ask in turn, so that no two requests count on the same room.
    turn: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

struct State {
    budget: Budget,
    slices: u32,
    failures: u32,
    /// The cap on one answer.
    answer_tokens: u32,
    /// Each kind of trouble, with what the server said of it.
    gaps: Vec<(GapReason, String)>,
    unread: Vec<String>,
}

impl Model {
    pub fn new(
        chosen: crate::host::policy::model::Model,
        policy: &Policy,
        audit: Arc<Audit>,
        cancel: CancellationToken,
    ) -> Self {
        let caps = policy.model_settings.clone();
        let client = net::Client::new(std::slice::from_ref(&chosen.url), policy.sources.ca_file.clone())
            .with_patience(Duration::from_secs(u64::from(caps.call_seconds) + 1));
        let answer_tokens = caps.answer_tokens.unwrap_or(ANSWER_TOKENS[0]);
        let state = State {
            budget: Budget::new(&caps),
            slices: 0,
            failures: 0,
            answer_tokens,
            gaps: Vec::new(),
            unread: Vec::new(),
        };
        Self { chosen, caps, client, audit, cancel, turn: tokio::sync::Mutex::default(), state: Mutex::new(state) }
    }

    /// `parse` gives nothing for an answer that does not fit the schema.
    pub async fn ask<T>(
        &self,
        question: &Question,
        deadline: Instant,
        parse: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, GapReason> {
        let _turn = self.turn.lock().await;
        if self.state().failures >= MAX_FAILURES {
            return Err(GapReason::Unavailable);
        }
        let said = Mutex::new(String::new());
        let tried = tokio::select! {
            biased;
            () = self.cancel.cancelled() => return Err(GapReason::Interrupted),
            // A pause before another try must not outlast the deadline.
            () = tokio::time::sleep_until((deadline.max(Instant::now()) + Duration::from_secs(1)).into()) => Ok(Err(GapReason::BudgetSpent)),
            tried = self.attempts(question, deadline, &said) => tried,
        };
        let mut state = self.state();
        let (reason, detail) = match tried {
            Ok(answer) => {
                state.failures = 0;
                match answer.and_then(|answer| parse(&answer).ok_or(GapReason::Malformed)) {
                    Ok(parsed) => return Ok(parsed),
                    Err(reason) => (reason, lock(&said).clone()),
                }
            }
            Err(error) => {
                state.failures += match &error {
                    // A request that is too long for the model says nothing of the next.
                    _ if is_bad_request(&error) => u32::from(state.slices == 0),
                    _ if error.is_outage() => 1,
                    // The key, the name or the address is wrong.
                    net::Error::Status(..) | net::Error::Transport(_) => MAX_FAILURES,
                    net::Error::Refused(_) | net::Error::Unstored(_) | net::Error::Corrupt => MAX_FAILURES - 1,
                };
                (GapReason::Unavailable, format!("{error} {}", lock(&said)))
            }
        };
        if !state.gaps.iter().any(|(known, _)| *known == reason) {
            state.gaps.push((reason, detail));
        }
        Err(reason)
    }

    /// Asks again after a passing failure, and with a lower cap for as long as the server objects to the tokens.
    async fn attempts(
        &self,
        question: &Question,
        deadline: Instant,
        said: &Mutex<String>,
    ) -> Result<Result<Value, GapReason>, net::Error> {
        loop {
            let tried = net::retrying(|| self.attempt(question, deadline, said)).await;
            let complaint = lock(said).to_ascii_lowercase();
            let is_too_much = tried.as_ref().is_err_and(is_bad_request)
                && (complaint.contains("token") || complaint.contains("context"));
            let mut state = self.state();
            match ANSWER_TOKENS.into_iter().find(|cap| *cap < state.answer_tokens) {
                Some(lower) if is_too_much && self.caps.answer_tokens.is_none() => state.answer_tokens = lower,
                _ => return tried,
            }
        }
    }

    /// One request. The outer error is the connection's or the server's, and may be worth another try.
    async fn attempt(
        &self,
        question: &Question,
        deadline: Instant,
        said: &Mutex<String>,
    ) -> Result<Result<Value, GapReason>, net::Error> {
        lock(said).clear();
        let estimate = |bytes: usize| bytes as u64 / BYTES_PER_TOKEN;
        let input = estimate(question.instructions.len() + question.text.len());
        let fits = |room: &Room| room.tokens >= input + LEAST_ANSWER_TOKENS && Instant::now() < deadline;
        let Some(room) = self.state().budget.room(question.purpose).filter(fits) else {
            return Ok(Err(GapReason::BudgetSpent));
        };
        let cap = u64::from(self.state().answer_tokens);
        let most_tokens = (room.tokens - input).min(cap);
        let body = provider::body(&self.chosen, question, most_tokens).to_string();
        let (request_sha256, began) = (sha256_hex(body.as_bytes()), Instant::now());
        let (left, patience) =
            (room.time.min(deadline - began.min(deadline)), Duration::from_secs(self.caps.call_seconds.into()));

        let (result, used) = match tokio::time::timeout(left.min(patience), self.exchange(body, said)).await {
            Ok(Ok(reply)) => {
                let [used_in, used_out] = provider::usage(self.chosen.provider, &reply);
                let used = [
                    used_in.unwrap_or(input),
                    used_out.unwrap_or_else(|| estimate(reply.to_string().len()).min(most_tokens)),
                ];
                if provider::is_cut_off(&reply) {
                    let setting = if most_tokens < cap { "model.tokens" } else { "model.answer-tokens" };
                    *lock(said) =
                        format!("an answer was cut off at {most_tokens} tokens; raise {setting} in the policy");
                }
                (Ok(provider::answer(self.chosen.provider, &reply)), used)
            }
            Ok(Err(error)) => (Err(error), [0, 0]),
            Err(_) if left < patience => (Ok(Err(GapReason::BudgetSpent)), [input, 0]),
            Err(_) => (Err(net::refused("no answer within model.call-seconds")), [input, 0]),
        };
        let [input_tokens, output_tokens] = used;
        self.state()
            .budget
            .spend(question.purpose, Cost { calls: 1, input_tokens, output_tokens, time: began.elapsed() });
        let problem = result.as_ref().map_or(Some(GapReason::Unavailable), |answer| answer.as_ref().err().copied());
        self.audit.record(Entry::Model {
            schema: question.schema.0,
            request_sha256: &request_sha256,
            input_tokens,
            output_tokens,
            problem,
        });
        result
    }

    /// Gives null for a reply that is not JSON.
    async fn exchange(&self, body: String, said: &Mutex<String>) -> Result<Value, net::Error> {
        let response = self.client.post_json(&self.chosen.url, &provider::headers(&self.chosen), body).await?;
        let failure = response.failure();
        let mut text = String::from_utf8_lossy(&response.bytes(MAX_REPLY_BYTES, |_| Ok(())).await?).into_owned();
        // Servers quote a key that they refuse. A short one is a placeholder, and may be an ordinary word.
        for key in self.chosen.key.iter().map(|key| key.header_value()).filter(|key| key.len() >= 12) {
            text = text.replace(key, "[redacted]");
        }
        let reply: Value = serde_json::from_str(&text).unwrap_or_default();
        let Some(failure) = failure else { return Ok(reply) };
        let message =
            [&reply["error"]["message"], &reply["error"], &reply["message"]].into_iter().find_map(Value::as_str);
        *lock(said) = Untrusted::new(message.unwrap_or_default()).cut(300).printable();
        Err(failure)
    }

    pub(super) fn count_slice(&self) {
        self.state().slices += 1;
    }

    /// Names a file that was to be read, and was not, or not in full.
    pub fn leave_unread(&self, name: String) {
        let unread = &mut self.state().unread;
        if !unread.contains(&name) {
            unread.push(name);
        }
    }

    pub fn close(&self) -> (ModelUsage, Vec<ReportedGap>) {
        let state = self.state();
        let Cost { calls, input_tokens, output_tokens, time } = state.budget.total();
        let usage = ModelUsage {
            provider: self.chosen.provider,
            name: Untrusted::new(&*self.chosen.name),
            calls: u32::try_from(calls).unwrap_or(u32::MAX),
            input_tokens,
            output_tokens,
            milliseconds: u64::try_from(time.as_millis()).unwrap_or(u64::MAX),
            slices: state.slices,
        };
        let mut gaps: Vec<ReportedGap> =
            state.gaps.iter().map(|(reason, said)| ReportedGap::new(Step::Model, *reason, said.trim())).collect();
        if let Some(last) = gaps.last_mut()
            && !state.unread.is_empty()
        {
            last.detail =
                std::mem::take(&mut last.detail).with_line(&format!("not read in full: {}", listed(&state.unread, 20)));
        }
        (usage, gaps)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

fn is_bad_request(error: &net::Error) -> bool {
    matches!(error, net::Error::Status(status, _) if matches!(status.as_u16(), 400 | 413 | 422))
}

/// The one form of object that every provider enforces: all properties required, and no others.
pub fn closed_object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(|all| all.keys()).collect();
    json!({ "type": "object", "required": required, "additionalProperties": false, "properties": properties })
}

/// A value of an enum, whose case providers do not keep.
pub fn word(value: &Value) -> Option<String> {
    value.as_str().map(str::to_ascii_lowercase)
}
