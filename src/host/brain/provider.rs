//! The two protocols. Neither request offers a tool, and each holds one question with no history.

use serde_json::{Value, json};

use super::budget::Purpose;
use crate::common::domain::{GapReason, Provider};
use crate::host::policy::model::Model;

const ANTHROPIC_VERSION: &str = "2023-06-01";

pub fn headers(model: &Model) -> Vec<(&'static str, String)> {
    let key = model.key.as_ref().map(|key| key.header_value());
    let login = model.login.as_ref().map(|login| ("authorization", login.header_value().to_owned()));
    match model.provider {
        Provider::Anthropic => {
            let key = key.map(|key| ("x-api-key", key.to_owned()));
            [("anthropic-version", ANTHROPIC_VERSION.to_owned())].into_iter().chain(key).chain(login).collect()
        }
        Provider::Openai => login.or(key.map(|key| ("authorization", format!("Bearer {key}")))).into_iter().collect(),
    }
}

/// The newest models refuse a temperature, a prefilled answer and a forced tool.
pub fn body(
    model: &Model,
    Question { schema: (name, schema), instructions, text, .. }: &Question,
    most_tokens: u64,
) -> Value {
    match model.provider {
        Provider::Anthropic => json!({
            "model": model.name,
            "max_tokens": most_tokens,
            "system": instructions,
            "messages": [{ "role": "user", "content": text }],
            "output_config": { "format": { "type": "json_schema", "schema": schema } },
        }),
        Provider::Openai => {
            let mut body = json!({
                "model": model.name,
                "max_completion_tokens": most_tokens,
                "messages": [{ "role": "system", "content": instructions }, { "role": "user", "content": text }],
                "response_format": { "type": "json_schema", "json_schema": { "name": name, "strict": true, "schema": schema } },
            });
            // Ollama knows only the older name, which OpenAI's newer models refuse, also behind a relay.
            if model.key.is_none() {
                body["max_tokens"] = most_tokens.into();
            }
            body
        }
    }
}

/// The tokens in and out, as far as the server says.
pub fn usage(provider: Provider, reply: &Value) -> [Option<u64>; 2] {
    let names = match provider {
        Provider::Anthropic => ["input_tokens", "output_tokens"],
        Provider::Openai => ["prompt_tokens", "completion_tokens"],
    };
    names.map(|name| reply["usage"][name].as_u64())
}

/// Whether the answer ended because it had used all of its tokens.
pub fn is_cut_off(reply: &Value) -> bool {
    reply["stop_reason"] == "max_tokens" || reply["choices"][0]["finish_reason"] == "length"
}

/// A refusal and an answer that was cut off both come with the status of success.
pub fn answer(provider: Provider, reply: &Value) -> Result<Value, GapReason> {
    let choice = &reply["choices"][0];
    let text = match (provider, reply["stop_reason"].as_str().or(choice["finish_reason"].as_str())) {
        (_, Some("refusal" | "content_filter")) => return Err(GapReason::Refused),
        _ if choice["message"]["refusal"].as_str().is_some_and(|why| !why.is_empty()) => {
            return Err(GapReason::Refused);
        }
        (Provider::Anthropic, Some("end_turn")) => {
            let mut blocks = reply["content"].as_array().into_iter().flatten();
            blocks.find(|block| block["type"] == "text").and_then(|block| block["text"].as_str())
        }
        (Provider::Openai, Some("stop") | None) => choice["message"]["content"].as_str(),
        _ => None,
    };
    // Some chat templates ignore the schema, and the model then puts its answer in a code block.
    let bare = text.ok_or(GapReason::Malformed)?.trim().trim_start_matches("```json").trim_matches('`');
    serde_json::from_str(bare).map_err(|_| GapReason::Malformed)
}

pub struct Question {
    pub purpose: Purpose,
    /// Its name, and the schema.
    pub schema: (&'static str, Value),
    pub instructions: &'static str,
    pub text: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_finished_answer_is_parsed() {
        let blocks = json!([{ "type": "thinking", "thinking": "{" }, { "type": "text", "text": "[1]" }]);
        let anthropic = |reason| answer(Provider::Anthropic, &json!({ "content": blocks, "stop_reason": reason }));
        assert_eq!(
            ["end_turn", "refusal", "max_tokens"].map(anthropic),
            [Ok(json!([1])), Err(GapReason::Refused), Err(GapReason::Malformed)]
        );
        let openai = |message, reason| {
            answer(Provider::Openai, &json!({ "choices": [{ "message": message, "finish_reason": reason }] }))
        };
        assert_eq!(openai(json!({ "content": "```json\n[1]\n```", "refusal": null }), "stop"), Ok(json!([1])));
        assert_eq!(openai(json!({ "content": "[1]" }), "length"), Err(GapReason::Malformed));
        assert_eq!(openai(json!({ "content": null, "refusal": "No." }), "stop"), Err(GapReason::Refused));
    }
}
