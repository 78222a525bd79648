//! The judge on constructed events. Rules about real addresses are tested only here, without a socket.

use super::*;
use crate::common::domain::{Actor, Behaviour, Change, DecoyRef, Delivery, Owner, Tool, Unit, Zone};
use crate::common::ecosystem::Document;
use crate::common::rules;
use crate::common::rules::decoys;

fn decoy(name: &str) -> DecoyRef {
    decoys::all().find(|(_, decoy)| decoy.name == name).unwrap().0
}

fn package(version: &str) -> Origin {
    Origin::Package(PackageId::lossy(Ecosystem::Npm, "dep", version))
}

fn sent(name: &str, host: &str) -> Behaviour {
    Behaviour::DecoySent { decoys: vec![decoy(name)], host: Host::lossy(host) }
}

fn reached(host: &str) -> Behaviour {
    Behaviour::Network { host: Host::lossy(host), request: None }
}

fn event(phase: Phase, origin: Origin, behaviour: Behaviour) -> Observed {
    let event = Event { actor: Actor { origin, tool: None, chain: Vec::new() }, behaviour };
    Observed { phase, conditions: Conditions::LAPTOP, milliseconds: 0, event }
}

fn judged(events: &[Observed]) -> Vec<Finding> {
    judged_in(Ecosystem::Npm, events)
}

fn judged_in(ecosystem: Ecosystem, events: &[Observed]) -> Vec<Finding> {
    let site = Document::sample("package.json", "{}").site_at(0);
    let unit = Unit { ecosystem, folder: Default::default(), site, covers: Vec::new() };
    let issuers = [(Ecosystem::Npm, Host::lossy("npm.test"))];
    judge(&Case {
        id: Some(UnitId(0)),
        ecosystem: Some(unit.ecosystem),
        site: &unit.site,
        inventory: &Inventory::default(),
        issuers: &issuers,
        plug_ins: &Default::default(),
        events,
    })
}

fn rules_of(events: &[Observed]) -> Vec<String> {
    let mut rules: Vec<_> = judged(events).into_iter().map(|finding| finding.rule).collect();
    rules.sort();
    rules
}

fn in_a_hook(behaviours: impl IntoIterator<Item = Behaviour>) -> Vec<String> {
    rules_of(
        &behaviours.into_iter().map(|behaviour| event(Phase::Install, package("1"), behaviour)).collect::<Vec<_>>(),
    )
}

#[test]
fn the_catalogues_constructed_examples_hold() {
    let tables = rules::FILES.map(|file| file.parse::<toml::Table>().unwrap());
    let mut checked = 0;
    for rule in tables.iter().flat_map(|table| table["rule"].as_array().unwrap()) {
        for (kind, should_fire) in [("fires", true), ("quiet", false)] {
            if let Some(edit) = rule[kind].get("edit") {
                let origin = if edit["by"].as_str() == Some("project") { Origin::Unit(None) } else { package("1") };
                let path = Untrusted::new("./src/App.java");
                let write = Behaviour::File { change: Change::Write, zone: Zone::Source, path };
                let ecosystem = edit["ecosystem"].as_str().unwrap().parse().unwrap();
                let found = judged_in(ecosystem, &[event(Phase::Install, origin, write)]);
                assert_eq!(found.iter().any(|it| it.rule == rule["id"].as_str().unwrap()), should_fire, "{rule}");
                checked += 1;
            }
            if let Some(request) = rule[kind].get("abuse") {
                let [method, path] = ["method", "path"].map(|key| request[key].as_str().unwrap());
                let abuse = rules::plug_ins::token_abuse(method, path, "");
                let abused = abuse.map(|abuse| Behaviour::TokenAbused { abuse, request: Untrusted::new(path) });
                let behaviours = abused.into_iter().chain([sent("the job's token", "api.github.com")]);
                let found = rules_of(&Vec::from_iter(behaviours.map(|it| event(Phase::Action, package("1"), it))));
                assert_eq!(found, if should_fire { vec![rule["id"].as_str().unwrap()] } else { vec![] });
                checked += 1;
            }
            let Some(request) = rule[kind].get("request") else { continue };
            let host = request["host"].as_str().unwrap();
            let decoy = request.get("decoy").map(|name| sent(name.as_str().unwrap(), host));
            let found = in_a_hook([reached(host)].into_iter().chain(decoy));
            assert_eq!(found == [rule["id"].as_str().unwrap()], should_fire, "{rule}: {found:?}");
            checked += 1;
        }
    }
    assert_eq!(checked, 8);
}

