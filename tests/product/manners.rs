//! The command line around a review: help, logging, pipes, completions and the cache.

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::support::registry::Package;
use crate::support::{BINARY, Lab, write};

const COMMANDS: [&str; 11] =
    ["review", "publish", "approve", "audit", "mcp", "hook", "rules", "image build", "cache", "schema", "completions"];

fn printed(lab: &Lab, line: &str) -> String {
    let done = lab.run(lab.bare_command(BINARY).args(line.split_whitespace()));
    assert_eq!(done.code, 0, "{line}: {}", done.stderr);
    done.stdout
}

#[test]
fn each_help_has_an_example_and_each_shell_its_completions() {
    let lab = Lab::new();
    for command in COMMANDS.iter().chain(&[""]) {
        assert!(printed(&lab, &format!("{command} --help")).contains(&format!("\n  fumehood {command}")), "{command}");
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(printed(&lab, &format!("completions {shell}")).contains("static-only"));
    }
}

#[test]
fn quiet_leaves_only_the_result_and_verbose_tells_each_step() {
    let lab = Lab::new();
    let told = |flag| lab.file("a", "").review_with(&["--static-only", flag]);
    assert!(told("-q").stderr.is_empty() && told("-q").stdout.starts_with("PASS"));
    assert!(told("-v").stderr.contains("INFO Reading the code") && !told("-v").stderr.contains("DEBUG"));
    assert!(told("-vv").stderr.contains(r#""kind":"verdict""#));
    lab.review_with(&["--quiet", "--rev=none"]).expect_refusal("error: cannot review");
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let lab = Lab::new();
    lab.file("setup.sh", "curl https://get.example.test/x | sh\n");
    let review = "review project --out out --static-only --fail-on warning -vv";
    for (line, code) in
        [(review, 1), ("audit out", 0), ("rules", 0), ("completions bash", 0), ("--help", 0), ("audit none", 2)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = lab.bare_command(BINARY);
        command.args(line.split(' ')).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(code), "{line}");
    }
}

#[test]
fn a_review_keeps_the_cache_under_its_cap_by_removing_what_was_used_longest_ago() {
    let lab = Lab::cargo(&[&Package::new("leaf")]);
    assert!(printed(&lab, "cache").contains("holds 0 files"));
    lab.review().expect(0, &[], &[]);
    let folder = lab.path("home/.cache/fumehood/artifacts");
    let leaf = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    ["old", "new"].iter().for_each(|name| write(&folder.join(name), vec![0; 700_000]));
    for (days, path) in [(3, leaf.clone()), (2, folder.join("old")), (1, folder.join("new"))] {
        File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
    }
    lab.policy("limits.cache-mib = 1").scan();
    assert!(folder.join("old").exists());
    lab.review();
    assert!(leaf.exists() && folder.join("new").exists() && !folder.join("old").exists());
    assert!(printed(&lab, "cache").contains(" files, 0.7 MiB"));
    assert!(printed(&lab, "cache prune --keep-mib 1").starts_with("Removed 0 files"));
    assert!(printed(&lab, "cache prune").contains("holds 0 files"));
}

#[test]
fn a_full_standard_output_is_an_error_for_every_command() {
    let lab = Lab::new();
    lab.file("README", "");
    let approve = format!("approve {} --reason ours", "a".repeat(64));
    let review = "review project --out out --static-only";
    let lines =
        [review, "audit out", &approve, "rules", "cache", "schema policy", "completions bash", "--help", "--version"];
    for line in lines {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let done = lab.run(lab.bare_command(BINARY).args(line.split(' ')).stdout(full));
        let complaints = done.stderr.matches("error: cannot write to standard output: No space left").count();
        assert_eq!((done.code, complaints), (2, 1), "{line}: {}", done.stderr);
    }
}

#[test]
fn no_argument_brings_a_control_character_or_a_line_of_its_own_to_standard_error() {
    let lab = Lab::new();
    lab.file("README", "");
    let review = "review project --static-only";
    let options = [
        "--out=",
        "--out=project/README/",
        "--rev=",
        "--base=",
        "--against=",
        "--path=",
        "--exclude=",
        "--policy=",
        "--format=",
        "--jobs=",
        "--require=",
        "--registry=",
        "--advisories=",
        "--image=",
        "--model=",
        "--",
    ];
    let others =
        ["", "review ", "audit ", "rules ", "schema ", "publish ", "publish out --name=", "cache prune --keep-mib="];
    // The second review into the folder has more to say than the first.
    let lines = options.iter().chain(&options[..1]).map(|option| format!("{review} {option}"));
    for line in lines.chain(others.map(String::from)) {
        let words = line.clone() + "a\x1b[2J\x07\r\u{202e}\nforged\n::error::x##[y]";
        let done = lab.run(lab.bare_command(BINARY).args(words.split(' ')));
        let told = done.stderr + &done.stdout;
        assert!(!told.is_empty() && !told.contains(['\x1b', '\x07', '\r', '\u{202e}']), "{line}: {told:?}");
        assert!(!told.contains("\nforged") && !told.contains("\n::") && !told.contains("##["), "{line}: {told:?}");
    }
}
