//! Reports give the versions that the project pins, whatever could be installed in the cell.

use serde_json::{Value, json};

use crate::support::registry::{Package, sha256};
use crate::support::{Lab, Review, archive, git, osv, write};

const READ_KEY: &str = "import os; open(os.path.expanduser('~/.ssh/id_rsa'))\n";
/// Reading alone is enough to report it.
const HIDDEN: &str = "import base64\nexec(base64.b64decode(text))\n";
const FUTURE: &str = ">=3.99";

/// One wheel on a lab's index.
#[derive(Clone, Copy, Default)]
struct Release<'a> {
    name: &'a str,
    version: &'a str,
    python: &'a str,
    needs: &'a [&'a str],
    files: &'a [(&'a str, &'a str)],
}

fn release<'a>(name: &'a str, version: &'a str) -> Release<'a> {
    Release { name, version, ..Release::default() }
}

fn index(releases: &[Release]) -> Lab {
    let lab = Lab::new();
    releases.iter().for_each(|release| lab.registry.put(&format!("/simple/{}/", release.name), ""));
    for Release { name, version, python, needs, files } in releases {
        let needs: String = needs.iter().map(|need| format!("Requires-Dist: {need}\n")).collect();
        let described = [
            ("METADATA", format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")),
            ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into()),
            ("RECORD", String::new()),
        ];
        let mut members = Vec::from(described.map(|(file, text)| (format!("{name}-{version}.dist-info/{file}"), text)));
        members.extend(files.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())));
        let (file, body) = (format!("{name}-{version}-py3-none-any.whl"), archive::zip(&members));
        let link = format!("<a href='/files/{file}#sha256={}' data-requires-python='{python}'>a</a>", sha256(&body));
        let page = format!("/simple/{name}/");
        lab.registry.put(&page, [lab.registry.get(&page), link.into_bytes()].concat());
        lab.registry.put(&format!("/files/{file}"), body);
    }
    lab
}

/// `forms` needs `web`, which needs `sql`. The latest `web` runs on no Python that exists.
fn framework() -> Lab {
    index(&[
        Release { needs: &["sql"], files: &[("web.pth", READ_KEY)], ..release("web", "5.0") },
        Release { needs: &["sql"], python: FUTURE, files: &[("web.py", HIDDEN)], ..release("web", "6.0") },
        Release { needs: &["web>=4"], ..release("forms", "2.3") },
        release("sql", "0.5"),
        release("sql", "0.6"),
    ])
}

/// Reviews with one advisory for every version of each of these packages.
fn review_with_advisories(lab: &Lab, ecosystem: &str, names: &[&str], more: &[&str]) -> Review {
    for name in names {
        let record = osv::record(name, json!({ "id": format!("TEST-{name}"), "ecosystem": ecosystem }));
        write(&lab.path(&format!("osv/{ecosystem}/{name}.json")), record.to_string());
    }
    lab.review_with(&[&["--advisories", "osv"], more].concat())
}

fn spelled(package: &Value) -> String {
    format!("{} {}", package["name"].as_str().unwrap(), package["version"].as_str().unwrap_or("-"))
}

fn bill(review: &Review) -> Vec<String> {
    let bill: Value = serde_json::from_str(&review.file("sbom.cdx.json")).unwrap();
    bill["components"].as_array().unwrap().iter().map(spelled).collect()
}

fn found<'a>(review: &'a Review, rule: &'a str) -> impl Iterator<Item = &'a Value> {
    review.report["findings"].as_array().unwrap().iter().filter(move |finding| finding["rule"] == rule)
}

fn blamed(review: &Review, rule: &str) -> Vec<String> {
    found(review, rule).map(|finding| spelled(&finding["package"])).collect()
}

fn installed(review: &Review) -> Vec<String> {
    let packages = review.report["coverage"]["units"][0]["packages"].as_array().unwrap();
    packages.iter().map(|package| spelled(&package["id"])).collect()
}

