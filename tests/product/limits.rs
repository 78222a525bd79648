//! Each limit holds and is reported, and however a review ends, nothing is left behind.

use std::process::Child;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::processes::{Process, descendants, eventually};
use crate::support::registry::Package;
use crate::support::{BINARY, Lab, THEFT, write};

#[track_caller]
fn expect_cut_off(limit: &str, setting: &str, main: &str) {
    let lab = Lab::cargo(&[]);
    lab.file("build.rs", format!("fn main() {{ {main}; std::thread::sleep(std::time::Duration::from_secs(20)); }}"));
    lab.policy(&format!("limits.{setting}")).review_with(&["--fail-on", "never"]).expect(
        3,
        &[],
        &[&format!("hooks {limit}")],
    );
}

#[test]
fn memory_is_limited() {
    expect_cut_off("memory", "memory-mib = 300", "let _held = std::hint::black_box(vec![1u8; 400 << 20])");
}

#[test]
fn processes_are_limited() {
    expect_cut_off("processes", "processes = 100", "for _ in 0..130 { std::thread::spawn(std::thread::park); }");
}

#[test]
fn disk_is_limited() {
    expect_cut_off("disk", "disk-mib = 32", r#"assert!(std::fs::write("/tmp/big", vec![1; 40 << 20]).is_err())"#);
}

#[test]
fn a_hook_is_limited_in_time_and_hides_no_other() {
    // The sleeper survives its hook, which is not its doing.
    let lab = Lab::cargo(&[&Package::running("asleep", "sleep 20; true"), &Package::running("thief", THEFT)]);
    let review = lab.policy("limits.hook-seconds = 3\nlimits.linger-seconds = 2").review();
    review.expect(1, &["run/credential-read thief"], &["hooks time asleep"]);
}

#[test]
fn tests_that_hang_or_flood_are_a_gap_that_can_be_required() {
    let lab = Lab::cargo(&[]);
    lab.file("src/lib.rs", "#[test] fn hangs() { std::thread::sleep(std::time::Duration::from_secs(20)) }");
    lab.policy("limits.test-seconds = 2").review().expect(0, &[], &["tests time"]);
    lab.file(
        "src/lib.rs",
        r#"#[test] fn floods() { std::io::Write::write_all(&mut std::io::stdout(), &vec![b' '; 3 << 20]).unwrap() }"#,
    );
    lab.policy("limits.output-mib = 1").review_with(&["--require", "tests"]).expect(3, &[], &["tests output"]);
}

/// A review whose hook has stolen a key and gone to sleep, and the processes of its cell.
fn review_in_progress(lab: &Lab) -> (Child, Vec<Process>) {
    let mut brain = lab.command().spawn().unwrap();
    lab.await_thefts(&mut brain, 1);
    eventually(|| descendants(brain.id()).iter().any(|process| process.read("comm") == "sleep\n"));
    let cell = descendants(brain.id());
    (brain, cell)
}

#[test]
fn a_stopped_or_killed_review_leaves_nothing_behind() {
    for how in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        let lab = Lab::building(&format!("{THEFT}; trap '' INT TERM; sleep 60"));
        let (brain, cell) = review_in_progress(&lab);
        Process(brain.id()).signal(how);
        let review = lab.collect(&brain.wait_with_output().unwrap());

        eventually(|| cell.iter().all(|process| process.is_gone()));
        assert_eq!(lab.path("tmp").read_dir().unwrap().count(), 0);
        assert!(!std::fs::read_to_string("/proc/self/mounts").unwrap().contains("/workspace/app"));
        if how == Signal::SIGKILL {
            assert_eq!(lab.path("out").read_dir().unwrap().count(), 1, "only the audit log");
        } else {
            review.expect(1, &["run/credential-read -"], &["scan interrupted"]);
        }
    }
}

#[test]
fn a_missing_toolchain_is_named() {
    let lab = Lab::cargo(&[]);
    let review = lab.run(lab.command().env("PATH", lab.path("tmp")));
    assert!(review.expect(3, &[], &["fetch missing-toolchain"]).stdout.contains("rustc"));
}

#[test]
#[ignore = "needs unshare"]
fn forbidden_namespaces_come_with_the_remedy() {
    // A user without an id mapping may not make a user namespace.
    let lab = Lab::cargo(&[]);
    let review = lab.run(lab.bare_command("unshare").args(["--user", BINARY, "review", "project", "--out", "out"]));
    // No setting of the machine is to blame, so none is named.
    review.expect_refusal("If this is a Docker container, start it with `--security-opt seccomp=unconfined");
}

#[test]
#[ignore = "needs unshare"]
fn the_default_sizes_fit_a_small_machine_and_given_ones_stay() {
    let lab = Lab::cargo(&[]);
    write(&lab.path("meminfo"), "MemTotal: 3145728 kB\nMemAvailable: 2097152 kB\n");
    let sizes = || {
        let script = "mount --bind meminfo /proc/meminfo && exec \"$@\" --static-only";
        let review = lab.run(&mut lab.command_under("unshare", &["--mount", "sh", "-c", script, "sh"]));
        let request: Value = serde_json::from_str(review.file("audit.jsonl").lines().next().unwrap()).unwrap();
        ["memory-mib", "disk-mib"].map(|key| request["limits"][key].as_u64().unwrap())
    };
    assert_eq!(sizes(), [1152, 1152]);
    lab.policy("limits.memory-mib = 6144");
    assert_eq!(sizes(), [6144, 576]);
}
