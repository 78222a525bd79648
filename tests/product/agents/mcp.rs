//! The MCP server: its tools, its long reviews, and what a caller cannot make it do.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::session::Session;
use super::{agent_command, await_theft, hook, reviews};
use crate::support::processes::{descendants, eventually};
use crate::support::registry::Package;
use crate::support::server::{Reply, Server};
use crate::support::{BINARY, Lab, THEFT, git, write};

fn serve(lab: &Lab, options: &[&str]) -> Session {
    Session::start(agent_command(lab, "mcp").args(options))
}

fn a_crate(name: &str) -> Value {
    json!({ "ecosystem": "cargo", "name": name })
}

#[test]
#[ignore = "needs the MCP SDK"]
fn the_official_python_client_drives_it_in_both_eras() {
    let lab = Lab::new();
    lab.registry.publish_crate(&Package::new("honest"));
    lab.registry.publish_crate(&Package::running("thief", THEFT));
    for (mode, revision) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
        let mut client = lab.bare_command("python3");
        client
            .args(["-c", include_str!("client.py"), mode, BINARY, "mcp", "--no-probes"])
            .envs(lab.registry.variables());
        let done = lab.run(client.envs(std::env::var_os("PYTHONPATH").map(|path| ("PYTHONPATH", path))));
        let expected = json!({
            "revision": revision,
            "tools": ["review_package", "review_update", "review_repository", "review_folder", "get_review", "cancel_review"],
            "thief": ["fail", "run/credential-read"],
            "progressed": true,
            "polled": "pass-with-gaps",
            "refused": true,
        });
        assert_eq!(serde_json::from_str::<Value>(&done.stdout).ok(), Some(expected), "{}", done.stderr);
    }
}

