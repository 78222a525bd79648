//! The backends under test, on the engines and images that `.ci/engines` provides, and on a cluster.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::Lab;
use super::cluster::SHARED;
use super::processes::{Process, descendants};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bed {
    Namespace,
    Docker,
    Podman,
    RootlessPodman,
    Microvm,
    Kubernetes,
}

/// Where `.ci/engines` keeps its sockets, images and base.
pub fn folder() -> PathBuf {
    std::env::var_os("FUMEHOOD_TEST_ENGINES").expect("set FUMEHOOD_TEST_ENGINES to the folder of `.ci/engines`").into()
}

impl Bed {
    pub fn backend(self) -> &'static str {
        match self {
            Self::Namespace => "namespace",
            Self::Microvm => "microvm",
            Self::Kubernetes => "kubernetes",
            _ => "container",
        }
    }

    fn socket(self) -> Option<PathBuf> {
        let name = match self {
            Self::Docker => "docker.sock",
            Self::Podman => "podman.sock",
            Self::RootlessPodman => "rootless/podman.sock",
            Self::Namespace | Self::Microvm | Self::Kubernetes => return None,
        };
        Some(folder().join(name))
    }

    /// Gives a command this backend, and nothing that another would need.
    pub fn give(self, mut command: Command) -> Command {
        if self == Self::Kubernetes {
            return SHARED.give(command);
        }
        command.env("FUMEHOOD_BACKEND", self.backend());
        command.envs(self.socket().map(|socket| ("DOCKER_HOST", format!("unix://{}", socket.display()))));
        command.envs((self == Self::Microvm).then(|| ("XDG_DATA_HOME", folder().join("data"))));
        command
    }

    pub fn review_command(self, lab: &Lab) -> Command {
        self.give(lab.command())
    }

    /// Calls the engine's API. `more` are curl's options.
    pub fn api(self, path: &str, more: &[&str]) -> Value {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail-with-body", "--noproxy", "*", "--unix-socket"]);
        let output =
            curl.arg(self.socket().unwrap()).args(more).arg(format!("http://localhost{path}")).output().unwrap();
        assert!(output.status.success(), "{path}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    /// The engine's description of each container that a review has.
    pub fn containers_of(self, brain: u32) -> Vec<Value> {
        let describe = |id: &String| self.api(&format!("/containers/{id}/json"), &[]);
        self.container_ids_of(brain).iter().map(describe).collect()
    }

    /// Those of its containers, or the names of its pods.
    pub fn container_ids_of(self, brain: u32) -> Vec<String> {
        if self == Self::Kubernetes {
            return SHARED.pod_names_of(brain);
        }
        let all = self.socket().map(|_| self.api("/containers/json?all=true", &[])).unwrap_or_default();
        let owner = |container: &Value| container["Labels"]["dev.fumehood.owner"].as_str().map(String::from);
        let is_its = |container: &&Value| owner(container).is_some_and(|owner| owner.starts_with(&format!("{brain}@")));
        all.as_array().into_iter().flatten().filter(is_its).map(|it| it["Id"].as_str().unwrap().to_owned()).collect()
    }

    /// The host's processes that make up a review's cell. The first holds its end of the stream.
    pub fn processes_of(self, brain: u32) -> Vec<Process> {
        match self {
            // Without the launcher.
            Self::Namespace => descendants(brain).split_off(1),
            Self::Microvm => descendants(brain),
            _ => {
                let first = self.containers_of(brain)[0]["State"]["Pid"].as_u64().unwrap().try_into().unwrap();
                [Process(first)].into_iter().chain(descendants(first)).collect()
            }
        }
    }
}
