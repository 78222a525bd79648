//! What went on in the cells: the hosts that were asked for, and each step with its output.

use maud::{Markup, html};

use super::{Choices, filters, foreign, quoted, sentence};
use crate::common::domain::{Asker, Contact, Outcome, PlugIn, Report, StepRun, Untrusted, counted, listed};
use crate::host::report::summary;

const ANSWERS: [Choices; 1] = [Choices { title: "Answer", tags: &[("blocked", "blocked"), ("served", "passed on")] }];

pub fn hosts(report: &Report) -> Markup {
    let contacts = &report.coverage.contacts;
    html! {
        @if contacts.is_empty() { p { "The code did not ask for any host." } } @else {
            p { "A cell has no network. Only reads from registries, repositories and listed downloads are passed on." }
            (filters("hosts", &ANSWERS))
            div.scroll tabindex="0" role="region" aria-label="Hosts" {
                table {
                    thead { tr { @for title in ["Host", "Answer", "Asked for by"] { th scope="col" { (title) } } } }
                    tbody { @for same in contacts.chunk_by(|a, b| (&a.host, a.served) == (&b.host, b.served)) { (host(same)) "\n" } }
                }
            }
        }
    }
}

fn host(same: &[Contact]) -> Markup {
    let Contact { host, served, .. } = &same[0];
    let asker = |own: &[Contact]| {
        let who = match &own[0].asker {
            Asker::Package(package) => package.to_string(),
            Asker::Project => "the target's own code".into(),
            Asker::Unit => "the target or a dependency".into(),
            Asker::Manager => "the package manager".into(),
        };
        format!("{who} ({})", own.iter().map(|it| it.phase.as_str()).collect::<Vec<_>>().join(", "))
    };
    let askers: Vec<String> = same.chunk_by(|a, b| a.asker == b.asker).map(asker).collect();
    html! {
        tr data-tags=(if *served { "served" } else { "blocked" }) {
            th scope="row" { code { (host) } }
            td { @if *served { span.badge { "passed on" } } @else { span.badge.warning { "blocked" } } }
            td { (listed(&askers, 20)) }
        }
    }
}

pub fn steps(report: &Report) -> Markup {
    let units = if summary::is_static(report) { &[][..] } else { &report.coverage.units };
    html! {
        @if units.is_empty() { p { "No project was built." } }
        @for unit in units {
            h3 { (unit.ecosystem) " project " (foreign(&unit.manifest)) }
            @for notice in &unit.notices { p { (notice.message()) } }
            @for run in &unit.steps { (step(run)) "\n" }
            @if let Some(probes) = summary::probes(unit) { p { (sentence(&probes)) } }
        }
        @for started in &report.coverage.plug_ins { (plug_in(started)) }
    }
}

fn plug_in(PlugIn { kind, name, protocols, operations, .. }: &PlugIn) -> Markup {
    let (noun, operation) = summary::plug_in_nouns(*kind);
    let title = format!("Each {operation} of the {noun}");
    let all = |texts: &[Untrusted]| html! { @for text in texts { (foreign(text)) " " } };
    html! {
        h3 { "The " (noun) " " (foreign(name)) }
        @if !protocols.is_empty() { p { "It answered in these revisions of the protocol: " (all(protocols)) } }
        div.scroll tabindex="0" role="region" aria-label=(title) {
            table {
                thead { tr { @for title in [&*title, "Hosts", "Credentials", "Changed files", "Programs"] { th scope="col" { (title) } } } }
                tbody {
                    @for one in operations {
                        tr {
                            th scope="row" {
                                (foreign(&one.name))
                                @if one.claims_read_only { " " span.badge { "claims to be read-only" } }
                                @if !one.ran { " " span.badge.warning { "not run" } }
                            }
                            td { @for host in &one.hosts { code { (host) } " " } }
                            @for seen in [&one.credentials, &one.files, &one.programs] { td { (all(seen)) } }
                        }
                        "\n"
                    }
                }
            }
        }
    }
}

fn step(run: &StepRun) -> Markup {
    let is_well = matches!(run.outcome, Outcome::Passed | Outcome::Empty);
    let title = html! {
        strong { (run.step) } " " span.badge.warning[!is_well] { (summary::outcome(run.outcome)) } " "
        span.quiet { (summary::seconds(run.milliseconds)) @if run.hooks > 0 { ", " (counted(run.hooks as usize, "hook")) } }
    };
    html! {
        @if run.log.is_empty() && run.output.is_empty() { p.run { (title) } } @else {
            details.run {
                summary { (title) }
                @if !run.log.expose().contains(run.output.expose().trim()) { (quoted("The end of what the failed command printed", &run.output)) }
                @if !run.log.is_empty() { (quoted("The end of the step's output, up to 4 KiB", &run.log)) }
            }
        }
    }
}