#[track_caller]
fn gap<'a>(review: &'a Review, reason: &str) -> &'a Value {
    let gaps = review.report["coverage"]["gaps"].as_array().unwrap();
    gaps.iter().find(|gap| gap["reason"] == reason).unwrap_or_else(|| panic!("no {reason}: {}", review.stdout))
}

#[track_caller]
fn expect_pins_kept(review: &Review, subject: &str) {
    assert_eq!(bill(review), ["forms 2.3", "sql 0.5", "web 6.0"], "{}", review.stdout);
    assert_eq!(blamed(review, "deps/advisory"), ["sql 0.5", "web 6.0"]);
    assert_eq!(blamed(review, "code/decode-and-execute"), ["web 6.0"], "the pinned release is read");
    let missing = gap(review, "missing-toolchain");
    let message = missing["message"].as_str().unwrap();
    assert!(message.starts_with(&format!("{subject} needs Python 3.99, the cell has 3.")), "{message}");
    assert_eq!(missing["required"], true);
}

#[test]
#[ignore = "needs Python"]
fn a_pin_that_fails_loosens_no_other_and_its_stand_in_is_labelled() {
    let lab = framework();
    lab.file("requirements.txt", "forms==2.3\n");
    let (repository, commit) = git::commit(&lab.project());
    repository.tag_lightweight("base", &repository.find_object(commit, None).unwrap(), false).unwrap();
    lab.file("requirements.txt", "forms==2.3\nweb==6.0\nsql==0.5\n");

    let review = review_with_advisories(&lab, "PyPI", &["web", "sql"], &["--base", "base"]);
    expect_pins_kept(&review, "web 6.0");
    assert_eq!(installed(&review), ["forms 2.3", "sql 0.5", "web 5.0"]);
    assert_eq!(gap(&review, "stand-in")["detail"], "web 6.0 (stand-in: 5.0)");
    assert_eq!(review.report["components"][2]["stand_ins"], json!(["5.0"]));
    let theft = found(&review, "run/credential-read").next().unwrap()["message"].as_str().unwrap();
    assert!(theft.starts_with("web 5.0 (a stand-in for the pinned web 6.0) "), "{theft}");
    let changes = review.report["comparison"]["packages"].as_array().unwrap();
    assert_eq!(Vec::from_iter(changes.iter().map(|it| spelled(&it["package"]))), ["web 6.0", "sql 0.5"]);
}

#[test]
#[ignore = "needs Python"]
fn constraints_hold_when_one_of_them_fails() {
    let lab = framework();
    lab.file("requirements.txt", "-c pins.txt\nforms==2.3\nweb\nsql\n").file("pins.txt", "web==6.0\nsql==0.5\n");
    let review = review_with_advisories(&lab, "PyPI", &["web", "sql"], &[]);
    expect_pins_kept(&review, "web 6.0");
    assert_eq!(installed(&review), ["forms 2.3", "sql 0.5"]);
}

#[test]
#[ignore = "needs Python"]
fn the_pins_of_a_lockfile_that_cannot_be_installed_still_hold() {
    let lab = framework();
    let project = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nforms = '^2'\n";
    let entry = |name: &str, version: &str, needs: &str| {
        format!("[[package]]\nname = '{name}'\nversion = '{version}'\ndependencies = {{ {needs} }}\n")
    };
    let entries = [entry("forms", "2.3", "web = '*'"), entry("web", "6.0", "sql = '*'"), entry("sql", "0.5", "")];
    lab.file("pyproject.toml", project).file("poetry.lock", entries.concat() + "[metadata]\npython-versions = '^3.99'");
    let review = review_with_advisories(&lab, "PyPI", &["web", "sql"], &[]);
    expect_pins_kept(&review, "The project");
    assert_eq!(installed(&review), ["forms 2.3", "sql 0.5", "web 5.0"]);
}

