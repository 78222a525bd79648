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
mod supply;
mod triggers;
mod units;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use output::{PAGE, clear as clear_out, default_out};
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

/// Reviews a target, writes its output folder, and returns the report.
///
/// It blocks until the review ends. From async code, call it in `spawn_blocking`.
///
/// # Errors
///
/// Only when no review could take place, or its output could not be written. Whatever else goes wrong is a gap in the report.
pub fn review(mut request: Request) -> Result<Report, Error> {
    let out = request.out.clone().unwrap_or_else(|| default_out(&request.target));
    // First of all, so that an earlier report can never pass for the result of this review.
    output::clear(&out)?;
    let policy = request.effective_policy()?;
    let mut target = intake::locate(&request.target)?;
    if let Some((repository, number)) = target.pull_request() {
        target = repository;
        request.revision.get_or_insert(format!("pull/{number}/head"));
        // The forge's trial merge has the branch that the pull request is for as its first parent.
        request.base = request.base.or(request.against.is_none().then(|| format!("pull/{number}/merge^1")));
    }
    let against = request.against.as_deref().map(intake::locate).transpose()?;
    let search = Search::new(target.folder().into_iter().chain(against.iter().filter_map(Target::folder)));
    let hands = cell::find_hands(&request.hands, &search)?;
    let audit = Arc::new(output::open(&out)?);
    let model = Model::new(&policy, audit.clone(), request.cancel.0.clone());
    let context = Context { request, policy, search, hands, out, audit, model, started: Instant::now() };

    let runtime = runtime()?;
    let result = runtime.block_on(run(&context, &target, against));
    // A name look-up that hangs must not hold up the report.
    runtime.shutdown_background();
    Cache::keep_within(u64::from(context.policy.limits.cache_mib) * MIB);
    result.inspect_err(|error| context.audit.record(Entry::Failure { error: &error.to_string() }))
}

pub fn runtime() -> Result<tokio::runtime::Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.map_err(|error| Error::Setup(format!("cannot start threads: {error}")))
}

async fn run(context: &Context, target: &Target, against: Option<Target>) -> Result<Report, Error> {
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
        limits: &policy.limits,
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
    let (findings, gaps) = (report.findings.len(), report.coverage.gaps.len());
    context.audit.record(Entry::Verdict { verdict: report.verdict, findings, gaps });
    report.audit_head = context.audit.head().map_err(|error| output::unwritable(&context.out, &error))?;
    output::write(&context.out, &report)?;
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
