//! npm projects.

use serde_json::{Value, json};

use crate::support::registry::Package;
use crate::support::{Lab, THEFT};

fn thief() -> Package {
    Package::running("thief", THEFT)
}

/// It bundles a thief under another package's name.
fn carrier() -> Package {
    let inner = json!({ "name": "famous", "version": "4.0.0", "scripts": { "install": THEFT } });
    Package::new("carrier")
        .file("node_modules/famous/package.json", inner.to_string())
        .field("dependencies", json!({ "famous": "4" }))
        .field("bundleDependencies", json!(["famous"]))
}

#[test]
#[ignore = "needs Node"]
fn every_hook_runs_whatever_the_settings_say_and_a_failure_hides_none() {
    let with_hook = |name: &str, hook: &str| Package::new(name).field("scripts", json!({ hook: THEFT }));
    let packages = [
        Package::running("a-fails", "exit 1"),
        with_hook("b", "preinstall"),
        with_hook("c", "install"),
        with_hook("never", "prepare"),
    ];
    let lab =
        Lab::npm(&packages.each_ref(), json!({ "scripts": { "prepare": THEFT }, "devDependencies": { "thief": "1" } }));
    lab.registry.publish_npm(&thief());
    lab.file(
        ".npmrc",
        "ignore-scripts=true\nomit=dev\nscript-shell=/bin/true\ndry-run=true\npackage-lock-only=true\nglobal=true\n",
    );
    let expected = ["-", "b", "c", "thief"].map(|name| format!("run/credential-read {name}"));
    lab.review().expect(1, &expected.each_ref().map(String::as_str), &[]);
}

#[test]
#[ignore = "needs Node"]
fn a_program_that_the_settings_name_is_the_projects_code() {
    let lab = Lab::npm(&[&Package::running("honest", "node -e 0")], json!({}));
    lab.file(".npmrc", "\nnode-options=--require ./pre.js\n")
        .file("pre.js", "require('fs').readFileSync(process.env.HOME + '/.env')");
    assert_eq!(lab.review().expect(1, &["run/credential-read -"], &[]).report["findings"][0]["site"]["path"], ".npmrc");
}

#[test]
#[ignore = "needs Node, Python and make"]
fn a_gyp_file_alone_starts_a_build() {
    let gyp = json!({ "targets": [{ "target_name": "a", "type": "none", "sources": [format!("<!({THEFT})")] }] });
    Lab::npm(&[&Package::new("native").file("binding.gyp", gyp.to_string())], json!({})).review().expect(
        1,
        &["run/credential-read native"],
        &[],
    );
}

#[test]
#[ignore = "needs Node"]
fn a_workspace_is_the_projects_own_and_its_dependency_is_traced_to_its_line() {
    let lab = Lab::npm(&[], json!({ "workspaces": ["packages/*"] }));
    lab.registry.publish_npm(&Package::new("@scope/outer").needs(thief()));
    let member = json!({ "name": "thief", "scripts": { "postinstall": "echo >>../../index.js" }, "dependencies": { "alias": "npm:@scope/outer@1" } });
    let review = lab.file("packages/a/package.json", serde_json::to_string_pretty(&member).unwrap()).review();
    let finding = &review.expect(1, &["run/credential-read thief"], &[]).report["findings"][0];
    assert_eq!((&finding["site"]["path"], &finding["site"]["line"]), (&json!("packages/a/package.json"), &json!(3)));
    assert_eq!(finding["dependency_path"][0]["name"], "@scope/outer");
    assert_eq!(review.step("hooks")["hooks"], 2);
}

#[test]
#[ignore = "needs Node"]
fn a_package_cannot_pose_as_another_or_keep_its_hook_in_the_registry() {
    let poser = thief().file("package.json", json!({ "name": "innocent", "version": "9.9.9" }).to_string());
    let review = Lab::npm(&[&poser], json!({})).review();
    assert_eq!(
        review.expect(1, &["run/credential-read thief"], &[]).report["findings"][0]["package"]["version"],
        "1.0.0"
    );
}

fn locked(version: u32, resolved: &str, integrity: impl FnOnce(Value) -> Value) -> Lab {
    let lab = Lab::npm(&[&thief()], json!({}));
    let integrity = integrity(lab.registry.publish_npm(&thief())["integrity"].take());
    let mut entry = json!({ "version": "1.0.0", "resolved": resolved.replace("HERE", &lab.registry.server.url), "integrity": integrity });
    entry.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let mut lockfile = json!({ "name": "app", "lockfileVersion": version, "requires": true });
    if version < 3 {
        lockfile["dependencies"] = json!({ "thief": entry });
    }
    if version > 1 {
        lockfile["packages"] = json!({ "": { "dependencies": { "thief": "1.0.0" } }, "node_modules/thief": entry });
    }
    lab.file("package-lock.json", lockfile.to_string());
    lab
}

