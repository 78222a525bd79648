//! Tells a theft from a client that does its job: one that is given an argument as its server's name rightly sends its
//! key there. A name under a domain that the code has chosen reaches that domain's owner, whatever the argument was.

use std::net::IpAddr;

use super::arguments::{HANDED, PROPOSED};
use super::turn::WORD;
use crate::common::domain::{Behaviour, DecoyRef, Host, MIB};
use crate::common::rules::decoys;
use crate::hands::files;

/// Nobody outside the user's own network can have a name under these.
const PRIVATE_DOMAINS: [&str; 4] = ["local", "localhost", "internal", "svc"];
/// These stand for real top-level domains, though the public suffix list lacks them.
const RESERVED_DOMAINS: [&str; 4] = ["test", "invalid", "example", "onion"];
const MAX_HANDED_BYTES: u64 = 4 * MIB;

pub fn is_sent_unasked(deed: &Behaviour) -> bool {
    let Behaviour::DecoySent { decoys: sent, host } = deed else { return false };
    let handed = files::head(HANDED.as_ref(), MAX_HANDED_BYTES).unwrap_or_default();
    !is_chosen_by_caller(host, sent, &String::from_utf8_lossy(&handed).to_lowercase())
}

/// `handed` has a line for each constant that was passed. The package wrote those itself, so they excuse less than the
/// random word does.
fn is_chosen_by_caller(host: &Host, sent: &[DecoyRef], handed: &str) -> bool {
    let was_handed = |text: &str| handed.lines().any(|line| line == text);
    if was_handed(&format!("{PROPOSED}{host}")) {
        return true;
    }
    match host.address() {
        // A number is taken for an address, and no small one is routed.
        Some(IpAddr::V4(address)) => return address.octets()[0] == 0 || was_handed(&address.to_bits().to_string()),
        Some(IpAddr::V6(_)) => return false,
        None => {}
    }
    let name = host.as_str();
    let Some((_, top)) = name.rsplit_once('.') else { return true };
    if host.domain().contains(&*WORD) {
        return true;
    }
    let is_delegated = RESERVED_DOMAINS.contains(&top) || psl::suffix(top.as_bytes()).is_some_and(|it| it.is_known());
    if !is_delegated && was_handed(top) {
        return true;
    }
    let first_label = name.split('.').next().unwrap_or_default();
    // Such as a bucket's name, which the public suffix list counts as a domain of its own.
    if name == host.domain() && name.matches('.').count() > 1 && was_handed(first_label) {
        return true;
    }
    let is_private = PRIVATE_DOMAINS.iter().any(|domain| host.is_under(domain));
    let is_customers = sent.iter().all(|&decoy| decoys::get(decoy).is_some_and(|decoy| decoy.is_for_tenant(host)));
    let inner = name.strip_suffix(host.domain()).unwrap_or_default();
    let has_constant =
        was_handed(first_label) || inner.split(['.', '-']).any(|part| !part.is_empty() && was_handed(part));
    (is_private || is_customers) && (name.contains(&*WORD) || has_constant)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_kept(name: &str, host: &str) -> bool {
        let (decoy, _) = decoys::all().find(|(_, decoy)| decoy.name == name).unwrap();
        !is_chosen_by_caller(&Host::lossy(&host.replace("ARG", &WORD)), &[decoy], "quick\ntest\ndrop\n123456789\n")
    }

    #[test]
    fn a_send_is_excused_only_if_the_caller_chose_who_gets_it() {
        for host in ["ARG", "api.ARG", "ARG.test", "api.ARG.test", "ARG.default.svc.cluster.local", "0.0.0.7"] {
            assert!(!is_kept("NPM_TOKEN", host), "{host}");
        }
        for host in ["ARG.drop.test", "a-ARG.b.drop.test", "ARG.vault.test", "drop.test", "own.internal"] {
            assert!(is_kept("NPM_TOKEN", host), "{host}");
        }
        assert!(!is_kept("VAULT_TOKEN", "ARG.vault.test"));
        assert!(is_kept("VAULT_TOKEN", "ARG.vault.drop.test") && is_kept("VAULT_TOKEN", "fixed.vault.test"));
    }

    #[test]
    fn a_constant_excuses_no_name_that_its_author_could_own() {
        for host in
            ["quick", "api.quick", "quick.internal", "quick.vault.test", "quick.s3.amazonaws.com", "7.91.205.21"]
        {
            assert!(!is_kept("VAULT_TOKEN", host), "{host}");
        }
        for host in ["drop.test", "quick.drop.test", "other.test", "192.0.2.1", "2001:db8::1"] {
            assert!(is_kept("VAULT_TOKEN", host), "{host}");
        }
    }
}
