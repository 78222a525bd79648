//! Reads HTTP/1 requests leniently. Whatever does not parse is kept too, because the sink wants to
//! see everything that was sent, and a server library would drop it.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::hands::parsers::HttpRequest;

/// The most that is read of one request.
const MAX_REQUEST: usize = 16 << 20;
const MAX_HEAD: usize = 256 << 10;
const MAX_HEADERS: usize = 128;
/// How long a client may be silent, within a request and before the next.
const PATIENCE: Duration = Duration::from_secs(2);
const KEEP_ALIVE: Duration = Duration::from_secs(600);

pub struct Request {
    pub method: String,
    pub target: String,
    /// The request line and headers, as they came.
    pub head: Vec<u8>,
    pub body: Vec<u8>,
    /// The `1` of HTTP/1.1.
    minor_version: u8,
    headers: Vec<(String, String)>,
}

pub enum Incoming {
    Request(Request),
    /// Another protocol, or nothing at all.
    Other(Vec<u8>),
}

pub struct Connection<S> {
    pub stream: S,
    buffer: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    }

    /// Whether the client expects the connection to end after the answer. Some read until it does, as PHP's streams do.
    pub fn is_last(&self) -> bool {
        self.minor_version == 0 || self.header("connection").to_ascii_lowercase().contains("close")
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Connection<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, buffer: Vec::new() }
    }

    pub async fn next(&mut self) -> Incoming {
        if self.buffer.is_empty() && !self.fill(KEEP_ALIVE).await {
            return Incoming::Other(Vec::new());
        }
        let mut request = loop {
            match self.parse_head() {
                Ok(Some(request)) => break request,
                Ok(None) if self.buffer.len() < MAX_HEAD && self.fill(PATIENCE).await => {}
                _ => return Incoming::Other(self.rest().await),
            }
        };
        if request.header("expect").eq_ignore_ascii_case("100-continue") {
            let _ = self.stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").await;
        }
        request.body = if request.header("transfer-encoding").to_ascii_lowercase().contains("chunked") {
            self.chunks().await
        } else {
            self.take(request.header("content-length").trim().parse().unwrap_or(0)).await
        };
        Incoming::Request(request)
    }

    /// Everything up to the end of the stream, or a pause in it.
    pub async fn rest(&mut self) -> Vec<u8> {
        self.take(MAX_REQUEST).await
    }

    /// Up to `length` bytes: fewer if the client stops sending.
    pub async fn take(&mut self, length: usize) -> Vec<u8> {
        while self.buffer.len() < length && self.fill(PATIENCE).await {}
        self.buffer.drain(..length.min(self.buffer.len())).collect()
    }

    async fn fill(&mut self, patience: Duration) -> bool {
        self.buffer.reserve(4096);
        self.buffer.len() < MAX_REQUEST
            && matches!(tokio::time::timeout(patience, self.stream.read_buf(&mut self.buffer)).await, Ok(Ok(1..)))
    }

    fn parse_head(&mut self) -> Result<Option<Request>, httparse::Error> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = HttpRequest::new(&mut headers);
        let httparse::Status::Complete(length) = parsed.parse(&self.buffer)? else { return Ok(None) };
        let (method, target) =
            (parsed.method.unwrap_or_default().to_owned(), parsed.path.unwrap_or_default().to_owned());
        let headers =
            parsed.headers.iter().map(|h| (h.name.to_owned(), String::from_utf8_lossy(h.value).into_owned())).collect();
        let minor_version = parsed.version.unwrap_or_default();
        let head = self.buffer.drain(..length).collect();
        Ok(Some(Request { method, target, minor_version, headers, head, body: Vec::new() }))
    }

    async fn chunks(&mut self) -> Vec<u8> {
        let mut body = Vec::new();
        while body.len() < MAX_REQUEST {
            match httparse::parse_chunk_size(&self.buffer) {
                Ok(httparse::Status::Complete((start, length))) => {
                    self.buffer.drain(..start);
                    body.extend(self.take(usize::try_from(length).unwrap_or(usize::MAX)).await);
                    self.take(2).await;
                    if length == 0 {
                        break;
                    }
                }
                Ok(httparse::Status::Partial) if self.fill(PATIENCE).await => {}
                _ => return [body, self.rest().await].concat(),
            }
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read(sent: &[u8]) -> Vec<u8> {
        match Connection::new(tokio::io::join(sent, tokio::io::sink())).next().await {
            Incoming::Request(request) => request.body,
            Incoming::Other(bytes) => bytes,
        }
    }

    #[tokio::test]
    async fn nothing_that_was_sent_is_lost() {
        assert_eq!(
            read(b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n").await,
            b"abc"
        );
        assert_eq!(read(b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nnot a size").await, b"not a size");
        assert_eq!(read(b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\nshort").await, b"short");
        assert_eq!(read(b"\x00raw bytes").await, b"\x00raw bytes");
    }
}
