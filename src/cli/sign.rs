//! `fumehood sign`

use std::path::PathBuf;

use crate::common::domain::{Error, printable};
use crate::host::attestation::{self, PrivateKey};

const AFTER_HELP: &str = "\
Examples:
  openssl genpkey -algorithm ed25519 -out key.pem && openssl pkey -in key.pem -pubout -out key.pub
  fumehood sign review --key key.pem
  fumehood audit review --key key.pub";

/// Sign a review or a fleet, as an in-toto statement in a Sigstore bundle
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The output folder of a review or of a fleet
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// A private key in PEM, without a password: Ed25519, P-256 or RSA
    #[arg(long, env = "FUMEHOOD_KEY", hide_env_values = true, allow_hyphen_values = true, value_name = "FILE")]
    key: PathBuf,
}

pub fn run(Arguments { folder, key }: Arguments) -> Result<u8, Error> {
    let (bundle, kind) = attestation::sign(&folder, &PrivateKey::load(&key)?)?;
    super::print(&format!("Wrote {}, a statement of the type {kind}.\n", printable(&bundle.to_string_lossy())));
    Ok(0)
}