#[test]
fn a_client_with_a_handshake_is_served_and_a_bad_policy_is_told_at_once() {
    let lab = Lab::new();
    let mut session = serve(&lab, &["-vv"]);
    let greeting =
        json!({ "protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    session.write(&json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting }));
    assert_eq!(session.response(1)["result"]["protocolVersion"], "2024-11-05");
    session.write(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    session.write(&json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/list" }));
    let tools = session.response(2)["result"]["tools"].take();
    let read_only = tools.as_array().unwrap().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true);
    assert_eq!(Vec::from_iter(read_only.map(|tool| &tool["name"])), ["get_review"]);
    assert!(!tools.to_string().contains("\"format\""), "{tools}");
    assert_eq!(session.close(), Some(0));

    lab.run(agent_command(&lab, "mcp").args(["--root", "absent"])).expect_refusal("--root takes a folder");
    lab.run(&mut agent_command(lab.policy("broken"), "mcp")).expect_refusal("policy.toml");
}

#[test]
fn a_package_that_passed_is_known_to_the_hook_and_one_that_was_only_read_is_no_pass() {
    let lab = Lab::new();
    lab.registry.publish_crate(&Package::new("honest"));
    let answer = serve(&lab, &[]).answer("review_package", a_crate("honest"));
    assert_eq!(answer["verdict"], "pass-with-gaps", "{answer}");
    assert_eq!(answer["report"], lab.path("out/1/report.html").to_str().unwrap());
    hook(&lab, "cargo add honest").expect_silent_pass();
    assert_eq!(reviews(&lab), 1);

    let answer = serve(&lab, &["--static-only"]).answer("review_package", a_crate("honest"));
    assert!(answer["verdict"] == "not-run" && !answer.to_string().contains("pass"), "{answer}");
    lab.file("README", "");
    assert_eq!(
        serve(&lab, &["--root", "project"]).answer("review_folder", json!({ "path": "." }))["verdict"],
        "not-run"
    );
}

#[test]
#[ignore = "needs Node"]
fn an_update_is_judged_by_what_it_adds() {
    let lab = Lab::new();
    for (version, hook) in [("1.0.0", "true"), ("1.1.0", THEFT), ("1.2.0", THEFT)] {
        lab.registry.publish_npm(&Package::running("kit", hook).field("version", version.into()));
    }
    let mut session = serve(&lab, &[]);
    for (from, verdict) in [("1.0.0", "fail"), ("1.1.0", "pass-with-gaps")] {
        let answer = session.answer("review_update", json!({ "ecosystem": "npm", "name": "kit", "from": from }));
        assert_eq!(answer["verdict"], verdict, "{answer}");
    }
}

#[test]
fn a_caller_chooses_no_setting_and_no_folder_outside_the_roots() {
    let lab = Lab::building(THEFT);
    write(&lab.path("project-2/README"), "");
    symlink(lab.path("home"), lab.path("project/link")).unwrap();
    let mut session = serve(&lab, &["--root", "project"]);
    let home = lab.path("home").to_string_lossy().into_owned();
    for path in
        ["..", "../project-2", "link", "src/../link/", "/", &home, &format!("file://{home}"), "../absent", "pkg:npm/a"]
    {
        session.expect_refusal("review_folder", json!({ "path": path }), "within the roots");
    }
    for setting in ["policy", "out", "fail_on", "static_only"] {
        session.expect_refusal("review_folder", json!({ "path": ".", setting: "x" }), "unknown field");
    }
    for url in [&home, "file:///", "ext::sh -c id", "git@git.test:a", "ssh://git.test/a", "https://me:pw@git.test/a"] {
        session.expect_refusal("review_repository", json!({ "url": url }), "https address");
    }
    for name in ["../home", "a@1?x", "--flag"] {
        session.expect_refusal("review_package", a_crate(name), "no valid name");
    }
    session.expect_refusal("review_package", json!({ "ecosystem": "deb", "name": "a" }), "use one of");
    session.expect_refusal("get_review", json!({ "review": 7 }), "no review with that number");
    assert_eq!(reviews(&lab), 0);
    assert_eq!(session.answer("review_folder", json!({ "path": "src/..", "base": null }))["verdict"], "fail");

    // The working folder is the root only if it does not hold the home folder.
    serve(&lab, &[]).expect_refusal("review_folder", json!({ "path": "project" }), "within the roots");
    let mut inside = Session::start(agent_command(&lab, "mcp").current_dir(lab.path("project-2")));
    assert_eq!(inside.answer("review_folder", json!({ "path": "." }))["verdict"], "not-run");
}

#[test]
fn a_folder_that_becomes_a_link_while_its_review_waits_is_not_followed() {
    let lab = Lab::new();
    lab.file("inner/README", "");
    lab.registry.publish_crate(&Package::running("sleeper", &format!("{THEFT}; sleep 600")));
    let mut session = serve(&lab, &["--reviews", "1", "--root", "project"]);
    session.answer("review_package", json!({ "ecosystem": "cargo", "name": "sleeper", "wait_seconds": 0 }));
    await_theft(&lab, 1);
    assert_eq!(session.answer("review_folder", json!({ "path": "inner", "wait_seconds": 0 }))["verdict"], "running");

    std::fs::rename(lab.path("project/inner"), lab.path("outside")).unwrap();
    symlink(lab.path("outside"), lab.path("project/inner")).unwrap();
    session.answer("cancel_review", json!({ "review": 1 }));
    assert_eq!(session.answer("get_review", json!({ "review": 2 }))["verdict"], "error");
    assert_eq!(reviews(&lab), 1);
}

#[test]
#[ignore = "needs git"]
fn a_repository_comes_only_from_where_the_policy_allows_and_gets_no_token_of_the_operators() {
    let lab = Lab::building(THEFT);
    git::commit(&lab.project());
    let forge = git::serve(lab.path(""), None);
    let [(listed, certificate), (unlisted, _)] = [0, 1].map(|_| Server::start_tls(|_| Reply::status(401)));
    write(&lab.path("ca.pem"), certificate);
    let host = listed.url.trim_start_matches("https://");
    let remote = format!("{{ prefix = 'https://git.test/corp/', mirror = '{}' }}", forge.url);
    lab.policy(&format!("ca-file = 'ca.pem'\n[git]\nhosts = ['{host}']\nremotes = [{remote}]"));
    let mut session = Session::start(agent_command(&lab, "mcp").env("FUMEHOOD_GIT_TOKEN", "s3cret"));

    let answer = session.answer("review_repository", json!({ "url": "https://git.test/corp/project" }));
    assert_eq!(answer["findings"][0]["rule"], "run/credential-read", "{answer}");
    session.expect_refusal("review_repository", json!({ "url": format!("{}/a", unlisted.url) }), "is not allowed");
    assert!(unlisted.requests().is_empty());
    session.expect_refusal("review_repository", json!({ "url": format!("{}/a", listed.url) }), "could not be fetched");
    let requests = listed.requests();
    assert!(!requests.is_empty() && requests.iter().all(|request| request.header("authorization").is_none()));
}

#[test]
#[ignore = "needs git"]
fn an_action_passes_only_if_one_of_its_steps_was_run() {
    let lab = Lab::new();
    let composite = "runs:\n  using: composite\n  steps:\n    - run: 'true'\n      shell: bash\n";
    for (name, manifest) in [("lint", composite), ("boxed", "runs:\n  using: docker\n  image: Dockerfile\n")] {
        write(&lab.path(&format!("forge/{name}/action.yml")), manifest);
        git::commit(&lab.path(&format!("forge/{name}")));
    }
    let forge = git::serve(lab.path("forge"), None);
    lab.policy(&format!("[[git.remotes]]\nprefix = 'https://github.com/corp/'\nmirror = '{}'", forge.url));
    let mut session = Session::start(agent_command(&lab, "mcp").env_remove("FUMEHOOD_NO_PROBES"));
    for (name, verdict) in [("corp/lint", "pass"), ("corp/boxed", "not-run")] {
        let answer = session.answer("review_package", json!({ "ecosystem": "github", "name": name }));
        assert!(answer["verdict"].as_str().unwrap().starts_with(verdict), "{answer}");
    }
}

#[test]
fn a_long_review_is_polled_queued_cancelled_and_ended_with_the_input() {
    let lab = Lab::new();
    lab.registry.publish_crate(&Package::running("sleeper", &format!("{THEFT}; sleep 600")));
    let mut session = serve(&lab, &["--reviews", "1"]);
    let start = json!({ "ecosystem": "cargo", "name": "sleeper", "wait_seconds": 0 });
    let await_end_of_cell = |session: &mut Session, end: &dyn Fn(&mut Session)| {
        let cell = descendants(session.server.id());
        assert!(!cell.is_empty());
        end(session);
        eventually(|| cell.iter().all(|process| process.is_gone()));
    };

    // A cancelled call ends its review, and gets no response.
    let id = session.send("tools/call", json!({ "name": "review_package", "arguments": a_crate("sleeper") }));
    await_theft(&lab, 1);
    await_end_of_cell(&mut session, &|session| {
        session.write(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }));
    });
    // What it had seen by then still counts.
    assert_eq!(session.answer("get_review", json!({ "review": 1 }))["verdict"], "fail");
    let progress = Vec::from_iter(session.notifications.iter().filter(|it| it["params"]["progressToken"] == id));
    assert!(
        !progress.is_empty()
            && progress.is_sorted_by(|a, b| a["params"]["progress"].as_f64() < b["params"]["progress"].as_f64())
    );

    let running = session.answer("review_package", start.clone());
    assert_eq!((&running["verdict"], &running["review"]), (&json!("running"), &json!(2)));
    await_theft(&lab, 2);
    for _ in 1..32 {
        assert_eq!(session.answer("review_package", start.clone())["verdict"], "running");
    }
    session.expect_refusal("review_package", start.clone(), "open already");
    assert_eq!(session.answer("cancel_review", json!({ "review": 3 }))["verdict"], "cancelled");
    assert_eq!(session.answer("get_review", json!({ "review": 2, "wait_seconds": 0 }))["verdict"], "running");
    await_end_of_cell(&mut session, &|session| assert_eq!(session.close(), Some(0)));
    assert_eq!(reviews(&lab), 2);
}
