//! The stages in their order: read the target, run its units, ask what is known of its packages, and judge.

use std::sync::Arc;

use super::ledger::Ledger;
use super::session::Session;
use super::supply::Supply;
use super::{Context, intake, intelligence, reading, registries, triggers, units};
use crate::domain::{
    Coverage, Error, Finding, GapReason, Host, PackageId, Reviewed, ScanCoverage, Shortfall, Step, Target,
};
use crate::judge::Dossier;
use crate::policy::Shape;

pub async fn examine<'a>(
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
    let mut dossier = Dossier::new(&taken.units, taken.package.clone(), taken.reviewed.digest.clone());
    let mut ledger = Ledger::new(&context.policy.required, policy.probes, &taken.units);
    let (excerpts, hooks) = (reading::excerpts(&mut taken.scanned), triggers::sites(&taken.scanned));
    let unread = dossier.add(None, std::mem::take(&mut taken.scanned));
    taken.shortfalls.drain(..).chain(unread).for_each(|shortfall| ledger.gap(None, shortfall));

    let units =
        taken.units.iter().filter(|_| !static_only).map(|unit| (unit.ecosystem, context.policy.cells.shape_for(unit)));
    registries::settle(context, &mut policy, units, Some(supply)).await?;
    let named = dossier.registry_packages().0.into_iter().map(|package| (package.ecosystem, Shape::default()));
    registries::settle(context, &mut policy, named, None).await?;
    let gateway = Arc::new(context.gateway(&policy));
    let observed = if static_only {
        Vec::new()
    } else {
        let issuers: Vec<_> = policy
            .registries
            .iter()
            .filter_map(|r| Some((r.ecosystem, Host::lossy(r.source.url.host_str()?))))
            .collect();
        let shared = (gateway.clone(), issuers.clone());
        let mut observed = units::review_all(context, &taken, supply, shared, &mut dossier, &mut ledger).await;
        observed.extend(triggers::run(context, (&taken, &hooks), (supply, &issuers), &mut ledger).await);
        observed
    };

    context.progress("Looking the packages up");
    let mut scan = ScanCoverage { static_only, source: taken.compared_with, ..dossier.coverage() };
    // A static review asks a registry only if that was demanded, or if its target came from there.
    let compares_all = !static_only || policy.required.contains(&Step::Releases);
    let from_registry = taken.package.filter(|_| matches!(target, Target::Package(_)));
    let compares = |package: &PackageId| compares_all || Some(package) == from_registry.as_ref();
    let known = intelligence::gather(context, (&policy, &gateway), &dossier, &compares, &mut scan, &mut ledger).await;
    // Last of all, so that a slow model takes no time from anything else.
    let mut model = None;
    if let Some(asked) = &context.model {
        dossier.add(None, reading::read_target(context, excerpts).await);
        let (usage, gaps) = asked.close();
        gaps.into_iter().for_each(|gap| ledger.gap(None, gap));
        model = Some(usage);
    } else if policy.required.contains(&Step::Model) {
        ledger.gap(None, Shortfall::new(Step::Model, GapReason::SwitchedOff, ""));
    }
    if context.request.cancel.0.is_cancelled() {
        ledger.gap(None, Shortfall::new(Step::Scan, GapReason::Interrupted, ""));
    }
    let coverage = if static_only { ledger.close_static() } else { ledger.close() };
    Ok((taken.reviewed, dossier.judge(&known, observed), Coverage { scan: Some(scan), model, ..coverage }))
}
