//! `fumehood review`

use std::io::{
    IsTerminal, {self},
};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use tracing::Level;

use super::approve;
use super::options::{Options, Part};
use crate::common::domain::{Error, Proposal, Report, printable};
use crate::host::report::Format;
use crate::host::review::{Cancel, PAGE, Request, clear_out, default_out, review};

const AFTER_HELP: &str = "\
Exit codes:
  0  the required steps ran, and nothing is at or above --fail-on
  1  findings at or above --fail-on
  2  could not review: usage, target or set-up; or could not write the result
  3  a required step did not happen

Examples:
  fumehood review .
  fumehood review . --path services --exclude services/legacy --jobs 2
  fumehood review . --base origin/main
  fumehood review pkg:npm/esbuild@0.28.2 --against pkg:npm/esbuild@0.28.1
  fumehood review drop.tar.gz --static-only
  fumehood review . --model openai:NAME --model-url http://127.0.0.1:8080
  fumehood review https://git.example.test/vendor/drop.git --rev v2.1.0 --out review";

/// Read, fetch, build, test and probe a project or a package in disposable cells, and report what it does
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// A folder, a tar or zip archive, a package (pkg:cargo|npm|pypi|maven|gem/NAME[@VERSION]), an Action
    /// (pkg:github/OWNER/REPO[@REF]), a git URL, or a pull request's URL
    #[arg(default_value = ".")]
    pub(super) target: String,

    /// The branch, tag or commit to review [default: a folder as it stands, or a remote's HEAD]
    #[arg(long, env = "FUMEHOOD_REV")]
    pub(super) rev: Option<String>,

    /// Count only what is new since the target left this branch, tag or commit
    #[arg(long, env = "FUMEHOOD_BASE", value_name = "REV")]
    pub(super) base: Option<String>,

    /// Count only what is new against another target, such as the previous release
    #[arg(long, env = "FUMEHOOD_AGAINST", hide_env_values = true, value_name = "TARGET")]
    pub(super) against: Option<String>,

    /// Where the reports, the bill of materials and the audit log go [default: a new folder under $XDG_STATE_HOME/fumehood]
    #[arg(long, env = "FUMEHOOD_OUT", value_name = "DIR")]
    out: Option<PathBuf>,

    /// What goes to standard output: text, sarif, markdown, json, html, cyclonedx or gitlab
    #[arg(long, env = "FUMEHOOD_FORMAT", default_value_t)]
    format: Format,

    #[command(flatten)]
    pub(super) part: Part,

    #[command(flatten)]
    pub(super) options: Options,

    /// The branch whose policy the Action reviews under.
    #[arg(skip)]
    pub(super) branch: Option<String>,

    /// The Action runs without the repository's usual secrets.
    #[arg(skip)]
    pub(super) may_lack_secrets: bool,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let format = arguments.format;
    let out = arguments.out.clone().unwrap_or_else(|| default_out(&arguments.target));
    let report = perform(arguments, &out)?;
    let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let text = if format == Format::Text && colour { report.render_coloured() } else { report.render(format) };
    super::print(&text);
    super::tell(&format!(
        "\nOpen {} for the whole report. The SARIF, the bill of materials and the audit log are beside it.",
        printable(&out.join(PAGE).to_string_lossy())
    ));
    Ok(report.verdict.exit_code())
}

pub(super) fn perform(arguments: Arguments, out: &Path) -> Result<Report, Error> {
    let cancel = Cancel::new();
    let cancelled = cancel.clone();
    let listening = super::on_signal(&[SIGINT, SIGTERM], move || cancelled.cancel());
    let request = match listening.and_then(|()| request(arguments)) {
        Ok(request) => request,
        // An earlier report must not survive a bad registry or other setting either.
        Err(error) => return clear_out(out).and(Err(error)),
    };

    // It draws only on a terminal, and would tangle with a log.
    let is_drawn = tracing::enabled!(Level::WARN) && !tracing::enabled!(Level::INFO);
    let screen = move || if is_drawn { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
    let spinner = ProgressBar::with_draw_target(None, screen()).with_style(ProgressStyle::default_spinner());
    spinner.enable_steady_tick(Duration::from_millis(100));
    let (shown, hidden) = (spinner.clone(), spinner.clone());
    let ask = move |proposal: &Proposal| {
        // Suspending it would hold its lock while a cancelled review tries to clear it.
        hidden.set_draw_target(ProgressDrawTarget::hidden());
        approve::ask(proposal).inspect(|_| hidden.set_draw_target(screen()))
    };
    let request = request.out(out).cancelled_by(cancel).on_proposal(ask);
    let report = review(request.on_progress(move |line| shown.set_message(line.to_owned())));
    spinner.finish_and_clear();
    report
}

fn request(arguments: Arguments) -> Result<Request, Error> {
    let mut request = arguments.options.request(arguments.target)?.may_lack_secrets(arguments.may_lack_secrets);
    request = arguments.rev.into_iter().fold(request, Request::revision);
    request = arguments.base.into_iter().fold(request, Request::base);
    request = arguments.against.into_iter().fold(request, Request::against);
    request = arguments.part.narrow(request);
    Ok(arguments.branch.into_iter().fold(request, Request::for_branch))
}
