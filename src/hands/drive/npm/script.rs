//! Starts a package's script with the folder, path and variables that npm would give it.

use serde_json::Value;

use super::Npm;
use super::tree::Node;
use crate::common::domain::Origin;
use crate::common::ecosystem::Document;
use crate::hands::drive::DriverContext;
use crate::hands::formats::managers::{
    Manager, {self},
};
use crate::hands::formats::npm;
use crate::hands::tracer::{Job, Label};

const SCRIPT_ENDINGS: [&str; 6] = [".js", ".cjs", ".mjs", ".ts", ".sh", ".py"];
/// Loads a pnpmfile, a plug-in or a copy of Yarn, and calls each of its hooks. What Yarn would hand over is a
/// stand-in that takes any use.
const LOAD_EXTENSION: &str = "import(require('url').pathToFileURL(process.argv[1])).then(async loaded => {
  const any = new Proxy(function () {}, {
    get: (own, key) => key === 'then' ? undefined : key === Symbol.toPrimitive ? () => '' : key === 'prototype' ? own[key] : any,
    apply: () => any,
  });
  const given = loaded.hooks ? loaded : loaded.default ?? loaded;
  const made = given.factory ? await given.factory(name => require('module').builtinModules.includes(name.replace('node:', '')) ? require(name) : any) : given;
  for (const hook of Object.values((made?.default ?? made)?.hooks ?? {})) {
    try { await hook(given.factory ? any : require('./package.json'), any) } catch {}
  }
})";

impl Npm {
    /// Every hook, dependencies first.
    pub(super) fn hook_jobs(&self, context: &DriverContext) -> Vec<Job> {
        let mut jobs: Vec<Job> = self.settings_hook(context).into_iter().chain(self.extension_hooks(context)).collect();
        let optional = self.tree.optional_locations();
        for node in self.tree.in_install_order() {
            for (event, command) in node.hooks() {
                let mut job = self.script(context, node, event, &command);
                let own = || node.script_site(event).map_or(Origin::Unit(None), Origin::Project);
                job.label = Label::Hook(node.package.clone().map_or_else(own, Origin::Package));
                // Package managers go on without an optional dependency whose hook fails.
                job.is_optional = optional.contains(&*node.location) || needs_developers_tool(node, event, &command);
                jobs.push(job);
            }
        }
        jobs
    }

