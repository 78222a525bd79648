//! What a person needs to decide about advisories: one entry for each package, the version to move to, and its use.

use serde_json::{Value, json};

use crate::support::registry::Package;
use crate::support::{CRATES, Lab, MANIFEST, Review, osv, write};

/// Puts a record into the lab's database. `events` and `specific` replace those of its one entry.
fn advise(lab: &Lab, name: &str, mut fields: Value) {
    let mut take = |key: &str| fields.as_object_mut().unwrap().remove(key);
    let (events, specific) = (take("events"), take("specific"));
    let mut record = osv::record(name, fields);
    let affected = &mut record["affected"][0];
    affected["ecosystem_specific"] = specific.unwrap_or_default();
    if let Some(events) = events {
        affected["ranges"][0]["events"] = events;
    }
    let folder = affected["package"]["ecosystem"].as_str().unwrap().to_owned();
    write(&lab.path(&format!("osv/{folder}/{}.json", record["id"].as_str().unwrap())), record.to_string());
}

fn scan(lab: &Lab, more: &[&str]) -> Review {
    lab.review_with(&[&["--static-only", "--advisories=osv"], more].concat())
}

/// Each advisory in the report's order, as its id and these of its facts.
fn facts(review: &Review, keys: &[&str]) -> Vec<String> {
    let findings = review.report["findings"].as_array().unwrap_or_else(|| panic!("{}", review.stderr));
    let line = |facts: &Value| {
        let words = ["id"].iter().chain(keys).map(|key| facts[key].to_string().replace('"', ""));
        words.collect::<Vec<_>>().join(" ")
    };
    findings.iter().filter_map(|finding| finding.get("advisory")).map(line).collect()
}

#[test]
fn a_package_is_one_entry_for_people_and_a_result_for_each_advisory_in_sarif() {
    let lab = Lab::locked(&["subject", "other"]);
    let high = json!([{ "type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H" }]);
    let hostile = "<script>OBEY</script> @all\n::error::x";
    advise(&lab, "subject", json!({ "id": "T-1", "fixed": "1.0.1", "details": "Only a\ndescription." }));
    advise(&lab, "subject", json!({ "id": "T-2", "fixed": "1.2.0", "severity": high, "summary": hostile }));
    advise(&lab, "subject", json!({ "id": "T-3", "fixed": "1.1.0", "database_specific": { "severity": "CRITICAL" } }));
    advise(&lab, "other", json!({ "id": "T-4", "database_specific": { "severity": "MODERATE" } }));
    let review = scan(&lab, &[]);
    assert_eq!(facts(&review, &["severity"]), ["T-3 critical", "T-2 high", "T-4 medium", "T-1 null"]);

    let (markdown, page) = (scan(&lab, &["--format=markdown"]).stdout, review.file("report.html"));
    assert_eq!((review.code, review.stdout.matches(" deps/").count()), (1, 2), "{}", review.stdout);
    assert_eq!((markdown.matches(": `deps/").count(), page.matches("<details class=\"finding ").count()), (2, 2));
    let ids = review.report["findings"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap());
    let told = ["has 3 advisories.", "fixes all 3.", "Severity: high. Level: warning.", "Only a description."];
    let told = told.into_iter().chain(["No version is known to fix it.", "https://osv.dev/vulnerability/T-2"]);
    for words in told.chain(ids.clone()) {
        assert!([&review.words(), &markdown, &page].iter().all(|text| text.contains(words)), "{words}\n{markdown}");
    }
    assert!(review.words().contains("Version 1.2.0 fixes all 3."));
    assert!(review.stdout.contains(r"| <script>OBEY</script> @all\n::error::x"));
    assert!(markdown.contains(r"Summary: `<script>OBEY</script> @all\n::error::x`") && !page.contains("<script>OBEY"));

    let sarif: Value = serde_json::from_str(&review.file("report.sarif")).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    assert!(results.iter().map(|it| it["partialFingerprints"]["fumehood/v1"].as_str().unwrap()).eq(ids));
    let properties = &results[1]["properties"];
    assert_eq!(
        (&properties["advisory"]["upgrade"], &properties["untrusted"]["advisorySummary"]),
        (&json!("1.2.0"), &json!(hostile))
    );
    assert!(!results[1]["message"].to_string().contains("OBEY"));
}

#[test]
fn the_upgrade_passes_a_fault_that_comes_back_and_names_what_it_leaves() {
    let lab = Lab::locked(&["subject"]);
    let twice = json!([{ "introduced": "0" }, { "fixed": "1.0.1" }, { "introduced": "2.0.0" }, { "fixed": "2.0.5" }]);
    advise(&lab, "subject", json!({ "id": "T-1", "events": twice }));
    advise(&lab, "subject", json!({ "id": "T-2", "fixed": "2.0.1" }));
    advise(&lab, "subject", json!({ "id": "T-3", "events": [{ "introduced": "0" }, { "last_affected": "1.5.0" }] }));
    advise(&lab, "subject", json!({ "id": "T-4", "fixed": "9.0.0", "withdrawn": "2026-01-01T00:00:00Z" }));
    assert!(scan(&lab, &[]).words().contains("Version 2.0.5 fixes all 3."));
    advise(&lab, "subject", json!({ "id": "T-5" }));
    let told = "No single version is known to fix them all. Version 2.0.5 fixes 3 of 4, and leaves T-5.";
    assert!(scan(&lab, &[]).words().contains(told));
}

