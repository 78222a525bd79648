//! A fleet's overview. Its record may have been read from a file, so no text of it is trusted.

use maud::{Markup, html};

use super::{Choices, Page, filters, sentence, tags};
use crate::common::domain::{Level, Verdict, counted, listed, printable};
use crate::host::fleet::{self, Change, FindingRow, Fleet, Outcome, ReviewRow, Row, plain_purl};
use crate::host::report::fleet::{change, circumstances, word, worst_first};
use crate::host::report::summary;
use crate::host::review::PAGE;

const SCRIPT: &str = include_str!("fleet.js");
const SECTIONS: [(&str, &str); 3] = [("targets", "Targets"), ("shared", "Shared findings"), ("packages", "Packages")];
const CHOICES: [Choices; 2] = [
    Choices {
        title: "Verdict",
        tags: &[
            ("fail", "failed"),
            ("error", "not reviewed"),
            ("incomplete", "incomplete"),
            ("unrun", "passed only a reading"),
            ("gaps", "passed with gaps"),
            ("clean", "passed"),
        ],
    },
    Choices {
        title: "Since the earlier run",
        tags: &[("new", "with new findings"), ("changed", "changed in any way")],
    },
];
const LEVELS: [Choices; 1] =
    [Choices { title: "Level", tags: &[("error", "errors"), ("warning", "warnings"), ("note", "notes")] }];
const SHARING: [Choices; 1] = [Choices { title: "Show", tags: &[("shared", "in several targets")] }];
/// The target's own report has the rest.
const LISTED: usize = 12;
const NAMED_USERS: usize = 3;

pub fn render(fleet: &Fleet) -> String {
    let (tone, title) = match fleet.verdict() {
        Verdict::Fail => ("error", "Some of this code failed the review"),
        Verdict::Incomplete => ("warning", "Not all of this code was reviewed"),
        Verdict::Pass if fleet.targets.is_empty() => ("warning", "There was nothing to review"),
        Verdict::Pass if fleet.targets.iter().any(has_waived_error) => {
            ("warning", "Nothing failed, but some errors were waived")
        }
        Verdict::Pass if fleet.targets.iter().all(|row| row.clean) => ("pass", "All of this code passed the review"),
        Verdict::Pass => ("warning", "Nothing failed, but not all was checked in full"),
    };
    let bodies = [targets(fleet), shared_findings(fleet), packages(fleet)];
    let main = html! {
        section class={ "verdict " (tone) } {
            h1 { (title) }
            p { strong { (word(fleet)) ": " (fleet.tally()) } }
            @for words in circumstances(fleet) { p { (words) } }
        }
        p.quiet {
            "Started " (summary::when(&fleet.started)) ", by fumehood " (printable(&fleet.tool_version)) ", under "
            @if let Some(digest) = &fleet.policy_sha256 { "the policy " code { "sha256:" (printable(digest)) } } @else { "no policy" }
        }
        @for ((id, title), body) in SECTIONS.iter().zip(bodies) { section id=(id) { h2 { (title) } (body) } }
    };
    let title = format!("{}: fumehood fleet of {}", word(fleet), counted(fleet.targets.len(), "target"));
    Page { title, kind: "fleet", sections: &SECTIONS, main, own_script: Some(SCRIPT) }.render()
}

fn has_waived_error(row: &Row) -> bool {
    row.review.iter().flat_map(|review| &review.findings).any(|finding| finding.waived && finding.level == Level::Error)
}

fn targets(fleet: &Fleet) -> Markup {
    let removed = fleet.previous.as_ref().map_or(&[][..], |earlier| &earlier.removed_targets);
    html! {
        (filters("targets", &CHOICES))
        p #chosen hidden { span {} " " button type="button" { "Show all targets" } }
        @for (at, row) in worst_first(fleet) { (target(at, row)) "\n" }
        @if !removed.is_empty() {
            h3 { "No longer in the list" }
            ul { @for name in removed { li { (foreign(name)) } } }
        }
    }
}

fn target(at: usize, row: &Row) -> Markup {
    let is_pass = row.verdict == Outcome::Pass;
    let (new, changed) =
        (row.change.as_ref().map_or(0, |it| it.new.len()), row.change.as_ref().and_then(|it| change(it, row)));
    let tags = tags([
        (row.verdict.as_str(), !is_pass),
        ("unrun", is_pass && !row.was_run),
        ("gaps", is_pass && row.was_run && !row.clean),
        ("clean", is_pass && row.clean),
        ("new", new > 0),
        ("changed", changed.is_some()),
    ]);
    let tone = match row.verdict {
        Outcome::Fail => "error",
        Outcome::Pass if row.clean && !has_waived_error(row) => "pass",
        _ => "warning",
    };
    html! {
        details.finding.printed[tone != "pass"] id={ "target-" (at) } data-tags=(tags) {
            summary {
                span class={ "badge " (tone) } { (printable(&row.label)) } " " code.foreign { (row.title()) }
                @if new > 0 { " " span.new { (new) " new" } }
                @for line in row.summary.lines().take(1) { p.quiet { (printable(line)) } }
            }
            dl {
                @match &row.review {
                    Some(review) => (reviewed(row, review)),
                    None => { dt { "Why" } dd { @for line in row.summary.lines() { p { (foreign(line)) } } } }
                }
                @if let Some((change, words)) = row.change.as_ref().zip(changed) { (changes(change, &words)) }
            }
        }
    }
}

