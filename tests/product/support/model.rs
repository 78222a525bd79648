//! A stand-in for a hosted model, in both protocols. It refuses what their documentation says that they refuse.

use std::process::Command;

use serde_json::{Value, json};

use super::server::{Reply, Request, Server};

pub const KEY: &str = "key-that-only-the-brain-may-hold";

pub struct Model {
    server: Server,
}

/// One request, in either protocol.
pub struct Asked {
    pub is_plan: bool,
    pub instructions: String,
    pub text: String,
    pub most_tokens: u64,
    is_anthropic: bool,
}

impl Model {
    pub fn start(answer: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        Self {
            server: Server::start(move |request| {
                Asked::read(request).map_or_else(|refusal| refusal, |asked| answer(&asked))
            }),
        }
    }

    pub fn give(&self, provider: &str, mut command: Command) -> Command {
        command.args(["--model", &format!("{provider}:stand-in"), "--model-url", &self.server.url]);
        command.env(format!("{}_API_KEY", provider.to_uppercase()), KEY);
        command
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.server.requests().iter().flat_map(Asked::read).collect()
    }

    /// The planner's requests, byte for byte.
    pub fn plans(&self) -> Vec<String> {
        let requests = self.server.requests().into_iter().filter(|it| Asked::read(it).is_ok_and(|asked| asked.is_plan));
        requests.map(|request| String::from_utf8(request.body).unwrap()).collect()
    }
}

pub fn error(status: u16, message: &str) -> Reply {
    Reply { status, ..Reply::ok(json!({ "error": { "message": message } }).to_string()) }
}

/// Every object closed and wholly required, and no keyword that a provider rejects.
fn is_strict(schema: &Value) -> bool {
    let known = ["type", "enum", "items", "properties", "required", "additionalProperties"];
    let is_closed = |properties: &serde_json::Map<String, Value>| {
        schema["additionalProperties"] == false
            && schema["required"]
                .as_array()
                .is_some_and(|names| properties.keys().all(|key| names.contains(&json!(key))))
            && properties.values().all(is_strict)
    };
    schema.as_object().is_some_and(|keys| keys.keys().all(|key| known.contains(&&**key)))
        && schema["properties"].as_object().is_none_or(is_closed)
        && schema.get("items").is_none_or(is_strict)
}

impl Asked {
    fn read(request: &Request) -> Result<Self, Reply> {
        let body: Value = serde_json::from_slice(&request.body).map_err(|_| error(400, "not JSON"))?;
        let (is_anthropic, messages) = (request.target == "/v1/messages", body["messages"].as_array().unwrap());
        let (key, schema, instructions, limit) = match &*request.target {
            "/v1/messages" if request.header("anthropic-version") == Some("2023-06-01") => {
                (request.header("x-api-key"), &body["output_config"]["format"]["schema"], &body["system"], "max_tokens")
            }
            "/v1/chat/completions" => {
                let (key, format) = (request.header("authorization"), &body["response_format"]["json_schema"]);
                let name = if format["schema"]["properties"]["action"].is_null() { "reading" } else { "plan" };
                assert!(format["name"] == name && format["strict"] == true);
                (
                    key.and_then(|key| key.strip_prefix("Bearer ")),
                    &format["schema"],
                    &messages[0]["content"],
                    "max_completion_tokens",
                )
            }
            _ => return Err(error(404, "no such route")),
        };
        if key != Some(KEY) {
            return Err(error(401, &format!("incorrect key: {}", key.unwrap_or_default())));
        }
        let is_fresh = messages.len() == if is_anthropic { 1 } else { 2 };
        let has_extras = ["tools", "tool_choice", "temperature"].iter().any(|name| body.get(name).is_some());
        if !is_strict(schema) || !body[limit].is_u64() || !is_fresh || has_extras {
            return Err(error(400, "invalid request"));
        }
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let (instructions, text) = (text(instructions), text(&messages[messages.len() - 1]["content"]));
        let most_tokens = body[limit].as_u64().unwrap();
        Ok(Self { is_plan: !schema["properties"]["action"].is_null(), instructions, text, most_tokens, is_anthropic })
    }

    pub fn say(&self, text: impl ToString) -> Reply {
        self.stop(&text.to_string(), ["end_turn", "stop"])
    }

    pub fn refuse(&self) -> Reply {
        self.stop("", ["refusal", "content_filter"])
    }

    /// With each protocol's word for why it ended.
    pub fn stop(&self, text: &str, [anthropics, openais]: [&str; 2]) -> Reply {
        let reply = match self.is_anthropic {
            true => json!({
                "content": [{ "type": "thinking", "thinking": "" }, { "type": "text", "text": text }],
                "stop_reason": anthropics,
                "usage": { "input_tokens": 100, "output_tokens": 10 },
            }),
            false => json!({
                "choices": [{ "message": { "content": text, "refusal": null }, "finish_reason": openais }],
                "usage": { "prompt_tokens": 100, "completion_tokens": 10 },
            }),
        };
        Reply::ok(reply.to_string())
    }

    pub fn choose(&self, action: &str, package: i64, profile: &str) -> Reply {
        self.say(json!({ "action": action, "package": package, "profile": profile }))
    }

    /// Finishes, or finds nothing.
    pub fn all_fine(&self) -> Reply {
        if self.is_plan { self.choose("finish", 0, "laptop") } else { self.say(json!({ "findings": [] })) }
    }

    /// Finds something at each line that holds a word.
    pub fn find(&self, word: &str, category: &str, explanation: &str) -> Reply {
        let finding =
            |line| json!({ "category": category, "confidence": "HIGH", "line": line, "explanation": explanation });
        self.say(json!({ "findings": Vec::from_iter(self.lines_with(word).into_iter().map(finding)) }))
    }

    pub fn lines_with(&self, word: &str) -> Vec<u32> {
        self.text
            .lines()
            .filter(|line| line.contains(word))
            .filter_map(|line| line.split_once('|')?.0.parse().ok())
            .collect()
    }
}
