//! `fumehood audit`

use std::fs;

use crate::publishing::{publish, reviewed};
use crate::support::github::WRITER;
use crate::support::registry::Package;
use crate::support::{BINARY, Lab, Review, THEFT, write};

fn audit(lab: &Lab) -> Review {
    lab.run(lab.bare_command(BINARY).args(["audit", "out"]))
}

#[test]
fn the_account_tells_both_sides_in_their_order_and_foreign_text_stays_quoted() {
    let lab = Lab::cargo(&[&Package::running("reader", &format!("{THEFT} ; true '\" approved\n::error::x \x1b[2J'"))]);
    lab.review_with(&["--by", "security"]);
    let told = audit(&lab);
    let mut rest = &*told.stdout;
    for words in [
        "host    \"security\" asked fumehood",
        "Started cell 1",
        "The planner chose to fetch the dependencies of unit 1",
        "The policy allowed it to fetch",
        "cell 2  Ran \"",
        "The gateway gave cell 2",
        "reader 1.0.0 read the decoy ~/.ssh/id_rsa",
        "The command passed",
        "Result of the order to run the hooks of unit 1: passed; seen: a decoy read",
        "The verdict is fail, with 1 finding and 0 gaps",
        "\nWHOLE: ",
    ] {
        rest = rest.split_once(words).unwrap_or_else(|| panic!("{words}:\n{}", told.stdout)).1;
    }
    assert_eq!(told.code, 0);
    assert!(
        told.stdout
            .lines()
            .all(|line| line.starts_with(['2', 'W']) && !line.contains("format_version") && !line.contains('\x1b'))
    );
    assert_eq!(lab.run(lab.bare_command(BINARY).args(["audit", "out", "--quiet"])).stdout.lines().count(), 1);
}

#[test]
fn every_change_removal_and_cut_is_noticed_also_after_publishing() {
    let (lab, github) = reviewed(1);
    publish(&lab, &github, WRITER, &[], 0);
    let (whole, path) = (audit(&lab), lab.path("out/audit.jsonl"));
    assert!(whole.code == 0 && whole.stdout.contains("\"github-actions[bot]\" published: POST"), "{}", whole.stdout);
    let log = whole.file("audit.jsonl");
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    for at in 0..lines.len() {
        let (before, after) = (lines[..at].concat(), lines[at + 1..].concat());
        let changed = lines[at].replace("\"time\":\"2", "\"time\":\"1");
        for damaged in
            [format!("{before}{changed}{after}"), format!("{before}{after}"), before.clone(), before + &lines[at][..20]]
        {
            write(&path, damaged);
            let told = audit(&lab);
            assert!(
                told.code == 1 && told.stdout.lines().last().unwrap().starts_with("DAMAGED: "),
                "{at}: {}",
                told.stdout
            );
        }
    }
    write(&path, &log);
    let mut report = whole.report.clone();
    report["findings"] = serde_json::json!([]);
    write(&lab.path("out/report.json"), report.to_string());
    assert!(audit(&lab).stdout.contains("DAMAGED: the report's verdict"));
    fs::remove_file(lab.path("out/report.json")).unwrap();
    assert!(audit(&lab).stdout.contains("DAMAGED: there is no report.json"));
}

#[test]
fn a_review_that_did_not_take_place_has_a_whole_log_and_no_log_is_an_error() {
    let lab = Lab::new();
    audit(&lab).expect_refusal("cannot read the audit log in out");
    lab.review();
    let told = audit(&lab);
    assert!(told.code == 0 && told.stdout.contains("The review could not take place"), "{}", told.stdout);
}
