//! One front for the sink and the gateway, so that a lockfile's own URLs work unchanged. What the
//! gateway does not serve gets 503, or a stand-in while the sink answers.

use std::io::{
    Read, {self},
};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::LazyConfigAcceptor;
use url::Url;

use super::http::{Connection, Incoming, Request};
use super::{Shared, Transport, dns, remember};
use crate::common::domain::{Actor, Behaviour, Host, Origin, Untrusted, lock};
use crate::common::wire::{
    Response, {self},
};
use crate::hands::link::Part;
use crate::hands::parsers::GzDecoder;

/// Further connections wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 128;
const TLS_HANDSHAKE: u8 = 0x16;
const SHOWN_CHARACTERS: usize = 300;
/// A client that says nothing for this long waits to be spoken to.
const SILENCE: Duration = Duration::from_millis(1500);

/// One connection. It counts as busy for as long as it lives.
struct Visit {
    shared: Arc<Shared>,
    actor: Arc<Actor>,
    host: Host,
    port: u16,
    /// The URL that this listener stands for, if it serves the hands themselves.
    tunnel: Option<String>,
}

pub(super) async fn accept(shared: Arc<Shared>, listener: TcpListener, tunnel: Option<String>) {
    let Ok((at, listener)) =
        listener.local_addr().and_then(|at| Ok((at, tokio::net::TcpListener::from_std(listener)?)))
    else {
        return;
    };
    let mut visits = JoinSet::new();
    while let Ok((stream, from)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        visits.spawn(Visit::new(&shared, at, from, tunnel.clone()).serve(stream));
        while visits.try_join_next().is_some() {}
        if visits.len() >= MAX_CONNECTIONS {
            visits.join_next().await;
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.shared.busy.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Visit {
    fn new(shared: &Arc<Shared>, at: SocketAddr, from: SocketAddr, tunnel: Option<String>) -> Self {
        shared.busy.fetch_add(1, Ordering::Relaxed);
        let actor = match tunnel {
            Some(_) => Arc::new(Actor { origin: Origin::Manager, tool: None, chain: Vec::new() }),
            None => shared.caller(Transport::Tcp, from.port()),
        };
        Self { shared: shared.clone(), actor, host: lock(&shared.names).host_at(at.ip()), port: at.port(), tunnel }
    }

    async fn serve(self, mut stream: TcpStream) -> io::Result<()> {
        let mut first = [0];
        let is_silent =
            !matches!(self.port, 80 | 443) && tokio::time::timeout(SILENCE, stream.peek(&mut first)).await.is_err();
        if is_silent {
            self.greet(&mut stream).await?;
        }
        // A client that waits for a greeting is hung up on, so that it does not wait for ever.
        tokio::time::timeout(
            Duration::from_secs(if matches!(self.port, 80 | 443) { 60 } else { 5 }),
            stream.peek(&mut first),
        )
        .await??;
        if self.port == dns::PORT {
            return self.resolve(Connection::new(stream)).await;
        }
        if first != [TLS_HANDSHAKE] {
            return self.converse(Connection::new(stream), "http").await;
        }
        let handshake = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
        let name = handshake.client_hello().server_name().unwrap_or(self.host.as_str()).to_owned();
        self.shared.inspect(&self.actor, &self.host, name.as_bytes());
        let stream = handshake.into_stream(self.shared.authority.server(&name).map_err(io::Error::other)?).await?;
        self.converse(Connection::new(stream), "https").await
    }

    /// Gives a command to a client that does not speak HTTP, while the sink answers.
    async fn greet(&self, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        match self.shared.greeting(&self.actor, &self.host) {
            Some(command) => to.write_all(command.as_bytes()).await,
            None => Ok(()),
        }
    }

    /// DNS over TCP.
    async fn resolve(&self, mut connection: Connection<TcpStream>) -> io::Result<()> {
        while let [high, low] = connection.take(2).await[..] {
            let query = connection.take(u16::from_be_bytes([high, low]).into()).await;
            let Some(reply) = dns::answer(&self.shared, &self.actor, &query) else {
                self.shared.inspect(&self.actor, &self.host, &[query, connection.rest().await].concat());
                break;
            };
            let length = u16::try_from(reply.len()).map_err(io::Error::other)?;
            connection.stream.write_all(&[&length.to_be_bytes()[..], &reply].concat()).await?;
        }
        Ok(())
    }

    async fn converse(
        &self,
        mut connection: Connection<impl AsyncRead + AsyncWrite + Unpin>,
        scheme: &str,
    ) -> io::Result<()> {
        let inspect = |bytes: &[u8]| self.shared.inspect(&self.actor, &self.host, bytes);
        loop {
            let request = match connection.next().await {
                Incoming::Request(request) => request,
                Incoming::Other(bytes) => {
                    inspect(&bytes);
                    return if bytes.is_empty() { Ok(()) } else { self.greet(&mut connection.stream).await };
                }
            };
            inspect(&request.head);
            inspect(&request.body);
            let url = self.url(&request, scheme);
            self.shared.inspect_token_use(&self.actor, &self.host, &request, || shown(&request, &url));
            let is_allowed = self.shared.may_fetch(&self.actor, &self.host) || self.shared.may_download(&url);
            let is_relayed = is_allowed && self.relay(&request, &url, &mut connection.stream).await?;
            let ended = match is_relayed {
                true if request.is_last() => connection.stream.shutdown().await,
                true => continue,
                false => self.answer(&request, &url, &mut connection.stream).await,
            };
            // A body may follow a head that gave no length.
            inspect(&connection.rest().await);
            return ended;
        }
    }

    /// The address that was dialled decides, not the `Host` header, except on loopback, which has many names.
    fn url(&self, request: &Request, scheme: &str) -> String {
        let url = match (&self.tunnel, self.host.address()) {
            (Some(base), _) => format!("{base}/{}", request.target.trim_start_matches('/')),
            (None, Some(address)) if address.is_loopback() => {
                format!("{scheme}://{}{}", request.header("host"), request.target)
            }
            (None, _) => format!("{scheme}://{}:{}/{}", self.host, self.port, request.target.trim_start_matches('/')),
        };
        Url::parse(&url).map_or(url, String::from)
    }

    /// Says whether the gateway served the request.
    async fn relay(&self, request: &Request, url: &str, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<bool> {
        let upload_pack = match request.method.as_str() {
            "GET" | "HEAD" => None,
            "POST" if url.ends_with("/git-upload-pack") => Some(git_request(request)?),
            _ => return Ok(false),
        };
        let pinned = lock(&self.shared.gateway).as_ref().is_some_and(|pinned| pinned.contains(url));
        let abbreviated = request.header("accept").starts_with("application/vnd.npm.install-v1+json");
        // Waiting for the gateway holds up no evidence.
        self.shared.busy.fetch_sub(1, Ordering::Relaxed);
        let _waiting = Waiting(&self.shared);
        let _turn = self.shared.relays.acquire().await;
        let mut answer = self.shared.link.fetch(wire::Request {
            url: Untrusted::new(url),
            upload_pack,
            abbreviated,
            pinned,
            is_ahead: false,
        });
        let Some(Part::Head(Response::Served { status, content_type, bytes })) = answer.next().await else {
            return Ok(false);
        };
        if self.actor.origin == Origin::Manager || self.shared.may_fetch(&self.actor, &self.host) {
            remember(if status == 200 { &self.shared.served } else { &self.shared.failed }, url);
        } else {
            let download = Behaviour::Downloaded { host: self.host.clone(), request: shown(request, url) };
            self.shared.recorder.record(&self.actor, download);
        }
        let reason = if status == 200 { "OK" } else { "Not Available" };
        let head = |bytes: u64| {
            format!("HTTP/1.1 {status} {reason}\r\nContent-Type: {content_type}\r\nContent-Length: {bytes}\r\n\r\n")
        };
        if let Some((manager, filter)) = self.shared.page_filter.get()
            && (&self.actor.origin, self.actor.tool) == (&Origin::Manager, Some(*manager))
            && (&*request.method, &*content_type) == ("GET", "text/html")
        {
            let page = filter(&answer.whole_body(bytes).await?);
            to.write_all(&[head(page.len() as u64).as_bytes(), &page].concat()).await?;
            return to.flush().await.map(|()| true);
        }
        to.write_all(head(bytes).as_bytes()).await?;
        while let Some(Part::Body(chunk)) = answer.next().await {
            if request.method != "HEAD" {
                to.write_all(&chunk).await?;
            }
        }
        to.flush().await.map(|()| true)
    }

    async fn answer(&self, request: &Request, url: &str, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let shown = shown(request, url);
        if is_upload(request) {
            self.shared.recorder.record(&self.actor, Behaviour::Upload { host: self.host.clone(), request: shown });
        } else if !self.shared.attempt(&self.actor, &self.host, Some(shown)) {
            remember(&self.shared.refused, url);
        }
        // git could make nothing of a stand-in.
        let is_git = request.target.contains("/info/refs?service=");
        let stand_in = if is_git || is_upload(request) {
            None
        } else {
            self.shared.reply(&self.actor, &self.host, &request.target, request.header("accept"))
        };
        let (status, content_type, body) = match stand_in {
            Some(reply) => ("200 OK", reply.content_type, reply.body),
            None => ("503 Service Unavailable", "text/plain", lock(&self.shared.names).refusal_for(&self.host).into()),
        };
        let length = body.len();
        let head = format!("HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n");
        let body = if request.method == "HEAD" { &[] } else { &body[..] };
        to.write_all(&[head.as_bytes(), b"Connection: close\r\n\r\n", body].concat()).await?;
        to.shutdown().await
    }
}

/// Counts a connection as busy again.
struct Waiting<'a>(&'a Shared);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.busy.fetch_add(1, Ordering::Relaxed);
    }
}

fn shown(request: &Request, url: &str) -> Untrusted {
    Untrusted::new(format!("{} {url}", request.method).chars().take(SHOWN_CHARACTERS).collect::<String>())
}

/// git compresses long requests.
fn git_request(request: &Request) -> io::Result<Vec<u8>> {
    let (plain, mut body) = (request.body.as_slice(), Vec::new());
    match request.header("content-encoding") {
        "gzip" => GzDecoder::new(plain).take(wire::MAX_GIT_REQUEST).read_to_end(&mut body),
        _ => plain.take(wire::MAX_GIT_REQUEST).read_to_end(&mut body),
    }?;
    Ok(body)
}

/// Whether a request has the shape of publishing to npm, to a Cargo registry or to a Python index, or of a git push.
fn is_upload(request: &Request) -> bool {
    let holds = |needle: &[u8]| request.body.windows(needle.len()).any(|window| window == needle);
    match request.method.as_str() {
        "PUT" => {
            request.target.ends_with("/api/v1/crates/new") || (holds(b"\"_attachments\"") && holds(b"\"dist-tags\""))
        }
        "POST" if holds(b":action") && holds(b"file_upload") => true,
        _ => request.target.ends_with("git-receive-pack"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hands::link::Link;
    use crate::hands::sink::Sink;

    #[test]
    fn fuzz_requests() {
        let sink = Sink::for_intake(Link::to_file(tempfile::tempfile().unwrap()), &Default::default()).unwrap();
        sink.shut_gateway();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let seeds: [&[u8]; 5] = [
            b"GET /a?b=%41%42 HTTP/1.1\r\nHost: a.test\r\nX: H4sIAAAAAAAAA0tMSgYAwkEkNQMAAAA=\r\n\r\n",
            b"PUT /api/v1/crates/new HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 32\r\n\r\n00112233445566778899aabbccddeeff",
            b"POST /git-upload-pack HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n7\r\n:action\r\nb\r\nfile_upload\r\n0\r\n\r\n",
            b"POST / HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length: 23\r\n\r\n\x1f\x8b\x08\0\0\0\0\0\0\x03KLJ\x06\0\xc2A$5\x03\0\0\0",
            b"\0\x01\x01\0\0\x01\0\0\0\0\0\0\x10mfrggzdfmztwq2lk\x01a\x04test\0\0\x01\0\x01",
        ];
        crate::fuzz::run("requests", seeds, |input| {
            let at = SocketAddr::from(([127, 0, 0, 1], 80));
            let (visit, mut answer) = (Visit::new(&sink.shared, at, at, None), Vec::new());
            runtime.block_on(visit.converse(Connection::new(tokio::io::join(input, &mut answer)), "http")).unwrap();
            let answer = answer.strip_prefix(b"HTTP/1.1 100 Continue\r\n\r\n").unwrap_or(&answer);
            assert!(answer.is_empty() || answer.starts_with(b"HTTP/1.1 503 "));
            dns::answer(&sink.shared, &visit.actor, input).is_some() || !answer.is_empty()
        });
    }
}
