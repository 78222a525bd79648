//! Which backend a review gets, and what `doctor` and `image` say about the machine.

use std::process::Command;

use serde_json::json;

use crate::support::bed::{self, Bed};
use crate::support::{BINARY, Lab, Review, write};

fn lab() -> Lab {
    let lab = Lab::new();
    lab.file("README", "");
    lab
}

fn automatic(mut command: Command) -> Command {
    command.env_remove("FUMEHOOD_BACKEND");
    command
}

fn passed_over(review: &Review) -> Vec<&str> {
    let all = review.report["boundary"]["passed_over"].as_array().into_iter().flatten();
    all.map(|passed| passed["backend"].as_str().unwrap()).collect()
}

#[test]
fn auto_says_why_nothing_stronger_was_used() {
    let lab = lab();
    for format in ["text", "markdown", "sarif", "json"] {
        let review = lab.run(automatic(lab.command()).args(["--format", format]));
        assert_eq!((review.code, &review.report["boundary"]["backend"]), (0, &json!("namespace")));
        assert_eq!(passed_over(&review), ["microvm", "container"]);
        assert!(review.stdout.contains("the engine that DOCKER_HOST names does not answer"), "{}", review.stdout);
    }
}

#[test]
fn nothing_weaker_than_the_minimum_or_than_a_named_image_is_used() {
    let lab = lab();
    lab.run(automatic(lab.command()).args(["--image", "node:22"])).expect_refusal("namespace: it cannot use the image");
    lab.review_with(&["--image", "node:22"]).expect_refusal("needs the container, microvm or kubernetes backend");
    lab.review_with(&["--backend", "container"]).expect_refusal("cannot make a cell: the engine that DOCKER_HOST");
    lab.review_with(&["--backend", "container", "--image", "a b"]).expect_refusal("--image: an image is named like");
    lab.policy("min-boundary = \"container\"").review().expect_refusal("weaker than the policy's min-boundary");
    lab.run(&mut automatic(lab.command())).expect_refusal("namespace: the policy's min-boundary is container");
}

/// The limit is set in a user namespace of the test's own, so the machine's stays as it is.
#[test]
#[ignore = "needs unshare and sysctl"]
fn where_user_namespaces_are_forbidden_the_first_command_of_the_message_allows_them() {
    let lab = lab();
    let script = r#"sysctl -qw user.max_user_namespaces=0
        "$@" 2>refusal && exit 9
        $(grep -om1 'sudo [^`]*' refusal | cut -d' ' -f2-) >/dev/null && "$@""#;
    let arguments = ["--map-user=1000", "--map-group=1000", "--keep-caps", "sh", "-c", script, "sh"];
    let review = lab.run(&mut automatic(lab.command_under("unshare", &arguments)));
    let refusal = std::fs::read_to_string(lab.path("refusal")).unwrap();
    assert!(refusal.contains("does not let this user make user namespaces"), "{refusal}");
    assert_eq!(review.code, 0, "{refusal}{}", review.stderr);
}

#[test]
fn doctor_tries_each_backend_and_fails_only_if_auto_has_none() {
    let lab = lab();
    let doctor = lab.run(lab.bare_command(BINARY).arg("doctor"));
    for line in ["container: not ready", "namespace: ready", "builds cargo", "`--backend auto` uses namespace cells."] {
        assert!(doctor.code == 0 && doctor.stdout.contains(line), "{}", doctor.stdout);
    }
    write(&lab.path("tmp/dnf"), "");
    let mut bare = lab.policy("min-boundary = \"microvm\"").bare_command(BINARY);
    let doctor = lab.run(bare.args(["doctor", "--policy", "policy.toml"]).env("PATH", lab.path("tmp")));
    for line in ["fix: sudo dnf install qemu-system-x86-core", "fix: sudo dnf install npm", "cannot make a cell."] {
        assert!(doctor.code == 2 && doctor.stdout.contains(line), "{}", doctor.stdout);
    }
}

