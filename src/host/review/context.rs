//! What every stage of one review shares.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use super::capacity::CellShare;
use super::engine::SharedState;
use super::request::Request;
use super::settings::Settings;
use crate::common::domain::{Action, Remote, Step, UnitId};
use crate::host::audit::{Audit, Entry};
use crate::host::brain::Model;
use crate::host::cell::toolchain::Search;
use crate::host::gateway::{Gateway, GatewaySetup};
use crate::host::policy::{Denial, Gate, Permit, Policy, Sources};

pub struct Context {
    pub(super) shared: Arc<SharedState>,
    pub share: CellShare,
    pub request: Request,
    /// The operator's policy, under the request.
    pub policy: Policy,
    pub settings: Settings,
    pub search: Search,
    pub hands: PathBuf,
    /// The checksum of the hands, once it has been asked for.
    pub(super) build: OnceCell<Option<String>>,
    pub out: PathBuf,
    pub audit: Arc<Audit>,
    pub model: Option<Model>,
    pub started: Instant,
}

/// Why something that was waited for did not come. A cell's session is then of no further use.
pub enum Lost {
    Time,
    Interrupted,
    Broken(io::Error),
}

impl Lost {
    pub fn broken(why: impl Into<String>) -> Self {
        Self::Broken(io::Error::other(why.into()))
    }
}

impl Context {
    /// A gateway to these registries, through the cache.
    pub fn gateway(&self, sources: &Sources) -> Gateway {
        Gateway::new(&GatewaySetup { sources, cache: self.shared.cache.as_deref(), ..self.gateway_setup() })
            .logging_to(self.request.index_log.clone())
            .remembering_listings(super::earlier::listings(self))
    }

    /// A gateway for an intake cell, which reads only repositories.
    pub fn intake_gateway(&self, target: Option<&Remote>) -> Gateway {
        if self.request.is_from_agent {
            return Gateway::new(&self.gateway_setup()).with_unnamed_target(target);
        }
        Gateway::new(&GatewaySetup { target, ..self.gateway_setup() })
    }

    fn gateway_setup(&self) -> GatewaySetup<'_> {
        GatewaySetup {
            sources: &self.policy.sources,
            limits: &self.policy.limits,
            target: None,
            cache: None,
            spool: &self.out,
            clients: &self.shared.clients,
            budget: &self.shared.requests,
        }
    }

    /// The gate of one unit, or of what concerns the whole target.
    pub fn gate(&self, unit: Option<UnitId>) -> Gate<'_> {
        Gate::new(unit, &self.policy, self.model.is_some(), self.deadline())
    }

    /// Puts a planner's choice to the gate, and logs both.
    pub fn decide(&self, gate: &mut Gate, action: Action, waiting: usize) -> Result<Permit, Denial> {
        self.audit.record(Entry::Plan { action });
        let decision = gate.check(action, Instant::now(), waiting);
        let reason = match &decision {
            Ok(permit) if permit.step() == Step::Model => "medium risk: the operator named a model".into(),
            Ok(_) if action.allows_downloads() && !self.policy.sources.downloads.is_empty() => {
                "medium risk: the policy lists downloads".into()
            }
            Ok(_) => "low risk".into(),
            Err(denial) => denial.to_string(),
        };
        let allowed = decision.is_ok();
        self.audit.record(Entry::Decision {
            action,
            allowed,
            gateway_open: allowed && action.opens_gateway(),
            reason: &reason,
        });
        decision
    }

    pub fn deadline(&self) -> Instant {
        self.started + Duration::from_secs(self.policy.limits.timeout_seconds.into())
    }

    pub fn is_cancelled(&self) -> bool {
        self.request.cancel.0.is_cancelled()
    }

    pub fn progress(&self, line: &str) {
        tracing::info!("{line}");
        (self.request.progress)(line);
    }
}

/// Waits for some work until a deadline, or until the review is cancelled.
pub async fn within<T>(
    context: &Context,
    deadline: Instant,
    work: impl Future<Output = io::Result<T>>,
) -> Result<T, Lost> {
    tokio::select! {
        biased;
        () = context.request.cancel.0.cancelled() => Err(Lost::Interrupted),
        () = tokio::time::sleep_until(deadline.into()) => Err(Lost::Time),
        result = work => result.map_err(Lost::Broken),
    }
}

pub fn milliseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
