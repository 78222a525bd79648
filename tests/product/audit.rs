//! `fumehood audit`, and the output folder that it checks.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::publishing::{publish, review, reviewed};
use crate::support::github::{Fault, Github, WRITER};
use crate::support::registry::Package;
use crate::support::server::Reply;
use crate::support::{BINARY, Lab, Review, THEFT, write};

const TOP: &str = env!("CARGO_MANIFEST_DIR");
const OUTPUTS: [&str; 4] = ["report.html", "report.json", "report.sarif", "sbom.cdx.json"];

/// The text of each file in the output folder, by its name.
type Files = BTreeMap<String, String>;

fn audit(lab: &Lab) -> Review {
    lab.run(lab.bare_command(BINARY).args(["audit", "out"]))
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(ring::digest::digest(&ring::digest::SHA256, bytes.as_ref()).as_ref())
}

fn read_files(folder: &Path) -> Files {
    let read =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
    fs::read_dir(folder).unwrap().map(Result::unwrap).map(read).collect()
}

fn write_files(lab: &Lab, files: &Files) {
    let _ = fs::remove_dir_all(lab.path("out"));
    for (name, text) in files {
        write(&lab.path("out").join(name), text);
    }
}

fn entries(files: &Files) -> Vec<Value> {
    files["audit.jsonl"].lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Puts these lines in the log's place, and has the report name the last of them as its head.
fn with_log(files: &Files, lines: &[&str]) -> Files {
    let old_head = sha256(files["audit.jsonl"].lines().last().unwrap());
    let report = files["report.json"].replace(&old_head, &sha256(lines.last().unwrap()));
    let mut files = files.clone();
    files.insert("audit.jsonl".into(), lines.join("\n") + "\n");
    files.insert("report.json".into(), report);
    files
}

/// Changes the report of a review that has just ended, and makes a log to match, as whoever writes the folder can.
pub fn forge(lab: &Lab, change: impl FnOnce(&mut Value)) {
    let mut files = read_files(&lab.path("out"));
    let mut report: Value = serde_json::from_str(&files["report.json"]).unwrap();
    change(&mut report);
    report["audit_head"] = "THE HEAD".into();
    let text = report.to_string();
    let (before, after) = text.split_once("THE HEAD").unwrap();

    let at = entries(&files).iter().position(|entry| entry["kind"] == "verdict").unwrap();
    let mut verdict = entries(&files).swap_remove(at);
    verdict["findings"] = report["findings"].as_array().unwrap().len().into();
    verdict["gaps"] = report["coverage"]["gaps"].as_array().unwrap().len().into();
    verdict["outputs"]["report.json"] = json!({ "sha256": sha256([before, after].concat()), "head_at": before.len() });
    verdict["outputs"]["report.html"] = json!({ "sha256": sha256(&files["report.html"]) });
    let earlier: String = files["audit.jsonl"].split_inclusive('\n').take(at).collect();
    files.insert("audit.jsonl".into(), format!("{earlier}{verdict}\n"));
    files.insert("report.json".into(), [before, &sha256(verdict.to_string()), after].concat());
    write_files(lab, &files);
}

/// `audit` must name the damage, and no command may act on the folder or change it.
#[track_caller]
fn expect_refused(lab: &Lab, github: &Github, files: &Files, words: &str) {
    write_files(lab, files);
    let told = audit(lab);
    let conclusion = told.stdout.lines().last().unwrap_or_default();
    assert!(told.code == 1 && conclusion.starts_with("DAMAGED: ") && conclusion.contains(words), "{conclusion}");

    let requests = github.server.requests().len();
    let approve = ["approve", &"a".repeat(64), "--report=out", "--reason=ours"];
    for refused in [
        publish(lab, github, WRITER, &[], 2),
        publish(lab, github, WRITER, &["--dry-run"], 2),
        lab.run(lab.bare_command(BINARY).args(approve)),
    ] {
        assert!(refused.code == 2 && refused.stderr.contains(words), "{}", refused.stderr);
    }
    assert!(github.server.requests().len() == requests && read_files(&lab.path("out")) == *files);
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
        "The verdict is fail, with 1 finding and 2 gaps",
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

#[test]
fn the_log_has_the_digests_of_the_policy_the_rules_and_each_output() {
    let lab = Lab::new();
    let review = lab.file("README", "").policy("fail-on = 'note'").scan();
    let files = read_files(&review.out);
    let (log, head) = (entries(&files), review.report["audit_head"].as_str().unwrap());
    assert_eq!(log[0]["policy_sha256"], sha256(fs::read(lab.path("policy.toml")).unwrap()));

    let recipe = format!("cd '{TOP}/rules' && find * -type f | LC_ALL=C sort | xargs sha256sum | sha256sum");
    let printed = lab.run(lab.bare_command("sh").args(["-c", &recipe])).stdout;
    assert_eq!(log[0]["rules_sha256"], printed[..64]);

    assert!(files["report.html"].contains(head));
    for name in OUTPUTS {
        assert_eq!(log.last().unwrap()["outputs"][name]["sha256"], sha256(files[name].replace(head, "")), "{name}");
    }
}

#[test]
fn an_edited_missing_or_swapped_output_is_noticed_and_refused() {
    let (lab, github) = reviewed(1);
    let other = read_files(&lab.path("out"));
    review(&lab);
    publish(&lab, &github, WRITER, &[], 0);
    let whole = read_files(&lab.path("out"));
    let with = |name: &str, text: String| {
        let mut files = whole.clone();
        assert_ne!(files.insert(name.into(), text.clone()), Some(text));
        files
    };
    for name in OUTPUTS {
        let changed = format!("{name} is not the file that the review wrote");
        expect_refused(&lab, &github, &with(name, whole[name].clone() + " "), &changed);
        let swapped = if name == "report.json" { "of another review" } else { &changed };
        expect_refused(&lab, &github, &with(name, other[name].clone()), swapped);
        let mut without = whole.clone();
        without.remove(name);
        expect_refused(&lab, &github, &without, name);
    }
    for (old, new) in [("/project", "/another"), ("setup0.sh", "setup9.sh")] {
        let edited = with("report.json", whole["report.json"].replace(old, new));
        expect_refused(&lab, &github, &edited, "report.json is not the file");
    }
    write_files(&lab, &whole);
    assert_eq!(audit(&lab).code, 0);
}

#[test]
fn no_cut_edit_or_addition_makes_a_folder_pass_as_unbound() {
    let (lab, github) = reviewed(1);
    let whole = read_files(&lab.path("out"));
    let lines: Vec<&str> = whole["audit.jsonl"].lines().collect();
    let last = lines.len() - 1;
    for length in 1..=last {
        expect_refused(&lab, &github, &with_log(&whole, &lines[..length]), "gives no verdict");
    }
    for (at, field, words) in [(0, "rules_sha256", "does not follow"), (last, "outputs", "lacks the digest")] {
        let mut entry = entries(&whole).swap_remove(at);
        entry.as_object_mut().unwrap().remove(field).unwrap();
        let (text, mut edited) = (entry.to_string(), lines.clone());
        edited[at] = &text;
        expect_refused(&lab, &github, &with_log(&whole, &edited), words);
    }
    let mut second = entries(&whole).swap_remove(last);
    second["sequence"] = lines.len().into();
    second["previous"] = sha256(lines[last]).into();
    expect_refused(&lab, &github, &with_log(&whole, &[&lines[..], &[&second.to_string()]].concat()), "second verdict");
}

#[test]
fn a_folder_of_the_first_release_opens_and_is_called_unbound() {
    let lab = Lab::new();
    let github = Github::host(lab.file("README", ""));
    write_files(&lab, &read_files(&Path::new(TOP).join("tests/product/stored/unbound")));
    let told = audit(&lab);
    assert!(told.code == 0 && told.stdout.contains("\nUNBOUND: 4 entries"), "{}", told.stdout);

    let approve =
        |what: &str| lab.run(lab.bare_command(BINARY).args(["approve", what, "--report=out", "--reason=ours"]));
    let preview = approve(told.report["findings"][0]["id"].as_str().unwrap());
    assert_eq!(approve(&preview.stderr.split_once("fumehood approve ").unwrap().1[..64]).code, 0);
    assert!(audit(&lab).stdout.contains("\nUNBOUND: 5 entries"));

    let mut pull = github.state().pull();
    pull["head"]["sha"] = told.report["target"]["commit"].clone();
    let reply = Reply::ok(pull.to_string());
    github.state().faults = vec![Fault { request: ("GET", "/pulls/7"), reply, takes_effect: false }];
    assert!(publish(&lab, &github, WRITER, &["--to=comment"], 0).stderr.contains("the review in out is unbound"));
    assert!(github.said()[0].contains("ours") && audit(&lab).stdout.contains("\nUNBOUND: 7 entries"));
}

#[test]
fn a_later_review_says_that_it_replaces_an_earlier_one() {
    let lab = Lab::new();
    let first = lab.file("README", "").scan();
    assert!(!first.stderr.contains("replacing"));
    let second = lab.scan();
    assert!(second.code == 0 && second.stderr.contains("replacing the earlier review in out"), "{}", second.stderr);
    assert_eq!(entries(&read_files(&second.out))[0]["replaces"], first.report["audit_head"]);
    lab.review_with(&["--registry=none"]).expect_refusal("replacing the earlier review in out");
}

#[test]
fn a_folder_that_is_in_use_is_left_alone() {
    let lab = Lab::building(&format!("{THEFT}; sleep 600"));
    let mut running = lab.command().spawn().unwrap();
    lab.await_thefts(&mut running, 1);
    // A review whose own settings are wrong must not clear the folder either.
    let refused = [lab.scan(), lab.review_with(&["--registry=none"]), lab.review_with(&["--policy=none"])];
    let id = nix::unistd::Pid::from_raw(running.id().cast_signed());
    nix::sys::signal::kill(id, nix::sys::signal::SIGTERM).unwrap();
    assert_eq!(running.wait_with_output().unwrap().status.code(), Some(1));
    for second in refused {
        second.expect_refusal("another review is using the output folder out");
    }
    assert_eq!(audit(&lab).code, 0);

    let held_as_by_publish = fs::File::open(lab.path("out/audit.jsonl")).unwrap();
    held_as_by_publish.lock().unwrap();
    assert!(lab.scan().stderr.contains("`publish` or `approve` is using the output folder"));
    held_as_by_publish.unlock().unwrap();
    assert_eq!(audit(&lab).code, 0);
}
