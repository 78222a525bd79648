//! The calls to a cluster's API server, and the words for their errors.
#![expect(clippy::disallowed_types, reason = "this is the host's client for Kubernetes")]

use std::sync::Mutex;
use std::time::{Duration, Instant};

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{AttachParams, AttachedProcess, DeleteParams, ListParams, PostParams};
use kube::config::KubeConfigOptions;
use kube::{Api, Client, Config, Error, ResourceExt};

use super::manifest;
use super::status::{self, Refusal};
use crate::common::domain::{listed, lock};
use crate::host::cell::{Unready, ownership};
use crate::host::policy::Kubernetes;

const PATIENCE: Duration = Duration::from_secs(30);
/// A fleet finds its cluster once for each review, and need not list the pods that often.
const REAPING_INTERVAL: Duration = Duration::from_secs(60);
/// Each verb, resource and subresource that a review uses. An exec over a WebSocket is both a `get` and a `create`.
const RIGHTS: [(&str, &str, Option<&str>); 7] = [
    ("create", "pods", None),
    ("get", "pods", None),
    ("list", "pods", None),
    ("delete", "pods", None),
    ("get", "pods", Some("exec")),
    ("create", "pods", Some("exec")),
    ("list", "events", None),
];

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    namespace: String,
    /// Such as `Kubernetes v1.34.3, in the namespace cells`.
    pub title: String,
}

pub enum Creation {
    Done,
    /// With the cluster's own words.
    QuotaIsFull(String),
}

impl Cluster {
    /// The kubeconfig's current context, or the pod's own service account where there is no kubeconfig.
    pub async fn find(settings: &Kubernetes) -> Result<Self, Unready> {
        // kube takes the process's default for TLS. A program that has set one keeps it.
        let _ = crate::common::tls::provider().install_default();
        // `Config::infer` would pass from a broken kubeconfig to the service account, which may be another cluster's.
        let config = if has_kubeconfig() {
            let loaded = Config::from_kubeconfig(&KubeConfigOptions::default()).await;
            loaded.map_err(|error| Unready::new(format!("cannot use the kubeconfig: {}", without_quotation(&error))))?
        } else {
            Config::incluster().map_err(|_| Unready::new("there is no kubeconfig; name one in KUBECONFIG"))?
        };
        let namespace = settings.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let client = Client::try_from(config)
            .map_err(|error| Unready::new(format!("cannot use the kubeconfig: {}", describe(&error))))?;
        let version = ask("tell its version", client.apiserver_version()).await?.git_version;
        Ok(Self { client, title: format!("Kubernetes {version}, in the namespace {namespace}"), namespace })
    }

    fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// Names all the rights that are missing at once. A review would only meet the first.
    pub async fn check_rights(&self) -> Result<(), Unready> {
        let mut missing = Vec::new();
        for (verb, resource, subresource) in RIGHTS {
            let attributes = ResourceAttributes {
                namespace: Some(self.namespace.clone()),
                verb: Some(verb.into()),
                resource: Some(resource.into()),
                subresource: subresource.map(String::from),
                ..Default::default()
            };
            let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
            let (api, question) =
                (Api::all(self.client.clone()), SelfSubjectAccessReview { spec, ..Default::default() });
            let answer = ask("check this account's rights", api.create(&PostParams::default(), &question)).await?;
            if !answer.status.is_some_and(|status| status.allowed) {
                missing
                    .push(format!("{verb} {resource}{}", subresource.map(|it| format!("/{it}")).unwrap_or_default()));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let (missing, namespace) = (listed(&missing, RIGHTS.len()), &self.namespace);
        Err(Unready::new(format!(
            "this account may not {missing} in the namespace {namespace}; the Role in examples/kubernetes/cells.yaml has what is needed"
        )))
    }

    pub async fn create(&self, pod: &Pod) -> Result<Creation, Unready> {
        let (api, options) = (self.pods(), PostParams::default());
        let request = async {
            match api.create(&options, pod).await {
                Err(Error::Api(refusal)) => Ok(Some(refusal)),
                other => other.map(|_| None),
            }
        };
        let Some(refusal) = ask("make a pod", request).await? else { return Ok(Creation::Done) };
        match status::refusal(&refusal) {
            Refusal::QuotaIsFull(words) => Ok(Creation::QuotaIsFull(words)),
            Refusal::Final(why) => Err(Unready::new(why)),
        }
    }

    /// `None` if it is gone.
    pub async fn pod(&self, name: &str) -> Result<Option<Pod>, Unready> {
        ask("describe a pod", self.pods().get_opt(name)).await
    }

    pub async fn exec(&self, name: &str, command: [&str; 2], pipes: &AttachParams) -> Result<AttachedProcess, Unready> {
        ask("exec in a pod", self.pods().exec(name, command, pipes)).await
    }

    /// Why a node cannot make a pod's sandbox or its volumes shows only in the events.
    pub async fn last_warning(&self, name: &str) -> Option<String> {
        let events = Api::<Event>::namespaced(self.client.clone(), &self.namespace);
        let warnings = ListParams::default().fields(&format!("involvedObject.name={name},type=Warning"));
        ask("list events", events.list(&warnings)).await.ok()?.items.pop()?.message
    }

    /// Its place in the quota is free at once. The node then ends what still runs in it.
    pub async fn remove(&self, name: &str) {
        let (api, at_once) = (self.pods(), DeleteParams::default().grace_period(0));
        let request = async {
            match api.delete(name, &at_once).await {
                Err(Error::Api(status)) if status.is_not_found() => Ok(()),
                other => other.map(drop),
            }
        };
        if let Err(unready) = ask("remove a pod", request).await {
            tracing::info!("{unready}");
        }
    }

    /// Removes the pods of killed reviews.
    pub async fn reap(&self) {
        static LAST: Mutex<Option<Instant>> = Mutex::new(None);
        {
            let mut last = lock(&LAST);
            if last.is_some_and(|last| last.elapsed() < REAPING_INTERVAL) {
                return;
            }
            *last = Some(Instant::now());
        }
        let ours = ListParams::default().labels(&format!("{}={}", manifest::LABEL.0, manifest::LABEL.1));
        for pod in ask("list pods", self.pods().list(&ours)).await.into_iter().flatten() {
            if ownership::is_abandoned(|name| pod.annotations().get(name)) || status::is_left_over(&pod) {
                self.remove(&pod.name_any()).await;
            }
        }
    }
}

fn has_kubeconfig() -> bool {
    std::env::var_os("KUBECONFIG").is_some_and(|files| !files.is_empty())
        || std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists())
}

async fn ask<T>(task: &str, request: impl Future<Output = Result<T, Error>>) -> Result<T, Unready> {
    let failed = |why: String| Unready::new(format!("the cluster could not {task}: {why}"));
    let answer = tokio::time::timeout(PATIENCE, request).await.map_err(|_| failed("it does not answer".into()))?;
    answer.map_err(|error| failed(describe(&error)))
}

/// The cluster's own words, or the innermost cause.
fn describe(error: &Error) -> String {
    match error {
        Error::Api(status) => status.message.clone(),
        // A credential plug-in's error repeats its output, which may be the token.
        Error::Auth(_) => "its credentials cannot be had; see whether `kubectl get pods` works".into(),
        _ => {
            let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
    }
}

/// The parser goes on to quote the file, which holds keys.
fn without_quotation(error: &kube::config::KubeconfigError) -> String {
    match error {
        kube::config::KubeconfigError::Parse(_) => "it is not a valid kubeconfig; see `kubectl config view`".into(),
        other => other.to_string(),
    }
}
