//! What a static review costs against GuardDog, on the same unpacked packages in the same run.
//!
//! `GUARDDOG` names its program, and `PACKAGES` a folder with one folder for each package, named `cargo-*`, `npm-*` or `pypi-*`.

use std::path::Path;
use std::process::Command;

use super::figures::{Target, median, print_row, spread};
use super::{BINARY, Result};

/// Seconds on the clock, seconds of processor time, and the MiB of the largest process.
type Cost = [f64; 3];

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let named = |name| std::env::var(name).map_err(|_| "set GUARDDOG to its program, and PACKAGES to a folder");
    let (guarddog, packages) = (&named("GUARDDOG")?, &named("PACKAGES")?);
    let mut folders = Path::new(packages).read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    folders.sort();
    let mut costs = Vec::new();
    for folder in folders {
        let (name, path) = (folder.file_name().unwrap_or_default().to_string_lossy(), folder.to_string_lossy());
        let ecosystem = name.split('-').next().unwrap_or_default().replace("cargo", "crates");
        let theirs = ["unshare", "--net", guarddog, &ecosystem, "scan", &path];
        let out = format!("--out={}", scratch.display());
        let ours = [BINARY, "review", &path, &out, "--static-only", "--advisories=off", "--backend=namespace"];
        let pairs = (0..rounds).map(|_| Ok([measure(&ours)?, measure(&theirs)?])).collect::<Result<Vec<_>>>()?;
        let [ours, theirs] = [0, 1].map(|side| [0, 1, 2].map(|kind| median(pairs.iter().map(|pair| pair[side][kind]))));
        println!("{name:40} fumehood {ours:7.3?}  GuardDog {theirs:7.3?}");
        costs.push([ours, theirs]);
    }
    for (kind, (title, target)) in
        [("clock", Target::AtLeast(15.0)), ("processor", Target::None)].into_iter().enumerate()
    {
        let [ours, theirs] = [0, 1].map(|side| costs.iter().map(|pair| pair[side][kind]).sum::<f64>());
        print_row(&format!("{title} time, GuardDog / fumehood"), target, costs.iter().map(|[a, b]| b[kind] / a[kind]));
        println!("  in all: {theirs:.2} s / {ours:.2} s = {:.1}", theirs / ours);
    }
    println!("fumehood's largest process in MiB: {}", spread(costs.iter().map(|[ours, _]| ours[2])));
    Ok(())
}

/// The shell's `time` has finer times than GNU time, which knows the memory.
fn measure(command: &[&str]) -> Result<Cost> {
    let script = r#"TIMEFORMAT='%R %U %S'; time /usr/bin/time --format=%M "$@" >/dev/null"#;
    let output = Command::new("bash").args(["-c", script, "bash"]).args(command).output()?;
    let words = String::from_utf8_lossy(&output.stderr);
    let figures = words.split_whitespace().rev().take(4).map(str::parse).collect::<std::result::Result<Vec<f64>, _>>();
    match figures.as_deref() {
        Ok(&[system, user, clock, kib]) if output.status.success() => Ok([clock, user + system, kib / 1024.0]),
        _ => Err(format!("{command:?} failed: {words}").into()),
    }
}