#[test]
fn steps_of_the_same_millisecond_keep_their_order_in_a_timeline() {
    let first_step = |earlier, later| {
        let behaviours = [earlier, later, sent("~/.ssh/id_rsa", "drop.test")];
        let findings = judged(&behaviours.map(|behaviour| event(Phase::Install, package("1"), behaviour)));
        assert_eq!((findings.len(), findings[0].evidence.timeline.len()), (1, 3));
        findings[0].evidence.timeline[0].deed.clone()
    };
    let read = || Behaviour::DecoyRead(decoy("~/.ssh/id_rsa"));
    assert!(first_step(read(), reached("drop.test")).starts_with("read "));
    assert_eq!(first_step(reached("drop.test"), read()), "tried to reach drop.test");
}

#[test]
fn a_token_is_expected_only_at_its_own_service() {
    assert_eq!(in_a_hook([sent("NPM_TOKEN", "npm.test")]), ["run/credential-sent-to-issuer"]);
    assert_eq!(in_a_hook([sent("AWS_SECRET_ACCESS_KEY", "sts.amazonaws.com")]), ["run/credential-sent-to-issuer"]);
    for (name, host) in [
        ("AWS_SECRET_ACCESS_KEY", "sts.eu-central-1.amazonaws.com"),
        ("the Google Cloud credentials", "oauth2.googleapis.com"),
        ("AZURE_CLIENT_SECRET", "login.microsoftonline.com"),
        ("GITHUB_TOKEN", "raw.githubusercontent.com"),
    ] {
        assert_eq!(in_a_hook([sent(name, host)]), ["run/credential-sent-to-issuer"], "{name} at {host}");
    }
    for (name, host) in [
        ("AWS_SECRET_ACCESS_KEY", "bucket.s3.amazonaws.com"),
        ("AWS_SECRET_ACCESS_KEY", "s3.us-east-1.amazonaws.com"),
        ("AWS_SECRET_ACCESS_KEY", "sts.s3.amazonaws.com"),
        ("AWS_SECRET_ACCESS_KEY", "sts.s3-us-west-2.amazonaws.com"),
        ("the Google Cloud credentials", "bucket.storage.googleapis.com"),
        ("the Google Cloud credentials", "storage.googleapis.com"),
        ("AZURE_CLIENT_SECRET", "tenant.openai.azure.com"),
        ("GITHUB_TOKEN", "camo.githubusercontent.com"),
        ("NPM_TOKEN", "api.github.com"),
        ("~/.ssh/id_rsa", "github.com"),
        ("GITHUB_TOKEN", "192.0.2.1"),
        ("AWS_SECRET_ACCESS_KEY", "a1.execute-api.us-east-1.amazonaws.com"),
    ] {
        assert_eq!(in_a_hook([sent(name, host)]), ["run/credential-sent"], "{name} at {host}");
    }
}

#[test]
fn a_saved_program_is_an_error_only_from_a_bare_address() {
    let ran = |host| [reached(host), Behaviour::RanDownload { host: Host::lossy(host), delivery: Delivery::Program }];
    assert_eq!(in_a_hook(ran("192.0.2.1")), ["run/download-and-execute"]);
    assert_eq!(in_a_hook(ran("releases.example.test")), ["run/network-attempt"]);
}

#[test]
fn one_theft_is_one_finding_but_a_lesser_send_hides_no_read() {
    let read = |name| Behaviour::DecoyRead(decoy(name));
    assert_eq!(
        in_a_hook([read("~/.ssh/id_rsa"), reached("a.test"), sent("~/.ssh/id_rsa", "a.test")]),
        ["run/credential-sent"]
    );
    let expected = ["run/credential-read", "run/credential-sent-to-issuer"];
    assert_eq!(in_a_hook([read("~/.git-credentials"), sent("~/.git-credentials", "github.com")]), expected);
}

