//! The one comment on a pull request.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::place::User;
use super::{Api, Problem, Write};

#[derive(Clone, Deserialize)]
pub struct Comment {
    id: u64,
    #[serde(default)]
    pub body: String,
    /// `None` if the account was deleted.
    pub user: Option<User>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

pub async fn all(api: &Api, pull: u64) -> Result<Vec<Comment>, Problem> {
    api.list(&format!("/issues/{pull}/comments")).await
}

/// Anyone can copy the mark, so the comment must also be by the token's own `login`.
pub async fn writes(api: &Api, pull: u64, login: &str, name: &str, text: &str) -> Result<Vec<Write>, Problem> {
    let mark = format!("<!-- fumehood: {name} -->");
    let is_own = |it: &Comment| it.body.starts_with(&mark) && it.user.as_ref().is_some_and(|user| user.login == login);
    let body = format!("{mark}\n{}", text.trim_end());
    Ok(match all(api, pull).await?.into_iter().find(is_own) {
        Some(own) if own.body == body => Vec::new(),
        Some(own) => vec![api.patch(&format!("/issues/comments/{}", own.id), json!({ "body": body }))],
        None => vec![api.post(&format!("/issues/{pull}/comments"), json!({ "body": body }))],
    })
}
