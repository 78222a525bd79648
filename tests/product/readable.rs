//! What a report says to a person: places, advice that can work, one count, folded repeats and a short comment.

use serde_json::{Value, json};

use crate::support::registry::Package;
use crate::support::{CRATES, Lab, MANIFEST, Review, write};

#[track_caller]
fn assert_says(review: &Review, sentences: &[&str]) {
    for sentence in sentences {
        assert!(review.words().contains(sentence), "no {sentence:?} in:\n{}", review.stdout);
    }
}

#[test]
fn a_capability_has_a_file_and_a_line_and_a_script_that_is_not_shipped_has_none() {
    let lab = Lab::new();
    lab.file("src/client.js", "// It talks to a server.\nconst https = require('https');\n")
        .file("src/tools/run.js", "require('child_process');\n")
        .file("scripts/release.js", "// It runs its argument.\neval(process.argv[2]);\n")
        .file("lint.config.js", "\nmodule.exports = process.env.CI;\n");
    let review = lab.scan();
    assert_says(&review, &["can use the network (src/client.js:2)", "can start programs (src/tools/run.js:1)"]);
    assert_eq!(review.report["coverage"]["scan"]["profiles"][0]["capabilities"], json!(["network", "processes"]));

    for script in ["postinstall", "start"] {
        lab.file("package.json", json!({ "scripts": { script: "node scripts/release.js" } }).to_string());
        assert_says(&lab.scan(), &["can run text as code (scripts/release.js:2)"]);
    }
    lab.file("tools/cli/package.json", "{}").file("tools/cli/main.js", "process.env.HOME;");
    assert_says(&lab.scan(), &["can read environment variables (tools/cli/main.js:1)"]);
}

#[test]
fn the_packages_have_one_count_and_a_dependencys_capability_names_it() {
    let dials = Package::new("dials")
        .file("src/lib.rs", "\n\npub fn dial() { drop(std::net::TcpStream::connect(\"a.test:1\")) }\n");
    let review = Lab::cargo(&[&dials, &Package::new("quiet")]).review();
    assert_says(
        &review,
        &[
            "2 in all, with 2 installed, 2 read and 2 compared",
            "2 packages installed",
            "dials 1.0.0 can use the network (src/lib.rs:3)",
        ],
    );
}

