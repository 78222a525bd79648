//! Ties the stages together: intake, scan, the planner's actions, the judge and the report.

mod folder;
mod intake;
mod intelligence;
mod ledger;
mod output;
mod registries;
mod request;
mod session;
mod supply;
mod units;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use output::{clear as clear_out, default_out};
pub use request::{Cancel, Request};

use self::ledger::Ledger;
use self::session::Session;
use self::supply::Supply;
use crate::audit::{Audit, Entry};
use crate::cell::toolchain::Search;
use crate::domain::{
    Coverage, Error, Finding, GapReason, Host, REPORT_FORMAT, Report, Reviewed, Shortfall, Step, Target, Untrusted,
    Verdict, listed,
};
use crate::gateway::Gateway;
use crate::judge::Dossier;
use crate::policy::{Advisories, Policy, Shape};
use crate::{cell, store};

/// What every stage of one review shares.
struct Context {
    request: Request,
    policy: Policy,
    search: Search,
    hands: PathBuf,
    out: PathBuf,
    audit: Arc<Audit>,
    started: Instant,
}

/// Reviews a target, writes `report.json`, `report.sarif` and `audit.jsonl`, and returns the report.
///
/// It blocks until the review ends. From async code, call it in `spawn_blocking`.
///
/// # Errors
///
/// Only when no review could take place. Whatever goes wrong later is a gap in the report.
pub fn review(request: Request) -> Result<Report, Error> {
    let out = request.out.clone().unwrap_or_else(|| default_out(&request.target));
    // First of all, so that an earlier report can never pass for the result of this review.
    output::clear(&out)?;
    let policy = request.effective_policy()?;
    let target = intake::locate(&request.target)?;
    let search = Search::new(target.folder());
    let hands = cell::find_hands(&request.hands, &search)?;
    let audit = Arc::new(output::open(&out)?);
    let context = Context { request, policy, search, hands, out, audit, started: Instant::now() };

    let runtime = runtime()?;
    let result = runtime.block_on(run(&context, &target));
    // A name look-up that hangs must not hold up the report.
    runtime.shutdown_background();
    result.inspect_err(|error| context.audit.record(Entry::Failure { error: &error.to_string() }))
}

pub fn runtime() -> Result<tokio::runtime::Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.map_err(|error| Error::Setup(format!("cannot start threads: {error}")))
}

async fn run(context: &Context, target: &Target) -> Result<Report, Error> {
    let (started, policy) = (jiff::Timestamp::now(), &context.policy);
    let tool_version = env!("CARGO_PKG_VERSION");
    context.audit.record(Entry::Request {
        tool_version,
        target: &Untrusted::new(target.name()),
        revision: context.request.revision.as_deref(),
        fail_on: policy.fail_on,
        required: &policy.required,
        registries_only: policy.registries_only,
        static_only: policy.static_only,
        policy_sha256: policy.sha256.as_deref(),
        limits: &policy.limits,
    });

    let source = intake::open(context, target)?;
    context.progress("Starting a cell");
    let (mut supply, first) = Supply::open(context).await?;
    let examined = examine(context, target, source, first, &mut supply).await;
    supply.end_spare().await;
    let (reviewed, findings, coverage) = examined?;

    let verdict = Verdict::of(&findings, &coverage, policy.fail_on);
    context.audit.record(Entry::Verdict { verdict, findings: findings.len(), gaps: coverage.gaps.len() });
    let report = Report {
        format_version: REPORT_FORMAT,
        tool_version: tool_version.into(),
        verdict,
        fail_on: policy.fail_on,
        target: reviewed,
        started: format!("{started:.3}"),
        milliseconds: milliseconds(context.started.elapsed()),
        boundary: supply.boundary,
        findings,
        coverage,
        audit_head: context.audit.head().map_err(|error| output::unwritable(&context.out, &error))?,
    };
    output::write(&context.out, &report)?;
    Ok(report)
}

/// Reads the target, runs its units, and asks what is known of its packages.
async fn examine<'a>(
    context: &'a Context,
    target: &Target,
    mut source: intake::Source,
    first: Session<'a>,
    supply: &mut Supply<'a>,
) -> Result<(Reviewed, Vec<Finding>, Coverage), Error> {
    let mut policy = context.policy.clone();
    let static_only = policy.static_only;
    if let Err(error) = source.download(context, target, &mut policy, supply).await {
        first.end().await;
        return Err(error);
    }
    let needs_toolchains = !static_only && supply.host.is_none();
    let toolchains = async { if needs_toolchains { supply.maker.host_toolchains().await } else { None } };
    let (taken, host) = tokio::join!(intake::take(context, target, source, first), toolchains);
    supply.host = host.or(supply.host.take());
    let mut taken = taken?;
    let mut dossier = Dossier::new(&taken.units, taken.package.clone());
    let mut ledger = Ledger::new(&context.policy.required, &taken.units);
    let unread = dossier.add(None, std::mem::take(&mut taken.scanned));
    taken.shortfalls.drain(..).chain(unread).for_each(|shortfall| ledger.gap(None, shortfall));

    // A static review asks a registry only if that was demanded, or if its target came from there.
    let compares_all = !static_only || policy.required.contains(&Step::Releases);
    let units =
        taken.units.iter().filter(|_| !static_only).map(|unit| (unit.ecosystem, context.policy.cells.shape_for(unit)));
    registries::settle(context, &mut policy, units, Some(supply)).await?;
    let named = dossier.registry_packages().0.into_iter().map(|package| (package.ecosystem, Shape::default()));
    registries::settle(context, &mut policy, named, None).await?;
    let gateway = Arc::new(context.gateway(&policy));
    let observed = if static_only {
        Vec::new()
    } else {
        let issuers =
            policy.registries.iter().filter_map(|r| Some((r.ecosystem, Host::lossy(r.source.url.host_str()?))));
        units::review_all(context, &mut taken, supply, (gateway.clone(), issuers.collect()), &mut dossier, &mut ledger)
            .await
    };

    context.progress("Looking the packages up");
    let mut scan = dossier.coverage();
    (scan.static_only, scan.source) = (static_only, taken.compared_with);
    let (mut packages, private) = dossier.registry_packages();
    if !private.is_empty() && !matches!(policy.advisories(), Advisories::Off) {
        let names: Vec<_> = private.iter().map(ToString::to_string).collect();
        ledger.gap(None, Shortfall::new(Step::Advisories, GapReason::UnknownSource, listed(&names, 20)));
    }
    let from_registry = |package: &&_| matches!(target, Target::Package(_)) && Some(*package) == taken.package.as_ref();
    let to_compare = packages.iter().filter(|package| compares_all || from_registry(package)).cloned().collect();
    packages.retain(|package| !policy.is_private(package));
    let known =
        intelligence::gather(context, (&policy, &gateway), (packages, to_compare), &mut scan, &mut ledger).await;
    if context.request.cancel.0.is_cancelled() {
        ledger.gap(None, Shortfall::new(Step::Scan, GapReason::Interrupted, ""));
    }
    let coverage = if static_only { ledger.close_static() } else { ledger.close() };
    Ok((taken.reviewed, dossier.judge(&known, observed), Coverage { scan: Some(scan), ..coverage }))
}

impl Context {
    fn gateway(&self, policy: &Policy) -> Gateway {
        Gateway::new(policy, None, store::xdg_folder("XDG_CACHE_HOME", ".cache").as_deref(), &self.out)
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
