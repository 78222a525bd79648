//! Lays a request over the operator's policy.

use super::Request;
use crate::domain::{Backend, Ecosystem, Error};
use crate::net;
use crate::policy::{Advisories, Approvals, Policy, REQUIRED_TO_RUN, Source};

impl Request {
    /// The policy file's settings, under the request's.
    pub(super) fn effective_policy(&self) -> Result<Policy, Error> {
        if self.base.is_some() && self.against.is_some() {
            return Err(Error::Usage("give --base or --against, not both".into()));
        }
        let mut policy = match &self.policy {
            None => Policy::default(),
            Some(path) if self.public_only => Policy::load_public(path)?,
            Some(path) if self.may_lack_secrets => Policy::load(path).or_else(|_| Policy::load_public(path))?,
            Some(path) => Policy::load(path)?,
        };
        policy.fit_to_machine();
        policy.public_only |= self.public_only;
        policy.approvals = Approvals::load(self.approvals.as_deref())?;
        policy.fail_on = self.fail_on.unwrap_or(policy.fail_on);
        policy.registries_only |= self.registries_only;
        policy.require(&self.required);
        policy.static_only = self.static_only;
        policy.probes &= self.probes;
        let (given, variables) =
            ((self.model.as_deref(), self.model_url.as_deref()), |name: &str| std::env::var(name).ok());
        policy.lacks_model_key =
            (self.public_only || self.may_lack_secrets) && policy.model_settings.lacks_key(given, &variables);
        if !policy.lacks_model_key {
            policy.model =
                policy.model_settings.settle(given, policy.registries_only, &variables).map_err(Error::Usage)?;
        }
        policy.jobs = self.jobs.or(policy.jobs);
        self.selection.scope().map_err(Error::Usage)?;
        policy.selection = self.selection.clone();
        policy.require(if self.static_only { &[] } else { &REQUIRED_TO_RUN });
        if let Some(text) = &self.advisories {
            let source =
                Advisories::parse(text, "".as_ref()).map_err(|why| Error::Usage(format!("--advisories: {why}")))?;
            policy.listed_advisories = Some(source);
        }
        policy.set_image(self.image.as_deref())?;
        if self.backend == Backend::Namespace && self.image.is_some() {
            return Err(Error::Usage("--image needs the container or microvm backend, not namespace".into()));
        } else if self.backend == Backend::Namespace && policy.cells.names_a_shape() {
            tracing::warn!("namespace cells use the host's toolchains, not the policy's images and runtimes");
        }
        if let Some(timeout) = self.timeout {
            policy.limits.timeout_seconds = u32::try_from(timeout.as_secs()).unwrap_or(u32::MAX).max(1);
        }
        for (ecosystem, url) in &self.registries {
            if *ecosystem == Ecosystem::C {
                return Err(Error::Usage("C projects have no registry; list their addresses in the policy".into()));
            }
            let source = Source::parse(url).map_err(|why| Error::Usage(format!("the {ecosystem} registry: {why}")))?;
            if policy.admits(&source) {
                policy.set_main_registry(*ecosystem, source);
            }
        }
        policy.ca_file.as_deref().map(net::certificates).transpose().map_err(Error::Usage)?;
        Ok(policy)
    }
}