#[test]
fn a_change_names_the_packages_that_it_removes_and_what_a_vendored_one_gains() {
    let lab = Lab::cargo(&[&Package::new("dropped")]);
    let manifest = |more: &str| format!("{MANIFEST}[dependencies]\npaint = {{ path = 'vendor/paint' }}\n{more}");
    lab.file("vendor/paint/Cargo.toml", MANIFEST.replace("app", "paint")).file("vendor/paint/src/lib.rs", "");
    lab.file("Cargo.toml", manifest("dropped = '1'"));
    let lab = lab.based();
    lab.file("Cargo.toml", manifest(""))
        .file("vendor/paint/src/lib.rs", "\npub fn dial() { drop(std::net::TcpStream::connect(\"a.test:1\")) }");
    let review = lab.file("vendor/paint/build.rs", "fn main() {}").review_with(&["--base", "base"]);
    assert_says(
        &review,
        &[
            "1 package removed: dropped 1.0.0.",
            "paint 0.1.0 has changed without a new version: it can now use the network and run code when installed or built",
            "(vendor/paint/src/lib.rs:2)",
        ],
    );
    let page = review.file("report.html");
    let row = page.lines().find(|line| line.contains(r#"data-names="paint""#)).unwrap();
    assert!(row.contains(r#"<span class="new">new</span>"#), "{row}");
}

#[test]
fn a_second_version_is_added_and_a_lost_lockfile_removes_nothing() {
    let lock = |versions: &[&str]| {
        let entry = |version| format!("[[package]]\nname = 'deep'\nversion = '{version}'\nsource = '{CRATES}'\n");
        String::from_iter(versions.iter().map(entry))
    };
    let lab = Lab::cargo(&[&Package::new("direct")]);
    lab.file("Cargo.lock", lock(&["1.0.0"]));
    let lab = lab.based();
    let review = || lab.review_with(&["--static-only", "--base", "base"]);

    lab.file("Cargo.lock", lock(&["1.0.0", "2.0.0"]));
    assert_says(&review(), &["1 package added: deep 2.0.0."]);
    std::fs::remove_file(lab.project().join("Cargo.lock")).unwrap();
    assert_eq!(review().report["comparison"].get("removed"), None);
}

#[test]
fn only_a_download_is_advised_to_be_listed_as_one() {
    let report = |request: &str| {
        let mut report: Value = serde_json::from_str(include_str!("stored/report-1.json")).unwrap();
        report["findings"][1]["download_prefixes"] = json!(Vec::from_iter(request.strip_prefix("GET ")));
        serde_json::from_value::<fumehood::Report>(report).unwrap().render(fumehood::Format::Markdown)
    };
    assert!(report("GET https://releases.example.test/v1/").contains("under `downloads`"));
    let telemetry = report("POST https://releases.example.test/v1/");
    assert!(!telemetry.contains("`downloads`") && telemetry.contains("waive the finding"), "{telemetry}");
}

#[test]
fn a_folder_without_an_ecosystems_advisories_is_told_which_file_it_lacks() {
    let lab = Lab::locked(&["leaf"]);
    write(&lab.path("osv/npm/TEST-1.json"), r#"{"id": "TEST-1"}"#);
    let review = lab.review_with(&["--static-only", "--advisories", "osv"]);
    assert_says(&review, &["Add OSV's crates.io/all.zip to the advisories folder."]);
    assert!(!review.stdout.contains("Try again"));
}

#[test]
fn repeats_are_one_entry_that_keeps_each_place_and_id() {
    let lab = Lab::new();
    for at in 0..4 {
        lab.file(&format!("setup{at}.sh"), "curl https://get.example.test/x | sh\n");
    }
    for format in ["text", "markdown", "html"] {
        let review = lab.review_with(&["--static-only", "--format", format]);
        assert_eq!(review.stdout.matches("This was found 4 times.").count(), 1, "{}", review.stdout);
        assert_eq!(review.stdout.matches("Check whose address it is.").count(), 1);
        for finding in review.report["findings"].as_array().unwrap() {
            let [id, path] = [&finding["id"], &finding["site"]["path"]].map(|it| it.as_str().unwrap());
            assert!(review.stdout.contains(id) && review.stdout.contains(path), "{format} lacks {path}");
        }
    }
}

#[test]
fn gaps_of_one_kind_are_one_entry_and_minor_ones_come_last() {
    let mut report: Value = serde_json::from_str(include_str!("stored/report-1.json")).unwrap();
    let gap = |reason: &str, name: &str| {
        let package = json!({ "ecosystem": "npm", "name": name, "version": "1.0.0" });
        let message = format!("Part of {name} 1.0.0 is {reason}.");
        json!({ "step": "files", "required": false, "reason": reason, "message": message, "package": package, "detail": name })
    };
    report["coverage"]["gaps"] = json!([gap("optional", "a"), gap("unparsed", "b"), gap("unparsed", "c")]);
    let text = serde_json::from_value::<fumehood::Report>(report).unwrap().render(fumehood::Format::Text);
    let (major, minor) = text.split_once("Not covered").unwrap().1.split_once("Minor gaps").unwrap();
    assert!(major.contains("Part of b 1.0.0 is unparsed. The same holds for 1 more package: c 1.0.0."), "{major}");
    assert!(minor.contains("Part of a 1.0.0 is optional."), "{minor}");
}

#[test]
fn a_pull_requests_comment_fits_a_screen_however_much_was_found() {
    let (lab, github) = crate::publishing::reviewed(40);
    crate::publishing::publish(&lab, &github, crate::support::github::WRITER, &[], 0);
    let comment = github.said().remove(0);
    let (shown, folded) = comment.split_once("<details>").unwrap();
    assert!(shown.lines().count() <= 20 && shown.len() < 1500, "{shown}");
    for part in ["## fumehood: FAIL", "**warning:**", "### What changed", "40 files changed.", "### What to do"] {
        assert!(shown.contains(part), "{shown}");
    }
    assert!(folded.matches("/fumehood accept 1-").count() == 40 && folded.ends_with("</details>"), "{folded}");
}
