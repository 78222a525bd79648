//! The Action's first step.

use std::path::{Path, PathBuf};

use crate::cli::publish::Server;
use crate::cli::{block_on, image, print, tell};
use crate::common::domain::{Backend, Error};
use crate::host::cell::toolchain::Search;
use crate::host::github::job::{
    Job, {self},
};
use crate::host::github::{Aim, cache, event, runner, variable};
use crate::host::policy::Policy;

#[derive(clap::Args)]
#[group(id = "prepare")]
pub struct Arguments {
    /// The policy's path in the repository
    #[arg(long, env = "FUMEHOOD_POLICY_PATH", value_name = "PATH")]
    policy_path: Option<String>,

    /// The output folder of an earlier job's review, to publish in place of a new one
    #[arg(long, env = "FUMEHOOD_REPORT", value_name = "DIR")]
    report: Option<PathBuf>,

    /// The kind of cell
    #[arg(long, env = "FUMEHOOD_BACKEND", default_value_t)]
    backend: Backend,

    /// What to do with GitHub's cache
    #[arg(long, env = "FUMEHOOD_CACHE", default_value = "true")]
    cache: cache::Mode,

    #[command(flatten)]
    server: Server,
}

pub fn run(Arguments { policy_path, report, backend, cache, server }: Arguments) -> Result<u8, Error> {
    let made = tempfile::Builder::new().prefix("fumehood-").tempdir_in(event::required("RUNNER_TEMP")?);
    let folder = made.map_err(|error| Error::setup(format!("cannot make a folder in RUNNER_TEMP: {error}")))?.keep();
    let out = std::path::absolute(report.clone().unwrap_or_else(|| folder.join("report")));
    let out = out.map_err(|error| Error::usage(format!("the report's folder: {error}")))?;
    let Some(mut job) = block_on(plan(&server, &folder, out, policy_path.as_deref()))?? else { return Ok(0) };
    // A job that only publishes may hold an App's key, so nothing is restored into it.
    if report.is_some() {
        return Ok(0);
    }
    if runner::is_hosted() {
        ready_runner(&job, backend)?;
    } else if let Err(error) = cache::share_downloads(&folder) {
        print(&runner::notice(&format!("The runner's earlier downloads are not used: {error}.")));
    }
    plan_cache(&mut job, &folder, cache).map(|()| 0)
}

fn plan_cache(job: &mut Job, folder: &Path, mode: cache::Mode) -> Result<(), Error> {
    let mut outputs = vec![("cache-home", cache::home(folder).display().to_string())];
    match cache::Plan::new(mode, job, folder) {
        Ok(plan) => job.cache = plan,
        Err(error) => print(&runner::notice(&format!("The cache is not used: {error}."))),
    }
    if let Some(plan) = &job.cache {
        outputs.extend([
            ("cache-path", plan.transfer.display().to_string()),
            ("cache-key", plan.key.clone()),
            ("cache-fallback-key", plan.fallback_key.clone()),
        ]);
    }
    job.save(folder)?;
    runner::set_outputs(&outputs)
}

async fn plan(server: &Server, folder: &Path, out: PathBuf, policy: Option<&str>) -> Result<Option<Job>, Error> {
    let api = server.connect().await?;
    let mut job = match Job::plan(&api, out, variable("FUMEHOOD_TARGET").is_some()).await? {
        Ok(job) => job,
        Err(why) => {
            print(&runner::notice(&format!("Nothing to review: {why}.")));
            return runner::set_outputs(&[("verdict", "skipped".into())]).map(|()| None);
        }
    };
    // From here on, the last step can say that the commit was not reviewed.
    job.save(folder)?;
    let pull =
        job.own.as_ref().and_then(|own| if let Aim::Pull(number) = own.aim { Some(number.to_string()) } else { None });
    runner::set_outputs(&[
        ("job", folder.display().to_string()),
        ("report", job.out.display().to_string()),
        ("pull-request", pull.unwrap_or_default()),
        ("needs-token", job::needs_token(&job).await?.to_string()),
    ])?;
    job.read_base(&api, folder, policy).await?;
    job.save(folder).map(|()| Some(job))
}

fn ready_runner(job: &Job, backend: Backend) -> Result<(), Error> {
    let policy = job.policy.as_deref().map_or_else(|| Ok(Policy::default()), Policy::load_public)?;
    let backend = if backend == Backend::Auto { policy.cells.min_boundary.unwrap_or(backend) } else { backend };
    #[cfg(target_os = "linux")]
    block_on(crate::host::cell::host::prepare(backend == Backend::Microvm, &Search::new(None), &tell))??;
    let has_image = policy.cells.shape.image.is_some() || variable("FUMEHOOD_IMAGE").is_some();
    match backend {
        Backend::Container | Backend::Microvm if !has_image => image::ensure_default(backend == Backend::Microvm),
        _ => Ok(()),
    }
}
