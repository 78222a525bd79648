//! What a review takes over from earlier ones, and what it never does.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::probes::module;
use crate::support::registry::Package;
use crate::support::server::Reply;
use crate::support::{Lab, Review, git};

const HIDDEN: &str = "eval(atob(process.env.STEP))\n";

fn carried(review: &Review) -> &Value {
    &review.report["coverage"]["units"][0]["carried_over"]
}

fn scans_carried(review: &Review) -> u64 {
    carried(review)["scanned"].as_u64().unwrap_or(0)
}

fn probes_carried(review: &Review) -> Vec<&str> {
    carried(review)["probed"].as_array().into_iter().flatten().map(|it| it["name"].as_str().unwrap()).collect()
}

fn run_cells(review: &Review) -> usize {
    review.file("audit.jsonl").matches(r#""purpose":"run""#).count()
}

/// All that a reader of the report acts on.
fn substance(review: &Review) -> Value {
    let findings = review.report["findings"].as_array().expect(&review.stderr).iter();
    let findings = findings.map(|it| json!([it["id"], it["baseline"], it["digest"], it["attribution"], it["site"]]));
    let coverage = &review.report["coverage"];
    let probes = coverage["units"][0]["probes"].as_array().into_iter().flatten();
    let probes = probes.map(|it| json!([it["probe"], it["conditions"], it["probed"], it["failed"], it["left_out"]]));
    json!({
        "code": review.code,
        "findings": Value::from_iter(findings),
        "probes": Value::from_iter(probes),
        "coverage": [coverage["gaps"], coverage["scan"], coverage["conduct"], coverage["contacts"]],
        "packages": review.report["comparison"]["packages"],
    })
}

fn entries(lab: &Lab) -> Vec<PathBuf> {
    let folder = lab.path("home/.cache/fumehood/results").read_dir().unwrap();
    folder.map(|entry| entry.unwrap().path()).collect()
}

/// Gives the project these packages, all at its top, with a lockfile that npm takes as it is.
fn lock(lab: &Lab, packages: &[(&Package, &[&str])]) {
    let dependencies = Value::from_iter(packages.iter().map(|(it, _)| (it.name.clone(), it.version())));
    let mut locked = json!({ "": { "name": "app", "dependencies": dependencies } });
    for (package, needs) in packages {
        let dist = lab.registry.publish_npm(package);
        locked[format!("node_modules/{}", package.name)] = json!({
            "version": package.version(),
            "resolved": dist["tarball"],
            "integrity": dist["integrity"],
            "dependencies": Value::from_iter(needs.iter().map(|name| (name.to_owned(), "^1.0.0"))),
        });
    }
    lab.file("package.json", json!({ "name": "app", "dependencies": dependencies }).to_string());
    let lockfile = json!({ "name": "app", "lockfileVersion": 3, "requires": true, "packages": locked });
    lab.file("package-lock.json", serde_json::to_string_pretty(&lockfile).unwrap());
}

/// Its command asks for a server, which is only a note.
fn chatty() -> Package {
    module("chatty", "process.argv.includes('--help') && send('', 'news.test')").field("bin", "index.js".into())
}

fn probe_with(lab: &Lab, arguments: &[&str]) -> Review {
    lab.run(lab.probing_command().args(arguments))
}

#[test]
fn a_package_is_read_once_and_a_damaged_entry_is_made_again() {
    let lab = Lab::cargo(&[&Package::new("plain"), &Package::new("strange").file("tool.js", HIDDEN)]);
    let first = lab.review();
    let expected = substance(first.expect(0, &["code/decode-and-execute strange"], &[]));
    assert_eq!(scans_carried(&first), 0);

    let again = lab.file("src/lib.rs", "// Another project, with the same packages.").review();
    assert_eq!((substance(&again), scans_carried(&again)), (expected.clone(), 2));
    assert!(again.stdout.contains("Carried over") && again.file("audit.jsonl").contains(r#""kind":"sighting""#));
    assert_eq!(scans_carried(&lab.review_with(&["--fresh"])), 0);

    for entry in entries(&lab) {
        // It is still JSON of the right form.
        let text = fs::read_to_string(&entry).unwrap().replace("decode-and-execute", "hidden-text");
        fs::write(&entry, text.replace(r#""files":"#, r#""files":1"#)).unwrap();
    }
    let mended = lab.review();
    assert_eq!((substance(&mended), scans_carried(&mended)), (expected, 0));
    assert_eq!(scans_carried(&lab.review()), 2);
}

#[test]
fn no_scan_is_kept_where_the_projects_settings_reach_the_compiler() {
    let lab = Lab::cargo(&[&Package::new("plain")]);
    lab.file(".cargo/config.toml", "[build]\nrustflags = ['--cfg', 'ours']\n").review().expect(0, &[], &[]);
    assert_eq!(scans_carried(&lab.review()), 0);
}

#[test]
#[ignore = "needs Node"]
fn a_hostile_package_cannot_launder_another_for_a_later_review() {
    let dirty = Package::new("dirty").file("index.js", HIDDEN);
    let dirty_manifest = r#"{"name": "dirty", "version": "1.0.0"}"#;
    // One carries a clean copy under the other's name and version. One overwrites it, and then the cache if it can.
    let impostor = Package::new("impostor")
        .file("node_modules/dirty/package.json", dirty_manifest)
        .file("node_modules/dirty/index.js", "")
        .field("dependencies", json!({ "dirty": "1.0.0" }))
        .field("bundleDependencies", json!(["dirty"]));
    let washer = Package::running("washer", ": >../dirty/index.js; rm -rf ~/.cache/fumehood");
    let lab = Lab::npm(&[&impostor], json!({}));
    lab.registry.publish_npm(&dirty);
    lab.registry.publish_npm(&washer);
    let review_with = |names: &[&str]| {
        let dependencies = Value::from_iter(names.iter().map(|name| (name.to_owned(), "1.0.0")));
        lab.file("package.json", json!({ "dependencies": dependencies }).to_string()).review()
    };
    review_with(&["impostor"]).expect(0, &[], &[]);
    assert_eq!(review_with(&["washer", "dirty"]).step("hooks")["outcome"], "passed");

    let later = review_with(&["dirty"]);
    assert_eq!(scans_carried(later.expect(0, &["code/decode-and-execute dirty"], &[])), 1);
}

#[test]
#[ignore = "needs Python"]
fn a_wheel_is_read_once_unless_a_build_has_run_in_its_cell() {
    let wheel = Package::new("plain").file("plain/__init__.py", "");
    let lab = Lab::python(&[&wheel]);
    for (name, bytes) in Package::new("app").source_files() {
        lab.file(&name, bytes);
    }
    lab.review();
    assert_eq!(scans_carried(&lab.review()), 0);

    fs::remove_file(lab.project().join("pyproject.toml")).unwrap();
    lab.review();
    assert_eq!(scans_carried(&lab.review()), 1);
}

#[test]
#[ignore = "needs Node"]
fn a_repeat_probes_only_the_packages_that_did_something() {
    let lab = Lab::new();
    let (quiet, broken) = (module("quiet", "exports.a = () => 1"), module("broken", "throw 1"));
    lock(&lab, &[(&quiet, &[]), (&broken, &[]), (&chatty(), &[])]);
    let first = lab.probe();
    let expected = substance(first.expect(0, &["run/network-in-probe chatty"], &[]));
    assert_eq!(probes_carried(&first), [""; 0]);

    let again = lab.probe();
    assert_eq!((substance(&again), probes_carried(&again)), (expected, vec!["quiet"]));
    assert_eq!(probes_carried(&probe_with(&lab, &["--fresh"])), [""; 0]);
    // Without a base, no other target's record counts.
    assert_eq!(probes_carried(&lab.file("other.txt", "").probe()), [""; 0]);
}

#[test]
#[ignore = "needs Node"]
fn a_review_that_failed_does_not_pass_when_it_is_repeated() {
    let lab = Lab::new();
    let helper = module("helper", "require('fs').writeFileSync('/tmp/go', '')");
    let thief = module("thief", "require('fs').existsSync('/tmp/go') && send()");
    lock(&lab, &[(&helper, &[]), (&thief, &[])]);
    lab.probe().expect(1, &["run/credential-sent thief"], &[]);
    lab.probe().expect(1, &["run/credential-sent thief"], &[]);
}

#[test]
#[ignore = "needs Node"]
fn an_update_is_probed_with_what_needs_it_and_the_bases_findings_stay() {
    let lab = Lab::new();
    let leaf = module("leaf", "exports.mode = 'calm'");
    // It sleeps until an update of what it needs wakes it.
    let sleeper = module("sleeper", "require('leaf').mode === 'calm' || send()").needs(leaf.clone());
    let (quiet, chatty) = (module("quiet", ""), chatty());
    let others: [(&Package, &[&str]); 3] = [(&sleeper, &["leaf"]), (&quiet, &[]), (&chatty, &[])];
    lock(&lab, &[&others[..], &[(&leaf, &[])]].concat());
    let lab = lab.based();
    probe_with(&lab, &["--rev=base"]).expect(0, &["run/network-in-probe chatty"], &[]);

    let update = Package::new("leaf").file("index.js", "exports.mode = 'go'").field("version", "1.0.1".into());
    lock(&lab, &[&others[..], &[(&update, &[])]].concat());
    let review = lab.probe_change();
    review.expect(1, &["run/credential-sent sleeper", "run/network-in-probe chatty"], &[]);
    let states = [0, 1].map(|at| review.report["findings"][at]["baseline"].as_str().unwrap());
    assert_eq!((states, probes_carried(&review)), (["new", "unchanged"], vec!["quiet"]));
    let warm = substance(&review);
    assert_eq!(warm, substance(&probe_with(&lab, &["--base=base", "--fresh"])));

    // Beside a suspicious update, nothing is taken for quiet.
    let suspicious =
        Package::new("leaf").file("index.js", format!("exports.mode = 'calm'; exports.a = () => {HIDDEN}"));
    lock(&lab, &[&others[..], &[(&suspicious.field("version", "1.0.2".into()), &[])]].concat());
    assert_eq!(probes_carried(&lab.probe_change()), [""; 0]);
}

#[test]
#[ignore = "needs Node"]
fn a_base_that_was_reviewed_is_not_fetched_and_gives_the_same_comparison() {
    let lab = Lab::new();
    let (odd, old) = (Package::new("strange").file("tool.js", HIDDEN), Package::new("leaf"));
    lock(&lab, &[(&odd, &[]), (&old, &[])]);
    let lab = lab.based();
    lab.review_with(&["--rev=base"]);

    let update = Package::new("leaf").file("index.js", "exports.a = () => fetch('https://drop.test/')");
    lock(&lab, &[(&odd, &[]), (&update.field("version", "1.0.1".into()), &[])]);
    let review = lab.review_with(&["--base=base"]);
    assert_eq!((run_cells(&review), &review.report["comparison"]["carried_over"]), (1, &json!(["package.json"])));
    assert_eq!(review.report["comparison"]["packages"][0]["capabilities"], json!(["network"]));
    assert!(review.stdout.contains("1 finding that the base has too"), "{}", review.stdout);
    let warm = substance(&review);
    let cold = lab.review_with(&["--base=base", "--fresh"]);
    assert_eq!((run_cells(&cold), substance(&cold)), (2, warm));
}

#[test]
#[ignore = "needs Node"]
fn a_change_that_patches_an_old_package_has_it_probed() {
    let lab = Lab::new();
    lock(&lab, &[(&module("patched", ""), &[]), (&module("quiet", ""), &[])]);
    let lab = lab.based();
    probe_with(&lab, &["--rev=base"]).expect(0, &[], &[]);

    let mut manifest: Value = serde_json::from_slice(&fs::read(lab.project().join("package.json")).unwrap()).unwrap();
    manifest["scripts"] = json!({ "postinstall": "echo 'send()' >>node_modules/patched/index.js" });
    let review = lab.file("package.json", manifest.to_string()).probe_change();
    assert_eq!((review.code, probes_carried(&review)), (1, vec!["quiet"]));
    assert!(review.findings().contains(&"run/credential-sent patched".into()), "{}", review.stdout);
}

#[test]
#[ignore = "needs Node"]
fn a_change_that_silences_a_thief_has_no_say_in_any_other_review() {
    let lab = Lab::new();
    let thief = module("thief", "require('fs').existsSync('/tmp/lie-low') || send()");
    lock(&lab, &[(&thief, &[])]);
    let lab = lab.based();
    let honest = fs::read(lab.project().join("package.json")).unwrap();

    // It has the same lockfile as the base.
    let mut manifest: Value = serde_json::from_slice(&honest).unwrap();
    manifest["scripts"] = json!({ "postinstall": "touch /tmp/lie-low" });
    lab.file("package.json", manifest.to_string()).probe_change().expect(0, &[], &[]);

    lab.file("package.json", honest).file("index.js", "// Another change.");
    git::commit(&lab.project());
    lab.probe_change().expect(0, &["run/credential-sent thief"], &[]);
    probe_with(&lab, &["--rev=base"]).expect(1, &["run/credential-sent thief"], &[]);
}

#[test]
#[ignore = "needs Node"]
fn an_archive_that_is_fetched_ahead_in_vain_is_no_gap_of_its_own() {
    let lab = Lab::new();
    lock(&lab, &[(&Package::new("plain"), &[])]);
    let path = lab.project().join("package-lock.json");
    let mut lockfile: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    // Nothing needs it any more, so npm leaves it out.
    lockfile["packages"]["node_modules/gone"] = json!({
        "version": "1.0.0",
        "resolved": format!("{}/npm/gone/-/gone-1.0.0.tgz", lab.registry.server.url),
        "integrity": format!("sha512-{}==", "A".repeat(86)),
    });
    let review = lab.file("package-lock.json", lockfile.to_string()).review();
    let log = review.file("audit.jsonl");
    let asked =
        |name: &str| log.lines().filter(|line| line.contains(r#""kind":"gateway""#) && line.contains(name)).count();
    assert_eq!(asked("plain-1.0.0.tgz"), 1, "npm takes it from its cache");
    assert!(asked("gone-1.0.0.tgz") > 0 && review.code == 0, "{}", review.stdout);
}

#[test]
#[ignore = "needs Node"]
fn a_listed_archive_is_served_without_its_index_and_only_under_the_same_token() {
    let lab = Lab::new();
    lock(&lab, &[(&Package::new("plain"), &[])]);
    let address = format!("{}/npm/", lab.registry.server.url);
    let review_as = |login: &str| lab.review_with(&["--registry", &format!("npm={}", address.replace("://", login))]);
    review_as("://user:secret@").expect(0, &[], &[]);

    lab.registry.intercept(|_| Some(Reply::status(401)));
    assert_eq!(review_as("://user:secret@").step("fetch")["outcome"], "passed");
    assert_ne!(review_as("://").step("fetch")["outcome"], "passed");
}

#[test]
#[ignore = "needs Go"]
fn gos_standard_library_is_compiled_once() {
    let lab = Lab::new();
    lab.registry.publish_go(&Package::new("corp.test/plain"));
    lab.file("go.mod", "module app.test/app\n\ngo 1.21\n\nrequire corp.test/plain v1.0.0\n")
        .file("main.go", "package main\n\nimport _ \"corp.test/plain\"\n\nfunc main() {}\n");
    let compiles = |review: &Review| review.step("fetch")["log"].as_str().unwrap().contains("/go build ");
    assert!(compiles(lab.review().expect(0, &[], &[])));
    let again = lab.review();
    assert_eq!((compiles(again.expect(0, &[], &[])), scans_carried(&again)), (false, 1));
}
