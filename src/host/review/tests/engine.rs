//! What reviews and their units may do at the same time. Each test would wait in vain if they could not.

use std::error::Error as _;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use tokio::sync::Notify;

use super::memory_cell::{CellCount, Ending, Script, Turn};
use super::{ends, engine, request, review, script, unit};
use crate::common::domain::{Error, Outcome, Verdict};
use crate::host::review::{Cancel, Request};

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn two_units() -> Script {
    Script { units: vec![unit("one"), unit("two")], ..script(|_| ends(Outcome::Passed)) }
}

#[tokio::test]
async fn cells_start_side_by_side() {
    let script = Script { starting_line: Some(tokio::sync::Barrier::new(2)), ..two_units() };
    assert_eq!(review(script, |request| request.jobs(2).timeout(PATIENCE)).await.verdict, Verdict::Pass);
}

#[tokio::test]
async fn a_unit_that_blocks_its_thread_holds_up_no_other() {
    let both = Barrier::new(2);
    let meet = move |line: &str| {
        if line.ends_with(": build") {
            tokio::task::block_in_place(|| both.wait());
        }
    };
    let review = review(two_units(), |request| request.jobs(2).on_progress(meet));
    assert_eq!(tokio::time::timeout(PATIENCE, review).await.unwrap().verdict, Verdict::Pass);
}

#[tokio::test]
async fn reviews_from_several_tasks_stay_within_one_budget_of_cells() {
    let (engine, alive) = (Arc::new(engine(2)), Arc::new(CellCount::default()));
    let start = |_| {
        let (engine, (request, folder)) = (engine.clone(), request(Script { alive: alive.clone(), ..two_units() }));
        tokio::spawn(async move { (engine.review(request.jobs(2)).await, folder) })
    };
    for task in Vec::from_iter((0..6).map(start)) {
        let (report, _folder) = tokio::time::timeout(PATIENCE, task).await.unwrap().unwrap();
        assert_eq!(report.unwrap().verdict, Verdict::Pass);
    }
    assert!(alive.most.load(Ordering::SeqCst) <= 2);
    assert_eq!(alive.now.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn a_waiting_review_can_be_cancelled_and_a_dropped_one_gives_its_room_back() {
    let (engine, has_hung) = (engine(1), Arc::new(Notify::new()));
    let signal = has_hung.clone();
    let (hanging, _first) = request(script(move |_| {
        signal.notify_one();
        Turn { messages: Vec::new(), ending: Ending::Hangs }
    }));
    let mut hanging = Box::pin(engine.review(hanging));
    tokio::select! {
        _ = &mut hanging => panic!("the review has ended"),
        () = has_hung.notified() => {}
    }

    let (cancel, (waiting, second)) = (Cancel::new(), request(two_units()));
    cancel.cancel();
    assert!(matches!(engine.review(waiting.cancelled_by(cancel)).await, Err(Error::Interrupted)));
    assert!(!second.path().join("out").exists());

    drop(hanging);
    let (next, _third) = request(two_units());
    assert_eq!(tokio::time::timeout(PATIENCE, engine.review(next)).await.unwrap().unwrap().verdict, Verdict::Pass);
}

#[tokio::test]
async fn an_error_keeps_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let missing = Request::new(folder.path().join("gone").to_str().unwrap()).out(folder.path().join("out"));
    let error = engine(1).review(missing.policy(folder.path().join("gone.toml"))).await.unwrap_err();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let kinds =
        Vec::from_iter(causes.filter_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind));
    assert_eq!(kinds, [std::io::ErrorKind::NotFound], "{error}");
}
