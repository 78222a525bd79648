//! The stages in their order: read the target, run its units, ask what is known of its packages, and judge.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::base::Base;
use super::cell_pool::CellPool;
use super::context::Context;
use super::engine::joined;
use super::intake::{
    IntakeResult, Source, {self},
};
use super::package_intel::Wanted;
use super::runner::RunPurpose;
use super::session::Session;
use super::target_review::TargetReview;
use super::{consent, earlier, package_intel, usage};
use crate::common::domain::{
    Comparison, Component, Coverage, Error, Finding, GapReason, PackageId, ReportedGap, Reviewed, Step, Target,
};
use crate::host::advisories::Answer;
use crate::host::judge;
use crate::host::judge::chain::{self, Side};
use crate::host::policy::Sources;

pub struct Examined {
    pub reviewed: Reviewed,
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    pub components: Vec<Component>,
    pub comparison: Option<Comparison>,
}

/// `first` is the intake cell for the head.
pub async fn examine(
    context: &Arc<Context>,
    pool: &Arc<CellPool>,
    first: Session,
    head: Source,
    base: Option<Source>,
) -> Result<Examined, Error> {
    let mut sources = context.policy.sources.clone();
    let (static_only, required) = (context.settings.static_only, &context.policy.required);
    let is_from_registry = matches!(head.target, Target::Package(_));
    let (mut intake, base) = take_in(context, pool, &mut sources, first, head, base).await?;
    let reviewed: Vec<&Reviewed> = [&intake].into_iter().chain(&base).map(|it| &it.reviewed).collect();
    consent::to_downloads(context, &reviewed).await?;
    let census = intake.census();
    let mut base = base.map(|base| Base::new(context, base, &mut intake));
    let mut head = TargetReview::new(context, intake, census);
    base.iter().for_each(|base| base.narrow(&mut head));

    let access = head.settle(sources, pool).await?;
    let looks_up = base.as_ref().is_none_or(|base| base.packages_may_differ(&head));
    let mut early = Answer::default();
    if !static_only {
        let listed = if looks_up { head.evidence.registry_packages().0 } else { BTreeSet::new() };
        let purpose = RunPurpose::Review { base: base.as_ref().map(Base::outline) };
        let run = package_intel::read_indexes_beside(context, &access, &listed, head.run(&access, pool, purpose));
        (early, ()) = tokio::join!(package_intel::look_ahead(context, listed.clone()), run);
    }
    context.progress("Looking the packages up");
    // A static review asks a registry only if that was demanded, or if its target came from there.
    let from_registry = if is_from_registry { head.intake.package.clone() } else { None };
    let is_demanded = required.contains(&Step::Releases) || context.policy.packages.min_age_days.is_some();
    let compares = |package: &PackageId| !static_only || is_demanded || Some(package) == from_registry.as_ref();
    let (mut known, scan) = head.look_up(&access, Wanted { looks_up: &|_| looks_up, compares: &compares }, early).await;
    if !static_only && let Some(base) = &mut base {
        base.run(&mut head, &access, pool).await;
    }
    if let Some(files) = &head.intake.files {
        known.uses = usage::find(context, pool, files, judge::usage::questions(&head.evidence, &known)).await;
    }
    head.run_scanners(pool, None).await;
    if let Some(base) = &mut base {
        base.run_scanners(&mut head, pool).await;
    }

    // After all else that runs, so that a slow model takes no time from it.
    let mut model = None;
    if let Some(asked) = &context.model {
        head.read().await;
        if !static_only && context.policy.probes {
            head.try_proposals(&access, pool).await;
            if let Some(base) = &mut base {
                base.try_proposals(&head, &access, pool).await;
            }
        }
        let (usage, gaps) = asked.close();
        gaps.into_iter().for_each(|gap| head.tracker.gap(None, gap));
        model = Some(usage);
    }
    if model.is_none() && (required.contains(&Step::Model) || context.settings.lacks_model_key) {
        head.tracker.gap(None, ReportedGap::new(Step::Model, GapReason::SwitchedOff, ""));
    }
    if base.is_none() && required.contains(&Step::Base) {
        head.tracker.gap(None, ReportedGap::new(Step::Base, GapReason::SwitchedOff, ""));
    }
    let (mut findings, mut comparison) = (head.judge(&known), None);
    if let Some(base) = base {
        comparison = Some(base.compare(&head, &mut findings, &access, known).await);
    } else {
        let together = chain::judge(Side { evidence: &head.evidence, findings: &findings }, None);
        findings.extend(together);
    }
    context.policy.levels.apply(&mut findings);
    judge::sort(&mut findings);
    if context.is_cancelled() {
        head.tracker.gap(None, ReportedGap::new(Step::Scan, GapReason::Interrupted, ""));
    }
    let coverage = if static_only { head.tracker.close_static() } else { head.tracker.close() };
    Ok(Examined {
        components: tokio::task::block_in_place(|| judge::components(&head.evidence)),
        reviewed: head.intake.reviewed,
        findings,
        coverage: Coverage { scan: Some(scan), model, ..coverage },
        comparison,
    })
}

/// The target and its base are read side by side, each in a cell of its own.
async fn take_in(
    context: &Arc<Context>,
    pool: &Arc<CellPool>,
    sources: &mut Sources,
    first: Session,
    mut head: Source,
    mut base: Option<Source>,
) -> Result<(IntakeResult, Option<IntakeResult>), Error> {
    let prepared = async {
        head.download(context, sources, pool).await?;
        let Some(base) = &mut base else { return Ok(None) };
        base.download(context, sources, pool).await?;
        pool.for_intake().await.map(Some)
    };
    let second = match prepared.await {
        Ok(second) => second,
        Err(error) => {
            first.end().await;
            return Err(error);
        }
    };
    let take = |source, cell| tokio::spawn(intake::take(context.clone(), pool.clone(), source, cell));
    let head = take(head, first);
    let base = base.zip(second).map(|(source, cell)| take(source, cell));
    if !context.settings.static_only {
        // These take a second or so, which costs nothing here.
        tokio::join!(pool.host_toolchains(), earlier::build(context));
    }
    let head = joined(head.await);
    let base = match base {
        Some(task) => Some(joined(task.await)),
        None => None,
    };
    Ok((head?, base.transpose()?))
}
