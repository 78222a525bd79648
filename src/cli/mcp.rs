//! `fumehood mcp`

use std::path::PathBuf;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::options::AgentOptions;
use crate::common::domain::Error;
use crate::host::agent::mcp::{Roots, serve};
use crate::host::review::{Cancel, runtime};

const EXAMPLES: &str = "\
Examples:
  fumehood mcp --root ~/src --policy policy.toml
  claude mcp add --transport stdio fumehood -- fumehood mcp";

/// Serve reviews to a coding agent, as an MCP server on standard input and output
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A folder whose contents the agent may have reviewed; may be repeated [default: the working folder, unless it
    /// holds your home]
    #[arg(long, env = "FUMEHOOD_ROOT", value_name = "DIR", value_delimiter = ':')]
    root: Vec<PathBuf>,

    #[command(flatten)]
    options: AgentOptions,
}

pub fn run(Arguments { root, options }: Arguments) -> Result<u8, Error> {
    let (roots, reviewer, stop) = (Roots::new(&root)?, options.reviewer()?, Cancel::new());
    let stopped = stop.clone();
    super::on_signal(&[SIGINT, SIGTERM, SIGHUP], move || stopped.cancel())?;
    let runtime = runtime()?;
    let served = runtime.block_on(serve(reviewer, roots, stop));
    // After a signal, a thread still waits for standard input.
    runtime.shutdown_background();
    served.map(|()| 0)
}
