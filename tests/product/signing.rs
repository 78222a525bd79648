//! `fumehood sign`, and `fumehood audit --key`

use std::fs;
use std::process::Command;

use data_encoding::BASE64;
use serde_json::{Value, json};

use crate::fleet;
use crate::publishing::{publish, review, reviewed};
use crate::support::github::WRITER;
use crate::support::registry::sha256;
use crate::support::tools::succeed;
use crate::support::{BINARY, Lab, Review, archive, write};

const BUNDLE: &str = "out/attestation.sigstore.json";
const REVIEW: &str = "urn:fumehood:attestation:review:v1";

/// Writes `NAME.pem` and `NAME.pub`.
fn make_key(lab: &Lab, name: &str) {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    write(&lab.path(&format!("{name}.pem")), key.serialize_pem());
    write(&lab.path(&format!("{name}.pub")), key.public_key_pem());
}

fn with_key(lab: &Lab, command: &str, key: &str) -> Review {
    lab.run(lab.bare_command(BINARY).args([command, "out", "--quiet", "--key", key]))
}

fn sign(lab: &Lab) {
    make_key(lab, "key");
    assert_eq!(with_key(lab, "sign", "key.pem").code, 0);
}

#[track_caller]
fn expect_audit(lab: &Lab, key: &str, code: i32, words: &str) {
    let audit = with_key(lab, "audit", key);
    assert!(audit.code == code && audit.stdout.contains(words), "{}{}", audit.stdout, audit.stderr);
}

fn bundle(lab: &Lab) -> Value {
    serde_json::from_slice(&fs::read(lab.path(BUNDLE)).unwrap()).unwrap()
}

fn statement(lab: &Lab) -> Value {
    let payload = BASE64.decode(bundle(lab)["dsseEnvelope"]["payload"].as_str().unwrap().as_bytes());
    serde_json::from_slice(&payload.unwrap()).unwrap()
}

#[test]
fn the_statement_binds_the_reports_the_target_the_verdict_the_gaps_the_boundary_the_policy_and_the_log() {
    let lab = Lab::new();
    let drop = archive::tar_of_files(&[("setup.sh", fleet::SCRIPT)]);
    write(&lab.path("drop.tar"), &drop);
    let review = lab.run(lab.policy("fail-on = 'warning'").command_for("drop.tar").arg("--static-only"));
    sign(&lab);

    let (statement, file) = (statement(&lab), |name: &str| sha256(&fs::read(lab.path(name)).unwrap()));
    let digests =
        Vec::from_iter(statement["subject"].as_array().unwrap().iter().map(|it| it["digest"]["sha256"].clone()));
    assert_eq!(
        digests,
        ["out/report.sarif", "out/report.html", "out/sbom.cdx.json", "out/report.json", "drop.tar"].map(file)
    );
    let predicate = &statement["predicate"];
    assert_eq!([&statement["predicateType"], &predicate["verdict"]], [REVIEW, "fail"]);
    assert_eq!(
        [&predicate["boundary"], &predicate["audit_head"]],
        [&review.report["boundary"], &review.report["audit_head"]]
    );
    assert_eq!(
        [&predicate["gaps"][0]["reason"], &predicate["policy"]["sha256"]],
        ["static-only", &file("policy.toml")]
    );
    expect_audit(&lab, "key.pub", 0, "SIGNED: this key has signed the reports and the whole log.");
}

#[test]
fn publishing_and_approving_afterwards_leave_the_signature_good() {
    let (lab, github) = reviewed(1);
    sign(&lab);
    publish(&lab, &github, WRITER, &[], 0);
    let report: Value = serde_json::from_slice(&fs::read(lab.path("out/report.json")).unwrap()).unwrap();
    let approve =
        |what: &str| lab.run(lab.bare_command(BINARY).args(["approve", what, "--report=out", "--reason=ours"]));
    let refused = approve(report["findings"][0]["id"].as_str().unwrap());
    assert_eq!(approve(&refused.stderr.split_once("fumehood approve ").unwrap().1[..64]).code, 0);
    expect_audit(&lab, "key.pub", 0, "added since");

    // A log that was signed at its later head cannot be cut back.
    let earlier = ["audit.jsonl", "report.json"].map(|name| (name, fs::read(lab.path("out").join(name)).unwrap()));
    publish(&lab, &github, WRITER, &["--name=second"], 0);
    sign(&lab);
    earlier.iter().for_each(|(name, bytes)| write(&lab.path("out").join(name), bytes));
    expect_audit(&lab, "key.pub", 1, "a log that this one does not continue");
}

