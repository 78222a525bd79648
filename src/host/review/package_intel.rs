//! Asks advisory databases and registries about the packages that the review has found.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use futures_util::StreamExt;

use super::context::{Context, Lost, within};
use super::coverage::CoverageTracker;
use super::registries::RegistryAccess;
use super::session::GRACE;
use crate::common::domain::{GapReason, Host, Limit, PackageId, Release, ReportedGap, ScanCoverage, Step, listed};
use crate::host::advisories::Answer;
use crate::host::audit::Entry;
use crate::host::gateway::Gateway;
use crate::host::judge::{DAYS_OLD, PackageIntel, ScanEvidence};
use crate::host::policy::Advisories;

const PARALLEL: usize = 16;

/// Which packages a look-up is about.
pub struct Wanted<'a> {
    /// Whether a package is looked up at all.
    pub looks_up: &'a (dyn Fn(&PackageId) -> bool + Sync),
    /// Whether its registry may be asked too.
    pub compares: &'a (dyn Fn(&PackageId) -> bool + Sync),
}

/// Looks up the releases that the target's files name, so that their advisories stand even if its units use up the time.
pub async fn look_ahead(context: &Context, mut listed: BTreeSet<PackageId>) -> Answer {
    listed.retain(|package| {
        // An Action is looked up by its release, which `gather` works out.
        package.version.is_some()
            && !package.is_action()
            && !package.is_unnamed()
            && !context.policy.sources.is_private(package)
    });
    let answer = within(context, context.deadline(), async { Ok(look_up_advisories(context, listed).await) });
    answer.await.unwrap_or_default()
}

/// Has the gateway read the indexes that [`gather`] will need, while `work` builds and probes.
pub async fn read_indexes_beside<T>(
    context: &Context,
    access: &RegistryAccess,
    listed: &BTreeSet<PackageId>,
    work: impl Future<Output = T>,
) -> T {
    let read = async {
        // The fetch reads most of them, and must not wait for the rest.
        access.fetch_ended.notified().await;
        let listed = listed.iter().filter(|package| !package.is_action() && !package.is_unnamed()).cloned().collect();
        releases(&access.gateway, &listed, recent(context, jiff::Timestamp::now())).await;
        std::future::pending().await
    };
    tokio::select! {
        result = work => result,
        never = read => never,
    }
}

/// A release from after this time is new enough for its age to matter.
fn recent(context: &Context, now: jiff::Timestamp) -> jiff::Timestamp {
    now - DAYS_OLD.max(context.policy.packages.min_age().unwrap_or_default())
}

async fn look_up_advisories(context: &Context, packages: BTreeSet<PackageId>) -> Answer {
    context.shared.advisories.look_up(&context.policy, &context.shared.clients, packages).await
}

/// Looks up what the early answer lacks. That answer is kept if this one does not come.
async fn look_up_rest(
    context: &Context,
    mut packages: BTreeSet<PackageId>,
    mut answer: Answer,
) -> (Answer, Option<Lost>) {
    answer.known.retain(|package, _| packages.contains(package));
    // A problem may have passed by now, so everything gets a second try after one.
    if answer.problems.is_empty() {
        packages.retain(|package| !answer.known.contains_key(package));
    }
    if packages.is_empty() {
        return (answer, None);
    }
    let deadline = context.deadline().max(Instant::now() + GRACE);
    match within(context, deadline, async { Ok(look_up_advisories(context, packages).await) }).await {
        Ok(later) => (answer.followed_by(later), None),
        Err(lost) => (answer, Some(lost)),
    }
}

