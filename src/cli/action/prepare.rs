//! The Action's first step.

use std::path::PathBuf;

use crate::cell::toolchain::Search;
use crate::cli::publish::Server;
use crate::cli::{block_on, image, print, tell};
use crate::domain::{Backend, Error};
use crate::github::job::Job;
use crate::github::{event, runner, variable};
use crate::policy::Policy;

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

    #[command(flatten)]
    server: Server,
}

pub fn run(Arguments { policy_path, report, backend, server }: Arguments) -> Result<u8, Error> {
    let made = tempfile::Builder::new().prefix("fumehood-").tempdir_in(event::required("RUNNER_TEMP")?);
    let folder = made.map_err(|error| Error::Setup(format!("cannot make a folder in RUNNER_TEMP: {error}")))?.keep();
    let has_target = variable("FUMEHOOD_TARGET").is_some();
    let planned =
        block_on(async { Job::plan(&server.connect().await?, &folder, policy_path.as_deref(), has_target).await });
    let mut job = match planned?? {
        Ok(job) => job,
        Err(why) => {
            print(&runner::notice(&format!("Nothing to review: {why}.")));
            return runner::set_outputs(&[("verdict", "skipped".into())]).map(|()| 0);
        }
    };
    if let Some(earlier) = &report {
        job.out =
            std::path::absolute(earlier).map_err(|error| Error::Usage(format!("the report's folder: {error}")))?;
    }
    job.save(&folder)?;
    runner::set_outputs(&[
        ("job", folder.display().to_string()),
        ("report", job.out.display().to_string()),
        ("needs-token", (job.own.is_some() && job.repository_is_private).to_string()),
    ])?;
    if report.is_none() && runner::is_hosted() {
        ready_runner(&job, backend)?;
    }
    Ok(0)
}

fn ready_runner(job: &Job, backend: Backend) -> Result<(), Error> {
    let policy = job.policy.as_deref().map_or_else(|| Ok(Policy::default()), Policy::load_public)?;
    let backend = policy.cells.min_boundary.filter(|_| backend == Backend::Auto).unwrap_or(backend);
    #[cfg(target_os = "linux")]
    block_on(crate::cell::host::prepare(backend == Backend::Microvm, &Search::new(None), &tell))??;
    let has_image = policy.cells.shape.image.is_some() || variable("FUMEHOOD_IMAGE").is_some();
    match backend {
        Backend::Container | Backend::Microvm if !has_image => image::ensure_default(backend == Backend::Microvm),
        _ => Ok(()),
    }
}
