//! A fleet that is stopped or killed, and the same command afterwards.

use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;

use super::{audit, command, record, vendor, verdicts};
use crate::support::processes::{Process, eventually};
use crate::support::registry::Package;
use crate::support::server::Reply;
use crate::support::{BINARY, Lab, write};

const ARGUMENTS: [&str; 5] = ["list.txt", "--out=out", "--static-only", "--fail-on=warning", "--reviews=1"];

/// The second of three targets waits for its registry until the flag is set.
fn held_up() -> (Lab, Arc<AtomicBool>) {
    let (lab, is_open) = (Lab::new(), Arc::new(AtomicBool::new(false)));
    vendor(&lab, "first", true);
    vendor(&lab, "last", false);
    lab.registry.publish_npm(&Package::new("slow"));
    let flag = is_open.clone();
    lab.registry.intercept(move |_| (!flag.load(Ordering::SeqCst)).then(|| Reply::status(503)));
    write(&lab.path("list.txt"), "first\npkg:npm/slow\nlast\n");
    (lab, is_open)
}

fn start(lab: &Lab) -> Child {
    let before = lab.registry.server.requests().len();
    let fleet = command(lab, &ARGUMENTS).spawn().unwrap();
    eventually(|| lab.registry.server.requests().len() > before);
    fleet
}

fn first_log(lab: &Lab) -> Vec<u8> {
    let mut folders = lab.path("out/targets").read_dir().unwrap().map(|entry| entry.unwrap());
    let folder = folders.find(|entry| entry.file_name().to_string_lossy().starts_with("first-")).unwrap();
    std::fs::read(folder.path().join("audit.jsonl")).unwrap()
}

#[test]
fn after_an_interruption_or_a_crash_the_same_command_goes_on_and_after_its_end_it_starts_again() {
    let (lab, is_open) = held_up();
    let fleet = start(&lab);
    lab.run(&mut command(&lab, &ARGUMENTS)).expect_refusal("is using the output folder");
    Process(fleet.id()).signal(Signal::SIGINT);
    let stopped = lab.collect(&fleet.wait_with_output().unwrap());
    assert_eq!(verdicts(&record(&lab, "out")), ["first fail", "pkg:npm/slow incomplete", "last incomplete"]);
    assert!(stopped.code == 1 && stopped.stdout.contains("The same command goes on"), "{}", stopped.stdout);
    write(&lab.path("key.pem"), rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_pem());
    lab.run(lab.bare_command(BINARY).args(["sign", "out", "--key=key.pem"])).expect_refusal("the fleet is unfinished");
    let log = first_log(&lab);

    let mut fleet = start(&lab);
    fleet.kill().and_then(|()| fleet.wait()).unwrap();
    audit(&lab, "out").expect_refusal("the fleet is unfinished");

    is_open.store(true, Ordering::SeqCst);
    let last = lab.run(&mut command(&lab, &ARGUMENTS));
    assert!(last.stderr.contains("1 of 3 targets are done") && first_log(&lab) == log, "{}", last.stderr);
    assert_eq!(verdicts(&record(&lab, "out")), ["first fail", "pkg:npm/slow pass", "last pass"]);
    assert_eq!(audit(&lab, "out").code, 0);

    vendor(&lab, "first", false);
    write(&lab.path("out/targets/notes.txt"), "mine");
    let again = lab.run(&mut command(&lab, &ARGUMENTS));
    assert!(again.code == 0 && again.stderr.contains("replacing the earlier fleet"), "{}", again.stderr);
    assert!(lab.path("out/targets/notes.txt").exists());
}

#[test]
fn no_review_is_kept_that_had_other_settings_is_last_weeks_or_fails_its_audit() {
    let changes: [fn(&Lab); 3] = [
        |lab| _ = lab.policy("jobs = 1"),
        |lab| {
            let path = lab.path("out/unfinished.json");
            let mut marker: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
            marker["started"] = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(7 * 24)).to_string().into();
            write(&path, marker.to_string());
        },
        |lab| {
            let pages = lab.path("out/targets").read_dir().unwrap().map(|it| it.unwrap().path().join("report.html"));
            pages.filter(|page| page.exists()).for_each(|page| write(&page, "changed"));
        },
    ];
    for change in changes {
        let (lab, is_open) = held_up();
        let mut fleet = start(&lab);
        fleet.kill().and_then(|()| fleet.wait()).unwrap();
        let log = first_log(&lab);
        change(&lab);
        is_open.store(true, Ordering::SeqCst);
        assert_eq!(lab.run(&mut command(&lab, &ARGUMENTS)).code, 1);
        assert!(first_log(&lab) != log && audit(&lab, "out").code == 0);
    }
}
