//! Comments that accept a finding. Nothing is remembered between runs, so each run judges them all again.

use std::collections::HashMap;

use jiff::civil::Date;

use super::comment::{
    Comment, {self},
};
use super::place::{Pull, User, can_write};
use super::{Api, Problem};
use crate::common::domain::{ACCEPT, Approval, CommitId, Finding, Proposal, Report, Untrusted, is_made_of};

const MAX_DECLINED: usize = 10;
const FORM: &str = "it is not in the form `/fumehood accept FINDING DIGEST [until YYYY-MM-DD] REASON`";

#[derive(Default)]
pub struct Accepted {
    pub approvals: Vec<Approval>,
    /// For the latest comments that had no effect: the finding, if they name one, and a sentence that says why.
    pub declined: Vec<(Option<String>, String)>,
}

struct Command<'a> {
    finding: String,
    digest: String,
    until: Option<Date>,
    reason: &'a str,
}

/// A command in a quotation, or further down, is only talked about.
pub fn is_command(body: &str) -> bool {
    body.strip_prefix(ACCEPT).is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
}

/// `commit` is the one that the comments must be for. In a merge queue, the report is of another.
pub async fn read(api: &Api, pull: &Pull, commit: Option<&CommitId>, report: &Report) -> Result<Accepted, Problem> {
    let (mut accepted, mut writers) = (Accepted::default(), HashMap::new());
    for comment in comment::all(api, pull.number).await? {
        let Some(user) = comment.user.as_ref().filter(|user| user.kind == "User") else { continue };
        for line in comment.body.lines().take_while(|line| is_command(line)) {
            let command = parse(line);
            let finding = command.as_ref().ok().map(|command| command.finding.clone());
            let mut approval = command.and_then(|command| judged(command, &comment, user, pull, commit, report));
            // Last, so that a stranger's comments cost few requests.
            if approval.is_ok() && !writers.contains_key(&user.id) {
                writers.insert(user.id, can_write(api, user).await?);
            }
            if approval.is_ok() && !writers[&user.id] {
                approval = Err("only someone with write permission can accept a finding");
            }
            match approval {
                Ok(approval) => accepted.approvals.push(approval),
                Err(why) => {
                    let login = if is_made_of(&user.login, "-_") { &user.login } else { "someone" };
                    accepted.declined.push((finding, format!("From `{login}`: {why}.")));
                }
            }
        }
    }
    let is_open = |id: &String| {
        report.findings.iter().any(|finding| finding.id == *id && finding.counts())
            && !accepted.approvals.iter().any(|it| it.finding.as_ref() == Some(id) && !it.has_expired())
    };
    accepted.declined.retain(|(finding, _)| finding.as_ref().is_none_or(is_open));
    accepted.declined.drain(..accepted.declined.len().saturating_sub(MAX_DECLINED));
    Ok(accepted)
}

fn parse(line: &str) -> Result<Command<'_>, &'static str> {
    let word = |text| {
        let text: &str = str::trim_start(text);
        text.split_once(char::is_whitespace).unwrap_or((text, ""))
    };
    let (finding, rest) = word(line.strip_prefix(ACCEPT).ok_or(FORM)?);
    let (digest, rest) = word(rest);
    let (until, reason) = match word(rest) {
        ("until", rest) if word(rest).0.starts_with(|c: char| c.is_ascii_digit()) => {
            (Some(word(rest).0.trim_end_matches([':', ',']).parse().or(Err(FORM))?), word(rest).1.trim())
        }
        _ => (None, rest.trim()),
    };
    if !Finding::is_id(finding) || !Proposal::is_digest(digest) {
        return Err(FORM);
    } else if matches!(reason, "" | "REASON") {
        return Err("it gives no reason");
    }
    Ok(Command { finding: finding.to_ascii_lowercase(), digest: digest.to_ascii_lowercase(), until, reason })
}

fn judged(
    Command { finding, digest, until, reason }: Command,
    comment: &Comment,
    user: &User,
    pull: &Pull,
    commit: Option<&CommitId>,
    report: &Report,
) -> Result<Approval, &'static str> {
    let fits = |it: &&Finding| it.id == finding && it.acceptance(commit).as_ref() == Some(&digest);
    let digest = report.findings.iter().find(fits).and_then(|it| it.acceptance(report.target.commit.as_ref()));
    let digest = digest.ok_or("it is for another commit or artifact")?;
    if pull.user.as_ref().is_some_and(|author| author.id == user.id) {
        return Err("the author of a pull request cannot accept its findings");
    } else if comment.updated_at != comment.created_at {
        // Anyone with write permission, the author too, can edit what another has written.
        return Err("it was edited; write a new comment");
    }
    let (by, reason, given) = (Untrusted::new(&user.login), Untrusted::new(reason), comment.created_at);
    let until = until.unwrap_or_else(|| Approval::usual_end(given));
    Ok(Approval { digest, finding: Some(finding), by, reason, until, given })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_needs_its_finding_its_digest_and_a_reason() {
        let start = format!("{ACCEPT} 1-{} {}", "a".repeat(32), "B".repeat(64));
        let read = |rest: &str| {
            parse(&format!("{start}{rest}")).map(|it| (it.until.map(|day| day.to_string()), it.reason.to_owned()))
        };
        assert_eq!(read("  until 2030-01-31: it is ours "), Ok((Some("2030-01-31".into()), "it is ours".into())));
        assert_eq!(read(" until upstream mends it"), Ok((None, "until upstream mends it".into())));
        assert_eq!(read(" until 2030-02-31 why"), Err(FORM));
        assert_eq!(read("0 why"), Err(FORM));
        assert_eq!(read(" REASON"), Err("it gives no reason"));
        assert!(!is_command(&format!("> {start}")) && !is_command("/fumehood acceptable"));
    }
}