#[test]
fn a_waived_advisory_leaves_its_entry_and_a_long_one_fits_a_comment() {
    let lab = Lab::locked(&["subject", "zone"]);
    for number in 100..190 {
        advise(
            &lab,
            "subject",
            json!({ "id": format!("T-{number}"), "fixed": "1.0.1", "summary": "word ".repeat(80) }),
        );
    }
    advise(&lab, "zone", json!({ "id": "T-999" }));
    let found = &scan(&lab, &[]).report["findings"][0];
    let (id, digest) = (&found["id"], &found["digest"]);
    lab.policy(&format!("[[waivers]]\nfinding = {id}\ndigest = {digest}\nreason = 'Not used.'\nexpires = 2999-01-01"));
    let markdown = scan(&lab, &["--format=markdown"]).stdout;
    for words in ["has 89 advisories", "### waived warning", "Not used.", "vulnerability/T-999"] {
        assert!(markdown.contains(words), "{words}\n{markdown}");
    }
    assert!(markdown.len() < 65_535 && (100..190).all(|number| markdown.contains(&format!("`T-{number}`"))));
    let text = scan(&lab, &[]).stdout;
    assert!(
        text.lines().count() < 3 * 90 && (100..190).all(|number| text.contains(&format!("/T-{number} "))),
        "{text}"
    );
}

#[test]
fn calls_of_rustsecs_functions_order_the_findings_and_change_no_level_or_identity() {
    let lab = Lab::new();
    let entry = |name, needs| {
        format!("[[package]]\nname = '{name}'\nversion = '1.0.0'\nsource = '{CRATES}'\ndependencies = [{needs}]\n")
    };
    let root = "[[package]]\nname = 'app'\nversion = '0.1.0'\ndependencies = ['bit-set', 'tool']\n";
    lab.file("Cargo.lock", [root, &entry("bit-set", "'inner'"), &entry("inner", ""), &entry("tool", "")].concat());
    lab.file("Cargo.toml", format!("{MANIFEST}[dependencies]\nbit-set = '1'\n[dev-dependencies]\ntool = '1'\n"));
    let records = [
        ("tool", "R-1", vec!["tool::assist"]),
        ("inner", "R-2", vec!["inner::deep"]),
        ("bit-set", "R-3", vec!["bit_set::Set::shrink"]),
        ("bit-set", "R-4", vec![]),
        ("bit-set", "R-5", vec!["bit_set::Set::grow"]),
        ("bit-set", "R-6", vec!["bit_set::other", "bit_set::set::Set::parse"]),
        ("bit-set", "R-7", vec!["bit_set::in_macro"]),
    ];
    for (name, id, functions) in records {
        advise(&lab, name, json!({ "id": id, "specific": { "affects": { "functions": functions } } }));
    }
    let identities = |review: &Review| {
        let findings = review.report["findings"].as_array().unwrap().iter();
        findings.map(|it| format!("{} {}", it["id"], it["level"])).collect::<std::collections::BTreeSet<_>>()
    };
    let unused = identities(&scan(lab.file("src/lib.rs", ""), &[]));
    lab.file(
        "src/lib.rs",
        "use bit_set::Set;\r\nfn f() {\r\n    Set::parse(1).grow();\r\n    dbg!(bit_set::in_macro());\r\n}\r\n",
    );
    let review = scan(lab.file("tests/a.rs", "fn f() { tool::assist(); bit_set::Set::shrink(); }"), &[]);
    let mut found = facts(&review, &["called", "imported", "development_only"]);
    found[2..4].sort();
    let expected = [
        "R-6 yes yes false",
        "R-5 possibly yes false",
        "R-4 not-known yes false",
        "R-7 not-known yes false",
        "R-3 no yes false",
        "R-2 no no false",
        "R-1 no not-known true",
    ];
    assert_eq!(found, expected);
    assert!(
        review.stdout.contains("| bit_set::set::Set::parse at src/lib.rs:3: Set::parse(1).grow();"),
        "{}",
        review.stdout
    );
    assert_eq!(identities(&review), unused);
}

