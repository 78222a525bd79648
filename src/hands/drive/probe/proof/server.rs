//! Proves what an outsider's request reaches: tries the routes of the application's server, and confirms what has
//! arrived.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::attempt::{Attempt, Kit, PAYLOAD, Variant};
use super::http::{self, Reply, Request};
use super::launch::{self, Server};
use super::{Proof, lines, requests};
use crate::common::domain::{GapReason, Limit, Owner, ReportedGap, Site, Step};
use crate::common::ecosystem::places;
use crate::common::rules::Weakness;
use crate::common::rules::payloads::{Place, Reach};
use crate::common::wire::{PROJECT, ProofOrder};
use crate::hands::drive::loader::Subject;
use crate::hands::drive::probe::excuse;
use crate::hands::drive::{Driver, DriverContext};
use crate::hands::scan::{self, PlacedRoute, Surface};
use crate::hands::tracer::Job;

const MAX_ATTEMPTS: usize = 4000;
/// A route is left after it has crashed the server or kept it waiting this often.
const MAX_TROUBLES: usize = 8;
/// How long what the last request has started may take to reach its marker.
const SETTLING: Duration = Duration::from_millis(400);
/// How long a server that has dropped a request may take to end.
const ENDING: Duration = Duration::from_millis(100);

/// The requests that are still to be sent, each with the number of its route.
type Queue = VecDeque<(usize, Request)>;

/// The packages that a server's code may belong to.
#[derive(Clone, Copy)]
pub struct Installed<'a> {
    /// The target's package, if its driver loads one.
    pub own: Option<&'a Subject>,
    pub all: &'a [Subject],
}

/// `None` means that no server was reached.
pub fn prove(
    context: &mut DriverContext,
    driver: &dyn Driver,
    kit: &Kit,
    order: &ProofOrder,
    code: Installed,
) -> Result<Option<Vec<Proof>>> {
    let surface = read_surface(context, order, code.own)?;
    let proposed: Option<Vec<Request>> =
        order.proposals.as_ref().map(|all| all.iter().filter_map(requests::proposed).collect());
    if proposed.as_ref().map_or(surface.routes.is_empty(), Vec::is_empty) {
        return Ok(None);
    }
    kit.reset(std::iter::empty());
    // Only the right command is the application's. What the others do is not judged.
    context.runner.watch.recorder.keep_only(|_| false);
    let Some(Server { job, prefixes }) = launch::find_server(context, driver, &surface, &order.target, code.own)?
    else {
        return Ok(None);
    };

    let (mut attempts, mut queue) = (Vec::new(), Queue::new());
    for (target, form) in (surface.routes.len()..).zip(proposed.iter().flatten()) {
        if form.target.contains(PAYLOAD) || form.body.contains(PAYLOAD) {
            let usable = kit.payloads(Reach::Request).filter(|payload| payload.place == Place::Value);
            attempts.extend(usable.map(|payload| Attempt { target, form: form.clone(), payload }));
        } else {
            queue.push_back((target, requests::filled(form, Place::Value, "")));
        }
    }
    for (target, (PlacedRoute { route, flaws, .. }, prefix)) in
        surface.routes.iter().zip(&prefixes).enumerate().filter(|_| proposed.is_none())
    {
        let read: Vec<Weakness> = flaws.iter().map(|(weakness, _)| *weakness).collect();
        for path in requests::paths(route, prefix.as_deref().unwrap_or_default()) {
            attempts.extend(requests::attempts(kit, target, route, &path, &read));
        }
    }
    let has_flaw = |target: usize| surface.routes.get(target).is_none_or(|route| !route.flaws.is_empty());
    attempts.sort_by_key(|attempt| !has_flaw(attempt.target) && !attempt.payload.is_main);
    let has_too_many = attempts.len() > MAX_ATTEMPTS;
    attempts.truncate(MAX_ATTEMPTS);
    let mut tried = Vec::new();
    for attempt in attempts {
        let filled = kit.fill(attempt.payload, Variant::Real);
        queue.push_back((attempt.target, requests::filled(&attempt.form, attempt.payload.place, &filled.text)));
        tried.push((attempt, filled.marker));
    }
    context.runner.watch.recorder.keep_only(excuse::is_sent_unasked);
    let two_thirds = context.runner.time_left() * 2 / 3;
    context.within(two_thirds, |context| send_all(context, &job, queue, MAX_TROUBLES))?;

    context.runner.watch.recorder.keep_only(|_| false);
    let arrived = kit.arrived(tried, |attempt| requests::shown(attempt).len());
    if has_too_many || arrived.is_partial {
        context.log.gap(ReportedGap::new(Step::Probes, GapReason::Oversized, "the server's routes"));
    }
    confirm(context, kit, &job, &arrived.attempts, &surface, code).map(Some)
}

