//! Which endings leave a gap, and which gaps make a review incomplete.

use std::convert::identity;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::memory_cell::{Ending, Turn};
use super::{ends, review, script, unit};
use crate::common::domain::{
    Actor, Behaviour, Event, FailOn, Failure, GapReason, Limit, Origin, Outcome, Phase, Report, Scanned, Step, Verdict,
};
use crate::common::wire::{FromCell, Ran, Task};

const STEPS: [Step; 5] = [Step::Fetch, Step::Hooks, Step::Build, Step::Tests, Step::Probes];

fn gaps(report: &Report) -> Vec<(Step, GapReason)> {
    report.coverage.gaps.iter().map(|gap| (gap.step, gap.reason)).collect()
}

fn rules(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.rule.as_str()).collect()
}

fn memory_read() -> FromCell {
    let actor = Actor { origin: Origin::Project(unit("app").site), tool: None, chain: Vec::new() };
    FromCell::Event(Box::new(Event { actor, behaviour: Behaviour::Memory { same_origin: false } }))
}

/// Every task passes, apart from those of one step.
fn only_in(step: Step, turn: impl Fn() -> Turn) -> impl Fn(&Task) -> Turn {
    move |task| if task.step() == step { turn() } else { ends(Outcome::Passed) }
}

#[tokio::test]
async fn a_unit_whose_steps_all_pass_leaves_no_gap() {
    let report = review(script(|_| ends(Outcome::Passed)), identity).await;
    assert_eq!((report.verdict, gaps(&report)), (Verdict::Pass, Vec::new()));
    assert_eq!(Vec::from_iter(report.coverage.units[0].steps.iter().map(|run| run.step)), STEPS);
}

#[tokio::test]
async fn a_step_that_is_cut_off_is_a_gap_even_if_its_driver_names_none() {
    for step in STEPS {
        for limit in Limit::all() {
            let cut_off = || script(only_in(step, move || ends(Outcome::CutOff(limit))));
            let report = review(cut_off(), identity).await;
            assert_eq!(gaps(&report), [(step, GapReason::CutOff(limit))]);
            assert_eq!(report.is_complete(), !matches!(step, Step::Fetch | Step::Hooks), "{step}");
            let required = review(cut_off(), |request| request.require([step])).await;
            assert_eq!(required.verdict, Verdict::Incomplete, "{step}");
        }
    }
}

#[tokio::test]
async fn a_hook_or_a_test_that_fails_has_run_and_a_build_that_fails_has_not() {
    let failed_in = |step| review(script(only_in(step, || ends(Outcome::Failed(Failure::Exit)))), identity);
    assert_eq!(gaps(&failed_in(Step::Hooks).await), []);
    assert_eq!(gaps(&failed_in(Step::Tests).await), []);
    assert_eq!(gaps(&failed_in(Step::Build).await), [(Step::Build, GapReason::Failed)]);
    assert_eq!(gaps(&failed_in(Step::Fetch).await), [(Step::Fetch, GapReason::Unaccounted)]);
}

#[tokio::test]
async fn what_was_seen_in_a_cell_that_was_taken_away_counts_though_the_second_run_is_quiet() {
    for step in STEPS {
        let is_first = AtomicBool::new(true);
        let once = only_in(step, move || match is_first.swap(false, Ordering::SeqCst) {
            true => Turn { messages: vec![memory_read()], ending: Ending::IsTakenAway },
            false => ends(Outcome::Passed),
        });
        let report = review(script(once), identity).await;
        assert_eq!((rules(&report), gaps(&report)), (vec!["run/process-memory"], Vec::new()), "{step}");

        let always = only_in(step, || Turn { messages: Vec::new(), ending: Ending::IsTakenAway });
        assert_eq!(gaps(&review(script(always), identity).await), [(step, GapReason::CellLost)]);
    }
}

#[tokio::test]
async fn a_lost_cell_keeps_its_findings_and_is_never_clean() {
    for step in STEPS {
        let dies = only_in(step, || Turn { messages: vec![memory_read()], ending: Ending::Dies });
        let report = review(script(dies), |request| request.fail_on(FailOn::Never)).await;
        assert_eq!((report.verdict, gaps(&report)), (Verdict::Incomplete, vec![(step, GapReason::CellLost)]));
        assert_eq!(rules(&report), ["run/process-memory"], "{step}");
    }
}

#[tokio::test]
async fn a_cell_that_sends_more_events_than_its_limit_is_dropped() {
    let floods =
        only_in(Step::Hooks, || Turn { messages: (0..51).map(|_| memory_read()).collect(), ..ends(Outcome::Passed) });
    let report = review(script(floods), identity).await;
    assert_eq!((gaps(&report), rules(&report)), (vec![(Step::Hooks, GapReason::CellLost)], vec!["run/process-memory"]));
}

#[tokio::test]
async fn a_cell_that_never_answers_is_ended_with_the_reviews_time() {
    let hangs = only_in(Step::Hooks, || Turn { messages: Vec::new(), ending: Ending::Hangs });
    let report = review(script(hangs), |request| request.timeout(Duration::from_secs(3))).await;
    assert_eq!(report.verdict, Verdict::Incomplete);
    assert!(report.coverage.gaps.iter().any(|gap| gap.reason == GapReason::CutOff(Limit::Time)));
}

#[tokio::test]
async fn a_missing_toolchain_is_named() {
    let mut without_node = script(|_| ends(Outcome::Passed));
    without_node.ecosystems.clear();
    let report = review(without_node, identity).await;
    assert_eq!(
        (report.verdict, gaps(&report)),
        (Verdict::Incomplete, vec![(Step::Fetch, GapReason::MissingToolchain)])
    );
    assert_eq!(report.coverage.gaps[0].detail.printable(), "node and npm");
}

#[tokio::test]
async fn auto_run_hooks_are_judged_and_counted_like_a_project() {
    let with_hook = |turn: fn() -> Turn| {
        let mut script = script(move |_| turn());
        let site = script.units.remove(0).site;
        script.scanned.push(Scanned::AutoRunHook(site.file.clone(), site));
        review(script, identity)
    };
    let report = with_hook(|| Turn {
        messages: vec![memory_read()],
        ending: Ending::Answers(Box::new(Ran { probed: 1, ..Ran::default() })),
    })
    .await;
    assert_eq!((gaps(&report), report.coverage.auto_run_hooks), (Vec::new(), Some(1)));
    assert_eq!((report.findings[0].phase, report.findings[0].unit), (Phase::Open, None));

    assert_eq!(gaps(&with_hook(|| ends(Outcome::Passed)).await), [(Step::Probes, GapReason::Unaccounted)]);
    let lost = with_hook(|| Turn { messages: Vec::new(), ending: Ending::Dies }).await;
    assert_eq!((lost.verdict, gaps(&lost)), (Verdict::Incomplete, vec![(Step::Probes, GapReason::CellLost)]));
}
