//! Finds decoy values in bytes: plain, reversed, hex, base32, base64, URL-encoded, compressed, split
//! by dots or line breaks, and nested mixes of these. Any part of a value is enough.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;

use super::secrets::Mark;
use crate::common::domain::DecoyRef;
use crate::hands::parsers::{DeflateDecoder, GzDecoder};

const MAX_LAYERS: u32 = 4;
/// Shorter runs of an alphabet are ordinary words.
const SHORTEST_RUN: usize = 16;
const MAX_INFLATED: u64 = 8 << 20;
const MAX_STREAMS: usize = 256;
/// All layers together may come to this many times the input, and a fixed amount for compression.
const WORK_FACTOR: usize = 24;
const FIXED_WORK: usize = 32 << 20;

/// Each byte's value in an alphabet, and the bits that one stands for.
struct Alphabet([Option<u8>; 256], usize);

static ALPHABETS: LazyLock<[Alphabet; 3]> = LazyLock::new(|| {
    let alphabet = |spellings: [&[u8]; 2], bits| {
        let mut values = [None; 256];
        spellings
            .iter()
            .flat_map(|digits| digits.iter().zip(0..))
            .for_each(|(&digit, value)| values[usize::from(digit)] = Some(value));
        Alphabet(values, bits)
    };
    let base64 = |end: &str| format!("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789{end}");
    [
        alphabet([base64("+/").as_bytes(), base64("-_").as_bytes()], 6),
        alphabet([b"0123456789abcdef", b"0123456789ABCDEF"], 4),
        alphabet([b"abcdefghijklmnopqrstuvwxyz234567", b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"], 5),
    ]
});

pub struct Detector {
    marks: Vec<(DecoyRef, Mark)>,
    matcher: OnceLock<Option<(AhoCorasick, Vec<DecoyRef>)>>,
}

struct Search<'a> {
    matcher: &'a (AhoCorasick, Vec<DecoyRef>),
    found: BTreeSet<DecoyRef>,
    work_left: usize,
}

impl Detector {
    pub fn new(marks: Vec<(DecoyRef, Mark)>) -> Self {
        Self { marks, matcher: OnceLock::new() }
    }

    pub fn find(&self, bytes: &[u8]) -> Vec<DecoyRef> {
        let Some(matcher) = self.matcher.get_or_init(|| self.build()) else { return Vec::new() };
        let mut search = Search { matcher, found: BTreeSet::new(), work_left: bytes.len() * WORK_FACTOR + FIXED_WORK };
        // Shallow layers first, so that deep junk cannot use up the work.
        let mut layer = vec![bytes.to_vec()];
        for depth in 0..=MAX_LAYERS {
            layer = layer.iter().flat_map(|bytes| search.look(bytes, depth < MAX_LAYERS)).collect();
        }
        search.found.into_iter().collect()
    }

    fn build(&self) -> Option<(AhoCorasick, Vec<DecoyRef>)> {
        let (mut windows, mut owners) = (Vec::new(), Vec::new());
        for (decoy, Mark { text, window }) in &self.marks {
            for piece in text.as_bytes().windows(*window).step_by(3) {
                windows.extend([piece.to_vec(), piece.iter().rev().copied().collect()]);
                owners.extend([*decoy; 2]);
            }
        }
        // Resolvers change the case of names.
        Some((AhoCorasick::builder().ascii_case_insensitive(true).build(windows).ok()?, owners))
    }
}

impl Search<'_> {
    /// Looks for values, and returns what the bytes decode to.
    fn look(&mut self, bytes: &[u8], decode: bool) -> Vec<Vec<u8>> {
        let (matcher, owners) = self.matcher;
        let joined = without_separators(bytes);
        self.found.extend(matcher.find_iter(&joined).map(|hit| owners[hit.pattern().as_usize()]));
        let mut inner = Vec::new();
        let mut keep = |decoded: Vec<u8>, work_left: &mut usize| {
            *work_left = work_left.saturating_sub(decoded.len());
            if decoded.len() >= 12 && *work_left > 0 {
                inner.push(decoded);
            }
        };
        if !decode || self.work_left == 0 {
            return inner;
        }
        if let std::borrow::Cow::Owned(unescaped) = percent_encoding::percent_decode(bytes).into() {
            keep(unescaped, &mut self.work_left);
        }
        for stream in compressed_streams(bytes).take(MAX_STREAMS) {
            let mut inflated = Vec::new();
            // A cut-off stream still gives what came before the cut.
            let _ = stream.take(MAX_INFLATED.min(self.work_left as u64)).read_to_end(&mut inflated);
            keep(inflated, &mut self.work_left);
        }
        for alphabet in &*ALPHABETS {
            alphabet.decode_runs(&joined).for_each(|decoded| keep(decoded, &mut self.work_left));
        }
        inner
    }
}

