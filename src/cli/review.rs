//! `fumehood review`

use std::io::{
    IsTerminal, {self},
};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::BoolishValueParser;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;

use super::approve;
use crate::common::domain::{Backend, Ecosystem, Error, FailOn, Proposal, Report, Step, printable};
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
    /// A folder, a tar or zip archive, a package (pkg:cargo|npm|pypi/NAME[@VERSION]), a git URL, or a pull
    /// request's URL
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

    /// Review only this folder or glob, from the target's top; may be repeated
    #[arg(long, env = "FUMEHOOD_PATH", value_name = "GLOB")]
    pub(super) path: Vec<String>,

    /// Leave this folder or glob out; may be repeated
    #[arg(long, env = "FUMEHOOD_EXCLUDE", value_name = "GLOB")]
    pub(super) exclude: Vec<String>,

    /// The most units to run at once, within the machine's memory [default: one for each core, up to 4]
    #[arg(long, env = "FUMEHOOD_JOBS", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,

    /// The kind of cell: microvm, container, namespace, or auto for the strongest that is ready
    #[arg(long, env = "FUMEHOOD_BACKEND", default_value_t)]
    backend: Backend,

    /// An image from `fumehood image build`, or for containers any Linux image [default: default]
    #[arg(long, env = "FUMEHOOD_IMAGE", value_name = "NAME")]
    image: Option<String>,

    /// Where the reports, the bill of materials and the audit log go [default: a new folder under $XDG_STATE_HOME/fumehood]
    #[arg(long, env = "FUMEHOOD_OUT", value_name = "DIR")]
    out: Option<PathBuf>,

    /// What goes to standard output: text, sarif, markdown, json, html or cyclonedx
    #[arg(long, env = "FUMEHOOD_FORMAT", default_value_t)]
    format: Format,

    /// The lowest level that gives exit code 1: error, warning, note or never [default: error]
    #[arg(long, env = "FUMEHOOD_FAIL_ON", value_name = "LEVEL")]
    fail_on: Option<FailOn>,

    /// Further steps whose gaps give exit code 3: build, tests, probes, model, submodules, files, languages,
    /// packages, advisories, releases, source, base
    #[arg(long, env = "FUMEHOOD_REQUIRE", value_name = "STEP,...", value_delimiter = ',')]
    require: Vec<Step>,

    /// The time for the whole review [default: 1800]
    #[arg(long, env = "FUMEHOOD_TIMEOUT", value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,

    /// The operator's policy, in TOML. None is ever read from the target
    #[arg(long, env = "FUMEHOOD_POLICY", value_name = "FILE")]
    pub(super) policy: Option<PathBuf>,

    #[command(flatten)]
    pub(super) approvals: approve::File,

    /// Who asks for the review, for the audit log [default: your login]
    #[arg(long, env = "FUMEHOOD_BY", value_name = "NAME")]
    pub(super) by: Option<String>,

    /// The target must stay secret, though it needs no credential
    #[arg(long, env = "FUMEHOOD_PRIVATE", value_parser = BoolishValueParser::new())]
    pub(super) private: bool,

    /// Leave out every registry, git remote and download that has a credential, as for a stranger's pull request
    #[arg(long, env = "FUMEHOOD_PUBLIC_ONLY", value_parser = BoolishValueParser::new())]
    pub(super) public_only: bool,

    /// The registry for cargo, npm, pypi or go; may be repeated
    #[arg(
        long,
        env = "FUMEHOOD_REGISTRY",
        hide_env_values = true,
        value_name = "ECOSYSTEM=URL",
        value_delimiter = ','
    )]
    registry: Vec<String>,

    /// A folder in OSV's offline layout, a server with its API, or off [default: OSV, unless --registries-only]
    #[arg(long, env = "FUMEHOOD_ADVISORIES", hide_env_values = true, value_name = "DIR|URL|off")]
    advisories: Option<String>,

    /// Only read the target: run none of it, and fetch no dependency
    #[arg(long, env = "FUMEHOOD_STATIC_ONLY", value_parser = BoolishValueParser::new())]
    static_only: bool,

    /// Stop after the tests: import and call nothing, repeat no hook, and start no auto-run hook
    #[arg(long, env = "FUMEHOOD_NO_PROBES", value_parser = BoolishValueParser::new())]
    no_probes: bool,

    /// A model to plan further probes and read the code, which is sent to it: anthropic:NAME, or openai:NAME for any
    /// compatible server
    #[arg(long, env = "FUMEHOOD_MODEL", value_name = "PROVIDER:NAME")]
    model: Option<String>,

    /// The model's server [default: the provider's own]
    #[arg(long, env = "FUMEHOOD_MODEL_URL", hide_env_values = true, value_name = "URL")]
    model_url: Option<String>,

    /// Contact only the registries and the addresses that you named
    #[arg(long, env = "FUMEHOOD_REGISTRIES_ONLY", value_parser = BoolishValueParser::new())]
    registries_only: bool,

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
    let listening =
        cancel_on_signal(cancel.clone()).map_err(|error| Error::setup(format!("cannot listen for signals: {error}")));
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
    let mut request = Request::new(arguments.target).hands(super::own_binary()?).backend(arguments.backend);
    request = request.require(arguments.require).registries_only(arguments.registries_only);
    request = request.static_only(arguments.static_only).probes(!arguments.no_probes);
    request = request.private(arguments.private).public_only(arguments.public_only);
    request = request.may_lack_secrets(arguments.may_lack_secrets);
    request = arguments.approvals.path().into_iter().fold(request, Request::approvals);
    request = arguments.by.into_iter().fold(request, Request::by);
    request = arguments.model.into_iter().fold(request, Request::model);
    request = arguments.model_url.into_iter().fold(request, Request::model_url);
    request = arguments.base.into_iter().fold(request, Request::base);
    request = arguments.against.into_iter().fold(request, Request::against);
    request = arguments.path.into_iter().fold(request, Request::path);
    request = arguments.exclude.into_iter().fold(request, Request::exclude);
    if let Some(branch) = arguments.branch {
        request = request.for_branch(branch);
    }
    if let Some(jobs) = arguments.jobs {
        request = request.jobs(jobs.into());
    }
    // clap would quote a bad value, and this one may hold a password.
    for entry in &arguments.registry {
        let usage = |why: String| Error::usage(format!("--registry takes ECOSYSTEM=URL: {why}"));
        let (ecosystem, url) = entry.split_once('=').ok_or_else(|| usage("there is no `=`".into()))?;
        request = request.registry(ecosystem.parse::<Ecosystem>().map_err(|why| usage(why.to_string()))?, url);
    }
    if let Some(revision) = arguments.rev {
        request = request.revision(revision);
    }
    if let Some(source) = arguments.advisories {
        request = request.advisories(source);
    }
    if let Some(image) = arguments.image {
        request = request.image(image);
    }
    if let Some(fail_on) = arguments.fail_on {
        request = request.fail_on(fail_on);
    }
    if let Some(seconds) = arguments.timeout {
        request = request.timeout(Duration::from_secs(seconds.into()));
    }
    if let Some(policy) = arguments.policy {
        request = request.policy(policy);
    }
    Ok(request)
}

fn cancel_on_signal(cancel: Cancel) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let listen = |kind| runtime.block_on(async { signal(kind) });
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    std::thread::spawn(move || {
        runtime.block_on(async {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        });
        cancel.cancel();
    });
    Ok(())
}
