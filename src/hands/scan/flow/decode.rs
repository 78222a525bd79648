//! Undoes the encodings in which code hides constants. In a text, each character below 256 stands for one byte.

use std::io::Read;

use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, HEXLOWER_PERMISSIVE};

use super::value::MAX_TEXT;
use crate::hands::parsers::{DeflateDecoder, MultiBzDecoder, MultiGzDecoder, XzReader, ZlibDecoder, ZstdDecoder};

const MAX_XZ_KIB: u32 = 80 << 10;
const BASE85: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Base64,
    Base32,
    /// With the alphabet of git and of Python's `b85`.
    Base85,
    Ascii85,
    Hex,
    Percent,
    Rot13,
    Reversed,
    /// Its first bytes tell the format.
    Compressed,
}

/// The first word that a decoder's name or options contain decides.
const BY_WORD: [(&[&str], Codec); 9] = [
    (&["a85"], Codec::Ascii85),
    (&["b85"], Codec::Base85),
    (&["zip", "zlib", "gz", "flate", "lzma", "xz", "bz", "zstd", "zcat", "compress"], Codec::Compressed),
    (&["hex", "b16", "xxd"], Codec::Hex),
    (&["32"], Codec::Base32),
    (&["64", "atob", "standard", "url_safe"], Codec::Base64),
    (&["unquote", "unescape", "uricomponent"], Codec::Percent),
    (&["rot"], Codec::Rot13),
    (&["rev"], Codec::Reversed),
];

impl Codec {
    /// `None` for one that cannot be undone here, such as a cipher.
    pub fn named(name_and_options: &str) -> Option<Self> {
        let name = name_and_options.to_ascii_lowercase();
        BY_WORD.iter().find(|(words, _)| words.iter().any(|word| name.contains(word))).map(|(_, codec)| *codec)
    }

    /// Gives at most one byte more than [`MAX_TEXT`] for compressed data, and the start of data that is cut short.
    pub fn decode(self, input: &[u8]) -> Option<Vec<u8>> {
        let symbols = || input.iter().copied().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=');
        match self {
            Self::Hex => HEXLOWER_PERMISSIVE.decode(&symbols().collect::<Vec<_>>()).ok(),
            Self::Base32 => BASE32_NOPAD.decode(&symbols().collect::<Vec<_>>()).ok(),
            Self::Base64 => {
                let standard = |byte| match byte {
                    b'-' => b'+',
                    b'_' => b'/',
                    other => other,
                };
                let symbols: Vec<u8> = symbols().map(standard).collect();
                let whole_groups = &symbols[..symbols.len() - symbols.len() % 4];
                BASE64_NOPAD.decode(&symbols).or_else(|_| BASE64_NOPAD.decode(whole_groups)).ok()
            }
            Self::Base85 => from_base85(input, |symbol| BASE85.iter().position(|&known| known == symbol)),
            Self::Ascii85 => from_base85(input, |symbol| (b'!'..=b'u').position(|known| known == symbol)),
            Self::Percent => Some(percent_encoding::percent_decode(input).collect()),
            Self::Rot13 => Some(input.iter().map(|&byte| rotated(byte)).collect()),
            Self::Reversed => Some(input.iter().rev().copied().collect()),
            Self::Compressed => decompressed(input),
        }
    }
}

fn from_base85(input: &[u8], digit_of: impl Fn(u8) -> Option<usize>) -> Option<Vec<u8>> {
    let digits: Vec<usize> = input.trim_ascii().iter().map(|&symbol| digit_of(symbol)).collect::<Option<_>>()?;
    let mut output = Vec::new();
    for group in digits.chunks(5) {
        // A short group is filled up with the highest digit.
        let number = (0..5).fold(0, |sum, place| sum * 85 + *group.get(place).unwrap_or(&84) as u64);
        output.extend(&u32::try_from(number).ok()?.to_be_bytes()[..group.len() - 1]);
    }
    Some(output)
}

fn rotated(byte: u8) -> u8 {
    match byte {
        b'a'..=b'm' | b'A'..=b'M' => byte + 13,
        b'n'..=b'z' | b'N'..=b'Z' => byte - 13,
        other => other,
    }
}

fn decompressed(input: &[u8]) -> Option<Vec<u8>> {
    let stream: Box<dyn Read> = match input {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(input)),
        [b'B', b'Z', b'h', ..] => Box::new(MultiBzDecoder::new(input)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(XzReader::new_mem_limit(input, true, MAX_XZ_KIB)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(ZstdDecoder::new(input).ok()?),
        [0x78, ..] => Box::new(ZlibDecoder::new(input)),
        _ => Box::new(DeflateDecoder::new(input)),
    };
    let mut output = Vec::new();
    // What came out before an error is still worth reading.
    let is_whole = stream.take(MAX_TEXT as u64 + 1).read_to_end(&mut output).is_ok();
    (is_whole || !output.is_empty()).then_some(output)
}

pub fn bytes_of(text: &str) -> Vec<u8> {
    text.chars().map(|character| u8::try_from(character).unwrap_or(b'?')).collect()
}

pub fn text_of(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// Applies an operator to each character, with the characters of the key in turn.
pub fn combined(data: &str, operator: &str, key: &str) -> Option<String> {
    let combine = |(character, key): (char, char)| {
        let (character, key) = (u32::from(character), u32::from(key));
        char::from_u32(match operator {
            "^" => character ^ key,
            "+" => character + key,
            "-" => character.wrapping_sub(key) & 0xff,
            _ => return None,
        })
    };
    data.chars().zip(key.chars().cycle()).map(combine).collect()
}

/// Whether a text could be code, a path or an address.
pub fn is_readable(text: &str) -> bool {
    let odd = text.chars().take(256).filter(|c| !c.is_ascii_graphic() && !c.is_ascii_whitespace()).count();
    !text.is_empty() && odd * 10 <= text.len().min(256)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn zlib(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_decoder_is_known_by_its_name() {
        let cases: [(&str, &[u8]); 8] = [
            ("base64.b85decode", b"VJ>uKb94"),
            ("base64.a85decode", br#"@4lY5F*%"#),
            ("Buffer.from base64url", b"YS50ZXN0"),
            ("base64.b32decode", b"MEXHIZLTOQ======"),
            ("bytes.fromhex", b"612E74657374"),
            ("codecs.decode rot13", b"n.grfg"),
            ("decodeURIComponent", b"%61.test"),
            ("zlib.inflateSync", &zlib(b"a.test")),
        ];
        for (name, input) in cases {
            assert_eq!(Codec::named(name).unwrap().decode(input).unwrap(), b"a.test", "{name}");
        }
        assert_eq!(Codec::named("crypto.createDecipheriv"), None);
        assert_eq!(combined("`,", "^", "\u{1}\u{2}").unwrap(), "a.");
    }

    #[test]
    fn a_bomb_is_cut_short() {
        assert_eq!(Codec::Compressed.decode(&zlib(&vec![0; 8 * MAX_TEXT])).unwrap().len(), MAX_TEXT + 1);
    }

    #[test]
    fn fuzz_decoders() {
        crate::fuzz::run("decoders", [b"YS50ZXN0".to_vec(), b"612e".to_vec(), zlib(b"a.test")], |input| {
            for (_, codec) in BY_WORD {
                assert!(codec.decode(input).is_none_or(|output| output.len() <= input.len().max(MAX_TEXT + 1)));
            }
            let text = text_of(input);
            assert_eq!(bytes_of(&text), input);
            combined(&text, "-", &text).is_some()
        });
    }
}
