//! OSV records, and a stand-in for its API that keeps the documented contract.

use serde_json::{Value, json};

use super::server::{Reply, Request, Server};

/// A record for every version of a crate below `fixed`, or for all. Further `fields` go where OSV has them.
pub fn record(name: &str, mut fields: Value) -> Value {
    let mut take = |key: &str| fields.as_object_mut().unwrap().remove(key);
    let events = Vec::from_iter(
        [json!({ "introduced": "0" })].into_iter().chain(take("fixed").map(|fixed| json!({ "fixed": fixed }))),
    );
    let (informational, ecosystem) = (take("informational"), take("ecosystem").unwrap_or("crates.io".into()));
    fields["affected"] = json!([{
        "package": { "ecosystem": ecosystem, "name": name },
        "ranges": [{ "type": "SEMVER", "events": events }],
        "database_specific": { "informational": informational },
    }]);
    fields
}

/// Every record of a package matches, one on each page.
pub fn answer(records: &[Value], request: &Request) -> Reply {
    if let Some(id) = request.target.strip_prefix("/v1/vulns/") {
        return records
            .iter()
            .find(|record| record["id"] == id)
            .map_or(Reply::status(404), |record| Reply::ok(record.to_string()));
    }
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let is_batch = request.method == "POST" && request.target == "/v1/querybatch";
    let Some(queries) = body["queries"].as_array().filter(|queries| is_batch && queries.len() <= 1000) else {
        return Reply::status(400);
    };
    let result = |query: &Value| {
        let page = query["page_token"].as_str().map_or(0, |token| token.parse().unwrap());
        let mut hits = records.iter().filter(|record| record["affected"][0]["package"] == query["package"]).skip(page);
        let mut result = hits
            .next()
            .map_or(json!({}), |hit| json!({ "vulns": [{ "id": hit["id"], "modified": "2026-01-01T00:00:00Z" }] }));
        if hits.next().is_some() {
            result["next_page_token"] = (page + 1).to_string().into();
        }
        result
    };
    Reply::ok(json!({ "results": queries.iter().map(result).collect::<Vec<_>>() }).to_string())
}

pub fn serve(records: Vec<Value>) -> Server {
    Server::start(move |request| answer(&records, request))
}
