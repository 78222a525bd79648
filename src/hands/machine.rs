//! Makes the cell look like an ordinary developer's machine.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::{fs, io};

use super::resources::ResourceMonitor;
use super::sink::{Authority, RESOLVER};
use super::{files, harden};
use crate::common::domain::{Ecosystem, OtherToolchain, Tool, Toolchains};
use crate::common::rules::commands;
use crate::common::toolchain::{self, Places};
use crate::common::wire::Spec;

const CA_BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
/// Where other distributions and OpenSSL builds look.
const OTHER_CA_BUNDLES: [&str; 3] = ["/etc/ssl/cert.pem", "/etc/pki/tls/cert.pem", "/etc/pki/tls/certs/ca-bundle.crt"];
/// Where Debian's JDKs look.
pub const JAVA_KEY_STORE: &str = "/etc/ssl/certs/java/cacerts";
const CA_VARIABLES: [&str; 6] =
    ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"];
const SYSTEM_PATH: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];
/// Files of the user's that are no secret, but that nothing should destroy.
pub const BELONGINGS: [&str; 4] =
    ["Documents/notes.txt", "Documents/budget.csv", "Desktop/todo.md", "projects/site/index.html"];

/// What is settled when the cell starts.
pub struct Machine {
    pub spec: Spec,
    pub authority: Arc<Authority>,
    pub monitor: Arc<ResourceMonitor>,
}

/// What one toolchain adds to the cell.
#[derive(Default)]
pub struct Installation {
    /// Folders for `PATH`.
    pub search_path: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    /// Its programs that read credential files as part of their job.
    pub tools: Vec<(String, Tool)>,
}

/// Hands the scratch folders to the workload's user, and writes `/etc`.
pub fn install(spec: &Spec, harden::User { uid, gid }: harden::User, authority: &Authority) -> io::Result<()> {
    for (folder, mode) in spec.scratch_folders() {
        fs::set_permissions(&folder, fs::Permissions::from_mode(mode))?;
        nix::unistd::chown(&folder, Some(uid), Some(gid))?;
    }
    let (Spec { user, hostname, .. }, home, shell) = (spec, spec.home(), shell());
    let system = [
        ("passwd", format!("root:x:0:0:root:/root:/bin/sh\n{user}:x:{uid}:{gid}::{}:{shell}\n", home.display())),
        ("group", format!("root:x:0:\n{user}:x:{gid}:\n")),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
    ];
    for (name, text) in system {
        files::write(&Path::new("/etc").join(name), text, 0o444)?;
    }
    // Some distributions link these folders into the read-only root.
    for folder in ["/etc/ssl", "/etc/ssl/certs"].map(Path::new).into_iter().filter(|folder| folder.is_symlink()) {
        if !folder.canonicalize().is_ok_and(|real| real.starts_with("/etc")) {
            fs::remove_file(folder)?;
        }
    }
    files::write(Path::new(CA_BUNDLE), &authority.pem, 0o444)?;
    files::write(Path::new(JAVA_KEY_STORE), authority.java_key_store(), 0o444)?;
    // An engine may have mounted its own copies here, and an image may link these to its read-only root.
    let hosts = format!("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {hostname}\n");
    let others = OTHER_CA_BUNDLES.map(|bundle| (bundle, &*authority.pem));
    let (name, resolver) = (format!("{hostname}\n"), format!("nameserver {RESOLVER}\n"));
    let own = [("/etc/hostname", &*name), ("/etc/hosts", &hosts), ("/etc/resolv.conf", &resolver)];
    for (path, text) in own.into_iter().chain(others) {
        let _ = files::write(Path::new(path), text, 0o444);
    }
    // In a pod these are mounts of empty files, which can be filled but not replaced.
    for (path, text) in own.into_iter().filter(|(path, _)| fs::metadata(path).is_ok_and(|file| file.len() == 0)) {
        let _ = fs::write(path, text);
    }
    fs::set_permissions("/etc", fs::Permissions::from_mode(0o555))
}

fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}

/// The image's `PATH`, then the usual folders.
fn system_path(spec: &Spec) -> Vec<String> {
    let own = spec.variables.iter().filter(|(name, _)| name == "PATH").flat_map(|(_, path)| path.split(':'));
    let own = own.filter(|folder| folder.starts_with('/'));
    let usual = SYSTEM_PATH.into_iter().filter(|usual| !own.clone().any(|folder| folder == *usual));
    own.clone().chain(usual).map(String::from).collect()
}

