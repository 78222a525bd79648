//! The packages of an npm project that an agent or an editor may start.

use serde_json::Value;

use super::Npm;
use super::tree::Node;
use crate::common::domain::Owner;
use crate::hands::drive::DriverContext;
use crate::hands::drive::plug_in::extension::Extension;
use crate::hands::drive::plug_in::mcp::Candidate;
use crate::hands::formats::{entries, npm};

impl Npm {
    pub(super) fn possible_servers(&self, context: &DriverContext) -> Vec<Candidate> {
        let mut interpreter = context.job([&*self.node.node]);
        interpreter.set("npm_config_offline", "true");
        let candidate = |node: &Node| {
            let text = |key: &str| node.manifest[key].as_str().unwrap_or_default();
            let keywords = node.manifest["keywords"].as_array().into_iter().flatten().filter_map(Value::as_str);
            // The registry of MCP servers asks for this field.
            let keywords = keywords.chain(node.manifest.get("mcpName").map(|_| "mcp"));
            let files = entries::npm_commands(&node.manifest).into_iter().map(|file| node.folder.join(file));
            let commands = files.filter(|file| file.is_file()).map(|file| {
                let mut job = interpreter.clone();
                job.arguments.push(file.display().to_string());
                job
            });
            Candidate {
                owner: Owner::of(node.package.as_ref()),
                name: node.package.as_ref().map_or(text("name"), |package| package.name.as_str()).to_owned(),
                summary: format!("{} {}", text("description"), text("homepage")),
                keywords: keywords.map(String::from).collect(),
                needs: npm::dependencies(&node.manifest).map(|(name, _)| name.to_string()).collect(),
                folder: node.folder.clone(),
                code: vec![node.folder.clone()],
                commands: commands.collect(),
                interpreter: Some((interpreter.clone(), &["js", "cjs", "mjs"])),
            }
        };
        self.tree.nodes.iter().filter(|node| !node.is_extension()).map(candidate).collect()
    }

    pub(super) fn own_extensions(&self, context: &DriverContext) -> Vec<Extension> {
        let extension = |node: &Node| Extension {
            folder: node.folder.clone(),
            manifest: node.manifest.clone(),
            node: context.job([&*self.node.node]),
        };
        self.tree.nodes.iter().filter(|node| node.is_extension()).map(extension).collect()
    }
}

impl Node {
    /// Libraries for extensions name the editor among their engines too, but are never activated.
    pub(super) fn is_extension(&self) -> bool {
        let has = |key: &str| self.manifest.get(key).is_some();
        self.is_own()
            && self.manifest["engines"]["vscode"].is_string()
            && (has("activationEvents") || has("contributes"))
    }
}
