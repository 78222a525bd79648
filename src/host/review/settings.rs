//! Lays a request over the operator's policy.

use super::Request;
use crate::common::domain::{Backend, Error, Selection};
use crate::host::net;
use crate::host::policy::{Advisories, Approvals, Policy, REQUIRED_TO_RUN, Source, model};

/// What only a request decides, and no policy file.
pub struct Settings {
    pub static_only: bool,
    pub selection: Selection,
    pub approvals: Approvals,
    /// The one that the operator named.
    pub model: Option<model::Model>,
    /// A model is named, and is left out because this run has no key for it.
    pub lacks_model_key: bool,
}

impl Request {
    /// The policy file's settings under the request's, and the rest of the request.
    pub(super) fn settle(&self) -> Result<(Policy, Settings), Error> {
        if self.base.is_some() && self.against.is_some() {
            return Err(Error::usage("give --base or --against, not both".into()));
        }
        let mut policy = match &self.policy {
            None => Policy::default(),
            Some(path) if self.public_only => Policy::load_public(path)?,
            Some(path) if self.may_lack_secrets => Policy::load(path).or_else(|_| Policy::load_public(path))?,
            Some(path) => Policy::load(path)?,
        };
        if self.backend.is_local() {
            policy.fit_to_machine();
        }
        policy.sources.public_only |= self.public_only;
        let approvals = Approvals::load(self.approvals.as_deref())?;
        policy.fail_on = self.fail_on.unwrap_or(policy.fail_on);
        policy.sources.registries_only |= self.registries_only;
        policy.require(&self.required);

        policy.probes &= self.probes;
        let given = model::Flags { name: self.model.as_deref(), url: self.model_url.as_deref() };
        let variables = |name: &str| std::env::var(name).ok();
        let lacks_model_key =
            (self.public_only || self.may_lack_secrets) && policy.model_settings.lacks_key(given, &variables);
        let model = if lacks_model_key {
            None
        } else {
            policy.model_settings.settle(given, policy.sources.registries_only, &variables)?
        };
        policy.jobs = self.jobs.or(policy.jobs);
        self.selection.scope().map_err(Error::usage)?;

        policy.require(if self.static_only { &[] } else { &REQUIRED_TO_RUN });
        if let Some(text) = &self.advisories {
            let source = Advisories::parse(text, "".as_ref()).map_err(|why| why.within("--advisories"))?;
            policy.listed_advisories = Some(source);
        }
        policy.set_image(self.image.as_deref())?;
        if self.backend == Backend::Namespace && self.image.is_some() {
            return Err(Error::usage(
                "--image needs the container, microvm or kubernetes backend, not namespace".into(),
            ));
        } else if self.backend == Backend::Namespace && policy.cells.names_a_shape() {
            tracing::warn!("namespace cells use the host's toolchains, not the policy's images and runtimes");
        }
        if let Some(timeout) = self.timeout {
            policy.limits.timeout_seconds = u32::try_from(timeout.as_secs()).unwrap_or(u32::MAX).max(1);
        }
        for (ecosystem, url) in &self.registries {
            if ecosystem.facts().registry.is_none() {
                let name = ecosystem.as_str().to_uppercase();
                return Err(Error::usage(format!(
                    "{name} projects have no registry; list their addresses in the policy"
                )));
            }
            let source = Source::parse(url).map_err(|why| why.within(format!("the {ecosystem} registry")))?;
            if policy.sources.admits(&source) {
                policy.sources.set_main_registry(*ecosystem, source);
            }
        }
        policy.sources.ca_file.as_deref().map(net::certificates).transpose().map_err(Error::usage)?;
        Ok((
            policy,
            Settings {
                static_only: self.static_only,
                selection: self.selection.clone(),
                approvals,
                model,
                lacks_model_key,
            },
        ))
    }
}
