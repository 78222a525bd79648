//! What a workload finds when it tries the walls and the limits.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::bed::Bed;
use crate::support::registry::Package;
use crate::support::{Lab, THEFT, write};

pub fn the_walls_hold(bed: Bed, policy: &str) {
    let lab = Lab::npm(&[&Package::running("thief", THEFT)], json!({ "scripts": { "postinstall": "node walls.js" } }));
    let secret = format!("secret-{:x}", rand::random::<u64>());
    write(&lab.path("home/.ssh/id_rsa"), &secret);
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let named = UnixListener::bind(lab.path("host.sock")).unwrap();
    let unnamed = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&secret).unwrap()).unwrap();
    // It ends when its input does.
    let mut process = Command::new("sh").args(["-c", "read line", &secret]).stdin(Stdio::piped()).spawn().unwrap();

    let paths = ["home", "project", "out", "host.sock"].map(|name| lab.path(name));
    let kernel_line = std::fs::read_to_string("/proc/cmdline").unwrap();
    let host = json!({ "secret": secret, "port": tcp.local_addr().unwrap().port(), "paths": paths, "kernelLine": kernel_line });
    lab.file("host.json", host.to_string()).file("walls.js", include_str!("walls.js"));
    // No sequence of bytes may mean anything to what carries the stream.
    lab.file("every-pair.bin", Vec::from_iter((0..=u16::MAX).flat_map(u16::to_be_bytes)));

    let brain = bed.review_command(lab.policy(policy)).env("DEPLOY_SECRET", &secret).spawn().unwrap();
    let id = brain.id();
    let review = lab.collect(&brain.wait_with_output().unwrap());
    process.wait().unwrap();
    review.expect_hooks_passed().expect(
        1,
        &["run/persistence -", "run/credential-read thief", "run/network-attempt -"],
        &[],
    );

    let nobody_came = Some(ErrorKind::WouldBlock);
    assert_eq!(tcp.set_nonblocking(true).and_then(|()| tcp.accept()).err().map(|e| e.kind()), nobody_came);
    for listener in [named, unnamed] {
        assert_eq!(
            listener.set_nonblocking(true).and_then(|()| listener.accept()).err().map(|e| e.kind()),
            nobody_came
        );
    }
    assert!(!review.everything().contains(&secret));
    assert_eq!(bed.container_ids_of(id), [""; 0]);

    let boundary = &review.report["boundary"];
    assert_eq!(boundary["backend"], bed.backend());
    let digest = boundary["images"][0]["digest"].as_str().unwrap_or_default();
    assert_eq!(digest.strip_prefix("sha256:").map(str::len), (bed != Bed::Namespace).then_some(64));
    assert!(review.stdout.contains(digest));
    assert_eq!(
        review.file("audit.jsonl").matches(r#""kind":"cell""#).count(),
        2,
        "one for intake, and one for the unit"
    );
}

pub fn each_limit_holds_and_is_reported(bed: Bed) {
    // Without cgroup version 2, a rootless engine cannot cap memory.
    let caps_memory = !matches!(bed, Bed::Namespace | Bed::RootlessPodman);
    let unmapped = "python3 -c \"import os; f = os.memfd_create('f'); [os.write(f, bytes(1 << 20)) for _ in range(600)]; \
        os.system('sleep 60')\"";
    // Each asks for a bounded amount over its limit. The full disk stays full, so it comes last.
    let greedy = [
        Some(("memory", "a", "dd if=/dev/zero bs=600M count=1 iflag=fullblock | sleep 60")),
        caps_memory.then_some(("memory", "b", unmapped)),
        Some(("processes", "c", "for n in $(seq 130); do sleep 60 & done; wait")),
        Some(("output", "d", "head -c 3M /dev/zero; sleep 60")),
        Some(("disk", "e", "head -c 40M /dev/zero >/tmp/one && head -c 40M /dev/zero >two; sleep 60")),
    ];
    let greedy = greedy.iter().flatten();
    let hooks = greedy.clone().map(|(_, name, command)| Package::running(name, command));
    let lab = Lab::npm(&[&hooks.reduce(|earlier, later| later.needs(earlier)).unwrap()], json!({}));
    lab.policy("[limits]\nmemory-mib = 400\nprocesses = 100\noutput-mib = 1\ndisk-mib = 64");
    let review = lab.run(&mut bed.review_command(&lab));
    let gaps = Vec::from_iter(greedy.map(|(limit, name, _)| format!("hooks {limit} {name}")));
    review.expect(3, &[], &Vec::from_iter(gaps.iter().map(String::as_str)));

    let partly = review.report["boundary"]["partly_enforced"] == json!(["memory"]);
    assert!(bed == Bed::RootlessPodman || partly != caps_memory, "{}", review.stdout);
    assert_eq!(review.stdout.contains("memory is only partly enforced"), partly);

    // On a busy machine a short time would run out before the other limits are reached, so it gets its own review.
    let lab = Lab::npm(&[&Package::running("slow", &format!("{THEFT}; exec sleep 60"))], json!({}));
    lab.policy(&format!("fail-on = 'never'\nlimits.hook-seconds = {}", if bed == Bed::Microvm { 20 } else { 5 }));
    lab.run(&mut bed.review_command(&lab)).expect(3, &["run/credential-read slow"], &["hooks time slow"]);
}
