//! Random secrets in the formats that real ones have, so that a thief's own checks accept them.

use data_encoding::BASE64;
use rand::seq::IndexedRandom;
use ring::signature::{Ed25519KeyPair, KeyPair};

use crate::common::rules::decoys::{Secret, Shape};

const BASE62: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

pub struct Generated {
    pub text: String,
    pub mark: Mark,
}

/// The random part of a secret. Any `window` bytes of it are too unlikely to occur by chance.
pub struct Mark {
    pub text: String,
    pub window: usize,
}

pub fn generate(Secret { prefix, shape, length }: &Secret) -> Generated {
    let (random, window) = match shape {
        Shape::Alphanumeric | Shape::Checksummed => (drawn(BASE62, *length), 12),
        Shape::Hex => (drawn(b"0123456789abcdef", *length), 16),
        Shape::ByteList => (bytes(*length).iter().map(u8::to_string).collect::<Vec<_>>().join(","), 32),
        Shape::SshRsa => return rsa_key(),
        Shape::SshEd25519 => return ed25519_key(),
    };
    let checksum = if matches!(shape, Shape::Checksummed) { checksum(&random) } else { String::new() };
    Generated { text: format!("{prefix}{random}{checksum}"), mark: Mark { text: random, window } }
}

/// The public half of a credential, such as a key's id.
pub fn identifier() -> String {
    drawn(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16)
}

fn drawn(alphabet: &[u8], length: usize) -> String {
    (0..length).filter_map(|_| alphabet.choose(&mut rand::rng()).copied().map(char::from)).collect()
}

fn bytes(length: usize) -> Vec<u8> {
    rand::random_iter().take(length).collect()
}

fn checksum(text: &str) -> String {
    let mut crc = flate2::Crc::new();
    crc.update(text.as_bytes());
    (0..6).rev().map(|place| char::from(BASE62[(crc.sum() / 62u32.pow(place) % 62) as usize])).collect()
}

fn ed25519_key() -> Generated {
    let seed = bytes(32);
    let public = Ed25519KeyPair::from_seed_unchecked(&seed)
        .map_or_else(|_| bytes(32), |pair| pair.public_key().as_ref().to_vec());
    openssh(&[b"ssh-ed25519", &public], &[b"ssh-ed25519", &public, &[&seed[..], &public].concat()], &[&seed])
}

/// Well-formed, but its numbers are not primes: finding those would take longer than a whole cell.
fn rsa_key() -> Generated {
    let number = |length: usize| [&[0, 0xc5][..], &bytes(length - 2), &[1]].concat();
    let (modulus, exponent, secret) = (number(256), [1, 0, 1], number(256));
    let private: [&[u8]; 7] = [b"ssh-rsa", &modulus, &exponent, &secret, &number(128), &number(128), &number(128)];
    // The modulus comes first in the file, so a thief who sends only the start is seen as well.
    openssh(&[b"ssh-rsa", &exponent, &modulus], &private, &[&modulus[2..], &secret[2..]])
}

/// A private key file. `unique` are runs of bytes in it that no other file has.
fn openssh(public: &[&[u8]], private: &[&[u8]], unique: &[&[u8]]) -> Generated {
    let fields = |fields: &[&[u8]]| -> Vec<u8> {
        fields
            .iter()
            .flat_map(|field| [&u32::try_from(field.len()).unwrap_or(0).to_be_bytes()[..], field].concat())
            .collect()
    };
    let mut section = [bytes(4).repeat(2), fields(private), fields(&[b""])].concat();
    section.extend((1..8).take(section.len().next_multiple_of(8) - section.len()));
    let head = [&b"openssh-key-v1\0"[..], &fields(&[b"none", b"none", b""]), &1u32.to_be_bytes()].concat();
    let blob = [head, fields(&[&fields(public), &section])].concat();

    let as_in_file = |run: &&[u8]| {
        let start = blob.windows(run.len()).position(|window| window == *run).unwrap_or(0).next_multiple_of(3);
        BASE64.encode(&blob[start..start + (run.len() - 2) / 3 * 3])
    };
    let mark = Mark { text: unique.iter().map(as_in_file).collect(), window: 12 };
    let encoded = BASE64.encode(&blob);
    let lines: Vec<_> = encoded.as_bytes().chunks(70).map(String::from_utf8_lossy).collect();
    let fence = |word| format!("-----{word} OPENSSH PRIVATE KEY-----");
    Generated { text: format!("{}\n{}\n{}\n", fence("BEGIN"), lines.join("\n"), fence("END")), mark }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::rules::decoys;

    #[test]
    fn every_secret_is_new_and_holds_its_mark() {
        for (_, decoy) in decoys::all() {
            let (one, other) = (generate(&decoy.secret), generate(&decoy.secret));
            assert!(one.text.replace('\n', "").contains(&one.mark.text[..2 * one.mark.window]), "{}", decoy.name);
            let shared = |window: &[u8]| other.text.contains(str::from_utf8(window).unwrap());
            assert!(!one.mark.text.as_bytes().windows(one.mark.window).any(shared));
        }
    }

    #[test]
    fn the_checksum_is_crc32_in_base_62() {
        // CRC-32's check value, 0xcbf43926.
        assert_eq!(checksum("123456789"), "3jZRME");
    }
}
