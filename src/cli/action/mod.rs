//! `fumehood action`: the steps of `action.yml`. Each is a process of its own, so that only the last has a write token.

mod conclude;
mod prepare;
mod review;

use std::path::PathBuf;

use crate::common::domain::Error;
use crate::host::github::job::Job;

/// The steps of the GitHub Action
#[derive(clap::Subcommand)]
pub enum Step {
    /// Read the event and the base's policy, and make the runner ready for cells
    Prepare(prepare::Arguments),
    /// Review what the event is about
    Review(Box<review::Arguments>),
    /// Publish, write the summary and the outputs, and exit as the review would
    Conclude(conclude::Arguments),
}

#[derive(clap::Args)]
struct Folder {
    /// The folder that `prepare` made
    #[arg(long, env = "FUMEHOOD_JOB", value_name = "DIR")]
    job: PathBuf,
}

pub fn run(step: Step) -> Result<u8, Error> {
    match step {
        Step::Prepare(arguments) => prepare::run(arguments),
        Step::Review(arguments) => review::run(*arguments),
        Step::Conclude(arguments) => conclude::run(&arguments),
    }
}

impl Folder {
    fn load(&self) -> Result<Job, Error> {
        Job::load(&self.job)
    }
}
