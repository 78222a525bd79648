//! Activates an editor's extension against a stand-in for the editor, and calls its commands.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::channel::{Channel, converse};
use super::keys::{Description, own_key};
use super::witness::Witness;
use super::{Round, in_each_round, origin_of, samples, under_conditions};
use crate::common::domain::{GapReason, Limit, Outcome, Owner, PlugIn, PlugInKind, Untrusted};
use crate::common::ecosystem::join;
use crate::common::rules::decoys::GivenAs;
use crate::common::rules::plug_ins::is_key_name;
use crate::hands::drive::plug_in::keys::variable_name;
use crate::hands::drive::probe::{IDLE_TIME, IdleClock, WORD};
use crate::hands::drive::{Driver, DriverContext, TOOLS};
use crate::hands::files;
use crate::hands::formats::npm;
use crate::hands::tracer::{Job, Label};

/// The folder that the editor has open.
const FOLDER: &str = "/workspace/notes";
/// The first thing that the stand-in does, and its name in the report.
const ACTIVATION: &str = "(activation)";
const MAX_KEYS: usize = 8;

pub struct Extension {
    pub folder: PathBuf,
    pub manifest: Value,
    pub node: Job,
}

/// The driver for an unpacked `.vsix`. An editor installs nothing and runs no script, so neither does this.
pub struct Packaged;

