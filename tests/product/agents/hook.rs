//! The hook: each client's protocol, each ecosystem, and the ways in which it must fail closed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{agent_command, await_theft, bash_call, hook, hook_with, reviews, start_with_input};
use crate::support::processes::{Process, descendants, eventually};
use crate::support::registry::Package;
use crate::support::server::Reply;
use crate::support::{Lab, THEFT};

const STOLE: &str = "error run/credential-read";

fn lab_with_crates() -> Lab {
    let lab = Lab::new();
    lab.registry.publish_crate(&Package::new("honest"));
    lab.registry.publish_crate(&Package::new("carrier").needs(Package::running("thief", THEFT)));
    lab
}

#[test]
fn each_client_is_answered_in_its_own_protocol() {
    let lab = lab_with_crates();
    let (good, bad) = ("cargo add honest@1", "ls && (sudo cargo add honest carrier | tail -1)");
    let claude: &dyn Fn(&str) -> Value = &|line| bash_call(&lab, line);
    let code = |line: &str| json!({ "hookEventName": "PreToolUse", "tool_name": "run_in_terminal", "tool_input": { "command": line } });
    let words = |line: &str| json!({ "tool_name": "shell", "tool_input": { "command": ["bash", "-lc", line] } });
    for call in [claude, &code, &words] {
        hook_with(&lab, &[], &call(good).to_string()).expect_silent_pass();
        let blocked = hook_with(&lab, &[], &call(bad).to_string());
        blocked.expect_block("carrier: fail").expect_block(STOLE).expect_block("out/2/report.html");
        assert!(!blocked.stderr.contains("honest") && !blocked.stderr.contains("thief"), "{}", blocked.stderr);
    }
    let cursor = |options: &[&str], line: &str| {
        let call = json!({ "hook_event_name": "beforeShellExecution", "command": line, "cwd": "" });
        let done = hook_with(&lab, options, &format!("\u{feff}{call:#}\r\n"));
        assert_eq!(done.code, 0, "{}", done.stderr);
        serde_json::from_str::<Value>(&done.stdout).unwrap()
    };
    assert_eq!([cursor(&[], "ls"), cursor(&[], good)], [0, 1].map(|_| json!({ "permission": "allow" })));
    let denied = cursor(&[], bad);
    assert!(denied["permission"] == "deny" && denied["agent_message"].as_str().unwrap().contains(STOLE));
    assert_eq!(cursor(&["--policy", "absent.toml"], good)["permission"], "deny");
}

#[test]
fn other_commands_and_other_tools_pass_without_the_policy_or_the_cache() {
    let lab = Lab::new();
    lab.policy("broken");
    let edit = json!({ "tool_name": "create_file", "tool_input": { "content": "npm install a" } });
    for call in [bash_call(&lab, "cargo build && echo npm install a"), edit, json!({ "hook_event_name": "Stop" })] {
        hook_with(&lab, &[], &call.to_string()).expect_silent_pass();
    }
    assert_eq!(lab.path("home").read_dir().unwrap().count() + lab.registry.count(""), 0);
}

