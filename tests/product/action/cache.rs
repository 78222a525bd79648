//! What the Action keeps in GitHub's cache, and for whom.

use std::path::Path;

use serde_json::{Value, json};

use super::opened;
use crate::support::github::{Github, READER, user};
use crate::support::runner::Job;
use crate::support::{Lab, THEFT, build_script, write};

const MERGE: &str = "refs/pull/7/merge";
const DOWNLOAD: &str = "/leaf/1.0.0/download";

/// A project with one locked dependency, and a pull request that leaves that as it is.
fn project(policy: &str) -> (Lab, Github) {
    let lab = Lab::locked(&["leaf"]);
    let lock = std::fs::read_to_string(lab.project().join("Cargo.lock")).unwrap();
    lab.file("Cargo.lock", format!("{lock}[[package]]\nname = 'app'\nversion = '0.1.0'\ndependencies = ['leaf']\n"));
    lab.file(".github/fumehood.toml", format!("version = 1\n{policy}"));
    // On a hosted runner, the Action would change the machine's settings.
    write(&lab.path("bin/sudo"), "#!/bin/sh\n");
    let github = Github::host(&lab);
    lab.file("src/lib.rs", "pub fn added() {}");
    github.push();
    (lab, github)
}

/// All jobs of a lab share `RUNNER_TEMP` and a home, as several uses of the Action in one job do.
fn hosted<'a>(lab: &'a Lab, github: &Github, event: (&str, Value)) -> Job<'a> {
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());
    let job = Job::new(lab, github, READER, event).input("publish", "false");
    job.variable("RUNNER_ENVIRONMENT", "github-hosted").variable("PATH", &path)
}

fn pushed() -> (&'static str, Value) {
    ("push", json!({}))
}

