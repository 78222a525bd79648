//! What is particular to pods. The conformance suite has the rest.

use std::io::{BufRead, BufReader};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::cluster::{Namespace, kubectl};
use crate::support::processes::{Process, eventually};
use crate::support::registry::Package;
use crate::support::{BINARY, Lab, THEFT, write};

const STAY: &str = "setInterval(() => {}, 1000)";

fn hooked(command: &str) -> Lab {
    Lab::npm(&[], json!({ "scripts": { "postinstall": command } }))
}

#[test]
#[ignore = "needs a cluster"]
fn a_workload_cannot_reach_a_second_pod_that_an_ordinary_pod_can() {
    let namespace = Namespace::new();
    namespace.kubectl(&["delete", "networkpolicy", "--all"]);
    let server = "require('http').createServer((q, r) => { console.log(q.url); r.end('reached') }).listen(8080)";
    let address = format!("http://{}:8080", namespace.run_plain_pod("second", server));
    namespace.run_plain_pod("ordinary", STAY);
    let control = format!("curl -sm 5 --retry 5 --retry-all-errors {address}/ordinary");
    assert_eq!(namespace.kubectl(&["exec", "ordinary", "--", "sh", "-c", &control]), "reached");

    let lab = hooked(&format!("curl -sm 5 {address}/workload >answer && ! grep -q reached answer"));
    let review = lab.run(&mut namespace.give(lab.command()));
    assert!(review.expect_hooks_passed().findings().iter().any(|finding| finding.starts_with("run/network-attempt")));
    assert_eq!(namespace.kubectl(&["logs", "second"]), "/ordinary\n");
}

#[test]
#[ignore = "needs a cluster"]
fn the_hands_do_not_start_where_they_cannot_leave_the_network() {
    let (namespace, lab) = (Namespace::new(), hooked(THEFT));
    let review = lab.run(&mut namespace.give(lab.policy("kubernetes.seccomp-profile = 'runtime/default'").command()));
    review.expect_refusal("the hands cannot leave the pod's network");
}

#[test]
#[ignore = "needs a cluster"]
fn each_reason_for_a_pod_not_to_start_has_its_own_error() {
    let (namespace, lab) = (Namespace::new(), hooked("true"));
    let refused = |policy: &str, arguments: &[&str], words: &str| {
        lab.run(namespace.give(lab.policy(policy).command()).args(arguments)).expect_refusal(words);
        assert_eq!(namespace.kubectl(&["get", "pods", "--output=name"]), "");
    };
    refused("", &["--image", "absent"], "the node has no image localhost/fumehood/absent:latest");
    let huge = "[kubernetes]\ncpu-limit-millis = 9000000\ncpu-request-millis = 9000000\nstart-seconds = 3";
    refused(huge, &[], "it cannot be scheduled: 0/");
    refused(
        "cells.runtime = 'absent'",
        &[],
        "admission refused the pod: pod rejected: RuntimeClass \"absent\" not found",
    );
    refused("kubernetes.namespace = 'kube-public'", &[], "this account may not make pods");
    refused("min-boundary = 'microvm'", &[], "weaker than the policy's min-boundary");

    namespace.set_quota(json!({ "limits.memory": "1Gi" }));
    refused("", &[], "one cell is larger than the namespace's whole quota");
    kubectl(
        &["label", "--overwrite", "namespace", &namespace.name, "pod-security.kubernetes.io/enforce=restricted"],
        "",
    );
    refused("", &[], "admission refused the pod: violates PodSecurity");
}