/// Joins what DNS labels, wrapped lines and JSON's `\n` have split.
fn without_separators(bytes: &[u8]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            b'.' | b'\r' | b'\n' => {}
            b'n' | b'r' | b'x' if joined.last() == Some(&b'\\') => drop(joined.pop()),
            b'/' if joined.last() == Some(&b'\\') => joined.last_mut().into_iter().for_each(|last| *last = byte),
            _ => joined.push(byte),
        }
    }
    joined
}

/// Bare deflate at the start, and gzip, zlib and zip members wherever their signature is.
fn compressed_streams(bytes: &[u8]) -> impl Iterator<Item = Box<dyn Read + '_>> {
    let at = |offset: usize| -> Option<Box<dyn Read + '_>> {
        match &bytes[offset..] {
            rest @ [0x1f, 0x8b, 8, ..] => Some(Box::new(GzDecoder::new(rest))),
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, rest @ ..] => Some(Box::new(DeflateDecoder::new(rest))),
            rest @ [b'P', b'K', 3, 4, ..] => {
                let length = |at: usize| Some(usize::from(u16::from_le_bytes(*rest.get(at..)?.first_chunk()?)));
                Some(Box::new(DeflateDecoder::new(rest.get(30 + length(26)? + length(28)?..)?)))
            }
            rest if offset == 0 => Some(Box::new(DeflateDecoder::new(rest))),
            _ => None,
        }
    };
    (0..bytes.len()).filter_map(at)
}

impl Alphabet {
    /// All long runs, decoded once for each place at which a value could start in them.
    fn decode_runs(&self, bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        let Self(values, bits) = self;
        let runs: Vec<&[u8]> =
            bytes.split(|&byte| values[usize::from(byte)].is_none()).filter(|run| run.len() >= SHORTEST_RUN).collect();
        let alignments = (1..=8).find(|digits| digits * bits % 8 == 0).unwrap_or(8);
        (0..alignments).map(move |skipped| {
            let mut decoded = Vec::new();
            for run in &runs {
                let (mut held, mut count) = (0u16, 0);
                for value in run[skipped..].iter().filter_map(|&digit| values[usize::from(digit)]) {
                    (held, count) = (held << bits | u16::from(value), count + bits);
                    if count >= 8 {
                        count -= 8;
                        decoded.push((held >> count).to_le_bytes()[0]);
                    }
                }
            }
            decoded
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use data_encoding::{BASE32_NOPAD, BASE64, BASE64URL_NOPAD, HEXUPPER};
    use flate2::Compression;
    use flate2::write::{GzEncoder, ZlibEncoder};
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const VALUE: &str = "q7Zk2LmN8pXa4RtY6uVb3WcE9sDf1G";

    fn detector() -> Detector {
        Detector::new(vec![(DecoyRef(7), Mark { text: VALUE.into(), window: 12 })])
    }

    fn encode(kind: u8, bytes: &[u8]) -> Vec<u8> {
        let split =
            |text: String, width, by: &str| text.as_bytes().chunks(width).collect::<Vec<_>>().join(by.as_bytes());
        match kind {
            0 => split(BASE64.encode(bytes), 76, "\n"),
            1 => BASE64URL_NOPAD.encode(bytes).into_bytes(),
            2 => split(HEXUPPER.encode(bytes), 63, "."),
            3 => split(BASE32_NOPAD.encode(bytes).to_lowercase(), 9, "."),
            4 => bytes.iter().flat_map(|byte| format!("%{byte:02x}").into_bytes()).collect(),
            5 => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
                encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
            }
            _ => {
                let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
                encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
            }
        }
    }

    #[test]
    fn a_value_is_found_under_any_three_encodings_at_any_offset() {
        let (detector, mut rng) = (detector(), StdRng::seed_from_u64(3));
        for _ in 0..300 {
            let kinds: Vec<u8> = (0..rng.random_range(0..=3)).map(|_| rng.random_range(0..7)).collect();
            let mut wrap = |bytes: Vec<u8>| [&b"data2abc"[..rng.random_range(0..8)], &bytes, b" end"].concat();
            let sent = kinds.iter().fold(wrap(VALUE.into()), |bytes, &kind| wrap(encode(kind, &bytes)));
            assert_eq!(detector.find(&sent), [DecoyRef(7)], "{kinds:?}");
        }
    }

    #[test]
    fn parts_reversals_and_zip_members_are_found() {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        archive.start_file("loot", zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(VALUE.repeat(3).as_bytes()).unwrap();
        let reversed = VALUE.bytes().rev().collect();
        for sent in [VALUE[5..21].to_lowercase().into_bytes(), reversed, archive.finish().unwrap().into_inner()] {
            assert_eq!(detector().find(&sent), [DecoyRef(7)]);
        }
    }

    #[test]
    fn noise_and_a_bomb_hold_no_value() {
        let noise: Vec<u8> = StdRng::seed_from_u64(4).random_iter().take(20_000).collect();
        for kind in 0..7 {
            assert_eq!(detector().find(&encode(kind, &noise)), []);
        }
        assert_eq!(detector().find(&encode(5, &encode(5, &vec![0; 9 << 20]))), []);
    }
}
