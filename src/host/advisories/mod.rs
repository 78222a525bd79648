//! Known vulnerabilities and malware, from OSV's API or from a folder in its offline layout.

mod api;
mod folder;
mod functions;
mod memo;
mod record;
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;

pub use self::memo::AdvisoryMemo;
use self::record::Record;
use crate::common::domain::{Advisory, AdvisorySource, Ecosystem, PackageId, Untrusted, listed, today};
use crate::host::net;
use crate::host::policy::{Advisories, Policy};

/// What was learned, and why the rest was not.
#[derive(Default)]
pub struct Answer {
    /// Every package that was looked up, also those with no advisory.
    pub known: BTreeMap<PackageId, Vec<Advisory>>,
    pub problems: Vec<String>,
    /// The ecosystems for which a folder has no record.
    lacking: BTreeSet<Ecosystem>,
    /// In a folder, the day of each ecosystem's newest record.
    newest: BTreeMap<Ecosystem, Date>,
}

impl Answer {
    /// Adds a later answer, whose problems take the place of this one's.
    pub fn followed_by(mut self, later: Self) -> Self {
        self.known.extend(later.known);
        self.newest.extend(later.newest);
        Self { problems: later.problems, lacking: later.lacking, ..self }
    }

    /// What to do about its problems, in our own words.
    pub fn remedy(&self, policy: &Policy) -> String {
        let files = Vec::from_iter(self.lacking.iter().map(|it| format!("{}/all.zip", it.facts().osv_name)));
        match policy.advisories() {
            Advisories::Folder(_) if files.is_empty() => "Download the folder's damaged records again.".into(),
            Advisories::Folder(_) => format!("Add OSV's {} to the advisories folder.", listed(&files, files.len())),
            _ => "Try again, or give --advisories a folder with a copy of OSV.".into(),
        }
    }

    /// Where it came from, unless nothing came.
    pub fn source(&self, policy: &Policy) -> Option<AdvisorySource> {
        if self.known.is_empty() {
            return None;
        }
        let (name, date) = match policy.advisories() {
            Advisories::Off => return None,
            Advisories::Folder(path) => (path.display().to_string(), self.newest.values().min().copied()),
            Advisories::Api(source) => (source.url.to_string(), Some(today())),
        };
        Some(AdvisorySource { name: Untrusted::new(name), date: date.map(|day| Untrusted::new(day.to_string())) })
    }
}

/// For a package without a version, only what holds for every version is found.
async fn ask(policy: &Policy, clients: &net::Clients, packages: BTreeSet<PackageId>) -> Answer {
    match policy.advisories() {
        Advisories::Off => Answer::default(),
        Advisories::Folder(path) => {
            let read = tokio::task::spawn_blocking(move || folder::look_up(&path, &packages)).await;
            read.unwrap_or_else(|error| Answer { problems: vec![error.to_string()], ..Answer::default() })
        }
        Advisories::Api(source) => {
            let client =
                clients.get(std::slice::from_ref(&source.url), policy.sources.ca_file.as_deref(), net::Content::Pages);
            api::look_up(&client, &source, &Vec::from_iter(packages)).await
        }
    }
}

/// One advisory for each set of records that share an id or an alias.
fn merged<'a>(package: &PackageId, records: impl Iterator<Item = &'a Record>) -> Vec<Advisory> {
    let mut all: Vec<Advisory> = Vec::new();
    let mut records: Vec<&Record> = records.filter(|record| !record.is_withdrawn()).collect();
    // An ecosystem's own database names the finding, so that its identity stays when others copy the record.
    records.sort_by_key(|record| (record.id.starts_with("GHSA-"), &record.id));
    for mut new in records.iter().filter_map(|record| record.advisory(package)) {
        let same: Vec<Advisory> = all.extract_if(.., |old| old.ids.iter().any(|id| new.ids.contains(id))).collect();
        for old in same.into_iter().rev() {
            // The records' own ids come before their aliases.
            let (mut ids, mut seen) = ([&old.ids[..1], &new.ids[..1], &old.ids, &new.ids].concat(), BTreeSet::new());
            ids.retain(|id| seen.insert(id.clone()));
            new = Advisory {
                ids,
                severity: old.severity.max(new.severity),
                rating: old.rating.max(new.rating),
                fixed: old.fixed.or(new.fixed),
                summary: if old.summary.is_empty() { new.summary } else { old.summary },
                functions: functions::joined(old.functions, new.functions),
                ..old
            };
        }
        all.push(new);
    }
    upgrade::choose(package, &mut all, &records);
    all
}
