//! A major update of a package with a large tree, against the review's default time limits.
//! It has no baseline to run, since web3's dependencies have install hooks, which must stay in a cell.

use std::path::Path;

use fumehood::{GapReason, Limit, Step};

use super::Result;
use super::figures::{Target, print_row};
use super::profile::Reviewer;

const ARGUMENTS: &[&str] = &["pkg:npm/web3@4.0.1", "--against=pkg:npm/web3@1.10.4"];

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let (mut reviews, mut probes) = (Vec::new(), Vec::new());
    let mut rounds_out_of_time = 0;
    for round in 0..rounds {
        println!("round {round}");
        let review = Reviewer::with_empty_cache(scratch)?.review_with_any_verdict("first review", ARGUMENTS)?;
        // These are printed before the verdict is checked, since they may be why the review is incomplete.
        let mut is_out_of_time = false;
        for gap in &review.report.coverage.gaps {
            if gap.reason == GapReason::CutOff(Limit::Time) {
                println!("    time ran out in the {} step: {} {}", gap.step, gap.message, gap.detail.printable());
                is_out_of_time = true;
            }
        }
        if is_out_of_time {
            rounds_out_of_time += 1;
        }
        review.require_pass()?;
        reviews.push(review.seconds / review.limit("timeout-seconds")?);
        probes.push(review.seconds_of(Step::Probes)? / review.limit("probe-seconds")?);
    }
    print_row("review / limits.timeout-seconds", Target::AtMost(1.0), reviews);
    print_row("its probes / limits.probe-seconds", Target::AtMost(1.0), probes);
    println!("rounds with a gap for lack of time: {rounds_out_of_time} of {rounds}");
    Ok(())
}
