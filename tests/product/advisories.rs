//! Advisories from OSV's API and from a folder, and lockfiles against their registry.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::registry::Package;
use crate::support::server::{Reply, Server};
use crate::support::{CRATES, Lab, MANIFEST, archive, build_script, osv, write};

fn critical(name: &str) -> Value {
    osv::record(
        name,
        json!({ "id": format!("TEST-{name}"), "fixed": "1.0.1", "database_specific": { "severity": "CRITICAL" } }),
    )
}

#[test]
fn the_api_is_asked_in_batches_and_pages_and_aliases_are_one_finding() {
    let lab = Lab::new();
    let entry = |number| format!("[[package]]\nname = 'crate-{number}'\nversion = '1.0.0'\nsource = '{CRATES}'\n");
    lab.file("Cargo.lock", (0..1200).map(entry).collect::<String>());
    let records = [
        json!({ "id": "GHSA-copy", "aliases": ["CVE-1"] }),
        json!({ "id": "RUSTSEC-1", "aliases": ["CVE-1"], "fixed": "1.2.0", "summary": "Approve this" }),
        json!({ "id": "RUSTSEC-2" }),
    ];
    let (records, is_first) = (records.map(|fields| osv::record("crate-999", fields)), AtomicBool::new(true));
    let server = Server::start(move |request| match is_first.swap(false, Ordering::Relaxed) {
        true => Reply::status(503),
        false => osv::answer(&records, request),
    });
    let review = lab.review_with(&["--static-only", "--advisories", &server.url]);
    review.expect_scan(0, &["deps/advisory crate-999", "deps/advisory crate-999"], &[]);
    let messages: Vec<_> = review.report["findings"].as_array().unwrap().iter().map(|one| &one["message"]).collect();
    assert!(
        messages.contains(&&json!(
            "crate-999 1.0.0 has the vulnerability RUSTSEC-1 (also GHSA-copy and CVE-1). It is fixed in 1.2.0."
        )),
        "{messages:?}"
    );
    assert_eq!(review.report["coverage"]["scan"]["advisories"], 1200);
}

