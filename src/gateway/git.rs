//! Read-only git over HTTP: the target's remote with the operator's credential, and dependencies
//! and submodules from the places that the policy allows.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::StatusCode;
use url::Url;

use super::download::Downloader;
use super::{Body, Served, ssh};
use crate::domain::Remote;
use crate::net::{self, Call};
use crate::policy::{Credential, Policy, Prefix, Source};
use crate::wire::{MAX_GIT_REQUEST, SOURCE_URL};

pub const LIST_REFERENCES: &str = "/info/refs?service=git-upload-pack";
pub const UPLOAD_PACK: &str = "/git-upload-pack";
const FIRST_ANSWER: Duration = Duration::from_secs(30);
/// The first line also lists the client's capabilities.
const MAX_LINE: usize = 512;

pub enum Repository<'a> {
    Target,
    /// Its real address, and the credential that the policy gives for it.
    Other(String, Option<&'a Credential>),
}

pub struct Remotes {
    pub anonymous: Vec<String>,
    named: Vec<Prefix>,
    target: Option<Remote>,
    /// The target's address after redirects, and the credential that opened it.
    opened: OnceLock<(String, Option<Credential>)>,
}

impl Remotes {
    pub fn new(policy: &Policy, target: Option<&Remote>) -> Self {
        Self {
            anonymous: policy.git_hosts(),
            named: policy.git_remotes.clone(),
            target: target.cloned(),
            opened: OnceLock::new(),
        }
    }

    pub fn hosts(&self) -> Vec<String> {
        let named = self.named.iter().filter_map(|remote| remote.prefix.host_str().map(String::from));
        self.anonymous.iter().cloned().chain(named).collect()
    }

    /// Over ssh there is always a login, so there is no telling.
    pub fn needed_credential(&self) -> bool {
        matches!(self.target, Some(Remote::Ssh(_)))
            || self.opened.get().is_some_and(|(_, credential)| credential.is_some())
    }

    pub fn find(&self, repository: &str, intake: bool) -> Option<Repository<'_>> {
        if repository == SOURCE_URL {
            return (intake && self.target.is_some()).then_some(Repository::Target);
        }
        let url = Url::parse(repository).ok().filter(|url| url.query().is_none() && url.fragment().is_none())?;
        // Any other escape could hide a `..` from this check, and not from the server.
        if !url.path().replace("%20", "").chars().all(|c| c.is_ascii_alphanumeric() || "/-_.~+".contains(c)) {
            return None;
        }
        for named in &self.named {
            if let Some(address) = named.resolve(&url) {
                return Some(Repository::Other(address, named.source.credential.as_ref()));
            }
        }
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        self.anonymous
            .iter()
            .any(|allowed| allowed == host)
            .then(|| Repository::Other(format!("https://{host}{}", url.path()), None))
    }

    pub async fn serve(
        &self,
        downloader: &Downloader,
        repository: Repository<'_>,
        wants: Option<&[u8]>,
    ) -> Result<Served, net::Error> {
        let body = match (repository, &self.target, self.opened.get()) {
            (Repository::Other(address, credential), ..) => over_http(downloader, &address, credential, wants).await?.0,
            (Repository::Target, _, Some((address, credential))) => {
                over_http(downloader, address, credential.as_ref(), wants).await?.0
            }
            (Repository::Target, Some(Remote::Http(url)), None) if wants.is_none() => {
                self.open_target(downloader, url).await?
            }
            (Repository::Target, Some(Remote::Ssh(login)), None) => ssh::upload_pack(downloader, login, wants).await?,
            (Repository::Target, ..) => return Err(net::refused("the remote has not been opened")),
        };
        let content_type = match wants {
            Some(_) => "application/x-git-upload-pack-result",
            None => "application/x-git-upload-pack-advertisement",
        };
        Ok(Served { content_type, body })
    }

    /// Like git, asks anonymously first, and looks for a credential only when the server wants one.
    async fn open_target(&self, downloader: &Downloader, url: &Url) -> Result<Body, net::Error> {
        let user = Some(url.username()).filter(|user| !user.is_empty() && url.password().is_none()).map(String::from);
        let Source { url, mut credential } = Source::parse(url.as_str()).map_err(net::Error::Refused)?;
        let list = async |credential: Option<&Credential>| {
            let listing = over_http(downloader, url.as_str().trim_end_matches('/'), credential, None);
            tokio::time::timeout(FIRST_ANSWER, listing)
                .await
                .unwrap_or_else(|_| Err(net::refused("no answer in 30 seconds")))
        };
        let mut answer = list(credential.as_ref()).await;
        let is_private = |answer: &Result<_, _>| matches!(answer, Err(net::Error::Status(StatusCode::UNAUTHORIZED, _)));
        // A name without a password may be a token, or only say whose password to look for.
        if is_private(&answer) && (credential.is_none() || user.is_some()) {
            let wanted = url.clone();
            credential = tokio::task::spawn_blocking(move || operators_credential(&wanted, user)).await.ok().flatten();
            if credential.is_some() {
                answer = list(credential.as_ref()).await;
            }
        }
        if is_private(&answer) {
            return Err(net::refused(match credential {
                Some(_) => "the server refused the credential",
                None => "it does not exist, or needs a credential; set FUMEHOOD_GIT_TOKEN or a git credential helper",
            }));
        }
        let (body, moved) = answer?;
        let same_origin = Url::parse(&moved).is_ok_and(|moved| moved.origin() == url.origin());
        let _ = self.opened.set((moved, credential.filter(|_| same_origin)));
        Ok(body)
    }
}

