//! What the policy demands of packages: that some are not used, and that releases have a least age.

use std::num::NonZeroU16;

use jiff::SignedDuration;
use serde::Deserialize;

use super::SettingError;
use crate::common::domain::{PackageId, PackagePattern, Untrusted};

/// A `[[denied]]` table.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "DeniedEntry"))]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    /// A package URL. Without a version, it stands for every version.
    package: String,
    /// It is shown in the report of each target that has the package.
    reason: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct PackageRules {
    denied: Vec<(PackagePattern, Untrusted)>,
    pub min_age_days: Option<NonZeroU16>,
}

impl PackageRules {
    pub(super) fn new(entries: Vec<Entry>, min_age_days: Option<NonZeroU16>) -> Result<Self, SettingError> {
        let mut denied = Vec::new();
        for (number, Entry { package, reason }) in (1..).zip(entries) {
            let package = package_pattern(&package).map_err(|why| why.within(format!("denied package {number}")))?;
            denied.push((package, Untrusted::new(reason.unwrap_or_default().trim())));
        }
        Ok(Self { denied, min_age_days })
    }

    /// The operator's reason, which may be empty, if the package is denied.
    pub fn denial(&self, package: &PackageId) -> Option<&Untrusted> {
        self.denied.iter().find(|(pattern, _)| pattern.matches(package)).map(|(_, reason)| reason)
    }

    pub fn min_age(&self) -> Option<SignedDuration> {
        self.min_age_days.map(|days| SignedDuration::from_hours(24 * i64::from(days.get())))
    }
}

pub(super) fn package_pattern(text: &str) -> Result<PackagePattern, SettingError> {
    let refused = |why| format!("cannot read the package URL: {why}, as in pkg:npm/NAME or pkg:npm/NAME@VERSION");
    PackagePattern::parse(text).map_err(|why| SettingError::Invalid(refused(why)))
}
