//! An entry of the audit log, as a line for people. Foreign text stands in quotation marks.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::summary;
use crate::common::domain::{
    Action, Behaviour, BehaviourFlags, Change, CommandClass, Conditions, DecoyRef, Event, Fact, Origin, Probe,
    StaticMatch, Trial, counted, listed, printable,
};
use crate::common::rules::decoys;

const MAX_QUOTED: usize = 300;

pub fn line(entry: &Value) -> String {
    let time = entry["time"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
    let side = match (entry["side"].as_str(), entry["cell"].as_u64()) {
        (Some("cell"), Some(cell)) => format!("cell {cell}"),
        _ => "host".into(),
    };
    // An entry of a later release is shown as it stands.
    let words = sentence(entry).unwrap_or_else(|| quoted(&entry.to_string()));
    printable(&format!("{}  {side:7} {words}", time.map(|it| it.strftime("%F %T%.3f").to_string()).unwrap_or_default()))
}

fn sentence(entry: &Value) -> Option<String> {
    let (text, cell) = (|key: &str| entry[key].as_str(), &entry["cell"]);
    let problem = text("problem").map(|problem| format!(", which failed: {}", quoted(problem))).unwrap_or_default();
    let count = |key: &str, noun| Some(counted(usize::try_from(entry[key].as_u64()?).ok()?, noun));
    Some(match text("kind")? {
        "request" => request(entry)?,
        "cell" => format!("Started cell {cell} ({}, {})", text("backend")?, text("purpose")?),
        "cell-lost" => format!("Lost cell {cell}: {}", quoted(text("how")?)),
        "plan" => format!("The planner chose to {}", action(typed(&entry["action"])?)),
        "decision" => {
            let open = if entry["gateway_open"] == true { ", with the gateway open" } else { "" };
            let word = if entry["allowed"] == true { "allowed" } else { "forbade" };
            format!("The policy {word} it to {}{open}: {}", action(typed(&entry["action"])?), text("reason")?)
        }
        "command" => format!("Ran {}", quoted(&typed::<Vec<String>>(&entry["arguments"])?.join(" "))),
        "exit" => {
            format!("The command {}", summary::outcome(typed(&entry["outcome"])?).replace("cut off", "was cut off"))
        }
        "gateway" if entry["status"].is_null() => format!("The gateway refused cell {cell} {}", quoted(text("url")?)),
        "gateway" if problem.is_empty() => {
            format!("The gateway gave cell {cell} {} bytes of {}", entry["bytes"], quoted(text("url")?))
        }
        "gateway" => format!("For cell {cell}, the gateway asked for {}{problem}", quoted(text("url")?)),
        "event" => event(&typed(&entry["event"])?),
        "sighting" => {
            let StaticMatch { rule, package, site, .. } = typed(&entry["sighting"])?;
            let owner = package.map(|package| format!(" of {package}")).unwrap_or_default();
            format!(
                "The rule {} matched line {} of {}{owner}",
                quoted(rule.expose()),
                site.line,
                quoted(site.path.expose())
            )
        }
        "carried-over" => {
            format!("For {}: {}", quoted(text("manifest")?), summary::carried_over(&typed(&entry["work"])?)?)
        }
        "base-carried-over" => {
            format!("Took the base's packages for {} from an earlier review", quoted(text("manifest")?))
        }
        "look-up" => format!(
            "Looked up {} for {}, with an answer for {}",
            text("step")?,
            count("packages", "package")?,
            entry["answered"]
        ),
        "model" => format!(
            "Asked the model for a {}, with {} tokens in and {} out (request {}){problem}",
            text("schema")?,
            entry["input_tokens"],
            entry["output_tokens"],
            text("request_sha256")?
        ),
        "result" => fact(typed(&entry["fact"])?),
        "waiver" => {
            let of = |key: &str| entry["waiver"][key].as_str();
            format!(
                "The waiver of {} until {} is {}: {}",
                of("finding")?,
                of("expires")?,
                of("state")?,
                quoted(of("reason")?)
            )
        }
        "approval" => approval(text("action")?, &entry["approval"])?,
        "publication" => format!(
            "{} published: {} {} (body {}){problem}",
            quoted(text("by")?),
            text("method")?,
            text("url")?,
            text("body_sha256")?
        ),
        "failure" => format!("The review could not take place: {}", quoted(text("error")?)),
        "verdict" => {
            format!(
                "The verdict is {}, with {} and {}{}",
                text("verdict")?,
                count("findings", "finding")?,
                count("gaps", "gap")?,
                outputs(&entry["outputs"])
            )
        }
        _ => return None,
    })
}

fn request(entry: &Value) -> Option<String> {
    let given =
        |key: &str, word: &str| entry[key].as_str().map(|it| format!(" {word} {}", quoted(it))).unwrap_or_default();
    let flags = ["static_only", "public_only", "registries_only"].into_iter().filter(|key| entry[key] == true);
    let flags: String = flags.map(|key| format!(", {}", key.replace('_', " "))).collect();
    Some(format!(
        "{} asked fumehood {} to review {}{}{}{}{flags}; it fails on {}, requires {}, and has {}{}{}{}",
        quoted(entry["by"].as_str()?),
        entry["tool_version"].as_str()?,
        quoted(entry["target"].as_str()?),
        given("revision", "at"),
        given("base", "since"),
        given("against", "against"),
        entry["fail_on"].as_str()?,
        listed(&typed::<Vec<String>>(&entry["required"])?, 20),
        entry["policy_sha256"].as_str().map_or("no policy".into(), |hash| format!("the policy {hash}")),
        given("rules_sha256", "and the rules"),
        given("branch", "for the branch"),
        given("replaces", "in place of the review with the head"),
    ))
}

fn outputs(digests: &Value) -> String {
    let Some(digests) = digests.as_object() else { return String::new() };
    let names: Vec<String> = digests.keys().map(|name| quoted(name)).collect();
    format!("; it binds {}", listed(&names, 20))
}

fn approval(action: &str, approval: &Value) -> Option<String> {
    let of = |key: &str| approval[key].as_str();
    let what = match (action, of("finding")) {
        (_, Some(finding)) => format!("the finding {finding}"),
        ("downloads", _) => "downloads beside private code".into(),
        ("public-run", _) => "private code in a public run".into(),
        ("publish", _) => "this publication".into(),
        _ => format!("what has the digest {}", of("digest")?),
    };
    let (by, until, reason) = (quoted(of("by")?), of("until")?, quoted(of("reason")?));
    Some(match action {
        "approve" => format!("{by} approved {what} until {until}: {reason}"),
        _ => format!("Used the approval of {what} that {by} gave at {}, until {until}: {reason}", of("given")?),
    })
}

fn action(action: Action) -> String {
    let package = action.package().map(|handle| format!("package {} in ", handle.0)).unwrap_or_default();
    let verb = match action {
        Action::Fetch(_) => "fetch the dependencies of",
        Action::RunHooks(_) | Action::Probe(_, Trial { probe: Probe::Hooks, .. }) => "run the hooks of",
        Action::Build(_) | Action::Probe(_, Trial { probe: Probe::Build, .. }) => "build",
        Action::Test(_) | Action::Probe(_, Trial { probe: Probe::Tests, .. }) => "test",
        Action::Probe(_, Trial { probe: Probe::Import, .. }) => "import the code of",
        Action::Probe(_, Trial { probe: Probe::Commands, .. }) => "run the commands of",
        Action::Probe(_, Trial { probe: Probe::Calls, .. }) => "call the exports of",
        Action::Probe(_, Trial { probe: Probe::Start, .. }) => "start the application of",
        Action::Probe(_, Trial { probe: Probe::Proofs, .. }) => "try to prove vulnerabilities in",
        Action::Probe(_, Trial { probe: Probe::Actions, .. }) => "run the Actions of",
        Action::Probe(_, Trial { probe: Probe::McpServers, .. }) => "start the MCP servers of",
        Action::Probe(_, Trial { probe: Probe::Extensions, .. }) => "activate the extensions of",
        Action::Read(..) => "have the model read the dependencies of",
        Action::StartAutoRunHooks => "start the auto-run hooks",
        Action::ReadTarget => "have the model read the target",
        Action::RunScanner(number) => return format!("run scanner {} of the policy", u32::from(number) + 1),
        Action::Finish => "finish",
    };
    let Conditions { ci, later, answered, platform } =
        if let Action::Probe(_, trial) = action { trial.conditions } else { Conditions::LAPTOP };
    let unit = action.unit().map(|unit| format!(" {package}unit {}", u32::from(unit.0) + 1)).unwrap_or_default();
    let platform = platform.map(|it| format!(" {}", Conditions::on(it).phrases().concat())).unwrap_or_default();
    let ci = if ci { " as in CI" } else { "" };
    let later = if later { " at a later date" } else { "" };
    let answered = if answered { " with its requests answered" } else { "" };
    format!("{verb}{unit}{platform}{ci}{later}{answered}")
}

fn fact(fact: Fact) -> String {
    match fact {
        Fact::Unit { unit, ecosystem } => {
            format!("Told the planner that unit {} is a {ecosystem} project", u32::from(unit.0) + 1)
        }
        Fact::Package { package, traits } => {
            format!("Told the planner of package {}{}", package.0, flags(traits.flags))
        }
        Fact::Done { action: done, outcome, flags: seen } => {
            format!("Result of the order to {}: {}{}", action(done), summary::outcome(outcome), flags(seen))
        }
        Fact::Denied { action: denied } => format!("Told the planner that it may not {}", action(denied)),
        Fact::Invalid => "The planner's answer was no action".into(),
    }
}

fn flags(BehaviourFlags { sent_decoy, read_decoy, used_network, changed_files, other }: BehaviourFlags) -> String {
    let all = [
        (read_decoy, "a decoy read"),
        (sent_decoy, "a decoy sent"),
        (used_network, "the network used"),
        (changed_files, "watched files changed"),
        (other, "something else"),
    ];
    let seen: Vec<&str> = all.into_iter().filter_map(|(is_seen, words)| is_seen.then_some(words)).collect();
    if seen.is_empty() { String::new() } else { format!("; seen: {}", seen.join(", ")) }
}

fn event(Event { actor, behaviour }: &Event) -> String {
    let who = match (&actor.origin, actor.origin.package()) {
        (Origin::Package(package), _) => package.to_string(),
        (_, Some(likeliest)) => format!("Probably {likeliest}"),
        (Origin::Manager, _) => "The package manager".into(),
        (Origin::Project(_), _) => "The project".into(),
        _ => "The project or a dependency".into(),
    };
    let named =
        |all: &[DecoyRef]| listed(&Vec::from_iter(all.iter().filter_map(|it| Some(&decoys::get(*it)?.name))), 8);
    let what = match behaviour {
        Behaviour::DecoyRead(decoy) => format!("read the decoy {}", named(&[*decoy])),
        Behaviour::DecoySent { decoys, host } => format!("sent the decoy {} to {host}", named(decoys)),
        Behaviour::DecoyPrinted(decoys) => format!("printed the decoy {}", named(decoys)),
        Behaviour::Network { host, request: None } => format!("tried to reach {host}"),
        Behaviour::Network { request: Some(request), .. } => format!("tried {}", quoted(request.expose())),
        Behaviour::Downloaded { request, .. } => format!("was served {}", quoted(request.expose())),
        Behaviour::Upload { request, .. } => format!("tried to upload, with {}", quoted(request.expose())),
        Behaviour::RanDownload { host, .. } => format!("tried to run what it asked {host} for"),
        Behaviour::File { change: Change::Write, path, .. } => format!("wrote {}", quoted(path.expose())),
        Behaviour::File { change: Change::Remove, path, .. } => format!("removed {}", quoted(path.expose())),
        Behaviour::Command(CommandClass::Agent) => "started an AI agent".into(),
        Behaviour::Command(CommandClass::Publish) => "started a command that publishes".into(),
        Behaviour::Command(CommandClass::Schedule) => "started a command that schedules a job".into(),
        Behaviour::Command(CommandClass::Credential) => "asked for a stored credential".into(),
        Behaviour::Command(CommandClass::Launcher) => "had a program of the system fetch or run code".into(),
        Behaviour::Flooded => "printed without end".into(),
        Behaviour::Page(_) => "interfered with the page".into(),
        Behaviour::Memory { .. } => "tried to reach another process's memory".into(),
        Behaviour::DecoyShown { decoys, .. } => format!("gave out the decoy {}", named(decoys)),
        Behaviour::TokenAbused { request, .. } => format!("used a GitHub token for {}", quoted(request.expose())),
        Behaviour::Tool { detail, .. } => format!("offered or did something suspect in {}", quoted(detail.expose())),
        Behaviour::Outlived => "left a process running".into(),
    };
    let process = actor.chain.last().map(|it| format!(", in {}", quoted(summary::command_line(it).expose())));
    format!("{who} {what}{}", process.unwrap_or_default())
}

fn typed<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

/// With its own quotation marks escaped, so that it cannot go on in our voice.
fn quoted(text: &str) -> String {
    let end = text.char_indices().nth(MAX_QUOTED).map_or(text.len(), |(at, _)| at);
    format!("{}{}", Value::from(&text[..end]), if end < text.len() { "..." } else { "" })
}
