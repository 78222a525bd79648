//! What is left when a review or its cell comes to a bad end.

use std::io::Write;
use std::os::unix::fs::MetadataExt;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::bed::Bed;
use crate::support::cluster::{Namespace, SHARED};
use crate::support::processes::{Process, eventually};
use crate::support::{Lab, THEFT};

fn thief_that_stays() -> String {
    json!({ "scripts": { "postinstall": format!("trap '' INT TERM HUP; {THEFT}; setsid sleep 600 & sleep 600") } })
        .to_string()
}

pub fn nothing_survives_a_killed_review(bed: Bed) {
    if bed == Bed::Kubernetes {
        return a_killed_reviews_pod_ends_tells_nothing_and_is_removed();
    }
    let lab = Lab::new();
    let mut command = bed.review_command(lab.file("package.json", thief_that_stays()));
    let mut brain = command.env("DEPLOY_SECRET", "s3cret").spawn().unwrap();
    lab.await_thefts(&mut brain, 1);
    let (cell, containers) = (bed.processes_of(brain.id()), bed.containers_of(brain.id()));
    expect_confined(bed, &cell);
    assert!(containers.iter().all(|container| container["HostConfig"]["LogConfig"]["Type"] == "none"));
    // Another test's review could reap it, and hide that it would not go by itself.
    assert!(containers.iter().all(|container| container["HostConfig"]["AutoRemove"] == true));
    let mounts = containers.iter().flat_map(|container| container["Mounts"].as_array().unwrap());
    let volumes = Vec::from_iter(mounts.inspect(|mount| assert_eq!(mount["Type"], "volume")).map(|it| &it["Source"]));

    brain.kill().and_then(|()| brain.wait()).unwrap();
    eventually(|| cell.iter().all(|process| process.is_gone()));
    eventually(|| bed.container_ids_of(brain.id()).is_empty());
    eventually(|| volumes.iter().all(|path| !std::path::Path::new(path.as_str().unwrap()).exists()));
    assert_eq!(lab.path("tmp").read_dir().unwrap().count(), 0);
    assert_eq!(lab.path("out").read_dir().unwrap().count(), 1, "only the audit log");
}

/// The nodes may be other machines, so the cluster is asked. The namespace is its own, where no other review reaps.
fn a_killed_reviews_pod_ends_tells_nothing_and_is_removed() {
    let (namespace, lab) = (Namespace::new(), Lab::new());
    let outlets = "/dev/termination-log /.init/termination-log /proc/1/fd/1 /proc/1/fd/2 /dev/stdout /dev/stderr";
    lab.file("words-of-the-target.sh", format!("for to in {outlets}; do echo words-of-the-target >$to; done"));
    lab.file("package.json", thief_that_stays().replace("trap", "sh words-of-the-target.sh; trap"));
    let mut brain = namespace.give(lab.command()).env("DEPLOY_SECRET", "s3cret").spawn().unwrap();
    lab.await_thefts(&mut brain, 1);
    let hands = namespace.in_pod_of(brain.id(), "cat /proc/1/status; test ! -e /var/run/secrets");
    assert!(hands.contains("NoNewPrivs:\t1") && hands.contains("Seccomp:\t2") && !hands.contains("Uid:\t0"), "{hands}");

    brain.kill().and_then(|()| brain.wait()).unwrap();
    let pod = || namespace.pods_of(brain.id()).remove(0);
    eventually(|| pod()["status"]["containerStatuses"][0]["state"]["terminated"].is_object());
    let ended = pod();
    assert!(ended["spec"]["activeDeadlineSeconds"].is_u64());
    assert!(!ended.to_string().contains("words-of-the-target") && !ended.to_string().contains("s3cret"), "{ended}");
    assert_eq!(namespace.kubectl(&["logs", "--all-containers", ended["metadata"]["name"].as_str().unwrap()]), "");
    assert_eq!(lab.path("tmp").read_dir().unwrap().count(), 0);

    assert_eq!(lab.run(namespace.give(lab.command()).arg("--static-only")).code, 0);
    assert_eq!(namespace.kubectl(&["get", "pods", "--output=name"]), "");
}

/// What only the host can see of a cell's processes.
fn expect_confined(bed: Bed, cell: &[Process]) {
    let confinement =
        |process: &Process| Some([process.status("Uid")?, process.status("NoNewPrivs")?, process.status("Seccomp")?]);
    let [first_users, ..] = confinement(&cell[0]).unwrap();
    for [users, no_new_privileges, seccomp] in cell.iter().filter_map(confinement) {
        assert!(!users.split('\t').any(|id| id == "0") && no_new_privileges == "1" && seccomp == "2", "{users}");
    }
    assert!(cell.iter().all(|process| !process.read("environ").contains("DEPLOY_SECRET")));
    if bed != Bed::Microvm {
        let hands = cell[0].0;
        for kind in ["ipc", "mnt", "net", "pid", "uts"] {
            let namespace = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/{kind}")).unwrap();
            assert_ne!(namespace(&hands.to_string()), namespace("self"));
        }
        // The memory of a process that cannot be dumped belongs to root.
        let owner = std::fs::metadata(format!("/proc/{hands}/mem")).unwrap().uid().to_string();
        assert!(first_users.split('\t').all(|id| id != owner), "{owner}");
    }
}

pub fn a_cell_that_dies_or_sends_garbage_is_never_clean(bed: Bed) {
    let lab = Lab::new();
    lab.file("a/package.json", thief_that_stays()).file("b/package.json", thief_that_stays());
    let mut brain = bed.review_command(lab.policy("fail-on = \"never\"\njobs = 1")).spawn().unwrap();
    lab.await_thefts(&mut brain, 1);
    if bed == Bed::Kubernetes {
        // Nothing in a pod can kill its first process. It ends by itself on a frame that it cannot read.
        SHARED.in_pod_of(brain.id(), r"(sleep 1; printf '\0\0\0\1\1?' >/proc/$relay/fd/0) >/dev/null 2>&1 &");
    } else {
        bed.processes_of(brain.id())[0].signal(Signal::SIGKILL);
    }
    lab.await_thefts(&mut brain, 2);
    let second = (bed != Bed::Kubernetes).then(|| bed.processes_of(brain.id())[0]);
    match second {
        Some(hands) => hands.file(stream_of(hands)).write_all(b"\0\0\0\x07\x01heed me").unwrap(),
        None => drop(
            SHARED.in_pod_of(brain.id(), r"(sleep 1; printf '\0\0\0\7\1heed me' >/proc/$relay/fd/1) >/dev/null 2>&1 &"),
        ),
    }

    let id = brain.id();
    let review = lab.collect(&brain.wait_with_output().unwrap());
    review.expect(3, &["run/credential-read -"; 2], &["hooks cell-lost"; 2]);
    assert!(review.stdout.contains("a malformed message") && !review.everything().contains("heed"));
    eventually(|| second.is_none_or(Process::is_gone));
    assert_eq!(bed.container_ids_of(id), [""; 0]);
}

/// QEMU's command line names the descriptor of its stream. The hands have theirs as standard output.
fn stream_of(process: Process) -> i32 {
    process
        .read("cmdline")
        .split('\0')
        .find_map(|word| word.strip_prefix("socket,id=port,fd=")?.parse().ok())
        .unwrap_or(1)
}
