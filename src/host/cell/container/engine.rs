//! Finds Docker or Podman, and the images that it has.
#![expect(clippy::disallowed_types, reason = "this is the host's client for container engines")]

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;

use crate::host::cell::Unready;
use crate::host::cell::image::{
    Name, {self},
};
use crate::host::cell::toolchain::Search;
use crate::host::cell::unready::Package;

const PATIENCE: Duration = Duration::from_secs(20);
/// Docker's and Podman's.
const ADDRESS_VARIABLES: [&str; 2] = ["DOCKER_HOST", "CONTAINER_HOST"];
const ENGINE: Package = Package(["docker.io apparmor", "podman", "podman", "podman", "podman", "colima docker"]);
/// An image's variables that tell its programs where their parts are. Any other could hold a credential.
const KEPT_VARIABLES: [&str; 14] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "PKG_CONFIG_PATH",
    "CC",
    "CXX",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "NODE_PATH",
    "JAVA_HOME",
    "GOROOT",
];

#[derive(Clone)]
pub struct Engine {
    pub api: Docker,
    pub is_podman: bool,
    /// Such as `Docker 28.0.1`.
    pub title: String,
}

/// An image as its engine describes it.
pub struct Inspected {
    pub digest: String,
    pub architecture: String,
    pub variables: Vec<(String, String)>,
    pub volumes: Vec<String>,
    pub labels: HashMap<String, String>,
}

impl Engine {
    /// The engine that a variable names, or else the first that answers at a usual socket.
    pub async fn find(search: &Search) -> Result<Self, Unready> {
        let set = |name| Some((name, std::env::var(name).ok().filter(|address| !address.is_empty())?));
        if let Some((name, address)) = ADDRESS_VARIABLES.into_iter().find_map(set) {
            let unready = |why| Unready::new(format!("the engine that {name} names does not answer: {why}"));
            return Self::connect(&address).await.map_err(|why| match address.strip_prefix("unix://").map(Path::new) {
                Some(socket) if socket.exists() => wake(unready(why), socket, search),
                _ => unready(why).fix(format!("unset {name}")),
            });
        }
        let mut first_failure = None;
        for socket in usual_sockets().into_iter().filter(|socket| socket.exists()) {
            match Self::connect(&format!("unix://{}", socket.display())).await {
                Ok(engine) => return Ok(engine),
                Err(why) => {
                    let unready = Unready::new(format!("the engine at {} does not answer: {why}", socket.display()));
                    first_failure.get_or_insert_with(|| wake(unready, &socket, search));
                }
            }
        }
        Err(first_failure.unwrap_or_else(|| start_one(Unready::new("neither Docker nor Podman is running"), search)))
    }

    async fn connect(address: &str) -> Result<Self, String> {
        // bollard takes the process's default for TLS. A program that has set one keeps it.
        if address.starts_with("tcp://") || address.starts_with("https://") {
            let _ = crate::common::tls::provider().install_default();
        }
        let api = Docker::connect_with_host(address).map_err(|error| describe(&error))?;
        let answer = tokio::time::timeout(PATIENCE, api.version()).await;
        let about = answer.map_err(|_| "it timed out")?.map_err(|error| describe(&error))?;
        let is_podman = about.components.iter().flatten().any(|component| component.name.starts_with("Podman"));
        let title = format!("{} {}", if is_podman { "Podman" } else { "Docker" }, about.version.unwrap_or_default());
        Ok(Self { api, is_podman, title })
    }

    /// An image that `fumehood image build` made under this name, or else any that the engine has. Nothing is pulled.
    pub async fn image(&self, name: &str) -> Result<Inspected, Unready> {
        let own = Name::parse(name).ok();
        let references = own.iter().map(Name::tag).chain((name != image::DEFAULT).then(|| name.to_owned()));
        for reference in references {
            if let Some(found) = self.inspect(&reference).await? {
                return Ok(found);
            }
        }
        let missing = Unready::new(format!("{} has no image named {name}", self.title));
        Err(match name {
            image::DEFAULT => missing.fix("fumehood image build"),
            _ => missing.fix(format!("{} pull {name}", if self.is_podman { "podman" } else { "docker" })),
        })
    }

