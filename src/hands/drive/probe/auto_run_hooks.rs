//! Starts a target's auto-run hooks as they would start in a fresh clone.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use crate::common::domain::{Behaviour, Conditions, GapReason, Limit, Origin, Outcome, Owner};
use crate::common::ecosystem::split;
use crate::hands::drive::conditions::{hints_of, in_each_form};
use crate::hands::drive::context::Start;
use crate::hands::drive::{DriverContext, offline_variables};
use crate::hands::files;
use crate::hands::scan::AutoRunHook;
use crate::hands::sink::Form;
use crate::hands::tracer::{Job, Label};

const MAX_HOOKS: usize = 64;
/// What editors, agents and development containers call the project's folder.
const FOLDER_VARIABLES: [&str; 9] = [
    "workspaceFolder",
    "workspaceRoot",
    "cwd",
    "localWorkspaceFolder",
    "containerWorkspaceFolder",
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_PLUGIN_ROOT",
    "GEMINI_PROJECT_DIR",
    "CURSOR_PROJECT_DIR",
];

pub fn start_auto_run_hooks(context: &mut DriverContext, mut auto_run_hooks: Vec<AutoRunHook>) -> Result<Outcome> {
    let name = |auto_run_hook: &AutoRunHook| format!("{}:{}", auto_run_hook.site.path.text(), auto_run_hook.site.line);
    let surplus = auto_run_hooks.split_off(auto_run_hooks.len().min(MAX_HOOKS));
    context.log.leave_out_named(GapReason::Oversized, surplus.iter().map(name).collect());
    let mut started = HashSet::new();
    let mut answered = HashSet::new();
    let mut unstarted = BTreeMap::new();
    for conditions in [Conditions::LAPTOP, Conditions::LATER] {
        context.probes.conditions = conditions;
        let mut unreached = Vec::new();
        for (at, auto_run_hook) in auto_run_hooks.iter().enumerate() {
            if context.runner.time_left().is_zero() {
                unreached.push(name(auto_run_hook));
                continue;
            }
            // Setting a container up means installing, downloading and editing shell profiles.
            context.runner.watch.recorder.keep_only(if auto_run_hook.is_contained {
                |deed| matches!(deed, Behaviour::DecoySent { .. } | Behaviour::DecoyRead(_))
            } else {
                |_| true
            });
            // Watchers and servers are meant to run on, so ending one is no gap.
            let (job, patience) = (job(context, auto_run_hook), context.patience() / 2);
            let finished = context.run_for(&job, patience)?;
            let hosts = BTreeSet::from_iter(context.runner.watch.sink.take_askers().into_iter().map(|(_, host)| host));
            if !hosts.is_empty() && answered.insert(at) {
                let again = |context: &mut DriverContext| context.run_for(&job, patience).map(|_| Outcome::Passed);
                if !in_each_form(context, &Form::ALL, &hints_of(context, &Owner::Project, &hosts), again)? {
                    unreached.push(name(auto_run_hook));
                }
                context.runner.watch.sink.take_askers();
            }
            let start = finished.start();
            // An `.envrc` may call functions of direnv's, which a shell does not find, and then go on.
            if start == Start::Ran || (start == Start::Skipped && finished.starts.ran_program) {
                started.insert(at);
            } else {
                unstarted.insert(at, name(auto_run_hook));
            }
        }
        context.log.leave_out_named(GapReason::CutOff(Limit::Time), unreached);
    }
    context.log.count_probed(started.len());
    context.log.leave_out_named(GapReason::NeverStarted, unstarted.into_values().collect());
    Ok(Outcome::Passed)
}

fn job(context: &DriverContext, auto_run_hook: &AutoRunHook) -> Job {
    let shell = context.runner.which("bash").map_or("/bin/sh".into(), |bash| bash.display().to_string());
    let line = ["${env:", "${localEnv:", "${containerEnv:"]
        .iter()
        .fold(auto_run_hook.line.clone(), |line, head| line.replace(head, "${"));
    let mut job = context.probes.under_conditions(context.job([&shell, "-c", &line]));
    (job.folder, job.label) =
        (files::in_project(&auto_run_hook.folder), Label::Code(Origin::Project(auto_run_hook.site.clone())));
    let folder = job.folder.display().to_string();
    job.variables.extend(offline_variables());
    job.set("CLAUDE_SKILL_DIR", files::in_project(split(auto_run_hook.site.file.text()).0).display().to_string());
    for name in FOLDER_VARIABLES {
        job.set(name, &folder);
    }
    job.set("userHome", context.home.display().to_string()).set("pathSeparator", "/");
    job
}
