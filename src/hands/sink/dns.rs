//! Datagrams: every name has an address, and everything else is only listened to.

use std::net::Ipv4Addr;
use std::sync::Arc;

use hickory_proto::op::{OpCode, ResponseCode};
use hickory_proto::rr::{RData, Record, RecordType};
use nix::unistd::gethostname;

use super::{Shared, Transport};
use crate::common::domain::{Actor, Host, lock};
use crate::hands::parsers::DnsMessage;

pub const PORT: u16 = 53;

pub(super) async fn receive(shared: Arc<Shared>, socket: std::net::UdpSocket) {
    let Ok((at, socket)) = socket.local_addr().and_then(|at| Ok((at, tokio::net::UdpSocket::from_std(socket)?))) else {
        return;
    };
    let mut buffer = vec![0; 1 << 16];
    while let Ok((length, from)) = socket.recv_from(&mut buffer).await {
        let (actor, datagram) = (shared.caller(Transport::Udp, from.port()), &buffer[..length]);
        if let Some(reply) = (at.port() == PORT).then(|| answer(&shared, &actor, datagram)).flatten() {
            let _ = socket.send_to(&reply, from).await;
        } else {
            let host = lock(&shared.names).host_at(at.ip());
            shared.attempt(&actor, &host, None);
            shared.inspect(&actor, &host, datagram);
        }
    }
}

/// `None` if the bytes are not a query.
pub(super) fn answer(shared: &Shared, actor: &Actor, query: &[u8]) -> Option<Vec<u8>> {
    let message = DnsMessage::from_vec(query).ok()?;
    let question = message.queries.first()?;
    let labels: Vec<&[u8]> = question.name().iter().collect();
    let name = labels.join(&b'.');
    let host = Host::lossy(&String::from_utf8_lossy(&name));

    let longest = labels.iter().rev().skip(2).max_by_key(|label| label.len()).copied().unwrap_or_default();
    let trail = lock(&shared.names).extend_trail(host.last_two_labels(), longest);
    shared.inspect(actor, &host, &[&name, &trail, query].join(&b' '));

    let mut reply = DnsMessage::response(message.metadata.id, OpCode::Query);
    (reply.metadata.recursion_desired, reply.metadata.recursion_available) = (true, true);
    reply.add_query(question.clone());
    // Reverse look-ups, and names of the machine itself, never leave a real machine either.
    let address = if host.is_under("arpa") {
        reply.metadata.response_code = ResponseCode::NXDomain;
        None
    } else if host.is_under("localhost") || gethostname().is_ok_and(|own| own.eq_ignore_ascii_case(host.as_str())) {
        Some(Ipv4Addr::LOCALHOST)
    } else {
        shared.attempt(actor, &host, None);
        lock(&shared.names).address_of(&host)
    };
    if let Some(address) = address
        && question.query_type() == RecordType::A
    {
        reply.add_answer(Record::from_rdata(question.name().clone(), 300, RData::A(address.into())));
    }
    reply.to_vec().ok()
}
