//! Accepting findings and allowing high-risk actions: on the command line, at a terminal, and in comments.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use crate::publishing::{publish, review, reviewed};
use crate::support::github::{Github, WRITER};
use crate::support::{BINARY, Lab, Review, git, write};

const FILE: &str = "home/.local/share/fumehood/approvals.toml";

fn approve(lab: &Lab, what: &str) -> Command {
    let mut command = lab.bare_command(BINARY);
    command.args(["approve", what, "--reason", "It is \"ours\"."]);
    command
}

fn offered(refused: &Review) -> &str {
    let rest = refused.stderr.split_once("fumehood approve ").unwrap_or_else(|| panic!("{}", refused.stderr)).1;
    &rest[..64]
}

/// Gives the command that a refusal ends with.
pub fn follow(lab: &Lab, refused: &Review) {
    assert_eq!(lab.run(&mut approve(lab, offered(refused))).code, 0);
}

/// Returns the exit code.
fn at_terminal(command: &mut Command, answer: &str) -> i32 {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut keyboard = File::from(terminal.master);
    keyboard.write_all(answer.as_bytes()).unwrap();
    let mut screen = keyboard.try_clone().unwrap();
    std::thread::spawn(move || std::io::copy(&mut screen, &mut std::io::sink()));
    command.stdin(terminal.slave.try_clone().unwrap()).stderr(terminal.slave).output().unwrap().status.code().unwrap()
}

