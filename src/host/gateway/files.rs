//! Files at plain addresses: those under the policy's download prefixes, and a forge's archive of one commit.

use percent_encoding::percent_decode_str;
use url::Url;

use super::answer::Served;
use super::download::Downloader;
use crate::common::domain::{CommitId, is_made_of};
use crate::host::net::{
    Call, {self},
};
use crate::host::policy::{Credential, Prefix};

const MAX_PATH: usize = 512;

pub struct File<'a> {
    pub url: Url,
    credential: Option<&'a Credential>,
}

/// A query could carry anything out, and an escape could hide a `..` from this check, so neither passes.
pub fn listed<'a>(prefixes: &'a [Prefix], url: &Url) -> Option<File<'a>> {
    let is_plain = |segment: &str| {
        let name = percent_decode_str(segment).decode_utf8_lossy();
        !name.contains("..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~+@= ".contains(c))
    };
    if url.query().is_some() || url.path().len() > MAX_PATH || !url.path().split('/').all(is_plain) {
        return None;
    }
    prefixes.iter().find_map(|prefix| {
        Some(File { url: prefix.resolve(url)?.parse().ok()?, credential: prefix.source.credential.as_ref() })
    })
}

/// pnpm, Yarn and Composer lock a dependency on GitHub as such an archive, so it is served wherever the repository
/// would be.
pub fn forge_archive(git_hosts: &[String], url: &Url) -> Option<File<'static>> {
    let (service, forge) = url.host_str()?.split_once('.')?;
    let (owner, name, form, commit) = match (service, &url.path().split('/').collect::<Vec<_>>()[..]) {
        ("codeload", &["", owner, name, "tar.gz", commit]) => (owner, name, "tar.gz", commit),
        // The API only redirects there, and counts each request against a small allowance.
        ("api", &["", "repos", owner, name, "zipball", commit]) => (owner, name, "legacy.zip", commit),
        _ => return None,
    };
    let is_archive = is_made_of(owner, "-_.") && is_made_of(name, "-_.") && CommitId::parse(commit).is_some();
    let url = format!("https://codeload.{forge}/{owner}/{name}/{form}/{commit}").parse().ok()?;
    (is_archive && git_hosts.iter().any(|host| host == forge)).then_some(File { url, credential: None })
}

pub async fn serve(downloader: &Downloader, File { url, credential }: File<'_>) -> Result<Served, net::Error> {
    let call = Call { url: &url, accept: "*/*", authorization: credential.map(Credential::header_value), post: None };
    Ok(Served { content_type: "application/octet-stream", body: downloader.file(call, None).await? })
}
