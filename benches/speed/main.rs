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
mod figures;
mod fleet;
mod hook;
mod large;
mod maven;
mod npm;
mod profile;
mod project;
mod python;
mod scale;
mod scan;
mod start;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
/// It gets a scratch folder and the number of rounds.
type Part = fn(&Path, u32) -> Result;

const BINARY: &str = env!("CARGO_BIN_EXE_fumehood");
/// The unit of the processor times in `/proc`.
const TICKS_A_SECOND: f64 = 100.0;
const PARTS: [(&str, Part); 10] = [
    ("cargo", cargo::run),
    ("fleet", fleet::run),
    ("hook", hook::run),
    ("large", large::run),
    ("maven", maven::run),
    ("npm", npm::run),
    ("python", python::run),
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

/// As [`in_turn`], for baselines and for reviews that must keep their order among themselves.
fn pair_in_turn<B, R>(
    round: u32,
    baselines: impl Fn() -> Result<B>,
    reviews: impl Fn() -> Result<R>,
) -> Result<(B, R)> {
    if round.is_multiple_of(2) {
        Ok((baselines()?, reviews()?))
    } else {
        let reviewed = reviews()?;
        Ok((baselines()?, reviewed))
    }
}

fn write(path: &Path, text: impl AsRef<[u8]>) -> Result {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    Ok(std::fs::write(path, text)?)
}