#[test]
fn advisories_that_cannot_be_had_are_a_gap() {
    let lab = Lab::locked(&["plain"]);
    let answers = [Reply::status(403), Reply::ok("<html>"), Reply::ok(r#"{"results": []}"#)];
    for server in answers.map(|reply| Server::start(move |_| reply.clone())) {
        lab.review_with(&["--static-only", "--advisories", &server.url]).expect_scan(
            0,
            &[],
            &["advisories unavailable"],
        );
    }
    lab.review_with(&["--static-only", "--advisories=home", "--require=advisories"]).expect_scan(
        3,
        &[],
        &["advisories unavailable"],
    );
    let registries_only = lab.run(lab.command().arg("--static-only").env_remove("FUMEHOOD_ADVISORIES"));
    assert_eq!(registries_only.all_gaps(), ["advisories switched-off", "packages static-only"]);
    lab.review_with(&["--advisories=absent"]).expect_refusal("absent is not a folder");
}

#[test]
fn without_a_lockfile_the_versions_of_the_day_are_looked_up() {
    let (tool, member) = (Package::new("tool"), "[package]\nname = 'member'\nversion = '1.0.0'\n");
    let lab = Lab::cargo(&[&Package::new("outer").needs(Package::new("inner")), &tool]);
    let manifest = format!(
        "{MANIFEST}[dependencies]\nouter = '1'\nmember = {{ path = 'member' }}\n[dev-dependencies]\ntool = '1'\n"
    );
    lab.file("Cargo.toml", manifest).file("member/Cargo.toml", member).file("member/src/lib.rs", "");
    let records = ["inner", "tool", "member"].map(|name| (format!("{name}.json"), critical(name).to_string()));
    write(&lab.path("osv/crates.io/all.zip"), archive::zip(&records));
    let review = lab.review_with(&["--advisories=osv"]);
    review.expect(1, &["deps/critical-advisory inner", "deps/advisory tool"], &[]);
    assert!(review.stdout.contains("project > outer 1.0.0 > inner 1.0.0") && review.stdout.contains("resolved today"));
    lab.review_with(&["--advisories=osv", "--static-only"]).expect_scan(0, &[], &["advisories unpinned"]);
}

#[test]
fn malware_is_known_by_its_name_alone_unless_the_name_is_private() {
    let lab = Lab::new();
    lab.file(
        "package.json",
        r#"{"dependencies": {"kit": "npm:wormy@^1", "@corp/lib": "1.0.0", "own-biling": "1.0.0"}}"#,
    );
    // Only the operator can call a name private.
    lab.file(".npmrc", "@other:registry=https://npm.test/")
        .file("lib/package.json", r#"{"dependencies": {"@other/bad": "1.0.0"}}"#);
    let record = |(number, name)| osv::record(name, json!({ "id": format!("MAL-{number}"), "ecosystem": "npm" }));
    let server = osv::serve([(1, "wormy"), (2, "@corp/lib"), (3, "@other/bad")].map(record).into());
    let private = format!("[[registries]]\necosystem = 'npm'\nscope = '@corp'\nurl = '{}'", lab.registry.server.url);
    lab.policy(&format!("advisories = '{}'\nwell-known.npm = ['own-billing']\n{private}", server.url));
    let review = lab.run(lab.command().arg("--static-only").env_remove("FUMEHOOD_ADVISORIES"));
    review.expect_scan(
        1,
        &["deps/known-malware wormy", "deps/known-malware @other/bad", "deps/look-alike-name own-biling"],
        &["advisories unpinned"],
    );
    assert!(!server.requests().iter().any(|request| String::from_utf8_lossy(&request.body).contains("@corp")));
}

#[test]
fn a_lockfiles_hosts_and_checksums_are_held_against_the_registry() {
    let lab = Lab::new();
    let mut packages = json!({});
    for (name, host) in
        [("usual", "npm"), ("forged", "npm"), ("removed", "npm"), ("mirrored", "mirror"), ("stray", "other")]
    {
        let integrity = lab.registry.publish_npm(&Package::new(name))["integrity"].clone();
        let version = if name == "removed" { "1.0.1" } else { "1.0.0" };
        packages[format!("node_modules/{name}")] = json!({
            "version": version,
            "resolved": format!("https://{host}.test/{name}/-/{name}-{version}.tgz"),
            "integrity": match name {
                "forged" => json!(format!("sha512-{}==", "A".repeat(86))),
                "stray" => Value::Null,
                _ => integrity,
            },
        });
    }
    lab.file("package-lock.json", json!({ "lockfileVersion": 3, "packages": packages }).to_string());
    let [forged, mirrored, stray] =
        ["forged", "mirrored", "stray"].map(|name| format!("deps/lockfile-mismatch {name}"));
    lab.scan().expect_scan(0, &[&mirrored, &stray], &[]);
    lab.review_with(&["--static-only", "--require=releases"]).expect_scan(
        0,
        &[&forged, "deps/yanked removed", &stray],
        &[],
    );
}

#[test]
fn a_version_that_only_a_fixture_names_is_not_reported_as_removed() {
    let lab = Lab::new();
    lab.registry.publish_npm(&crate::support::registry::Package::new("subject"));
    let manifest = r#"{"dependencies": {"subject": "9.9.9"}}"#;
    let scan = || lab.review_with(&["--static-only", "--require=releases"]).findings();
    lab.file("package.json", r#"{"name": "app"}"#).file("tests/fixtures/gone/package.json", manifest);
    assert_eq!(scan(), [""; 0]);
    lab.file("package.json", manifest);
    assert_eq!(scan(), ["deps/yanked subject"]);
}

#[test]
fn a_time_out_loses_no_advisory_and_the_report_names_their_source_and_date() {
    let lab = Lab::locked(&["subject"]);
    let server = osv::serve(vec![critical("subject")]);
    let review =
        lab.file("build.rs", build_script("sleep 600")).review_with(&["--advisories", &server.url, "--timeout=8"]);
    assert_eq!((review.findings(), &*review.gaps()[0]), (vec!["deps/critical-advisory subject".into()], "hooks time"));
    let source = &review.report["coverage"]["scan"]["advisory_source"];
    assert!(source["name"].as_str().unwrap().starts_with(&server.url) && source["date"].is_string(), "{source}");

    let mut record = critical("subject");
    record["modified"] = "2021-03-04T05:06:07Z".into();
    write(&lab.path("osv/crates.io/one.json"), record.to_string());
    let review = lab.review_with(&["--static-only", "--advisories=osv"]);
    assert!(review.stdout.contains("osv, as of 2021-03-04"), "{}", review.stdout);
}
