//! `fumehood fleet`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use tracing::Level;

use super::options::{Options, Part};
use super::{print, tell};
use crate::common::domain::{Error, counted, printable};
use crate::host::fleet::{self, Event, Fleet, List, Plan, Previous, Shard};
use crate::host::review::Cancel;

const AFTER_HELP: &str = "\
Exit codes:
  0  every target passed
  1  a target failed
  2  the fleet could not start, or the shards could not be merged
  3  none failed, but a target is incomplete or could not be reviewed

After an interruption, the same command goes on where it was.

Examples:
  fumehood fleet vendors.txt --out week-02 --previous week-01
  fumehood fleet sbom.cdx.json --out packages --static-only
  fumehood fleet vendors.txt --out shard-0 --shard 0/2 --backend kubernetes
  fumehood fleet --merge shard-0 shard-1 --out all";

/// The options in which the shards of one fleet may differ. The policy is compared by its digest.
const OF_THE_MACHINE: [&str; 8] = [
    "--backend=",
    "--image=",
    "--timeout=",
    "--policy=",
    "--approvals=",
    "--registry=",
    "--advisories=",
    "--model-url=",
];

/// Review many targets, and write one overview of them
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// A text file with a target and perhaps a revision on each line, or CycloneDX in JSON
    #[arg(required_unless_present = "merge", conflicts_with = "merge")]
    list: Option<PathBuf>,

    /// Where the overview and each target's review go
    #[arg(long, env = "FUMEHOOD_OUT", value_name = "DIR")]
    out: PathBuf,

    /// Say what is new or gone since the fleet in this folder
    #[arg(long, env = "FUMEHOOD_PREVIOUS", value_name = "DIR")]
    previous: Option<PathBuf>,

    /// Review only this share of the list, counted from 0
    #[arg(long, env = "FUMEHOOD_SHARD", value_name = "I/N")]
    shard: Option<Shard>,

    /// Review nothing, and put these shards together
    #[arg(long, env = "FUMEHOOD_MERGE", value_name = "DIR", num_args = 1..)]
    merge: Vec<PathBuf>,

    /// The most reviews to run at once, within the machine's memory [default: two for each core]
    #[arg(long, env = "FUMEHOOD_REVIEWS", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    reviews: Option<u16>,

    #[command(flatten)]
    part: Part,

    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    super::allocator::keep_small();
    let previous = arguments.previous.as_deref().map(Previous::load).transpose()?;
    let fleet = match &arguments.list {
        Some(list) => review_all(list, previous, &arguments)?,
        None => fleet::merge(&arguments.merge, &arguments.out, previous.as_ref())?,
    };
    print(&fleet.render_text());
    tell(&format!("\nOpen {} for the overview.", printable(&arguments.out.join(fleet::PAGE).to_string_lossy())));
    Ok(fleet.verdict().exit_code())
}

fn review_all(list: &Path, previous: Option<Previous>, arguments: &Arguments) -> Result<Fleet, Error> {
    let Arguments { out, shard, reviews, part, options, .. } = arguments;
    let cancel = Cancel::new();
    let cancelled = cancel.clone();
    super::on_signal(&[SIGINT, SIGTERM], move || cancelled.cancel())?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let flags = [options.flags(), part.flags()].concat();
    let plan = Plan {
        list: List::load(list)?,
        shard: *shard,
        out: out.clone(),
        previous,
        request: &|target| Ok(part.narrow(options.request(target)?)),
        standard: flags
            .iter()
            .filter(|flag| !OF_THE_MACHINE.iter().any(|name| flag.starts_with(name)))
            .cloned()
            .collect(),
        flags,
        at_once: reviews.map_or(2 * cores, usize::from),
        cancel,
    };

    // A bar draws only on a terminal, and would tangle with a log. A line for each target is printed in any case.
    let is_drawn = io::stderr().is_terminal() && tracing::enabled!(Level::WARN) && !tracing::enabled!(Level::INFO);
    let screen = if is_drawn { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
    let style =
        ProgressStyle::with_template("{spinner} {bar:30} {pos} of {len} in {elapsed}").expect("a valid template");
    let bar = ProgressBar::with_draw_target(Some(0), screen).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(200));
    let fleet = fleet::run(&plan, &|event| {
        let line = match event {
            Event::Began { targets, done, started } => {
                bar.set_length(targets as u64);
                bar.set_position(done as u64);
                match done {
                    0 => format!("Reviewing {}", counted(targets, "target")),
                    _ => format!(
                        "Going on with the fleet of {started}: {done} of {} are done",
                        counted(targets, "target")
                    ),
                }
            }
            Event::Reviewed(row) => {
                bar.inc(1);
                format!("[{}/{}] {}: {}", bar.position(), bar.length().unwrap_or(0), row.label, row.title())
            }
        };
        bar.suspend(|| tell(&line));
    });
    bar.finish_and_clear();
    fleet
}