    pub async fn inspect(&self, reference: &str) -> Result<Option<Inspected>, Unready> {
        let found = match self.api.inspect_image(reference).await {
            Err(error) if status(&error) == Some(404) => return Ok(None),
            answer => answer.map_err(self.failed(&format!("describe the image {reference}")))?,
        };
        if found.os.as_deref().is_some_and(|system| system != "linux") {
            return Err(Unready::new(format!("{reference} is not a Linux image")));
        }
        let config = found.config.unwrap_or_default();
        let kept = |entry: String| {
            let (name, value) = entry.split_once('=').filter(|(name, _)| is_kept_variable(name))?;
            Some((name.to_owned(), value.to_owned()))
        };
        Ok(Some(Inspected {
            digest: format!("sha256:{}", found.id.unwrap_or_default().trim_start_matches("sha256:")),
            architecture: found.architecture.unwrap_or_default(),
            variables: config.env.into_iter().flatten().filter_map(kept).collect(),
            volumes: config.volumes.unwrap_or_default(),
            labels: config.labels.unwrap_or_default(),
        }))
    }

    /// Podman's API takes a container's runtime and then uses its own, without a word.
    pub async fn require_runtime(&self, name: &str) -> Result<(), Unready> {
        if !self.is_podman {
            return Ok(());
        }
        let own = self.api.info().await.map_err(self.failed("name its runtime"))?.default_runtime.unwrap_or_default();
        let other = Unready::new(format!("{} runs every container on {own}, not on {name}", self.title));
        Path::new(&own)
            .ends_with(name)
            .then_some(())
            .ok_or(other.fix(format!("podman --runtime {name} system service --time 0")))
    }

    /// Words an error of the engine's.
    pub fn failed(&self, task: &str) -> impl Fn(Error) -> Unready + use<> {
        let lead = format!("{} could not {task}", self.title);
        move |error| Unready::new(format!("{lead}: {}", describe(&error)))
    }
}

pub fn is_kept_variable(name: &str) -> bool {
    KEPT_VARIABLES.contains(&name)
}

pub fn status(error: &Error) -> Option<u16> {
    if let Error::DockerResponseServerError { status_code, .. } = error { Some(*status_code) } else { None }
}

/// The engine's own words, or the innermost cause.
fn describe(error: &Error) -> String {
    match error {
        Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => {
            message.clone()
        }
        Error::UnsupportedURISchemeError { .. } => "its address must start with unix://, tcp:// or ssh://".into(),
        _ => {
            let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
    }
}

fn usual_sockets() -> Vec<PathBuf> {
    let (session, home) = (std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from), std::env::home_dir());
    let under = |folder: &Option<PathBuf>, name| Some(folder.as_ref()?.join(name));
    let sockets = [
        under(&session, "docker.sock"),
        Some("/var/run/docker.sock".into()),
        under(&session, "podman/podman.sock"),
        Some("/run/podman/podman.sock".into()),
        under(&home, ".docker/run/docker.sock"),
        under(&home, ".docker/desktop/docker.sock"),
        under(&home, ".colima/default/docker.sock"),
    ];
    sockets.into_iter().flatten().collect()
}

fn wake(unready: Unready, socket: &Path, search: &Search) -> Unready {
    let is_shut_out = nix::unistd::access(socket, nix::unistd::AccessFlags::W_OK).is_err();
    if is_shut_out && socket.ends_with("docker.sock") {
        unready.fix("sudo usermod -aG docker \"$USER\" && newgrp docker")
    } else {
        start_one(unready, search)
    }
}

fn start_one(unready: Unready, search: &Search) -> Unready {
    let has = |program| search.which(program).is_some();
    match (cfg!(target_os = "linux"), nix::unistd::Uid::effective().is_root()) {
        (true, true) if has("podman") => unready.fix("systemctl enable --now podman.socket"),
        (true, false) if has("podman") => unready.fix("systemctl --user enable --now podman.socket"),
        (true, _) if has("docker") => unready.fix("sudo systemctl enable --now docker"),
        (false, _) if has("colima") => unready.fix("colima start"),
        (false, _) if has("podman") => unready.fix("podman machine start"),
        (false, _) if has("docker") => unready.fix("open -a Docker"),
        _ => unready.install(&ENGINE, search),
    }
}