fn read_surface(context: &DriverContext, order: &ProofOrder, own: Option<&Subject>) -> Result<Surface> {
    let (workspace, deadline) = (&context.workspace, Instant::now() + context.patience());
    let is_units_code = |path: &str| {
        let endings = workspace.code_endings;
        endings.is_empty() || Path::new(path).extension().is_none_or(|ending| endings.iter().any(|it| ending == *it))
    };
    match (&order.target, own) {
        (Owner::Project, _) => {
            let is_chosen = |path: &str| {
                is_units_code(path) && workspace.files.contains(path) && Path::new(path).starts_with(&workspace.folder)
            };
            scan::surface(Path::new(PROJECT), &is_chosen, deadline)
        }
        (Owner::Package(_), Some(own)) => scan::surface(&own.folder, &is_units_code, deadline),
        (Owner::Package(_), None) => Ok(Surface::default()),
    }
}

/// Starts the server again whenever a request has ended it.
fn send_all(context: &mut DriverContext, job: &Job, mut queue: Queue, max_troubles: usize) -> Result<()> {
    let mut troubles: HashMap<usize, usize> = HashMap::new();
    while !queue.is_empty() && !context.runner.time_left().is_zero() {
        let waiting = queue.len();
        launch::serve(context, job, |address| {
            while let Some((route, request)) = queue.front() {
                let trouble = troubles.entry(*route).or_default();
                match if *trouble < max_troubles { http::send(address, request) } else { Reply::Status(0) } {
                    Reply::Status(_) => {}
                    Reply::Refused => return,
                    Reply::Late => *trouble += 2,
                    Reply::Dropped => {
                        *trouble += 1;
                        std::thread::sleep(ENDING);
                    }
                }
                queue.pop_front();
            }
            std::thread::sleep(SETTLING);
        })?;
        if queue.len() == waiting {
            break;
        }
    }
    if !queue.is_empty() {
        let reason =
            if context.runner.time_left().is_zero() { GapReason::CutOff(Limit::Time) } else { GapReason::Stalled };
        context.log.gap(ReportedGap::new(Step::Probes, reason, "the server's routes"));
    } else if troubles.values().any(|&count| count >= max_troubles) {
        context.log.gap(ReportedGap::new(Step::Probes, GapReason::Stalled, "some of the server's routes"));
    }
    Ok(())
}

/// Tries these again on a new server. Each control is sent before its attempt, so none is cut off by itself.
fn confirm(
    context: &mut DriverContext,
    kit: &Kit,
    job: &Job,
    attempts: &[Attempt<Request>],
    surface: &Surface,
    code: Installed,
) -> Result<Vec<Proof>> {
    let runs: Vec<_> = attempts.iter().map(|attempt| kit.confirmation(attempt.payload, Reach::Request)).collect();
    kit.reset(runs.iter().flatten());
    let mut queue = Queue::new();
    for (Attempt { target, form, payload }, runs) in attempts.iter().zip(&runs) {
        queue.extend(runs.iter().map(|(_, filled)| (*target, requests::filled(form, payload.place, &filled.text))));
    }
    send_all(context, job, queue, usize::MAX)?;

    let proof = |(attempt, runs): (&Attempt<Request>, &Vec<_>)| {
        let (frames, weakness) = (kit.proved(attempt.payload, runs)?, attempt.payload.weakness);
        let (owner, site) = line_of(context, surface, surface.routes.get(attempt.target), weakness, &frames, code)?;
        let path = site.file.text();
        let is_shipped = !places::is_incidental(path) || surface.files.contains(&Path::new(PROJECT).join(path));
        let is_incidental = owner == Owner::Project && !is_shipped;
        Some(Proof { weakness, reach: Reach::Request, owner, site, is_incidental, shown: requests::shown(attempt) })
    };
    Ok(attempts.iter().zip(&runs).filter_map(proof).collect())
}

/// The line that a proof stands at. `frames` are the calls that led to its marker.
fn line_of(
    context: &DriverContext,
    surface: &Surface,
    route: Option<&PlacedRoute>,
    weakness: Weakness,
    frames: &[String],
    Installed { own, all }: Installed,
) -> Option<(Owner, Site)> {
    let of_target = |site: &Site| (own.map_or(Owner::Project, |own| own.owner.clone()), site.clone());
    let read = route.and_then(|route| route.flaws.iter().find(|(read, _)| *read == weakness));
    // What ran may be a build's output, of which reading knows the source.
    let is_source =
        |(owner, site): &(Owner, Site)| *owner != Owner::Project || context.workspace.files.contains(site.file.text());
    let ran = lines::own_line(context, own, frames);
    let in_dependency = || {
        let mut each_frame = frames.iter().map(std::slice::from_ref);
        each_frame.find_map(|frame| all.iter().find_map(|subject| lines::own_line(context, Some(subject), frame)))
    };
    let first_line = || lines::own_line(context, own, &[format!("{}:1", surface.files.first()?.display())]);
    ran.clone()
        .filter(is_source)
        .or_else(|| read.map(|(_, site)| of_target(site)))
        .or(ran)
        .or_else(in_dependency)
        .or_else(|| route?.handler.as_ref().map(of_target))
        .or_else(first_line)
}
