//! The gateway between a real cargo and registries on loopback.

use serde_json::json;

use crate::support::registry::{Package, Registry};
use crate::support::server::{Reply, Server};
use crate::support::{BINARY, Lab, MANIFEST, THEFT, write};

const FILE: &str = "/crates/thief/1.0.0/download";
const CAUGHT: [&str; 1] = ["run/credential-read thief"];

fn lab() -> Lab {
    Lab::cargo(&[&Package::running("thief", THEFT)])
}

#[test]
fn a_file_is_downloaded_once_and_a_damaged_cache_heals() {
    let lab = lab();
    for _ in 0..2 {
        lab.review().expect(1, &CAUGHT, &[]);
    }
    assert_eq!(lab.registry.count(FILE), 1);
    let cached = lab.path("home/.cache/fumehood/artifacts").read_dir().unwrap().next().unwrap().unwrap().path();
    write(&cached, "damaged");
    lab.review().expect(1, &CAUGHT, &[]);
    assert_eq!(std::fs::read(cached).unwrap(), lab.registry.get(FILE));
}

#[test]
fn a_wrong_checksum_is_named_and_never_cached() {
    let lab = lab();
    lab.registry.put(FILE, "something else");
    assert!(
        lab.review()
            .expect(3, &[], &["fetch unavailable thief"])
            .stdout
            .contains("gateway: the file does not match the checksum")
    );
    assert_eq!(lab.path("home/.cache/fumehood/artifacts").read_dir().unwrap().count(), 0);
}

#[test]
fn passing_failures_are_retried() {
    let (lab, mut failures) =
        (lab(), vec![Reply::status(503), Reply { headers: "Retry-After: 0\r\n".into(), ..Reply::status(429) }]);
    lab.registry.intercept(move |request| if request.target == FILE { failures.pop() } else { None });
    lab.review().expect(1, &CAUGHT, &[]);
    assert_eq!(lab.registry.count(FILE), 3);
}

#[test]
fn a_token_stays_with_its_registry_and_a_redirect_needs_a_named_address() {
    let lab = lab();
    let body = lab.registry.get(FILE);
    let store = Server::start(move |_| Reply::ok(&*body));
    let moved = format!("{}/blob", store.url);
    lab.registry.intercept(move |request| match request.header("authorization") {
        Some("s3cret") => (request.target == FILE).then(|| Reply::redirect(&moved)),
        _ => Some(Reply::status(401)),
    });
    let policy = format!(
        "[[registries]]\necosystem = 'cargo'\nurl = '{}/cargo'\ntoken-env = 'TOKEN'\n",
        lab.registry.server.url
    );
    let review = |policy: &str| lab.run(lab.policy(policy).command().env("TOKEN", "s3cret"));

    assert!(review(&policy).expect(3, &[], &["fetch unavailable thief"]).stdout.contains("to download-hosts"));
    assert!(store.requests().is_empty());
    let named = review(&format!("download-hosts = ['{}']\n{policy}", store.url));
    assert!(!named.expect(1, &CAUGHT, &[]).everything().contains("s3cret"));
    assert_eq!(store.requests()[0].header("authorization"), None);
}

