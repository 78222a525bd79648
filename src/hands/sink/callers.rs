//! Remembers which process holds each socket that has dialled the sink.

use std::collections::HashMap;
use std::sync::Arc;

use crate::common::domain::{Actor, Origin};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Transport {
    Tcp,
    Udp,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Socket {
    pub transport: Transport,
    known_by: Mark,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mark {
    Port(u16),
    /// For kernels that let nobody else give a socket its port, as gVisor's. It can be told only while it is open.
    Inode(u64),
}

#[derive(Default)]
pub struct Callers {
    holders: HashMap<Socket, Arc<Actor>>,
    has_inodes: bool,
}

impl Socket {
    pub fn at(transport: Transport, port: u16) -> Self {
        Self { transport, known_by: Mark::Port(port) }
    }

    /// Linux names a socket's protocol. gVisor does not, but lists even sockets that have no port.
    pub fn with_inode(inode: u64, protocol: &[u8]) -> Option<Self> {
        let is_its = |&(transport, name): &(Transport, &[u8; 3])| {
            protocol.starts_with(name) || open_sockets(transport).iter().any(|(_, known)| *known == inode)
        };
        let (transport, _) = [(Transport::Tcp, b"TCP"), (Transport::Udp, b"UDP")].into_iter().find(is_its)?;
        Some(Self { transport, known_by: Mark::Inode(inode) })
    }
}

impl Callers {
    pub fn insert(&mut self, socket: Socket, actor: Arc<Actor>) {
        self.has_inodes |= matches!(socket.known_by, Mark::Inode(_));
        self.holders.insert(socket, actor);
    }

    /// Where nobody is known, the unit is to blame.
    pub fn at(&self, transport: Transport, port: u16) -> Arc<Actor> {
        let by_inode = || {
            let mut inodes = open_sockets(transport).into_iter().filter(|(own, _)| *own == port);
            inodes.find_map(|(_, inode)| self.holders.get(&Socket { transport, known_by: Mark::Inode(inode) }))
        };
        let unknown = || Arc::new(Actor { origin: Origin::Unit(None), tool: None, chain: Vec::new() });
        // A port may have had an earlier holder, but an inode is that of the open socket.
        let holder =
            self.has_inodes.then(by_inode).flatten().or_else(|| self.holders.get(&Socket::at(transport, port)));
        holder.cloned().unwrap_or_else(unknown)
    }
}

/// Each one's port and inode.
fn open_sockets(transport: Transport) -> Vec<(u16, u64)> {
    let table = if transport == Transport::Tcp { "tcp" } else { "udp" };
    let text =
        ["", "6"].map(|family| std::fs::read_to_string(format!("/proc/net/{table}{family}")).unwrap_or_default());
    text.concat().lines().filter_map(row).collect()
}

fn row(line: &str) -> Option<(u16, u64)> {
    let mut columns = line.split_whitespace();
    let port = u16::from_str_radix(columns.nth(1)?.split_once(':')?.1, 16).ok()?;
    Some((port, columns.nth(7)?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_socket_that_is_known_by_inode_is_found_by_its_port() {
        let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let (port, file) = (socket.local_addr().unwrap().port(), std::fs::File::from(OwnedFd::from(socket)));
        let mut callers = Callers::default();
        let manager = Arc::new(Actor { origin: Origin::Manager, tool: None, chain: Vec::new() });
        callers.insert(Socket::at(Transport::Udp, port), callers.at(Transport::Udp, port));
        callers.insert(Socket::with_inode(file.metadata().unwrap().ino(), b"").unwrap(), manager);
        assert_eq!(callers.at(Transport::Udp, port).origin, Origin::Manager);
        assert_eq!(callers.at(Transport::Tcp, port).origin, Origin::Unit(None));
    }
}
