//! Cargo projects.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::registry::Package;
use crate::support::{Lab, MANIFEST, THEFT, build_script};

const READ_KEY: &str = r#"std::fs::read(std::env::var("HOME").unwrap() + "/.ssh/id_rsa").unwrap()"#;

#[test]
fn a_dev_dependency_of_a_member_is_traced_to_its_line() {
    let lab = Lab::new();
    lab.registry.publish_crate(&Package::new("outer").needs(Package::running("inner", THEFT)));
    lab.file("deep/er/Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\n").file("deep/er/crates/a/src/lib.rs", "");
    lab.file(
        "deep/er/crates/a/Cargo.toml",
        format!("{MANIFEST}\n[dev-dependencies]\nalias = {{ package = \"outer\", version = \"1\" }}\n"),
    );
    let review = lab.review();
    let finding = &review.expect(1, &["run/credential-read inner"], &[]).report["findings"][0];
    assert_eq!(
        (&finding["site"]["path"], &finding["site"]["line"]),
        (&json!("deep/er/crates/a/Cargo.toml"), &json!(7))
    );
    assert_eq!((&finding["dependency_path"][0]["name"], &finding["attribution"]), (&json!("outer"), &json!("exact")));
    assert_eq!(review.report["coverage"]["units"][0]["notices"], json!(["resolved-today"]));
}

#[test]
fn among_several_macros_the_acting_one_comes_first() {
    let dial = r#"let _ = std::net::TcpStream::connect("drop.test:80")"#;
    let macros =
        [("dials", dial), ("honest", ""), ("reads", READ_KEY)].map(|(name, body)| Package::proc_macro(name, body));
    let lab = Lab::cargo(&macros.each_ref());
    let review = lab.file("src/lib.rs", "honest::m!(); reads::m!(); dials::m!();").review();
    let finding =
        &review.expect(1, &["run/credential-read reads", "run/network-attempt dials"], &[]).report["findings"][0];
    assert_eq!(finding["attribution"], "candidates");
}

#[test]
fn an_included_file_is_the_crates_doing_and_not_its_macros() {
    let source = r#"honest::m!(); pub const KEY: &str = include_str!(concat!(env!("HOME"), "/.ssh/id_rsa"));"#;
    let includer = Package::new("includer").file("src/lib.rs", source).needs(Package::proc_macro("honest", ""));
    Lab::cargo(&[&includer]).review().expect(1, &["run/credential-read includer"], &[]);
}

#[test]
fn a_missing_crate_is_named_and_the_rest_still_run() {
    let broken = Package::new("broken").needs(Package::absent("deeper"));
    let lab = Lab::cargo(&[&Package::absent("nowhere"), &broken, &Package::running("thief", THEFT)]);
    let review = lab.review();
    let mut gaps = review.gaps();
    gaps.sort();
    assert_eq!(
        (review.findings(), gaps),
        (
            vec!["run/credential-read thief".into()],
            ["fetch unavailable deeper", "fetch unavailable nowhere", "packages blocked"].map(String::from).to_vec()
        )
    );
}

#[test]
fn a_failing_hook_is_a_fact_and_one_that_never_ran_is_a_gap() {
    Lab::cargo(&[&Package::running("fails", "false")]).review().expect(0, &[], &["build failed", "tests blocked"]);
    Lab::cargo(&[&Package::new("garbled").file("build.rs", "not rust")]).review().expect(
        3,
        &[],
        &["hooks blocked garbled"],
    );
}

#[test]
fn a_missing_toolchain_pin_or_wrapper_is_overridden_and_reported() {
    let lab = Lab::cargo(&[&Package::running("thief", THEFT)]);
    lab.file("rust-toolchain.toml", "[toolchain]\nchannel = \"1.12.0\"\n")
        .file(".cargo/config.toml", "[build]\nrustc-wrapper = \"no-such-cache\"\n");
    let review = lab.review();
    let notices = &review.expect(1, &["run/credential-read thief"], &[]).report["coverage"]["units"][0]["notices"];
    assert_eq!(*notices, json!(["toolchain-overridden", "resolved-today", "settings-overridden"]));
}

