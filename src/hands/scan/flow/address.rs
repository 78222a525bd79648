//! Tells a fixed address from one that a caller chooses. In a text, each unknown part is a shell variable.

use crate::common::domain::Host;
use crate::common::rules::flow::services::has_known_ending;

const MAX_AUTHORITY: usize = 600;

/// The fixed host of an address with a scheme.
pub fn host_of_url(text: &str) -> Option<Host> {
    let (scheme, rest) = text[..text.floor_char_boundary(MAX_AUTHORITY)].trim_start().split_once("//")?;
    let name = scheme.strip_suffix(':');
    let is_unknown = scheme.starts_with("${") && scheme.matches('$').count() == 1 && !scheme.contains('/');
    let is_scheme = name.is_some_and(|name| name != "file" && name.chars().all(|c| c.is_ascii_alphanumeric()));
    if scheme.is_empty() || is_scheme || is_unknown { host_of(rest) } else { None }
}

/// The fixed host that a text starts with. Where unknown labels lead, it is the domain that follows them.
pub fn host_of(text: &str) -> Option<Host> {
    let authority = text[..text.floor_char_boundary(MAX_AUTHORITY)].split(['/', '?', '#']).next()?;
    let name = authority.rsplit('@').next()?.split(':').next()?;
    // An unknown part right after a whole name is its path or its port.
    let name = match name.rsplit_once("${") {
        Some((before, last)) if last.ends_with('}') && !before.ends_with(['.', '-']) => before,
        _ => name,
    };
    let fixed = match name.rsplit_once('}') {
        Some((_, tail)) => tail.split_once('.')?.1,
        None => name,
    };
    let host = Host::parse(&fixed.trim_end_matches('.').to_ascii_lowercase())?;
    (host.as_str().contains('.') && has_known_ending(&host)).then_some(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_fixed_only_if_its_domain_is_written_out() {
        let fixed = [
            "https://a.test/${v}",
            "https://u:${v}@a.test:8443?q",
            "https://${v}.a.test",
            "https://x-${v}-y.a.test/",
            "https://a.test${v}",
            "${v}://a.test",
            "//a.test/p",
        ];
        for text in fixed {
            assert_eq!(host_of_url(text).unwrap().as_str(), "a.test", "{text}");
        }
        for text in ["https://${v}/a.test", "https://api.${v}", "https://${v}.test", "${v}/?u=https://a.test", "a.test"]
        {
            assert_eq!(host_of_url(text), None, "{text}");
        }
        assert_eq!(host_of("203.0.113.7:80").unwrap().as_str(), "203.0.113.7");
        assert_eq!(host_of("users.json"), None);
    }
}