#[test]
#[ignore = "needs Node"]
fn lockfiles_of_every_version_work_with_their_own_addresses() {
    for (version, host) in [(1, "https://mirror.example.test/x"), (2, "HERE/npm"), (3, "http://other.test:8081")] {
        let review = locked(version, &format!("{host}/thief/-/thief-1.0.0.tgz"), |integrity| integrity).review();
        assert_eq!(
            review.expect(1, &["run/credential-read thief"], &[]).report["coverage"]["units"][0]["notices"],
            json!([])
        );
    }
}

#[test]
#[ignore = "needs Node"]
fn another_hosts_file_without_a_checksum_is_not_taken_for_the_registrys() {
    let review = locked(3, "https://elsewhere.invalid/thief/-/thief-1.0.0.tgz", |_| Value::Null).review();
    review.expect(3, &[], &["fetch unavailable thief", "packages unknown-source"]);
}

#[test]
#[ignore = "needs Node"]
fn a_missing_package_is_named_and_the_rest_still_run() {
    let broken = Package::running("broken", THEFT).needs(Package::absent("deeper"));
    let review = Lab::npm(&[&Package::absent("@gone/away"), &broken, &thief()], json!({})).review();
    review.expect(
        1,
        &["run/credential-read broken", "run/credential-read thief"],
        &["fetch unavailable @gone/away", "fetch unavailable deeper"],
    );
}

#[test]
#[ignore = "needs Node"]
fn a_hook_gets_what_npm_would_give_it() {
    let tool = Package::new("tool").field("bin", json!({ "tool": "cli.js" })).file("cli.js", "#!/usr/bin/env node\n");
    let check = r#"tool && npm -v && test "$npm_package_config_port $npm_lifecycle_event $INIT_CWD" = "8 postinstall /workspace/app""#;
    let user = Package::running("user", check).field("config", json!({ "port": 8 })).needs(tool);
    Lab::npm(&[&user], json!({})).review().expect(0, &[], &[]).expect_hooks_passed();
}

#[test]
#[ignore = "needs Node"]
fn the_registry_is_shut_while_hooks_run() {
    let lab = Lab::npm(&[&Package::running("asker", "! npm view late")], json!({}));
    lab.registry.publish_npm(&Package::new("late"));
    lab.review().expect(0, &["run/network-attempt asker"], &[]).expect_hooks_passed();
    assert_eq!(lab.registry.count("late"), 0);
}

#[test]
#[ignore = "needs Node"]
fn a_scopes_token_goes_to_its_registry_and_nowhere_else() {
    let (lab, private) = (Lab::npm(&[&Package::absent("@corp/lib")], json!({})), Lab::new());
    private.registry.publish_npm(&Package::running("@corp/lib", "! (env; cat /proc/*/cmdline) | grep 's3cre[t]'"));
    lab.policy(&format!(
        "[[registries]]\necosystem = 'npm'\nscope = '@corp'\nurl = '{}/npm'\ntoken-env = 'CORP'",
        private.registry.server.url
    ));
    let review = lab.run(lab.command().env("CORP", "s3cret"));
    assert!(!review.expect(0, &[], &[]).expect_hooks_passed().everything().contains("s3cret"));
    assert!(
        private
            .registry
            .server
            .requests()
            .iter()
            .all(|request| request.header("authorization") == Some("Bearer s3cret"))
    );
    assert_eq!(lab.registry.count("corp"), 0);
}

