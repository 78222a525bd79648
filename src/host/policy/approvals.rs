//! The approvals that people have given, in a versioned file that only grows.

use std::fs::File;
use std::io::{
    Read, Write, {self},
};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::file::versioned;
use super::waivers::day;
use crate::common::domain::{Approval, Error, Finding, Proposal, Report, Untrusted, Waiver, WaiverState, decode_text};
use crate::host::policy::SettingError;

const FORMAT: i64 = 1;

#[derive(Clone, Debug, Default)]
pub struct Approvals {
    given: Vec<Approval>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    #[serde(rename = "version")]
    _version: i64,
    #[serde(default)]
    approvals: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    digest: String,
    finding: Option<String>,
    by: String,
    reason: String,
    until: toml::Value,
    given: toml::Value,
}

#[derive(Serialize)]
struct Addition<'a> {
    approvals: [&'a Approval; 1],
}

impl Approvals {
    /// A file that is not there holds none.
    pub fn load(file: Option<&Path>) -> Result<Self, Error> {
        let Some(path) = file else { return Ok(Self::default()) };
        let read = || {
            let mut file = File::open(path)?;
            file.lock_shared()?;
            contents(&mut file)
        };
        let text = match read() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            other => other.map_err(|error| failed(path, SettingError::Unreadable(error)))?,
        };
        let given = parse(&decode_text(&text)).map_err(|why| failed(path, why))?;
        Ok(Self { given })
    }

    /// Adds to the end of the file, and leaves what is there as it is.
    pub fn save(path: &Path, approval: &Approval) -> Result<(), Error> {
        let append = || {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            let mut file = File::options().read(true).append(true).create(true).open(path)?;
            file.lock()?;
            let old = contents(&mut file)?;
            let text = String::from_utf8(old).map_err(|_| io::Error::other("it is not UTF-8"))?;
            let start = if is_blank(&text) { format!("version = {FORMAT}\n") } else { String::new() };
            let entry = toml::to_string(&Addition { approvals: [approval] }).map_err(io::Error::other)?;
            let more = format!("{start}\n{entry}");
            parse(&decode_text(format!("{text}{more}").as_bytes())).map_err(io::Error::other)?;
            let written = file.write_all(more.as_bytes()).and_then(|()| file.sync_all());
            written.inspect_err(|_| drop(file.set_len(text.len() as u64)))
        };
        append().map_err(|error: io::Error| failed(path, SettingError::Unwritable(error)))
    }

    pub fn extend(&mut self, more: impl IntoIterator<Item = Approval>) {
        self.given.extend(more);
    }

    /// One that holds today.
    pub fn of(&self, digest: &str) -> Option<&Approval> {
        self.given.iter().filter(|it| it.digest == digest && !it.has_expired()).max_by_key(|it| it.until)
    }

    /// Why an action does not happen, and the command that would let it.
    pub fn refusal(&self, Proposal { digest, preview }: &Proposal) -> Error {
        let state = if self.given.iter().any(|it| it.digest == *digest) {
            "Its approval has expired"
        } else {
            "Nobody has approved that"
        };
        Error::unapproved(format!(
            "this needs a person's approval.\n\n{preview}\n\n{state}. To give it, run:\n\n  fumehood approve {digest} --reason TEXT"
        ))
    }

    /// Waives the findings that are accepted, notes the approvals that no longer fit theirs, and settles the verdict.
    /// Returns the approvals that were used.
    pub fn apply(&self, report: &mut Report) -> Vec<&Approval> {
        let mut used = Vec::new();
        for finding in report.findings.iter_mut().filter(|finding| finding.counts()) {
            let Some(digest) = finding.acceptance(report.target.commit.as_ref()) else { continue };
            let latest = |wanted: &dyn Fn(&Approval) -> bool| self.given.iter().rfind(|it| wanted(it));
            let found = [
                (self.of(&digest), WaiverState::Applied),
                (latest(&|it| it.digest == digest), WaiverState::Expired),
                (latest(&|it| it.finding.as_ref() == Some(&finding.id)), WaiverState::ArtifactChanged),
            ];
            let Some((approval, state)) = found.into_iter().find_map(|(it, state)| Some((it?, state))) else {
                continue;
            };
            let is_told = |waiver: &Waiver| waiver.is_approval() && waiver.finding == finding.id;
            if state == WaiverState::Applied {
                finding.waiver = u32::try_from(report.waivers.len()).ok();
                used.push(approval);
            } else if report.waivers.iter().any(is_told) {
                continue;
            }
            report.waivers.push(Waiver {
                finding: finding.id.clone(),
                digest: finding.digest.clone().unwrap_or_default(),
                scope: None,
                reason: approval.reason.clone(),
                expires: approval.until.to_string(),
                by: Some(approval.by.clone()),
                from_policy: false,
                state,
            });
        }
        report.settle();
        used
    }
}

fn contents(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| bytes)
}

fn is_blank(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim().is_empty()
}

fn parse(text: &str) -> Result<Vec<Approval>, SettingError> {
    if is_blank(text) {
        return Ok(Vec::new());
    }
    let check = |(number, entry)| checked(entry).map_err(|why| why.within(format!("approval {number}")));
    (1..).zip(versioned::<Stored>(text, FORMAT)?.approvals).map(check).collect()
}

fn checked(Entry { digest, finding, by, reason, until, given }: Entry) -> Result<Approval, SettingError> {
    let plain = |text: String| text.trim().to_ascii_lowercase();
    let (digest, finding) = (plain(digest), finding.map(plain));
    if !Proposal::is_digest(&digest) {
        return Err(SettingError::invalid("`digest` takes the 64 hexadecimal digits of what is approved"));
    } else if finding.as_deref().is_some_and(|id| !Finding::is_id(id)) {
        return Err(SettingError::invalid("`finding` takes a finding's id"));
    } else if by.trim().is_empty() || reason.trim().is_empty() {
        return Err(SettingError::invalid("give `by` and a `reason`"));
    }
    let given = given.as_str().map(String::from).or_else(|| Some(given.as_datetime()?.to_string()));
    Ok(Approval {
        digest,
        finding,
        by: Untrusted::new(by.trim()),
        reason: Untrusted::new(reason.trim()),
        until: day(&until).ok_or_else(|| SettingError::invalid("`until` takes a day, such as 2030-01-31"))?,
        given: given
            .and_then(|time| time.parse().ok())
            .ok_or_else(|| SettingError::invalid("`given` takes a time, such as 2030-01-01T12:00:00Z"))?,
    })
}

fn failed(path: &Path, why: SettingError) -> Error {
    why.within(format!("the approvals in {}", path.display())).into()
}
