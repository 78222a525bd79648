//! The options of a review that do not depend on its target. `review`, `fleet`, `mcp` and `hook` share them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::BoolishValueParser;

use super::approve;
use crate::common::domain::{Backend, Ecosystem, Error, FailOn, Selection, Step};
use crate::host::agent::{Reviewer, Terms};
use crate::host::review::Request;

#[derive(Clone, clap::Args)]
pub struct Part {
    /// Review only this folder or glob, from the target's top; may be repeated
    #[arg(long, env = "FUMEHOOD_PATH", value_name = "GLOB")]
    pub(super) path: Vec<String>,

    /// Leave this folder or glob out; may be repeated
    #[arg(long, env = "FUMEHOOD_EXCLUDE", value_name = "GLOB")]
    pub(super) exclude: Vec<String>,
}

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The most units to run at once, within the machine's memory [default: one for each core, up to 4]
    #[arg(long, env = "FUMEHOOD_JOBS", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,

    /// The kind of cell: microvm, container, namespace, kubernetes, or auto for the strongest on this machine
    #[arg(long, env = "FUMEHOOD_BACKEND", default_value_t)]
    backend: Backend,

    /// An image from `fumehood image build`, or for containers any Linux image [default: default]
    #[arg(long, env = "FUMEHOOD_IMAGE", value_name = "NAME")]
    image: Option<String>,

    /// The lowest level that gives exit code 1: error, warning, note or never [default: error]
    #[arg(long, env = "FUMEHOOD_FAIL_ON", value_name = "LEVEL")]
    fail_on: Option<FailOn>,

    /// Further steps whose gaps give exit code 3: build, tests, probes, model, submodules, files, languages,
    /// packages, advisories, releases, source, base, scanners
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

    /// The registry for cargo, npm, pypi, go, maven, gem or composer; may be repeated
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

    /// Read and probe every package again, even if an earlier review has done so with the same files
    #[arg(long, env = "FUMEHOOD_FRESH", value_parser = BoolishValueParser::new())]
    fresh: bool,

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
}

/// The options of the commands that review on an agent's behalf.
#[derive(Clone, clap::Args)]
pub struct AgentOptions {
    /// Where the reports go, each in a numbered folder [default: new folders under $XDG_STATE_HOME/fumehood]
    #[arg(long, env = "FUMEHOOD_OUT", value_name = "DIR")]
    out: Option<PathBuf>,

    /// The most reviews to run at once, within the machine's memory
    #[arg(long, env = "FUMEHOOD_REVIEWS", value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    reviews: u16,

    #[command(flatten)]
    part: Part,

    #[command(flatten)]
    options: Options,
}

impl Part {
    pub fn narrow(&self, request: Request) -> Request {
        let request = self.path.iter().fold(request, Request::path);
        self.exclude.iter().fold(request, Request::exclude)
    }

    pub fn flags(&self) -> Vec<String> {
        let paths = self.path.iter().map(|glob| format!("--path={glob}"));
        paths.chain(self.exclude.iter().map(|glob| format!("--exclude={glob}"))).collect()
    }
}

impl Options {
    pub fn request(&self, target: String) -> Result<Request, Error> {
        let options = self.clone();
        let mut request = Request::new(target).hands(super::own_binary()?).backend(options.backend);
        request = request.require(options.require).registries_only(options.registries_only);
        request = request.static_only(options.static_only).probes(!options.no_probes).fresh(options.fresh);
        request = request.private(options.private).public_only(options.public_only);
        request = options.approvals.path().into_iter().fold(request, Request::approvals);
        request = options.by.into_iter().fold(request, Request::by);
        request = options.model.into_iter().fold(request, Request::model);
        request = options.model_url.into_iter().fold(request, Request::model_url);
        request = options.advisories.into_iter().fold(request, Request::advisories);
        request = options.image.into_iter().fold(request, Request::image);
        request = options.fail_on.into_iter().fold(request, Request::fail_on);
        request = options.policy.into_iter().fold(request, Request::policy);
        if let Some(jobs) = options.jobs {
            request = request.jobs(jobs.into());
        }
        if let Some(seconds) = options.timeout {
            request = request.timeout(Duration::from_secs(seconds.into()));
        }
        // clap would quote a bad value, and this one may hold a password.
        for entry in &options.registry {
            let usage = |why: String| Error::usage(format!("--registry takes ECOSYSTEM=URL: {why}"));
            let (ecosystem, url) = entry.split_once('=').ok_or_else(|| usage("there is no `=`".into()))?;
            request = request.registry(ecosystem.parse::<Ecosystem>().map_err(|why| usage(why.to_string()))?, url);
        }
        Ok(request)
    }

    /// Those that can change a verdict, as flags that mean the same in any folder.
    pub fn flags(&self) -> Vec<String> {
        let Self {
            jobs: _,
            by: _,
            backend,
            image,
            fail_on,
            require,
            timeout,
            policy,
            approvals,
            private,
            public_only,
            registry,
            advisories,
            static_only,
            no_probes,
            fresh,
            model,
            model_url,
            registries_only,
        } = self;
        let in_any_folder = |source: &String| {
            if source != "off" && !source.contains("://") { absolute(source.as_ref()) } else { source.clone() }
        };
        let mut flags = vec![format!("--backend={backend}")];
        flags.extend(image.iter().map(|image| format!("--image={image}")));
        flags.extend(fail_on.iter().map(|level| format!("--fail-on={level}")));
        flags.extend(require.iter().map(|step| format!("--require={step}")));
        flags.extend(timeout.iter().map(|seconds| format!("--timeout={seconds}")));
        flags.extend(policy.iter().map(|file| format!("--policy={}", absolute(file))));
        flags.extend(approvals.approvals.iter().map(|file| format!("--approvals={}", absolute(file))));
        flags.extend(registry.iter().map(|entry| format!("--registry={entry}")));
        flags.extend(advisories.iter().map(|source| format!("--advisories={}", in_any_folder(source))));
        flags.extend(model.iter().map(|name| format!("--model={name}")));
        flags.extend(model_url.iter().map(|url| format!("--model-url={url}")));
        let switches = [
            ("--private", private),
            ("--public-only", public_only),
            ("--static-only", static_only),
            ("--no-probes", no_probes),
            ("--fresh", fresh),
            ("--registries-only", registries_only),
        ];
        flags.extend(switches.iter().filter(|(_, is_on)| **is_on).map(|(flag, _)| flag.to_string()));
        flags
    }
}

impl AgentOptions {
    /// Those that can change a verdict. Another process that is given them shares this one's remembered verdicts.
    pub fn flags(&self) -> Vec<String> {
        [self.options.flags(), self.part.flags()].concat()
    }

    pub fn reviewer(&self) -> Result<Reviewer, Error> {
        let options = self.options.clone();
        Reviewer::new(Terms {
            request: Box::new(move |target| options.request(target)),
            flags: self.flags(),
            approvals: self.options.approvals.path(),
            selection: Selection { paths: self.part.path.clone(), excluded: self.part.exclude.clone() },
            out: self.out.as_deref().map(|folder| absolute(folder).into()),
            at_once: self.reviews.into(),
        })
    }
}

fn absolute(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).to_string_lossy().into_owned()
}