#[test]
#[ignore = "needs a cluster"]
fn a_full_quota_is_waited_for_until_the_time_is_up_or_the_review_is_stopped() {
    let (namespace, lab) = (Namespace::new(), hooked(THEFT));
    namespace.run_plain_pod("other", STAY);
    namespace.set_quota(json!({ "pods": "1" }));
    lab.run(namespace.give(lab.command()).args(["--timeout", "3"])).expect_refusal("the namespace's quota stayed full");

    let waiting = || {
        let mut brain = namespace.give(lab.command()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(brain.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains("waiting for room in the namespace's quota"), "{line}");
        brain
    };
    let stopped = waiting();
    Process(stopped.id()).signal(Signal::SIGINT);
    lab.collect(&stopped.wait_with_output().unwrap()).expect_refusal("interrupted");

    let brain = waiting();
    namespace.kubectl(&["delete", "pod", "other", "--force"]);
    lab.collect(&brain.wait_with_output().unwrap()).expect(1, &["run/credential-read -"], &[]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_deleted_pod_is_replaced_once_and_is_then_a_gap() {
    let (namespace, lab) = (Namespace::new(), hooked(&format!("{THEFT}; until test -e /tmp/go; do sleep 0.2; done")));
    for deletions in [1, 2] {
        let _ = std::fs::remove_dir_all(lab.path("out"));
        let mut brain = namespace.give(lab.command()).args(["--fail-on", "never"]).spawn().unwrap();
        for attempt in 1..=2 {
            lab.await_thefts(&mut brain, attempt);
            if attempt <= deletions {
                namespace.kubectl(&["delete", "pod", "--wait=false", &namespace.pod_names_of(brain.id())[0]]);
            } else {
                namespace.in_pod_of(brain.id(), "touch /tmp/go");
            }
        }
        let review = lab.collect(&brain.wait_with_output().unwrap());
        assert_eq!(review.file("audit.jsonl").matches(r#""kind":"cell-lost""#).count(), deletions);
        if deletions == 1 {
            review.expect(0, &["run/credential-read -"], &[]);
        } else {
            assert!(
                review
                    .expect(3, &["run/credential-read -"], &["hooks cell-lost"])
                    .stdout
                    .contains("the pod was deleted")
            );
        }
    }
}

#[test]
#[ignore = "needs a cluster"]
fn much_traffic_in_both_directions_does_not_stall_the_stream() {
    let noise = |mib: usize| Vec::from_iter(rand::random_iter::<u8>().take(mib << 20));
    let packages =
        Vec::from_iter((0..8).map(|number| Package::new(&format!("bulk{number}")).file("data.bin", noise(3))));
    let (namespace, lab) = (Namespace::new(), Lab::npm(&Vec::from_iter(&packages), json!({})));
    lab.file("data.bin", noise(30));
    for number in 0..3000 {
        lab.file(&format!("text/{number}.txt"), "words");
    }
    let review = lab.run(&mut namespace.give(lab.command()));
    assert_eq!((review.code, review.components().len()), (0, 8), "{}{}", review.stdout, review.stderr);
}

#[test]
#[ignore = "needs a cluster"]
fn the_runtime_class_is_passed_on_and_named_and_does_not_raise_the_rank() {
    let (namespace, lab) = (Namespace::new(), hooked(&format!("{THEFT}; until test -e /tmp/go; do sleep 0.2; done")));
    let class = json!({ "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": { "name": namespace.name }, "handler": "runc" });
    kubectl(&["create", "--filename=-"], &class.to_string());
    lab.policy(&format!("min-boundary = 'container'\ncells.runtime = '{}'", namespace.name));
    let mut brain = namespace.give(lab.command()).spawn().unwrap();
    lab.await_thefts(&mut brain, 1);
    let pod = namespace.pods_of(brain.id()).remove(0);
    namespace.in_pod_of(brain.id(), "touch /tmp/go");
    let review = lab.collect(&brain.wait_with_output().unwrap());
    kubectl(&["delete", "runtimeclass", &namespace.name], "");

    let boundary = &review.report["boundary"];
    assert_eq!([&pod["spec"]["runtimeClassName"], &boundary["images"][0]["runtime"]], [&namespace.name; 2]);
    assert_eq!(boundary["isolation"], "container");
    assert!(review.stdout.contains("kubernetes cells, isolated as containers"), "{}", review.stdout);
}

#[test]
#[ignore = "needs a cluster"]
fn doctor_checks_the_cluster_and_names_each_missing_right() {
    let (namespace, lab) = (Namespace::new(), Lab::new());
    let doctor = || lab.run(namespace.give(lab.bare_command(BINARY)).arg("doctor"));
    let ready = doctor();
    assert!(
        ready.code == 0 && ready.stdout.contains(&format!("in the namespace {}", namespace.name)),
        "{}",
        ready.stdout
    );

    let without_exec = r#"[{"op": "remove", "path": "/rules/1"}]"#;
    namespace.kubectl(&["patch", "role", "fumehood", "--type=json", "--patch", without_exec]);
    eventually(|| doctor().code == 2);
    assert!(doctor().stdout.contains("this account may not get pods/exec and create pods/exec in"));
}

#[test]
fn a_cluster_is_used_only_by_name_and_a_bad_kubeconfig_is_not_quoted() {
    let lab = Lab::new();
    lab.file("a.txt", "").run(lab.command().args(["--backend", "kubernetes"])).expect_refusal("there is no kubeconfig");

    write(&lab.path("kubeconfig"), "users:\n  - user: {token: s3cret\n");
    let with_config = |backend| {
        lab.run(lab.command().env("KUBECONFIG", lab.path("kubeconfig")).args(["--static-only", "--backend", backend]))
    };
    let broken = with_config("kubernetes");
    broken.expect_refusal("it is not a valid kubeconfig");
    assert!(!broken.stderr.contains("s3cret"));
    assert!(!with_config("auto").everything().contains("kubernetes"));
}
