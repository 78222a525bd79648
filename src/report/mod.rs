//! Renders a report. Every output comes from the same `Report`, and escapes foreign text its own way.

mod changes;
mod markdown;
mod sarif;
mod summary;
mod text;

use crate::domain::{Report, inert_json, spelled};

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
}
spelled!(Format, "format", { Text => "text", Sarif => "sarif", Markdown => "markdown", Json => "json" });

impl Report {
    /// The report in one of the output formats, safe to print.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::render(self, false),
            Format::Markdown => markdown::render(self),
            Format::Sarif => json(&sarif::render(self)),
            Format::Json => json(self),
        }
    }

    /// The text format, with colour.
    pub(crate) fn render_coloured(&self) -> String {
        text::render(self, true)
    }
}

fn json(value: &impl serde::Serialize) -> String {
    inert_json(&serde_json::to_string_pretty(value).expect("a report has only string keys")) + "\n"
}
