//! The parsers of foreign bytes, and the text inside [`Untrusted`], for the hands alone.
//!
//! `clippy.toml` refuses these types everywhere, along with every network client. The hands name them through these
//! aliases, so the list needs no other exception here and still keeps the clients out.
#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "this code runs only in a cell")]

use crate::common::domain::{TreePath, Untrusted};

pub type Repository = git2::Repository;
pub type Index = git2::Index;
pub type GitRemote<'a> = git2::Remote<'a>;

pub type TarArchive<R> = tar::Archive<R>;
pub type ZipArchive<R> = zip::ZipArchive<R>;
pub type GzDecoder<R> = flate2::read::GzDecoder<R>;
pub type DeflateDecoder<R> = flate2::read::DeflateDecoder<R>;
pub type ZlibDecoder<R> = flate2::read::ZlibDecoder<R>;
pub type MultiGzDecoder<R> = flate2::bufread::MultiGzDecoder<R>;
pub type MultiBzDecoder<R> = bzip2::bufread::MultiBzDecoder<R>;
pub type XzReader<R> = lzma_rust2::XzReader<R>;
pub type ZstdDecoder<R> = ruzstd::decoding::StreamingDecoder<R, ruzstd::decoding::FrameDecoder>;

pub type SyntaxParser = tree_sitter::Parser;
pub type SupportLang = ast_grep_language::SupportLang;
pub type YamlParser<'a> = saphyr_parser::Parser<'a, saphyr_parser::StrInput<'a>>;
pub type XmlReader<'a> = quick_xml::Reader<&'a [u8]>;
pub type MetadataCommand = cargo_metadata::MetadataCommand;
pub type Metadata = cargo_metadata::Metadata;

pub type DnsMessage = hickory_proto::op::Message;
pub type HttpRequest<'headers, 'bytes> = httparse::Request<'headers, 'bytes>;

pub fn parse_jsonc(text: &str) -> Result<jsonc_parser::ParseResult<'_>, jsonc_parser::errors::ParseError> {
    jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())
}

impl Untrusted {
    /// In a cell, all text is foreign, and none of it can reach the host unwrapped.
    pub(in crate::hands) fn text(&self) -> &str {
        self.expose()
    }
}

impl TreePath {
    pub(in crate::hands) fn text(&self) -> &str {
        self.expose()
    }
}