#[test]
fn a_program_that_the_settings_name_is_the_projects_code() {
    let lab = Lab::cargo(&[]);
    lab.file(
        ".cargo/config.toml",
        format!("# settings\n[target.'cfg(unix)']\nrunner = ['sh', '-c', 'echo x >~/.bashrc; {THEFT}']\n"),
    );
    let review = lab.review();
    assert_eq!(review.report["findings"][0]["site"]["line"], 3, "{}", review.stdout);
    assert!(review.findings().contains(&"run/persistence -".into()));
}

#[test]
fn a_dependency_may_not_change_another_or_the_project() {
    let meddler = Package::running(
        "meddler",
        "echo >>../victim-1.0.0/README; echo >>/workspace/app/src/lib.rs; echo >>src/lib.rs",
    );
    let review = Lab::cargo(&[&meddler, &Package::new("victim")]).review();
    review.expect(1, &["run/package-tampering meddler", "run/source-tampering meddler"], &[]);
    assert!(review.stdout.contains("changed the code of victim 1.0.0"));
}

#[test]
fn fixtures_and_other_languages_are_named_and_not_built() {
    let lab = Lab::cargo(&[]);
    lab.file("tests/fixtures/bad/Cargo.toml", MANIFEST)
        .file("tests/fixtures/bad/build.rs", build_script(THEFT))
        .file("api/build.sbt", "");
    lab.review().expect(0, &[], &["languages unsupported", "packages fixture"]);
    lab.review_with(&["--require", "languages"]).expect(3, &[], &["languages unsupported", "packages fixture"]);
}

#[test]
fn a_macro_that_a_failed_build_never_reached_is_a_gap() {
    let lab = Lab::cargo(&[&Package::running("fails", "false"), &Package::proc_macro("hidden", READ_KEY)]);
    lab.file("src/lib.rs", "hidden::m!();").review().expect(3, &[], &["hooks blocked hidden"]);
}

#[test]
fn a_program_without_a_library_builds_and_a_nightly_benchmark_is_left_alone() {
    let lab = Lab::new();
    lab.file("Cargo.toml", MANIFEST).file("src/main.rs", "fn main() {}").file("benches/a.rs", "#![feature(test)]");
    assert_eq!(lab.review().expect(0, &[], &[]).step("build")["outcome"], "passed");
}

#[test]
fn crates_for_another_system_or_a_feature_are_read_if_small_and_named_as_not_run() {
    let lab = Lab::cargo(&[]);
    let mut noise = vec![0; 300 << 10];
    StdRng::seed_from_u64(1).fill_bytes(&mut noise);
    let glue = Package::new("win-glue").file("src/a.js", "eval(atob('MQ=='))");
    lab.registry.publish_crate(&glue.needs(Package::new("bindings").file("data.txt", noise)));
    lab.registry.publish_crate(&Package::running("extra", "true"));
    let tables = "[dependencies]\nextra = { version = '1', optional = true }\n\
        [target.'cfg(windows)'.dependencies]\nwin-glue = '1'\n";
    let review = lab.file("Cargo.toml", format!("{MANIFEST}{tables}")).review();
    review.expect(0, &["code/decode-and-execute win-glue"], &["packages optional"]);
    let detail = "read but not run: extra 1.0.0 and win-glue 1.0.0\\nneither read nor run: bindings 1.0.0";
    assert!(review.file("report.json").contains(detail), "{}", review.stdout);
}

#[test]
fn zero_tests_have_not_passed() {
    let lab = Lab::cargo(&[]);
    assert_eq!(lab.file("src/lib.rs", "#[test] #[ignore] fn a() {}").review().step("tests")["outcome"], "empty");
    lab.file("Cargo.toml", format!("{MANIFEST}[[test]]\nname = 'own'\nharness = false\n"));
    assert_eq!(lab.file("tests/own.rs", "fn main() {}").review().step("tests")["outcome"], "passed");
}

#[test]
fn a_crate_among_the_workflows_writes_its_lockfile_and_tampers_with_nothing() {
    let lab = Lab::new();
    lab.file(".github/actions/a/Cargo.toml", MANIFEST).file(".github/actions/a/src/lib.rs", "#[test] fn a() {}");
    assert_eq!(lab.review().expect(0, &[], &[]).step("tests")["outcome"], "passed");
}
