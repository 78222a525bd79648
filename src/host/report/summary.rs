//! The sentences that the formats for people share.

use std::collections::HashSet;

use super::{gaps, waivers};
use crate::common::domain::{
    Backend, Boundary, CarriedOver, Conditions, Coverage, Ecosystem, Failure, Finding, Image, Level, Outcome,
    PassedOver, PlugInKind, Probe, Process, Report, ScannerRun, Step, StepRun, UnitCoverage, Untrusted, Verdict,
    counted, listed, printable,
};
use crate::common::ecosystem::{download_line, split};
use crate::common::rules::{self, RuleId};

const COMMAND_CHARACTERS: usize = 140;
const MAX_CAVEATS: usize = 8;

/// One word, and the sentence that explains it.
pub fn verdict(report: &Report) -> (&'static str, String) {
    let counts = [Level::Error, Level::Warning, Level::Note].map(|level| (report.count(level), level));
    let mut found: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(n, level)| counted(*n, level.as_str())).collect();
    for (_, level) in counts {
        if let waived @ 1.. = waivers::count(report, level) {
            found.push(counted(waived, &format!("waived {level}")));
        }
    }
    let is_lowered = |finding: &&Finding| finding.counts() && finding.rule_level == Some(Level::Error);
    let lowered = match report.findings.iter().filter(is_lowered).count() {
        0 => String::new(),
        count => format!("; the policy has lowered {}", counted(count, "error")),
    };
    let idleness = idleness(report);
    let is_only_read = matches!(idleness, Some(Idleness::StaticOnly | Idleness::NoLibrary))
        || (report.coverage.units.is_empty() && report.coverage.scan.is_some());
    let found = match (found.is_empty(), is_only_read) {
        (true, _) if report.comparison.is_some() => "no new findings".into(),
        (true, true) => "no findings in what was read".into(),
        (true, false) => "no findings in what was run".into(),
        (false, _) if report.comparison.is_some() => format!("{}, new against the base", listed(&found, found.len())),
        (false, _) => listed(&found, found.len()),
    } + &lowered;
    let (minor_gaps, caveats) = (gaps::gaps(report).minor, report.coverage.caveats());
    let but = if caveats.is_empty() { String::new() } else { format!(", but {}", listed(&caveats, MAX_CAVEATS)) };
    let word = if caveats.is_empty() { "PASS" } else { "PASS WITH GAPS" };
    match report.verdict {
        Verdict::Fail if report.is_complete() => ("FAIL", found),
        Verdict::Fail => ("FAIL", format!("{found}; the review is also incomplete")),
        Verdict::Incomplete => ("INCOMPLETE", format!("a required step did not happen; {found}")),
        Verdict::Pass if idleness == Some(Idleness::NoProject) => {
            let word = if report.coverage.auto_run_hooks > Some(0) { "NOTHING BUILT" } else { "NOTHING RUN" };
            (word, format!("no project of a supported kind was found; {found}{but}"))
        }
        Verdict::Pass if idleness == Some(Idleness::NoActionStarted) => {
            ("NOTHING RUN", format!("no Action was started; {found}{but}"))
        }
        Verdict::Pass if idleness == Some(Idleness::NoLibrary) => (
            "NOTHING RUN",
            format!(
                "the crate has no library, so review its .crate file or its repository to have it built; {found}{but}"
            ),
        ),
        Verdict::Pass if idleness == Some(Idleness::Unaffected) => {
            (word, format!("{found}{but}; the change affects no build"))
        }
        Verdict::Pass if minor_gaps.is_empty() || !caveats.is_empty() => (word, found + &but),
        Verdict::Pass => (word, format!("{found}; {}", counted(minor_gaps.len(), "minor gap"))),
    }
}

/// Why a review has built none of its target.
#[derive(Clone, Copy, PartialEq)]
pub enum Idleness {
    StaticOnly,
    Unaffected,
    NoProject,
    /// An Action's unit has nothing to install or to build, so only its steps count.
    NoActionStarted,
    /// A package is built as a dependency, and cargo passes over a dependency that has no library.
    NoLibrary,
}

