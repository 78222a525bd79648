//! SARIF 2.1.0, within GitHub's limits. Another agent may read the file, so a `message` holds only
//! our own sentences. Foreign text stands in URIs, in `snippet` and under `properties.untrusted`.

use std::collections::{BTreeMap, HashMap};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use serde_sarif::sarif::{
    ArtifactContent, ArtifactLocation, CodeFlow, Invocation, Location, Message, MultiformatMessageString, Notification,
    PhysicalLocation, PropertyBag, Region, ReportingConfiguration, ReportingDescriptor, ResultLevel, Run,
    RunAutomationDetails, Sarif, Suppression, ThreadFlow, ThreadFlowLocation, Tool, ToolComponent, {self},
};

use crate::common::domain::{AdvisoryFacts, Finding, Gap, Level, PackageId, Report, Site, Step};
use crate::common::rules::{
    Family, Rule, {self},
};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const WHOLE: &str = "fumehood/";
/// GitHub keeps the 5,000 most severe results.
const MAX_RESULTS: usize = 5000;
/// GitHub takes 10 MB after compression. Results past this much text lose their process chain.
const EVIDENCE_BYTES: usize = 6 << 20;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn render(report: &Report) -> Sarif {
    log(vec![run(report, "fumehood", WHOLE)])
}

/// An upload closes the alerts that it lacks, but only in the categories that it has. So a model's findings have a
/// category of their own, which is left out if the model did not read all that it was given.
pub fn render_for_upload(report: &Report, tool: &str, category: &str) -> Sarif {
    let mut by_rules = report.clone();
    let model_findings = by_rules.findings.extract_if(.., |finding| is_by_model(&finding.rule)).collect();
    let model_gaps = by_rules.coverage.gaps.extract_if(.., |gap| gap.step == Step::Model).count();
    let mut runs = vec![run(&by_rules, tool, category)];
    if report.coverage.model.is_some() && model_gaps == 0 {
        runs.push(run(&Report { findings: model_findings, ..by_rules }, tool, &format!("{category}model/")));
    }
    log(runs)
}

fn is_by_model(rule: &str) -> bool {
    Family::Model.holds(rule)
}

fn log(runs: Vec<Run>) -> Sarif {
    Sarif::builder().schema(SCHEMA).version("2.1.0").runs(runs).build()
}

fn run(report: &Report, tool: &str, category: &str) -> Run {
    let mut notifications: Vec<_> = report.coverage.gaps.iter().map(notification).collect();
    notifications.extend(super::waivers::idle(report).iter().map(|idle| {
        let properties = bag(json!({ "untrusted": { "waiver": idle.id_and_terms() } }));
        Notification::builder().level("warning").message(message(idle.complaint)).properties(properties).build()
    }));
    if let more @ 1.. = report.findings.len().saturating_sub(MAX_RESULTS) {
        let text = format!("{more} less severe findings are only in report.json.");
        notifications.push(Notification::builder().level("warning").message(message(&text)).build());
    }
    let invocation = Invocation::builder()
        .execution_successful(report.is_complete())
        .exit_code(i64::from(report.verdict.exit_code()))
        .exit_code_description(report.headline())
        .start_time_utc(&report.started)
        .tool_execution_notifications(notifications)
        .build();
    let driver = ToolComponent::builder()
        .name(tool)
        .semantic_version(&report.tool_version)
        .rules(rules::all().iter().map(|rule| descriptor(rule, report)).collect::<Vec<_>>())
        .build();
    Run::builder()
        .tool(Tool::builder().driver(driver).build())
        .automation_details(RunAutomationDetails::builder().id(category).build())
        .column_kind("utf16CodeUnits")
        .invocations([invocation])
        .results(results(report))
        .properties(bag(json!({
            "verdict": report.verdict,
            "caveats": report.coverage.caveats(),
            "boundary": report.boundary.backend,
            "emulated": report.boundary.emulated,
            "commit": report.target.commit,
            "digest": report.target.digest,
            "staticOnly": report.coverage.scan.as_ref().map(|scan| scan.static_only),
            "untrusted": { "images": report.boundary.images, "passedOver": report.boundary.passed_over },
        })))
        .build()
}

