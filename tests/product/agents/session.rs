//! A bare MCP client, which shows each line that the server writes.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command};

use serde_json::{Value, json};

pub struct Session {
    pub server: Child,
    output: Lines<BufReader<ChildStdout>>,
    last_id: u32,
    pub notifications: Vec<Value>,
}

impl Session {
    /// It speaks the revision that has no handshake.
    pub fn start(command: &mut Command) -> Self {
        let mut server = command.spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap()).lines();
        Self { server, output, last_id: 0, notifications: Vec::new() }
    }

    pub fn write(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Returns the request's id, which is also its progress token.
    pub fn send(&mut self, method: &str, mut params: Value) -> u32 {
        self.last_id += 1;
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "progressToken": self.last_id,
        });
        self.write(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    /// The next response, which must be to this request.
    pub fn response(&mut self, id: u32) -> Value {
        loop {
            let message: Value = serde_json::from_str(&self.output.next().unwrap().unwrap()).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            if message.get("id").is_some() {
                assert_eq!(message["id"], id, "{message}");
                return message;
            }
            self.notifications.push(message);
        }
    }

    pub fn result(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.send("tools/call", json!({ "name": tool, "arguments": arguments }));
        self.response(id)["result"].take()
    }

    pub fn answer(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.result(tool, arguments);
        assert!(result["structuredContent"].is_object(), "{result}");
        result["structuredContent"].take()
    }

    /// The call is a tool error with these words.
    #[track_caller]
    pub fn expect_refusal(&mut self, tool: &str, arguments: Value, words: &str) {
        let result = self.result(tool, arguments.clone());
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        assert!(result["isError"] == true && text.contains(words), "{arguments}: {result}");
    }

    /// Ends the input, and returns the server's exit code.
    pub fn close(&mut self) -> Option<i32> {
        drop(self.server.stdin.take());
        self.server.wait().unwrap().code()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