pub fn idleness(report: &Report) -> Option<Idleness> {
    let Coverage { units, plug_ins, auto_run_hooks, .. } = &report.coverage;
    let has_only_actions = units.iter().all(|unit| unit.ecosystem == Ecosystem::Github);
    let has_no_packages = units.iter().all(|unit| unit.packages.is_empty());
    if is_static(report) {
        Some(Idleness::StaticOnly)
    } else if units.is_empty() {
        Some(if is_unaffected(report) { Idleness::Unaffected } else { Idleness::NoProject })
    } else if has_only_actions && plug_ins.is_empty() && *auto_run_hooks <= Some(0) {
        Some(Idleness::NoActionStarted)
    } else if has_no_packages && report.target.name.expose().starts_with("pkg:cargo/") {
        Some(Idleness::NoLibrary)
    } else {
        None
    }
}

/// Whether the report may be shown in green: it passes, with no error and no step that failed or was skipped.
pub fn is_clean(report: &Report) -> bool {
    report.verdict == Verdict::Pass
        && report.count(Level::Error) == 0
        && matches!(idleness(report), None | Some(Idleness::Unaffected))
        && report.coverage.caveats().is_empty()
}

/// Whether the target has units that the change cannot affect.
pub fn is_unaffected(report: &Report) -> bool {
    report.comparison.as_ref().is_some_and(|comparison| !comparison.unaffected.is_empty())
}

pub fn is_static(report: &Report) -> bool {
    report.coverage.scan.as_ref().is_some_and(|scan| scan.static_only)
}

/// What was done beside the units: each a label, and a sentence of ours.
pub fn agent(report: &Report) -> Vec<(&'static str, String)> {
    let hooks = report
        .coverage
        .auto_run_hooks
        .map(|count| ("auto-run", format!("{} started", counted(count as usize, "hook"))));
    let model = report.coverage.model.as_ref().map(|used| {
        let chosen = report.coverage.units.iter().flat_map(|unit| &unit.probes).filter(|run| run.by_model).count();
        let (slices, calls) = (counted(used.slices as usize, "slice"), counted(used.calls as usize, "call"));
        let cost =
            format!("{} tokens in and {} out, {}", used.input_tokens, used.output_tokens, seconds(used.milliseconds));
        ("model", format!("read {slices} of code and added {}; {calls}, {cost}", counted(chosen, "probe")))
    });
    let scanners = report.coverage.scanners.iter().map(|run| ("scanner", scanner(run)));
    hooks.into_iter().chain(plug_ins(report)).chain(model).chain(scanners).collect()
}

/// A row for each kind of plug-in that was started.
fn plug_ins(report: &Report) -> Vec<(&'static str, String)> {
    let mut rows = Vec::new();
    for kind in PlugInKind::all() {
        let started = Vec::from_iter(report.coverage.plug_ins.iter().filter(|it| it.kind == kind));
        let operations = Vec::from_iter(started.iter().flat_map(|it| &it.operations));
        let ran = operations.iter().filter(|it| it.ran).count();
        if !started.is_empty() {
            let (noun, operation) = plug_in_nouns(kind);
            let (started, all) = (counted(started.len(), noun), counted(operations.len(), operation));
            rows.push(("plug-ins", format!("{started} started; {ran} of {all} run")));
        }
    }
    rows
}

/// What a plug-in and one of its operations are called.
pub fn plug_in_nouns(kind: PlugInKind) -> (&'static str, &'static str) {
    match kind {
        PlugInKind::Action => ("Action", "step"),
        PlugInKind::McpServer => ("MCP server", "tool"),
        PlugInKind::Extension => ("extension", "step"),
    }
}

fn scanner(ScannerRun { name, outcome, results, milliseconds }: &ScannerRun) -> String {
    let results = counted(*results as usize, "result");
    match outcome {
        Outcome::Passed => format!("{name} gave {results} in {}", seconds(*milliseconds)),
        Outcome::Empty => format!("{name} had no file to read"),
        Outcome::NotRun => format!("{name} did not run"),
        Outcome::Failed(_) | Outcome::CutOff(_) | Outcome::Abandoned => {
            format!("{name} did not finish, and gave {results}")
        }
    }
}

