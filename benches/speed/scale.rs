//! Ten times the files, packages, events and findings, and the brain's memory under them. It needs Node.

use std::path::Path;
use std::process::Command;

use serde_json::{Map, json};

use super::figures::spread;
use super::{BINARY, Cost, Result, measured, write};

type Maker = fn(&Path, usize) -> Result;

/// What grows, its usual number, and how it is reviewed.
const KINDS: [(&str, usize, Maker, &str); 5] = [
    ("files", 2000, files, "--static-only"),
    ("locked packages", 1000, locked, "--static-only"),
    ("installed packages", 100, installed, "--fail-on=never"),
    ("events", 500, events, "--no-probes"),
    ("findings in one manifest", 1000, addresses, "--static-only"),
];

pub fn run(scratch: &Path, rounds: u32) -> Result {
    // The usual limit would cut the events off.
    write(&scratch.join("policy.toml"), "version = 1\nlimits.events = 1000000\n")?;
    for (name, usual, make, flag) in KINDS {
        let [small, large] = [usual, 10 * usual].map(|count| (scratch.join(format!("{name} {count}")), count));
        [&small, &large].iter().try_for_each(|(folder, count)| make(folder, *count))?;
        let pair = |_| Ok([review(scratch, &small.0, flag)?, review(scratch, &large.0, flag)?]);
        let pairs = (0..rounds).map(pair).collect::<Result<Vec<_>>>()?;
        println!("{} {name} / {usual}: {}", large.1, spread(pairs.iter().map(|[small, large]| large.0 / small.0)));
        println!("  in s: {}", spread(pairs.iter().map(|[_, large]| large.0)));
        println!("  the brain in MiB: {}", spread(pairs.iter().map(|[_, large]| large.1)));
    }
    Ok(())
}

/// Its seconds, and the most memory that the brain held, in MiB.
fn review(scratch: &Path, target: &Path, flag: &str) -> Result<(f64, f64)> {
    let mut command = Command::new(BINARY);
    command.arg("review").arg(target).args([flag, "-q", "--out=out", "--policy=policy.toml", "--backend=namespace"]);
    match measured(command.arg("--registries-only").current_dir(scratch))? {
        Cost { has_passed: true, seconds, mib, .. } => Ok((seconds, mib)),
        _ => Err(format!("the review of {} did not pass", target.display()).into()),
    }
}

/// Each has what the prefilter looks for, and so is parsed.
fn files(folder: &Path, count: usize) -> Result {
    let text = "const { execSync } = require('child_process');\nexports.run = (name) => execSync(process.env[name]);\n";
    (0..count).try_for_each(|at| write(&folder.join(format!("src/{}/{at}.js", at / 50)), text.repeat(10)))
}

fn locked(folder: &Path, count: usize) -> Result {
    let entry = |at: usize| {
        let needs =
            Map::from_iter((2 * at + 1..count.min(2 * at + 3)).map(|next| (format!("sample-{next}"), "1".into())));
        (format!("node_modules/sample-{at}"), json!({ "version": "1.0.0", "dependencies": needs }))
    };
    let manifest = json!({ "dependencies": { "sample-0": "1" } });
    let packages = Map::from_iter((0..count).map(entry).chain([(String::new(), manifest.clone())]));
    write(&folder.join("package-lock.json"), format!("{:#}", json!({ "lockfileVersion": 3, "packages": packages })))?;
    write(&folder.join("package.json"), manifest.to_string())
}

/// Each dependency is asked for by an address of its own, which is a finding.
fn addresses(folder: &Path, count: usize) -> Result {
    let entry = |at: usize| (format!("sample-{at}"), format!("https://files.invalid/sample-{at}.tgz").into());
    let needs = Map::from_iter((0..count).map(entry));
    write(&folder.join("package.json"), format!("{:#}", json!({ "dependencies": needs })))
}

fn installed(folder: &Path, count: usize) -> Result {
    for at in 0..count {
        let manifest = json!({ "name": format!("sample-{at}"), "version": "1.0.0" });
        write(&folder.join(format!("vendor/{at}/package.json")), manifest.to_string())?;
        write(&folder.join(format!("vendor/{at}/index.js")), "exports.twice = (x) => x + x;\n")?;
    }
    let needs = Map::from_iter((0..count).map(|at| (format!("sample-{at}"), format!("file:vendor/{at}").into())));
    write(&folder.join("package.json"), format!("{:#}", json!({ "dependencies": needs })))
}

/// Each name is in another domain, and so is a finding of its own.
fn events(folder: &Path, count: usize) -> Result {
    let script = format!(
        "(async () => {{ for (let at = 0; at < {count}; at++) await require('dns').promises.resolve4(`host${{at}}.test`) }})()"
    );
    write(&folder.join("hook.js"), script)?;
    write(&folder.join("package.json"), json!({ "scripts": { "postinstall": "node hook.js" } }).to_string())
}