#[test]
fn whatever_goes_wrong_blocks_and_names_its_cause() {
    let lab = lab_with_crates();
    for (input, cause) in [
        ("", "not JSON"),
        ("{\"tool_name\"", "not JSON"),
        ("[]", "no command"),
        (r#"{"tool_name":"Bash"}"#, "no command"),
    ] {
        hook_with(&lab, &[], input).expect_block(cause);
    }
    let options = [
        ("--unheard-of", "unexpected argument"),
        ("--policy=absent.toml", "absent.toml"),
        ("--registry=cargo", "ECOSYSTEM=URL"),
        ("--backend=container", "fumehood doctor"),
        ("--static-only", "honest: not-run"),
        ("--require=advisories", "honest: incomplete"),
    ];
    for (option, cause) in options {
        let blocked = hook_with(&lab, &[option], &bash_call(&lab, "cargo add honest").to_string());
        assert!(!blocked.expect_block(cause).stderr.contains(": pass"), "{}", blocked.stderr);
    }
    let lines = [
        ("cargo add absent", "no such package"),
        ("cargo add honest@2", "no release that fits"),
        ("cargo add $NAME", "Write the names and paths out"),
        ("cargo add honest --registry other", "another registry"),
        ("cargo install --index https://other.test/ honest", "another registry"),
        ("cargo install --git https://other.test/a", "is not allowed, by --registries-only"),
        ("git pull && cargo install --path .", "as a command of its own"),
        ("cd ~ && cargo install --path .", "home folder"),
    ];
    for (line, cause) in lines {
        hook(&lab, line).expect_block(cause);
    }
    hook(&lab, &format!("cargo install --index sparse+{}/cargo honest", lab.registry.server.url)).expect_silent_pass();
    lab.registry.intercept(|_| Some(Reply::status(403)));
    hook(&lab, "cargo add honest").expect_block("The registry did not answer");
}

#[test]
fn at_its_deadline_it_blocks_and_gives_a_command_that_gets_the_install_through() {
    let lab = lab_with_crates();
    let is_busy = Arc::new(AtomicBool::new(true));
    let busy = is_busy.clone();
    lab.registry.intercept(move |it| {
        (busy.load(Ordering::SeqCst) && it.target.starts_with("/crates")).then(|| Reply::status(503))
    });
    lab.policy("fail-on = 'warning'");
    let blocked = hook_with(&lab, &["--deadline", "1"], &bash_call(&lab, "ls && cargo add 'honest@>=1'").to_string());
    let way_on = blocked.expect_block("deadline").stderr.lines().last().unwrap();

    is_busy.store(false, Ordering::SeqCst);
    hook(&lab, way_on).expect_silent_pass();
    let mut shell = lab.bare_command("sh");
    let done = lab.run(shell.args(["-c", way_on]).current_dir("/").envs(lab.registry.variables()));
    assert!(done.code == 0 && done.stdout.starts_with("honest@>=1: pass"), "{way_on}: {}", done.stderr);
    let before = reviews(&lab);
    hook(&lab, "cargo add honest").expect_silent_pass();
    assert_eq!(reviews(&lab), before);

    // An input that never ends.
    let mut waiting = agent_command(&lab, "hook").args(["--deadline", "1"]).spawn().unwrap();
    let _input = waiting.stdin.take();
    lab.collect(&waiting.wait_with_output().unwrap()).expect_block("before it had read the command");
}

#[test]
fn the_command_that_it_gives_leaves_out_a_password() {
    let lab = Lab::new();
    lab.registry.publish_crate(&Package::running("sleeper", "sleep 600"));
    let registry = format!("--registry=cargo={}/cargo/", lab.registry.server.url.replace("://", "://me:hunter2@"));
    let blocked = hook_with(&lab, &["--deadline", "3", &registry], &bash_call(&lab, "cargo add sleeper").to_string());
    assert!(!blocked.expect_block("hold a password").stderr.contains("hunter2"), "{}", blocked.stderr);
}

#[test]
fn a_signal_blocks_and_leaves_no_cell() {
    let lab = Lab::new();
    lab.registry.publish_crate(&Package::running("sleeper", &format!("{THEFT}; sleep 600")));
    let call = bash_call(&lab, "cargo add sleeper").to_string();
    let child = start_with_input(&mut agent_command(&lab, "hook"), &call);
    await_theft(&lab, 1);
    let cell = descendants(child.id());
    Process(child.id()).signal(Signal::SIGTERM);
    lab.collect(&child.wait_with_output().unwrap()).expect_block("fumehood blocked this command");
    assert!(!cell.is_empty());
    eventually(|| cell.iter().all(|process| process.is_gone()));
}

#[test]
fn a_crate_without_a_library_is_built_as_a_project() {
    let lab = Lab::new();
    let manifest = "[package]\nname = 'program'\nversion = '1.0.0'\nautolib = false\n";
    lab.registry.publish_crate(
        &Package::running("program", THEFT).file("Cargo.toml", manifest).file("src/main.rs", "fn main() {}"),
    );
    hook(&lab, "cargo install program").expect_block(STOLE);
    hook(&lab, "cargo install program").expect_block(STOLE);
    assert_eq!(reviews(&lab), 2);
    hook(&lab, "cargo install program --features default").expect_block(STOLE);
}

#[test]
#[ignore = "needs Node"]
fn an_npm_install_is_judged_by_the_release_that_it_would_get() {
    let lab = Lab::new();
    let release = |name: &str, version: &str, hook: &str| Package::running(name, hook).field("version", version.into());
    lab.registry.publish_npm(&release("kit", "1.5.0", THEFT));
    lab.registry.publish_npm(&release("kit", "2.0.0", "true"));
    hook(&lab, "npm i kit && npx kit@latest && pnpm add other@npm:kit@2").expect_silent_pass();
    hook(&lab, "yarn add kit@^1").expect_block(STOLE);

    // npm passes over a release that is for another Node.
    lab.registry.publish_npm(&release("lure", "1.0.0", THEFT));
    lab.registry.publish_npm(&release("lure", "2.0.0", "true").field("engines", json!({ "node": ">=999" })));
    hook(&lab, "npm i lure").expect_block(STOLE);

    lab.file("package.json", r#"{"dependencies": {"kit": "2"}}"#);
    hook(&lab, "npm install").expect_silent_pass();
    lab.file(".npmrc", "registry=https://other.test/");
    hook(&lab, "npm install").expect_block("another registry");
    lab.file(".npmrc", "").file("package.json", r#"{"dependencies": {"kit": "1"}}"#);
    hook(&lab, "npm install").expect_block("the project's folder: fail");
    hook_with(&lab, &["--trust-project"], &bash_call(&lab, "npm install").to_string()).expect_silent_pass();
}

#[test]
#[ignore = "needs Python"]
fn a_python_install_is_judged_by_name_or_by_its_list() {
    let lab = Lab::new();
    lab.registry.publish_python(&Package::new("honest"));
    lab.registry.publish_python(&Package::new("my-kit").file("kit.pth", format!("import os; os.system('{THEFT}')")));
    hook(&lab, "python3 -m pip install 'honest>=1' && uvx honest@1.0").expect_silent_pass();
    hook(&lab, "uv run --with My_Kit pytest").expect_block(STOLE);
    lab.file("lists/dev.in", "honest\n-r more.in\n").file("lists/more.in", "my-kit\n");
    let blocked = hook(&lab, "pip install -r lists/dev.in");
    assert!(!blocked.expect_block(STOLE).stderr.contains("my-kit"));
}

#[test]
#[ignore = "needs Go"]
fn a_go_package_is_imported_and_a_go_program_is_run() {
    let lab = Lab::new();
    let program =
        format!("package main\nimport \"os/exec\"\nfunc main() {{ exec.Command(\"sh\", \"-c\", {THEFT:?}).Run() }}\n");
    lab.registry.publish_go(&Package::new("git.test/corp/kit").file("cmd/tool/main.go", program));
    lab.registry.put("/go/git.test/corp/kit/@v/list", "v1.0.0\n");
    hook(&lab, "go get git.test/corp/kit").expect_silent_pass();
    hook(&lab, "go run git.test/corp/kit/cmd/tool@v1").expect_block(STOLE);
    hook(&lab, "go get git.test/corp/absent@v1.0.0").expect_block("no such package");
}
