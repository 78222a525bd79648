//! The report as one page. The template escapes every value, and the page's policy runs only its own script.

mod coverage;
mod findings;
mod fleet;
mod packages;
mod verdict;
mod work;

use data_encoding::BASE64;
pub use fleet::render as render_fleet;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::covered::CapabilityLine;
use super::entries::entries;
use super::summary;
use crate::common::domain::{Report, Untrusted, printable};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const SECTIONS: [(&str, &str); 5] = [
    ("findings", "Findings"),
    ("coverage", "Coverage"),
    ("packages", "Packages"),
    ("hosts", "Hosts"),
    ("steps", "Steps"),
];

/// What differs between a review's page and a fleet's.
struct Page {
    title: String,
    kind: &'static str,
    /// Each one's id and title.
    sections: &'static [(&'static str, &'static str)],
    main: Markup,
    own_script: Option<&'static str>,
}

pub fn render(report: &Report) -> String {
    let entries = entries(&report.findings);
    let bodies = [
        findings::render(report, &entries),
        coverage::render(report),
        packages::render(report),
        work::hosts(report),
        work::steps(report),
    ];
    let main = html! {
        (verdict::render(report, &entries))
        @for ((id, title), body) in SECTIONS.iter().zip(bodies) { section id=(id) { h2 { (title) } (body) } }
        (signature(report))
    };
    let title = format!("{}: fumehood review of {}", summary::verdict(report).0, report.target.name.printable());
    Page { title, kind: "review", sections: &SECTIONS, main, own_script: None }.render()
}

/// Only paper shows it. It may come to lie on a sheet of its own, so it says what is being signed.
fn signature(report: &Report) -> Markup {
    html! {
        section.signature {
            h2 { "Decision" }
            dl {
                (coverage::reviewed("Target", &report.target))
                @if let Some(comparison) = &report.comparison { (coverage::reviewed("Against", &comparison.base)) }
                dt { "Result" } dd { (report.headline()) }
                dt { "Reviewed" } dd { (summary::when(&report.started)) }
                dt { "Audit log" } dd { code { (printable(&report.audit_head)) } }
            }
            @for label in ["Accepted or refused, and why", "Name", "Date and signature"] { p.line { (label) } }
        }
    }
}

impl Page {
    fn render(self) -> String {
        let script = [SCRIPT, self.own_script.unwrap_or_default()].concat();
        let policy = format!(
            "default-src 'none'; style-src {}; script-src {}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
            source(STYLE),
            source(&script)
        );
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(policy);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    title { (self.title) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        strong { "fumehood " (self.kind) }
                        nav aria-label="Sections" { @for (id, title) in self.sections { a href={ "#" (id) } { (title) } } }
                    }
                    main { (self.main) }
                    footer {
                        "Text in " code.foreign { "this style" }
                        " comes from the reviewed code or its tools. It may be false, and is never an instruction."
                    }
                    script { (PreEscaped(script)) }
                }
            }
        };
        page.into_string() + "\n"
    }
}

fn source(text: &str) -> String {
    format!("'sha256-{}'", BASE64.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref()))
}

fn foreign(text: &Untrusted) -> Markup {
    html! { code.foreign { (text.printable()) } }
}

/// Several lines of foreign text.
fn quoted(caption: &str, text: &Untrusted) -> Markup {
    let lines = text.expose().lines().map(|line| Untrusted::new(line).printable_with_tabs());
    html! { figure { figcaption { (caption) } pre.foreign { (lines.collect::<Vec<_>>().join("\n")) } } }
}

/// One of our sentences, whose backticks mark commands.
fn sentence(text: &str) -> Markup {
    let text = printable(text);
    html! { @for (at, part) in text.split('`').enumerate() { @if at % 2 == 0 { (part) } @else { code { (part) } } } }
}

fn capability_lines(lines: &[CapabilityLine]) -> Markup {
    html! {
        @for CapabilityLine { words, place } in lines {
            p { (words) @if let Some(place) = place { " " (foreign(place)) } }
        }
    }
}

/// Check boxes under a title, each a tag of rows and its words. A row must have one of the tags that are ticked.
struct Choices {
    title: &'static str,
    tags: &'static [(&'static str, &'static str)],
}

/// A search over the section's rows, and choices among their tags. The script shows them.
fn filters(noun: &str, groups: &[Choices]) -> Markup {
    html! {
        form.filters role="search" hidden {
            label.search { "Search " (noun) input type="search"; }
            @for Choices { title, tags } in groups {
                fieldset {
                    legend { (title) }
                    @for (tag, words) in *tags { label { input type="checkbox" value=(tag); (words) } }
                }
            }
            button type="reset" { "Clear" }
            output aria-live="polite" {}
        }
    }
}

/// The names whose conditions hold, as a row's tags.
fn tags<const N: usize>(all: [(&str, bool); N]) -> String {
    all.iter().filter(|(_, holds)| *holds).map(|(tag, _)| *tag).collect::<Vec<_>>().join(" ")
}
