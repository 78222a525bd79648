//! `fumehood approve`, and the question that other commands put to a person at a terminal.

use std::io::{
    IsTerminal, Write, {self},
};
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::Date;

use super::{print, say};
use crate::common::domain::{Approval, Error, Finding, Proposal, Report, Untrusted, printable, today};
use crate::common::store;
use crate::host::audit::{Entry, login};
use crate::host::policy::Approvals;
use crate::host::review::stored::StoredReview;

const EXAMPLES: &str = "\
Examples:
  fumehood approve 1-8d9eb1db674a40adbddbab84d65ae633 --report review --reason 'It reads its own deploy key'
  fumehood approve DIGEST --reason 'Agreed with the vendor' --until 2030-01-31";

/// Accept one finding for one artifact and commit, or allow one high-risk action
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A finding's id, which is shown to you first; or the digest that came with a preview
    #[arg(value_name = "FINDING|DIGEST")]
    what: String,

    /// Why, for the audit log and the report
    #[arg(long, env = "FUMEHOOD_REASON", value_name = "TEXT")]
    reason: String,

    /// The output folder of the review that has the finding
    #[arg(long, env = "FUMEHOOD_REPORT", value_name = "DIR")]
    report: Option<PathBuf>,

    /// The last day on which it holds, in UTC [default: in 30 days]
    #[arg(long, env = "FUMEHOOD_UNTIL", value_name = "YYYY-MM-DD")]
    until: Option<Date>,

    /// Who approves [default: your login]
    #[arg(long, env = "FUMEHOOD_BY", value_name = "NAME")]
    by: Option<String>,

    #[command(flatten)]
    approvals: File,
}

#[derive(Clone, clap::Args)]
pub struct File {
    /// The file of approvals [default: $XDG_DATA_HOME/fumehood/approvals.toml]
    #[arg(long, env = "FUMEHOOD_APPROVALS", value_name = "FILE")]
    pub approvals: Option<PathBuf>,
}

impl File {
    pub fn path(&self) -> Option<PathBuf> {
        self.approvals
            .clone()
            .or_else(|| Some(store::xdg_folder("XDG_DATA_HOME", ".local/share")?.join("approvals.toml")))
    }
}

pub fn run(Arguments { what, reason, report: folder, until, by, approvals }: Arguments) -> Result<u8, Error> {
    let usage = |why: &str| Error::usage(why.into());
    let (what, given, by) = (what.trim().to_ascii_lowercase(), now(), by.unwrap_or_else(login));
    let file = approvals.path().ok_or_else(|| usage("there is no home folder; name a file with --approvals"))?;
    let until = until.unwrap_or_else(|| Approval::usual_end(given));
    if reason.trim().is_empty() || by.trim().is_empty() {
        return Err(usage("--reason and --by cannot be empty"));
    } else if until < today() {
        return Err(usage("--until names a day that has passed"));
    } else if !Proposal::is_digest(&what) && !Finding::is_id(&what) {
        return Err(usage("give a finding's id from a report, or the digest that came with a preview"));
    }
    let (review, audit) = folder.as_deref().map(StoredReview::resume).transpose()?.unzip();
    let report = review.map(|review| review.report);
    let digest = match &report {
        _ if Proposal::is_digest(&what) => what,
        Some(report) => confirmed(&proposals(report, &what, until)?)?,
        None => return Err(usage("name the review that has the finding, with --report DIR")),
    };
    let accepted = report.as_ref().and_then(|report| {
        report.findings.iter().find(|it| it.acceptance(report.target.commit.as_ref()).as_ref() == Some(&digest))
    });
    if report.is_some() && accepted.is_none() {
        return Err(usage(
            "this digest accepts none of the report's findings; give a finding's id, to be shown the one that does",
        ));
    }
    let (by, reason) = (Untrusted::new(by.trim()), Untrusted::new(reason.trim()));
    let approval = Approval { digest, finding: accepted.map(|it| it.id.clone()), by, reason, until, given };
    Approvals::save(&file, &approval)?;
    if let Some(audit) = &audit {
        audit.record(Entry::Approval { action: "approve", approval: &approval });
        audit.head().map_err(|error| Error::setup(format!("the approval is saved, but not logged: {error}")))?;
    }
    print(&format!("Approved until {until}, in {}\n", printable(&file.to_string_lossy())));
    Ok(0)
}

/// Puts an action to the person at the terminal, if there is one. Their word holds for this once.
pub fn ask(proposal: &Proposal) -> Option<Approval> {
    let (by, reason) = (Untrusted::new(login()), Untrusted::new("approved at the terminal"));
    let approval =
        || Approval { digest: proposal.digest.clone(), finding: None, by, reason, until: today(), given: now() };
    (has_terminal() && agrees(proposal)).then(approval)
}

/// One for each artifact that has the finding, as two versions of a package may.
fn proposals(report: &Report, id: &str, until: Date) -> Result<Vec<Proposal>, Error> {
    let commit = report.target.commit.as_ref();
    let place = commit.map_or(String::new(), |commit| format!(" and commit {commit}"));
    let proposal = |finding: &Finding| {
        let preview =
            format!("Accept this finding for this artifact{place}, until {until}:\n{}", report.render_finding(finding));
        Some(Proposal { digest: finding.acceptance(commit)?, preview })
    };
    let named = || report.findings.iter().filter(|finding| finding.id == id);
    let all: Vec<Proposal> = named().filter(|finding| finding.counts()).filter_map(proposal).collect();
    let why = match named().count() {
        _ if !all.is_empty() => return Ok(all),
        0 => "the report has no finding with this id",
        _ if named().any(Finding::counts) => "this finding has no artifact that an approval could be bound to",
        _ => "this finding does not count: it is waived already, or the base has it too",
    };
    Err(Error::usage(why.into()))
}

fn confirmed(proposals: &[Proposal]) -> Result<String, Error> {
    if has_terminal() {
        let chosen = proposals.iter().find(|proposal| agrees(proposal));
        return chosen.map(|it| it.digest.clone()).ok_or_else(|| Error::usage("nothing was approved".into()));
    }
    let command = |Proposal { digest, preview }: &Proposal| {
        format!("\n\n{preview}\n\nTo accept it, run:\n\n  fumehood approve {digest} --report DIR --reason TEXT")
    };
    Err(Error::unapproved(format!(
        "there is no terminal to ask at.{}",
        proposals.iter().map(command).collect::<String>()
    )))
}

fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

fn agrees(proposal: &Proposal) -> bool {
    say(&format!("\n{}\n", proposal.preview));
    let (_, mut answer) = (write!(io::stderr(), "Type yes to approve: "), String::new());
    io::stdin().read_line(&mut answer).is_ok() && answer.trim().eq_ignore_ascii_case("yes")
}

fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
