//! The steps of `action.yml`, for each kind of event.

mod cache;

use std::fs;

use serde_json::{Value, json};

use crate::support::github::{Github, READER, WRITER, user};
use crate::support::registry::Package;
use crate::support::runner::{Job, yaml};
use crate::support::server::{Reply, Server};
use crate::support::{Lab, THEFT, build_script, git, write};

const TOP: &str = env!("CARGO_MANIFEST_DIR");

/// The pull request adds a build script that reads a key, and a policy that would let it.
fn hostile(base_policy: Option<&str>) -> (Lab, Github) {
    let lab = Lab::cargo(&[]);
    if let Some(text) = base_policy {
        lab.file(".github/fumehood.toml", format!("version = 1\n{text}"));
    }
    let github = Github::host(&lab);
    lab.file("build.rs", build_script(&format!("{THEFT}; echo '::error::forged ##[add-mask]a'")));
    lab.file(".github/fumehood.toml", "version = 1\nfail-on = 'never'");
    github.push();
    (lab, github)
}

fn opened(github: &Github) -> (&'static str, Value) {
    ("pull_request", json!({ "action": "opened", "pull_request": github.state().pull() }))
}

fn commented(comment: &Value) -> (&'static str, Value) {
    ("issue_comment", json!({ "action": "created", "issue": { "number": 7, "pull_request": {} }, "comment": comment }))
}

#[test]
#[ignore = "needs git"]
fn a_pull_request_gets_its_comment_check_and_alerts_and_only_the_last_step_can_write() {
    let (lab, github) = hostile(None);
    let run = Job::new(&lab, &github, WRITER, opened(&github)).input("read-token", READER).run();
    assert_eq!(run.expect(1, "fail").outputs["errors"], "1");
    assert!(run.summary.contains("run/credential-read") && run.commands().is_empty(), "{}", run.log);
    assert!(run.artifact.unwrap().join("report.sarif").exists());
    assert_eq!((github.said().len(), github.checks(), github.state().uploads.len()), (1, vec!["failure 1".into()], 1));
    assert!(github.said()[0].contains("/actions/runs/99"));
    let holders = Vec::from_iter(run.given.iter().filter(|(_, given)| given.contains(WRITER)).map(|(step, _)| step));
    assert_eq!(holders, ["Conclude"]);
    assert!(!run.given["Review"].contains(READER), "a public repository is cloned without a token");

    fs::remove_file(lab.project().join("build.rs")).unwrap();
    let stale = opened(&github);
    github.push();
    let run = Job::new(&lab, &github, WRITER, opened(&github)).run();
    assert!(run.expect(0, "pass").commands()[0].starts_with("::warning title=fumehood::PASS WITH GAPS"), "{}", run.log);
    let late = Job::new(&lab, &github, WRITER, stale).run();
    assert!(late.expect(1, "fail").log.contains("there is a newer commit"));
    assert!(matches!(&github.said()[..], [only] if only.contains("fumehood: PASS")));
    assert_eq!(github.checks(), ["failure 1", "neutral 0"]);
}

#[test]
#[ignore = "needs git"]
fn a_fork_needs_no_secret_gets_no_private_registry_and_is_told_through_the_runner() {
    let private = Server::start(|_| Reply::status(404));
    let registry = format!("[[registries]]\necosystem = 'cargo'\nurl = '{}'\ntoken-env = 'CRATES_TOKEN'", private.url);
    let (lab, github) = hostile(Some(&format!("model.name = 'anthropic:any'\n{registry}")));
    lab.registry.publish_crate(&Package::new("leaf"));
    lab.file("Cargo.toml", format!("{}[dependencies]\nleaf = '1'", crate::support::MANIFEST));
    github.push();
    github.state().is_fork = true;
    for token in ["", "at-hand"] {
        let run = Job::new(&lab, &github, READER, opened(&github)).variable("CRATES_TOKEN", token).run();
        let commands = run.expect(1, "fail").commands();
        assert!(
            matches!(commands[..], [only] if only.starts_with("::error file=build.rs,line=1,title=run/credential-read::"))
        );
        assert!(run.summary.contains("leaf") && run.log.contains("comment: not sent"), "{}", run.log);
    }
    assert!(private.requests().is_empty() && github.said().is_empty() && github.checks().is_empty());
}