/// Such as `Probed: 2 hooks in CI and at a later date, imports of 12 packages.`, and then what was carried over.
pub fn probes(unit: &UnitCoverage) -> Option<String> {
    let part = |(probe, head, noun, tail): (Probe, &str, &str, &str)| {
        let runs =
            unit.probes.iter().filter(|run| run.probe == probe && !run.by_model && !run.conditions.are_on_demand());
        let count = runs.map(|run| run.probed).max().filter(|count| *count > 0)?;
        Some(format!("{head}{}{tail}", counted(count as usize, noun)))
    };
    let kinds = [
        (Probe::Hooks, "", "hook", " in CI and at a later date"),
        (Probe::Import, "imports of ", "package", ""),
        (Probe::Commands, "commands of ", "package", ""),
        (Probe::Start, "", "start script", ""),
        (Probe::Calls, "exports of ", "package", ""),
        (Probe::Proofs, "attempts to prove vulnerabilities in ", "package", ""),
    ];
    let mut parts: Vec<String> = kinds.into_iter().filter_map(part).collect();
    let again = |is_it: fn(Conditions) -> bool, tail: &str| {
        let count = unit.probes.iter().filter(|run| is_it(run.conditions)).map(|run| run.probed).max()?;
        (count > 0).then(|| format!("{} {tail}", counted(count as usize, "package")))
    };
    parts.extend(again(|it| it.platform.is_some(), "as if on another platform"));
    parts.extend(again(|it| it.answered, "with requests answered"));
    let failed: Vec<String> =
        unit.probes.iter().take(1).flat_map(|run| &run.failed).map(|it| it.name.to_string()).collect();
    let failed =
        if failed.is_empty() { String::new() } else { format!(" The import of {} failed.", listed(&failed, 3)) };
    // A reader would wonder at more packages than were installed.
    let is_more = unit.probes.iter().any(|run| run.probe == Probe::Import && run.probed as usize > installed(unit));
    let counting = if is_more { " These counts include the project itself and each copy of a package." } else { "" };
    let probed = (!parts.is_empty()).then(|| format!("Probed: {}.{counting}{failed}", parts.join(", ")));
    [probed, carried_over(&unit.carried_over)].into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

/// What a unit has taken over from earlier reviews, if anything.
pub fn carried_over(CarriedOver { scanned, probed, probed_on }: &CarriedOver) -> Option<String> {
    let mut parts = Vec::new();
    if *scanned > 0 {
        parts.push(format!("the reading of {}", counted(*scanned as usize, "package")));
    }
    if let Some(day) = probed_on {
        parts.push(format!("probes of {}, which saw nothing on {day} or later", counted(probed.len(), "package")));
    }
    (!parts.is_empty()).then(|| format!("Carried over from reviews of the same files: {}.", parts.join(", and ")))
}

/// The label for a model's words, and those.
pub fn opinion(finding: &Finding) -> Option<(String, &Untrusted)> {
    let opinion = finding.opinion.as_ref()?;
    Some((
        format!("A model's words, which may be wrong or steered by the code ({} confidence)", opinion.confidence),
        &opinion.explanation,
    ))
}

/// Follows the target's name.
pub fn circumstances(report: &Report) -> String {
    let commit = report.target.commit.as_ref().map(|commit| &commit.as_str()[..12]);
    let state = match (commit, report.target.working_files) {
        (Some(commit), true) => format!("working files on commit {commit}, "),
        (Some(commit), false) => format!("commit {commit}, "),
        (None, _) => String::new(),
    };
    format!("{state}{}, {}", counted(report.target.files as usize, "file"), seconds(report.milliseconds))
}

pub fn boundary(report: &Report) -> String {
    let Boundary { backend, partly_enforced, emulated, .. } = &report.boundary;
    let partly: Vec<_> = partly_enforced.iter().map(|limit| limit.as_str()).collect();
    let cells = match (backend, emulated) {
        (_, true) => format!("{backend} cells, under emulation"),
        (Backend::Kubernetes, _) => format!("{backend} cells, isolated as containers"),
        _ => format!("{backend} cells"),
    };
    if partly.is_empty() {
        cells
    } else {
        format!("{cells}; the limit on {} is only partly enforced", listed(&partly, 6))
    }
}

/// The images, and why nothing stronger was used: each a label of ours and a text that is not.
pub fn boundary_details(report: &Report) -> Vec<(String, Untrusted)> {
    let images = report.boundary.images.iter().map(|Image { name, digest, runtime }| {
        let runtime = runtime.as_ref().map(|runtime| format!(" on {}", runtime.expose())).unwrap_or_default();
        ("image".into(), Untrusted::new(format!("{} {}{runtime}", name.expose(), digest.expose())))
    });
    let passed_over = report.boundary.passed_over.iter().map(|PassedOver { backend, reason }| {
        let what = if *backend == report.boundary.backend { "KVM" } else { backend.as_str() };
        (format!("not {what}"), reason.clone())
    });
    images.chain(passed_over).collect()
}

pub fn dependency_path(finding: &Finding) -> Option<String> {
    let names: Vec<_> = finding.dependency_path.iter().map(ToString::to_string).collect();
    (!names.is_empty()).then(|| format!("project > {}", names.join(" > ")))
}

/// The policy's lines that would let the refused downloads through.
pub fn allowances(finding: &Finding) -> impl Iterator<Item = Untrusted> {
    finding.download_prefixes.iter().map(|prefix| Untrusted::new(download_line(prefix.expose())))
}

/// What to do about a finding. It is the rule's advice, unless part of that cannot work here.
pub fn advice(finding: &Finding) -> Option<&'static str> {
    if finding.rule == RuleId::RunNetworkAttempt.as_str() && finding.download_prefixes.is_empty() {
        return Some(
            "Find out what the request is for. It is no plain download, so no policy can let it through. If it is \
            telemetry, switch that off in the package's settings, or waive the finding.",
        );
    }
    rules::find(&finding.rule).map(|rule| &*rule.fix)
}

