//! Keeps answers for a while, so that reviews with the same dependencies ask for each only once.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use url::Url;

use super::Answer;
use crate::common::domain::{PackageId, lock};
use crate::host::net::Clients;
use crate::host::policy::{Advisories, Policy};

/// Malware is often reported within the hour, so an engine that lives long has to ask again.
const LIFETIME: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct AdvisoryMemo(Mutex<HashMap<Database, Remembered>>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Database {
    Folder(PathBuf),
    Server(Url),
}

struct Remembered {
    since: Instant,
    answer: Answer,
}

impl AdvisoryMemo {
    /// For a package without a version, only what holds for every version is found.
    pub async fn look_up(&self, policy: &Policy, clients: &Clients, mut packages: BTreeSet<PackageId>) -> Answer {
        let database = match policy.advisories() {
            Advisories::Off => return Answer::default(),
            Advisories::Folder(path) => Database::Folder(path),
            Advisories::Api(source) => Database::Server(source.url),
        };
        let remembered = self.recall(&database, &packages, Instant::now());
        packages.retain(|package| !remembered.known.contains_key(package));
        if packages.is_empty() {
            return remembered;
        }
        let fresh = super::ask(policy, clients, packages).await;
        self.keep(database, &fresh, Instant::now());
        remembered.followed_by(fresh)
    }

    fn recall(&self, database: &Database, packages: &BTreeSet<PackageId>, now: Instant) -> Answer {
        let mut all = lock(&self.0);
        all.retain(|_, remembered| now.duration_since(remembered.since) < LIFETIME);
        let mut found = Answer::default();
        let Some(Remembered { answer, .. }) = all.get(database) else { return found };
        for package in packages {
            let Some(advisories) = answer.known.get(package) else { continue };
            found.known.insert(package.clone(), advisories.clone());
            if let Some(day) = answer.newest.get(&package.ecosystem) {
                found.newest.insert(package.ecosystem, *day);
            }
        }
        found
    }

    /// An answer with a problem may lack records, and must not pass for a whole one in another review.
    fn keep(&self, database: Database, fresh: &Answer, now: Instant) {
        if !fresh.problems.is_empty() {
            return;
        }
        let mut all = lock(&self.0);
        let kept =
            &mut all.entry(database).or_insert_with(|| Remembered { since: now, answer: Answer::default() }).answer;
        kept.known.extend(fresh.known.clone());
        kept.newest.extend(&fresh.newest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::Ecosystem;

    #[test]
    fn only_a_whole_and_recent_answer_from_the_same_database_is_recalled() {
        let (memo, now) = (AdvisoryMemo::default(), Instant::now());
        let package = PackageId::lossy(Ecosystem::Npm, "left", "1.0.0");
        let [whole, partial, other] = ["whole", "partial", "other"].map(|name| Database::Folder(name.into()));
        let mut answer = Answer { known: [(package.clone(), Vec::new())].into(), ..Answer::default() };
        memo.keep(whole.clone(), &answer, now);
        answer.problems.push("a record is broken".into());
        memo.keep(partial.clone(), &answer, now);

        let recalled = |database, at| memo.recall(database, &[package.clone()].into(), at).known.len();
        assert_eq!([&whole, &partial, &other].map(|database| recalled(database, now)), [1, 0, 0]);
        assert_eq!(recalled(&whole, now + LIFETIME), 0);
    }
}
