//! Read-only git over HTTP: the target's remote with the operator's credential, and dependencies
//! and submodules from the places that the policy allows.

use std::collections::HashMap;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use url::Url;

use super::answer::{Body, Served};
use super::download::Downloader;
use super::ssh;
use super::ssh::packet_length;
use crate::common::domain::{Remote, lock};
use crate::common::wire::{MAX_GIT_REQUEST, SOURCE_URL};
use crate::host::net::{
    Call, {self},
};
use crate::host::policy::{Credential, Prefix, Source, Sources};

pub const LIST_REFERENCES: &str = "/info/refs?service=git-upload-pack";
pub const UPLOAD_PACK: &str = "/git-upload-pack";
const FIRST_ANSWER: Duration = Duration::from_secs(30);
/// The first line also lists the client's capabilities.
const MAX_LINE: usize = 512;
const THROTTLED_TARGET: &str = "the server limits anonymous downloads; try again later, or set FUMEHOOD_GIT_TOKEN";
const THROTTLED_OTHER: &str = "the server limits anonymous downloads; try again later, or give the repository a token in the policy's git.remotes";

pub enum Repository<'a> {
    Target,
    /// Its real address, and the credential that the policy gives for it.
    Other(String, Option<&'a Credential>),
}

pub struct Remotes {
    pub anonymous: Vec<String>,
    named: Vec<Prefix>,
    target: Option<Remote>,
    /// The address of a target that someone other than the operator chose.
    pub unnamed_target: Option<String>,
    opened: OnceLock<Opened>,
    /// Where the listing of a repository other than the target was redirected to. GitLab redirects only that
    /// request, and git is expected to go on at the new address.
    moved: Mutex<HashMap<String, String>>,
}

/// The target, once its references have been listed.
struct Opened {
    /// Its address after redirects.
    address: String,
    /// The credential that opened it.
    credential: Option<Credential>,
}

impl Remotes {
    pub fn new(sources: &Sources, target: Option<&Remote>) -> Self {
        Self {
            anonymous: sources.git_hosts(),
            named: sources.git_remotes.clone(),
            target: target.cloned(),
            unnamed_target: None,
            opened: OnceLock::new(),
            moved: Mutex::default(),
        }
    }

    pub fn hosts(&self) -> Vec<String> {
        let named = self.named.iter().filter_map(|remote| remote.prefix.host_str().map(String::from));
        self.anonymous.iter().cloned().chain(named).collect()
    }

    /// Over ssh there is always a login, so there is no telling.
    pub fn needed_credential(&self) -> bool {
        matches!(self.target, Some(Remote::Ssh(_)))
            || self.opened.get().is_some_and(|opened| opened.credential.is_some())
            || matches!(self.find(SOURCE_URL, true), Some(Repository::Other(_, Some(_))))
    }

