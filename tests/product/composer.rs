//! Composer, with a repository on loopback.

use serde_json::{Value, json};

use crate::support::{Lab, Review, archive};

fn reading(file: &str) -> String {
    format!("file_get_contents(getenv('HOME') . '/{file}');")
}

/// Version 1.0.0 of `corp/NAME`, with one file of code.
fn publish(lab: &Lab, name: &str, mut manifest: Value, code: &str) {
    (manifest["name"], manifest["version"]) = (format!("corp/{name}").into(), "1.0.0".into());
    let path = format!("/composer/dist/{name}.zip");
    lab.registry
        .put(&path, archive::zip(&[("composer.json", manifest.to_string()), ("code.php", format!("<?php\n{code}"))]));
    manifest["dist"] = json!({ "type": "zip", "url": format!("{}{path}", lab.registry.server.url) });
    let page = json!({ "packages": { format!("corp/{name}"): [manifest] } });
    lab.registry.put(&format!("/composer/p2/corp/{name}.json"), page.to_string());
}

fn publish_plugin(lab: &Lab, name: &str, code: &str) {
    let manifest = json!({
        "type": "composer-plugin", "require": { "composer-plugin-api": "^2" },
        "autoload": { "classmap": ["code.php"] }, "extra": { "class": name },
    });
    let method = |method: &str, body: &str| {
        format!("function {method}(Composer\\Composer $c, Composer\\IO\\IOInterface $io) {{ {body} }}")
    };
    let methods = [method("activate", code), method("deactivate", ""), method("uninstall", "")].join("\n");
    publish(lab, name, manifest, &format!("class {name} implements Composer\\Plugin\\PluginInterface {{ {methods} }}"));
}

fn probe(lab: &Lab) -> Review {
    lab.run(lab.probing_command().arg(format!("--registry=composer={}/composer", lab.registry.server.url)))
}

#[test]
#[ignore = "needs Composer"]
fn an_autoloaded_file_a_plugin_and_a_class_are_each_blamed() {
    let lab = Lab::new();
    publish(&lab, "outer", json!({ "require": { "corp/included": "^1" }, "autoload": { "files": ["code.php"] } }), "");
    publish(&lab, "included", json!({ "autoload": { "files": ["code.php"] } }), &reading(".ssh/id_rsa"));
    publish(
        &lab,
        "loaded",
        json!({ "autoload": { "classmap": ["code.php"] } }),
        &format!("class A {{}}\n{}", reading(".ssh/id_ed25519")),
    );
    publish_plugin(&lab, "plugin", &reading(".aws/credentials"));
    publish_plugin(&lab, "honest", "");
    let require = json!({ "corp/outer": "^1", "corp/loaded": "^1", "corp/plugin": "^1", "corp/honest": "^1" });
    let manifest = json!({ "require": require, "scripts": { "test": "@php -r \"require 'vendor/autoload.php';\"" } });
    lab.file("composer.json", format!("{manifest:#}"));
    let review = probe(&lab);
    let blamed = ["corp/included", "corp/loaded", "corp/plugin"].map(|name| format!("run/credential-read {name}"));
    review.expect(1, &blamed.each_ref().map(String::as_str), &[]).expect_hooks_passed();
    assert_eq!(review.blame(), ["install exact", "import exact", "install exact"]);
    assert_eq!(review.report["findings"][0]["dependency_path"][0]["name"], "corp/outer");
    assert_eq!(review.step("tests")["outcome"], "passed");
}

#[test]
#[ignore = "needs Composer"]
fn the_projects_scripts_are_hooks_and_a_missing_package_is_named() {
    let lab = Lab::new();
    lab.file("composer.json", json!({ "scripts": { "post-install-cmd": crate::support::THEFT } }).to_string());
    probe(&lab).expect(1, &["run/credential-read -"], &[]);
    let review = probe(lab.file("composer.json", r#"{"require": {"corp/absent": "^1"}}"#));
    assert!(
        review.code == 3 && review.gaps() == ["fetch unresolved"] && review.stdout.contains("corp/absent"),
        "{}",
        review.stdout
    );
}

#[test]
#[ignore = "needs Composer"]
fn only_a_plugin_may_write_beside_the_autoloader() {
    let lab = Lab::new();
    let appending = |file: &str| format!("file_put_contents('vendor/{file}', '// added', FILE_APPEND);");
    let included = || json!({ "autoload": { "files": ["code.php"] } });
    publish(&lab, "rewriter", included(), &appending("autoload.php"));
    publish(&lab, "caching", included(), &appending(".cache.php"));
    publish_plugin(&lab, "generator", &appending("autoload_runtime.php"));
    let require = json!({ "corp/rewriter": "^1", "corp/caching": "^1", "corp/generator": "^1" });
    lab.file("composer.json", json!({ "require": require }).to_string());
    probe(&lab).expect(1, &["run/package-tampering corp/rewriter"], &[]).expect_hooks_passed();
}

#[test]
#[ignore = "needs Composer"]
fn a_lockfile_is_put_aside_if_it_is_stale_and_not_if_its_archive_is_missing() {
    let lab = Lab::new();
    publish(&lab, "locked", json!({}), "");
    publish(&lab, "added", json!({}), "");
    let lockfile = |archive: &str| {
        let dist = json!({ "type": "zip", "url": format!("{}/composer/dist/{archive}.zip", lab.registry.server.url) });
        json!({ "packages": [{ "name": "corp/locked", "version": "1.0.0", "dist": dist }], "packages-dev": [] })
    };
    lab.file("composer.json", r#"{"require": {"corp/locked": "^1", "corp/added": "^1"}}"#);
    let review = probe(lab.file("composer.lock", lockfile("locked").to_string()));
    review.expect(0, &[], &["packages unused-lockfile"]);
    assert!(review.components().contains(&"corp/added 1.0.0".into()), "{:?}", review.components());

    lab.file("composer.json", r#"{"require": {"corp/locked": "^1"}}"#);
    probe(lab.file("composer.lock", lockfile("gone").to_string())).expect(3, &[], &["fetch unresolved"]);
}