#[test]
fn another_key_another_review_a_changed_statement_and_no_signature_all_fail() {
    let (lab, _github) = reviewed(1);
    sign(&lab);
    make_key(&lab, "other");
    expect_audit(&lab, "other.pub", 1, "it was not made with this key");

    let (good, mut forged) = (bundle(&lab), bundle(&lab));
    let whitewashed = statement(&lab).to_string().replace(r#""fail""#, r#""pass""#);
    forged["dsseEnvelope"]["payload"] = BASE64.encode(whitewashed.as_bytes()).into();
    write(&lab.path(BUNDLE), forged.to_string());
    expect_audit(&lab, "key.pub", 1, "was changed afterwards");

    review(&lab);
    expect_audit(&lab, "key.pub", 1, "it is not signed");
    write(&lab.path(BUNDLE), good.to_string());
    expect_audit(&lab, "key.pub", 1, "a log that this one does not continue");

    write(&lab.path("out/report.html"), "PASS");
    with_key(&lab, "sign", "key.pem").expect_message("fails its audit");
}

#[test]
fn a_key_that_cannot_be_used_is_named_and_never_quoted() {
    let lab = Lab::new();
    lab.file("a.txt", "").scan();
    make_key(&lab, "key");
    let private = fs::read_to_string(lab.path("key.pem")).unwrap();
    write(&lab.path("locked.pem"), private.replace("PRIVATE KEY", "ENCRYPTED PRIVATE KEY"));
    let wide = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    write(&lab.path("wide.pem"), wide.serialize_pem());
    write(&lab.path("wide.pub"), wide.public_key_pem());
    for (command, key, words) in [
        ("sign", "key.pub", "it is a public key"),
        ("sign", "locked.pem", "it is encrypted"),
        ("sign", "wide.pem", "it is not an Ed25519, P-256 or RSA key"),
        ("sign", "absent.pem", "No such file"),
        ("audit", "wide.pub", "it is not an Ed25519, P-256 or RSA key"),
        ("audit", "key.pem", "it is a private key"),
    ] {
        with_key(&lab, command, key).expect_message(words);
    }
    let secret = private.lines().nth(1).unwrap();
    for pasted in [&private, secret] {
        let refused = with_key(&lab, "sign", pasted);
        assert!(refused.code == 2 && !refused.stderr.contains(secret), "{}", refused.stderr);
    }

    write(&lab.path("windows.pem"), format!("\u{feff}{}", private.replace('\n', "\r\n").replace("\r\r", "\r")));
    assert_eq!(with_key(&lab, "sign", "windows.pem").code, 0);
    expect_audit(&lab, "key.pub", 0, "SIGNED");
}

#[test]
fn a_fleets_signature_binds_each_of_its_reviews() {
    let lab = Lab::new();
    fleet::vendor(&lab, "bad", true);
    write(&lab.path("list.txt"), "bad\nabsent\n");
    fleet::scan(&lab, "out", &[]);
    sign(&lab);
    expect_audit(&lab, "key.pub", 0, "SIGNED");
    assert_eq!(statement(&lab)["predicate"]["targets"][0]["verdict"], "fail");

    let (signature, record) = (fs::read(lab.path(BUNDLE)).unwrap(), fs::read(lab.path("out/fleet.json")).unwrap());
    fleet::vendor(&lab, "bad", false);
    let folder = format!("out/{}", fleet::record(&lab, "out")["targets"][0]["folder"].as_str().unwrap());
    lab.run(lab.bare_command(BINARY).args(["review", "bad", "--static-only", "--out", &folder]));
    expect_audit(&lab, "key.pub", 1, "the review of bad: it is not the review that fleet.json tells of");

    fleet::scan(&lab, "out", &[]);
    assert_ne!(fs::read(lab.path("out/fleet.json")).unwrap(), record);
    write(&lab.path(BUNDLE), signature);
    expect_audit(&lab, "key.pub", 1, "fleet.json is not the file that was signed");
}

#[test]
#[ignore = "needs cosign, openssl, unshare and root"]
fn cosign_verifies_the_bundle_offline_with_each_kind_of_key() {
    let (lab, _github) = reviewed(1);
    let root = json!({ "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1" });
    write(&lab.path("root.json"), root.to_string());
    let verifies = |kind: &str, file: &str| {
        let mut cosign = lab.bare_command("unshare");
        cosign.args(["--net", "cosign", "verify-blob-attestation", "--key=key.pub", "--trusted-root=root.json"]);
        lab.run(cosign.args(["--insecure-ignore-tlog", "--bundle", BUNDLE, "--type", kind, file])).code == 0
    };
    for making in ["genpkey -algorithm ed25519", "ecparam -name prime256v1 -genkey", "genrsa"] {
        let script = format!("openssl {making} -out key.pem && openssl pkey -in key.pem -pubout -out key.pub");
        succeed(Command::new("sh").args(["-c", &script]).current_dir(lab.path("")));
        assert_eq!(with_key(&lab, "sign", "key.pem").code, 0, "{making}");
        expect_audit(&lab, "key.pub", 0, "SIGNED");
        assert!(verifies(REVIEW, "out/report.json") && verifies(REVIEW, "out/report.html"), "{making}");
        assert!(!verifies(REVIEW, "out/audit.jsonl"));
    }
    // Some releases of cosign take any type.
    assert_eq!(statement(&lab)["predicateType"], REVIEW);

    fs::remove_dir_all(lab.path("out")).unwrap();
    write(&lab.path("list.txt"), "project");
    fleet::scan(&lab, "out", &[]);
    assert_eq!(with_key(&lab, "sign", "key.pem").code, 0);
    assert!(verifies("urn:fumehood:attestation:fleet:v1", "out/fleet.json"));
}
