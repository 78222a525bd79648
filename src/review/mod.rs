//! Ties the stages together: intake, scan, the planner's actions, the judge and the report.

mod base;
mod consent;
mod examine;
mod folder;
mod intake;
mod intelligence;
mod ledger;
mod output;
mod reading;
mod registries;
mod request;
mod room;
mod runner;
mod session;
mod settings;
mod side;
pub mod stored;
mod supply;
mod triggers;
mod units;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use output::{PAGE, clear as clear_out, default_out, remove_review};
pub use request::{Cancel, Request};

use self::examine::{Examined, examine};
use self::supply::Supply;
use crate::audit::{self, Audit, Entry};
use crate::brain::Model;
use crate::cell;
use crate::cell::toolchain::Search;
use crate::domain::{Action, Error, MIB, REPORT_FORMAT, Report, Step, Target, Untrusted, Verdict, today};
use crate::gateway::{Cache, Gateway};
use crate::policy::{Gate, Permit, Policy};
use crate::wire::Revisions;

/// What every stage of one review shares.
struct Context {
    request: Request,
    policy: Policy,
    search: Search,
    hands: PathBuf,
    out: PathBuf,
    audit: Arc<Audit>,
    model: Option<Model>,
    started: Instant,
}

/// What a request comes to, before anything is written.
struct Resolved {
    policy: Policy,
    target: Target,
    against: Option<Target>,
    search: Search,
    hands: PathBuf,
}

/// Reviews a target, writes its output folder, and returns the report.
///
/// It blocks until the review ends. From async code, call it in `spawn_blocking`.
/// An earlier review in the output folder is replaced, with a warning through `tracing`.
///
/// # Errors
///
/// Only when no review could take place, or its output could not be written, as when another review is using the
/// folder. Whatever else goes wrong is a gap in the report.
pub fn review(mut request: Request) -> Result<Report, Error> {
    let out = request.out.clone().unwrap_or_else(|| default_out(&request.target));
    let Resolved { policy, target, against, search, hands } = match resolve(&mut request) {
        Ok(resolved) => resolved,
        // An earlier report must never pass for the result of this review.
        Err(error) => return output::clear(&out).and(Err(error)),
    };
    let (claim, audit) = output::open(&out)?;
    let audit = Arc::new(audit);
    let model = Model::new(&policy, audit.clone(), request.cancel.0.clone());
    let context = Context { request, policy, search, hands, out, audit, model, started: Instant::now() };

    let runtime = runtime()?;
    let result = runtime.block_on(run(&context, &target, against, claim.replaced.as_deref()));
    // A name look-up that hangs must not hold up the report.
    runtime.shutdown_background();
    Cache::keep_within(u64::from(context.policy.limits.cache_mib) * MIB);
    result.inspect_err(|error| context.audit.record(Entry::Failure { error: &error.to_string() }))
}

fn resolve(request: &mut Request) -> Result<Resolved, Error> {
    let policy = request.effective_policy()?;
    let mut target = intake::locate(&request.target)?;
    if let Some((repository, number)) = target.pull_request() {
        target = repository;
        request.revision.get_or_insert(format!("pull/{number}/head"));
        if request.base.is_none() && request.against.is_none() {
            // The forge's trial merge has the branch that the pull request is for as its first parent.
            request.base = Some(format!("pull/{number}/merge^1"));
        }
    }
    let against = request.against.as_deref().map(intake::locate).transpose()?;
    let search = Search::new(target.folder().into_iter().chain(against.iter().filter_map(Target::folder)));
    let hands = cell::find_hands(&request.hands, &search)?;
    Ok(Resolved { policy, target, against, search, hands })
}

pub fn runtime() -> Result<tokio::runtime::Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.map_err(|error| Error::Setup(format!("cannot start threads: {error}")))
}