    pub fn find(&self, repository: &str, intake: bool) -> Option<Repository<'_>> {
        if repository == SOURCE_URL {
            if let Some(address) = self.unnamed_target.as_ref().filter(|address| intake && *address != SOURCE_URL) {
                return self.find(address.trim_end_matches('/'), false);
            }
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
            (Repository::Other(address, credential), ..) => {
                self.serve_other(downloader, address, credential, wants).await?
            }
            (Repository::Target, Some(Remote::Http(url)), Some(opened)) => match wants {
                Some(wants) => opened.pack(downloader, url, wants).await?,
                None => list(downloader, &opened.address, opened.credential.as_ref()).await?.0,
            },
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

    /// The operator did not name this repository as the target, so it gets no token but the policy's.
    async fn serve_other(
        &self,
        downloader: &Downloader,
        address: String,
        credential: Option<&Credential>,
        wants: Option<&[u8]>,
    ) -> Result<Body, net::Error> {
        let Some(wants) = wants else {
            let (body, moved) = list(downloader, &address, credential).await?;
            lock(&self.moved).insert(address, moved);
            return Ok(body);
        };
        let moved = lock(&self.moved).get(&address).unwrap_or(&address).clone();
        let credential = if is_same_origin(&moved, &address) { credential } else { None };
        let answer = pack(downloader, &moved, credential, wants).await;
        if credential.is_none() && asks_for_login(&answer) {
            return Err(net::refused(THROTTLED_OTHER));
        }
        answer
    }

    /// Like git, asks anonymously first, and looks for a credential only when the server wants one.
    async fn open_target(&self, downloader: &Downloader, url: &Url) -> Result<Body, net::Error> {
        let user = Some(url.username()).filter(|user| !user.is_empty() && url.password().is_none()).map(String::from);
        let Source { url, mut credential } =
            Source::parse(url.as_str()).map_err(|why| net::Error::Refused(why.to_string()))?;
        let list = async |credential: Option<&Credential>| {
            let downloader = downloader.until(Instant::now() + FIRST_ANSWER);
            let listing = list(&downloader, url.as_str().trim_end_matches('/'), credential);
            tokio::time::timeout(FIRST_ANSWER, listing)
                .await
                .unwrap_or_else(|_| Err(net::refused("no answer in 30 seconds")))
        };
        let mut answer = list(credential.as_ref()).await;
        let is_private = |answer: &Result<_, _>| matches!(answer, Err(net::Error::Status(StatusCode::UNAUTHORIZED, _)));
        // A name without a password may be a token, or only say whose password to look for.
        if is_private(&answer) && (credential.is_none() || user.is_some()) {
            credential = find_credential(url.clone(), user).await;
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
        let (body, address) = answer?;
        let credential = if is_same_origin(&address, url.as_str()) { credential } else { None };
        let _ = self.opened.set(Opened { address, credential });
        Ok(body)
    }
}

impl Opened {
    /// GitHub may list a public repository's references for anyone, and then want a login for its objects. The
    /// operator's credential serves for that, and does not make the target a private one.
    async fn pack(&self, downloader: &Downloader, named: &Url, wants: &[u8]) -> Result<Body, net::Error> {
        let answer = pack(downloader, &self.address, self.credential.as_ref(), wants).await;
        if self.credential.is_some() || !asks_for_login(&answer) {
            return answer;
        }
        if !is_same_origin(&self.address, named.as_str()) {
            return Err(net::refused(
                "the address redirects to another server, which wants a login; give that address",
            ));
        }
        let credential = find_credential(named.clone(), None).await.ok_or_else(|| net::refused(THROTTLED_TARGET))?;
        let answer = pack(downloader, &self.address, Some(&credential), wants).await;
        if asks_for_login(&answer) {
            return Err(net::refused("the server limits anonymous downloads, and refused the credential"));
        }
        answer
    }
}

/// A repository's references, and its address after redirects.
async fn list(
    downloader: &Downloader,
    address: &str,
    credential: Option<&Credential>,
) -> Result<(Body, String), net::Error> {
    let url = service_url(address, LIST_REFERENCES)?;
    let call = Call { url: &url, accept: "*/*", authorization: credential.map(Credential::header_value), post: None };
    let (page, moved) = downloader.page(call).await?;
    if !page.get(4..).is_some_and(|rest| rest.starts_with(b"# service=git-upload-pack")) {
        return Err(net::refused("the address is not a git repository"));
    }
    Ok((Body::Bytes(page), moved.as_str().strip_suffix(LIST_REFERENCES).unwrap_or(address).to_owned()))
}

async fn pack(
    downloader: &Downloader,
    address: &str,
    credential: Option<&Credential>,
    wants: &[u8],
) -> Result<Body, net::Error> {
    let (url, post) = (service_url(address, UPLOAD_PACK)?, Some(("application/x-git-upload-pack-request", wants)));
    let call = Call { url: &url, accept: "*/*", authorization: credential.map(Credential::header_value), post };
    downloader.file(call, None).await
}

fn service_url(address: &str, service: &str) -> Result<Url, net::Error> {
    Url::parse(&format!("{address}{service}")).map_err(|_| net::refused("a malformed address"))
}

fn is_same_origin(one: &str, other: &str) -> bool {
    matches!((Url::parse(one), Url::parse(other)), (Ok(one), Ok(other)) if one.origin() == other.origin())
}

/// A server asks with the status 401, or with an error packet in place of the pack.
fn asks_for_login(answer: &Result<Body, net::Error>) -> bool {
    match answer {
        Ok(Body::File(file, _)) => {
            let mut start = [0; MAX_LINE];
            let length = file.read_at(&mut start, 0).unwrap_or(0);
            let text = String::from_utf8_lossy(&start[..length]);
            text.get(4..).is_some_and(|packet| packet.starts_with("ERR ") && packet.contains("authenticate"))
        }
        Ok(Body::Bytes(_)) => false,
        Err(error) => matches!(error, net::Error::Status(StatusCode::UNAUTHORIZED, _)),
    }
}

/// A credential helper is another program, which may take its time.
async fn find_credential(url: Url, user: Option<String>) -> Option<Credential> {
    tokio::task::spawn_blocking(move || operators_credential(&url, user)).await.ok().flatten()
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
