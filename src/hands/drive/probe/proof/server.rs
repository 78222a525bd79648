//! Proves what an outsider's request reaches: starts the application's server, tries its routes, and confirms what has
//! arrived.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::attempt::{self, Attempt, Kit, PAYLOAD, Variant};
use super::http::{self, Reply, Request};
use super::{Proof, lines, requests};
use crate::common::domain::{GapReason, Limit, Origin, Owner, ReportedGap, Site, Step};
use crate::common::rules::Weakness;
use crate::common::rules::payloads::{Place, Reach};
use crate::common::wire::{PROJECT, ProofOrder};
use crate::hands::drive::loader::{StartScript, Subject};
use crate::hands::drive::probe::{excuse, start};
use crate::hands::drive::{Driver, DriverContext};
use crate::hands::scan::{self, Surface};
use crate::hands::tracer::{Job, Label};

const MAX_CANDIDATES: usize = 6;
const MAX_PREFIXES: usize = 12;
const MAX_ATTEMPTS: usize = 4000;
/// A route is left after it has crashed the server or kept it waiting this often.
const MAX_TROUBLES: usize = 8;
/// For those that take their port from the environment.
const PORT: &str = "18080";
/// How long what the last request has started may take to reach its marker.
const SETTLING: Duration = Duration::from_millis(400);
/// How long a server that has dropped a request may take to end.
const ENDING: Duration = Duration::from_millis(100);

/// The requests that are still to be sent, each with the number of its route.
type Queue = VecDeque<(usize, Request)>;