#[test]
fn image_commands_name_what_is_wrong() {
    let lab = lab();
    let image = |arguments: &[&str]| lab.run(lab.bare_command(BINARY).arg("image").args(arguments));
    image(&["remove", "../project"]).expect_refusal("a name has lower-case letters");
    image(&["build", "--base", "absent.tar"]).expect_refusal("--base absent.tar: No such file");
    image(&["build", "--package=-o"]).expect_refusal("one Debian package");
    image(&["build"]).expect_refusal("the engine that DOCKER_HOST names does not answer");

    write(&lab.path("home/.local/share/fumehood/images/old/image.json"), "{");
    assert!(image(&["list"]).stdout.contains("old cannot be read"));
    assert!(image(&["remove", "old"]).stderr.contains("but not its container image"));
    assert_eq!(image(&["list"]).stdout, "");
}

#[test]
#[ignore = "needs .ci/engines and QEMU"]
fn auto_takes_a_container_before_an_emulated_machine() {
    let lab = lab();
    // This record says that no trial under KVM has worked, whatever the machine can do.
    let (built, own) =
        (bed::folder().join("data/fumehood/images/default"), lab.path("home/.local/share/fumehood/images/default"));
    let mut record: serde_json::Value =
        serde_json::from_slice(&std::fs::read(built.join("image.json")).unwrap()).unwrap();
    record["kvm_works"] = json!(false);
    write(&own.join("image.json"), record.to_string());
    for name in ["kernel", "modules.cpio", "root.img"] {
        std::os::unix::fs::symlink(built.join(name), own.join(name)).unwrap();
    }
    let review = lab.run(&mut automatic(Bed::Docker.review_command(&lab)));
    assert_eq!((&review.report["boundary"]["backend"], passed_over(&review)), (&json!("container"), vec!["microvm"]));

    let by_name = lab.review_with(&["--backend", "microvm"]);
    assert!(by_name.stdout.contains("microvm cells, under emulation") && by_name.stdout.contains("not KVM: "));
    assert_eq!(by_name.report["boundary"]["images"], review.report["boundary"]["images"]);
    let listed = lab.run(Bed::Docker.give(lab.bare_command(BINARY)).args(["image", "list"])).stdout;
    let is_it = |line: &&str| line.starts_with("default ") && line.ends_with(record["digest"].as_str().unwrap());
    assert_eq!(listed.lines().filter(is_it).count(), 2, "{listed}");
}

#[test]
#[ignore = "needs .ci/engines"]
fn removing_an_image_leaves_the_others() {
    let lab = lab();
    Bed::Docker.api("/images/localhost/fumehood/default/tag?repo=localhost/fumehood/spare", &["--request", "POST"]);
    let image = |arguments: &[&str]| lab.run(Bed::Docker.give(lab.bare_command(BINARY)).arg("image").args(arguments));
    assert!(image(&["list"]).stdout.contains("spare"));
    assert_eq!(image(&["remove", "spare"]).code, 0);
    let left = image(&["list"]).stdout;
    assert!(left.contains("default") && !left.contains("spare"), "{left}");
    image(&["remove", "spare"]).expect_refusal("there is no image named spare");
}

#[test]
#[ignore = "needs Landlock and Perl"]
fn qemu_runs_in_a_jail() {
    let lab = lab();
    let image = lab.path("home/.local/share/fumehood/images/default");
    write(&image.join("image.json"), r#"{"format_version": 1, "digest": "", "variables": [], "kvm_works": false}"#);
    ["kernel", "modules.cpio", "root.img"].iter().for_each(|name| write(&image.join(name), ""));
    // It takes QEMU's place, and says what it was able to do to the test's own files.
    let (open, key) = (lab.path("open"), lab.path("home/key"));
    write(&key, "");
    std::fs::create_dir(&open).unwrap();
    std::fs::set_permissions(&open, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let tries = format!(
        "can system 'cat /usr/bin/env'; can read 'cat {key:?}'; can write 'touch {open:?}/x'; can root 'test $(id -u) = 0'
        can variable 'test $HOME'; can socket 'perl -e \"socket(S, 1, 1, 0) or die\"'; can perl 'perl -e 1'; echo end"
    );
    let script = format!("#!/bin/sh\ncan() {{ sh -c \"$2\" >/dev/null 2>&1 && printf '%s ' $1; }}\n{tries}");
    write(&lab.path("bin/qemu-system-x86_64"), script);
    let review = lab.run(lab.command().args(["--backend", "microvm"]).env("PATH", lab.path("bin")));
    review.expect_refusal("cannot make a cell: system perl end");
}