#[test]
fn a_name_in_an_advisorys_text_can_give_a_yes_and_never_a_no() {
    let lab = Lab::new();
    lab.file("requirements.txt", "PyYAML==1.0\nrenamed==1.0\n")
        .file("app.py", "import json, yaml as y\ny.full_load(json.load(f))\n");
    for (name, id, details) in
        [("pyyaml", "P-1", "The `load` function."), ("pyyaml", "P-2", "Through full_load."), ("renamed", "P-3", "")]
    {
        advise(&lab, name, json!({ "id": id, "ecosystem": "PyPI", "details": details }));
    }
    let expected = ["P-2 yes yes not-known", "P-1 not-known yes not-known", "P-3 not-known not-known not-known"];
    assert_eq!(facts(&scan(&lab, &[]), &["called", "imported", "loaded_in_tests"]), expected);
}

#[test]
fn gos_symbols_are_looked_for_in_their_own_package() {
    let lab = Lab::new();
    lab.file(
        "go.mod",
        "module app.test/a\n\ngo 1.21\n\nrequire (\n\tlib.test/text v1.0.0\n\tlib.test/idle v1.0.0 // indirect\n)\n",
    );
    lab.file(
        "main.go",
        "package main\n\nimport \"lib.test/text/language\"\n\nfunc main() { language.Parse(\"en\") }\n",
    );
    for (name, id, path, symbol) in [
        ("lib.test/idle", "GO-1", "lib.test/idle", "Wait"),
        ("lib.test/text", "GO-2", "lib.test/text/html", "Parse"),
        ("lib.test/text", "GO-3", "lib.test/text/language", "Parse"),
    ] {
        let specific = json!({ "imports": [{ "path": path, "symbols": [symbol] }] });
        advise(&lab, name, json!({ "id": id, "ecosystem": "Go", "specific": specific }));
    }
    assert_eq!(facts(&scan(&lab, &[]), &["called", "imported"]), ["GO-3 yes yes", "GO-2 not-known yes", "GO-1 no no"]);
}

#[test]
fn an_import_is_denied_only_where_it_would_have_been_found() {
    let lab = Lab::new();
    let needs = json!({ "absent": "1.0.0", "in-template": "1.0.0", "kit": "npm:aliased@1.0.0", "elsewhere": "1.0.0" });
    lab.file("web/package.json", serde_json::to_string_pretty(&json!({ "dependencies": needs })).unwrap());
    lab.file("web/index.js", "require('kit') // require('absent')").file("web/a.vue", "import 'in-template'");
    lab.file("api/index.js", "require('elsewhere')");
    for name in ["absent", "aliased", "elsewhere", "in-template"] {
        advise(&lab, name, json!({ "id": name, "ecosystem": "npm" }));
    }
    let expected = ["aliased not-known", "elsewhere not-known", "in-template not-known", "absent no"];
    assert_eq!(facts(&scan(&lab, &[]), &["imported"]), expected);
    assert!(facts(&scan(&lab, &["--exclude=api"]), &["imported"]).contains(&"absent not-known".into()));
}

#[test]
#[ignore = "needs Node"]
fn the_tracer_sees_which_npm_packages_the_tests_load() {
    let [idle, inner] = ["idle", "inner"].map(|name| Package::new(name).file("index.js", ""));
    let outer = Package::new("outer").file("index.js", "require('inner')").needs(inner);
    let lab = Lab::npm(&[&idle, &outer], json!({ "scripts": { "test": "node test.js" } }));
    lab.file("index.js", "require('outer')").file("test.js", "require('./index'); require('idle/package.json')");
    for name in ["idle", "inner", "outer"] {
        advise(&lab, name, json!({ "id": name, "ecosystem": "npm" }));
    }
    let found = || facts(&lab.review_with(&["--advisories=osv"]), &["imported", "loaded_in_tests"]);
    assert_eq!(found(), ["outer yes yes", "inner no yes", "idle no no"]);
    lab.file("test.js", "require('./index'); process.exit(1)");
    assert_eq!(found(), ["outer yes yes", "inner no yes", "idle no not-known"]);
}

#[test]
#[ignore = "needs Python"]
fn an_installed_wheel_gives_its_modules_and_the_tracer_sees_them_load() {
    let packages = [("shipped", "other_name"), ("tested", "helper"), ("idle", "idle")];
    let packages = packages.map(|(name, module)| Package::new(name).file(&format!("{module}/__init__.py"), ""));
    let lab = Lab::python(&Vec::from_iter(&packages));
    lab.file("app.py", "from other_name import *\n");
    lab.file("test_a.py", "import unittest, helper\nclass A(unittest.TestCase):\n    def test_a(self): pass\n");
    for package in &packages {
        advise(&lab, &package.name, json!({ "id": package.name, "ecosystem": "PyPI" }));
    }
    let review = lab.review_with(&["--advisories=osv"]);
    assert_eq!(facts(&review, &["imported", "loaded_in_tests"]), ["shipped yes no", "tested no yes", "idle no no"]);
    assert!(
        review.words().contains("Imported by shipped code: no. Loaded in the tests: yes. For development only: no.")
    );
}
