//! Each figure of docs/measurements.md that is a ratio to a baseline in the same run.
//!
//! ```sh
//! cargo bench --bench speed [-- PART... ROUNDS]
//! ```
#![allow(
    clippy::print_stdout,
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "it runs the baselines, and prints figures"
)]

mod cargo;
mod fleet;
mod hook;
mod npm;
mod scale;
mod scan;
mod start;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fumehood::{Backend, Report, Request};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
/// It gets a scratch folder and the number of rounds.
type Part = fn(&Path, u32) -> Result;

const BINARY: &str = env!("CARGO_BIN_EXE_fumehood");
const PARTS: [(&str, Part); 7] = [
    ("cargo", cargo::run),
    ("fleet", fleet::run),
    ("hook", hook::run),
    ("npm", npm::run),
    ("scale", scale::run),
    ("scan", scan::run),
    ("start", start::run),
];

fn main() -> Result {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let (numbers, names): (Vec<_>, Vec<_>) = words.iter().partition(|word| word.parse::<u32>().is_ok());
    if let Some(unknown) = names.iter().find(|name| !PARTS.iter().any(|(known, _)| known == *name)) {
        return Err(format!("{unknown} is none of {:?}", PARTS.map(|(name, _)| name)).into());
    }
    let (rounds, mut failed) = (numbers.first().map_or(Ok(5), |number| number.parse())?, Vec::new());
    for (name, part) in PARTS.into_iter().filter(|(name, _)| names.is_empty() || names.iter().any(|it| it == name)) {
        println!("== {name}");
        // A cell's disk is memory, so the baseline's is too.
        if let Err(error) = part(tempfile::tempdir_in("/dev/shm")?.path(), rounds) {
            println!("not measured: {error}");
            failed.push(name);
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("{failed:?} could not be measured").into()) }
}

/// A default review of `project` in a scratch folder.
fn request(scratch: &Path) -> Request {
    let request = Request::new(scratch.join("project").to_string_lossy()).hands(BINARY).out(scratch.join("out"));
    request.backend(Backend::Namespace).registries_only(true)
}

/// Its seconds, and the report, which must be complete.
fn reviewed(request: Request) -> Result<(f64, Report)> {
    let began = Instant::now();
    let report = fumehood::review(request)?;
    report.is_complete().then(|| (began.elapsed().as_secs_f64(), report)).ok_or("the review was incomplete".into())
}

/// Where the time of a review's first unit went.
fn profile(report: &Report) -> String {
    let steps = report.coverage.units.iter().take(1).flat_map(|unit| &unit.steps);
    steps.map(|run| format!("{} {} ms", run.step, run.milliseconds)).collect::<Vec<_>>().join(", ")
}

/// Its seconds, and what it printed.
fn timed(command: &mut Command) -> Result<(f64, String)> {
    let began = Instant::now();
    let output = command.output().map_err(|error| format!("{:?}: {error}", command.get_program()))?;
    match output.status.success() {
        true => Ok((began.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stdout).into_owned())),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}

/// What a run of fumehood took. The processor time and the memory are the brain's own, without its cells.
struct Cost {
    seconds: f64,
    processor_seconds: f64,
    mib: f64,
    has_passed: bool,
}

fn measured(command: &mut Command) -> Result<Cost> {
    const TICKS_A_SECOND: f64 = 100.0;
    let (began, mut brain) = (Instant::now(), command.stdout(Stdio::null()).spawn()?);
    let (folder, mut kib) = (Path::new("/proc").join(brain.id().to_string()), 0.0);
    loop {
        let [status, stat] =
            ["status", "stat"].map(|name| std::fs::read_to_string(folder.join(name)).unwrap_or_default());
        let peak = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        kib = peak.unwrap_or(kib);
        if let Some(ending) = brain.try_wait()? {
            let ticks: f64 = stat.split(' ').skip(13).take(2).flat_map(str::parse::<f64>).sum();
            let (seconds, has_passed) = (began.elapsed().as_secs_f64(), ending.success());
            return Ok(Cost { seconds, processor_seconds: ticks / TICKS_A_SECOND, mib: kib / 1024.0, has_passed });
        }
        // A long run is looked at less often, since that takes time from it.
        std::thread::sleep((began.elapsed() / 500).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// Each one's seconds. The order turns with the round, so that a machine that drifts favours none.
fn in_turn<const N: usize>(round: u32, work: [&dyn Fn() -> Result<f64>; N]) -> Result<[f64; N]> {
    let mut seconds = [0.0; N];
    for at in (0..N).map(|step| if round.is_multiple_of(2) { step } else { N - 1 - step }) {
        seconds[at] = work[at]()?;
    }
    Ok(seconds)
}

fn write(path: &Path, text: impl AsRef<[u8]>) -> Result {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    Ok(std::fs::write(path, text)?)
}

fn spread(values: impl IntoIterator<Item = f64>) -> String {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    match values[..] {
        [least, .., most] => {
            format!("median {:.3}, from {least:.3} to {most:.3}, of {}", values[values.len() / 2], values.len())
        }
        _ => format!("{values:.3?}"),
    }
}
