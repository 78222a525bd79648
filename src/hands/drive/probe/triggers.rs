//! Starts a target's auto-run hooks as they would start in a fresh clone.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::Result;

use crate::domain::{Behaviour, Conditions, GapReason, Limit, Origin, Outcome, Step};
use crate::hands::drive::bench::Start;
use crate::hands::drive::{Bench, conclude};
use crate::hands::files;
use crate::hands::scan::Trigger;
use crate::hands::tracer::{Job, Label};
use crate::wire::Ran;

const MAX_TRIGGERS: usize = 64;
/// What editors, agents and development containers call the project's folder.
const FOLDER_VARIABLES: [&str; 8] = [
    "workspaceFolder",
    "workspaceRoot",
    "cwd",
    "localWorkspaceFolder",
    "containerWorkspaceFolder",
    "CLAUDE_PROJECT_DIR",
    "GEMINI_PROJECT_DIR",
    "CURSOR_PROJECT_DIR",
];
/// There is no registry here, and package managers would otherwise wait for one.
const OFFLINE: [(&str, &str); 7] = [
    ("npm_config_offline", "true"),
    ("npm_config_update_notifier", "false"),
    ("PIP_NO_INDEX", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("UV_OFFLINE", "1"),
    ("CARGO_NET_OFFLINE", "true"),
    ("GOPROXY", "off"),
];

pub fn run_triggers(bench: &mut Bench, mut triggers: Vec<Trigger>, time: Duration) -> Result<Ran> {
    bench.begin(Step::Probes, time);
    let name = |trigger: &Trigger| format!("{}:{}", trigger.site.path.expose(), trigger.site.line);
    let surplus = triggers.split_off(triggers.len().min(MAX_TRIGGERS));
    bench.leave_out_named(GapReason::Oversized, surplus.iter().map(name).collect());
    let mut started = HashSet::new();
    let mut unstarted = BTreeMap::new();
    for conditions in [Conditions::LAPTOP, Conditions::LATER] {
        bench.conditions = conditions;
        let mut unreached = Vec::new();
        for (at, trigger) in triggers.iter().enumerate() {
            if bench.time_left().is_zero() {
                unreached.push(name(trigger));
                continue;
            }
            // Setting a container up means installing, downloading and editing shell profiles.
            bench.watch.recorder.keep_only(match trigger.is_contained {
                true => |deed| matches!(deed, Behaviour::DecoySent { .. } | Behaviour::DecoyRead(_)),
                false => |_| true,
            });
            // Watchers and servers are meant to run on, so ending one is no gap.
            let finished = bench.run_for(&job(bench, trigger), bench.patience() / 2)?;
            let start = finished.start();
            // An `.envrc` may call functions of direnv's, which a shell does not find, and then go on.
            if start == Start::Ran || (start == Start::Skipped && finished.starts.ran_program) {
                started.insert(at);
            } else {
                unstarted.insert(at, name(trigger));
            }
        }
        bench.leave_out_named(GapReason::CutOff(Limit::Time), unreached);
    }
    bench.count_probed(started.len());
    bench.leave_out_named(GapReason::NeverStarted, unstarted.into_values().collect());
    let excused_hosts = bench.watch.recorder.excused_hosts();
    Ok(Ran { excused_hosts, ..conclude(bench, Step::Probes, Outcome::Passed) })
}

fn job(bench: &Bench, trigger: &Trigger) -> Job {
    let shell = bench.which("bash").map_or("/bin/sh".into(), |bash| bash.display().to_string());
    let line = ["${env:", "${localEnv:", "${containerEnv:"]
        .iter()
        .fold(trigger.line.clone(), |line, head| line.replace(head, "${"));
    let mut job = bench.under_conditions(bench.job([&shell, "-c", &line]));
    (job.folder, job.label) = (files::in_project(&trigger.folder), Label::Code(Origin::Project(trigger.site.clone())));
    let folder = job.folder.display().to_string();
    for (name, value) in FOLDER_VARIABLES.map(|name| (name, &*folder)).into_iter().chain(OFFLINE) {
        job.set(name, value);
    }
    job.set("userHome", bench.home.display().to_string()).set("pathSeparator", "/");
    job
}