/// GitHub ranks an alert by its rule's severity, so that follows the policy's level.
fn descriptor(rule: &Rule, report: &Report) -> ReportingDescriptor {
    let changed = report.findings.iter().find(|finding| finding.rule_level.is_some() && finding.rule == rule.id);
    let text = |text: &str| MultiformatMessageString::builder().text(text).build();
    let severity = match changed.map_or(rule.level, |finding| finding.level) {
        Level::Error => "9.5",
        Level::Warning => "5.5",
        Level::Note => "2.0",
    };
    let precision = if is_by_model(&rule.id) { "low" } else { "high" };
    let mut tags = vec!["security".to_owned()];
    tags.extend(rule.weakness.map(|weakness| format!("external/cwe/cwe-{:03}", weakness.cwe())));
    ReportingDescriptor::builder()
        .id(&rule.id)
        .short_description(text(&rule.title))
        .full_description(text(&rule.reason))
        .help(text(&rule.fix))
        .default_configuration(ReportingConfiguration::builder().level(rule.level.as_str()).build())
        .properties(bag(json!({ "tags": tags, "precision": precision, "security-severity": severity })))
        .build()
}

fn results(report: &Report) -> Vec<sarif::Result> {
    let mut room = EVIDENCE_BYTES;
    let mut seen = HashMap::new();
    let result = |finding: &Finding| {
        let evidence = json!(finding.evidence);
        room = room.saturating_sub(evidence.to_string().len());
        // GitHub tells alerts apart by rule, file and this value, and one line can bring in many packages.
        let count =
            seen.entry((finding.rule.clone(), finding.site.path.clone(), finding.site.line_hash.clone())).or_insert(0);
        *count += 1;
        let hash: String = finding.site.line_hash.expose().chars().filter(char::is_ascii_hexdigit).take(16).collect();
        let fingerprints =
            [("primaryLocationLineHash", format!("{hash}:{count}")), ("fumehood/v1", finding.id.clone())];
        let purls = |packages: &[PackageId]| {
            Some(packages.iter().map(PackageId::purl).collect::<Vec<_>>()).filter(|p| !p.is_empty())
        };
        let mut result = sarif::Result::builder()
            .rule_id(&finding.rule)
            .level(match finding.level {
                Level::Error => ResultLevel::Error,
                Level::Warning => ResultLevel::Warning,
                Level::Note => ResultLevel::Note,
            })
            .message(message(&finding.message))
            .locations([location(&finding.site)])
            .partial_fingerprints(BTreeMap::from(fingerprints.map(|(name, value)| (name.to_owned(), value))))
            .properties(bag(json!({
                "package": finding.package.as_ref().map(PackageId::purl),
                "cwe": rules::find(&finding.rule).and_then(|rule| Some(format!("CWE-{}", rule.weakness?.cwe()))),
                "ruleLevel": finding.rule_level,
                "phase": finding.phase,
                "attribution": finding.attribution,
                "digest": finding.digest,
                "confidence": finding.opinion.as_ref().map(|opinion| opinion.confidence),
                "advisory": finding.advisory.as_ref().map(advisory),
                "candidates": purls(&finding.candidates),
                "dependencyPath": purls(&finding.dependency_path),
                "untrusted": (room > 0).then(|| {
                    let prefixes = Some(&finding.download_prefixes).filter(|all| !all.is_empty());
                    let said = finding.opinion.as_ref().map(|opinion| &opinion.explanation);
                    let advised = finding.advisory.as_ref();
                    bag(json!({
                        "details": finding.evidence.details,
                        "downloadPrefixes": prefixes,
                        "modelExplanation": said,
                        "advisorySummary": advised.map(|facts| &facts.summary),
                        "calledFunction": advised.and_then(|facts| facts.function.as_ref()),
                    }))
                }),
            })))
            .build();
        result.baseline_state = finding.baseline.map(|state| json!(state));
        result.related_locations = finding.advisory.as_ref().map(places_of_use).filter(|all| !all.is_empty());
        result.code_flows = if room > 0 { code_flows(finding) } else { None };
        result.suppressions = report.waiver_of(finding).map(|waiver| {
            let suppression = Suppression::builder().kind("external").status("accepted");
            let properties = bag(json!({ "expires": waiver.expires, "by": waiver.by }));
            vec![suppression.justification(waiver.reason.printable()).properties(properties).build()]
        });
        result
    };
    report.findings.iter().take(MAX_RESULTS).map(result).collect()
}

