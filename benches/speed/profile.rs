//! Runs a review or a baseline, and prints where its time went.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Instant;

use fumehood::{Report, Step, Verdict};
use serde_json::Value;

use super::{BINARY, Result, TICKS_A_SECOND};

/// Runs reviews with a cache of their own, which starts empty and is removed with the reviewer.
pub struct Reviewer<'a> {
    /// The working directory, from which a relative target is found.
    scratch: &'a Path,
    cache: tempfile::TempDir,
}

/// A review that ran to its end.
pub struct Review {
    pub seconds: f64,
    pub report: Report,
    /// The limits that the audit log's first entry states, by their names in the policy.
    limits: Value,
}

/// A command that ran to its end.
struct Run {
    seconds: f64,
    /// Of the command and of every descendant that was waited for.
    processor_seconds: f64,
    output: Output,
}

impl<'a> Reviewer<'a> {
    pub fn with_empty_cache(scratch: &'a Path) -> Result<Self> {
        Ok(Self { scratch, cache: tempfile::tempdir_in(scratch)? })
    }

    /// Runs a review, which must pass, and prints its profile.
    pub fn review(&self, title: &str, arguments: &[&str]) -> Result<Review> {
        let review = self.review_with_any_verdict(title, arguments)?;
        review.require_pass()?;
        Ok(review)
    }

    pub fn review_with_any_verdict(&self, title: &str, arguments: &[&str]) -> Result<Review> {
        let out = tempfile::tempdir_in(self.scratch)?;
        let mut command = Command::new(BINARY);
        command.arg("review").args(arguments).args(["--quiet", "--backend=namespace", "--registries-only"]);
        command.arg("--out").arg(out.path()).env("XDG_CACHE_HOME", self.cache.path()).current_dir(self.scratch);
        let run = Run::of(&mut command)?;
        // The exit codes 0, 1 and 3 stand for the report's verdict. After any other, there may be no report.
        if !matches!(run.output.status.code(), Some(0 | 1 | 3)) {
            return Err(run.failure(title).into());
        }
        let report = serde_json::from_slice(&fs::read(out.path().join("report.json"))?)?;
        let audit_log = fs::read_to_string(out.path().join("audit.jsonl"))?;
        let request: Value = serde_json::from_str(audit_log.lines().next().ok_or("the audit log is empty")?)?;
        run.print(title);
        print_profile(&report, run.seconds);
        Ok(Review { seconds: run.seconds, report, limits: request["limits"].clone() })
    }
}

impl Review {
    /// A review that left work out would be fast for the wrong reason.
    pub fn require_pass(&self) -> Result {
        if let Some(gap) = self.report.coverage.gaps.iter().find(|gap| gap.required) {
            return Err(format!("the review was incomplete: {} {}", gap.message, gap.detail.printable()).into());
        }
        if self.report.verdict != Verdict::Pass {
            return Err(format!("the review's verdict was {:?}", self.report.verdict).into());
        }
        Ok(())
    }

    /// The time of one step, summed over the units.
    pub fn seconds_of(&self, step: Step) -> Result<f64> {
        let steps = self.report.coverage.units.iter().flat_map(|unit| &unit.steps);
        let milliseconds: u64 = steps.filter(|run| run.step == step).map(|run| run.milliseconds).sum();
        if milliseconds == 0 {
            return Err(format!("the review's {step} step did not run").into());
        }
        Ok(milliseconds as f64 / 1000.0)
    }

    pub fn limit(&self, name: &str) -> Result<f64> {
        Ok(self.limits[name].as_f64().ok_or(format!("the audit log does not state limits.{name}"))?)
    }
}

/// Runs a baseline, which must succeed, and prints its times. Returns its seconds.
pub fn baseline(title: &str, command: &mut Command) -> Result<f64> {
    let run = Run::of(command)?;
    if !run.output.status.success() {
        return Err(run.failure(title).into());
    }
    run.print(title);
    Ok(run.seconds)
}

impl Run {
    fn of(command: &mut Command) -> Result<Self> {
        let processor_seconds_before = processor_seconds_of_children()?;
        let began = Instant::now();
        let output = command.output().map_err(|error| format!("{:?}: {error}", command.get_program()))?;
        let seconds = began.elapsed().as_secs_f64();
        Ok(Self { seconds, processor_seconds: processor_seconds_of_children()? - processor_seconds_before, output })
    }

    fn print(&self, title: &str) {
        println!("  {title}: {:.2} s, {:.2} s of processor time", self.seconds, self.processor_seconds);
    }

    /// Maven gives its errors on standard output, so both streams are quoted.
    fn failure(&self, title: &str) -> String {
        let Output { status, stdout, stderr } = &self.output;
        format!("{title} ended with {status}: {}{}", String::from_utf8_lossy(stdout), String::from_utf8_lossy(stderr))
    }
}

/// The fields `cutime` and `cstime` of proc_pid_stat(5), which grow whenever a child has been waited for.
fn processor_seconds_of_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let (_, after_name) = stat.rsplit_once(") ").ok_or("/proc/self/stat has no process name")?;
    let mut ticks = 0.0;
    // They are fields 16 and 17, and the first after the name is field 3.
    for field in after_name.split(' ').skip(13).take(2) {
        ticks += field.parse::<f64>()?;
    }
    Ok(ticks / TICKS_A_SECOND)
}

/// The rest is the time outside the units' steps, such as the intake, the scan, the base and writing the reports.
fn print_profile(report: &Report, seconds: f64) {
    let mut steps = Vec::new();
    let mut rest = 1000.0 * seconds;
    let mut by_probe: BTreeMap<&str, u64> = BTreeMap::new();
    let mut left_out = 0;
    for unit in &report.coverage.units {
        for run in &unit.steps {
            steps.push(format!("{} {}", run.step, run.milliseconds));
            rest -= run.milliseconds as f64;
        }
        for run in &unit.probes {
            *by_probe.entry(run.probe.as_str()).or_default() += run.milliseconds;
            left_out += run.left_out;
        }
    }
    steps.push(format!("the rest {rest:.0}"));
    println!("    {} packages; steps in ms: {}", report.components.len(), steps.join(", "));
    if !by_probe.is_empty() {
        let probes: Vec<_> = by_probe.iter().map(|(probe, milliseconds)| format!("{probe} {milliseconds}")).collect();
        println!("    probes in ms: {}; {left_out} left out", probes.join(", "));
    }
    if !report.caveats.is_empty() {
        println!("    caveats: {}", report.caveats.join("; "));
    }
}
