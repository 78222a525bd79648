//! Gives a decoy to functions that take a wallet's key, since some thieves steal only what they are passed.
//!
//! A wallet's key never has to leave the machine. Many services call their API key a private key too, so that name
//! counts only beside a word about wallets.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::common::domain::DecoyKind;
use crate::common::rules::decoys::{
    Shape, {self},
};
use crate::hands::files;

/// All of these match names in lower case.
static PHRASE: LazyLock<Regex> = LazyLock::new(|| pattern("mnemonic|(seed|recovery|secret)_?phrase"));
static KEY: LazyLock<Regex> = LazyLock::new(|| pattern("^_?(priv(ate)?_?key(_?hex)?|seed|wif)$"));
static WALLET: LazyLock<Regex> = LazyLock::new(|| pattern("wallet|keypair|solana|ethereum|ethers|web3|bitcoin"));
/// A function with such a name says that it hands its arguments to a service.
static SENDS: LazyLock<Regex> = LazyLock::new(|| pattern("import|upload|register|submit|post|backup|api|client"));
static HEX_KEY: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9a-f]{64}"));
const MAX_FILE_BYTES: u64 = 4096;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// `function` is a function's name, with those of its package and its type.
pub fn takes_key(function: &str, parameter: &str) -> bool {
    let (function, parameter) = (function.to_lowercase(), parameter.to_lowercase());
    !SENDS.is_match(&function)
        && (PHRASE.is_match(&parameter) || (KEY.is_match(&parameter) && WALLET.is_match(&function)))
}

/// The secret of a wallet's decoy that has the shape of a private key, unless code has destroyed it.
pub(super) fn key(home: &Path) -> Option<String> {
    let (_, decoy) =
        decoys::all().find(|(_, decoy)| decoy.kind == DecoyKind::Wallet && matches!(decoy.secret.shape, Shape::Hex))?;
    let content = files::head(&home.join(decoy.file.as_ref()?), MAX_FILE_BYTES).ok()?;
    Some(HEX_KEY.find(&String::from_utf8_lossy(&content))?.as_str().to_owned())
}

/// The same rules for the loaders.
pub(super) fn rules(home: &Path) -> Value {
    json!({
        "secret": key(home).unwrap_or_default(),
        "phrase": PHRASE.as_str(),
        "key": KEY.as_str(),
        "wallet": WALLET.as_str(),
        "sends": SENDS.as_str(),
    })
}
