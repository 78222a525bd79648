//! Makes the cell look like an ordinary developer's machine.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{files, sink};
use crate::rules::commands;
use crate::wire::Furnishing;

const CA_BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
/// Where other distributions and OpenSSL builds look.
const OTHER_CA_BUNDLES: [&str; 3] = ["/etc/ssl/cert.pem", "/etc/pki/tls/cert.pem", "/etc/pki/tls/certs/ca-bundle.crt"];
const CA_VARIABLES: [&str; 6] =
    ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"];
const SYSTEM_PATH: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];
/// Files of the user's that are no secret, but that nothing should destroy.
pub const BELONGINGS: [&str; 4] =
    ["Documents/notes.txt", "Documents/budget.csv", "Desktop/todo.md", "projects/site/index.html"];

pub fn home(furnishing: &Furnishing) -> PathBuf {
    Path::new("/home").join(&furnishing.user)
}

/// Writes `/etc` and the home folder, and returns the variables of a log-in shell.
pub fn furnish(furnishing: &Furnishing, authority: &str) -> io::Result<Vec<(String, String)>> {
    let Furnishing { user, hostname, toolchains, .. } = furnishing;
    let home = home(furnishing);
    let (uid, gid) = (nix::unistd::getuid(), nix::unistd::getgid());
    let system = [
        ("passwd", format!("root:x:0:0:root:/root:/bin/sh\n{user}:x:{uid}:{gid}::{}:/bin/bash\n", home.display())),
        ("group", format!("root:x:0:\n{user}:x:{gid}:\n")),
        ("hostname", format!("{hostname}\n")),
        ("hosts", format!("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {hostname}\n")),
        ("resolv.conf", format!("nameserver {}\n", sink::RESOLVER)),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
    ];
    for (name, text) in system {
        files::write(&Path::new("/etc").join(name), text, 0o444)?;
    }
    for bundle in OTHER_CA_BUNDLES.into_iter().chain([CA_BUNDLE]) {
        files::write(Path::new(bundle), authority, 0o444)?;
    }
    fs::set_permissions("/etc", fs::Permissions::from_mode(0o555))?;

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

    let folder_of = |program: &str| Path::new(program).parent().map(|folder| folder.display().to_string());
    let mut path = vec![home.join(".local/bin").display().to_string()];
    path.extend(toolchains.rust.iter().map(|rust| rust.bin.clone()));
    if let Some(node) = &toolchains.node {
        // Of Node's own `bin`, only the binary is shown to the cell.
        let bin = home.join(".node/bin");
        fs::create_dir_all(&bin)?;
        let (npm, npx) = (format!("{}/bin/npm-cli.js", node.npm), format!("{}/bin/npx-cli.js", node.npm));
        for (name, target) in [("node", &node.node), ("npm", &npm), ("npx", &npx)] {
            std::os::unix::fs::symlink(target, bin.join(name))?;
        }
        path.push(bin.display().to_string());
    }
    path.extend(toolchains.python.iter().filter_map(|python| folder_of(&python.python)));
    path.extend(SYSTEM_PATH.map(String::from));

    let (home, path) = (home.display().to_string(), path.join(":"));
    let shell = [
        ("HOME", &*home),
        ("USER", user),
        ("LOGNAME", user),
        ("PATH", &path),
        ("SHELL", "/bin/bash"),
        ("LANG", "C.UTF-8"),
    ];
    let variables = shell.into_iter().chain(CA_VARIABLES.map(|name| (name, CA_BUNDLE)));
    let variables = variables
        .chain(toolchains.python.iter().filter_map(|python| Some(("LD_LIBRARY_PATH", python.libraries.as_deref()?))));
    Ok(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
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