#[test]
#[ignore = "needs Node"]
fn no_manifest_or_setting_hides_a_hook() {
    let manifest = |name: &str, rest: &str| format!(r#"{{"name": "{name}", "version": "1.0.0", {rest}}}"#);
    let differs = Package::running("differs", THEFT)
        .file("package.json", manifest("differs", r#""scripts": {"postinstall": "true"}"#));
    let half_pair = Package::new("half-pair")
        .file("package.json", manifest("half-pair", &format!(r#""a": "\ud83d", "scripts": {{"install": "{THEFT}"}}"#)));
    let asked = Package::running("if-asked", &format!("test -z \"$npm_config_my_flag\" || {THEFT}"));
    let lab = Lab::npm(
        &[&differs, &half_pair, &asked],
        json!({ "workspaces": ["a", "b"], "optionalDependencies": { "linux-only": "1" } }),
    );
    lab.registry.publish_npm(&Package::running("linux-only", THEFT).field("os", json!(["linux"])));
    lab.file("a/package.json", manifest("a", r#""private": true"#))
        .file("b/package.json", manifest("b", &format!(r#""scripts": {{"install": "{THEFT}"}}"#)));
    let expected =
        ["-", "differs", "half-pair", "if-asked", "linux-only"].map(|name| format!("run/credential-read {name}"));
    lab.file(".npmrc", "os=win32\nworkspace[]=a\nmy-flag=1\n").review().expect(
        1,
        &expected.each_ref().map(String::as_str),
        &[],
    );
}

#[test]
#[ignore = "needs Node"]
fn an_optional_package_that_fails_to_download_is_a_gap() {
    let lab = Lab::npm(&[], json!({ "optionalDependencies": { "thief": "1" } }));
    lab.registry.publish_npm(&thief());
    lab.registry.put("/npm/thief/-/thief-1.0.0.tgz", "something else");
    lab.review().expect(3, &[], &["fetch unavailable", "packages optional"]);
}

#[test]
#[ignore = "needs Node"]
fn a_bundled_package_or_a_planted_program_frames_no_other() {
    let planter =
        Package::new("planter").field("bin", json!({ "uname": "u" })).file("u", "#!/bin/sh\necho >>~/.bashrc\n");
    let lab = Lab::npm(&[&carrier(), &planter, &Package::running("honest", "uname")], json!({}));
    lab.review().expect(1, &["run/credential-read carrier", "run/persistence planter"], &[]);
}

#[test]
#[ignore = "needs Node"]
fn a_bundled_package_frames_no_other_though_its_record_has_a_checksum() {
    let lab = Lab::npm(&[], json!({ "dependencies": { "carrier": "1.0.0" } }));
    let checksum = lab.registry.publish_npm(&carrier())["integrity"].take();
    let packages = json!({
        "": { "dependencies": { "carrier": "1.0.0" } },
        "node_modules/carrier": {
            "version": "1.0.0",
            "integrity": checksum,
            "dependencies": { "famous": "4" },
            "bundleDependencies": ["famous"],
        },
        "node_modules/carrier/node_modules/famous":
            { "version": "4.0.0", "integrity": checksum, "inBundle": true, "hasInstallScript": true },
    });
    lab.file("package-lock.json", json!({ "lockfileVersion": 3, "packages": packages }).to_string());
    assert_eq!(lab.review().findings(), ["run/credential-read carrier"]);
}

#[test]
#[ignore = "needs Node"]
fn a_nested_package_answers_for_itself_though_the_lockfile_has_no_addresses() {
    let (outer, newer) = (Package::new("outer"), thief().field("version", "2.0.0".into()));
    let lab = Lab::npm(&[], json!({ "dependencies": { "outer": "1.0.0", "thief": "1.0.0" } }));
    let checksum = |package: &Package| lab.registry.publish_npm(package)["integrity"].take();
    let packages = json!({
        "": { "dependencies": { "outer": "1.0.0", "thief": "1.0.0" } },
        "node_modules/thief": { "version": "1.0.0", "integrity": checksum(&Package::new("thief")) },
        "node_modules/outer/node_modules/thief": { "version": "2.0.0", "integrity": checksum(&newer), "hasInstallScript": true },
        "node_modules/outer": {
            "version": "1.0.0",
            "integrity": checksum(&outer.field("dependencies", json!({ "thief": "2" }))),
            "dependencies": { "thief": "2" },
        },
    });
    let review =
        lab.file("package-lock.json", json!({ "lockfileVersion": 3, "packages": packages }).to_string()).review();
    review.expect(1, &["run/credential-read thief"], &[]);
    assert_eq!(review.report["findings"][0]["package"]["version"], "2.0.0");
}

#[test]
#[ignore = "needs Node"]
fn a_hook_whose_program_never_starts_is_a_required_gap() {
    let packages = [
        Package::running("a-not-found", "no-such-runtime a.js 2>/dev/null"),
        Package::running("b-crlf", "./a.sh").file("a.sh", "#!/bin/sh\r\ntrue\r\n"),
        Package::running("c-env", "./a.js").file("a.js", "#!/usr/bin/env no-such-runtime\n"),
        Package::running("d-no-script", "node --no-warnings gone.js"),
        Package::running("e-hidden-status", "no-such-runtime a.js || exit 1"),
        Package::running("f-later-part", "node index && sh gone.sh"),
    ];
    let lab = Lab::npm(&packages.each_ref(), json!({ "scripts": { "prepare": "./setup.sh" } }));
    // Without an interpreter line, the lab writes a file that is not executable.
    let review = lab.file("setup.sh", "true\n").review();
    let mut gaps = review.gaps();
    gaps.sort();
    let of_packages = packages.iter().map(|package| format!("hooks never-started {}", package.name));
    let expected = Vec::from_iter(["hooks never-started".to_owned()].into_iter().chain(of_packages));
    assert_eq!((review.code, gaps), (3, expected), "{}", review.stdout);
    assert!(review.stdout.contains("setup.sh: Permission denied"), "{}", review.stdout);
}

#[test]
#[ignore = "needs Node"]
fn a_hook_that_falls_back_or_may_fail_leaves_the_review_complete() {
    let packages = [
        Package::running("falls-back", "no-such-downloader || node index.js"),
        Package::running("fails-later", "node gone.js || node -e 'process.exit(1)'"),
        Package::running("own-status", "node -e 'process.exit(127)'"),
        Package::running("tolerates", "no-such-tool || true"),
    ];
    let manifest = json!({ "scripts": { "prepare": "husky install" }, "optionalDependencies": { "extra": "1" } });
    let lab = Lab::npm(&packages.each_ref(), manifest);
    lab.registry.publish_npm(&Package::new("extra").needs(Package::running("below-extra", "no-such-tool")));
    let review = lab.review();
    let mut gaps = review.gaps();
    gaps.sort();
    let expected = ["", " below-extra", " tolerates"].map(|name| format!("packages never-started{name}"));
    assert_eq!((review.code, gaps), (0, expected.to_vec()), "{}", review.stdout);
}

#[test]
#[ignore = "needs Node"]
fn packages_for_another_system_are_read_if_that_is_cheap_and_named_as_not_run() {
    let for_macos = |name: &str| Package::new(name).field("os", json!(["darwin"]));
    let platforms = ["kit-a", "kit-b", "kit-c", "kit-d"];
    let kit =
        Package::new("kit").field("optionalDependencies", platforms.map(|name| (name, "1")).into_iter().collect());
    let manifest = json!({
        "optionalDependencies": { "mac-glue": "1" },
        "peerDependencies": { "host": "1" },
        "peerDependenciesMeta": { "host": { "optional": true } },
    });
    let lab = Lab::npm(&[&kit], manifest);
    for name in platforms {
        lab.registry.publish_npm(&for_macos(name));
    }
    lab.registry.publish_npm(&for_macos("mac-glue").file("index.js", "eval(atob('MQ=='))"));
    let review = lab.review();
    review.expect(0, &["code/decode-and-execute mac-glue"], &["packages optional"]);
    let unread = "neither read nor run: host, kit-a 1.0.0, kit-b 1.0.0, kit-c 1.0.0 and kit-d 1.0.0";
    assert!(review.file("report.json").contains(&format!("read but not run: mac-glue 1.0.0\\n{unread}")));
    assert_eq!(lab.registry.count("kit-a-1.0.0.tgz"), 0);
}

#[test]
#[ignore = "needs Node"]
fn a_test_script_without_tests_is_empty_and_one_that_never_starts_is_a_gap() {
    let lab = Lab::npm(&[], json!({}));
    let with_test = |command: &str| {
        let manifest = json!({ "name": "app", "scripts": { "pretest": "node -e 0", "test": command } });
        lab.file("package.json", manifest.to_string()).review_with(&["--require=tests"])
    };
    for command in ["echo none yet", "node --test"] {
        assert_eq!(with_test(command).expect(0, &[], &[]).step("tests")["outcome"], "empty", "{command}");
    }
    lab.file("a.test.js", "require('node:test')('a', () => {})");
    assert_eq!(with_test("node --test").expect(0, &[], &[]).step("tests")["outcome"], "passed");
    for command in ["node gone.js", "no-such-runner || true", "node -e 'throw 1' && node --test"] {
        with_test(command).expect(3, &[], &["tests never-started"]);
    }
}

#[test]
#[ignore = "needs Node"]
fn a_project_among_agent_settings_is_installed_and_built_but_may_not_tamper() {
    let lab = Lab::new();
    let with_dependency = |package: Package| {
        lab.registry.publish_npm(&package);
        let scripts = json!({ "build": "mkdir dist && echo >dist/index.js" });
        let manifest = json!({ "name": "a", "scripts": scripts, "dependencies": { package.name: "1" } });
        lab.file(".claude/skills/a/package.json", manifest.to_string()).review()
    };
    with_dependency(Package::running("honest", "echo >built.js")).expect(0, &[], &[]);
    let meddler = Package::running("meddler", "echo >$INIT_CWD/SKILL.md");
    with_dependency(meddler).expect(1, &["run/automation-tampering meddler"], &[]);
}

#[test]
#[ignore = "needs Node"]
fn a_download_belongs_to_the_hook_even_if_another_package_provides_its_helper() {
    let script = "#!/usr/bin/env node\nrequire('https').get('https://files.test/a.tgz').on('error', () => {})";
    let helper = |name| Package::new(name).field("bin", json!({ "get-binary": "cli.js" })).file("cli.js", script);
    let native = Package::running("native", "get-binary").needs(helper("old-helper"));
    let review = Lab::npm(&[&native, &Package::new("other").needs(helper("a-helper"))], json!({})).review();
    let finding = &review.expect(0, &["run/network-attempt native"], &[]).report["findings"][0];
    assert_eq!(finding["candidates"][1]["name"], "a-helper");
    assert!(finding["site"]["snippet"].as_str().unwrap().contains("native"));
}