/// `own` is the target's package, if its driver loads one. `None` means that no server was reached.
pub fn prove(
    context: &mut DriverContext,
    driver: &dyn Driver,
    kit: &Kit,
    order: &ProofOrder,
    own: Option<&Subject>,
) -> Result<Option<Vec<Proof>>> {
    let surface = read_surface(context, order, own)?;
    let proposed: Option<Vec<Request>> =
        order.proposals.as_ref().map(|all| all.iter().filter_map(requests::proposed).collect());
    if proposed.as_ref().map_or(surface.routes.is_empty(), Vec::is_empty) {
        return Ok(None);
    }
    kit.reset(std::iter::empty());
    // Only the right command is the application's. What the others do is not judged.
    context.runner.watch.recorder.keep_only(|_| false);
    let Some((job, live)) = find_server(context, driver, &surface, order, own)? else { return Ok(None) };

    let (mut attempts, mut queue) = (Vec::new(), Queue::new());
    for (target, form) in (surface.routes.len()..).zip(proposed.iter().flatten()) {
        if form.target.contains(PAYLOAD) || form.body.contains(PAYLOAD) {
            let usable = kit.payloads(Reach::Request).filter(|payload| payload.place == Place::Value);
            attempts.extend(usable.map(|payload| Attempt { target, form: form.clone(), payload }));
        } else {
            queue.push_back((target, requests::filled(form, Place::Value, "")));
        }
    }
    for (target, ((route, flaws), prefix)) in
        surface.routes.iter().zip(&live).enumerate().filter(|_| proposed.is_none())
    {
        let read: Vec<Weakness> = flaws.iter().map(|(weakness, _)| *weakness).collect();
        for path in requests::paths(route, prefix) {
            attempts.extend(requests::attempts(kit, target, route, &path, &read));
        }
    }
    let has_flaw = |target: usize| surface.routes.get(target).is_none_or(|(_, flaws)| !flaws.is_empty());
    attempts.sort_by_key(|attempt| !has_flaw(attempt.target) && !attempt.payload.is_main);
    if attempts.len() > MAX_ATTEMPTS {
        attempts.truncate(MAX_ATTEMPTS);
        context.log.gap(ReportedGap::new(Step::Probes, GapReason::Oversized, "the server's routes"));
    }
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
    confirm(context, kit, &job, &arrived, &surface, own).map(Some)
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

/// The first command that starts a server, with the prefix under which that serves each route.
fn find_server(
    context: &mut DriverContext,
    driver: &dyn Driver,
    surface: &Surface,
    order: &ProofOrder,
    own: Option<&Subject>,
) -> Result<Option<(Job, Vec<String>)>> {
    let commands = own.into_iter().flat_map(|own| &own.commands).map(PathBuf::from).filter(|it| it.is_absolute());
    let files: Vec<PathBuf> = surface.files.iter().cloned().chain(commands).collect();
    let mut candidates = driver.start_scripts(context);
    candidates.retain(|script| !script.is_preparation);
    candidates.extend(driver.servers(context, &files));
    let mut names = Vec::new();
    for StartScript { name, mut job, .. } in candidates.into_iter().take(MAX_CANDIDATES) {
        attempt::give_markers(&mut job);
        job.set("PORT", PORT).label = Label::Code(Origin::Unit(None));
        let end = Instant::now() + context.runner.time_left() / 3;
        if let Some(live) = serve(context, &job, |address| prefixes_served(address, surface, end))? {
            return Ok(Some((job, live)));
        }
        names.push(name);
    }
    // A library has handlers too, and no paths for them.
    if order.target == Owner::Project
        && surface.routes.iter().any(|(route, _)| route.method.is_some() || route.path.len() > 1)
    {
        let detail = if names.is_empty() { "no command that starts it is known".into() } else { names.join(", ") };
        context.log.gap(ReportedGap::new(Step::Probes, GapReason::NoServer, detail));
    }
    Ok(None)
}

/// For each route, the first prefix under which it is not answered with 404, or none.
fn prefixes_served(address: SocketAddr, surface: &Surface, end: Instant) -> Vec<String> {
    let known = surface.prefixes.iter().filter(|prefix| !prefix.is_empty());
    let nested = known.clone().flat_map(|outer| known.clone().map(move |inner| format!("{outer}/{inner}")));
    let mut prefixes: Vec<String> = known.clone().cloned().chain(nested.take(MAX_PREFIXES)).collect();
    if !prefixes.is_empty() {
        prefixes.insert(0, String::new());
    }
    let of_route = |(route, _): &(scan::Route, _)| {
        let is_served = |prefix: &&String| {
            let request = requests::plain(route, &requests::paths(route, prefix)[0]);
            http::send(address, &requests::filled(&request, Place::Value, "")) != Reply::Status(404)
        };
        prefixes.iter().take_while(|_| Instant::now() < end).find(is_served).cloned().unwrap_or_default()
    };
    surface.routes.iter().map(of_route).collect()
}

/// Runs a server for as long as `talk` takes. `None` means that it never listened.
fn serve<T: Send>(
    context: &mut DriverContext,
    job: &Job,
    talk: impl FnOnce(SocketAddr) -> T + Send,
) -> Result<Option<T>> {
    let (before, time) = (http::listeners(), context.runner.time_left());
    // A compiler may have to link it first.
    let end_of_start = Instant::now() + context.patience() * 2;
    let beside = move |ended: &Receiver<()>| {
        let mut found = None;
        start::wait_until_idle(ended, &mut || {
            found = first_to_answer(&http::listeners(), &before);
            found.is_some() || Instant::now() >= end_of_start
        });
        found.map(talk)
    };
    Ok(start::run_beside(context, job, time, beside)?.1.flatten())
}

fn first_to_answer(listeners: &BTreeSet<SocketAddr>, before: &BTreeSet<SocketAddr>) -> Option<SocketAddr> {
    let mut new: Vec<SocketAddr> = listeners.difference(before).copied().collect();
    if new.len() > 1 {
        // The others may be a debugger's or a database's.
        let request = Request { method: "OPTIONS".into(), target: "/".into(), ..Request::default() };
        new.sort_by_cached_key(|&it| {
            (it.port().to_string() != PORT, !matches!(http::send(it, &request), Reply::Status(_)))
        });
    }
    new.first().copied()
}

/// Starts the server again whenever a request has ended it.
fn send_all(context: &mut DriverContext, job: &Job, mut queue: Queue, max_troubles: usize) -> Result<()> {
    let mut troubles: HashMap<usize, usize> = HashMap::new();
    while !queue.is_empty() && !context.runner.time_left().is_zero() {
        let waiting = queue.len();
        serve(context, job, |address| {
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
    own: Option<&Subject>,
) -> Result<Vec<Proof>> {
    let runs: Vec<_> = attempts.iter().map(|attempt| kit.confirmation(attempt.payload, Reach::Request)).collect();
    kit.reset(runs.iter().flatten());
    let mut queue = Queue::new();
    for (Attempt { target, form, payload }, runs) in attempts.iter().zip(&runs) {
        queue.extend(runs.iter().map(|(_, filled)| (*target, requests::filled(form, payload.place, &filled.text))));
    }
    send_all(context, job, queue, usize::MAX)?;

    let mut proofs = Vec::new();
    for (attempt, runs) in attempts.iter().zip(&runs) {
        let Some(frames) = kit.proved(attempt.payload, runs) else { continue };
        let (owner, weakness) = (own.map_or(Owner::Project, |own| own.owner.clone()), attempt.payload.weakness);
        let route = surface.routes.get(attempt.target);
        let read = route.and_then(|(_, flaws)| flaws.iter().find(|(read, _)| *read == weakness));
        let read = read.map(|(_, site)| (owner, site.clone()));
        // What ran may be a build's output, of which reading knows the source.
        let is_source = |(owner, site): &(Owner, Site)| {
            *owner != Owner::Project || context.workspace.files.contains(site.file.text())
        };
        let (ran, built): (Vec<_>, Vec<_>) = lines::own_line(context, own, &frames).into_iter().partition(is_source);
        let first_file = surface.files.iter().take(1).map(|file| format!("{}:1", file.display()));
        let anywhere = lines::own_line(context, own, &Vec::from_iter(first_file));
        if let Some((owner, site)) = ran.into_iter().chain(read).chain(built).chain(anywhere).next() {
            proofs.push(Proof { weakness, reach: Reach::Request, owner, site, shown: requests::shown(attempt) });
        }
    }
    Ok(proofs)
}
