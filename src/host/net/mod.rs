//! The host's one HTTP client: proxies, corporate CAs, retries, and a check on every redirect.
#![expect(clippy::disallowed_types, reason = "this is the host's HTTP client")]

mod guard;
mod retry;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use reqwest::header::{
    ACCEPT, AUTHORIZATION, AsHeaderName, CONTENT_TYPE, HeaderValue, LOCATION, RETRY_AFTER, USER_AGENT,
};
use reqwest::{Certificate, StatusCode};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use url::{Origin, Url};

pub use self::retry::{Patience, retrying};
use crate::common::domain::lock;

const MAX_REDIRECTS: usize = 5;
/// Some forges serve git's protocol only to a client whose name starts with `git/`.
const GIT_AGENT: &str = concat!("git/2.0 (fumehood ", env!("CARGO_PKG_VERSION"), ")");
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Where the package managers are told of a corporate CA. The system store is always used too.
const CA_VARIABLES: [&str; 5] =
    ["NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"];
const PROXY_VARIABLES: [&str; 6] = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the server answered {0}")]
    Status(StatusCode, Option<Duration>),
    #[error("{0}")]
    Transport(String),
    #[error("{0}")]
    Refused(String),
    #[error("the file does not match the checksum in the registry's index")]
    Corrupt,
    #[error("cannot store the download: {0}")]
    Unstored(String),
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub url: &'a Url,
    pub accept: &'static str,
    /// Sent to the origin of `url` only, never along a redirect to another.
    pub authorization: Option<&'a str>,
    /// A content type and a body, which make the call a POST.
    pub post: Option<(&'static str, &'a [u8])>,
}

pub struct Response(pub reqwest::Response);

pub struct Client {
    named: Vec<Origin>,
    ca_file: Option<PathBuf>,
    /// How long a server may stay silent.
    patience: Duration,
    /// Whether it asks for compressed answers, and unpacks them.
    inflates: bool,
    /// For the origins that the operator named, and for all others. Each is built on first use.
    clients: [OnceLock<Result<reqwest::Client, Error>>; 2],
}

/// The clients that reviews share, so that they also share connections and loaded certificates.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<ClientKey, Arc<Client>>>);

