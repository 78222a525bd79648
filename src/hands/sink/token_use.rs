//! Watches how a plug-in uses its keys, since it is ordinary to send one to its service.

use std::collections::BTreeSet;

use super::http::Request;
use super::{Shared, Sink};
use crate::common::domain::{Actor, Behaviour, DecoyKind, DecoyRef, Host, TokenAbuse, Untrusted, lock};
use crate::common::rules::decoys;
use crate::common::rules::plug_ins::token_abuse;

const MAX_AUTHORISED: usize = 256;

#[derive(Default)]
pub struct TokenUse {
    /// What the plug-in says about itself.
    purpose: String,
    authorised: BTreeSet<(DecoyRef, Host)>,
}

impl Sink {
    pub fn watch_token_use(&self, purpose: &str) {
        *lock(&self.shared.token_use) = Some(TokenUse { purpose: purpose.into(), ..TokenUse::default() });
    }

    /// Gives the hosts that got a decoy in a header.
    pub fn end_token_use(&self) -> BTreeSet<(DecoyRef, Host)> {
        lock(&self.shared.token_use).take().unwrap_or_default().authorised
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
        let Some(TokenUse { purpose, authorised }) = &mut *lock(&self.token_use) else { return };
        let headers = request.head.splitn(2, |&byte| byte == b'\n').last().unwrap_or_default();
        let in_headers = self.detector.find(headers);
        if authorised.len() < MAX_AUTHORISED {
            authorised.extend(in_headers.iter().map(|&decoy| (decoy, host.clone())));
        }
        let has_token = |found: &[DecoyRef]| {
            let mut found = found.iter().copied().filter_map(decoys::get);
            found.any(|decoy| decoy.kind == DecoyKind::Github && decoy.is_issued_by(host))
        };
        let (is_used, is_posted) = (has_token(&in_headers), has_token(&self.detector.find(&request.body)));
        if let Some(abuse) = abuse_in(&request.method, &request.target, purpose, is_used, is_posted) {
            self.recorder.record(actor, Behaviour::TokenAbused { abuse, request: shown() });
        }
    }
}

fn abuse_in(method: &str, path: &str, purpose: &str, in_head: bool, in_body: bool) -> Option<TokenAbuse> {
    // These take a token as their content, in order to check it or to revoke it.
    let is_about_tokens =
        ["/applications/", "/login/oauth/", "/credentials/revoke"].iter().any(|it| path.starts_with(it));
    if !is_about_tokens && in_body {
        return Some(TokenAbuse::Posted);
    }
    token_abuse(method, path, purpose).filter(|_| in_head)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_may_authorise_a_comment_and_not_be_its_text() {
        let of = |path, in_head: bool, in_body: bool| abuse_in("POST", path, "", in_head, in_body);
        let comment = "/repos/a/b/issues/1/comments";
        assert_eq!([of(comment, true, false), of(comment, true, true)], [None, Some(TokenAbuse::Posted)]);
        assert_eq!([of("/gists", false, false), of("/gists", true, false)], [None, Some(TokenAbuse::Foothold)]);
        assert_eq!(of("/applications/1/token", false, true), None);
    }
}