#[test]
#[ignore = "needs git"]
fn a_second_job_publishes_a_forks_review_and_a_maintainers_comment_turns_the_check() {
    let (lab, github) = hostile(None);
    (github.state().is_fork, github.state().is_private) = (true, true);
    let in_two_jobs = |event: (&str, Value)| {
        let first = Job::new(&lab, &github, READER, event.clone()).input("publish", "false").run();
        let folder = first.artifact.as_ref().unwrap_or_else(|| panic!("{}", first.log)).to_str().unwrap();
        let second = Job::new(&lab, &github, WRITER, event).input("report", folder).run();
        assert!(!second.given.contains_key("Review") && !first.log.contains(READER));
        second
    };
    let head = github.state().commit("refs/pull/7/head");
    let earlier = json!({
        "event": "pull_request", "head_sha": head, "head_branch": "topic", "head_repository": { "owner": user("author") },
        "pull_requests": [],
    });
    in_two_jobs(("workflow_run", json!({ "workflow_run": earlier }))).expect(1, "fail");

    let line = github.accept_line("It checks the deploy key.");
    for comment in [github.say("stranger", &line), github.say("maintainer", "Looks good.")] {
        let run = Job::new(&lab, &github, WRITER, commented(&comment)).run();
        assert!(run.expect(0, "skipped").artifact.is_none());
    }
    let run = in_two_jobs(commented(&github.say("maintainer", &line)));
    let log = fs::read_to_string(run.expect(0, "pass").artifact.as_ref().unwrap().join("audit.jsonl")).unwrap();
    assert!(log.contains(r#""by":"maintainer","reason":"It checks the deploy key.""#) && log.contains("publication"));
    assert_eq!(github.checks(), ["failure 1", "neutral 0"]);
}

#[test]
#[ignore = "needs git"]
fn a_review_that_cannot_take_place_replaces_the_earlier_verdict() {
    let (lab, github) = hostile(Some("fail-on = 'never'"));
    let job = || Job::new(&lab, &github, WRITER, opened(&github));
    job().run().expect(0, "pass");
    let run = job().input("path", "$(touch owned)\n").run();
    assert!(run.expect(2, "error").summary.contains("NOT REVIEWED") && !lab.path("owned").exists());
    assert!(github.said()[0].contains("NOT REVIEWED"));
    assert_eq!((github.checks(), github.state().uploads.len()), (vec!["neutral 1".into(), "failure 0".into()], 1));

    github.state().comments.clear();
    let run = job().input("policy", "none.toml").run();
    assert!(run.expect(2, "error").log.contains("the policy none.toml is not in commit") && github.said().len() == 1);
    let run = Job::new(&lab, &github, WRITER, ("pull_request", json!({}))).run();
    assert!(run.expect(2, "error").log.contains("cannot read the workflow's event"));
}

#[test]
#[ignore = "needs git"]
fn a_pass_under_one_branchs_policy_is_not_published_for_another() {
    let (lab, github) = hostile(Some("fail-on = 'never'"));
    github.branch("lax", "main");
    github.state().base = "lax".into();
    github.state().is_in_private_mode = true;
    let first = Job::new(&lab, &github, READER, opened(&github)).input("publish", "false").run();
    github.state().base = "main".into();
    let folder = first.expect(0, "pass").artifact.as_ref().unwrap().to_str().unwrap();
    let second = Job::new(&lab, &github, WRITER, opened(&github)).input("report", folder).run();
    assert!(second.expect(2, "error").log.contains("reviewed for another branch") && github.writes().is_empty());
}

#[test]
#[ignore = "needs git"]
fn an_artifact_that_was_changed_is_published_as_not_reviewed_and_is_left_as_it_came() {
    let (lab, github) = hostile(None);
    let job = |token| Job::new(&lab, &github, token, opened(&github)).input("static-only", "true");
    let folder = job(READER).input("publish", "false").run().expect(0, "pass").artifact.clone().unwrap();
    let log = fs::read(folder.join("audit.jsonl")).unwrap();
    write(&folder.join("report.html"), "All is well.");
    let run = job(WRITER).input("report", folder.to_str().unwrap()).run();
    assert!(run.expect(2, "error").log.contains("report.html is not the file that the review wrote"), "{}", run.log);
    assert!(github.said()[0].contains("NOT REVIEWED") && github.checks() == ["failure 0"]);
    assert_eq!(fs::read(folder.join("audit.jsonl")).unwrap(), log);
    job(WRITER).input("report", folder.to_str().unwrap()).input("target", "drop.zip").run().expect(2, "error");
}

#[test]
#[ignore = "needs git"]
fn a_push_a_merge_queue_and_a_vendor_are_each_reviewed_in_their_way() {
    let (lab, github) = hostile(None);
    Job::new(&lab, &github, WRITER, ("push", json!({}))).input("static-only", "true").run().expect(0, "pass");
    assert_eq!(github.state().uploads[0]["category"], "fumehood/static");

    Job::new(&lab, &github, WRITER, opened(&github)).run().expect(1, "fail");
    let queue = "gh-readonly-queue/main/pr-7-0";
    // The queue's commit has the same files as the pull request's.
    let head = git::commit(&lab.project()).1.to_string();
    github.branch(queue, &head);
    let group = json!({ "merge_group": { "head_sha": head, "head_ref": format!("refs/heads/{queue}") } });
    Job::new(&lab, &github, WRITER, ("merge_group", group)).run().expect(1, "fail");
    assert_eq!(github.state().commit(queue), None, "the check has resolved the queue's entry");
    github.say("maintainer", &github.accept_line("ours"));
    github.branch(queue, &head);
    let earlier = json!({ "workflow_run": { "event": "merge_group", "head_sha": head, "head_branch": queue } });
    let job = |token| Job::new(&lab, &github, token, ("workflow_run", earlier.clone()));
    let first = job(READER).input("publish", "false").run();
    github.state().resolve_queue();
    let folder = first.artifact.as_ref().unwrap().to_str().unwrap();
    job(WRITER).input("report", folder).input("to", "check,sarif").run().expect(0, "pass");
    assert_eq!(github.checks(), ["neutral 0", "failure 1", "failure 1", "neutral 0"]);
    assert!(github.writes().iter().all(|it| !String::from_utf8_lossy(&it.body).contains("gh-readonly-queue")));

    let (before, target) = (github.writes().len(), format!("{}/corp/app", github.server.url));
    let vendor =
        || Job::new(&lab, &github, WRITER, ("schedule", json!({}))).input("target", &target).input("rev", &head);
    let run = vendor().run();
    assert!(matches!(run.expect(1, "fail").commands()[..], [only] if only.starts_with("::error title=")));
    github.state().is_in_private_mode = true;
    let run = vendor().variable("FUMEHOOD_GIT_TOKEN", READER).run();
    assert!(run.expect(2, "error").log.contains("in the public runs of corp/app"), "{}", run.log);
    assert!(!run.log.contains("credential-read") && run.artifact.unwrap().read_dir().unwrap().next().is_none());
    assert_eq!(github.writes().len(), before);
}

#[test]
#[ignore = "needs git"]
fn dependabot_is_reviewed_without_the_secrets_that_it_does_not_get() {
    let registry = "[[registries]]\necosystem = 'npm'\nurl = 'https://npm.test'\ntoken-env = 'NPM_TOKEN'";
    let (lab, github) = hostile(Some(&format!("model.name = 'anthropic:any'\n{registry}")));
    let job = |actor| Job::new(&lab, &github, WRITER, opened(&github)).variable("GITHUB_ACTOR", actor);
    job("maintainer").run().expect(2, "error");
    let run = job("dependabot[bot]").run();
    assert!(run.expect(1, "fail").summary.contains("No model read the code"), "{}", run.summary);
}

#[test]
fn only_a_hosted_runner_is_changed() {
    let (lab, github) = hostile(Some("min-boundary = 'microvm'"));
    write(&lab.path("bin/sudo"), format!("#!/bin/sh\necho \"$@\" >>{}\nexit 1\n", lab.path("asked").display()));
    // There is no QEMU on this path.
    for program in ["bash", "dirname", "install", "mktemp", "uname"] {
        std::os::unix::fs::symlink(format!("/usr/bin/{program}"), lab.path("bin").join(program)).unwrap();
    }
    let run = |kind| {
        let job =
            Job::new(&lab, &github, READER, opened(&github)).input("backend", "").variable("RUNNER_ENVIRONMENT", kind);
        job.variable("PATH", lab.path("bin").to_str().unwrap()).run()
    };
    assert!(run("self-hosted").expect(2, "error").log.contains("cannot make a cell") && !lab.path("asked").exists());
    assert!(run("github-hosted").expect(2, "error").log.contains("error: `sudo "));
    assert!(fs::read_to_string(lab.path("asked")).unwrap().starts_with("--non-interactive "));
}

#[test]
#[ignore = "needs curl"]
fn a_release_binary_must_have_its_checksum_and_without_one_the_source_is_built() {
    let (lab, released) = (Lab::new(), "#!/bin/sh\necho released\n");
    lab.file("action/install", include_str!("../../action/install"))
        .file("src/main.rs", r#"fn main() { println!("built") }"#);
    lab.file("Cargo.toml", "[package]\nname = 'fumehood'\nversion = '0.1.0'\nedition = '2021'\n");
    lab.file("Cargo.lock", "version = 4\n[[package]]\nname = 'fumehood'\nversion = '0.1.0'\n");
    let sum = data_encoding::HEXLOWER.encode(ring::digest::digest(&ring::digest::SHA256, released.as_bytes()).as_ref());
    let install = |served: Option<&str>| {
        served.iter().for_each(|text| lab.registry.put("/binary", *text));
        let url = format!("{}/binary", lab.registry.server.url);
        lab.file("action/binaries", format!("other 0 {url}\n{} {sum} {url}\n", std::env::consts::ARCH));
        let mut script = lab.bare_command("project/action/install");
        write(&lab.path("output"), "");
        let done = lab.run(script.env("RUNNER_TEMP", lab.path("tmp")).env("GITHUB_OUTPUT", lab.path("output")));
        let binary = fs::read_to_string(lab.path("output")).unwrap();
        binary.trim().strip_prefix("binary=").map_or(done.stderr, |path| lab.run(&mut lab.bare_command(path)).stdout)
    };
    assert_eq!(install(None), "built\n");
    assert_eq!(install(Some(released)), "released\n");
    assert_eq!(install(Some("#!/bin/sh\n")), "error: the download does not have the release's checksum\n");
}

#[test]
fn our_workflows_have_no_finding_and_give_the_action_only_inputs_that_it_has() {
    let (lab, action) = (Lab::new(), yaml(include_str!("../../action.yml")));
    lab.file("action.yml", include_str!("../../action.yml"));
    let files =
        ["examples/workflows", ".github/workflows"].iter().flat_map(|it| fs::read_dir(format!("{TOP}/{it}")).unwrap());
    let mut uses = 0;
    for file in files.map(Result::unwrap) {
        let text = fs::read_to_string(file.path()).unwrap();
        lab.file(&format!(".github/workflows/{}", file.file_name().display()), &text);
        let workflow = yaml(&text);
        if ["pull-request.yml", "tamper-proof.yml"].iter().any(|name| file.file_name() == *name) {
            assert_eq!(workflow["on"]["push"]["branches"][0], "main", "the default branch needs an analysis");
        }
        let steps = workflow["jobs"].as_object().unwrap().values().flat_map(|job| job["steps"].as_array().unwrap());
        for step in steps.filter(|step| step["uses"].as_str().is_some_and(|it| it.contains("/fumehood@"))) {
            assert!(
                step["with"].as_object().into_iter().flatten().all(|(name, _)| action["inputs"][name].is_object()),
                "{step}"
            );
            uses += 1;
        }
    }
    assert_eq!(uses, 6);
    lab.scan().expect_scan(0, &[], &[]);
}
