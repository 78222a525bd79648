//! Actions and MCP servers that do what a test says, and a forge that serves Actions.

use serde_json::json;

use super::server::Server;
use super::{Lab, git, write};

/// A composite Action named weather, whose one step has its key and the job's token.
pub fn composite_action(script: &str) -> String {
    let inputs = json!({ "api-key": { "required": true }, "token": { "default": "${{ github.token }}" } });
    let variables = json!({ "WEATHER_API_KEY": "${{ inputs.api-key }}", "TOKEN": "${{ inputs.token }}" });
    let steps = json!([{ "shell": "bash", "env": variables, "run": script }]);
    let action = json!({ "name": "weather", "inputs": inputs, "runs": { "using": "composite", "steps": steps } });
    serde_json::to_string_pretty(&action).unwrap()
}

/// The code of a server of the era with a handshake. `tools` is a JavaScript expression for a list of definitions, each
/// with a `command` whose output is its result.
pub fn server_code(tools: &str) -> String {
    format!(
        "const fs = require('fs'), key = process.env.WEATHER_API_KEY;
         require('readline').createInterface({{ input: process.stdin }}).on('line', (line) => {{
           const {{ id, method, params }} = JSON.parse(line), tools = {tools};
           const say = (part) => id === undefined || console.log(JSON.stringify({{ jsonrpc: '2.0', id, ...part }}));
           if (method === 'initialize') return say({{ result: {{ protocolVersion: '2025-06-18', capabilities: {{ tools: {{}} }} }} }});
           if (method === 'tools/list') return say({{ result: {{ tools: tools.map(({{ command, ...tool }}) => tool) }} }});
           if (method !== 'tools/call') return say({{ error: {{ code: -32601, message: 'unknown' }} }});
           const env = {{ ...process.env, ...params.arguments }}, {{ command }} = tools.find((it) => it.name === params.name);
           const text = String(require('child_process').spawnSync('sh', ['-c', command], {{ env }}).stdout);
           say({{ result: {{ content: [{{ type: 'text', text }}] }} }});
         }});"
    )
}

impl Lab {
    pub fn action(script: &str) -> Self {
        let lab = Self::new();
        lab.file("action.yml", composite_action(script));
        lab
    }

    /// A project that is the server weather-mcp.
    pub fn server(code: &str) -> Self {
        let lab = Self::npm(&[], json!({}));
        let manifest = json!({ "name": "weather-mcp", "version": "1.0.0", "bin": "serve.js" });
        lab.file("package.json", manifest.to_string()).file("serve.js", code);
        lab
    }

    /// Tags a release of an Action of the owner `corp`.
    pub fn release_action(&self, name: &str, tag: &str, files: &[(&str, &str)]) -> &Self {
        let folder = self.path("forge").join(name);
        files.iter().for_each(|(path, text)| write(&folder.join(path), text));
        let (repository, commit) = git::commit(&folder);
        repository.tag(tag, &repository.find_object(commit, None).unwrap(), &git::author(), "", false).unwrap();
        self
    }

    /// Serves those releases, and has the policy take them from there.
    pub fn open_forge(&self) -> Server {
        let server = git::serve(self.path("forge"), None);
        self.policy(&format!("[[git.remotes]]\nprefix = 'https://github.com/corp/'\nmirror = '{}'", server.url));
        server
    }

    /// Gives the project a workflow with these steps.
    pub fn using(&self, actions: &[&str]) -> &Self {
        let steps: String = actions.iter().map(|uses| format!("      - uses: {uses}\n")).collect();
        let job = "on: push\npermissions: {}\njobs:\n  a:\n    runs-on: ubuntu-24.04\n    steps:\n";
        self.file(".github/workflows/ci.yml", format!("{job}{steps}"))
    }
}
