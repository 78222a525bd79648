//! Answers one of a cell's requests to the gateway, and logs it.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Semaphore;

use super::outbox::Outbox;
use crate::common::domain::Untrusted;
use crate::common::wire::{Request, Response, ToCell};
use crate::host::audit::{Audit, Entry};
use crate::host::gateway::{Access, Body, Gateway};
use crate::host::net;

/// An address that the gateway tried, and why it failed if it did.
pub type Tried = Option<(Untrusted, Option<net::Error>)>;

pub struct Fetch {
    pub gateway: Option<(Arc<Gateway>, Access)>,
    pub outbox: Outbox,
    pub audit: Arc<Audit>,
    pub cell: u32,
    pub id: u32,
    /// A permit for each full chunk that the cell has room for.
    pub window: Arc<Semaphore>,
    /// When the gateway stops trying again.
    pub deadline: Instant,
}

impl Fetch {
    pub async fn answer(self, request: Request) -> Tried {
        let Self { gateway, outbox, audit, cell, id, window, deadline } = self;
        let answer = match &gateway {
            Some((gateway, access)) => gateway.serve(*access, &request, deadline).await,
            None => None,
        };
        let url = &request.url;
        let (status, content_type, body, problem) = match answer {
            None => {
                audit.record(Entry::Gateway { cell, url, status: None, bytes: 0, problem: Some("not a route") });
                return outbox.message(&ToCell::Response { id, response: Response::Refused }).await.ok().and(None);
            }
            Some(Ok(served)) => (200, served.content_type, served.body, None),
            Some(Err(error)) => {
                // Any other status would make the package manager retry, or look for a credential.
                let status = if error.is_absence() { 404 } else { 424 };
                (status, "text/plain", Body::Bytes(error.to_string().into_bytes()), Some(error))
            }
        };
        let (bytes, why) = (body.length(), problem.as_ref().map(ToString::to_string));
        audit.record(Entry::Gateway { cell, url, status: Some(status), bytes, problem: why.as_deref() });
        let response = Response::Served { status, content_type: content_type.into(), bytes };
        outbox.message(&ToCell::Response { id, response }).await.ok()?;
        match body {
            Body::Bytes(bytes) => outbox.stream_paced(id, &mut bytes.as_slice(), &window).await.ok()?,
            Body::File(mut file, _) => outbox.stream_paced(id, &mut file, &window).await.ok()?,
        }
        Some((request.url, problem.filter(|_| !request.is_ahead)))
    }
}
