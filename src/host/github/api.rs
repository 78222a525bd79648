//! One repository's REST API, with paging, rate limits and retries.
#![expect(clippy::disallowed_types, reason = "this is the host's client for GitHub")]

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::common::domain::{Error, MIB, is_made_of, printable};
use crate::host::net;

const ATTEMPTS: u32 = 4;
const MAX_ANSWER_BYTES: u64 = 64 * MIB;
const MAX_PAGES: u32 = 100;
/// What GitHub asks for when a rate limit names no time.
const USUAL_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);
const NOT_GITHUBS: &str = "the answer is not in the form of GitHub's API; check --api-url";
const ACTIONS: &str = "github-actions[bot]";

/// `OWNER/NAME`
#[derive(Clone, Debug)]
pub struct Slug(String);

pub struct Api {
    crab: Octocrab,
    /// Without a slash at its end.
    pub address: String,
    pub repository: Slug,
}

/// A request that changes something.
#[derive(Clone, Debug, Serialize)]
pub struct Write {
    pub method: &'static str,
    /// `{id}` stands for the id that the write before it returns.
    pub url: String,
    pub body: Value,
}

/// Each text is safe to print.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Problem {
    #[error("GitHub answered {0}: {1}")]
    Refused(u16, String),
    /// A write may have taken effect.
    #[error("{0}")]
    Unsure(String),
    #[error("{0}")]
    Other(String),
}

struct Answer {
    body: Vec<u8>,
    has_more: bool,
}

impl Api {
    pub async fn connect(address: &Url, token: &str, repository: Slug) -> Result<Self, Error> {
        let failed = |why: String| Error::setup(format!("cannot set up a client for GitHub: {}", printable(&why)));
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::usage("the GitHub token holds a space or a character that no token has".into()));
        }
        let client = net::Client::new(std::slice::from_ref(address), None).client_for(address).await;
        let crab = Octocrab::builder()
            .base_uri(address.origin().ascii_serialization())
            .map_err(|error| failed(error.to_string()))?
            .personal_token(token.to_owned())
            .build_with_reqwest(client.map_err(|error| failed(error.to_string()))?)
            .map_err(|error| failed(error.to_string()))?;
        Ok(Self { crab, address: address.as_str().trim_end_matches('/').to_owned(), repository })
    }

    /// `path` is below the repository, here and in the methods that follow.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Problem> {
        self.read(&self.url(path), None).await?.parsed()
    }

    /// Every page. The next page's address is made here, so that the token goes nowhere else.
    pub async fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Problem> {
        let (mut pages, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MAX_PAGES {
            let answer = self.read(&self.url(&format!("{path}{joint}per_page=100&page={page}")), None).await?;
            pages.push(answer.parsed()?);
            if !answer.has_more {
                return Ok(pages);
            }
        }
        Err(Problem::Other(format!("a list has more than {MAX_PAGES} pages")))
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Problem> {
        Ok(self.pages::<Vec<T>>(path).await?.into_iter().flatten().collect())
    }

    pub fn post(&self, path: &str, body: Value) -> Write {
        Write { method: "POST", url: self.url(path), body }
    }

    pub fn patch(&self, path: &str, body: Value) -> Write {
        Write { method: "PATCH", url: self.url(path), body }
    }

    /// Returns the id of what was written. It is repeated only after a rate limit, under which nothing has happened.
    pub async fn send(&self, write: &Write) -> Result<String, Problem> {
        let answer = self.patiently(write.method, &write.url, Some(&write.body)).await?;
        let written: Value = answer.parsed().map_err(|problem| Problem::Unsure(problem.to_string()))?;
        match written.get("id") {
            Some(Value::Number(id)) if id.is_u64() => Ok(id.to_string()),
            Some(Value::String(id)) if is_made_of(id, "-_") => Ok(id.clone()),
            _ => Err(Problem::Other(NOT_GITHUBS.into())),
        }
    }

    /// The login that the token writes under.
    pub async fn identity(&self) -> Result<String, Problem> {
        #[derive(Deserialize)]
        struct User {
            login: String,
        }
        match self.read(&format!("{}/user", self.address), None).await {
            Err(Problem::Refused(403, _)) => {}
            answer => return Ok(answer?.parsed::<User>()?.login),
        }
        // An App's token may not ask for a user. On Enterprise Server, GraphQL is beside `v3`.
        let (url, query) =
            (format!("{}/graphql", self.address.trim_end_matches("/v3")), json!({ "query": "{viewer{login}}" }));
        let viewer: Value = match self.read(&url, Some(&query)).await {
            Err(Problem::Refused(..)) => Value::Null,
            answer => answer?.parsed()?,
        };
        let login = viewer["data"]["viewer"]["login"].as_str().unwrap_or(ACTIONS);
        Ok(format!("{}[bot]", login.trim_end_matches("[bot]")))
    }

    fn url(&self, path: &str) -> String {
        format!("{}/repos/{}{path}", self.address, self.repository)
    }

    async fn read(&self, url: &str, query: Option<&Value>) -> Result<Answer, Problem> {
        let method = if query.is_some() { "POST" } else { "GET" };
        for attempt in 0..ATTEMPTS - 1 {
            match self.patiently(method, url, query).await {
                Err(Problem::Unsure(_)) => pause(attempt).await,
                settled => return settled,
            }
        }
        self.patiently(method, url, query).await
    }

    async fn patiently(&self, method: &str, url: &str, body: Option<&Value>) -> Result<Answer, Problem> {
        let mut waited = Duration::ZERO;
        for attempt in 0..ATTEMPTS {
            let sent = match method {
                "GET" => self.crab._get(url).await,
                "POST" => self.crab._post(url, body).await,
                _ => self.crab._patch(url, body).await,
            };
            let response = net::Response(sent.map_err(unreachable)?.map(reqwest::Body::wrap).into());
            let (status, asked) = (response.status().as_u16(), asked_wait(&response));
            let has_more = response.header("link").is_some_and(|links| links.contains("rel=\"next\""));
            let body = response.bytes(MAX_ANSWER_BYTES, |_| Ok(())).await.map_err(unreachable)?;
            if (200..300).contains(&status) {
                return Ok(Answer { body, has_more });
            }
            let words = complaint(&body);
            match status {
                403 | 429 if status == 429 || asked.is_some() || words.contains("rate limit") => {
                    let wait = asked.unwrap_or(USUAL_WAIT * 2u32.pow(attempt));
                    waited = waited.saturating_add(wait);
                    if waited > LONGEST_WAIT || attempt + 1 == ATTEMPTS {
                        break;
                    }
                    tracing::warn!("GitHub's rate limit asks for a wait of {} s", wait.as_secs());
                    tokio::time::sleep(wait).await;
                }
                408 | 500.. => return Err(Problem::Unsure(Problem::Refused(status, words).to_string())),
                300..400 => return Err(Problem::Other("the repository has moved; give its new name".into())),
                _ => return Err(Problem::Refused(status, words)),
            }
        }
        Err(Problem::Other("the token's rate limit is spent; try again later".into()))
    }
}

impl Answer {
    fn parsed<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_json::from_slice(&self.body).map_err(|_| Problem::Other(NOT_GITHUBS.into()))
    }
}

