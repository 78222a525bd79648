//! Makes every IPv4 address the cell's own, so that the sink can answer for any of them. The cell
//! has no device but loopback, so nothing can leave.

use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};

use anyhow::{Result, bail};
use nix::errno::Errno;
use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket};

const LOOPBACK: u32 = 1;
/// Resolvers skip IPv4 on a machine whose only address is 127.0.0.1.
pub const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
pub const RESOLVER: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 2);
const SPARE_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 3);
const INET: u8 = 2;
/// A request that wants an answer, and may create what it names.
const FLAGS: u16 = 0x1 | 0x4 | 0x400;

pub fn route_everything_here() -> Result<()> {
    let kernel = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkRoute)?;
    let (device, up) = (LOOPBACK.to_ne_bytes(), libc::IFF_UP.to_ne_bytes());
    let attribute = |kind: u16, value: [u8; 4]| [&8u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value].concat();
    let add_address = |address: Ipv4Addr, prefix: u8| {
        let body = [&[INET, prefix, 0, 0][..], &device, &attribute(libc::IFA_LOCAL, address.octets())].concat();
        request(&kernel, libc::RTM_NEWADDR, &body)
    };
    // ip link set lo up
    match request(&kernel, libc::RTM_SETLINK, &[[0; 4], device, up, up].concat()) {
        // On gVisor it is up already.
        Err(Errno::EOPNOTSUPP) => {}
        other => other?,
    }
    add_address(OWN_ADDRESS, 32)?;
    // ip route add local default dev lo
    let route =
        [INET, 0, 0, 0, libc::RT_TABLE_LOCAL, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL, 0, 0, 0, 0];
    let routed = request(&kernel, libc::RTM_NEWROUTE, &[&route[..], &attribute(libc::RTA_OIF, device)].concat());
    let is_local = || UdpSocket::bind((RESOLVER, 0)).map(drop);
    if routed.is_err() || is_local().is_err() {
        // gVisor has no local routes, but its loopback answers for the whole subnet of an address.
        add_address(SPARE_ADDRESS, 0)?;
    }
    Ok(is_local()?)
}

/// Whoever made the cell, it must have no way out. Only a capability that no workload has can bring a device up.
pub fn require_only_loopback() -> Result<()> {
    match getifaddrs()?.find(|device| is_way_out(device.flags)) {
        Some(device) => bail!("the cell has the network device {}, so the hands do not start", device.interface_name),
        None => Ok(()),
    }
}

/// Where a tunnel's module is loaded, as under some network plug-ins, every new namespace has a device of it that is down.
fn is_way_out(flags: InterfaceFlags) -> bool {
    flags.contains(InterfaceFlags::IFF_UP) && !flags.contains(InterfaceFlags::IFF_LOOPBACK)
}

fn request(kernel: &OwnedFd, kind: u16, body: &[u8]) -> nix::Result<()> {
    let length = u32::try_from(16 + body.len()).map_err(|_| Errno::EMSGSIZE)?.to_ne_bytes();
    let message = [&length[..], &kind.to_ne_bytes(), &FLAGS.to_ne_bytes(), &[0; 8], body].concat();
    send(kernel.as_raw_fd(), &message, MsgFlags::empty())?;
    let mut answer = [0; 256];
    recv(kernel.as_raw_fd(), &mut answer, MsgFlags::empty())?;
    match i32::from_ne_bytes([answer[16], answer[17], answer[18], answer[19]]) {
        0 => Ok(()),
        status => Err(Errno::from_raw(-status)),
    }
}
