//! The matrix of packages against capabilities.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{Choices, capability_lines, filters, tags};
use crate::common::domain::{Capability, CapabilitySite, Level, PackageChange, PackageId, Report, Source, counted};
use crate::host::report::changes;
use crate::host::report::covered::CapabilityLine;

const COLUMNS: [(Capability, &str); 7] = [
    (Capability::Network, "Network"),
    (Capability::Credentials, "Credentials"),
    (Capability::Hooks, "Install hooks"),
    (Capability::Processes, "Programs"),
    (Capability::Eval, "Runs text"),
    (Capability::Environment, "Variables"),
    (Capability::NativeCode, "Machine code"),
];
const CHOICES: [Choices; 1] = [Choices {
    title: "Show",
    tags: &[
        ("findings", "with findings"),
        ("seen", "seen to use something"),
        ("able", "with any capability"),
        ("changed", "changed against the base"),
        ("unread", "not read"),
    ],
}];
/// Paper gets no more rows than this, and only those that deserve a look.
const PRINTED: usize = 40;

#[derive(Default)]
struct Row<'a> {
    /// `None` if its code was not read.
    in_code: Option<Vec<Capability>>,
    sites: &'a [CapabilitySite],
    /// Its files are among the target's, and count there.
    is_local: bool,
    /// Other versions were run in its place.
    is_replaced: bool,
    /// The pinned version in whose place it was run.
    stands_in_for: Option<&'a PackageId>,
    seen: Vec<Capability>,
    change: Option<&'a PackageChange>,
    findings: usize,
    worst: Option<Level>,
}

pub fn render(report: &Report) -> Markup {
    let rows = rows(report);
    let deserves_a_look = |(package, row): &&(Option<&PackageId>, Row)| {
        package.is_none() || row.findings > 0 || row.change.is_some() || !row.seen.is_empty()
    };
    let printed = rows.iter().take_while(deserves_a_look).count().min(PRINTED);
    html! {
        p {
            span.seen { "seen" } " means that it was seen to happen, and " span.static { "in code" } " that its code can do it. "
            @if report.comparison.is_some() { span.new { "new" } " marks what the base's version lacks. " }
            "Most capabilities are ordinary. Variables, machine code and most programs can only be found in the code."
        }
        (filters("packages", &CHOICES))
        div.scroll tabindex="0" role="region" aria-label="Packages and their capabilities" {
            table.matrix {
                thead { tr { th scope="col" { "Package" } @for (_, title) in COLUMNS { th scope="col" { (title) } } } }
                tbody { @for (at, (package, one)) in rows.iter().enumerate() { (row(*package, one, at < printed)) "\n" } }
            }
        }
        @if rows.len() > printed {
            p.paper {
                "The table leaves out " (counted(rows.len() - printed, "package")) " on paper. Those with findings or changes "
                "come first. The page on screen and " code { "sbom.cdx.json" } " list all of them."
            }
        }
    }
}

/// The project first, then what deserves a look.
fn rows(report: &Report) -> Vec<(Option<&PackageId>, Row<'_>)> {
    let mut rows: BTreeMap<_, Row> = report
        .components
        .iter()
        .map(|it| {
            (
                Some(&it.id),
                Row { is_local: it.source == Source::Local, is_replaced: !it.stand_ins.is_empty(), ..Row::default() },
            )
        })
        .collect();
    for profile in report.coverage.scan.iter().flat_map(|scan| &scan.profiles) {
        let row = rows.entry(profile.package.as_ref()).or_default();
        (row.in_code, row.sites) = (Some(profile.capabilities.clone()), &profile.sites);
    }
    for profile in report.coverage.scan.iter().flat_map(|scan| &scan.vendored) {
        let row = rows.entry(Some(&profile.package)).or_default();
        (row.in_code, row.sites) = (Some(profile.sites.iter().map(|site| site.capability).collect()), &profile.sites);
    }
    for conduct in &report.coverage.conduct {
        rows.entry(conduct.package.as_ref()).or_default().seen.push(conduct.capability);
    }
    for change in report.comparison.iter().flat_map(|it| &it.packages) {
        rows.entry(Some(&change.package)).or_default().change = Some(change);
    }
    for finding in report.findings.iter().filter(|finding| finding.counts()) {
        let row = rows.entry(finding.package.as_ref()).or_default();
        (row.findings, row.worst) = (row.findings + 1, row.worst.max(Some(finding.level)));
    }
    let mut stand_ins = BTreeMap::new();
    for component in &report.components {
        for version in &component.stand_ins {
            let stand_in = PackageId { version: Some(version.clone()), ..component.id.clone() };
            stand_ins.insert(stand_in, &component.id);
        }
    }
    for (package, row) in &mut rows {
        row.stands_in_for = package.and_then(|package| stand_ins.get(package).copied());
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(package, row)| {
        Reverse((
            package.is_none(),
            row.worst,
            row.change.is_some(),
            row.seen.len(),
            row.in_code.as_ref().map(Vec::len),
        ))
    });
    rows
}

fn row(package: Option<&PackageId>, row: &Row, is_printed: bool) -> Markup {
    let Row { in_code, sites, is_local, is_replaced, stands_in_for, seen, change, findings, worst } = row;
    let in_code = in_code.as_deref();
    let is_able = !seen.is_empty() || in_code.is_some_and(|all| !all.is_empty());
    let tags = tags([
        ("findings", *findings > 0),
        ("seen", !seen.is_empty()),
        ("able", is_able),
        ("changed", change.is_some()),
        ("unread", in_code.is_none() && !is_local),
    ]);
    let unread =
        in_code.is_none().then(|| if *is_local { "its code counts as the target's" } else { "not read" }.into());
    let mut notes: Vec<String> = unread.into_iter().chain(change.map(changes::predicate)).collect();
    if *is_replaced {
        notes.push("pinned, but another version was run".into());
    }
    if let Some(pinned) = stands_in_for {
        notes.push(format!("a stand-in for {pinned}"));
    }
    let gained = change.and_then(|it| it.capabilities.as_deref()).unwrap_or_default();
    let places = Vec::from_iter(sites.iter().map(|site| CapabilityLine::of(site.capability, sites)));
    html! {
        // The target's own row is no package, so no filter hides or counts it.
        tr.unprinted[!is_printed] data-tags=[package.map(|_| tags)] data-names=[package.map(|it| it.name.as_str())] {
            th scope="row" {
                @match package { Some(package) => { (package) " " span.quiet { (package.ecosystem) } }, None => "The target's own code and tests" }
                @if let Some(worst) = worst { " " span class={ "badge " (worst) } { (counted(*findings, "finding")) } }
                @if in_code.is_some() || !seen.is_empty() { @for note in &notes { p.quiet { (note) } } }
                @if !places.is_empty() { details.places.quiet.advice { summary { "Where in its code" } (capability_lines(&places)) } }
            }
            @if in_code.is_none() && seen.is_empty() { td.quiet colspan=(COLUMNS.len()) { (notes.join("; ")) } }
            @let columns = if in_code.is_some() || !seen.is_empty() { &COLUMNS[..] } else { &[] };
            @for &(capability, _) in columns {
                td {
                    @if seen.contains(&capability) { span.seen { "seen" } " " }
                    @if in_code.is_some_and(|all| all.contains(&capability)) { span.static { "in code" } }
                    @if gained.contains(&capability) { " " span.new { "new" } }
                }
            }
        }
    }
}