impl Problem {
    /// Whether the token may not do this, or the feature is off. Private things answer 404.
    pub fn is_denial(&self) -> bool {
        matches!(self, Self::Refused(403 | 404, _))
    }

    /// `doing` follows "cannot".
    pub fn into_error(self, doing: &str) -> Error {
        Error::setup(format!("cannot {doing}: {self}"))
    }
}

impl Slug {
    pub fn is(&self, other: &str) -> bool {
        self.0.eq_ignore_ascii_case(other)
    }
}

impl FromStr for Slug {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_slug = text.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name));
        is_slug.then(|| Self(text.to_owned())).ok_or("give a repository as OWNER/NAME")
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One second, then two, then four.
pub async fn pause(attempt: u32) {
    tokio::time::sleep(Duration::from_secs(1 << attempt.min(5))).await;
}

/// Text as one part of a path, or as a query's value.
pub(super) fn escaped(text: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(text, KEPT).to_string()
}

/// The same, for a branch's or a file's name, which keeps its slashes.
pub(super) fn escaped_path(path: &str) -> String {
    path.split('/').map(escaped).collect::<Vec<_>>().join("/")
}

fn asked_wait(response: &net::Response) -> Option<Duration> {
    let number = |name| response.header(name)?.trim().parse::<u64>().ok();
    let until_reset = || {
        let now = u64::try_from(jiff::Timestamp::now().as_second()).ok()?;
        if number("x-ratelimit-remaining") != Some(0) {
            return None;
        }
        let reset = number("x-ratelimit-reset")?;
        Some(reset.saturating_sub(now).saturating_add(1))
    };
    number("retry-after").or_else(until_reset).map(Duration::from_secs)
}

fn complaint(body: &[u8]) -> String {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let details =
        answer["errors"].as_array().into_iter().flatten().filter_map(|it| it["message"].as_str().or(it.as_str()));
    let words: Vec<&str> =
        [answer["message"].as_str().unwrap_or("no reason given")].into_iter().chain(details).collect();
    printable(&words.join("; ").chars().take(300).collect::<String>())
}

fn unreachable(error: impl std::error::Error) -> Problem {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    Problem::Unsure(format!("no answer from GitHub: {}", printable(cause.lines().next().unwrap_or_default())))
}