fn advisory(facts: &AdvisoryFacts) -> Value {
    json!({
        "id": facts.id,
        "aliases": facts.aliases,
        "link": facts.link(),
        "severity": facts.severity,
        "fixed": facts.fixed,
        "upgrade": facts.upgrade,
        "mendedByUpgrade": facts.mended_by_upgrade,
        "developmentOnly": facts.development_only,
        "imported": facts.imported,
        "loadedInTests": facts.loaded_in_tests,
        "called": facts.called,
    })
}

fn places_of_use(facts: &AdvisoryFacts) -> Vec<Location> {
    let places = [
        (&facts.import_site, "The package is imported here."),
        (&facts.call_site, "A function that the advisory names is, or may be, called here."),
    ];
    let described = |(site, text): (&Option<Site>, &str)| {
        Some(Location { message: Some(message(text)), ..location(site.as_ref()?) })
    };
    places.into_iter().filter_map(described).collect()
}

fn code_flows(finding: &Finding) -> Option<Vec<CodeFlow>> {
    let flows: Vec<CodeFlow> = [path_steps(&finding.evidence.path), process_steps(finding)]
        .into_iter()
        .filter(|steps| !steps.is_empty())
        .map(|steps| CodeFlow::builder().thread_flows([ThreadFlow::builder().locations(steps).build()]).build())
        .collect();
    (!flows.is_empty()).then_some(flows)
}

/// The way of an outsider's input.
fn path_steps(path: &[Site]) -> Vec<ThreadFlowLocation> {
    let step = |(number, site)| {
        let mut location = location(site);
        location.message = Some(message(match number {
            _ if number + 1 == path.len() => "The input is used here.",
            0 => "The input enters here.",
            _ => "The input is passed on.",
        }));
        ThreadFlowLocation::builder().location(location).build()
    };
    path.iter().enumerate().map(step).collect()
}

/// The process chain. Processes have no place in the source, so each step stands at the finding's line.
fn process_steps(finding: &Finding) -> Vec<ThreadFlowLocation> {
    let chain = &finding.evidence.chain;
    let step = |(depth, process)| {
        let mut location = location(&finding.site);
        location.message = Some(message(&format!("Process {} of {}", depth + 1, chain.len())));
        ThreadFlowLocation::builder()
            .location(location)
            .nesting_level(depth)
            .properties(bag(json!({ "untrusted": process })))
            .build()
    };
    (0i64..).zip(chain).map(step).collect()
}

fn location(site: &Site) -> Location {
    let uri = utf8_percent_encode(site.path.expose().trim_start_matches('/'), IN_PATH).to_string();
    let (line, snippet) = (i64::from(site.line.max(1)), site.snippet.expose());
    let region = Region::builder()
        .start_line(line)
        .end_line(line)
        .start_column(1)
        .end_column(snippet.encode_utf16().fold(1, |column: i64, _| column + 1))
        .snippet(ArtifactContent::builder().text(snippet).build())
        .build();
    let artifact = ArtifactLocation::builder().uri(uri).build();
    Location::builder()
        .physical_location(PhysicalLocation::builder().artifact_location(artifact).region(region).build())
        .build()
}

fn notification(gap: &Gap) -> Notification {
    let properties = json!({
        "step": gap.step,
        "required": gap.required,
        "package": gap.package.as_ref().map(PackageId::purl),
        "untrusted": { "detail": gap.detail },
    });
    let level = if gap.required { "error" } else { "warning" };
    Notification::builder().level(level).message(message(&gap.message)).properties(bag(properties)).build()
}

/// In SARIF, braces are placeholders and brackets make links.
fn message(text: &str) -> Message {
    let text = text.replace('\\', "\\\\");
    Message::builder().text(text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]")).build()
}

fn bag(object: Value) -> PropertyBag {
    let entries = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    PropertyBag::builder()
        .additional_properties(entries.map(|(k, v)| (k.clone(), v.clone())).collect::<BTreeMap<_, _>>())
        .build()
}
