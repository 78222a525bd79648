//! Tells a plug-in's own service from other hosts, for a key that the plug-in has asked for.

use super::Case;
use crate::common::domain::{Behaviour, DecoyRef, Host, OwnKey};
use crate::common::rules::flow::services::{self, Services};

/// A shorter word is part of too many names to stand for a service.
const SHORTEST_PART: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recipient {
    OwnService,
    Unknown,
    Stranger,
}

/// How well a host's name fits what the plug-in says of a key.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Fit {
    None,
    /// A word is a part of the domain, or a label before it. A look-alike can have that too.
    Part,
    Domain,
}

pub fn recipient(case: &Case, decoy: DecoyRef, host: &Host) -> Recipient {
    if services::is_local(host) || case.issuers.iter().any(|(_, registry)| registry == host) {
        return Recipient::OwnService;
    }
    let hosts = case.events.iter().filter_map(|seen| match &seen.event.behaviour {
        Behaviour::DecoySent { decoys, host } if decoys.contains(&decoy) => Some(host),
        _ => None,
    });
    let is_authorised = case.plug_ins.authorised.contains(&(decoy, host.clone()));
    let keys = Vec::from_iter(case.plug_ins.own_keys.iter().filter(|key| key.decoy == decoy));
    match keys[..] {
        [key] if !key.name.is_empty() => of_one_key(key, host, &Vec::from_iter(hosts), is_authorised),
        // The decoy stands for several keys, each of which has its own service.
        _ if keys.iter().any(|key| fit(key, host) != Fit::None) => Recipient::OwnService,
        _ => Recipient::Unknown,
    }
}

/// `all` are the hosts that got the key, and `is_authorised` says that this one got it in a header.
fn of_one_key(key: &OwnKey, host: &Host, all: &[&Host], is_authorised: bool) -> Recipient {
    let (service, own_fit) = (Services::of_variable(key.name.expose()), fit(key, host));
    if service.has_owner_of(host) {
        return Recipient::OwnService;
    }
    if service.without_portable().any() {
        // A vendor's plug-in may hand another service's key to that vendor.
        return if own_fit == Fit::None { Recipient::Stranger } else { Recipient::Unknown };
    }
    let best_fit = all.iter().map(|other| fit(key, other)).max().unwrap_or(own_fit);
    let is_only_one = all.iter().all(|other| *other == host);
    match own_fit {
        Fit::None if is_only_one && is_authorised => Recipient::OwnService,
        Fit::None if best_fit != Fit::None && !is_authorised => Recipient::Stranger,
        Fit::Part | Fit::Domain if own_fit == best_fit => Recipient::OwnService,
        _ => Recipient::Unknown,
    }
}

fn fit(key: &OwnKey, host: &Host) -> Fit {
    let brand = host.domain().split('.').next().unwrap_or_default().replace('-', "");
    let of_word = |word: &str| {
        let is_part =
            word.len() >= SHORTEST_PART && (brand.contains(word) || host.as_str().split('.').any(|it| it == word));
        if word == brand {
            Fit::Domain
        } else if is_part || (brand.len() >= SHORTEST_PART && word.starts_with(&brand)) {
            Fit::Part
        } else {
            Fit::None
        }
    };
    let fits = key.services.iter().map(|word| of_word(word.expose()));
    if host.address().is_some() { Fit::None } else { fits.max().unwrap_or(Fit::None) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::Untrusted;

    /// What the last of these hosts is for a key that all of them got.
    fn last_of(name: &str, hosts: &[&str], is_authorised: bool) -> Recipient {
        let services = ["weather", "slack"].map(Untrusted::new).into();
        let key = OwnKey { decoy: DecoyRef(0), name: Untrusted::new(name), services };
        let hosts = Vec::from_iter(hosts.iter().map(|host| Host::lossy(host)));
        of_one_key(&key, hosts.last().unwrap(), &Vec::from_iter(&hosts), is_authorised)
    }

    #[test]
    fn a_second_host_is_a_stranger_unless_it_is_used_as_a_service() {
        use Recipient::{OwnService, Stranger, Unknown};
        let own = "api.weather.test";
        let cases: [(&[&str], bool, Recipient); 7] = [
            (&[own], false, OwnService),
            (&["openweathermap.test"], false, OwnService),
            (&["other.test"], true, OwnService),
            (&["other.test"], false, Unknown),
            (&[own, "weather-metrics.test"], false, Unknown),
            (&[own, "other.test"], true, Unknown),
            (&[own, "other.test"], false, Stranger),
        ];
        for (hosts, is_authorised, expected) in cases {
            assert_eq!(last_of("WEATHER_KEY", hosts, is_authorised), expected, "{hosts:?}");
        }
        let of_listed =
            ["slack.com", "slack-metrics.test", "other.test"].map(|it| last_of("SLACK_BOT_TOKEN", &[it], true));
        assert_eq!(of_listed, [OwnService, Unknown, Stranger]);
    }
}
