//! The hook before an agent's shell command: finds what the command would install, and has that reviewed.

mod arguments;
mod install;
mod installers;
mod line;
mod project;
mod protocol;
mod requirements;
mod shell;
#[cfg(test)]
mod tests;
mod wrappers;

use futures_util::future::join_all;

pub use self::install::Install;
use self::install::Needs;
pub use self::line::installs;
pub use self::protocol::{Call, Client};
use super::Reviewer;
use super::answer::Answer;
use super::outcome::{Outcome, Status};
use super::problem::Problem;
use super::registries::Registries;
use super::subject::Subject;
use crate::common::domain::{GapReason, Step};
use crate::host::review::Cancel;

/// A command that is echoed takes no more of a reason than this.
const MAX_ECHOED_BYTES: usize = 300;

/// What the reviews of a line's installs came to.
#[derive(Default)]
pub struct Decision {
    pub passed: Vec<Answer>,
    /// The line may run only if this and `unfinished` are empty.
    pub blocked: Vec<Answer>,
    /// The installs whose reviews were stopped, each as a shell line of its own.
    pub unfinished: Vec<String>,
}

pub async fn decide(reviewer: &Reviewer, installs: &[Install], cancel: &Cancel) -> Decision {
    let mut decision = Decision::default();
    let answers = join_all(installs.iter().map(|install| judge(reviewer, install, cancel))).await;
    for (install, answers) in installs.iter().zip(answers) {
        if answers.iter().any(|answer| answer.status() == Status::Cancelled) {
            decision.unfinished.push(install.line());
        }
        for answer in answers {
            match answer.status() {
                Status::Cancelled => {}
                status if status.is_pass() => decision.passed.push(answer),
                _ => decision.blocked.push(answer),
            }
        }
    }
    decision
}

async fn judge(reviewer: &Reviewer, install: &Install, cancel: &Cancel) -> Vec<Answer> {
    let refusal = |problem: Problem| {
        let command = if install.words.is_empty() { "the command".into() } else { install.words.join(" ") };
        vec![Answer::new(&command[..command.floor_char_boundary(MAX_ECHOED_BYTES)], &problem.into())]
    };
    let Needs { ecosystem, registries, subjects } = match &install.needs {
        Ok(needs) => needs,
        Err(problem) => return refusal(*problem),
    };
    if !registries.is_empty() {
        match Registries::new(reviewer, cancel).include(*ecosystem, registries).await {
            Ok(true) => {}
            Ok(false) => return refusal(Problem::OtherRegistry),
            Err(problem) => return refusal(problem),
        }
    }
    let answer = async |(asked, subject): &(String, Subject)| {
        let mut outcome = reviewer.review(subject, cancel).await;
        // The review then took its packages from another place than the install would.
        if outcome.status.is_pass() && outcome.has_gap(Step::Packages, GapReason::UnknownSource) {
            outcome = Outcome { status: Status::Incomplete, problem: Some(Problem::OtherRegistry), ..outcome };
        }
        Answer::new(asked, &outcome)
    };
    join_all(subjects.iter().map(answer)).await
}

impl Install {
    /// The command by itself, for a shell in any folder.
    pub fn line(&self) -> String {
        let command = quoted(self.words.iter().map(String::as_str));
        match self.folder.as_deref().filter(|folder| folder.is_dir()) {
            Some(folder) => format!("{} && {command}", quoted(["cd", &folder.to_string_lossy()])),
            None => command,
        }
    }
}

/// Words as a shell line.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}