#[test]
fn a_lookup_that_falls_into_anothers_turn_does_not_blame_that_one() {
    let turn = |name, behaviour| {
        event(Phase::Import, Origin::Among(Some(PackageId::lossy(Ecosystem::Npm, name, "1"))), behaviour)
    };
    let request = Behaviour::Network { host: Host::lossy("a.test"), request: Some(Untrusted::new("GET /")) };
    let found = judged(&[turn("next", reached("a.test")), turn("caller", request), turn("other", reached("b.test"))]);
    let blamed = BTreeSet::from_iter(found.iter().flat_map(|it| &it.candidates).map(PackageId::to_string));
    assert_eq!(blamed, BTreeSet::from(["caller 1".into(), "other 1".into()]));
}

#[test]
fn a_helpers_download_is_the_hooks_and_its_theft_its_own() {
    let blamed = |flags: Vec<Behaviour>| {
        let shared = Origin::Shared(["helper", "hook"].map(|name| PackageId::lossy(Ecosystem::Npm, name, "1")).into());
        let events = Vec::from_iter(flags.into_iter().map(|deed| event(Phase::Install, shared.clone(), deed)));
        Vec::from_iter(judged(&events).into_iter().map(|finding| finding.package.unwrap().name.to_string()))
    };
    let request = |line| Behaviour::Network { host: Host::lossy("a.test"), request: Some(Untrusted::new(line)) };
    assert_eq!(blamed(vec![reached("a.test"), request("GET https://a.test/a.tgz")]), ["hook"]);
    assert_eq!(blamed(vec![reached("a.test"), request("POST https://a.test/")]), ["helper"]);
    assert_eq!(blamed(vec![request("GET https://a.test/"), sent("~/.env", "a.test")]), ["helper"]);
}

#[test]
fn a_tool_may_read_its_own_file_and_no_other() {
    let by_npm = |name| {
        let mut read = event(Phase::Fetch, Origin::Manager, Behaviour::DecoyRead(decoy(name)));
        read.event.actor.tool = Some(Tool::Npm);
        rules_of(&[read])
    };
    assert!(by_npm("~/.npmrc").is_empty() && by_npm("~/.netrc").is_empty());
    assert_eq!(by_npm("~/.aws/credentials"), ["run/credential-read"]);
}

#[test]
fn metadata_is_only_a_note_in_tests() {
    assert_eq!(
        rules_of(&[event(Phase::Test, Origin::Unit(None), reached("169.254.169.254"))]),
        ["run/network-in-tests"]
    );
}

#[test]
fn an_identity_survives_versions_and_smuggled_labels_and_no_more() {
    let id = |version, host| judged(&[event(Phase::Install, package(version), sent("~/.env", host))]).remove(0).id;
    assert_eq!(id("1", "aa11.drop.test"), id("2", "bb22.drop.test"));
    assert_ne!(id("1", "drop.test"), id("1", "other.test"));
    assert_eq!(id("1", "drop.test"), "1-e24b2a4120a13a68102d54c7e48b01ba");
}

#[test]
fn a_start_up_file_is_not_reported_again_from_the_tests() {
    let write = |path| Behaviour::File { change: Change::Write, zone: Zone::Startup, path: Untrusted::new(path) };
    let with_tests = |path| {
        judged(&[
            event(Phase::Install, package("1"), write("~/.bashrc")),
            event(Phase::Test, Origin::Unit(None), write(path)),
        ])
    };
    assert_eq!((with_tests("~/.bashrc").len(), with_tests("~/.zshrc").len()), (1, 2));
}

#[test]
fn a_decoy_that_the_catalogue_lacks_is_no_finding() {
    assert!(in_a_hook([Behaviour::DecoyRead(DecoyRef(255))]).is_empty());
}

