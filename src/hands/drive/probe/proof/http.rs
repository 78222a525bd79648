//! Finds the port that the workload's server listens on, and sends it a request. The request is written by hand, since a
//! client would normalise its path.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

const REPLY_TIME: Duration = Duration::from_millis(1500);
/// The state of a listening socket in the kernel's table.
const LISTENING: &str = "0A";

#[derive(Clone, Default)]
pub struct Request {
    pub method: String,
    /// The path and the query, as they are sent.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reply {
    Status(u16),
    /// The server took the request, and closed the connection without an answer in HTTP.
    Dropped,
    Late,
    /// Nothing listens.
    Refused,
}

/// The sockets that listen on loopback or on every address. The sink's own listen on others.
pub fn listeners() -> BTreeSet<SocketAddr> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| std::fs::read_to_string(table).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(listener).collect()
}

fn listener(line: &str) -> Option<SocketAddr> {
    let [_, local, _, LISTENING, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (address, port) = local.split_once(':')?;
    // Each group of four bytes is written as a number in the machine's own byte order.
    let groups = (0..address.len() / 8).map(|at| u32::from_str_radix(address.get(at * 8..at * 8 + 8)?, 16).ok());
    let bytes: Vec<u8> = groups.collect::<Option<Vec<_>>>()?.into_iter().flat_map(u32::to_ne_bytes).collect();
    let address = match <[u8; 16]>::try_from(bytes) {
        Ok(bytes) => Ipv6Addr::from(bytes).to_canonical(),
        Err(bytes) => IpAddr::from(<[u8; 4]>::try_from(bytes).ok()?),
    };
    let address = if address.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address };
    address.is_loopback().then_some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
}

pub fn send(to: SocketAddr, request: &Request) -> Reply {
    let Ok(mut stream) = TcpStream::connect_timeout(&to, REPLY_TIME) else { return Reply::Refused };
    let Request { method, target, headers, body } = request;
    let mut text = format!("{method} {target} HTTP/1.1\r\nHost: localhost:{}\r\nConnection: close\r\n", to.port());
    text.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    text.push_str(&format!("Content-Length: {}\r\n\r\n{body}", body.len()));
    let mut start = [0; "HTTP/1.1 200".len()];
    let exchanged = stream
        .set_read_timeout(Some(REPLY_TIME))
        .and_then(|()| stream.set_write_timeout(Some(REPLY_TIME)))
        .and_then(|()| stream.write_all(text.as_bytes()))
        .and_then(|()| stream.read_exact(&mut start));
    match exchanged.map_err(|error| error.kind()) {
        Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => Reply::Late,
        Err(_) => Reply::Dropped,
        Ok(()) => {
            let status =
                str::from_utf8(&start).ok().and_then(|it| it.strip_prefix("HTTP/")?.split_once(' ')?.1.parse().ok());
            status.map_or(Reply::Dropped, Reply::Status)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn only_listeners_that_loopback_reaches_are_found() {
        let found = |local: &str, state: &str| {
            listener(&format!("0: {local} 00000000:0000 {state} 0")).map(|it| it.to_string())
        };
        assert_eq!(found("0100007F:1F90", "0A").as_deref(), Some("127.0.0.1:8080"));
        assert_eq!(found(&format!("{}:0BB8", "0".repeat(32)), "0A").as_deref(), Some("127.0.0.1:3000"));
        assert_eq!(found(&format!("{}01000000:0BB8", "0".repeat(24)), "0A").as_deref(), Some("[::1]:3000"));
        assert_eq!(found("0100007F:1F90", "01"), None);
        assert_eq!(found("010112C6:0050", "0A"), None);
    }
}
