//! The bill of materials, in CycloneDX 1.6.

use serde_json::{Value, json};

use crate::common::domain::{Checksum, Component, Report, Source, Step, sha256_hex};

const ROOT: &str = "target";

pub fn render(report: &Report) -> Value {
    let (all, target) = (&report.components, &report.target);
    let is_target = |it: &&Component| it.id.purl() == target.name.expose();
    let reference = |it: &Component| if is_target(&it) { ROOT.into() } else { it.id.purl() };
    let needs = |it: &Component| {
        let needed = it.needs.iter().filter_map(|&at| all.get(at as usize));
        json!({ "ref": reference(it), "dependsOn": Vec::from_iter(needed.map(reference)) })
    };
    let mut dependencies: Vec<Value> = all.iter().map(needs).collect();
    let mut root = all.iter().find(is_target).map(component).unwrap_or_else(|| {
        let direct = all.iter().filter(|it| it.direct).map(reference);
        dependencies.insert(0, json!({ "ref": ROOT, "dependsOn": Vec::from_iter(direct) }));
        json!({ "type": "application", "name": target.name })
    });
    root["bom-ref"] = ROOT.into();
    if let Some(commit) = target.commit.as_ref()
        && !target.working_files
    {
        root["version"] = json!(commit);
    }
    if let Some(digest) = &target.digest {
        root["hashes"] = hash(digest).into_iter().collect();
    }
    let is_short =
        report.coverage.gaps.iter().any(|gap| {
            matches!(gap.step, Step::Scan | Step::Fetch | Step::Packages | Step::Languages | Step::Submodules)
        }) || all.iter().any(|it| !it.resolved);
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": serial(report),
        "version": 1,
        "metadata": {
            "timestamp": report.started,
            "tools": { "components": [{ "type": "application", "name": "fumehood", "version": report.tool_version }] },
            "component": root,
            "properties": [{ "name": "fumehood:headline", "value": report.headline() }],
        },
        "components": Vec::from_iter(all.iter().filter(|it| !is_target(it)).map(component)),
        "dependencies": dependencies,
        // Even a whole review knows nothing of code that was copied in, or of the system's libraries.
        "compositions": [{ "aggregate": if is_short { "incomplete" } else { "unknown" }, "dependencies": [ROOT] }],
    })
}

fn component(Component { id, source, resolved, stand_ins, checksums, .. }: &Component) -> Value {
    let mut properties = vec![("fumehood:source", json!(source)), ("fumehood:resolved", json!(resolved.to_string()))];
    properties.extend(stand_ins.iter().map(|version| ("fumehood:stand-in", json!(version))));
    let mut component = json!({
        "type": "library",
        "bom-ref": id.purl(),
        "name": id.name,
        "properties": Vec::from_iter(properties.iter().map(|(name, value)| json!({ "name": name, "value": value }))),
    });
    if let Some(version) = &id.version {
        component["version"] = json!(version);
    }
    // A package URL would name the registry's package of that name, which may be another.
    if *source == Source::Registry {
        component["purl"] = id.purl().into();
    }
    if !checksums.is_empty() {
        component["hashes"] = checksums.iter().filter_map(|it| hash(it)).collect();
    }
    component
}

fn hash(labelled: &str) -> Option<Value> {
    let checksum = Checksum::from_labelled(labelled)?;
    Some(json!({ "alg": checksum.algorithm.name().replace("sha", "SHA-"), "content": checksum.hex() }))
}

/// The same for each rendering of one review.
fn serial(report: &Report) -> String {
    let hex = sha256_hex(json!([report.started, report.target, report.milliseconds]).to_string().as_bytes());
    format!("urn:uuid:{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}
