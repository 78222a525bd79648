//! Facts in words, for a model. Every word is one of ours.

use crate::common::domain::{Action, BehaviourFlags, Conditions, Fact, Outcome, PackageRef, Traits, Trial};

/// All that a model planner is told of a review. It takes only facts:
///
/// ```
/// assert_eq!(fumehood::brief(&[]).trim(), "");
/// ```
///
/// Foreign text is none, and none can be made from it:
///
/// ```compile_fail,E0308
/// fn request(fact: fumehood::Untrusted) -> String {
///     fumehood::brief(&[fact])
/// }
/// ```
///
/// ```compile_fail,E0277
/// fn request(fact: fumehood::Untrusted) -> String {
///     fumehood::brief(&[fact.into()])
/// }
/// ```
pub fn brief(facts: &[Fact]) -> String {
    // A unit's handle follows from the order of paths, so it is not shown.
    let line = |fact: &Fact| match *fact {
        Fact::Unit { ecosystem, .. } => format!("ecosystem: {ecosystem}"),
        Fact::Package { package: handle, traits } => package(handle, traits),
        Fact::Done { action, outcome, flags } => format!("done: {}: {}{}", named(action), ended(outcome), seen(flags)),
        Fact::Denied { action } => format!("refused: {}", named(action)),
        Fact::Invalid => "refused: your answer did not fit the schema".into(),
    };
    facts.iter().map(|fact| line(fact) + "\n").collect()
}

fn package(
    PackageRef(number): PackageRef,
    Traits { reading, flags, has_hooks, is_direct, needs, users }: Traits,
) -> String {
    let kind = match (number, is_direct) {
        (0, _) => "the project itself".into(),
        (_, true) => format!("direct, needs {needs}, needed by {users}"),
        (_, false) => format!("indirect, needs {needs}, needed by {users}"),
    };
    let hooks = if has_hooks { ", has hooks" } else { "" };
    let reading = reading.map(|(confidence, flaw)| format!("; reader: {flaw}, {confidence}")).unwrap_or_default();
    format!("package {number}: {kind}{hooks}{}{reading}", seen(flags))
}

fn named(action: Action) -> String {
    let whom = action.package().map_or("all".into(), |PackageRef(number)| format!("package {number}"));
    match action {
        Action::Probe(_, Trial { probe, conditions, .. }) => format!("{probe} {whom} {}", profile(conditions)),
        Action::Read(_, None) => "read the suspicious packages".into(),
        Action::Read(..) => format!("read {whom}"),
        _ => action.step().map_or("finish", |step| step.as_str()).into(),
    }
}

pub(super) const PROFILES: [(&str, Conditions); 4] = [
    ("laptop", Conditions::LAPTOP),
    ("ci", Conditions::CI),
    ("laptop-later", Conditions::LATER),
    ("ci-later", Conditions { later: true, ..Conditions::CI }),
];

fn profile(conditions: Conditions) -> &'static str {
    PROFILES.iter().find(|(_, known)| *known == conditions).map_or("", |(name, _)| name)
}

/// The kind of a failure is read from what was printed, so it is not shown.
fn ended(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "ran",
        Outcome::Empty => "nothing to run",
        Outcome::Failed(_) => "failed",
        Outcome::CutOff(_) => "cut off",
        Outcome::Abandoned | Outcome::NotRun => "did not run",
    }
}

fn seen(BehaviourFlags { sent_decoy, read_decoy, used_network, changed_files, other }: BehaviourFlags) -> String {
    let all = [
        (sent_decoy, "sent a credential"),
        (read_decoy, "read a credential"),
        (used_network, "used the network"),
        (changed_files, "changed watched files"),
        (other, "other watched behaviour"),
    ];
    all.iter().filter(|(happened, _)| *happened).map(|(_, words)| format!("; {words}")).collect()
}