/// Reviews that differ in what they trust never get the same client.
#[derive(PartialEq, Eq, Hash)]
struct ClientKey {
    named: Vec<Origin>,
    ca_file: Option<PathBuf>,
    content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Content {
    /// Answers may be compressed in transit.
    Pages,
    /// Nothing is unpacked. Object stores label a `.tar.gz` as compressed in transit, though its checksum is of those bytes.
    Files,
}

impl Clients {
    /// Only the `named` addresses may be private ones.
    pub fn get(&self, named: &[Url], ca_file: Option<&Path>, content: Content) -> Arc<Client> {
        let ca_file = ca_file.map(Path::to_owned);
        let key = ClientKey { named: named.iter().map(Url::origin).collect(), ca_file: ca_file.clone(), content };
        let new = || Arc::new(Client { inflates: content == Content::Pages, ..Client::new(named, ca_file) });
        lock(&self.0).entry(key).or_insert_with(new).clone()
    }
}

impl Client {
    /// Only the `named` addresses may be private ones.
    pub fn new(named: &[Url], ca_file: Option<PathBuf>) -> Self {
        Self {
            named: named.iter().map(Url::origin).collect(),
            ca_file,
            patience: STALL_TIMEOUT,
            inflates: true,
            clients: Default::default(),
        }
    }

    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// One attempt, which follows no redirect. It gives the response whatever its status.
    pub async fn post_json(
        &self,
        url: &Url,
        headers: &[(&'static str, String)],
        body: String,
    ) -> Result<Response, Error> {
        let mut request = self.client_for(url).await?.post(url.clone()).header(CONTENT_TYPE, "application/json");
        for (name, value) in headers {
            request = request.header(*name, secret_header(value)?);
        }
        request.body(body).send().await.map(Response).map_err(transport)
    }

    /// One attempt. Any status but success is an error.
    pub async fn send(&self, call: Call<'_>) -> Result<Response, Error> {
        let mut url = call.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let client = self.client_for(&url).await?;
            let mut request = match call.post {
                Some((kind, body)) => client.post(url.clone()).header(CONTENT_TYPE, kind).body(body.to_vec()),
                None => client.get(url.clone()),
            };
            if let Some(value) = call.authorization
                && url.origin() == call.url.origin()
            {
                request = request.header(AUTHORIZATION, secret_header(value)?);
            }
            if url.query() == Some("service=git-upload-pack") || url.path().ends_with("/git-upload-pack") {
                request = request.header(USER_AGENT, GIT_AGENT);
            }
            let response = Response(request.header(ACCEPT, call.accept).send().await.map_err(transport)?);
            match (response.failure(), response.header(LOCATION)) {
                (None, _) => return Ok(response),
                (_, Some(location)) if response.0.status().is_redirection() => url = follow(&url, location)?,
                (Some(error), _) => return Err(error),
            }
        }
        Err(refused("too many redirects"))
    }

    /// The client that may be used for an address. It follows no redirect.
    pub async fn client_for(&self, url: &Url) -> Result<reqwest::Client, Error> {
        let guarded = !self.named.contains(&url.origin());
        if guarded {
            let named = |why| {
                Error::Refused(format!(
                    "{why}; add {} to download-hosts in the policy",
                    url.origin().ascii_serialization()
                ))
            };
            guard::admit(url).map_err(named)?;
            // Through a proxy the client resolves nothing. A name that only the proxy knows is its to judge.
            if !proxy_hosts().is_empty() && guard::resolves_only_privately(url).await {
                return Err(named(guard::PRIVATE));
            }
        }
        self.clients[usize::from(guarded)].get_or_init(|| self.build(guarded)).clone()
    }

    fn build(&self, guarded: bool) -> Result<reqwest::Client, Error> {
        // This fails only if the embedding program has chosen a provider, which then serves.
        let _ = crate::common::tls::provider().install_default();
        let mut files: Vec<PathBuf> = CA_VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from).collect();
        files.sort();
        files.dedup();
        let mut roots: Vec<_> = files.iter().filter_map(|file| certificates(file).ok()).flatten().collect();
        if let Some(file) = &self.ca_file {
            roots.extend(certificates(file).map_err(Error::Refused)?);
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("fumehood/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .gzip(self.inflates)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(self.patience)
            .tls_certs_merge(roots);
        if guarded {
            builder = builder.dns_resolver(Arc::new(guard::PublicOnly { proxies: proxy_hosts() }));
        }
        builder.build().map_err(|error| Error::Refused(transport(error).to_string()))
    }
}

impl Response {
    /// Any status but success.
    pub fn failure(&self) -> Option<Error> {
        let pause = self.header(RETRY_AFTER).and_then(|header| retry::asked_pause(header, jiff::Timestamp::now()));
        (!self.0.status().is_success()).then(|| Error::Status(self.0.status(), pause))
    }

    pub fn status(&self) -> StatusCode {
        self.0.status()
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.0.headers().get(name)?.to_str().ok()
    }

    /// The address after redirects.
    pub fn url(&self) -> &Url {
        self.0.url()
    }

    /// The body, unless it is longer than `most`. `spend` gets the length of each chunk, and may refuse it.
    pub async fn bytes(self, most: u64, spend: impl Fn(u64) -> Result<(), Error>) -> Result<Vec<u8>, Error> {
        let (mut body, mut length) = (Vec::new(), 0);
        let capped = |chunk: &[u8]| {
            length += chunk.len() as u64;
            if length > most { Err(refused("the answer is too large")) } else { spend(chunk.len() as u64) }
        };
        self.copy(&mut body, capped).await.map(|()| body)
    }

    /// Copies the body, showing each chunk to `inspect`, which may refuse it.
    pub async fn copy(
        mut self,
        to: &mut (impl AsyncWrite + Unpin),
        mut inspect: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        while let Some(chunk) = self.0.chunk().await.map_err(transport)? {
            inspect(&chunk)?;
            to.write_all(&chunk).await?;
        }
        Ok(to.flush().await?)
    }
}

impl Error {
    /// Whether the server says that there is no such thing.
    pub fn is_absence(&self) -> bool {
        matches!(self, Self::Status(status, _) if matches!(status.as_u16(), 404 | 410 | 451))
    }

    /// Whether the server says that it is busy or out of order.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Status(status, _) if matches!(status.as_u16(), 408 | 429 | 500..))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Unstored(error.to_string())
    }
}

/// The certificates in a PEM file, of which there must be at least one.
pub fn certificates(file: &Path) -> Result<Vec<Certificate>, String> {
    let bytes = std::fs::read(file).map_err(|error| format!("cannot read the CA file {}: {error}", file.display()))?;
    let found = Certificate::from_pem_bundle(&bytes).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| format!("the CA file {} holds no PEM certificate", file.display()))
}

pub fn refused(why: &str) -> Error {
    Error::Refused(why.to_owned())
}

fn secret_header(value: &str) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::from_str(value).map_err(|_| refused("the token is not a valid header"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn follow(from: &Url, location: &str) -> Result<Url, Error> {
    let to = from.join(location).map_err(|_| refused("a redirect to a malformed address"))?;
    if from.scheme() == "https" && to.scheme() != "https" {
        return Err(refused("a redirect away from https"));
    }
    Ok(to)
}

/// The innermost cause, which says the most. The URL is left out, since it may be signed.
fn transport(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    Error::Transport(causes.last().map(ToString::to_string).unwrap_or_default())
}

fn proxy_hosts() -> Vec<String> {
    let host = |value: String| {
        let url = if value.contains("://") { value } else { format!("http://{value}") };
        Some(Url::parse(&url).ok()?.host_str()?.to_owned())
    };
    PROXY_VARIABLES.iter().filter_map(|name| host(std::env::var(name).ok()?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_cannot_leave_https() {
        let from = Url::parse("https://r.test/a/b").unwrap();
        assert_eq!(follow(&from, "../c").unwrap().as_str(), "https://r.test/c");
        assert!(follow(&from, "http://r.test/c").is_err());
        assert!(follow(&from, "file:///etc/passwd").is_err());
    }

    #[tokio::test]
    async fn naming_one_private_port_does_not_open_the_next() {
        let url = |port| Url::parse(&format!("http://127.0.0.1:{port}/")).unwrap();
        let client = Client::new(&[url(8080)], None);
        assert!(matches!(client.client_for(&url(8081)).await, Err(Error::Refused(why)) if why.contains("private")));
    }
}