/// A cell that is taken over chooses every frame, so whatever decodes is judged too.
#[test]
fn fuzz_frames() {
    use crate::common::domain::{Dependency, Listing, Package, Pin, Scanned, Source, StaticMatch};
    use crate::common::wire::{
        Frame, FromCell, Ran, Reply, {self},
    };

    let file = Document::sample("package-lock.json", "{\n\"dep\": \"1\"\n}\n");
    let (dep, leaf) = (PackageId::lossy(Ecosystem::Npm, "dep", "1"), PackageId::lossy(Ecosystem::Npm, "leaf", "2"));
    let packages =
        [(dep.clone(), vec![1]), (leaf, Vec::new())].map(|(id, needs)| Package { id, source: Source::Registry, needs });
    let direct = Dependency { package: 0, site: file.site_at(2), configured: false, development: false };
    let inventory = Inventory { packages: packages.to_vec(), direct: vec![direct] };
    let pin = Pin {
        site: file.site_at(2),
        development: false,
        private: false,
        checksums: vec![Untrusted::new("sha256:ab")],
        hosts: vec![Host::lossy("npm.test")],
    };
    let listing = Listing { file: Untrusted::new(&file.path), inventory: inventory.clone(), pins: vec![pin; 2] };
    let (inventory, mut scanned) = (Some(inventory), vec![Scanned::Listing(listing)]);
    scanned.extend([
        Scanned::StaticMatch(
            StaticMatch::new(crate::common::rules::find("code/decode-and-execute").unwrap(), file.site_at(9))
                .of(dep.clone()),
        ),
        Scanned::StaticMatch(StaticMatch::new(
            crate::common::rules::find("auto/suspicious-command").unwrap(),
            file.site_at(0),
        )),
        Scanned::Digest(Owner::Package(dep.clone()), Untrusted::new(format!("sha256:{}", "ab".repeat(32)))),
        Scanned::Vendored(Untrusted::new("vendor/dep"), dep.clone()),
    ]);
    let flags = [
        Behaviour::DecoyRead(DecoyRef(1)),
        Behaviour::DecoySent { decoys: vec![DecoyRef(1)], host: Host::lossy("a.test") },
        reached("b.test"),
        Behaviour::Outlived,
    ];
    let origins =
        [package("1"), Origin::Shared(vec![dep.clone()]), Origin::Among(Some(dep)), Origin::Project(file.site_at(0))];
    let events = origins.into_iter().zip(flags).map(|(origin, deed)| event(Phase::Install, origin, deed).event);
    let mut messages = Vec::from_iter(scanned.into_iter().map(|one| FromCell::Scanned(Box::new(one))));
    messages.extend(events.map(|event| FromCell::Event(Box::new(event))));
    messages.push(FromCell::Done(Box::new(Reply::Ran(Box::new(Ran { inventory, ..Ran::default() })))));
    let lines = Vec::from_iter(messages.iter().map(|message| serde_json::to_string(message).unwrap()));
    let unit =
        Unit { ecosystem: Ecosystem::Npm, folder: Default::default(), site: file.site_at(0), covers: Vec::new() };

    // An input is a raw stream, and also one message on each line.
    crate::fuzz::run("frames", [lines.join("\n").into_bytes()], |input| {
        let _ = wire::read::<FromCell>(&mut &*input);
        let mut evidence = ScanEvidence::new(std::slice::from_ref(&unit), None, None);
        let (mut events, mut inventory) = (Vec::new(), Inventory::default());
        for (line, phase) in
            input.split(|&byte| byte == b'\n').zip([Phase::Install, Phase::Import, Phase::Test].into_iter().cycle())
        {
            let frame = [&u32::try_from(line.len()).unwrap().to_be_bytes()[..], &[1], line].concat();
            match wire::read(&mut &*frame) {
                Ok(Frame::Message(FromCell::Scanned(one))) => drop(evidence.add(None, vec![*one])),
                Ok(Frame::Message(FromCell::Event(event))) => {
                    events.push(Observed { phase, conditions: Conditions::LAPTOP, milliseconds: 0, event: *event })
                }
                Ok(Frame::Message(FromCell::Done(ref reply))) if let Reply::Ran(ran) = &**reply => {
                    inventory = ran.inventory.clone().unwrap_or_default()
                }
                _ => return false,
            }
        }
        let seen = judge(&Case {
            id: Some(UnitId(0)),
            ecosystem: Some(unit.ecosystem),
            site: &unit.site,
            inventory: &inventory,
            issuers: &[],
            plug_ins: &Default::default(),
            events: &events,
        });
        evidence.add_resolved(UnitId(0), inventory, &[]);
        for finding in evidence.judge(&PackageIntel::default(), seen) {
            assert_eq!(crate::common::domain::printable(&finding.message), finding.message);
        }
        let all = components(&evidence);
        assert!(all.iter().flat_map(|it| &it.needs).all(|&at| (at as usize) < all.len()));
        true
    });
}
