//! `fumehood cache`

use super::print;
use crate::common::domain::{Error, Limits, MIB, counted, printable};
use crate::host::gateway::{Cache, Kept};

const EXAMPLES: &str = "\
Examples:
  fumehood cache
  fumehood cache prune --keep-mib 500";

/// Show the cache of downloaded packages and earlier results, or prune it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Remove the files that were used longest ago
    Prune {
        /// How much may stay
        #[arg(long, env = "FUMEHOOD_KEEP_MIB", value_name = "MIB", default_value_t = 0)]
        keep_mib: u32,
    },
}

pub fn run(Arguments { action }: Arguments) -> Result<u8, Error> {
    let folder = Cache::usual()
        .ok_or_else(|| Error::setup("there is no cache, since neither XDG_CACHE_HOME nor HOME is set".into()))?;
    let name = printable(&folder.to_string_lossy());
    let failed = |error| Error::setup(format!("cannot use the cache in {name}: {error}"));
    if let Some(Action::Prune { keep_mib }) = action {
        print(&format!("Removed {}.\n", amount(&Cache::prune(&folder, u64::from(keep_mib) * MIB).map_err(failed)?)));
    }
    let (kept, cap) = (Cache::list(&folder).map_err(failed)?, Limits::default().cache_mib);
    print(&format!(
        "{name} holds {}.\nEach review prunes it to the policy's limits.cache-mib, by default {cap}.\n",
        amount(&kept)
    ));
    Ok(0)
}

fn amount(files: &[Kept]) -> String {
    let tenths = (10 * files.iter().map(|it| it.bytes).sum::<u64>()).div_ceil(MIB);
    format!("{}, {}.{} MiB", counted(files.len(), "file"), tenths / 10, tenths % 10)
}
