//! Sorts a plug-in's requests to GitHub by what they do with a token, which it is ordinary to send there.

use super::http::Request;
use super::{Shared, Sink};
use crate::common::domain::{Actor, Behaviour, DecoyKind, Host, TokenAbuse, Untrusted, lock};
use crate::common::rules::decoys;
use crate::common::rules::plug_ins::token_abuse;

impl Sink {
    /// `purpose` is what the plug-in that is about to run says about itself. `None` ends the watch.
    pub fn watch_token_use(&self, purpose: Option<&str>) {
        *lock(&self.shared.purpose) = purpose.map(String::from);
    }
}

impl Shared {
    pub(super) fn inspect_token_use(
        &self,
        actor: &Actor,
        host: &Host,
        request: &Request,
        shown: impl Fn() -> Untrusted,
    ) {
        let Some(purpose) = lock(&self.purpose).clone() else { return };
        let holds_token = |bytes: &[u8]| {
            let mut found = self.detector.find(bytes).into_iter().filter_map(decoys::get);
            found.any(|decoy| decoy.kind == DecoyKind::Github && decoy.is_issued_by(host))
        };
        let in_head = || holds_token(&request.head);
        if let Some(abuse) =
            abuse_in(&request.method, &request.target, &purpose, in_head, || holds_token(&request.body))
        {
            self.recorder.record(actor, Behaviour::TokenAbused { abuse, request: shown() });
        }
    }
}

fn abuse_in(
    method: &str,
    path: &str,
    purpose: &str,
    in_head: impl Fn() -> bool,
    in_body: impl Fn() -> bool,
) -> Option<TokenAbuse> {
    // These take a token as their content, in order to check it or to revoke it.
    let is_about_tokens =
        ["/applications/", "/login/oauth/", "/credentials/revoke"].iter().any(|it| path.starts_with(it));
    if !is_about_tokens && in_body() {
        return Some(TokenAbuse::Posted);
    }
    token_abuse(method, path, purpose).filter(|_| in_head())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_may_authorise_a_comment_and_not_be_its_text() {
        let of = |path, in_head: bool, in_body: bool| abuse_in("POST", path, "", || in_head, || in_body);
        let comment = "/repos/a/b/issues/1/comments";
        assert_eq!([of(comment, true, false), of(comment, true, true)], [None, Some(TokenAbuse::Posted)]);
        assert_eq!([of("/gists", false, false), of("/gists", true, false)], [None, Some(TokenAbuse::Foothold)]);
        assert_eq!(of("/applications/1/token", false, true), None);
    }
}
