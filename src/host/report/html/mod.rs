//! The report as one page. The template escapes every value, and the page's policy runs only its own script.

mod findings;
mod fleet;
mod overview;
mod packages;
mod work;

use data_encoding::BASE64;
pub use fleet::render as render_fleet;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::summary;
use crate::common::domain::{Report, Untrusted};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const SECTIONS: [(&str, &str); 4] =
    [("findings", "Findings"), ("packages", "Packages"), ("hosts", "Hosts"), ("steps", "Steps")];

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
    let bodies = [findings::render(report), packages::render(report), work::hosts(report), work::steps(report)];
    let main = html! {
        (overview::render(report))
        @for ((id, title), body) in SECTIONS.iter().zip(bodies) { section id=(id) { h2 { (title) } (body) } }
        section.signature {
            h2 { "Decision" }
            @for label in ["Accepted or refused, and why", "Name", "Date and signature"] { p { (label) } }
        }
    };
    let title = format!("{}: fumehood review of {}", summary::verdict(report).0, report.target.name.printable());
    Page { title, kind: "review", sections: &SECTIONS, main, own_script: None }.render()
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
    let text = crate::common::domain::printable(text);
    html! { @for (at, part) in text.split('`').enumerate() { @if at % 2 == 0 { (part) } @else { code { (part) } } } }
}

/// A search over the section's rows, and a choice among their tags. The script shows them.
fn filters(noun: &str, choices: &[(&str, &str)]) -> Markup {
    html! {
        div.filters role="search" hidden {
            label { "Search " (noun) input type="search"; }
            label { "Show" select { option value="" { "all" } @for (tag, words) in choices { option value=(tag) { (words) } } } }
            output aria-live="polite" {}
        }
    }
}

/// The names whose conditions hold, as a row's tags.
fn tags<const N: usize>(all: [(&str, bool); N]) -> String {
    all.iter().filter(|(_, holds)| *holds).map(|(tag, _)| *tag).collect::<Vec<_>>().join(" ")
}
