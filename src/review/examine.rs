//! The stages in their order: read the target, run its units, ask what is known of its packages, and judge.

use std::collections::BTreeSet;

use super::base::Base;
use super::intake::{self, Source, Taken};
use super::session::Session;
use super::side::Side;
use super::supply::Supply;
use super::units::Errand;
use super::{Context, consent, intelligence, reading};
use crate::advisories::Answer;
use crate::domain::{
    Comparison, Component, Coverage, Error, Finding, GapReason, PackageId, Reviewed, Shortfall, Step, Target,
};
use crate::judge;
use crate::policy::Policy;

pub struct Examined {
    pub reviewed: Reviewed,
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    pub components: Vec<Component>,
    pub comparison: Option<Comparison>,
}

pub async fn examine<'a>(
    context: &'a Context,
    (target, source): (&Target, Source),
    base: Option<(Target, Source)>,
    first: Session<'a>,
    supply: &mut Supply<'a>,
) -> Result<Examined, Error> {
    let mut policy = context.policy.clone();
    let (static_only, required) = (policy.static_only, &context.policy.required);
    let (mut taken, base) = take_in(context, (target, source), base, (first, supply), &mut policy).await?;
    consent::to_downloads(context, [&taken].into_iter().chain(&base).map(|side| &side.reviewed)).await?;
    let census = taken.census();
    let mut base = base.map(|base| Base::new(context, base, &mut taken));
    let mut head = Side::new(context, taken, census);
    base.iter().for_each(|base| base.narrow(&mut head));

    let outside = head.settle(policy, supply).await?;
    let looks_up = base.as_ref().is_none_or(|base| base.packages_may_differ(&head));
    let mut early = Answer::default();
    if !static_only {
        let listed = if looks_up { head.dossier.registry_packages().0 } else { BTreeSet::new() };
        let errand = Errand::Review(base.as_ref().map(|base| &base.packages));
        (early, ()) = tokio::join!(
            intelligence::look_ahead(context, &outside.policy, listed),
            head.run(&outside, supply, errand)
        );
    }
    context.progress("Looking the packages up");
    // A static review asks a registry only if that was demanded, or if its target came from there.
    let from_registry = head.taken.package.clone().filter(|_| matches!(target, Target::Package(_)));
    let compares = |package: &PackageId| {
        !static_only || required.contains(&Step::Releases) || Some(package) == from_registry.as_ref()
    };
    let (known, scan) = head.look_up(&outside, [&|_| looks_up, &compares], early).await;
    if let Some(base) = base.as_mut().filter(|_| !static_only) {
        base.run(&mut head, &outside, supply).await;
    }

    // After all that runs, so that a slow model takes no time from it.
    let mut model = None;
    if let Some(asked) = &context.model {
        head.dossier.add(None, reading::read_target(context, std::mem::take(&mut head.excerpts)).await);
        let (usage, gaps) = asked.close();
        gaps.into_iter().for_each(|gap| head.ledger.gap(None, gap));
        model = Some(usage);
    }
    if model.is_none() && (required.contains(&Step::Model) || context.policy.lacks_model_key) {
        head.ledger.gap(None, Shortfall::new(Step::Model, GapReason::SwitchedOff, ""));
    }
    if base.is_none() && required.contains(&Step::Base) {
        head.ledger.gap(None, Shortfall::new(Step::Base, GapReason::SwitchedOff, ""));
    }
    let (mut findings, mut comparison) = (head.judge(&known), None);
    if let Some(base) = base {
        comparison = Some(base.compare((&head, &mut findings), &outside, known).await);
    }
    if context.request.cancel.0.is_cancelled() {
        head.ledger.gap(None, Shortfall::new(Step::Scan, GapReason::Interrupted, ""));
    }
    let coverage = if static_only { head.ledger.close_static() } else { head.ledger.close() };
    Ok(Examined {
        components: judge::components(&head.dossier),
        reviewed: head.taken.reviewed,
        findings,
        coverage: Coverage { scan: Some(scan), model, ..coverage },
        comparison,
    })
}

/// The target and its base are read side by side, each in a cell of its own.
async fn take_in<'a>(
    context: &'a Context,
    (target, mut source): (&Target, Source),
    mut base: Option<(Target, Source)>,
    (first, supply): (Session<'a>, &mut Supply<'a>),
    policy: &mut Policy,
) -> Result<(Taken, Option<Taken>), Error> {
    let prepared = async {
        source.download(context, target, policy, supply).await?;
        let Some((target, source)) = &mut base else { return Ok(None) };
        source.download(context, target, policy, supply).await?;
        supply.for_intake().await.map(Some)
    };
    let second = match prepared.await {
        Ok(second) => second,
        Err(error) => {
            first.end().await;
            return Err(error);
        }
    };
    let of_base = async {
        let Some(((target, source), cell)) = base.zip(second) else { return Ok(None) };
        intake::take(context, &target, source, cell).await.map(Some)
    };
    let needs_toolchains = !policy.static_only && supply.host.is_none();
    let toolchains = async { if needs_toolchains { supply.maker.host_toolchains().await } else { None } };
    let (taken, base, host) = tokio::join!(intake::take(context, target, source, first), of_base, toolchains);
    supply.host = host.or(supply.host.take());
    Ok((taken?, base?))
}
