//! OSV's API. A batch answers with ids only, in pages for each query, and each record is then fetched.

use std::collections::{BTreeSet, HashMap};

use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::record::Record;
use super::{Answer, merged};
use crate::common::domain::{AdvisoryId, MIB, PackageId, counted};
use crate::host::net::{
    Call, Client, retrying, {self},
};
use crate::host::policy::{Credential, Source};

const BATCH: usize = 1000;
const MAX_PAGES: usize = 20;
const MAX_REPLY: u64 = 32 * MIB;
const PARALLEL: usize = 16;

#[derive(Deserialize)]
struct Batch {
    results: Vec<Hits>,
}

#[derive(Deserialize)]
struct Hits {
    #[serde(default)]
    vulns: Vec<Hit>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Hit {
    id: String,
}

pub async fn look_up(client: &Client, source: &Source, packages: &[PackageId]) -> Answer {
    let mut answer = Answer::default();
    let mut hits = Vec::new();
    for batch in packages.chunks(BATCH) {
        match query(client, source, batch).await {
            Ok(ids) => hits.extend(batch.iter().zip(ids)),
            Err(error) => answer.problems.push(format!("{}: {error}", counted(batch.len(), "package"))),
        }
    }
    let ids: BTreeSet<&AdvisoryId> = hits.iter().flat_map(|(_, ids)| ids).collect();
    let fetch = |id| async move {
        (id, ask::<Record>(client, source, &format!("v1/vulns/{}", AdvisoryId::as_str(id)), None).await)
    };
    let fetches: Vec<_> = ids.into_iter().map(fetch).collect();
    let fetched: Vec<_> = futures_util::stream::iter(fetches).buffered(PARALLEL).collect().await;
    let mut records = HashMap::new();
    for (id, record) in fetched {
        // The match itself is known, so it is reported even without its details.
        let bare = |error| {
            answer.problems.push(format!("the details of {}: {error}", id.as_str()));
            serde_json::from_value(json!({ "id": id.as_str() }))
        };
        records.extend(record.or_else(bare).map(|record| (id, record)));
    }
    for (package, ids) in &hits {
        // Without a version to match, the server lists every record of the package.
        let is_matched = package.version.is_some() && package.ecosystem.facts().osv_orders_versions;
        let matching =
            ids.iter().filter_map(|id| records.get(id)).filter(|record| is_matched || record.affects(package));
        answer.known.insert((*package).clone(), merged(package, matching));
    }
    answer
}

/// The ids for each package.
async fn query(
    client: &Client,
    source: &Source,
    packages: &[PackageId],
) -> Result<Vec<BTreeSet<AdvisoryId>>, net::Error> {
    let mut ids = vec![BTreeSet::new(); packages.len()];
    let mut open: Vec<(usize, Option<String>)> = (0..packages.len()).map(|at| (at, None)).collect();
    for _ in 0..MAX_PAGES {
        let query = |(at, token): &(usize, Option<String>)| {
            let PackageId { ecosystem, name, version } = &packages[*at];
            let facts = ecosystem.facts();
            let name =
                if facts.osv_keeps_spelling { name.to_string() } else { ecosystem.spec().normal_name(name.as_str()) };
            let mut query = json!({ "package": { "ecosystem": facts.osv_name, "name": name } });
            if let Some(version) = version.as_ref().filter(|_| facts.osv_orders_versions) {
                query["version"] = ecosystem.spec().release_of(version.as_str()).into();
            }
            if let Some(token) = token {
                query["page_token"] = token.as_str().into();
            }
            query
        };
        let body = json!({ "queries": open.iter().map(query).collect::<Vec<_>>() }).to_string();
        let Batch { results } = ask(client, source, "v1/querybatch", Some(body.as_bytes())).await?;
        if results.len() != open.len() {
            return Err(net::refused("the answer does not have one result for each query"));
        }
        for ((at, _), Hits { vulns, next_page_token }) in std::mem::take(&mut open).into_iter().zip(results) {
            let may_be_malware = |hit: &Hit| {
                packages[at].version.is_some() || ["MAL-", "RUSTSEC-"].iter().any(|kind| hit.id.starts_with(kind))
            };
            for hit in vulns.into_iter().filter(may_be_malware) {
                ids[at]
                    .insert(AdvisoryId::parse(&hit.id).ok_or_else(|| net::refused("the answer has a malformed id"))?);
            }
            open.extend(next_page_token.filter(|token| !token.is_empty()).map(|token| (at, Some(token))));
        }
        if open.is_empty() {
            return Ok(ids);
        }
    }
    Err(net::refused("the answer has too many pages"))
}

async fn ask<T: DeserializeOwned>(
    client: &Client,
    source: &Source,
    path: &str,
    body: Option<&[u8]>,
) -> Result<T, net::Error> {
    let url = source.url.join(path).map_err(|_| net::refused("a malformed address"))?;
    let authorization = source.credential.as_ref().map(Credential::header_value);
    let call = Call {
        url: &url,
        accept: "application/json",
        authorization,
        post: body.map(|body| ("application/json", body)),
    };
    let reply = retrying(|| async move { client.send(call).await?.bytes(MAX_REPLY, |_| Ok(())).await }).await?;
    serde_json::from_slice(&reply).map_err(|_| net::refused("the answer is not OSV's"))
}