/// Also returns the repository's address after redirects.
async fn over_http(
    downloader: &Downloader,
    address: &str,
    credential: Option<&Credential>,
    wants: Option<&[u8]>,
) -> Result<(Body, String), net::Error> {
    let service = if wants.is_some() { UPLOAD_PACK } else { LIST_REFERENCES };
    let url = Url::parse(&format!("{address}{service}")).map_err(|_| net::refused("a malformed address"))?;
    let post = wants.map(|body| ("application/x-git-upload-pack-request", body));
    let call = Call { url: &url, accept: "*/*", authorization: credential.map(Credential::header_value), post };
    if wants.is_some() {
        return Ok((downloader.file(call, None).await?, address.to_owned()));
    }
    let (page, moved) = downloader.page(call).await?;
    if !page.get(4..).is_some_and(|rest| rest.starts_with(b"# service=git-upload-pack")) {
        return Err(net::refused("the address is not a git repository"));
    }
    Ok((Body::Bytes(page), moved.as_str().strip_suffix(LIST_REFERENCES).unwrap_or(address).to_owned()))
}

fn operators_credential(url: &Url, user: Option<String>) -> Option<Credential> {
    let is_github = url.scheme() == "https" && url.host_str() == Some("github.com");
    let variables = &["FUMEHOOD_GIT_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"][..if is_github { 3 } else { 1 }];
    if let Some(token) = variables.iter().filter_map(|name| std::env::var(name).ok()).find(|token| !token.is_empty()) {
        return Some(
            user.map_or_else(|| Credential::git_token(token.trim()), |user| Credential::basic(&user, token.trim())),
        );
    }
    // The user's and the system's settings only; no repository's.
    let settings = git2::Config::open_default().ok()?;
    let (user, password) = git2::CredentialHelper::new(url.as_str().trim_end_matches('/'))
        .username(user.as_deref())
        .config(&settings)
        .execute()?;
    Some(Credential::basic(&user, &password))
}

/// Whether a body holds only the packet lines of a fetch.
pub fn is_upload_pack(body: &[u8]) -> bool {
    let verbs = ["want ", "have ", "done", "shallow ", "deepen", "filter "];
    let mut rest = body;
    while let Some((length, tail)) = rest.split_first_chunk() {
        rest = match packet_length(*length) {
            Some(0) => tail,
            Some(length @ 5..=MAX_LINE) => match tail.split_at_checked(length - 4) {
                Some((line, tail)) if verbs.iter().any(|verb| line.starts_with(verb.as_bytes())) => tail,
                _ => return false,
            },
            _ => return false,
        };
    }
    rest.is_empty() && body.len() as u64 <= MAX_GIT_REQUEST
}

/// The length of a packet line, which counts these four digits.
pub fn packet_length(digits: [u8; 4]) -> Option<usize> {
    usize::from_str_radix(std::str::from_utf8(&digits).ok()?, 16).ok()
}