fn reviewed(row: &Row, review: &ReviewRow) -> Markup {
    let is_new = |finding: &FindingRow| row.change.as_ref().is_some_and(|change| change.new.contains(&finding.id));
    let mut findings = Vec::from_iter(&review.findings);
    findings.sort_by_key(|finding| (finding.waived || finding.level < Level::Error, !is_new(finding)));
    html! {
        dt { "Review" }
        dd {
            // The folder follows from the name, so no record can make this a link to another place.
            a href={ (fleet::review_folder(&row.entry())) "/" (PAGE) } { "The whole report" }
            " of " (summary::when(&review.started)) ", in " (review.backend) " cells"
            @if let Some(commit) = &review.commit { p.quiet { "Commit " code { (commit) } } }
            @else if review.reviewed != row.target { p.quiet { (foreign(&review.reviewed)) } }
        }
        @if !findings.is_empty() {
            dt { "Findings" }
            dd { (capped(&findings, |one| html! { @if is_new(one) { span.new { "new" } " " } (finding(one)) })) }
        }
        @if !review.gaps.is_empty() {
            dt { "Not covered" }
            dd { (capped(&review.gaps, |gap| html! { (sentence(&gap.message)) @if gap.count > 1 { " (" (gap.count) " times)" } })) }
        }
    }
}

fn changes(change: &Change, words: &str) -> Markup {
    let packages = [("Packages added", &change.added_packages), ("Packages removed", &change.removed_packages)];
    html! {
        dt { "Changed" }
        dd { (words) @if !change.new_caveats.is_empty() { " Now " (printable(&listed(&change.new_caveats, LISTED))) "." } }
        @if !change.gone.is_empty() { dt { "Gone" } dd { (capped(&change.gone, finding)) } }
        @if !change.not_rechecked.is_empty() {
            dt { "Not checked again" } dd { (capped(&change.not_rechecked, |old| finding(&old.finding))) }
        }
        @for (title, names) in packages {
            @if !names.is_empty() { dt { (title) } dd { (capped(names, |name| html! { (plain_purl(name)) })) } }
        }
    }
}

fn finding(finding: &FindingRow) -> Markup {
    html! {
        span class={ "badge " @if !finding.waived { (finding.level) } } { @if finding.waived { "waived " } (finding.level) }
        " " (sentence(&finding.message)) " " (foreign(&finding.place))
    }
}

fn capped<T>(items: &[T], render: impl Fn(&T) -> Markup) -> Markup {
    html! {
        @for item in items.iter().take(LISTED) { p { (render(item)) } }
        @if items.len() > LISTED { p.quiet { "and " (items.len() - LISTED) " more" } }
    }
}

fn shared_findings(fleet: &Fleet) -> Markup {
    let shared = fleet.shared_findings();
    html! {
        @if shared.is_empty() { p { "No two targets have the same finding." } } @else { (filters("shared findings", &LEVELS)) }
        @for one in shared {
            p.use data-tags=(one.level) {
                span { span class={ "badge " (one.level) } { (one.level) } " " (sentence(one.message)) " " code { (printable(one.rule)) } }
                (users(fleet, &one.targets))
            }
        }
    }
}

fn packages(fleet: &Fleet) -> Markup {
    let all = fleet.packages();
    html! {
        @if all.is_empty() { p { "No target uses a package." } } @else { (filters("packages", &SHARING)) }
        @if !all.is_empty() { p.paper { "The targets use " (counted(all.len(), "package")) ". The page on screen lists them." } }
        @for (purl, targets) in all {
            p.use.unprinted data-tags=(tags([("shared", targets.len() > 1)])) { span { (plain_purl(purl)) } (users(fleet, &targets)) }
        }
    }
}

/// A link to each would make the page as large as targets times packages, so the script shows them all on demand. A
/// name stands in an attribute, where a search for a package does not find it.
fn users(fleet: &Fleet, targets: &[usize]) -> Markup {
    let places = Vec::from_iter(targets.iter().map(usize::to_string)).join(" ");
    html! {
        span {
            @for &at in targets.iter().take(NAMED_USERS) {
                @let title = fleet.targets[at].title();
                a.user href={ "#target-" (at) } aria-label=(title) {} " "
            }
            @if targets.len() > 1 { a href="#targets" data-targets=(places) { "Show all " (targets.len()) } }
        }
    }
}

fn foreign(text: &str) -> Markup {
    html! { code.foreign { (printable(text)) } }
}
