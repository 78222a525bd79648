//! Each limit holds and is reported, and however a review ends, nothing is left behind.

use std::process::Child;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::registry::Package;
use crate::support::{BINARY, Lab, THEFT};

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
    let lab = Lab::cargo(&[&Package::running("asleep", "exec sleep 20"), &Package::running("thief", THEFT)]);
    let review = lab.policy("limits.hook-seconds = 3\nlimits.linger-seconds = 1").review();
    assert_eq!(review.gaps(), ["hooks time asleep"]);
    assert!(review.findings().contains(&"run/credential-read thief".into()));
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

/// The processes under `top`, by their own account of their parents.
fn descendants(top: u32) -> Vec<(u32, String)> {
    let read = |entry: std::fs::DirEntry| {
        let (id, stat) = (
            entry.file_name().to_str()?.parse::<u32>().ok()?,
            std::fs::read_to_string(entry.path().join("stat")).ok()?,
        );
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        Some((id, rest.split(' ').nth(1)?.parse::<u32>().ok()?, name.to_owned()))
    };
    let all: Vec<_> = std::fs::read_dir("/proc").unwrap().flatten().filter_map(read).collect();
    let mut found = vec![(top, String::new())];
    for at in 0.. {
        let Some(&(parent, _)) = found.get(at) else { break };
        found.extend(all.iter().filter(|process| process.1 == parent).map(|(id, _, name)| (*id, name.clone())));
    }
    found.split_off(1)
}

fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A review whose hook has stolen a key and gone to sleep, and the processes of its cell.
fn review_in_progress(lab: &Lab) -> (Child, Vec<(u32, String)>) {
    let brain = lab.command().spawn().unwrap();
    let cell = eventually(|| Some(descendants(brain.id())).filter(|all| all.iter().any(|(_, name)| name == "sleep")));
    eventually(|| std::fs::read_to_string(lab.path("out/audit.jsonl")).unwrap().contains("decoy-read").then_some(()));
    (brain, cell)
}

fn signal(process: u32, signal: Signal) {
    kill(Pid::from_raw(process.cast_signed()), signal).unwrap();
}

#[test]
fn a_stopped_or_killed_review_leaves_nothing_behind() {
    for how in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        let lab = Lab::building(&format!("{THEFT}; trap '' INT TERM; sleep 60"));
        let (brain, cell) = review_in_progress(&lab);
        signal(brain.id(), how);
        let review = lab.collect(&brain.wait_with_output().unwrap());

        let is_gone =
            |id: u32| std::fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |stat| stat.contains(") Z "));
        eventually(|| cell.iter().all(|(id, _)| is_gone(*id)).then_some(()));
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
fn a_lost_cell_keeps_its_findings_and_is_never_clean() {
    let lab = Lab::building(&format!("{THEFT}; sleep 60"));
    let (brain, cell) = review_in_progress(lab.policy("fail-on = \"never\""));
    signal(cell[1].0, Signal::SIGKILL);
    lab.collect(&brain.wait_with_output().unwrap()).expect(3, &["run/credential-read -"], &["hooks cell-lost"]);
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
    review.expect_refusal("sysctl -w kernel.apparmor_restrict_unprivileged_userns=0");
}
