//! Reads a report back from a folder that anyone may have written.

use std::fs::File;
use std::io::{
    Read, {self},
};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::common::domain::{
    Checksum, Error, Finding, MIB, REPORT_FORMAT, Report, Version, WaiverState, decode_text, is_made_of, printable,
};
use crate::common::store;

pub const FILE: &str = "report.json";
const MAX_BYTES: u64 = 128 * MIB;
const MAX_SENTENCE_BYTES: usize = 8192;

#[derive(Deserialize)]
struct Versioned {
    format_version: u32,
}

/// The fields that are said to be our own words are checked, and the verdict is worked out again.
pub fn load(folder: &Path) -> Result<Report, Error> {
    load_with_bytes(folder).map(|(report, _)| report)
}

/// Also returns the bytes that the report was parsed from.
pub fn load_with_bytes(folder: &Path) -> Result<(Report, Vec<u8>), Error> {
    let failed = |why: String| unusable(folder, &why);
    let bytes = read(&folder.join(FILE)).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => missing(folder),
        _ => failed(error.to_string()),
    })?;
    let text = decode_text(&bytes);
    let malformed = |error: serde_json::Error| failed(format!("it is not a report: {error}"));
    match serde_json::from_str::<Versioned>(&text).map_err(malformed)?.format_version {
        REPORT_FORMAT => {}
        other => return Err(failed(format!("its format, {other}, needs another release of fumehood"))),
    }
    let mut report = serde_json::from_str(&text).map_err(malformed)?;
    if let Some(field) = flaw(&report) {
        return Err(failed(format!("fumehood never writes such a `{field}`")));
    }
    report.settle();
    Ok((report, bytes))
}

pub fn missing(folder: &Path) -> Error {
    unusable(folder, "there is no such file; name the folder that a review wrote")
}

fn unusable(folder: &Path, why: &str) -> Error {
    let why: String = why.chars().take(200).collect();
    Error::usage(printable(&format!("cannot use {}: {why}", folder.join(FILE).display())))
}

/// Notes the audit log's new last entry, and leaves every other byte of the report as it is.
pub fn move_head(folder: &Path, head: &str) -> io::Result<()> {
    let path = folder.join(FILE);
    store::write(&path, with_head(&read(&path)?, head).as_bytes())
}

pub fn with_head(report: &[u8], head: &str) -> String {
    static HEAD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([{,]\s*"audit_head"\s*:\s*")\w*"#).expect("a valid pattern"));
    HEAD.replace(&decode_text(report), format!("${{1}}{head}")).into_owned()
}

/// One of a folder's outputs, which must be a regular file of a bounded size.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_up_to(path, MAX_BYTES)
}

pub fn read_up_to(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let opened = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let file = opened.map_err(|error| match error.raw_os_error() {
        Some(libc::ELOOP) => io::Error::other("it is a symbolic link"),
        _ => error,
    })?;
    let (about, mut bytes) = (file.metadata()?, Vec::new());
    if !about.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    } else if about.len() > most {
        return Err(io::Error::other(format!("it is larger than {} MiB", most / MIB)));
    }
    file.take(most).read_to_end(&mut bytes).map(|_| bytes)
}

fn flaw(report: &Report) -> Option<&'static str> {
    let is_sentence = |text: &str| (1..=MAX_SENTENCE_BYTES).contains(&text.len()) && printable(text) == text;
    let is_rule = |id: &str| id.len() <= 100 && is_made_of(id, "/-");
    let is_digest = |digest: &Option<String>| digest.as_deref().is_none_or(|it| Checksum::from_labelled(it).is_some());
    let is_waived = |finding: &Finding| {
        report
            .waiver_of(finding)
            .is_some_and(|waiver| waiver.finding == finding.id && waiver.state == WaiverState::Applied)
    };
    let (findings, changes) = (|| report.findings.iter(), report.comparison.iter().flat_map(|it| &it.packages));
    let checks = [
        ("tool_version", Version::parse(&report.tool_version).is_some()),
        ("started", report.started.len() < 40 && report.started.parse::<jiff::Timestamp>().is_ok()),
        ("id", findings().all(|it| Finding::is_id(&it.id))),
        ("rule", findings().map(|it| &it.rule).chain(changes.flat_map(|it| &it.rules)).all(|id| is_rule(id))),
        (
            "message",
            findings()
                .map(|it| &it.message)
                .chain(report.coverage.gaps.iter().map(|it| &it.message))
                .all(|it| is_sentence(it)),
        ),
        ("digest", findings().map(|it| &it.digest).chain([&report.target.digest]).all(is_digest)),
        ("waiver", findings().all(|it| it.waiver.is_none() || is_waived(it))),
        (
            "expires",
            report.waivers.iter().all(|it| it.expires.len() < 20 && it.expires.parse::<jiff::civil::Date>().is_ok()),
        ),
        ("baseline", report.comparison.is_some() || findings().all(|it| it.baseline.is_none())),
    ];
    checks.into_iter().find(|(_, holds)| !holds).map(|(field, _)| field)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::report::Format;

    #[test]
    fn a_stored_verdict_is_not_believed() {
        let folder = tempfile::tempdir().unwrap();
        let mut report: serde_json::Value =
            serde_json::from_str(include_str!("../../../tests/product/stored/report-1.json")).unwrap();
        assert_eq!(std::mem::replace(&mut report["verdict"], "pass".into()), "fail");
        std::fs::write(folder.path().join(FILE), report.to_string()).unwrap();
        assert_eq!(load(folder.path()).unwrap().verdict, crate::common::domain::Verdict::Fail);
    }

    #[test]
    fn fuzz_reports() {
        let folder = tempfile::tempdir().unwrap();
        let seeds = [
            include_str!("../../../tests/product/stored/report-1.json"),
            include_str!("../../../tests/product/stored/change-1.json"),
        ];
        crate::fuzz::run(
            "reports",
            seeds.map(|seed| serde_json::from_str::<serde_json::Value>(seed).unwrap().to_string()),
            |input| {
                std::fs::write(folder.path().join(FILE), input).unwrap();
                let Ok(report) = load(folder.path()) else { return false };
                for text in
                    Format::all().map(|format| report.render(format)).chain([report.render_for_upload("a", "b/")])
                {
                    assert!(!text.contains(['\0', '\x1b', '\u{202e}']) && !text.contains("##["), "{text}");
                }
                assert_eq!(report.render(Format::Html).matches("<script").count(), 1);
                true
            },
        );
    }
}
