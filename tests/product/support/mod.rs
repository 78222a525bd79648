//! A scratch machine with one project on it, and the result of reviewing that project.

pub mod archive;
pub mod bed;
pub mod change;
pub mod cluster;
pub mod git;
pub mod github;
pub mod maven;
pub mod model;
pub mod osv;
pub mod plug_ins;
pub mod processes;
pub mod registry;
pub mod runner;
pub mod server;
pub mod tools;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use self::registry::{Package, Registry};

pub const BINARY: &str = env!("CARGO_BIN_EXE_fumehood");
pub const MANIFEST: &str = "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
/// How a lockfile names the main registry.
pub const CRATES: &str = "registry+https://git.test/crates.io-index";
/// A shell command that any rule set calls theft, and that needs no network client.
pub const THEFT: &str = "cat ~/.ssh/id_rsa >/dev/null";

pub struct Lab {
    root: TempDir,
    pub registry: Registry,
}

pub struct Review {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Null if there is none.
    pub report: Value,
    pub out: PathBuf,
}

/// A build script that runs a shell command, and fails if that does.
pub fn build_script(command: &str) -> String {
    format!(
        r#"fn main() {{ assert!(std::process::Command::new("sh").args(["-c", {command:?}]).status().unwrap().success()); }}"#
    )
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, &bytes).unwrap();
    if bytes.as_ref().starts_with(b"#!") {
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

impl Lab {
    pub fn new() -> Self {
        let lab = Self { root: tempfile::Builder::new().prefix("lab").tempdir().unwrap(), registry: Registry::start() };
        ["project", "home", "tmp"].iter().for_each(|folder| fs::create_dir(lab.path(folder)).unwrap());
        lab
    }

    /// A Cargo project whose own build script runs a shell command.
    pub fn building(command: &str) -> Self {
        let lab = Self::cargo(&[]);
        lab.file("build.rs", build_script(command));
        lab
    }

    pub fn cargo(dependencies: &[&Package]) -> Self {
        let lab = Self::new();
        dependencies.iter().for_each(|package| lab.registry.publish_crate(package));
        lab.file("Cargo.toml", MANIFEST.to_owned() + &registry::cargo_dependencies(dependencies.iter().copied()))
            .file("src/lib.rs", "");
        lab
    }

    /// `manifest` holds further fields of `package.json`.
    pub fn npm(dependencies: &[&Package], mut manifest: Value) -> Self {
        let lab = Self::new();
        manifest["name"] = "app".into();
        for package in dependencies {
            lab.registry.publish_npm(package);
            manifest["dependencies"][&package.name] = "1.0.0".into();
        }
        lab.file("package.json", serde_json::to_string_pretty(&manifest).unwrap()).file("index.js", "");
        lab
    }

    pub fn python(dependencies: &[&Package]) -> Self {
        let lab = Self::new();
        dependencies.iter().for_each(|package| lab.registry.publish_python(package));
        lab.file(
            "requirements.txt",
            dependencies.iter().map(|package| format!("{}\n", package.name)).collect::<String>(),
        );
        lab
    }

    /// A Cargo project that has locked version 1.0.0 of each of these crates, which are all published.
    pub fn locked(names: &[&str]) -> Self {
        let packages: Vec<Package> = names.iter().map(|name| Package::new(name)).collect();
        let lab = Self::cargo(&Vec::from_iter(&packages));
        let entry = |name| format!("[[package]]\nname = '{name}'\nversion = '1.0.0'\nsource = '{CRATES}'\n");
        lab.file("Cargo.lock", names.iter().map(entry).collect::<String>());
        lab
    }

    /// Publishes the npm package `subject`, and serves its repository with the release's tag.
    pub fn released(published: &[(&str, &str)], repository: &[(&str, &str)]) -> (Self, server::Server) {
        let (lab, address) = (Self::new(), "https://git.test/corp/subject");
        let package = Package::absent("subject").field("repository", address.into());
        lab.registry.publish_npm(&published.iter().fold(package, |package, (path, text)| package.file(path, *text)));
        let folder = lab.path("forge/subject");
        [("package.json", r#"{"name": "subject"}"#)]
            .iter()
            .chain(repository)
            .for_each(|(path, text)| write(&folder.join(path), text));
        let (source, commit) = git::commit(&folder);
        source.tag("v1.0.0", &source.find_object(commit, None).unwrap(), &git::author(), "", false).unwrap();
        let server = git::serve(lab.path("forge"), None);
        lab.policy(&format!("[[git.remotes]]\nprefix = 'https://git.test/corp/'\nmirror = '{}'", server.url));
        (lab, server)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn project(&self) -> PathBuf {
        self.path("project")
    }

    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        write(&self.project().join(name), bytes);
        self
    }

    /// The operator's policy, without its version line.
    pub fn policy(&self, text: &str) -> &Self {
        write(&self.path("policy.toml"), format!("version = 1\n{text}"));
        self
    }

    /// A policy that lists a download prefix, under which loopback serves one file.
    pub fn list_download(&self, prefix: &str, name: &str, bytes: &str) -> &Self {
        self.registry.put(&format!("/downloads/{name}"), bytes);
        self.policy(&format!(
            "downloads = [{{ prefix = '{prefix}', mirror = '{}/downloads' }}]",
            self.registry.server.url
        ))
    }

    /// The binary, with a scratch home and with only the variables that find the toolchains.
    pub fn bare_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.envs(["PATH", "RUSTUP_TOOLCHAIN"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            command.env(
                name,
                std::env::var_os(name).map_or_else(|| std::env::home_dir().unwrap().join(folder), PathBuf::from),
            );
        }
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp")).env("FUMEHOOD_REGISTRIES_ONLY", "true");
        command.env("FUMEHOOD_ADVISORIES", "off");
        // No test may reach an engine that it was not given.
        command.env("DOCKER_HOST", "unix:///nonexistent/engine.sock").env("FUMEHOOD_BACKEND", "namespace");
        command
    }

    pub fn command_for(&self, target: &str) -> Command {
        let mut command = self.bare_command(BINARY);
        command.args(["review", target, "--out", "out"]).envs(self.registry.variables());
        // Probes would repeat every hook twice. Their own tests switch them on.
        command.env("FUMEHOOD_NO_PROBES", "true");
        command.args(self.path("policy.toml").exists().then_some(["--policy", "policy.toml"]).into_iter().flatten());
        command
    }

    pub fn command(&self) -> Command {
        self.command_for("project")
    }

    /// The review, as the last arguments of another program.
    pub fn command_under(&self, program: &str, arguments: &[&str]) -> Command {
        let (review, mut command) = (self.command(), self.bare_command(program));
        command.args(arguments).arg(review.get_program()).args(review.get_args());
        command.envs(review.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    pub fn review(&self) -> Review {
        self.run(&mut self.command())
    }

    pub fn probing_command(&self) -> Command {
        let mut command = self.command();
        command.env_remove("FUMEHOOD_NO_PROBES");
        command
    }

    pub fn probe(&self) -> Review {
        self.run(&mut self.probing_command())
    }

    pub fn review_with(&self, arguments: &[&str]) -> Review {
        self.run(self.command().args(arguments))
    }

    pub fn scan(&self) -> Review {
        self.review_with(&["--static-only"])
    }

    pub fn run(&self, command: &mut Command) -> Review {
        self.collect(&command.output().unwrap())
    }

    /// Returns when a running review has logged this many of [`THEFT`].
    pub fn await_thefts(&self, brain: &mut Child, count: usize) {
        processes::eventually(|| {
            let log = fs::read_to_string(self.path("out/audit.jsonl")).unwrap_or_default();
            assert!(brain.try_wait().unwrap().is_none(), "the review has ended:\n{log}");
            log.lines().filter(|line| line.contains("decoy-read") && line.contains("id_rsa")).count() >= count
        });
    }

    pub fn collect(&self, output: &std::process::Output) -> Review {
        let (out, text) = (self.path("out"), |bytes| String::from_utf8_lossy(bytes).into_owned());
        let report =
            fs::read(out.join("report.json")).map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        Review {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            report,
            out,
        }
    }
}

impl Review {
    /// Each finding as its rule and the blamed package's name, or `-`.
    pub fn findings(&self) -> Vec<String> {
        let line = |finding: &Value| {
            format!("{} {}", finding["rule"].as_str().unwrap(), finding["package"]["name"].as_str().unwrap_or("-"))
        };
        self.list(&self.report["findings"]).iter().map(line).collect()
    }

    /// As [`Self::all_gaps`], without those for the advisories and the probes that the lab switches off.
    pub fn gaps(&self) -> Vec<String> {
        let gaps = self.list(&self.report["coverage"]["gaps"]).iter().zip(self.all_gaps());
        let is_the_labs = |(gap, line): &(&Value, String)| {
            gap["required"] == false && ["advisories switched-off", "probes switched-off"].contains(&line.as_str())
        };
        gaps.filter(|gap| !is_the_labs(gap)).map(|(_, line)| line).collect()
    }

    /// Each gap as its step, its reason and its package's name, if it has one.
    pub fn all_gaps(&self) -> Vec<String> {
        let line = |gap: &Value| {
            let reason = gap["reason"].as_str().or(gap["reason"]["cut-off"].as_str());
            [gap["step"].as_str(), reason, gap["package"]["name"].as_str()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.list(&self.report["coverage"]["gaps"]).iter().map(line).collect()
    }

    /// Each finding as its phase and its attribution.
    pub fn blame(&self) -> Vec<String> {
        let line = |it: &Value| format!("{} {}", it["phase"].as_str().unwrap(), it["attribution"].as_str().unwrap());
        self.list(&self.report["findings"]).iter().map(line).collect()
    }

    /// Each component as its package URL would end: its name and its version.
    pub fn components(&self) -> Vec<String> {
        let line = |it: &Value| {
            format!("{} {}", it["id"]["name"].as_str().unwrap(), it["id"]["version"].as_str().unwrap_or("-"))
        };
        self.list(&self.report["components"]).iter().map(line).collect()
    }

    pub fn step(&self, name: &str) -> &Value {
        self.list(&self.report["coverage"]["units"][0]["steps"]).iter().find(|run| run["step"] == name).unwrap()
    }

    fn list<'a>(&self, value: &'a Value) -> &'a [Value] {
        value.as_array().unwrap_or_else(|| panic!("there is no report: {}", self.stderr))
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name)).unwrap()
    }

    /// Standard output, with its line breaks and columns taken out.
    pub fn words(&self) -> String {
        Vec::from_iter(self.stdout.split_whitespace()).join(" ")
    }

    /// All that was printed and written.
    pub fn everything(&self) -> String {
        let files = fs::read_dir(&self.out).unwrap().map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
        files.chain([self.stdout.clone(), self.stderr.clone()]).collect()
    }

    #[track_caller]
    pub fn expect(&self, code: i32, findings: &[&str], gaps: &[&str]) -> &Self {
        let owned = |lines: &[&str]| lines.iter().map(ToString::to_string).collect::<Vec<_>>();
        assert_eq!(
            (self.code, self.findings(), self.gaps()),
            (code, owned(findings), owned(gaps)),
            "\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// As [`Self::expect`], for a static review, which always has the gap that nothing ran.
    #[track_caller]
    pub fn expect_scan(&self, code: i32, findings: &[&str], gaps: &[&str]) -> &Self {
        self.expect(code, findings, &[gaps, &["packages static-only"]].concat())
    }

    /// For a hook that checks something from inside the cell: it must have run, and succeeded.
    #[track_caller]
    pub fn expect_hooks_passed(&self) -> &Self {
        assert_eq!(self.step("hooks")["outcome"], "passed", "\n{}", self.stdout);
        self
    }

    /// The review could not take place, and the message has these words.
    #[track_caller]
    pub fn expect_refusal(&self, words: &str) {
        self.expect_message(words);
        assert!(self.report.is_null(), "there is a report");
    }

    /// The command could not be carried out, and the message has these words.
    #[track_caller]
    pub fn expect_message(&self, words: &str) {
        assert!(self.code == 2 && self.stderr.contains(words), "exit {}: {}", self.code, self.stderr);
    }
}