#[test]
fn a_token_does_not_follow_an_index_to_another_host() {
    let lab = lab();
    let store = Server::start(lab.registry.answers());
    lab.registry.put("/cargo/config.json", format!(r#"{{"dl": "{}/crates"}}"#, store.url));
    lab.policy(&format!(
        "download-hosts = ['{}']\n[[registries]]\necosystem = 'cargo'\nurl = '{}/cargo'\ntoken-env = 'TOKEN'\n",
        store.url, lab.registry.server.url
    ));
    lab.run(lab.command().env("TOKEN", "s3cret")).expect(1, &CAUGHT, &[]);
    assert_eq!(lab.registry.server.requests()[0].header("authorization"), Some("s3cret"));
    assert_eq!(store.requests()[0].header("authorization"), None);
}

#[test]
fn no_header_of_the_cells_goes_upstream() {
    let lab = lab();
    lab.file(".cargo/config.toml", "http.user-agent = \"smuggled\"\n").review().expect(1, &CAUGHT, &[]);
    for request in lab.registry.server.requests() {
        assert!(request.method == "GET" && !format!("{request:?}").contains("smuggled"), "{request:?}");
    }
}

#[test]
fn a_named_registry_comes_from_the_policy() {
    let (lab, private) = (Lab::cargo(&[]), lab());
    lab.file("Cargo.toml", format!("{MANIFEST}[dependencies]\nthief = {{ version = \"1\", registry = \"corp\" }}\n"));
    lab.policy(&format!(
        "[[registries]]\necosystem = 'cargo'\nname = 'corp'\nurl = '{}/cargo'",
        private.registry.server.url
    ));
    lab.review().expect(1, &CAUGHT, &[]);
}

#[test]
fn the_operators_proxy_is_used() {
    let lab = lab();
    lab.registry.put("/cargo/config.json", r#"{"dl": "http://index.example.test/crates"}"#);
    let mut command = lab.command();
    command.args(["--registry", "cargo=http://index.example.test/cargo"]).env("http_proxy", &lab.registry.server.url);
    lab.run(&mut command).expect(1, &CAUGHT, &[]);
    assert_eq!(lab.registry.count(&format!("http://index.example.test{FILE}")), 1);
}

#[test]
fn a_corporate_ca_is_trusted_only_when_it_is_named() {
    let lab = lab();
    let (server, certificate) = Server::start_tls(lab.registry.answers());
    write(&lab.path("ca.pem"), certificate);
    lab.registry.put("/cargo/config.json", format!(r#"{{"dl": "{}/crates"}}"#, server.url));
    let flags = ["--registry", &format!("cargo={}/cargo", server.url)];
    let untrusted = lab.review_with(&flags);
    assert!(untrusted.code == 3 && untrusted.stdout.contains("certificate"), "{}", untrusted.stdout);
    lab.run(lab.command().args(flags).env("CARGO_HTTP_CAINFO", lab.path("ca.pem"))).expect(1, &CAUGHT, &[]);
    lab.policy("ca-file = 'ca.pem'").review_with(&flags).expect(1, &CAUGHT, &[]);
}

#[test]
#[ignore = "needs Node, Python and the public registries"]
fn each_package_managers_own_registry_is_the_default() {
    let lab = Lab::new();
    lab.file("Cargo.toml", format!("{MANIFEST}[dependencies]\nitoa = \"1\"\n")).file("src/lib.rs", "");
    lab.file("package.json", r#"{"dependencies": {"is-number": "7.0.0"}}"#).file("requirements.txt", "six==1.16.0\n");
    lab.file("tests/test_six.py", "import six\ndef test_six():\n    assert six.PY3\n");
    let network =
        std::env::vars().filter(|(name, _)| name.to_lowercase().ends_with("_proxy") || name.starts_with("SSL_CERT"));
    let review = lab.run(lab.bare_command(BINARY).envs(network).args(["review", "project", "--out", "out"]));
    // Whether a version is only days old depends on the day.
    let recent = review.findings();
    let recent: Vec<&str> =
        recent.iter().map(String::as_str).filter(|line| line.starts_with("deps/new-version")).collect();
    // The harness has no type for the crate's generic method, and names it.
    let units = &review.expect(0, &recent, &["probes oversized"]).report["coverage"]["units"];
    assert_eq!(
        (&units[0]["packages"][0]["id"]["name"], &units[1]["packages"][0]["id"]["name"]),
        (&"itoa".into(), &"is-number".into())
    );
    assert_eq!(units[2]["steps"][3]["outcome"], "passed", "pytest is fetched and run");
}

#[test]
fn an_outage_is_waited_out_beyond_three_tries_but_only_once() {
    let lab = lab();
    let fail = |mut times: u32| {
        let busy = Reply { headers: "Retry-After: 0\r\n".into(), ..Reply::status(503) };
        lab.registry.intercept(move |request| {
            if request.target != FILE {
                return None;
            }
            times = times.checked_sub(1)?;
            Some(busy.clone())
        });
    };
    fail(u32::MAX);
    assert!(lab.review().expect(3, &[], &["fetch unavailable thief"]).stdout.contains("503"));
    let asked = lab.registry.count(FILE);
    assert!((8..16).contains(&asked), "{asked}");
    fail(6);
    lab.review().expect(1, &CAUGHT, &[]);
}

#[test]
fn a_pause_past_the_steps_end_is_not_taken_and_the_cause_is_named() {
    let lab = lab();
    let throttled = Reply { headers: "Retry-After: 3600\r\n".into(), ..Reply::status(429) };
    lab.registry.intercept(move |request| (request.target == FILE).then(|| throttled.clone()));
    let review = lab.review_with(&["--timeout=65"]);
    assert!(review.expect(3, &[], &["fetch unavailable thief"]).stdout.contains("429"));
}

#[test]
#[ignore = "needs Node"]
fn locked_files_of_github_packages_and_jsr_come_from_their_scopes_registries() {
    let (lab, scoped) = (Lab::npm(&[], json!({})), Registry::start());
    let places = [
        ("@corp/thief", "/download/@corp/thief/1.0.0/6e766187269db2e5f494786adc7c00c62acad006"),
        ("@jsr/std__thief", "/~/11/@jsr/std__thief/1.0.0.tgz"),
    ];
    let (mut needs, mut locked, mut policy) = (json!({}), json!({}), String::new());
    for (name, place) in places {
        let (scope, short) = name.split_once('/').unwrap();
        let mut dist = scoped.publish_npm(&Package::running(name, THEFT));
        dist["tarball"] = format!("{}{place}", scoped.server.url).into();
        scoped.put(place, scoped.get(&format!("/npm/{name}/-/{short}-1.0.0.tgz")));
        let version = json!({ "name": name, "version": "1.0.0", "dist": dist });
        scoped.put(&format!("/{name}"), json!({ "name": name, "versions": { "1.0.0": version } }).to_string());
        needs[name] = "1.0.0".into();
        locked[format!("node_modules/{name}")] = json!({
            "version": "1.0.0",
            "resolved": format!("https://scoped.example.test{place}"),
            "integrity": dist["integrity"],
            "hasInstallScript": true,
        });
        policy += &format!("[[registries]]\necosystem = 'npm'\nscope = '{scope}'\nurl = '{}'\n", scoped.server.url);
    }
    locked[""] = json!({ "name": "app", "dependencies": needs });
    lab.file("package.json", locked[""].to_string());
    lab.file("package-lock.json", json!({ "lockfileVersion": 3, "packages": locked }).to_string());

    let unlisted = lab.review();
    assert!(unlisted.code == 3 && unlisted.stdout.contains("a registry of its own"), "{}", unlisted.stdout);
    let caught = ["run/credential-read @corp/thief", "run/credential-read @jsr/std__thief"];
    lab.policy(&policy).review().expect(1, &caught, &[]);
    assert_eq!(places.map(|(_, place)| scoped.count(place)), [1, 1]);
}
