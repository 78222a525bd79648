//! The rules whose level the policy raises or lowers.

use std::collections::BTreeMap;

use super::SettingError;
use crate::common::domain::{Finding, Level};
use crate::common::rules::{self, Rule};

#[derive(Clone, Debug, Default)]
pub struct Levels(BTreeMap<String, Level>);

impl Levels {
    pub(super) fn new(table: BTreeMap<String, Level>) -> Result<Self, SettingError> {
        for id in table.keys() {
            known_rule(id).map_err(|why| why.within("levels"))?;
        }
        Ok(Self(table))
    }

    pub fn of(&self, rule: &Rule) -> Level {
        self.0.get(&rule.id).copied().unwrap_or(rule.level)
    }

    /// Findings are judged and merged by the rules' own levels, so this comes after all judging, and changes no identity.
    pub fn apply(&self, findings: &mut [Finding]) {
        for finding in findings {
            if let Some(&level) = self.0.get(&finding.rule).filter(|level| **level != finding.level) {
                finding.rule_level = Some(std::mem::replace(&mut finding.level, level));
            }
        }
    }
}

pub(super) fn known_rule(id: &str) -> Result<&'static Rule, SettingError> {
    let unknown = || format!("there is no rule {id}; the nearest is {}", rules::nearest(id));
    rules::find(id).ok_or_else(|| SettingError::Invalid(unknown()))
}
