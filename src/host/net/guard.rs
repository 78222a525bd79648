//! Which addresses the host may contact on a cell's behalf.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

pub const PRIVATE: &str = "the address is private";
/// Azure's platform endpoint, which lies in a public range.
const AZURE_PLATFORM: Ipv4Addr = Ipv4Addr::new(168, 63, 129, 16);

/// Whether an address leads into the operator's machine or network.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let special = matches!(v4.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _]);
            special || v4.is_loopback() || v4.is_private() || v4.is_link_local() || v4 == AZURE_PLATFORM
        }
        IpAddr::V6(v6) => {
            let carried =
                |high: u16, low: u16| is_private(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
            match v6.segments() {
                // NAT64 and 6to4 carry an IPv4 address.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
                [first, ..] => !(0x2000..0x4000).contains(&first),
            }
        }
    }
}

/// Checks an address that the operator did not name. A host name is checked when it is resolved.
pub fn admit(url: &Url) -> Result<(), &'static str> {
    let private = match url.host() {
        Some(Host::Ipv4(address)) => is_private(address.into()),
        Some(Host::Ipv6(address)) => is_private(address.into()),
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        None => true,
    };
    if !matches!(url.scheme(), "http" | "https") {
        Err("the address is not http or https")
    } else if private {
        Err(PRIVATE)
    } else {
        Ok(())
    }
}

pub async fn resolves_only_privately(url: &Url) -> bool {
    let found = tokio::net::lookup_host((url.host_str().unwrap_or_default(), 0)).await;
    found.is_ok_and(|found| PublicOnly::keep(false, found).is_err())
}

/// Drops private answers, so the connection uses the very addresses that were checked.
pub struct PublicOnly {
    /// The operator's proxies, which may be private.
    pub proxies: Vec<String>,
}

impl PublicOnly {
    fn keep(is_proxy: bool, found: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, &'static str> {
        let usable: Vec<_> = found.filter(|address| is_proxy || !is_private(address.ip())).collect();
        if usable.is_empty() {
            Err("the download host has a private address; add it to download-hosts in the policy")
        } else {
            Ok(usable)
        }
    }
}

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let is_proxy = self.proxies.iter().any(|proxy| proxy == name.as_str());
        Box::pin(async move {
            let usable = Self::keep(is_proxy, tokio::net::lookup_host((name.as_str(), 0)).await?)?;
            Ok(Box::new(usable.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_refused_in_every_spelling() {
        let hosts = [
            "127.0.0.1",
            "2130706433",
            "0x7f.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.100.100.200",
            "168.63.129.16",
            "[::1]",
            "[::ffff:10.0.0.1]",
            "[fd00:ec2::254]",
            "[fe80::1]",
            "[64:ff9b::a00:1]",
            "[2002:7f00:1::]",
            "localhost",
            "a.localhost.",
        ];
        for host in hosts {
            assert!(admit(&Url::parse(&format!("http://{host}/")).unwrap()).is_err(), "{host}");
        }
        for host in ["192.0.2.1", "[2001:db8::1]", "files.example.test"] {
            assert!(admit(&Url::parse(&format!("https://{host}/")).unwrap()).is_ok(), "{host}");
        }
        assert!(admit(&Url::parse("ftp://files.example.test/").unwrap()).is_err());
    }

    #[test]
    fn private_answers_are_dropped_except_for_a_proxy() {
        let (private, public): (SocketAddr, SocketAddr) =
            ("10.0.0.1:0".parse().unwrap(), "192.0.2.1:0".parse().unwrap());
        assert_eq!(PublicOnly::keep(false, [private, public].into_iter()).unwrap(), [public]);
        assert!(PublicOnly::keep(false, [private].into_iter()).is_err());
        assert_eq!(PublicOnly::keep(true, [private].into_iter()).unwrap(), [private]);
    }
}
