//! What the policy would have to say for a refused download to pass.

use url::{Host, Url};

/// The folder of a file on a named https host, or the file itself if it lies at the top. `None` for an address
/// that no prefix admits, or that nobody should list.
pub fn download_prefix(address: &str) -> Option<String> {
    let url = Url::parse(address).ok().filter(|url| url.scheme() == "https" && url.query().is_none())?;
    let is_named = matches!(url.host()?, Host::Domain(name) if !name.ends_with(".internal"));
    let folder = url.join(".").ok().filter(|folder| folder.path() != "/").unwrap_or(url);
    (is_named && folder.path() != "/").then(|| folder.into())
}

pub fn download_line(prefix: &str) -> String {
    format!("downloads = [{{ prefix = {} }}]", toml::Value::from(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_never_a_whole_host_or_a_bare_address() {
        assert_eq!(download_prefix("https://cdn.test/a/v1/x.tgz").unwrap(), "https://cdn.test/a/v1/");
        assert_eq!(download_prefix("https://cdn.test/x.tgz").unwrap(), "https://cdn.test/x.tgz");
        for address in
            ["https://cdn.test/", "http://cdn.test/a/x", "https://192.0.2.1/a/x", "https://cdn.test/a/x?id=1"]
        {
            assert_eq!(download_prefix(address), None, "{address}");
        }
    }
}