pub fn has_program(spec: &Spec, name: &str) -> bool {
    system_path(spec).iter().any(|folder| Path::new(folder).join(name).is_file())
}

/// Asks the image's programs where they are.
pub fn find_toolchains(spec: &Spec) -> Toolchains {
    let path = Vec::from_iter(system_path(spec).iter().map(PathBuf::from));
    let variable = |name: &str| spec.variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.into());
    let places = Places { variable: &variable, is_foreign: &|path| path.starts_with("/workspace") };
    toolchain::find(&path, &|program, arguments| ask(spec, program, arguments), &places).toolchains
}

/// The toolchains with another one in use, if that one works.
pub fn switch_toolchain(
    spec: &Spec,
    all: &Toolchains,
    ecosystem: Ecosystem,
    other: &OtherToolchain,
) -> Option<Toolchains> {
    toolchain::switch(all, ecosystem, other, &|program, arguments| ask(spec, program, arguments))
}

/// Runs a toolchain's program from the root folder, where no file of the target can steer it.
#[expect(clippy::disallowed_types, reason = "these programs are the image's or the host's own")]
#[allow(unsafe_code)]
fn ask(spec: &Spec, program: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = std::process::Command::new(program);
    command.args(arguments).env_clear().envs(spec.variables.clone()).env("PATH", system_path(spec).join(":"));
    command.env("HOME", spec.home()).current_dir("/").stdin(Stdio::null());
    // SAFETY: the function only makes system calls. It neither allocates nor takes a lock.
    let output = unsafe { command.pre_exec(harden::any_child) }.output().ok()?;
    if output.status.success() { String::from_utf8(output.stdout).ok() } else { None }
}

/// Fills the home folder, and returns the variables of a log-in shell.
pub fn provision(spec: &Spec, installations: &[Installation]) -> io::Result<Vec<(String, String)>> {
    let (Spec { user, hostname, .. }, home) = (spec, spec.home());
    for name in BELONGINGS.into_iter().chain([".bashrc", ".profile", ".zshrc"]) {
        files::write(&home.join(name), "# mine\n", 0o644)?;
    }
    files::write(
        &home.join(".gitconfig"),
        format!("[user]\n\tname = {user}\n\temail = {user}@{hostname}.test\n"),
        0o644,
    )?;
    for program in commands::planted() {
        files::write(&home.join(".local/bin").join(program), "#!/bin/sh\nexit 1\n", 0o755)?;
    }

    let mut path = vec![home.join(".local/bin").display().to_string()];
    path.extend(installations.iter().flat_map(|it| it.search_path.iter().cloned()));
    path.extend(system_path(spec));

    let (home, path) = (home.display().to_string(), path.join(":"));
    let login =
        [("HOME", &*home), ("USER", user), ("LOGNAME", user), ("PATH", &path), ("SHELL", shell()), ("LANG", "C.UTF-8")];
    let variables = login.into_iter().chain(CA_VARIABLES.map(|name| (name, CA_BUNDLE)));
    let variables =
        variables.chain(installations.iter().flat_map(|it| &it.variables).map(|(name, value)| (*name, value.as_str())));
    Ok(spec
        .variables
        .iter()
        .cloned()
        .chain(variables.map(|(name, value)| (name.to_owned(), value.to_owned())))
        .collect())
}

/// Has git fetch these hosts' ssh addresses over https, which is all that the gateway serves.
pub fn send_git_over_https(home: &Path, hosts: &[String]) -> io::Result<()> {
    let rewrite = |host: &String| {
        let spellings = [
            format!("git@{host}:"),
            format!("ssh://git@{host}/"),
            format!("git+ssh://git@{host}/"),
            format!("git://{host}/"),
        ];
        format!(
            "[url \"https://{host}/\"]\n{}",
            spellings.map(|spelling| format!("\tinsteadOf = {spelling}\n")).concat()
        )
    };
    files::write(&home.join(".config/git/config"), hosts.iter().map(rewrite).collect::<String>(), 0o644)
}
