//! What a static build needs. Building the whole binary that way takes minutes, so a small program stands in.

use crate::support::tools::succeed;
use crate::support::{Lab, write};

/// Looks up a host and a user that only the files know, with the product's guard if it is given an argument.
const PROGRAM: &str = r#"mod nss;
fn main() {
    if std::env::args().len() > 1 {
        nss::use_built_in_services();
    }
    std::net::ToSocketAddrs::to_socket_addrs("listed.test:80").unwrap();
    std::env::home_dir().unwrap();
}"#;
/// A name service module that ends whichever process loads it.
const MODULE: &str = "__attribute__((constructor)) static void start(void) { __builtin_trap(); }";

#[test]
#[ignore = "needs unshare and glibc's static library"]
fn a_static_binary_loads_none_of_the_machines_name_services() {
    let lab = Lab::new();
    for (name, text) in [
        ("main.rs", PROGRAM),
        ("nss.rs", include_str!("../../src/nss.rs")),
        ("module.c", MODULE),
        ("hosts", "127.0.0.1 listed.test\n"),
    ] {
        write(&lab.path(name), text);
    }
    succeed(lab.bare_command("rustc").args(["--edition=2024", "-Ctarget-feature=+crt-static", "main.rs"]));
    succeed(lab.bare_command("cc").args(["-shared", "-nostdlib", "-o", "libnss_other.so.2", "module.c"]));
    let survives = |arguments: &[&str]| {
        let script = "ulimit -c 0; mount --bind nsswitch.conf /etc/nsswitch.conf && mount --bind hosts /etc/hosts && ./main \"$@\"";
        let mut command = lab.bare_command("unshare");
        command.args(["--map-root-user", "--mount", "--net", "sh", "-c", script, "sh"]).args(arguments);
        command.env_remove("HOME").env("LD_LIBRARY_PATH", lab.path("")).output().unwrap().status.success()
    };
    for services in ["hosts: other files\npasswd: files\n", "hosts: files\npasswd: other files\n"] {
        write(&lab.path("nsswitch.conf"), services);
        assert_eq!([survives(&[]), survives(&["guarded"])], [false, true], "{services}");
    }
}
