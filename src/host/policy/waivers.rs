//! The policy's waivers, and which findings they hold for.

use jiff::civil::Date;
use serde::Deserialize;

use crate::common::domain::{Checksum, Finding, Untrusted, Waiver, WaiverState};
use crate::host::policy::SettingError;

/// A `[[waivers]]` table.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    finding: String,
    digest: String,
    reason: String,
    /// The last day on which it holds, in UTC.
    #[cfg_attr(test, schemars(with = "String"))]
    expires: toml::Value,
}

#[derive(Clone, Debug, Default)]
pub struct Waivers(Vec<(Waiver, Date)>);

impl Waivers {
    pub(super) fn new(entries: Vec<Entry>) -> Result<Self, SettingError> {
        let check = |(number, entry)| checked(entry).map_err(|why| why.within(format!("waiver {number}")));
        (1..).zip(entries).map(check).collect::<Result<_, _>>().map(Self)
    }

    /// Marks the findings that are waived on this day, and says what came of each waiver.
    pub fn apply(&self, findings: &mut [Finding], today: Date) -> Vec<Waiver> {
        let mut states = vec![WaiverState::Unused; self.0.len()];
        for (at, ((waiver, expires), state)) in (0..).zip(self.0.iter().zip(&mut states)) {
            if *expires < today {
                *state = WaiverState::Expired;
                continue;
            }
            for finding in findings.iter_mut().filter(|finding| finding.id == waiver.finding) {
                if finding.digest.as_ref() == Some(&waiver.digest) {
                    (finding.waiver, *state) = (Some(at), WaiverState::Applied);
                } else if *state == WaiverState::Unused {
                    *state = WaiverState::ArtifactChanged;
                }
            }
        }
        self.0.iter().zip(states).map(|((waiver, _), state)| Waiver { state, ..waiver.clone() }).collect()
    }
}

fn checked(Entry { finding, digest, reason, expires }: Entry) -> Result<(Waiver, Date), SettingError> {
    let finding = finding.trim().to_ascii_lowercase();
    if !Finding::is_id(&finding) {
        return Err(SettingError::invalid("`finding` takes a finding's id from the report, not a rule's"));
    }
    let digest = Checksum::from_labelled(digest.trim())
        .ok_or_else(|| SettingError::invalid("`digest` takes the finding's digest from the report"))?;
    if reason.trim().is_empty() {
        return Err(SettingError::invalid("give a `reason`"));
    }
    let expires = day(&expires).ok_or_else(|| SettingError::invalid("`expires` takes a day, such as 2030-01-31"))?;
    let (digest, reason) = (digest.labelled(), Untrusted::new(reason.trim()));
    Ok((
        Waiver { finding, digest, reason, expires: expires.to_string(), by: None, state: WaiverState::Unused },
        expires,
    ))
}

/// Reads a date, with or without quotes.
pub(super) fn day(value: &toml::Value) -> Option<Date> {
    value.as_str().map(String::from).or_else(|| Some(value.as_datetime()?.date?.to_string()))?.parse().ok()
}