/// A finding's file and line.
pub fn place(finding: &Finding) -> Untrusted {
    Untrusted::new(format!("{}:{}", finding.site.path.expose(), finding.site.line))
}

/// Our own sentence, if the finding's level is not its rule's.
pub fn changed_level(finding: &Finding) -> Option<String> {
    let (own, level) = (finding.rule_level?, finding.level);
    Some(format!("The policy {} this rule from {own} to {level}.", if level > own { "raises" } else { "lowers" }))
}

pub fn candidates(finding: &Finding) -> Option<String> {
    let names: Vec<_> = finding.candidates.iter().map(ToString::to_string).collect();
    (!names.is_empty()).then(|| listed(&names, 8))
}

/// A process as a short command line.
pub fn command_line(process: &Process) -> Untrusted {
    let words = [split(process.program.expose()).1].into_iter().chain(process.arguments.iter().map(Untrusted::expose));
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(COMMAND_CHARACTERS) {
        Some((end, _)) => Untrusted::new(format!("{} ...", &line[..end])),
        None => Untrusted::new(line),
    }
}

/// Such as `12 packages installed; fetch passed, hooks passed (2 run), tests failed`.
pub fn steps(unit: &UnitCoverage) -> String {
    let step = |run: &StepRun| {
        let outcome = match run.outcome {
            Outcome::Empty if run.step == Step::Tests => return Some("no tests".into()),
            Outcome::Empty => return None,
            Outcome::Passed if run.step == Step::Probes => return None,
            other => outcome(other),
        };
        let hooks = if run.hooks > 0 { format!(" ({})", counted(run.hooks as usize, "hook")) } else { String::new() };
        Some(format!("{} {outcome}{hooks}", run.step))
    };
    let steps: Vec<String> = unit.steps.iter().filter_map(step).collect();
    if steps.is_empty() {
        "not run".into()
    } else {
        format!("{} installed; {}", counted(installed(unit), "package"), steps.join(", "))
    }
}

/// npm may install one version in several places.
fn installed(unit: &UnitCoverage) -> usize {
    HashSet::<_>::from_iter(unit.packages.iter().map(|package| &package.id)).len()
}

pub fn outcome(outcome: Outcome) -> String {
    match outcome {
        Outcome::Empty => "had nothing to run".into(),
        Outcome::Passed => "passed".into(),
        Outcome::Failed(Failure::MissingDependency) => "partly done".into(),
        Outcome::Failed(Failure::MissingSystemLibrary) => "failed (missing library)".into(),
        Outcome::Failed(Failure::MissingToolchain) => "failed (missing program)".into(),
        Outcome::Failed(Failure::MissingService) => "failed (no server)".into(),
        Outcome::Failed(_) => "failed".into(),
        Outcome::CutOff(limit) => format!("cut off ({limit})"),
        Outcome::Abandoned => "stopped early".into(),
        Outcome::NotRun => "not run".into(),
    }
}

/// The last lines of foreign output that hold anything.
pub fn last_lines(text: &Untrusted, most: usize) -> Vec<Untrusted> {
    let lines: Vec<_> = text.expose().lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(most)..].iter().map(|line| Untrusted::new(line.replace('\t', "  "))).collect()
}

/// A time in RFC 3339 form, to the minute.
pub fn when(time: &str) -> String {
    time.parse::<jiff::Timestamp>().map_or_else(|_| printable(time), |time| time.strftime("%F %R UTC").to_string())
}

pub fn seconds(milliseconds: u64) -> String {
    format!("{}.{} s", milliseconds / 1000, milliseconds % 1000 / 100)
}
