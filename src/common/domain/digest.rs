//! Hashes: checksums of downloads, finding identities and the audit chain.

use data_encoding::{BASE64, HEXLOWER, HEXLOWER_PERMISSIVE};
use ring::digest;

/// Ordered from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Algorithm {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

impl Algorithm {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Sha1, Self::Sha256, Self::Sha384, Self::Sha512].into_iter().find(|known| known.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    fn ring(self) -> &'static digest::Algorithm {
        match self {
            Self::Sha1 => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    bytes: Vec<u8>,
}

impl Checksum {
    pub fn from_hex(algorithm: Algorithm, hex: &str) -> Option<Self> {
        Self::new(algorithm, HEXLOWER_PERMISSIVE.decode(hex.as_bytes()).ok()?)
    }

    /// The strongest hash of a subresource-integrity string. Two hashes of that strength would
    /// admit two different files, so they pin nothing.
    pub fn from_integrity(integrity: &str) -> Option<Self> {
        let parse = |entry: &str| {
            let (name, value) = entry.split_once('-')?;
            Self::new(Algorithm::named(name)?, BASE64.decode(value.as_bytes()).ok()?)
        };
        let mut hashes = integrity.split_whitespace().map(parse).collect::<Option<Vec<_>>>()?;
        hashes.sort_by_key(|hash| hash.algorithm);
        let strongest = hashes.pop()?;
        hashes.iter().all(|other| other.algorithm != strongest.algorithm || *other == strongest).then_some(strongest)
    }

    /// Reads `algorithm:hex`.
    pub fn from_labelled(text: &str) -> Option<Self> {
        text.split_once(':').and_then(|(algorithm, hex)| Self::from_hex(Algorithm::named(algorithm)?, hex))
    }

    pub fn labelled(&self) -> String {
        format!("{}:{}", self.algorithm.name(), self.hex())
    }

    fn new(algorithm: Algorithm, bytes: Vec<u8>) -> Option<Self> {
        (bytes.len() == algorithm.ring().output_len()).then_some(Self { algorithm, bytes })
    }

    pub fn hex(&self) -> String {
        HEXLOWER.encode(&self.bytes)
    }
}

pub struct Hasher(Algorithm, digest::Context);

impl Hasher {
    pub fn new(algorithm: Algorithm) -> Self {
        Self(algorithm, digest::Context::new(algorithm.ring()))
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.1.update(bytes);
    }

    pub fn finish(self) -> Checksum {
        Checksum { algorithm: self.0, bytes: self.1.finish().as_ref().to_vec() }
    }
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    HEXLOWER.encode(digest::digest(&digest::SHA256, bytes).as_ref())
}

/// One digest for several things, whatever their order. That of a single one is its own.
pub fn joint_digest<'a>(digests: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let all = Vec::from_iter(std::collections::BTreeSet::from_iter(digests));
    match all[..] {
        [] => None,
        [only] if let Some(checksum) = Checksum::from_labelled(only) => Some(checksum.labelled()),
        _ => Some(format!("sha256:{}", sha256_hex(all.join("\n").as_bytes()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integrity_takes_the_strongest_hash_and_refuses_a_choice() {
        let sri = |name: &str, byte: u8, length| format!("{name}-{}", BASE64.encode(&vec![byte; length]));
        let mixed = format!("{} {}", sri("sha512", 1, 64), sri("sha1", 2, 20));
        assert_eq!(Checksum::from_integrity(&mixed).unwrap().hex(), "01".repeat(64));
        assert_eq!(Checksum::from_integrity(&format!("{} {}", sri("sha512", 1, 64), sri("sha512", 2, 64))), None);
        assert_eq!(Checksum::from_integrity(&sri("sha512", 1, 8)), None);
        assert_eq!(Checksum::from_integrity(""), None);
    }
}
