//! Gives a decoy to functions that take a wallet's key, since some thieves steal only what they are passed.
//!
//! A wallet's key never has to leave the machine. Many services call their API key a private key too, and a seed or a
//! mnemonic is many things, so those names count only beside a word about wallets or keys.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::common::domain::DecoyKind;
use crate::common::rules::decoys::{
    Shape, {self},
};
use crate::hands::files;

/// This matches a function's full name, a blank and a parameter's name. Both patterns take lower case.
static TAKES_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let wallet = "wallet|keypair|solana|ethereum|ethers|web3|bitcoin";
    let alternatives = [
        r" \w*(seed|recovery|secret)_?phrase\w*$".to_owned(),
        format!(r"({wallet}).* _?(priv(ate)?_?key(_?hex)?|wif)$"),
        format!(r"({wallet}|bip.?3[29]|mnemonic|seed|key|account|derive|restore|recover).* \w*mnemonic\w*$"),
        format!(r"({wallet}).*(seed|key|derive|restore|recover)\w* _?seed$"),
    ];
    pattern(&alternatives.join("|"))
});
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
    !SENDS.is_match(&function) && TAKES_KEY.is_match(&format!("{function} {parameter}"))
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
        "takes": TAKES_KEY.as_str(),
        "sends": SENDS.as_str(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_other_meanings_needs_a_word_about_keys() {
        let keys = [("kit load", "seedPhrase"), ("kit Wallet.fromSeed", "seed"), ("bip39 check", "mnemonic")];
        assert!(keys.iter().all(|(function, parameter)| takes_key(function, parameter)));
        let others = [("stats getSeries", "mnemonic"), ("wallet-icons avatar", "seed"), ("pay charge", "privateKey")];
        assert!(!others.iter().any(|(function, parameter)| takes_key(function, parameter)));
    }
}
