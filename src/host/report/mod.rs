//! Renders a report. Every output comes from the same `Report`, and escapes foreign text its own way.
#![expect(clippy::disallowed_methods, reason = "foreign text is escaped here")]

pub mod account;
mod changes;
mod comment;
mod covered;
mod cyclonedx;
mod entries;
mod fleet;
mod gaps;
mod gitlab;
mod html;
mod markdown;
mod sarif;
mod span;
pub mod stored;
mod summary;
mod text;
mod waivers;

pub use html::render_fleet;

use crate::common::domain::{Error, Finding, Report, inert_json, spelled};

/// A way to render a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For a terminal or a CI log.
    #[default]
    Text,
    /// SARIF 2.1.0, within GitHub's limits.
    Sarif,
    /// For a comment or a job summary.
    Markdown,
    /// The same as `report.json`.
    Json,
    /// One page for people, which fetches nothing.
    Html,
    /// The bill of materials, in CycloneDX 1.6.
    Cyclonedx,
    /// GitLab's Code Quality report.
    Gitlab,
}
spelled!(Format, "format", {
    Text => "text", Sarif => "sarif", Markdown => "markdown", Json => "json", Html => "html", Cyclonedx => "cyclonedx",
    Gitlab => "gitlab",
});

impl Report {
    /// Opens the `report.json` of an output folder that anyone may have written. Unlike serde alone, it checks that the
    /// report's own sentences are safe to print, and works the verdict out again. It does not hold the report against
    /// the audit log, as `fumehood audit` does.
    ///
    /// # Errors
    ///
    /// If the file is missing, malformed, too large or of a later format.
    pub fn load(folder: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        stored::load(folder.as_ref())
    }

    /// The report in one of the output formats. It is safe to print if it came from a review or from [`Self::load`].
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::render(self, false),
            Format::Markdown => markdown::render(self),
            Format::Sarif => json(&sarif::render(self)),
            Format::Html => html::render(self),
            Format::Cyclonedx => json(&cyclonedx::render(self)),
            Format::Gitlab => json(&gitlab::render(self)),
            Format::Json => json(self),
        }
    }

    /// The text format, with colour.
    pub(crate) fn render_coloured(&self) -> String {
        text::render(self, true)
    }

    /// Markdown that fits a screen. `declined` says why some comments did not accept the findings that they named.
    pub(crate) fn render_for_pull_request(&self, declined: &[String]) -> String {
        comment::render(self, declined)
    }

    /// SARIF in a category, with only the findings that count, since GitHub would show the others as open.
    pub(crate) fn render_for_upload(&self, tool: &str, category: &str) -> String {
        // GitHub repeats a message in a comment.
        let inert = |finding: &Finding| Finding { message: span::prose(&finding.message), ..finding.clone() };
        let findings = self.findings.iter().filter(|finding| finding.counts()).map(inert).collect();
        json(&sarif::render_for_upload(&Self { findings, ..self.clone() }, tool, category))
    }

    /// What to do about one of its findings.
    pub(crate) fn advice(finding: &Finding) -> Option<&'static str> {
        summary::advice(finding)
    }

    /// One of its findings, in the text format.
    pub(crate) fn render_finding(&self, finding: &Finding) -> String {
        text::finding(self, finding)
    }

    /// Whether it may be shown in green.
    pub(crate) fn is_clean(&self) -> bool {
        summary::is_clean(self)
    }

    /// Whether any of the target's code was built or run.
    pub(crate) fn has_run_code(&self) -> bool {
        summary::idleness(self).is_none()
    }

    /// The two parts of the headline.
    pub(crate) fn verdict_in_words(&self) -> (&'static str, String) {
        summary::verdict(self)
    }

    /// The verdict, in one line of our own words.
    pub(crate) fn headline(&self) -> String {
        let (word, sentence) = self.verdict_in_words();
        format!("{word}: {sentence}")
    }
}

fn json(value: &impl serde::Serialize) -> String {
    inert_json(&serde_json::to_string_pretty(value).expect("a report has only string keys")) + "\n"
}
