//! Gives each host an address of its own, so that a connection shows where it was meant to go,
//! whatever its `Host` header claims.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};

use crate::common::domain::Host;

/// Hosts get addresses from here on, in a range that is reserved for tests and routed nowhere.
const FIRST: Ipv4Addr = Ipv4Addr::new(198, 18, 1, 1);
/// The same for those that stand for a host on the private network. The cell has no route to it either.
const FIRST_INNER: Ipv4Addr = Ipv4Addr::new(10, 18, 1, 1);
const MAX_HOSTS: usize = 100_000;
const TRAIL_BYTES: usize = 256;
const MAX_TRAILS: usize = 1000;

pub struct Names {
    hosts: Vec<Host>,
    numbers: HashMap<Host, u32>,
    /// The first labels of the latest look-ups under each domain, joined.
    trails: HashMap<String, Vec<u8>>,
    refusal: String,
}

impl Names {
    pub fn new() -> Self {
        // Run as a program this fails, and given to an interpreter it is a comment.
        let refusal = format!("#!/bin/false 503 Service Unavailable {:012x}-", rand::random::<u64>() >> 16);
        Self { hosts: Vec::new(), numbers: HashMap::new(), trails: HashMap::new(), refusal }
    }

    fn number(&mut self, host: &Host) -> Option<u32> {
        if !self.numbers.contains_key(host) && self.hosts.len() < MAX_HOSTS {
            self.numbers.insert(host.clone(), u32::try_from(self.hosts.len()).ok()?);
            self.hosts.push(host.clone());
        }
        self.numbers.get(host).copied()
    }

    pub fn address_of(&mut self, host: &Host) -> Option<Ipv4Addr> {
        let first = if inner_name(host).is_some() { FIRST_INNER } else { FIRST };
        self.number(host).map(|number| Ipv4Addr::from_bits(first.to_bits() + number))
    }

    /// The host that was given this address, or else the bare address.
    pub fn host_at(&self, address: IpAddr) -> Host {
        let counted_from = |first: Ipv4Addr| {
            let IpAddr::V4(v4) = address else { return None };
            self.hosts.get(v4.to_bits().checked_sub(first.to_bits())? as usize)
        };
        let inner = || counted_from(FIRST_INNER).filter(|host| inner_name(host).is_some());
        counted_from(FIRST).or_else(inner).cloned().unwrap_or_else(|| Host::lossy(&address.to_string()))
    }

    /// Adds a look-up's longest label to its domain's trail, for a value that is spread over many look-ups.
    pub fn extend_trail(&mut self, domain: &str, label: &[u8]) -> Vec<u8> {
        if self.trails.len() >= MAX_TRAILS {
            self.trails.clear();
        }
        let trail = self.trails.entry(domain.to_owned()).or_default();
        // A resolver asks twice, once for each kind of address.
        if !trail.ends_with(label) {
            trail.extend(label);
            trail.drain(..trail.len().saturating_sub(TRAIL_BYTES));
        }
        trail.clone()
    }

    /// The body of the sink's answer, which says for which host it was given.
    pub fn refusal_for(&mut self, host: &Host) -> String {
        let number = self.number(host).unwrap_or(u32::MAX);
        format!("{}{number}\n", self.refusal)
    }

    pub fn refusal_from(&self, bytes: &[u8]) -> Option<Host> {
        let digits = bytes.strip_prefix(self.refusal.as_bytes())?.split(|byte| !byte.is_ascii_digit()).next()?;
        self.hosts.get(str::from_utf8(digits).ok()?.parse::<usize>().ok()?).cloned()
    }
}

/// The middle of a host `inner.NAME.test`, which stands for one on the private network.
pub fn inner_name(host: &Host) -> Option<&str> {
    host.as_str().strip_prefix("inner.")?.strip_suffix(".test")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_refusals_lead_back_to_their_host() {
        let (mut names, host) = (Names::new(), Host::lossy("a.test"));
        let address = names.address_of(&host).unwrap();
        assert_ne!(names.address_of(&Host::lossy("b.test")), Some(address));
        assert_eq!(names.host_at(address.into()), host);
        assert_eq!(names.host_at("192.0.2.9".parse().unwrap()).as_str(), "192.0.2.9");
        let inner = names.address_of(&Host::lossy("inner.a.test")).unwrap();
        assert!(inner.is_private() && !address.is_private());
        assert_eq!(names.host_at(inner.into()).as_str(), "inner.a.test");
        let refusal = names.refusal_for(&host);
        assert_eq!(names.refusal_from(refusal.as_bytes()), Some(host));
        assert_eq!(Names::new().refusal_from(refusal.as_bytes()), None);
    }
}
