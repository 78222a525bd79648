//! What a step says to its runner: outputs, the summary, and workflow commands.

use std::fs::File;
use std::io::Write;

use super::check::Annotation;
use super::event::required;
use super::variable;
use crate::common::domain::{Error, Level, printable};

/// The runner shows no more of one level in a step.
const ANNOTATIONS_OF_A_LEVEL: usize = 10;

pub fn is_hosted() -> bool {
    variable("RUNNER_ENVIRONMENT").as_deref() == Some("github-hosted")
}

/// The page of this run, as a sentence in Markdown.
pub fn link() -> Option<String> {
    let [server, repository, run] = ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(variable);
    let page = url::Url::parse(&format!("{}/{}/actions/runs/{}", server?, repository?, run?)).ok()?;
    Some(format!("The whole report is an artifact of [this run](<{page}>)."))
}

pub fn set_outputs(outputs: &[(&str, String)]) -> Result<(), Error> {
    append(
        "GITHUB_OUTPUT",
        &outputs.iter().map(|(name, value)| format!("{name}={}\n", printable(value))).collect::<String>(),
    )
}

pub fn add_summary(markdown: &str) -> Result<(), Error> {
    append("GITHUB_STEP_SUMMARY", markdown)
}

/// Text between two commands that make the runner obey nothing in it.
pub fn shielded(text: &str) -> String {
    let token = format!("{:032x}", rand::random::<u128>());
    format!("::stop-commands::{token}\n{text}::{token}::\n")
}

pub fn notice(text: &str) -> String {
    format!("::notice title=fumehood::{}\n", data(text))
}

pub fn warning(text: &str) -> String {
    format!("::warning title=fumehood::{}\n", data(text))
}

/// They point at files only if those are the repository's own.
pub fn annotations(all: &[Annotation], in_repository: bool) -> String {
    let command = |word: &str, Annotation { path, line, title, message, .. }: &Annotation| {
        let place = if in_repository { format!("file={},line={line},", property(path)) } else { String::new() };
        format!("::{word} {place}title={}::{}\n", property(title), data(message))
    };
    let of_level = |(level, word)| {
        all.iter().filter(move |it| it.level == level).take(ANNOTATIONS_OF_A_LEVEL).map(move |it| command(word, it))
    };
    [(Level::Error, "error"), (Level::Warning, "warning"), (Level::Note, "notice")]
        .into_iter()
        .flat_map(of_level)
        .collect()
}

fn data(text: &str) -> String {
    text.lines().map(|line| printable(line).replace('%', "%25")).collect::<Vec<_>>().join("%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

fn append(variable: &str, text: &str) -> Result<(), Error> {
    let file = File::options().append(true).create(true).open(required(variable)?);
    let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| Error::setup(format!("cannot write to {variable}: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_adds_no_property_and_a_message_no_command() {
        let (path, message) = ("a,line=9::b%0A".into(), "x\n::add-mask::y ##[error]".into());
        let one = Annotation { path, line: 1, level: Level::Error, title: "t".into(), message };
        assert_eq!(
            annotations(&[one], true),
            "::error file=a%2Cline=9%3A%3Ab%250A,line=1,title=t::x%0A\\::add-mask::y ##\\[error]\n"
        );
    }
}
