//! Ties the stages together: intake, scan, the planner's actions, the judge and the report.

mod base;
mod capacity;
mod cell_pool;
mod consent;
mod context;
mod coverage;
mod earlier;
mod engine;
mod examine;
mod folder;
mod intake;
mod lookup;
mod memo;
mod moved_actions;
mod output;
mod package_intel;
mod proposals;
mod reading;
mod registries;
mod request;
mod runner;
mod scanners;
mod session;
mod settings;
pub mod stored;
mod target_review;

#[cfg(test)]
mod tests;
mod trimming;
mod units;
mod usage;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

pub use engine::{Engine, review, runtime};
pub use lookup::Lookup;
pub use output::{
    FolderLock, OUTPUTS, PAGE, SIGNATURE, clear as clear_out, default_out, remove_if_there, remove_review,
    review_files, unwritable,
};
pub(super) use request::InFleet;
pub use request::{Cancel, Request};
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use self::capacity::CellBudget;
use self::cell_pool::CellPool;
use self::context::{Context, milliseconds};
use self::engine::SharedState;
use self::examine::{Examined, examine};
use self::intake::Source;
use self::settings::Settings;
use crate::common::domain::{Error, MIB, REPORT_FORMAT, Report, Target, Untrusted, Verdict, today};
use crate::common::wire::Revisions;
use crate::host::audit::{
    Entry, {self},
};
use crate::host::brain::Model;
use crate::host::cell;
use crate::host::cell::toolchain::Search;
use crate::host::policy::Policy;

/// What a request comes to, before anything is written.
struct Resolved {
    policy: Policy,
    settings: Settings,
    target: Target,
    against: Option<Target>,
    search: Search,
    hands: PathBuf,
}

/// One review from its request to its output, as a task of an engine. What computes or writes for long does so in
/// `block_in_place`, which hands the engine's other tasks to another thread.
async fn conduct(shared: Arc<SharedState>, mut request: Request) -> Result<Report, Error> {
    let out = request.out.clone().unwrap_or_else(|| default_out(&request.target));
    // An earlier report must never pass for the result of this review.
    let without_report = |error| output::clear(&out).and(Err(error));
    let Resolved { policy, settings, target, against, search, hands } = match block_in_place(|| resolve(&mut request)) {
        Ok(resolved) => resolved,
        Err(error) => return without_report(error),
    };
    let budget = if request.backend.is_local() { &shared.cells } else { &CellBudget::unlimited() };
    let share = tokio::select! {
        biased;
        share = budget.admit(&policy.limits) => share,
        () = request.cancel.0.cancelled() => return without_report(Error::Interrupted),
    };
    let (claim, audit) = block_in_place(|| output::open(&out))?;
    let audit = Arc::new(audit);
    let model = settings.model.clone().map(|model| Model::new(model, &policy, audit.clone(), request.cancel.0.clone()));
    let context = Arc::new(Context {
        shared,
        share,
        request,
        policy,
        settings,
        search,
        hands,
        build: OnceCell::new(),
        out,
        audit,
        model,
        started: Instant::now(),
    });
    // Listing a large cache takes a good part of the time of a folder's static review, which adds nothing to it.
    let only_folders = against.iter().chain([&target]).all(|side| side.folder().is_some());
    let may_download = !(context.settings.static_only && only_folders);
    let result = run(&context, target, against, claim.replaced.as_deref()).await;
    if may_download {
        block_in_place(|| context.shared.trimming.after_review(u64::from(context.policy.limits.cache_mib) * MIB));
    }
    result.inspect_err(|error| context.audit.record(Entry::Failure { error: &error.to_string() }))
}

fn resolve(request: &mut Request) -> Result<Resolved, Error> {
    let (policy, settings) = request.settle()?;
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
    Ok(Resolved { policy, settings, target, against, search, hands })
}

async fn run(
    context: &Arc<Context>,
    target: Target,
    against: Option<Target>,
    replaces: Option<&str>,
) -> Result<Report, Error> {
    let (started, policy, settings) = (jiff::Timestamp::now(), &context.policy, &context.settings);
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
        registries_only: policy.sources.registries_only,
        static_only: settings.static_only,
        public_only: policy.sources.public_only,
        selection: &settings.selection,
        policy_sha256: policy.sha256.as_deref(),
        rules_sha256: &audit::rules_sha256(),
        limits: &policy.limits,
        branch: context.request.branch.as_deref(),
        listed_as: context.request.fleet.as_ref().map(|fleet| &*fleet.listed_as),
        replaces,
    });

    let Request { revision, base, .. } = &context.request;
    let base = match base {
        Some(_) => Some((target.clone(), Revisions { head: revision.clone(), base: base.clone() })),
        None => against.map(|other| (other, Revisions::default())),
    };
    let head = Source::open(context, target, Revisions { head: revision.clone(), base: None }, false)?;
    let base = base.map(|(target, revisions)| Source::open(context, target, revisions, true)).transpose()?;
    context.progress("Starting a cell");
    let (pool, first) = CellPool::open(context).await?;
    let examined = examine(context, &pool, first, head, base).await;
    pool.end_spare().await;
    let Examined { reviewed, mut findings, coverage, components, comparison } = examined?;

    let mut waivers = policy.waivers.for_target(&reviewed);
    if context.request.fleet.is_some() {
        waivers.keep_others_private(&findings);
    }
    let waivers = waivers.apply(&components, &mut findings, today());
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
        boundary: pool.boundary(),
        findings,
        waivers,
        coverage,
        components,
        audit_head: String::new(),
    };
    for approval in settings.approvals.apply(&mut report) {
        context.audit.record(Entry::Approval { action: "accept", approval });
    }
    block_in_place(|| output::write(&context.out, &context.audit, &mut report))?;
    Ok(report)
}