#[test]
fn an_approval_holds_for_one_finding_artifact_and_commit_until_its_day() {
    let (lab, github) = reviewed(1);
    let id = review(&lab).report["findings"][0]["id"].as_str().unwrap().to_owned();
    let refused = lab.run(approve(&lab, &id).arg("--report=out"));
    assert!(
        refused.code == 2 && refused.stderr.contains("setup0.sh:1") && !lab.path(FILE).exists(),
        "{}",
        refused.stderr
    );

    assert!(lab.run(approve(&lab, &"a".repeat(64)).arg("--report=out")).stderr.contains("accepts none of"));

    write(&lab.path(FILE), "# kept\nversion = 1");
    let done = lab.run(approve(&lab, offered(&refused)).args(["--report=out", "--by=security", "--until=2999-01-31"]));
    assert!(done.code == 0 && done.file("audit.jsonl").contains(r#""until":"2999-01-31""#), "{}", done.stderr);
    let accepted = review(&lab);
    assert!(accepted.code == 0 && accepted.stdout.contains("by security until 2999-01-31: It is \"ours\"."));
    assert!(accepted.file("audit.jsonl").contains(r#""action":"accept""#));

    let stored = fs::read_to_string(lab.path(FILE)).unwrap();
    assert!(stored.starts_with("# kept\n"));
    write(&lab.path(FILE), stored.replace("2999", "2020"));
    assert_eq!(verdict_after_publishing(&lab, &github), "failure 1", "the stored report still has it waived");
    let late = review(&lab);
    assert!(late.code == 1 && late.stdout.contains("An approval has expired"));

    write(&lab.path(FILE), stored);
    lab.file("README", "another commit");
    github.push();
    let moved = review(&lab);
    assert!(moved.code == 1 && moved.stdout.contains("for another artifact or commit"));
}

#[test]
fn a_terminal_is_asked_and_only_yes_approves() {
    let (lab, _github) = reviewed(1);
    let id = review(&lab).report["findings"][0]["id"].as_str().unwrap().to_owned();
    for (answer, code, verdict) in [("\n", 2, 1), ("yes\n", 0, 0)] {
        assert_eq!(at_terminal(approve(&lab, &id).arg("--report=out"), answer), code);
        assert_eq!(review(&lab).code, verdict);
    }
}

#[test]
fn bad_input_is_named_and_the_file_stays_as_it_was() {
    let (lab, digest) = (Lab::new(), "a".repeat(64));
    lab.run(&mut approve(&lab, "run/credential-read")).expect_refusal("give a finding's id");
    lab.run(&mut approve(&lab, &format!("1-{}", &digest[..32]))).expect_refusal("--report DIR");
    lab.run(approve(&lab, &digest).arg("--until=2020-01-01")).expect_refusal("has passed");
    for (text, words) in
        [("version = 2", "needs a newer fumehood"), ("version = 1\n[[approvals]]", "missing field `digest`")]
    {
        write(&lab.path(FILE), text);
        lab.run(&mut approve(&lab, &digest)).expect_refusal(words);
        lab.file("a", "").scan().expect_refusal(words);
        assert_eq!(fs::read_to_string(lab.path(FILE)).unwrap(), text);
    }
}

#[test]
fn approvals_that_are_given_at_once_are_all_kept() {
    let lab = Lab::new();
    let all: Vec<_> = (0..8).map(|at| approve(&lab, &format!("{at:064}")).spawn().unwrap()).collect();
    assert!(all.into_iter().all(|mut one| one.wait().unwrap().success()));
    let stored: toml::Table = fs::read_to_string(lab.path(FILE)).unwrap().parse().unwrap();
    assert_eq!(stored["approvals"].as_array().unwrap().len(), 8);
}

#[test]
fn private_code_runs_beside_a_download_prefix_only_with_an_approval() {
    let lab = Lab::building("true");
    lab.list_download("https://files.test/v1/", "tool", "");
    let refused = lab.review_with(&["--private"]);
    refused.expect_refusal("Run the private code of");
    assert!(!refused.file("audit.jsonl").contains(r#""kind":"command""#));
    assert_eq!(lab.review_with(&["--private", "--static-only"]).code, 0);
    assert_eq!(at_terminal(lab.command().arg("--private"), "yes\n"), 0);
    assert!(!lab.path(FILE).exists(), "a word at the terminal holds once");

    follow(&lab, &refused);
    assert!(
        lab.review_with(&["--private"]).expect(0, &[], &[]).file("audit.jsonl").contains(r#""action":"downloads""#)
    );
    lab.policy("downloads = [{ prefix = 'https://other.test/' }]")
        .review_with(&["--private"])
        .expect_refusal("other.test");
}

#[test]
#[ignore = "needs git"]
fn a_remote_that_needs_a_credential_is_private() {
    let lab = Lab::building("true");
    git::commit(&lab.list_download("https://files.test/v1/", "tool", "").project());
    let server = git::serve(lab.path(""), Some("Basic eC1hY2Nlc3MtdG9rZW46dA=="));
    let mut command = lab.command_for(&format!("{}/project", server.url));
    lab.run(command.env("FUMEHOOD_GIT_TOKEN", "t")).expect_refusal("Run the private code of");
}

fn verdict_after_publishing(lab: &Lab, github: &Github) -> String {
    publish(lab, github, WRITER, &[], 0);
    github.checks().pop().unwrap()
}

#[test]
fn a_comment_accepts_only_from_a_writer_who_is_not_the_author_and_only_as_it_was_written() {
    let (lab, github) = reviewed(1);
    assert_eq!(verdict_after_publishing(&lab, &github), "failure 1");
    let line = github.accept_line("ours");
    github.state().writers.push("helper[bot]");
    for (login, body) in [
        ("stranger", line.clone()),
        ("author", line.clone()),
        ("helper[bot]", line.clone()),
        ("maintainer", format!("> {line}")),
        ("maintainer", format!("Shall I write this?\n{line}")),
        ("maintainer", github.accept_line("REASON")),
        ("maintainer", github.accept_line("until 2020-01-31 ours")),
        ("maintainer", line.clone()),
    ] {
        github.say(login, &body);
    }
    github.state().comments.last_mut().unwrap()["updated_at"] = "2999-01-01T00:00:00Z".into();
    assert_eq!(verdict_after_publishing(&lab, &github), "failure 1");
    for words in ["write permission", "the author of", "gives no reason", "has expired", "it was edited"] {
        assert!(github.said()[0].contains(words), "{words}: {}", github.said()[0]);
    }
}

#[test]
fn each_run_checks_an_acceptances_permission_and_commit_again() {
    let (lab, github) = reviewed(2);
    publish(&lab, &github, WRITER, &[], 0);
    github.say("maintainer", &github.accept_line("ours"));
    assert_eq!(verdict_after_publishing(&lab, &github), "failure 1");
    github.say("maintainer", &github.accept_line("until 2999-01-31 theirs @all\r\nThanks."));
    assert_eq!(verdict_after_publishing(&lab, &github), "neutral 0");
    assert!(github.said()[0].contains("`by maintainer until 2999-01-31: theirs @all`"));
    assert_eq!(github.state().uploads[2]["sarif"]["runs"][0]["results"], serde_json::json!([]));

    github.state().writers.clear();
    assert_eq!(verdict_after_publishing(&lab, &github), "failure 2");

    github.state().writers.push("maintainer");
    lab.file("README", "another commit");
    github.push();
    review(&lab);
    assert_eq!(verdict_after_publishing(&lab, &github), "failure 2");
    assert!(github.said()[0].contains("it is for another commit or artifact"));
    assert!(github.writes().iter().all(|it| !it.target.contains("/pulls/")), "it never reviews or merges");
}
