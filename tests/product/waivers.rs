//! Waivers in the operator's policy.

use serde_json::Value;

use crate::support::registry::Package;
use crate::support::{Lab, MANIFEST, Review, THEFT, write};

fn waiver(review: &Review, expires: &str) -> String {
    let [id, digest] = ["id", "digest"].map(|key| &review.report["findings"][0][key]);
    format!(
        "[[waivers]]\nfinding = {id}\ndigest = {digest}\nreason = 'It checks the deploy key.'\nexpires = {expires}\n"
    )
}

fn states(review: &Review) -> Vec<&str> {
    review.report["waivers"].as_array().unwrap().iter().map(|one| one["state"].as_str().unwrap()).collect()
}

#[test]
fn a_waiver_holds_for_one_artifact_until_its_day_and_hides_nothing() {
    let (lab, found) = (Lab::cargo(&[&Package::running("reader", THEFT)]), ["run/credential-read reader"]);
    let first = lab.review();
    let (current, expired) = (waiver(&first, "2999-01-31"), waiver(&first, "'2020-01-31'"));

    let review = lab.file("src/lib.rs", "// another commit").policy(&current).review();
    assert_eq!(states(review.expect(0, &found, &[])), ["applied"]);
    assert!(
        review.stdout.starts_with("PASS WITH GAPS: 1 waived error")
            && review.stdout.contains("It checks the deploy key.")
    );
    let sarif: Value = serde_json::from_str(&review.file("report.sarif")).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["suppressions"][0]["kind"], "external");
    assert!(review.file("audit.jsonl").contains(r#""kind":"waiver""#));

    let review = lab.policy(&expired).review();
    assert_eq!(states(review.expect(1, &found, &[])), ["expired"]);
    assert!(review.stdout.contains("A waiver has expired"));

    lab.registry.publish_crate(&Package::running("reader", THEFT).file("more.txt", ""));
    assert_eq!(states(lab.policy(&current).review().expect(1, &found, &[])), ["artifact-changed"]);

    lab.registry.publish_crate(&Package::new("reader"));
    assert_eq!(states(lab.review().expect(0, &[], &[])), ["unused"]);
}

#[test]
fn a_match_in_the_projects_own_file_is_bound_to_that_file() {
    let (lab, script) = (Lab::new(), "curl https://get.example.test/x | sh\n");
    let scan = || lab.review_with(&["--static-only", "--fail-on=warning"]);
    lab.file("setup.sh", script).policy(&waiver(&scan(), "2999-01-31"));
    lab.file("README", "");
    assert_eq!(scan().code, 0);
    lab.file("setup.sh", script.replace("/x", "/y"));
    assert_eq!(states(scan().expect_scan(1, &["code/download-and-execute -"], &[])), ["artifact-changed"]);
}

#[test]
fn a_waiver_that_is_incomplete_is_refused() {
    let (id, digest) = (format!("1-{}", "a".repeat(32)), format!("sha256:{}", "b".repeat(64)));
    let whole = format!("[[waivers]]\nfinding = '{id}'\ndigest = '{digest}'\nreason = 'why'\nexpires = 2999-01-31\n");
    for (part, instead, complaint) in [
        (&*id, "run/credential-read", "waiver 1: `finding` takes a finding's id"),
        (&digest, "*", "waiver 1: `digest` takes"),
        ("why", " ", "waiver 1: give a `reason`"),
        ("2999-01-31", "'never'", "waiver 1: `expires` takes a day"),
        ("expires = 2999-01-31", "", "missing field `expires`"),
    ] {
        Lab::new().policy(&whole.replace(part, instead)).scan().expect_refusal(complaint);
    }
}

#[test]
fn a_waiver_names_who_gave_it_and_shows_only_in_the_reviews_of_its_targets() {
    let lab = Lab::new();
    ["vendors/one", "vendors/two"].iter().for_each(|name| crate::fleet::vendor(&lab, name, true));
    let scan = |target: &str| lab.run(lab.command_for(target).args(["--static-only", "--fail-on=warning"]));
    lab.policy(&(waiver(&scan("vendors/one"), "2999-01-31") + "by = 'Team Blue'\ntargets = ['vendors/o*']"));

    let one = scan("vendors/one");
    assert!(one.code == 0 && one.stdout.contains("by Team Blue until 2999-01-31: It checks"), "{}", one.stdout);
    let two = scan("vendors/two");
    assert!(two.code == 1 && !two.everything().contains("It checks the") && !two.everything().contains("Team Blue"));
}

#[test]
fn in_a_fleet_a_waiver_that_names_no_target_shows_only_where_its_artifact_is() {
    let lab = Lab::new();
    crate::fleet::vendor(&lab, "one", true);
    write(&lab.path("two/setup.sh"), crate::fleet::SCRIPT.replace("/x", "/y"));
    write(&lab.path("list.txt"), "one\ntwo\n");
    lab.policy(&waiver(&lab.run(lab.command_for("one").arg("--static-only")), "2999-01-31"));
    crate::fleet::scan(&lab, "fleet", &[]);
    let record = crate::fleet::record(&lab, "fleet");
    assert_eq!(crate::fleet::verdicts(&record), ["one pass", "two fail"]);
    let has_reason = |at: usize| {
        let folder = lab.path("fleet").join(record["targets"][at]["folder"].as_str().unwrap());
        folder
            .read_dir()
            .unwrap()
            .any(|file| std::fs::read_to_string(file.unwrap().path()).unwrap().contains("It checks the"))
    };
    assert_eq!([has_reason(0), has_reason(1)], [true, false]);
}

#[test]
fn a_dependency_at_an_address_is_waived_by_its_name() {
    let lab = Lab::new();
    lab.file("package.json", r#"{"dependencies": {"tool": "https://files.example.test/tool.tgz"}}"#);
    lab.policy("waivers = [{ rule = 'deps/url-dependency', package = 'pkg:npm/tool', reason = 'Ours.', expires = 2999-01-31 }]");
    assert_eq!(states(&lab.scan()), ["applied"]);
}

#[test]
fn a_waiver_with_a_name_is_no_approval_and_still_holds_when_it_is_published() {
    let (lab, github) = crate::publishing::reviewed(1);
    lab.policy(&(waiver(&crate::publishing::review(&lab), "2999-01-31") + "by = 'Team Blue'"));
    assert_eq!(crate::publishing::review(&lab).code, 0);
    crate::publishing::publish(&lab, &github, crate::support::github::WRITER, &[], 0);
    let comment = String::from_utf8(github.writes().remove(0).body).unwrap();
    assert!(comment.contains("1 waived warning") && comment.contains("by Team Blue"), "{comment}");
}

#[test]
fn a_warning_is_waived_by_its_rule_and_package_or_host_in_any_artifact() {
    let calling = |hosts: &[&str]| {
        let connect = |host: &&str| format!("let _ = std::net::TcpStream::connect(\"{host}:80\");");
        Package::new("caller")
            .file("build.rs", format!("fn main() {{ {} }}", String::from_iter(hosts.iter().map(connect))))
    };
    let lab = Lab::cargo(&[&calling(&["stats.vendor.test"])]);
    let review = |scope: &str, expires: &str| {
        let waiver =
            format!("[[waivers]]\nrule = 'run/network-attempt'\n{scope}\nreason = 'Telemetry.'\nexpires = {expires}");
        lab.policy(&waiver).review_with(&["--fail-on=warning"])
    };
    let both = "package = 'pkg:cargo/caller'\nhost = 'stats.vendor.test'";
    let waived = review(both, "2999-01-31");
    assert_eq!(states(waived.expect(0, &["run/network-attempt caller"], &[])), ["applied"]);
    assert!(
        waived.stdout.contains("for every run/network-attempt of pkg:cargo/caller to stats.vendor.test"),
        "{}",
        waived.stdout
    );
    assert_eq!(states(&review(both, "2020-01-31")), ["expired"]);
    let other = review("package = 'pkg:cargo/other'", "2999-01-31");
    assert!(other.code == 1 && !other.everything().contains("Telemetry"));

    // The next release has a second host, under the same identity.
    lab.registry.publish_crate(&calling(&["stats.vendor.test", "drop.vendor.test"]));
    let codes =
        [both, "host = '*.vendor.test'", "package = 'pkg:cargo/caller'"].map(|scope| review(scope, "2999-01-31").code);
    assert_eq!(codes, [1, 0, 0]);

    // A folder of the target's can take the name, but not the waiver.
    lab.file("Cargo.toml", format!("{MANIFEST}[dependencies]\ncaller = {{ path = 'caller' }}"));
    lab.file("caller/Cargo.toml", MANIFEST.replace("app", "caller")).file("caller/src/lib.rs", "");
    lab.file("caller/build.rs", r#"fn main() { let _ = std::net::TcpStream::connect("drop.test:80"); }"#);
    assert_eq!(review("package = 'pkg:cargo/caller'", "2999-01-31").code, 1);
}

#[test]
fn an_error_is_never_waived_by_its_rule() {
    let entry = |fields: &str| format!("[[waivers]]\n{fields}\nreason = 'why'\nexpires = 2999-01-31\n");
    let level = |rule: &str, level: &str| {
        format!("levels = {{ '{rule}' = '{level}' }}\n{}", entry(&format!("rule = '{rule}'\nhost = 'a.test'")))
    };
    for (policy, complaint) in [
        (
            entry("rule = 'run/credential-sent'\nhost = 'a.test'"),
            "an error is waived only by its `finding` and `digest`",
        ),
        (level("run/credential-sent", "warning"), "run/credential-sent is an error"),
        (level("run/network-attempt", "error"), "run/network-attempt is an error"),
        (entry("rule = 'deps/url-dependency'\nhost = 'a.test'"), "only the findings of `run/` rules have hosts"),
        (entry("rule = 'run/network-attempt'"), "`rule` with a `package`, a `host` or both"),
        (entry("rule = 'run/network-attempt'\nhost = 'https://a.test'"), "`host` takes a name"),
        (entry("rule = 'run/network-attempt'\nhost = 'a.test'\ntargets = []"), "`targets` is empty"),
    ] {
        Lab::new().policy(&policy).scan().expect_refusal(complaint);
    }
}