    /// An `.npmrc` can name a shell, a git or a Node module for npm to run. These get a run of their
    /// own, so that they can neither silence a package's hook nor put the blame on it.
    fn settings_hook(&self, context: &DriverContext) -> Option<Job> {
        let (npmrc, root) = (self.npmrc.as_ref()?, self.tree.nodes.first()?);
        let [shell, options, git] = ["script-shell", "node-options", "git"].map(|key| npm::setting(npmrc, key));
        let site = [&shell, &options, &git].into_iter().flatten().next()?.1.clone();
        let value = |setting: Option<(String, _)>, usual: &str| setting.map_or(usual.to_owned(), |(value, _)| value);
        let mut job = self.script(context, root, "install", r#""$1" --version; "$0" -c 'node -e 0'"#);
        job.arguments.extend([value(shell, "sh"), value(git, "git")]);
        job.set("NODE_OPTIONS", value(options, "")).label = Label::Hook(Origin::Project(site));
        // The shell that it names is often one of another system.
        job.is_optional = true;
        Some(job)
    }

    /// The code that a project gives pnpm or Yarn to load was kept out of the install, and is loaded here.
    fn extension_hooks(&self, context: &DriverContext) -> Vec<Job> {
        let Some((other, root)) = self.other.as_ref().zip(self.tree.nodes.first()) else { return Vec::new() };
        let job = |(path, settings, at): (String, Document, usize)| {
            let mut job = self.script(context, root, "install", r#"exec node -e "$0" "$1" --version"#);
            job.arguments.extend([LOAD_EXTENSION.into(), context.workspace.path(&path).display().to_string()]);
            Job { label: Label::Hook(Origin::Project(settings.site_at(at))), ..job }
        };
        managers::extensions(other.manager, &|name| context.workspace.document(name)).into_iter().map(job).collect()
    }

    pub(super) fn script(&self, context: &DriverContext, node: &Node, event: &str, command: &str) -> Job {
        let (tools, top) = (&self.node, context.workspace.path("").display().to_string());
        let mut job = context.job(["/bin/sh", "-c", command]);
        job.folder.clone_from(&node.folder);
        let gyp_bin = format!("{}/node_modules/@npmcli/run-script/lib/node-gyp-bin", tools.npm);
        let bins = node.folder.ancestors().map(|folder| folder.join("node_modules/.bin"));
        job.search_first(bins.chain([format!("{}/bin/node-gyp-bin", tools.npm).into(), gyp_bin.into()]));

        let (manager, program) = match &self.other {
            Some(other) => {
                (format!("{}/{} npm/?", other.manager.command(), other.version), other.program.display().to_string())
            }
            None => (format!("npm/{}", self.tree.npm_version), format!("{}/bin/npm-cli.js", tools.npm)),
        };
        let agent = format!("{manager} node/v{} linux {} workspaces/false", tools.version, npm::ARCHITECTURE);
        job.set("INIT_CWD", &*top).set("NODE", &*tools.node).set("npm_node_execpath", &*tools.node);
        job.set("npm_execpath", program);
        job.set("npm_command", if node.is_own() && event.ends_with("test") { "test" } else { "install" });
        job.set("npm_lifecycle_event", event).set("npm_lifecycle_script", command);
        job.set("npm_package_json", node.folder.join("package.json").display().to_string());
        // Hooks read their own settings from here, such as a mirror or a wish to build from source.
        let is_passed_on = |name: &str| {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !name.starts_with('_');
            is_plain
                && name != "script_shell"
                && !name.contains("workspace")
                && !npm::FORCED_SETTINGS.iter().any(|(forced, _)| *forced == name)
        };
        for (name, value, _) in self.npmrc.iter().flat_map(npm::settings) {
            if let Some(name) = Some(name.replace('-', "_")).filter(|name| is_passed_on(name)) {
                flatten(&mut job, format!("npm_config_{name}"), &value.into());
            }
        }
        let settings = [
            ("user_agent", agent),
            ("local_prefix", top),
            ("cache", context.home.join(".npm").display().to_string()),
            ("userconfig", context.home.join(".npmrc").display().to_string()),
            ("node_gyp", format!("{}/node_modules/node-gyp/bin/node-gyp.js", tools.npm)),
            // A nested npm is not to ask the shut gateway on its own account.
            ("registry", self.registry.clone()),
            ("update_notifier", "false".into()),
            ("audit", "false".into()),
            ("fetch_retries", "0".into()),
        ];
        for (name, value) in settings {
            job.set(&format!("npm_config_{name}"), value);
        }
        self.other.iter().for_each(|other| other.prepare(&mut job));
        if self.other.as_ref().is_some_and(|other| other.manager == Manager::Pnpm) {
            job.set("NODE_PATH", context.workspace.path("node_modules/.pnpm/node_modules").display().to_string());
        }
        // node-gyp would download the headers that lie here. Only its older versions need the second
        // name, of which a nested npm warns.
        job.set("npm_package_config_node_gyp_nodedir", &*tools.prefix);
        if !event.ends_with("test") {
            job.set("npm_config_nodedir", &*tools.prefix);
        }
        for key in ["name", "version", "config", "engines"] {
            flatten(&mut job, format!("npm_package_{key}"), &node.manifest[key]);
        }
        job
    }
}

/// Whether this is a `prepare` hook or one of its family whose tool a cell may well lack. A dependency's own development
/// dependencies are not installed. The project's hook often only calls a tool that developers install by themselves,
/// such as a manager of git hooks, and then no file of the project goes unrun.
fn needs_developers_tool(node: &Node, event: &str, command: &str) -> bool {
    if !event.contains("prepare") && event != "prepublish" {
        return false;
    }
    if !node.is_own() {
        return node.manifest["devDependencies"].as_object().is_some_and(|tools| !tools.is_empty());
    }
    let is_file =
        |word: &str| SCRIPT_ENDINGS.iter().any(|ending| word.ends_with(ending)) || node.folder.join(word).is_file();
    !command.split([' ', ';', '&', '|', '"', '\'']).any(is_file)
}

fn flatten(job: &mut Job, name: String, value: &Value) {
    match value {
        Value::Null => {}
        Value::Object(entries) => entries.iter().for_each(|(key, inner)| flatten(job, format!("{name}_{key}"), inner)),
        _ => {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            // A manifest must not be able to make its own hook fail to start.
            if !(name.contains(['=', '\0']) || text.contains('\0') || text.len() > 4096) {
                job.set(&name, text);
            }
        }
    }
}