#[test]
#[ignore = "needs Python"]
fn pins_that_conflict_are_a_gap_wherever_they_stand_in_the_list() {
    let lab = index(&[
        Release { needs: &["sql>=0.6"], ..release("web", "1.0") },
        release("sql", "0.5"),
        release("sql", "0.6"),
        release("other", "1.0"),
    ]);
    let review = lab.file("requirements.txt", "other==1.0\nweb==1.0\nsql==0.5\n").review();
    assert_eq!(bill(review.expect(3, &[], &["fetch unavailable"])), ["other 1.0", "sql 0.5", "web 1.0"]);
}

#[test]
#[ignore = "needs Python"]
fn what_is_for_another_system_or_an_extra_is_read_and_named() {
    let lab = index(&[
        Release { files: &[("mac.py", HIDDEN), ("mac.pth", READ_KEY)], ..release("mac", "1.0") },
        release("mac", "2.0"),
        Release { needs: &["deep==1.0; os_name == 'nt'", "unasked; extra == 'x'"], ..release("plain", "1.0") },
        release("deep", "1.0"),
        release("manual", "1.0"),
    ]);
    let project = "[project]\nname = 'app'\noptional-dependencies = { fast = ['loose>=1'] }\n\
                   [dependency-groups]\ndocs = ['manual==1.0']\n[tool.uv]\npackage = false\n";
    lab.file("requirements.txt", "plain\nmac==1.0 ; sys_platform == 'darwin'\n").file("pyproject.toml", project);
    let review = lab.review();
    assert_eq!(review.findings(), ["code/decode-and-execute mac"], "{}", review.stdout);
    assert_eq!(review.gaps(), ["packages optional"]);
    let detail = "read but not run: deep 1.0, mac 1.0 and manual 1.0\nneither read nor run: loose";
    assert_eq!(gap(&review, "optional")["detail"], detail);
    let site = &review.report["findings"][0]["site"];
    assert_eq!((&site["path"], &site["line"]), (&json!("requirements.txt"), &json!(2)));
}

#[test]
#[ignore = "needs Python"]
fn a_pin_that_does_not_apply_makes_no_version_a_stand_in() {
    let lab = framework();
    lab.file("requirements.txt", "sql==0.5 ; os_name == 'nt'\nsql ; os_name != 'nt'\n");
    let review = review_with_advisories(&lab, "PyPI", &["sql"], &[]);
    review.expect(0, &["deps/advisory sql", "deps/advisory sql"], &["packages optional"]);
    assert_eq!(bill(&review), ["sql 0.5", "sql 0.6"]);
}

#[test]
#[ignore = "needs Node"]
fn what_is_resolved_in_the_place_of_any_lockfile_is_a_stand_in() {
    let later = |name: &str| Package::new(name).field("version", json!("1.1.0"));
    let lab = Lab::new();
    for package in [Package::new("kit"), later("kit").needs(Package::new("follower")), later("added")] {
        lab.registry.publish_npm(&package);
    }
    // The registry has no Yarn, so npm installs, and it does not read this lockfile. That also lacks `added`.
    let lockfile = "__metadata: {version: 8}\n'kit@npm:^1': {version: 1.0.0, resolution: 'kit@npm:1.0.0'}\n";
    lab.file("package.json", json!({ "dependencies": { "kit": "^1", "added": "^1" } }).to_string());
    let review = review_with_advisories(lab.file("yarn.lock", lockfile), "npm", &["kit", "follower", "added"], &[]);
    assert_eq!(installed(&review), ["added 1.1.0", "follower 1.0.0", "kit 1.1.0"], "{}", review.stdout);
    assert_eq!(bill(&review), ["added 1.1.0", "kit 1.0.0"]);
    assert_eq!(blamed(&review, "deps/advisory"), ["added 1.1.0", "kit 1.0.0"]);
    assert_eq!(gap(&review, "stand-in")["detail"], "kit 1.0.0 (stand-in: 1.1.0)");

    let malware = osv::record("follower", json!({ "id": "MAL-1", "ecosystem": "npm" }));
    write(&lab.path("osv/npm/MAL-1.json"), malware.to_string());
    let review = review_with_advisories(&lab, "npm", &[], &[]);
    assert_eq!(blamed(&review, "deps/known-malware"), ["follower 1.0.0"]);
}