impl Driver for Packaged {
    fn fetch(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    fn hooks(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    fn build(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    fn test(&mut self, _: &mut DriverContext) -> Result<Outcome> {
        Ok(Outcome::Empty)
    }

    fn extensions(&self, context: &DriverContext) -> Vec<Extension> {
        let manifest = context.workspace.document("package.json").and_then(|file| npm::parse(&file).ok());
        let node = context.runner.which("node").map(|node| context.job([node.to_string_lossy()]));
        let extension = |(manifest, node)| Extension { folder: context.workspace.path(""), manifest, node };
        Vec::from_iter(manifest.zip(node).map(extension))
    }
}

pub fn run(context: &mut DriverContext, mut extensions: Vec<Extension>) -> Result<Outcome> {
    let lists = extensions.iter().flat_map(|it| [&it.manifest["extensionDependencies"], &it.manifest["extensionPack"]]);
    let named = lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let others = Vec::from_iter(named.filter(|name| !name.starts_with("vscode.")).map(String::from));
    context.log.leave_out_named(GapReason::NotInstalled, others);
    // A theme or a set of snippets has no code.
    extensions.retain(|extension| extension.main().is_some() || extension.uninstall_script().is_some());
    for (at, extension) in extensions.iter().enumerate() {
        let time = context.runner.time_left() / u32::try_from(extensions.len() - at)?;
        context.within(time, |context| extension.examine(context))?;
    }
    Ok(if extensions.is_empty() { Outcome::Empty } else { Outcome::Passed })
}

impl Extension {
    fn main(&self) -> Option<PathBuf> {
        let named = self.manifest["main"].as_str().or(self.manifest["browser"].as_str())?;
        Some(self.folder.join(join("", named)?))
    }

    fn uninstall_script(&self) -> Option<&str> {
        npm::script(&self.manifest, "vscode:uninstall")
    }

    fn examine(&self, context: &mut DriverContext) -> Result<()> {
        let field = |key: &str| self.manifest[key].as_str().unwrap_or_default();
        let name = format!("{}.{}", field("publisher"), field("name"));
        let description =
            Description::new(&name, &format!("{} {}", field("description"), field("homepage")), &self.folder);
        let plan = self.plan(context, &description);
        let (mut witness, mut error) = (Witness::new(context), None);
        if self.main().is_some() {
            in_each_round(context, &Owner::Project, &description.purpose, &mut |context, round| {
                let failure = self.activate(context, &plan, &mut witness)?;
                if round == Round::First {
                    error = failure;
                }
                Ok(!witness.operations.is_empty())
            })?;
        }
        // An extension that could not even be loaded has registered nothing.
        if let ([activation], Some(_)) = (&mut witness.operations[..], &error) {
            activation.ran = false;
        }
        if let Some(script) = self.uninstall_script() {
            let mut job = Job { folder: self.folder.clone(), ..context.job(["/bin/sh", "-c", script]) };
            (job.label, job.manner.journal) = (Label::Code(origin_of(&Owner::Project)), Some(witness.journal.clone()));
            context.run_for(&job, context.patience())?;
            witness.enter("(uninstall script)", witness.take());
        }

        let reason =
            if context.runner.time_left().is_zero() { GapReason::CutOff(Limit::Time) } else { GapReason::NeverStarted };
        context.log.leave_out_named(reason, Vec::from_iter(error.map(|error| format!("{name}: {error}"))));
        let uncalled = witness.operations.iter().skip(1).filter(|it| !it.ran).map(|it| it.name.text().to_owned());
        context.log.leave_out_named(reason, uncalled.collect());
        let (name, operations) = (Untrusted::new(name), witness.operations);
        context.log.note_plug_in(PlugIn {
            kind: PlugInKind::Extension,
            name,
            package: None,
            protocols: Vec::new(),
            operations,
        });
        Ok(())
    }

    /// What the stand-in is to know.
    fn plan(&self, context: &mut DriverContext, description: &Description) -> Value {
        let groups = &self.manifest["contributes"]["configuration"];
        let groups = groups.as_array().into_iter().flatten().chain([groups]);
        let (mut settings, mut keys) = (serde_json::Map::new(), 0);
        for (name, setting) in groups.filter_map(|group| group["properties"].as_object()).flatten() {
            let is_key = setting["type"] == "string" && is_key_name(&variable_name(name)) && keys < MAX_KEYS;
            keys += usize::from(is_key);
            let about = setting["description"].as_str().unwrap_or_default();
            let value =
                if is_key { own_key(context, description, name, about).into() } else { setting["default"].clone() };
            settings.insert(name.clone(), value);
        }
        // It stands for every stored secret, and for the sessions of other services than GitHub.
        let secret = own_key(context, description, "", "");
        let given = &context.probes.given_decoys;
        json!({
            "folder": self.folder, "main": self.main(), "workspace": FOLDER, "word": *WORD, "settings": settings, "secret": secret,
            "session": given.value(GivenAs::EditorSession), "clipboard": given.value(GivenAs::Clipboard),
        })
    }

    /// Gives the error that kept it from being activated, if one did.
    fn activate(&self, context: &mut DriverContext, plan: &Value, witness: &mut Witness) -> Result<Option<String>> {
        let (folder, script) = (Path::new(FOLDER), Path::new(TOOLS).join("editor.cjs"));
        samples::furnish(folder)?;
        let secret = context.probes.given_decoys.value(GivenAs::WorkspaceFile);
        files::write(&folder.join(".env"), format!("DATABASE_PASSWORD={secret}\n"), 0o600)?;
        files::write(&script, include_str!("editor.cjs"), 0o644)?;
        files::write(&script.with_file_name("vscode.cjs"), include_str!("vscode.cjs"), 0o644)?;

        let mut job =
            Job { folder: folder.into(), label: Label::Code(origin_of(&Owner::Project)), ..self.node.clone() };
        job.arguments.push(script.display().to_string());
        let (job, patience) = (under_conditions(context, job)?, context.patience());
        let time = context.runner.time_left() / 2;
        let (finished, error) =
            converse(context, job, time, witness, |channel, witness| direct(channel, witness, plan, patience))?;
        Ok(error.map(|error| {
            if error.is_empty() { Untrusted::tail(finished.output.trim()).cut(400).text().to_owned() } else { error }
        }))
    }
}

/// Has the stand-in take one step at a time. Each answer names the steps that the extension has registered since.
fn direct(mut channel: Channel, witness: &mut Witness, plan: &Value, patience: Duration) -> Option<String> {
    let (mut open, mut error) = (vec![ACTIVATION.to_owned()], None);
    channel.send(plan);
    while !open.is_empty() && !channel.has_ended() {
        let step = open.remove(0);
        channel.send(&step.as_str().into());
        let mut clock = IdleClock::new(IDLE_TIME, patience * 3);
        let mut lines = std::iter::from_fn(|| channel.receive(&mut clock));
        let answer = lines.find_map(|line| serde_json::from_slice(&line).ok().filter(|it: &Value| it["step"] == step));
        if step == ACTIVATION {
            error = answer.as_ref().map_or(Some(""), |answer| answer["error"].as_str()).map(String::from);
        }
        witness.enter(&step, witness.take());
        let further =
            answer.iter().filter_map(|answer| answer["further"].as_array()).flatten().filter_map(Value::as_str);
        open.extend(further.filter(|name| witness.operation(name).is_some()).map(String::from));
    }
    error
}
