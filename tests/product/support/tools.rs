//! Real package managers from the real registries, offered again on a lab's own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use data_encoding::BASE64;
use ring::digest::{SHA512, digest};
use serde_json::{Value, json};

use super::registry::{Registry, sha256};

#[track_caller]
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&printed));
}

/// A folder that is filled once, and kept for later runs.
fn kept(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name.replace(['/', '@'], "-"));
    if !folder.exists() {
        let draft = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fill(draft.path());
        // Another test may have got there first.
        let _ = fs::rename(draft.path(), &folder);
    }
    folder
}

/// The `bin` folder of a virtual environment with bandit and zizmor. `.ci/run` makes one, and names it.
pub fn real_scanners() -> PathBuf {
    let folder = std::env::var_os("FUMEHOOD_TEST_SCANNERS");
    PathBuf::from(folder.expect("set FUMEHOOD_TEST_SCANNERS to a virtual environment with bandit[sarif] and zizmor"))
        .join("bin")
}

impl Registry {
    /// Returns the package's unpacked folder.
    pub fn offer_npm(&self, name: &str, version: &str) -> PathBuf {
        let folder = kept(&format!("{name}@{version}"), |folder| {
            let fetch = r#"mv "$(npm pack --silent "$0")" a.tgz && tar xzf a.tgz"#;
            succeed(Command::new("sh").args(["-c", fetch, &format!("{name}@{version}")]).current_dir(folder));
        });
        let (body, unpacked) = (fs::read(folder.join("a.tgz")).unwrap(), folder.join("package"));
        let mut manifest: Value = serde_json::from_slice(&fs::read(unpacked.join("package.json")).unwrap()).unwrap();
        let path = format!("/npm/{name}/-/{}-{version}.tgz", name.rsplit('/').next().unwrap());
        let integrity = format!("sha512-{}", BASE64.encode(digest(&SHA512, &body).as_ref()));
        manifest["dist"] = json!({ "tarball": format!("{}{path}", self.server.url), "integrity": integrity });
        let page = json!({ "name": name, "dist-tags": { "latest": version }, "versions": { version: manifest } });
        self.put(&format!("/npm/{name}"), page.to_string());
        self.put(&path, body);
        unpacked
    }

    /// Returns a folder in which they are installed.
    pub fn offer_python(&self, names: &[&str]) -> PathBuf {
        let folder = kept(&names.join("+"), |folder| {
            let pip = |arguments: &str| {
                succeed(
                    Command::new("python3")
                        .args(["-m", "pip"])
                        .args(arguments.split(' '))
                        .args(names)
                        .current_dir(folder),
                )
            };
            pip("download --only-binary=:all: --dest=wheels");
            pip("install --no-index --no-compile --find-links=wheels --target=installed");
        });
        for wheel in folder.join("wheels").read_dir().unwrap().flatten() {
            let (file, body) = (wheel.file_name().into_string().unwrap(), fs::read(wheel.path()).unwrap());
            let name = file.split('-').next().unwrap().to_lowercase().replace(['_', '.'], "-");
            self.put(
                &format!("/simple/{name}/"),
                format!("<a href=\"/files/{file}#sha256={}\">{file}</a>", sha256(&body)),
            );
            self.put(&format!("/files/{file}"), body);
        }
        folder.join("installed")
    }
}