pub async fn gather(
    context: &Context,
    access: &RegistryAccess,
    evidence: &ScanEvidence,
    Wanted { looks_up, compares }: Wanted<'_>,
    early: Answer,
    coverage: &mut ScanCoverage,
    tracker: &mut CoverageTracker<'_>,
) -> PackageIntel {
    let (policy, gateway) = (&context.policy, &*access.gateway);
    let now = jiff::Timestamp::now();
    let mut gap = |step, reason, detail: String| tracker.gap(None, ReportedGap::new(step, reason, detail));
    let count = |count: usize| Some(u32::try_from(count).unwrap_or(u32::MAX));
    let hosts = access.sources.named_addresses().iter().filter_map(|url| url.host_str().map(Host::lossy)).collect();
    let (well_known, demands) = (policy.well_known.clone(), policy.packages.clone());
    let recent = recent(context, now);
    let mut known = PackageIntel { hosts, well_known, demands, now, ..PackageIntel::default() };

    let (mut packages, mut private) = evidence.registry_packages();
    packages.retain(looks_up);
    private.retain(looks_up);
    private.extend(packages.extract_if(.., PackageId::is_unnamed));
    let to_compare: BTreeSet<PackageId> =
        packages.iter().filter(|package| compares(package) && !package.is_action()).cloned().collect();
    packages.retain(|package| !policy.sources.is_private(package));
    let actions =
        Vec::from_iter(packages.extract_if(.., PackageId::is_action).map(|it| (evidence.release_of_action(&it), it)));
    packages.extend(actions.iter().map(|(release, _)| release.clone()));
    let ranges: Vec<String> =
        packages.iter().filter(|package| package.version.is_none()).map(PackageId::to_string).collect();
    let (asked, is_off) = (packages.len(), matches!(policy.advisories(), Advisories::Off));
    if !private.is_empty() && !is_off {
        gap(
            Step::Advisories,
            GapReason::UnknownSource,
            listed(&Vec::from_iter(private.iter().map(PackageId::to_string)), 20),
        );
    }
    let ((answer, lost), compared) = tokio::join!(
        look_up_rest(context, packages, early),
        within(context, context.deadline(), async { Ok(releases(gateway, &to_compare, recent).await) }),
    );
    if asked == 0 {
        coverage.advisories = if is_off { None } else { count(0) };
    } else if is_off {
        gap(Step::Advisories, GapReason::SwitchedOff, String::new());
    } else {
        context.audit.record(Entry::LookUp { step: Step::Advisories, packages: asked, answered: answer.known.len() });
        if matches!(lost, Some(Lost::Time | Lost::Broken(_))) {
            gap(Step::Advisories, GapReason::CutOff(Limit::Time), String::new());
        }
        if !ranges.is_empty() {
            gap(Step::Advisories, GapReason::Unpinned, listed(&ranges, 20));
        }
        if !answer.problems.is_empty() {
            let gap = ReportedGap::new(Step::Advisories, GapReason::Unavailable, answer.problems.join("\n"));
            tracker.worded_gap(gap, &answer.remedy(policy));
        }
        coverage.advisories = count(answer.known.keys().filter(|package| package.version.is_some()).count());
        coverage.advisory_source = answer.source(policy);
        let of_actions =
            actions.into_iter().filter_map(|(release, action)| Some((action, answer.known.get(&release)?.clone())));
        known.advisories = of_actions.collect();
        known.advisories.extend(answer.known.into_iter().filter(|(package, _)| !package.is_action()));
    }
    // A least age must not be waved through because a registry is down.
    let has_min_age = policy.packages.min_age_days.is_some();
    let mut release_gap = |reason, detail: String, is_failure: bool| {
        let gap = ReportedGap::new(Step::Releases, reason, detail);
        if has_min_age && is_failure { tracker.required_gap(gap) } else { tracker.gap(None, gap) }
    };
    match compared {
        _ if to_compare.is_empty() => {}
        Ok((found, mut problems)) => {
            context.audit.record(Entry::LookUp {
                step: Step::Releases,
                packages: to_compare.len(),
                answered: found.len(),
            });
            if has_min_age {
                problems.extend(undated(&to_compare, &found, recent));
            } else if !policy.required.contains(&Step::Releases) {
                problems.retain(|(is_failure, _)| *is_failure);
            }
            if !problems.is_empty() {
                let reasons = Vec::from_iter(problems.iter().map(|(_, why)| why));
                let has_failure = problems.iter().any(|(is_failure, _)| *is_failure);
                release_gap(GapReason::Unavailable, listed(&reasons, 8), has_failure);
            }
            (coverage.releases, known.releases) = (count(found.len()), found);
        }
        Err(Lost::Interrupted) => {}
        Err(_) => release_gap(GapReason::CutOff(Limit::Time), String::new(), true),
    }
    known
}

/// The packages whose age cannot be told from what their registry has answered.
fn undated(
    asked: &BTreeSet<PackageId>,
    found: &BTreeMap<PackageId, Release>,
    recent: jiff::Timestamp,
) -> Vec<(bool, String)> {
    let is_dated =
        |release: &Release| release.published.is_some() || release.index_changed.is_some_and(|at| at <= recent);
    let mut problems = Vec::new();
    for package in asked {
        if package.version.is_none() {
            problems.push((false, format!("{package} (only a range is known, which has no age)")));
        } else if found.get(package).is_some_and(|release| !is_dated(release)) {
            problems.push((false, format!("{package} (its registry does not say when it was published)")));
        }
    }
    problems
}

/// With each package that has no answer, whether that is because a request failed.
async fn releases(
    gateway: &Gateway,
    packages: &BTreeSet<PackageId>,
    recent: jiff::Timestamp,
) -> (BTreeMap<PackageId, Release>, Vec<(bool, String)>) {
    let exact = packages.iter().filter(|package| package.version.is_some());
    let asked: Vec<_> = exact.map(|package| async move { (package, gateway.release(package, recent).await) }).collect();
    let mut answers = futures_util::stream::iter(asked).buffered(PARALLEL);
    let (mut found, mut problems) = (BTreeMap::new(), Vec::new());
    while let Some((package, answer)) = answers.next().await {
        match answer {
            Some(Ok(release)) => drop(found.insert(PackageId::clone(package), release)),
            Some(Err(error)) => problems.push((!error.is_absence(), format!("{package} ({error})"))),
            None => problems.push((false, format!("{package} (no registry is known)"))),
        }
        // A registry that is down would otherwise be tried for every package in turn.
        if found.is_empty() && problems.iter().filter(|(is_failure, _)| *is_failure).count() >= 2 * PARALLEL {
            problems.push((true, "the rest".into()));
            break;
        }
    }
    (found, problems)
}
