//! What each client sends to a hook. All of them let the command run if the hook exits with 1.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::installers::lists;
use crate::common::domain::decode_text;

const SHELL_TOOLS: &str = "Bash Shell bash shell local_shell exec_command run_in_terminal runInTerminal";
const EVENTS: &str = "PreToolUse preToolUse beforeShellExecution";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    /// Claude Code or Codex.
    Terminal,
    /// It reads a decision from standard output, also for a pass.
    Cursor,
    /// VS Code, or one that is not known.
    Other,
}

/// What a client is about to do.
pub struct Call {
    pub client: Client,
    /// `None` if it is no shell command.
    pub line: Option<String>,
    pub folder: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("its input is not JSON (line {}, column {})", .0.line(), .0.column())]
    Json(#[from] serde_json::Error),
    #[error("its input has no command, in `tool_input.command` or in `command`")]
    NoCommand,
}

impl Client {
    /// It is below the time after which the client, by default, gives up on a hook and runs the command.
    pub fn usual_deadline(self) -> Duration {
        Duration::from_secs(if self == Self::Terminal { 300 } else { 25 })
    }

    /// What it must be told on standard output, where the exit code is not enough.
    pub fn decision(self, blocked_because: Option<&str>) -> Option<Value> {
        match (self, blocked_because) {
            (Self::Cursor, None) => Some(json!({ "permission": "allow" })),
            (Self::Cursor, Some(why)) => {
                Some(json!({ "permission": "deny", "user_message": why, "agent_message": why }))
            }
            (Self::Terminal | Self::Other, _) => None,
        }
    }
}

impl Call {
    pub fn read(input: &[u8]) -> Result<Self, InputError> {
        let call: Value = serde_json::from_str(&decode_text(input))?;
        let (tool, event) =
            (first(&call, "tool_name toolName").as_str(), first(&call, "hook_event_name hookEventName").as_str());
        let arguments = match first(&call, "tool_input toolInput toolArgs") {
            Value::String(encoded) => &serde_json::from_str(encoded).unwrap_or_default(),
            arguments => arguments,
        };
        let client = match tool {
            None if call["command"].is_string() => Client::Cursor,
            Some("Bash") => Client::Terminal,
            _ => Client::Other,
        };
        let line = match if client == Client::Cursor { &call["command"] } else { first(arguments, "command cmd") } {
            Value::String(line) => Some(line.clone()),
            Value::Array(words) => {
                words.iter().map(Value::as_str).collect::<Option<Vec<_>>>().and_then(|it| shlex::try_join(it).ok())
            }
            _ => None,
        };
        let is_other = tool.map_or(event.is_some_and(|event| !lists(EVENTS, event)), |tool| !lists(SHELL_TOOLS, tool));
        if line.is_none() && !is_other {
            return Err(InputError::NoCommand);
        }
        let session =
            [&call["cwd"], &call["workspace_roots"][0]].into_iter().filter_map(Value::as_str).find(|it| !it.is_empty());
        let own = first(arguments, "workdir working_directory cwd").as_str();
        let folder = [session, own].into_iter().flatten().map(PathBuf::from).reduce(|outer, inner| outer.join(inner));
        Ok(Self { client, line, folder })
    }
}

/// The first of these fields that the object has.
fn first<'a>(object: &'a Value, names: &str) -> &'a Value {
    names.split(' ').find_map(|name| object.get(name)).unwrap_or(&Value::Null)
}
