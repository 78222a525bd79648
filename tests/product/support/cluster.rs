//! A namespace of the test's own on the cluster that `KUBECONFIG` names, set up as the manual says.
//!
//! The nodes must have an image with this build's hands, and `FUMEHOOD_TEST_POD_IMAGE` must name it in full.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::processes::eventually;

/// For the conformance suite, whose beds hold nothing. It stays on the cluster, and the next run uses it again.
pub static SHARED: LazyLock<Namespace> = LazyLock::new(|| Namespace::named("fumehood-test".into()));

pub struct Namespace {
    pub name: String,
    /// It has only the rights of the example's account.
    kubeconfig: NamedTempFile,
}

pub fn image() -> String {
    std::env::var("FUMEHOOD_TEST_POD_IMAGE").expect("set FUMEHOOD_TEST_POD_IMAGE to an image with this build's hands")
}

/// Runs with the rights of `KUBECONFIG`, and returns the output.
#[track_caller]
pub fn kubectl(arguments: &[&str], input: &str) -> String {
    let mut command = Command::new("kubectl");
    let mut child =
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Namespace {
    pub fn new() -> Self {
        Self::named(format!("fumehood-test-{:08x}", rand::random::<u32>()))
    }

    fn named(name: String) -> Self {
        let example = include_str!("../../../examples/kubernetes/cells.yaml");
        let own = example.replace("fumehood-cells", &name).replace("namespace: default", &format!("namespace: {name}"));
        kubectl(&["apply", "--filename=-"], &own);
        let token = kubectl(&["create", "token", "fumehood", "--namespace", &name], "");
        let mut config: Value =
            serde_json::from_str(&kubectl(&["config", "view", "--minify", "--flatten", "--output=json"], "")).unwrap();
        config["users"][0]["user"] = json!({ "token": token.trim() });
        config["contexts"][0]["context"]["namespace"] = name.as_str().into();
        let kubeconfig = NamedTempFile::new().unwrap();
        std::fs::write(kubeconfig.path(), config.to_string()).unwrap();
        let namespace = Self { name, kubeconfig };
        // No pod is admitted before the namespace has its own account.
        eventually(|| namespace.kubectl(&["get", "serviceaccounts", "--output=name"]).contains("/default"));
        namespace
    }

    /// Has a command make its cells here.
    pub fn give(&self, mut command: Command) -> Command {
        command.env("FUMEHOOD_BACKEND", "kubernetes").env("FUMEHOOD_IMAGE", image());
        command.env("KUBECONFIG", self.kubeconfig.path());
        command
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        kubectl(&[&["--namespace", &self.name], arguments].concat(), "")
    }

    pub fn set_quota(&self, hard: Value) {
        self.kubectl(&["patch", "quota", "cells", "--patch", &json!({ "spec": { "hard": hard } }).to_string()]);
        let counted =
            || serde_json::from_str::<Value>(&self.kubectl(&["get", "quota", "cells", "--output=json"])).unwrap();
        eventually(|| hard.as_object().unwrap().iter().all(|(name, most)| counted()["status"]["hard"][name] == *most));
    }

    /// An ordinary pod that runs a script in Node. Returns its address.
    pub fn run_plain_pod(&self, name: &str, script: &str) -> String {
        let image = format!("--image={}", image());
        let options = ["--image-pull-policy=IfNotPresent", "--restart=Never", "--command", "--"];
        self.kubectl(&[&["run", name, &image][..], &options, &["node", "-e", script]].concat());
        self.kubectl(&["wait", "--for=condition=Ready", "--timeout=300s", &format!("pod/{name}")]);
        self.kubectl(&["get", "pod", name, "--output=jsonpath={.status.podIP}"])
    }

    pub fn pods_of(&self, brain: u32) -> Vec<Value> {
        let all: Value = serde_json::from_str(&self.kubectl(&["get", "pods", "--output=json"])).unwrap();
        let is_its = |pod: &&Value| {
            let owner = pod["metadata"]["annotations"]["dev.fumehood.owner"].as_str();
            owner.is_some_and(|owner| owner.starts_with(&format!("{brain}@")))
        };
        all["items"].as_array().unwrap().iter().filter(is_its).cloned().collect()
    }

    pub fn pod_names_of(&self, brain: u32) -> Vec<String> {
        self.pods_of(brain).iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Runs a shell command as root in a review's only pod. `$relay` is the exec that holds the stream.
    pub fn in_pod_of(&self, brain: u32, command: &str) -> String {
        let [pod] = &self.pod_names_of(brain)[..] else { panic!("the review has no single pod") };
        let script = format!("relay=$(grep -la -e '--pod-strea[m]' /proc/[0-9]*/cmdline | cut -d/ -f3); {command}");
        self.kubectl(&["exec", pod, "--container=cell", "--", "sh", "-c", &script])
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let _ = Command::new("kubectl").args(["delete", "namespace", &self.name, "--wait=false"]).output();
    }
}