async fn run(
    context: &Context,
    target: &Target,
    against: Option<Target>,
    replaces: Option<&str>,
) -> Result<Report, Error> {
    let (started, policy) = (jiff::Timestamp::now(), &context.policy);
    let tool_version = env!("CARGO_PKG_VERSION");
    context.audit.record(Entry::Request {
        tool_version,
        by: &Untrusted::new(context.request.asker.clone().unwrap_or_else(audit::login)),
        target: &Untrusted::new(target.name()),
        revision: context.request.revision.as_deref(),
        base: context.request.base.as_deref(),
        against: against.as_ref().map(|it| Untrusted::new(it.name())),
        fail_on: policy.fail_on,
        required: &policy.required,
        registries_only: policy.registries_only,
        static_only: policy.static_only,
        public_only: policy.public_only,
        selection: &policy.selection,
        policy_sha256: policy.sha256.as_deref(),
        rules_sha256: &audit::rules_sha256(),
        limits: &policy.limits,
        branch: context.request.branch.as_deref(),
        replaces,
    });

    let Request { revision, base, .. } = &context.request;
    let source = intake::open(context, target, Revisions { head: revision.clone(), base: None }, false)?;
    let forked = base.is_some().then(|| (target.clone(), Revisions { head: revision.clone(), base: base.clone() }));
    let base = forked.or(against.map(|other| (other, Revisions::default())));
    let base = base
        .map(|(it, revisions)| intake::open(context, &it, revisions, true).map(|source| (it, source)))
        .transpose()?;
    context.progress("Starting a cell");
    let (mut supply, first) = Supply::open(context).await?;
    let examined = examine(context, (target, source), base, first, &mut supply).await;
    supply.end_spare().await;
    let Examined { reviewed, mut findings, coverage, components, comparison } = examined?;

    let waivers = policy.waivers.apply(&mut findings, today());
    waivers.iter().for_each(|waiver| context.audit.record(Entry::Waiver { waiver }));
    let mut report = Report {
        format_version: REPORT_FORMAT,
        tool_version: tool_version.into(),
        verdict: Verdict::of(&findings, &coverage, policy.fail_on),
        caveats: coverage.caveats(),
        fail_on: policy.fail_on,
        target: reviewed,
        comparison,
        started: format!("{started:.3}"),
        milliseconds: milliseconds(context.started.elapsed()),
        boundary: supply.boundary,
        findings,
        waivers,
        coverage,
        components,
        audit_head: String::new(),
    };
    for approval in policy.approvals.apply(&mut report) {
        context.audit.record(Entry::Approval { action: "accept", approval });
    }
    output::write(&context.out, &context.audit, &mut report)?;
    Ok(report)
}

impl Context {
    fn gateway(&self, policy: &Policy) -> Gateway {
        Gateway::new(policy, None, Cache::usual().as_deref(), &self.out)
    }

    /// Puts a planner's choice to the gate, and logs both.
    fn decide(&self, gate: &mut Gate, action: Action, waiting: usize) -> Result<Permit, &'static str> {
        self.audit.record(Entry::Plan { action });
        let decision = gate.check(action, Instant::now(), waiting);
        let (allowed, gateway_open) = (decision.is_ok(), decision.as_ref().is_ok_and(Permit::opens_gateway));
        let reason = match &decision {
            Ok(permit) if permit.step() == Step::Model => "medium risk: the operator named a model",
            Ok(permit) if permit.allows_downloads() && !self.policy.downloads.is_empty() => {
                "medium risk: the policy lists downloads"
            }
            Ok(_) => "low risk",
            Err(why) => why,
        };
        self.audit.record(Entry::Decision { action, allowed, gateway_open, reason });
        decision
    }

    fn deadline(&self) -> Instant {
        self.started + Duration::from_secs(self.policy.limits.timeout_seconds.into())
    }

    fn progress(&self, line: &str) {
        tracing::info!("{line}");
        (self.request.progress)(line);
    }
}

fn milliseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