fn has_files(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

#[test]
#[ignore = "needs git"]
fn a_pull_request_starts_from_the_default_branchs_cache_and_saves_only_for_itself() {
    let (lab, github) = project("");
    let push = hosted(&lab, &github, pushed()).run();
    let main = push.expect(0, "pass").saved.clone().unwrap();
    assert!(has_files(&main.files.join("results")) && !main.files.join("verdicts").exists(), "{}", push.log);
    write(&main.files.join("results/of-main"), "");

    // It is saved whatever the verdict.
    lab.file("build.rs", build_script(THEFT));
    github.push();
    let pull = || hosted(&lab, &github, opened(&github)).variable("GITHUB_REF", MERGE);
    let first = pull().run();
    let own = first.expect(1, "fail").saved.clone().unwrap();
    assert_eq!((first.restored, &*own.scope, lab.registry.count(DOWNLOAD)), (Some(main.key.clone()), MERGE, 1));
    assert!(own.files.join("results/of-main").exists());
    assert_eq!(pull().run().expect(1, "fail").restored, Some(own.key));

    github.branch("main", "refs/pull/7/head");
    let moved = pull().input("cache", "read-only").run();
    assert_eq!((moved.restored, moved.saved.is_some()), (Some(main.key), false), "the base has moved on");
    let other = pull().input("name", "other").input("cache", "read-only").run();
    assert!(other.asked_cache && other.restored.is_none());
}

#[test]
#[ignore = "needs git"]
fn a_run_under_the_default_branch_saves_nothing_of_other_code() {
    let (lab, github) = project("");
    let job = |event| hosted(&lab, &github, event).input("cache", "with-private");
    let (payload, head) = (opened(&github).1, github.state().commit("refs/pull/7/head").unwrap());
    let earlier = json!({ "workflow_run": {
        "event": "pull_request", "head_sha": head, "head_branch": "topic", "head_repository": { "owner": user("corp") },
    } });
    // The last is the event of a pull request that was merged.
    for event in [("pull_request_target", payload.clone()), ("workflow_run", earlier), ("pull_request", payload)] {
        let run = job(event.clone()).run();
        assert!(run.expect(0, "pass").asked_cache && run.saved.is_none(), "{}", event.0);
    }
    let target = format!("{}/corp/app", github.server.url);
    let run = job(pushed()).input("target", &target).input("rev", &head).run();
    assert!(!run.expect(0, "pass").asked_cache && run.saved.is_none());

    // Nor does a later use in the same job save what those have left.
    write(&lab.path("runner/fumehood-cache/results/left"), "");
    write(&lab.path("home/.cache/fumehood/results/left"), "");
    let saved = job(pushed()).run().expect(0, "pass").saved.clone().unwrap();
    assert!(!saved.files.join("results/left").exists());
    assert_eq!(lab.registry.count(DOWNLOAD), 5, "no two reviews have shared a folder");
}

#[test]
#[ignore = "needs git"]
fn a_cache_that_could_hold_private_packages_is_saved_only_on_request() {
    let withheld = |job: Job, reason: &str| {
        let run = job.run();
        assert!(run.expect(0, "pass").saved.is_none() && run.log.contains(reason), "{}", run.log);
    };
    let remote = "[[git.remotes]]\nprefix = 'https://git.test/corp/'\ntoken-env = 'TOKEN'";
    let registry = "[[registries]]\necosystem = 'npm'\nurl = 'https://npm.test'\ntoken-env = 'TOKEN'";
    for policy in [remote, registry] {
        let (lab, github) = project(policy);
        github.state().is_private = true;
        let job = || hosted(&lab, &github, pushed()).variable("TOKEN", "secret");
        withheld(job(), "the policy has a source with a credential");
        assert!(job().input("cache", "with-private").run().expect(0, "pass").saved.is_some());
    }

    let (lab, github) = project("");
    for (name, value, reason) in [
        ("PIP_INDEX_URL", "https://user:secret@pypi.test", "a variable gives a credential"),
        ("FUMEHOOD_REGISTRY", "npm=https://user:secret@npm.test", "a variable gives a credential"),
        ("FUMEHOOD_GIT_TOKEN", "secret", "a variable gives a credential"),
        ("FUMEHOOD_PRIVATE", "true", "marked as private"),
        ("RUNNER_ENVIRONMENT", "self-hosted", "a self-hosted runner may reach"),
    ] {
        withheld(hosted(&lab, &github, pushed()).variable(name, value), reason);
    }
}

#[test]
#[ignore = "needs git"]
fn a_self_hosted_runner_shares_its_downloads_between_jobs_and_no_results() {
    let (lab, github) = project("");
    (github.state().is_fork, github.state().is_private) = (true, true);
    let job = |event| Job::new(&lab, &github, READER, event).input("publish", "false");
    let fork = job(opened(&github)).variable("GITHUB_REF", MERGE).run();
    assert!(fork.expect(0, "pass").saved.is_none() && !has_files(&lab.path("home/.cache/fumehood/results")));

    let saved = job(pushed()).run().expect(0, "pass").saved.clone().unwrap();
    assert!(has_files(&saved.files.join("results")) && !saved.files.join("artifacts").exists());
    assert!(lab.registry.count(DOWNLOAD) == 1 && has_files(&lab.path("home/.cache/fumehood/artifacts")));
}

#[test]
#[ignore = "needs git"]
fn a_cache_that_fails_changes_no_verdict_and_a_job_that_publishes_restores_none() {
    let (lab, github) = project("");
    let job = || hosted(&lab, &github, pushed());
    let down = job().without_cache_service().run();
    assert_eq!(down.expect(0, "pass").log.matches("the cache is down").count(), 2);

    let publishing = job().input("report", down.artifact.as_ref().unwrap().to_str().unwrap()).run();
    for run in [publishing, job().input("cache", "false").run()] {
        assert!(!run.expect(0, "pass").asked_cache && run.saved.is_none());
    }
    assert!(job().input("cache", "always").run().expect(2, "error").log.contains("with-private"));

    std::fs::remove_dir_all(lab.path("runner/fumehood-cache")).unwrap();
    write(&lab.path("runner/fumehood-cache"), "a file is in the way");
    assert!(job().run().expect(0, "pass").log.contains("The cache is not used"));
}
